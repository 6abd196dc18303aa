package agg

import (
	"bytes"
	"slices"

	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// Plan is a list of aggregates and the columns that they read. It is safe to share.
type Plan struct {
	Groups [upkeeps]Group
	// Ordered is whether some value depends on the order of the events. If none does,
	// all the accumulators are Removers.
	Ordered bool
	// Custom is whether some aggregate runs expressions.
	Custom bool

	columns []event.Column
	outputs []output
	limits  expr.Limits
	whole   bool // the values are the row's one event
}

type output struct {
	label  []byte // `"name":`
	upkeep Upkeep
	index  int // in its group
}

// NewPlan prepares what a job computes for each row.
func NewPlan(job *spec.Spec) *Plan {
	p := &Plan{limits: job.Limits, whole: job.Window.Type == spec.NoWindow}
	if job.Revised() && job.Join == nil {
		p.column(event.Column{Kind: event.Revision})
	}
	if p.whole {
		p.Groups[Merged] = Group{{[]int{p.column(event.Column{Kind: event.Whole})}, func() Accumulator { return new(edge) }}}
	}
	return p.with(job.Aggregates)
}

// NewQueryPlan prepares aggregates that are computed once.
func NewQueryPlan(aggregates []spec.Aggregate) *Plan { return new(Plan).with(aggregates) }

func (p *Plan) with(aggregates []spec.Aggregate) *Plan {
	for i := range aggregates {
		s := &aggregates[i]
		upkeep, kind, create := implement(s, p.limits)
		a := aggregate{create: create}
		use := func(field string, kind event.Kind) {
			a.columns = append(a.columns, p.column(event.Column{Field: field, Kind: kind, Where: s.Where, Owner: s.Name}))
		}
		if s.Field != "" || s.Where != nil || s.Fn == spec.Custom {
			use(s.Field, kind)
		}
		if s.Weight != "" {
			use(s.Weight, event.Number)
		} else if s.Fn == spec.Custom {
			for _, field := range s.Step.Fields {
				use(field, event.Argument)
			}
		}
		p.outputs = append(p.outputs, output{append(row.AppendText(nil, s.Name), ':'), upkeep, len(p.Groups[upkeep])})
		p.Groups[upkeep] = append(p.Groups[upkeep], a)
		p.Ordered = p.Ordered || s.Fn == spec.First || s.Fn == spec.Last || s.Fn == spec.Custom
		p.Custom = p.Custom || s.Fn == spec.Custom
	}
	return p
}

// implement returns a function's upkeep, how it reads its field, and its accumulators.
func implement(s *spec.Aggregate, limits expr.Limits) (Upkeep, event.Kind, func() Accumulator) {
	switch s.Fn {
	case spec.Count:
		return Merged, event.Presence, func() Accumulator { return new(count) }
	case spec.Sum:
		return Merged, event.Number, func() Accumulator { return new(sum) }
	case spec.Avg:
		return Merged, event.Number, func() Accumulator { return new(avg) }
	case spec.Min:
		return Merged, event.Number, func() Accumulator { return &extreme{better: -1} }
	case spec.Max:
		return Merged, event.Number, func() Accumulator { return &extreme{better: 1} }
	case spec.Variance, spec.Stddev:
		return Merged, event.Number, func() Accumulator { return &spread{root: s.Fn == spec.Stddev} }
	case spec.First, spec.Last:
		return Merged, event.Value, func() Accumulator { return &edge{last: s.Fn == spec.Last} }
	case spec.Distinct:
		return Counted, event.Text, func() Accumulator { return new(distinct) }
	case spec.TopK:
		return Counted, event.Text, func() Accumulator { return newTopK(s) }
	case spec.Quantile:
		return Counted, event.Number, func() Accumulator { return newQuantile(s.Q) }
	}
	create := func() Accumulator { return &custom{spec: s, limits: limits} }
	if s.Merge == nil {
		return Folded, event.Presence, create
	}
	return Merged, event.Presence, create
}

func (p *Plan) column(c event.Column) int {
	i := slices.IndexFunc(p.columns, func(o event.Column) bool {
		return o.Field == c.Field && o.Kind == c.Kind &&
			(o.Where == c.Where || o.Where != nil && c.Where != nil && o.Where.Source == c.Where.Source)
	})
	if i < 0 {
		i, p.columns = len(p.columns), append(p.columns, c)
	}
	return i
}

// Columns lists what to read from each event.
func (p *Plan) Columns() []event.Column { return p.columns }

// NewSets returns the state of no events.
func (p *Plan) NewSets() (sets Sets) {
	for upkeep, group := range p.Groups {
		sets[upkeep] = group.NewSet()
	}
	return sets
}

// Add appends one event to every set.
func (p *Plan) Add(sets *Sets, operands *[]event.Operand) {
	for upkeep, group := range p.Groups {
		group.Add(sets[upkeep], operands)
	}
}

// Result returns a row's values, in memory of their own.
func (p *Plan) Result(sets *Sets, scratch *[]byte) (r row.Result) {
	if p.whole {
		r.Values, _ = sets[Merged][0].AppendResult(nil)
		return r
	}
	text := (*scratch)[:0]
	text = append(text, '{')
	for i, o := range p.outputs {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, o.label...)
		if with, err := sets[o.upkeep][o.index].AppendResult(text); err == nil {
			text = with
		} else {
			text, r.Errors = append(text, null...), row.AppendText(append(append(r.Errors, ','), o.label...), err.Error())
		}
	}
	if len(r.Errors) > 0 {
		r.Errors = append(r.Errors, '}')
		r.Errors[0] = '{'
	}
	text = append(text, '}')
	*scratch, r.Values = text, bytes.Clone(text)
	return r
}
