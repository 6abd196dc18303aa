// Package agg computes a job's aggregates, all through one incremental contract.
package agg

import (
	"slices"

	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// Accumulator is one aggregate's state over a run of events that is in (time, ID)
// order. Adding a run in parts and merging them gives what adding it whole does.
type Accumulator interface {
	// Reset returns to the state of no events.
	Reset()
	// Add appends one event, whose operand is present.
	Add(operand *event.Operand)
	// Merge appends the run of another accumulator of the same aggregate, which
	// stays as it is.
	Merge(later Accumulator)
	// AppendResult appends the value as JSON.
	AppendResult(dst []byte) []byte
}

type aggregate struct {
	label  []byte // `"name":`
	column int    // -1 if it needs no field
	create func() Accumulator
}

// Plan is a list of aggregates and the columns that they read. It is safe to share.
type Plan struct {
	aggregates []aggregate
	columns    []event.Column
}

// NewPlan prepares checked aggregates.
func NewPlan(specs []spec.Aggregate) *Plan {
	p := &Plan{}
	for _, s := range specs {
		fn := functions[s.Fn]
		a := aggregate{label: append(row.AppendText(nil, s.Name), ':'), column: -1, create: fn.create}
		if s.Field != "" {
			a.column = p.column(event.Column{Field: s.Field, Kind: fn.reads})
		}
		p.aggregates = append(p.aggregates, a)
	}
	return p
}

func (p *Plan) column(c event.Column) int {
	if i := slices.Index(p.columns, c); i >= 0 {
		return i
	}
	p.columns = append(p.columns, c)
	return len(p.columns) - 1
}

// Columns lists what to read from each event.
func (p *Plan) Columns() []event.Column { return p.columns }

// Set is one accumulator for each aggregate of a plan.
type Set []Accumulator

// NewSet returns the state of no events.
func (p *Plan) NewSet() Set {
	set := make(Set, len(p.aggregates))
	for i, a := range p.aggregates {
		set[i] = a.create()
	}
	return set
}

// Add appends one event, given as one operand for each column.
func (p *Plan) Add(set Set, operands []event.Operand) {
	for i := range p.aggregates {
		if column := p.aggregates[i].column; column < 0 {
			set[i].Add(nil)
		} else if operands[column].Present {
			set[i].Add(&operands[column])
		}
	}
}

// AppendValues appends the results as a JSON object.
func (p *Plan) AppendValues(dst []byte, set Set) []byte {
	dst = append(dst, '{')
	for i := range p.aggregates {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = set[i].AppendResult(append(dst, p.aggregates[i].label...))
	}
	return append(dst, '}')
}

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
