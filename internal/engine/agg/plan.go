package agg

import (
	"bytes"
	"iter"
	"slices"

	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// Plan is a list of aggregates and the columns that they read. It is never modified once it is
// made, so it is safe to share.
type Plan struct {
	// Groups holds the aggregates by their upkeep.
	Groups [upkeeps]Group
	// Ordered is whether the events must be added in their order. If not, Group.Remove may be
	// called on the Merged group too.
	Ordered bool
	// Custom is whether some aggregate runs a user's expressions or Go code, and so may be slow.
	Custom bool
	// LargeStateBytes is the memory of the large states in one Merged set, such as sketches.
	// It is 0 if all the states are small.
	LargeStateBytes int64

	columns []event.Column
	// outputs are the row's values, in the order of the spec.
	outputs []output
	// levels has the places, in a Merged set, of the accumulators that are a function.Leveled.
	levels []int
	// followsLastTime is whether the last of those is no aggregate's, and has the time of the last event.
	followsLastTime bool
	// guarded are those of the outputs whose accumulators are a *function.Guard.
	guarded []output
	// wholeEvent is whether a row's values are its one event, as in a job with no window.
	wholeEvent bool
}

// output is one of a row's values, and the place of its accumulator in Sets.
type output struct {
	name string
	// label is the aggregate's name in JSON, followed by a colon.
	label  []byte
	upkeep function.Upkeep
	index  int
	// isFramed is whether the accumulator is a function.Framed. level is its index in Plan.levels, or -1.
	isFramed bool
	level    int
}

// NewPlan prepares what a job computes for each row.
func NewPlan(job *spec.Spec) *Plan {
	p := &Plan{wholeEvent: job.Window.Type == spec.NoWindow}
	if job.Revised() && job.Join == nil {
		p.column(event.Column{Kind: event.Revision})
	}
	if p.wholeEvent {
		whole := planned{create: function.NewFirst}
		whole.addArgument(p.column(event.Column{Kind: event.Whole}), aggregate.JSON)
		whole.required = whole.arguments.Columns
		p.Groups[Merged] = Group{whole}
	}
	for i := range job.Aggregates {
		p.addAggregate(&job.Aggregates[i], job.Limits)
	}
	if carry := job.Window.Carry; carry != 0 && carry != spec.Forever {
		p.followsLastTime = true
		p.levels = append(p.levels, len(p.Groups[Merged]))
		p.Groups[Merged] = append(p.Groups[Merged], p.plan(&spec.Aggregate{Call: function.LastTime()}, job.Limits))
	}
	return p
}

// NewQueryPlan prepares aggregates that are computed once, by Add alone.
func NewQueryPlan(aggregates []spec.Aggregate) *Plan {
	p := new(Plan)
	for i := range aggregates {
		p.addAggregate(&aggregates[i], expr.Strict)
	}
	// A query that takes its events in order fails on the same event as a job does. It also works
	// on one group at a time, so it holds only one of a user's states, however large they are.
	p.Ordered = p.Ordered || len(p.guarded) > 0
	return p
}

// addAggregate adds an aggregate to the group of its upkeep, and its fields to the columns.
func (p *Plan) addAggregate(a *spec.Aggregate, limits expr.Limits) {
	traits := a.Traits()
	group := &p.Groups[traits.Upkeep]
	label := append(row.AppendText(nil, a.Name), ':')
	out := output{name: a.Name, label: label, upkeep: traits.Upkeep, index: len(*group), level: -1}
	out.isFramed = a.IsLevel || a.Step != nil
	if a.IsLevel {
		out.level = len(p.levels)
		p.levels = append(p.levels, out.index)
	}
	*group = append(*group, p.plan(a, limits))

	p.outputs = append(p.outputs, out)
	if a.Registered {
		p.guarded = append(p.guarded, out)
	}
	if traits.Upkeep == Merged {
		p.LargeStateBytes += traits.StateBytes
	}
	p.Ordered = p.Ordered || !traits.Unordered
	p.Custom = p.Custom || a.Registered || a.Step != nil
}

// columnKinds says how the event reader reads each kind of argument.
var columnKinds = map[aggregate.Kind]event.Kind{
	function.Presence:  event.Presence,
	function.Ordinal:   event.Ordinal,
	function.EventTime: event.Time,
	aggregate.Number:   event.Number,
	aggregate.Text:     event.Text,
	aggregate.JSON:     event.Value,
}

// plan finds or adds the columns of an aggregate. An event that fails the aggregate's where has
// no value in any of them.
func (p *Plan) plan(a *spec.Aggregate, limits expr.Limits) planned {
	column := func(field string, kind event.Kind) int {
		return p.column(event.Column{Field: field, Kind: kind, Where: a.Where, Owner: a.Name})
	}
	result := planned{create: a.New}
	if a.NewUnder != nil {
		result.create = func() aggregate.Resetter { return a.NewUnder(limits) }
	}
	for _, field := range a.Fields {
		index := column(field.Name, columnKinds[field.Kind])
		result.addArgument(index, field.Kind)
		result.required = append(result.required, index)
	}
	if len(a.Fields) == 0 && a.Where != nil {
		result.required = []int{column("", event.Presence)}
	}
	if a.Step != nil {
		for _, field := range a.Step.Fields {
			result.addArgument(column(field, event.Argument), aggregate.JSON)
		}
	}
	return result
}

func (p *planned) addArgument(column int, kind aggregate.Kind) {
	p.arguments.Columns = append(p.arguments.Columns, column)
	p.arguments.Kinds = append(p.arguments.Kinds, uint8(kind))
}

// column returns the index of a column, which it adds unless the plan has one that reads the same.
func (p *Plan) column(wanted event.Column) int {
	index := slices.IndexFunc(p.columns, func(c event.Column) bool {
		return c.Field == wanted.Field && c.Kind == wanted.Kind && sameCondition(c.Where, wanted.Where)
	})
	if index >= 0 {
		return index
	}
	p.columns = append(p.columns, wanted)
	return len(p.columns) - 1
}

func sameCondition(a, b *expr.Program) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Source == b.Source
}

