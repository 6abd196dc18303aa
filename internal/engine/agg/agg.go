// Package agg computes aggregates, built-in and custom, all through one
// incremental contract.
package agg

import (
	"github.com/errata-stream/errata/internal/event"
)

// Accumulator is one aggregate's state over a run of events that is in (time, ID)
// order. Adding a run in parts and merging them gives what adding it whole does.
type Accumulator interface {
	// Reset returns to the state of no events.
	Reset()
	// Add appends one event, whose first argument, if any, is present.
	Add(args Args)
	// Merge appends the run of another accumulator of the same aggregate, which
	// stays as it is. It is never called on a custom aggregate that has no merge.
	Merge(later Accumulator)
	// AppendResult appends the value as JSON, or says why there is none.
	AppendResult(dst []byte) ([]byte, error)
}

// Remover is an Accumulator that has no use for order, and can take an event out again.
type Remover interface {
	Accumulator
	// Remove gives false if the state cannot do without the event, and must be made
	// anew. A Counted one never does.
	Remove(args Args) bool
}

// Grower is a Counted accumulator.
type Grower interface {
	Remover
	// Bytes estimates its memory.
	Bytes() int64
}

// Args is one event's operands, as one aggregate sees them.
type Args struct {
	operands *[]event.Operand
	columns  *[]int
}

// At returns the aggregate's argument of that number.
func (a Args) At(i int) *event.Operand { return &(*a.operands)[(*a.columns)[i]] }

// Upkeep is how a row's accumulator is kept up as events come and go.
type Upkeep int

// The kinds of upkeep.
const (
	// Merged states are small, so a key's tree holds one for each of its nodes.
	Merged Upkeep = iota
	// Counted states grow with their events, so each row has just one, a Remover.
	Counted
	// Folded states cannot be merged, and are made anew from all the row's events.
	Folded
	upkeeps
)

// Set is one accumulator for each aggregate of a Group.
type Set []Accumulator

// Sets is a Set for each kind of upkeep: the state of a whole row.
type Sets [upkeeps]Set

// Reset returns to the state of no events.
func (s Set) Reset() {
	for _, a := range s {
		a.Reset()
	}
}

// Merge appends the events of another set.
func (s Set) Merge(later Set) {
	for i, a := range s {
		a.Merge(later[i])
	}
}

// Group is the aggregates of a plan that have one kind of upkeep.
type Group []aggregate

type aggregate struct {
	columns []int // of its arguments
	create  func() Accumulator
}

func (a *aggregate) takes(operands []event.Operand) bool {
	return len(a.columns) == 0 || operands[a.columns[0]].Present
}

// NewSet returns the state of no events.
func (g Group) NewSet() Set {
	set := make(Set, len(g))
	for i := range g {
		set[i] = g[i].create()
	}
	return set
}

// Add appends one event, given as one operand for each of the plan's columns.
func (g Group) Add(set Set, operands *[]event.Operand) {
	for i := range g {
		if a := &g[i]; a.takes(*operands) {
			set[i].Add(Args{operands, &a.columns})
		}
	}
}

// Remove undoes Add, in a group of Removers, unless it gives false.
func (g Group) Remove(set Set, operands *[]event.Operand) bool {
	for i := range g {
		if a := &g[i]; a.takes(*operands) && !set[i].(Remover).Remove(Args{operands, &a.columns}) {
			return false
		}
	}
	return true
}
