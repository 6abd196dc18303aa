package aggregate_test

import (
	"fmt"
	"hash/fnv"
	"math"
	"math/bits"
	"strconv"

	"github.com/errata-stream/errata/aggregate"
)

// This file has a function for each kind of upkeep, and for each way of losing a state.
// All of them panic when they are given a value of poison or more.
const poison = 1_000_000

// valueOf returns an event's value.
func valueOf(args aggregate.Args) int64 {
	value, _ := args.Int64(0)
	if value >= poison {
		panic("cannot take " + args.Text(0))
	}
	return value
}

// sketch is a plain HyperLogLog: large, mergeable, and unable to remove.
type sketch struct{ registers [sketchBytes]uint8 }

const sketchBytes = 1 << 12

func (s *sketch) Add(args aggregate.Args) {
	hasher := fnv.New64a()
	_, _ = hasher.Write(strconv.AppendInt(nil, valueOf(args), 10))
	hash := hasher.Sum64() * 0x9e3779b97f4a7c15
	register := &s.registers[hash>>52]
	*register = max(*register, uint8(bits.LeadingZeros64(hash<<12|1)+1))
}

func (s *sketch) Merge(later aggregate.Accumulator) {
	for i, rank := range &later.(*sketch).registers {
		s.registers[i] = max(s.registers[i], rank)
	}
}

// AppendResult gives the sum of the registers, in which a wrong one shows better than in an estimate.
func (s *sketch) AppendResult(dst []byte) ([]byte, error) {
	var total int64
	for _, rank := range &s.registers {
		total += int64(rank)
	}
	return strconv.AppendInt(dst, total, 10), nil
}

// digest depends on every value and on their order. It can only be folded.
type digest struct{ hash, scale uint64 }

func (d *digest) Add(args aggregate.Args) {
	d.hash = d.hash*31 + uint64(valueOf(args))
	d.scale = max(d.scale, 1) * 31
}

func (d *digest) AppendResult(dst []byte) ([]byte, error) {
	return strconv.AppendUint(dst, d.hash, 10), nil
}

// mergingDigest is a digest that can be merged and reset.
type mergingDigest struct{ digest }

func (d *mergingDigest) Reset() { d.digest = digest{} }

func (d *mergingDigest) Merge(later aggregate.Accumulator) {
	other := later.(*mergingDigest)
	d.hash = d.hash*max(other.scale, 1) + other.hash
	d.scale = max(d.scale, 1) * max(other.scale, 1)
}

// set counts different values. It can remove, but not merge.
type set struct{ events map[int64]int }

func newSet() set { return set{events: map[int64]int{}} }

func (s set) Add(args aggregate.Args) { s.events[valueOf(args)]++ }
func (s set) Bytes() int64            { return 1000 * int64(len(s.events)) }

func (s set) Remove(args aggregate.Args) bool {
	value := valueOf(args)
	s.events[value]--
	if s.events[value] == 0 {
		delete(s.events, value)
	}
	return true
}

func (s set) AppendResult(dst []byte) ([]byte, error) {
	return fmt.Appendf(dst, "{\n  \"size\": %d\n}", len(s.events)), nil
}

// mergingSet is a set that can be merged.
type mergingSet struct{ set }

func (s mergingSet) Merge(later aggregate.Accumulator) {
	for value, events := range later.(mergingSet).events {
		s.events[value] += events
	}
}

// highest is a maximum, whose Remove declines at times.
type highest struct{ value int64 }

func (h *highest) Add(args aggregate.Args)         { h.value = max(h.value, valueOf(args)) }
func (h *highest) Remove(args aggregate.Args) bool { return valueOf(args) < h.value }
func (h *highest) AppendResult(dst []byte) ([]byte, error) {
	return strconv.AppendInt(dst, h.value, 10), nil
}

// fragile is a maximum whose optional methods all wreck its state and panic.
type fragile struct{ highest }

func (f *fragile) Merge(aggregate.Accumulator) { f.wreck() }
func (f *fragile) Reset()                      { f.wreck() }

func (f *fragile) Remove(aggregate.Args) bool {
	f.wreck()
	return true
}

func (f *fragile) wreck() {
	f.value = math.MaxInt64
	panic("not implemented")
}

// growingFragile is a fragile that is counted, and not merged.
type growingFragile struct{ fragile }

func (*growingFragile) Bytes() int64 { panic("not implemented") }

// functions holds all of them by name.
var functions = map[string]aggregate.Definition{}

func init() {
	for name, create := range map[string]func() aggregate.Accumulator{
		"sketch":          func() aggregate.Accumulator { return new(sketch) },
		"digest":          func() aggregate.Accumulator { return new(digest) },
		"merging_digest":  func() aggregate.Accumulator { return new(mergingDigest) },
		"set":             func() aggregate.Accumulator { return newSet() },
		"merging_set":     func() aggregate.Accumulator { return mergingSet{newSet()} },
		"highest":         func() aggregate.Accumulator { return new(highest) },
		"fragile":         func() aggregate.Accumulator { return new(fragile) },
		"growing_fragile": func() aggregate.Accumulator { return new(growingFragile) },
		"uncreatable":     func() aggregate.Accumulator { panic("no memory") },
	} {
		definition := aggregate.Definition{Name: name, Version: 1, Args: []aggregate.Kind{aggregate.Number}, New: create}
		if name == "sketch" {
			definition.Unordered = true
			definition.StateBytes = sketchBytes
		}
		functions[name] = definition
	}
}
