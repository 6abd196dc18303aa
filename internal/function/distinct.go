package function

import (
	"strconv"

	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/internal/codec"
)

func init() {
	define(Function{Name: "distinct", rank: 8, Bind: ofOneField(aggregate.Text, func() aggregate.Resetter { return new(distinct) })})
}

// distinct is the exact number of different values.
type distinct struct {
	// events holds how many events have each value, and never a zero.
	events map[string]int
	// textBytes is the total length of the values in events.
	textBytes int
}

func (d *distinct) Reset() { *d = distinct{events: emptied(d.events)} }

// emptied returns an empty map, or nil. Clearing a map takes as long as its largest size so far, so only
// a small one is used again.
func emptied[V any](m map[string]V) map[string]V {
	const maxReused = 56
	if len(m) > maxReused {
		return nil
	}
	clear(m)
	return m
}

func (d *distinct) Bytes() int64            { return int64(250 + 48*len(d.events) + d.textBytes) }
func (d *distinct) Add(args aggregate.Args) { d.adjust(string(argument(args, 0).Text), 1) }

func (d *distinct) Remove(args aggregate.Args) bool {
	d.adjust(string(argument(args, 0).Text), -1)
	return true
}

// adjust changes the number of events that have a value.
func (d *distinct) adjust(value string, by int) {
	if d.events == nil {
		d.events = map[string]int{}
	}
	valuesBefore := len(d.events)
	d.events[value] += by
	if by < 0 && d.events[value] == 0 {
		delete(d.events, value)
	}
	d.textBytes += (len(d.events) - valuesBefore) * len(value)
}

func (d *distinct) Merge(later aggregate.Accumulator) {
	for value, events := range later.(*distinct).events {
		d.adjust(value, events)
	}
}

func (d *distinct) AppendResult(dst []byte) ([]byte, error) {
	return strconv.AppendInt(dst, int64(len(d.events)), 10), nil
}

func (d *distinct) MarshalBinary() ([]byte, error) {
	data := codec.AppendLen(nil, len(d.events))
	for value, events := range d.events {
		data = codec.AppendBytes(data, value)
		data = codec.AppendLen(data, events)
	}
	return data, nil
}

func (d *distinct) UnmarshalBinary(data []byte) error {
	in := codec.NewDecoder(data)
	values := in.Count()
	d.events = make(map[string]int, values)
	for range values {
		d.adjust(in.Text(), int(in.Uint()))
	}
	return checkEnd(in)
}
