// Package agg runs a spec's aggregates for the engine and for queries. A Plan says which columns
// to read from each event, and sorts the aggregates into groups by their upkeep. The functions
// themselves are in package function.
package agg

import (
	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/operand"
)

// The kinds of upkeep. They index Plan.Groups and Sets.
const (
	// Merged states do not grow, so a key's tree caches them in its nodes.
	Merged = function.Merged
	// Counted states can remove an event, and each row has just one.
	Counted = function.Counted
	// Folded states are not kept. They are computed from all of a row's events for each result.
	Folded = function.Folded

	upkeeps = Folded + 1
)

// Set is one accumulator for each aggregate of a Group. Each is an aggregate.Resetter.
type Set []aggregate.Accumulator

// Sets is a Set for each kind of upkeep: the state of a whole row.
type Sets [upkeeps]Set

// Reset returns to the state of no events.
func (s Set) Reset() {
	for _, accumulator := range s {
		accumulator.(aggregate.Resetter).Reset()
	}
}

// Merge appends the events of another set of the same Merged or Counted group.
func (s Set) Merge(later Set) {
	for i, accumulator := range s {
		accumulator.(aggregate.Merger).Merge(later[i])
	}
}

// Bytes estimates the memory of the states that grow, and of users' states.
func (s Set) Bytes() int64 {
	var size int64
	for _, accumulator := range s {
		if grower, grows := accumulator.(aggregate.Grower); grows {
			size += grower.Bytes()
		}
	}
	return size
}

// Group is the aggregates of a plan that have one kind of upkeep.
type Group []planned

// planned is one aggregate of a plan.
type planned struct {
	// required are the columns that an event must have for the aggregate to take it.
	required []int
	// arguments says which columns the accumulator is given.
	arguments operand.Layout
	create    func() aggregate.Resetter
}

// takes reports whether an event counts for the aggregate.
func (p *planned) takes(operands []event.Operand) bool {
	for _, column := range p.required {
		if !operands[column].Present {
			return false
		}
	}
	return true
}

// argsIn returns the aggregate's arguments among an event's operands.
func (p *planned) argsIn(operands *[]event.Operand) aggregate.Args {
	return function.ArgsOf(operand.List{Operands: operands, Layout: &p.arguments})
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
		if p := &g[i]; p.takes(*operands) {
			set[i].Add(p.argsIn(operands))
		}
	}
}

// Remove undoes Add. It is for the Counted group, and for the Merged group of a plan that is not
// Ordered. It returns false if some state could not remove the event. A Merged set must then be
// discarded. A Counted set stays in use, since Plan.Repair mends it.
func (g Group) Remove(set Set, operands *[]event.Operand) bool {
	all := true
	for i := range g {
		if p := &g[i]; p.takes(*operands) {
			removed := set[i].(aggregate.Remover).Remove(p.argsIn(operands))
			all = all && removed
		}
	}
	return all
}