// Columns lists what to read from each event.
func (p *Plan) Columns() []event.Column { return p.columns }

// NewSets returns the state of no events.
func (p *Plan) NewSets() Sets {
	var sets Sets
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

// KeepsMerged reports whether a row of so many events, which goes on changing after it is
// emitted, should have a Merged set of its own. That takes a new event in one Add.
func (p *Plan) KeepsMerged(events int64) bool {
	const (
		// Below minEvents, folding the row again is as quick.
		minEvents = 12
		// maxBytesPerEvent keeps large states to the rows whose events take more memory than they do.
		maxBytesPerEvent = 32
	)
	return events >= minEvents && !p.Ordered && p.LargeStateBytes <= events*maxBytesPerEvent
}

// NeedsMembers reports whether a row's result may take each of its events, however their partial states
// are stored. That of a Folded aggregate does, and so does a user's Counted one when it cannot remove.
func (p *Plan) NeedsMembers() bool {
	isCounted := func(out output) bool { return out.upkeep == Counted }
	return len(p.Groups[Folded]) > 0 || slices.ContainsFunc(p.guarded, isCounted)
}

// WholeNames returns the names of the aggregates that need all of a row's values in memory while the
// row changes. The others work with marshaled partial states.
func (p *Plan) WholeNames() (names []string) {
	for _, out := range p.outputs {
		if out.upkeep != Merged || (Set{p.Groups[Merged][out.index].create()}).Marshal() == nil {
			names = append(names, out.name)
		}
	}
	return names
}

// NeedsRepair reports whether a row's sets must go through Repair before Result. That happens
// only when a user's aggregate has panicked, or could not merge or remove.
func (p *Plan) NeedsRepair(sets *Sets) bool {
	for _, out := range p.guarded {
		if out.needsRepair(sets) {
			return true
		}
	}
	return false
}

// needsRepair reports whether a guarded output has lost its state. A Folded one has just been
// given the row's events in order, so its failure is already the row's error.
func (o output) needsRepair(sets *Sets) bool {
	return o.upkeep != Folded && sets[o.upkeep][o.index].(*function.Guard).Broken()
}

// Repair computes each lost state again from all the row's events, which must come in order.
// A state that fails again keeps that failure for Result. So does one that is not given them all.
func (p *Plan) Repair(sets *Sets, events iter.Seq[*[]event.Operand], areAll bool) {
	for _, out := range p.guarded {
		if !out.needsRepair(sets) {
			continue
		}
		guard := sets[out.upkeep][out.index].(*function.Guard)
		planned := &p.Groups[out.upkeep][out.index]
		guard.Reset()
		for operands := range events {
			if planned.takes(*operands) {
				guard.Add(planned.argsIn(operands))
			}
			if guard.Broken() {
				break
			}
		}
		if !areAll {
			guard.Abandon()
		}
	}
}

// Result returns a row's values and errors, in memory of their own. It builds them in scratch,
// which the caller keeps for the next call. before is nil unless the result is of a job's row.
func (p *Plan) Result(sets *Sets, frame function.Frame, before Levels, scratch *[]byte) row.Result {
	if p.wholeEvent {
		values, _ := sets[Merged][0].AppendResult(nil) // The first value cannot fail.
		return row.Result{Values: values}
	}
	var failures []byte
	values := (*scratch)[:0]
	values = append(values, '{')
	for i, out := range p.outputs {
		if i > 0 {
			values = append(values, ',')
		}
		values = append(values, out.label...)
		withValue, err := p.outputs[i].appendResult(values, sets, frame, before)
		if err != nil {
			values = append(values, "null"...)
			failures = appendFailure(failures, out.label, err)
			continue
		}
		values = withValue
	}
	if failures != nil {
		failures = append(failures, '}')
	}
	values = append(values, '}')
	*scratch = values
	return row.Result{Values: bytes.Clone(values), Errors: failures}
}

func (o *output) appendResult(dst []byte, sets *Sets, frame function.Frame, before Levels) ([]byte, error) {
	accumulator := sets[o.upkeep][o.index]
	switch {
	case !o.isFramed:
		return accumulator.AppendResult(dst)
	case o.level < 0 || before == nil:
		return accumulator.(function.Framed).AppendResultIn(dst, frame, nil)
	}
	return accumulator.(function.Framed).AppendResultIn(dst, frame, &before[o.level])
}

// EmptyResult returns the result of a row that has no events, and no level before it.
func (p *Plan) EmptyResult(span row.Span) row.Result {
	sets := p.NewSets()
	return p.Result(&sets, function.Frame{Span: span}, p.DecodeLevels(nil, nil), new([]byte))
}

// appendFailure appends a member to the object of a row's errors, and opens the object if it is the first.
func appendFailure(failures, label []byte, err error) []byte {
	separator := byte(',')
	if failures == nil {
		separator = '{'
	}
	failures = append(failures, separator)
	failures = append(failures, label...)
	return row.AppendText(failures, err.Error())
}
