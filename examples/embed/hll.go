package main

import (
	"strconv"

	"github.com/axiomhq/hyperloglog"

	"github.com/errata-stream/errata/aggregate"
)

// precision gives a sketch 4,096 registers of one byte, and a typical error of 1.6%.
const precision = 12

// hyperLogLog estimates the number of distinct texts. A spec names it "hll@1".
var hyperLogLog = aggregate.Definition{
	Name:       "hll",
	Version:    1,
	Args:       []aggregate.Kind{aggregate.Text},
	New:        newSketch,
	Unordered:  true,
	StateBytes: 1 << precision,
}

// sketch cannot remove a text, and need not. Errata keeps sketches of parts of a row, and after
// a retraction it builds one part again and merges it with the others.
type sketch struct{ registers *hyperloglog.Sketch }

func newSketch() aggregate.Accumulator {
	// The library's sparse form gives another estimate than its dense one, and when it switches
	// depends on the order of the calls. A result must depend only on the events, so this
	// sketch is always dense.
	const sparse = false
	registers, _ := hyperloglog.NewSketch(precision, sparse) // The precision is in range.
	return sketch{registers}
}

func (s sketch) Add(args aggregate.Args) { s.registers.Insert([]byte(args.Text(0))) }

func (s sketch) Merge(later aggregate.Accumulator) {
	_ = s.registers.Merge(later.(sketch).registers) // It fails only if the precisions differ.
}

func (s sketch) AppendResult(dst []byte) ([]byte, error) {
	return strconv.AppendUint(dst, s.registers.Estimate(), 10), nil
}
