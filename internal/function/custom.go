package function

import (
	"fmt"

	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/num"
	"github.com/errata-stream/errata/internal/row"
)

func init() {
	define(Function{Name: "custom", rank: 13, Bind: bindCustom})
}

// customPrograms are the expressions of one custom aggregate. Merge and finish may be nil.
type customPrograms struct {
	init, step, merge, finish *expr.Program
}

func bindCustom(s Settings) Call {
	s.Require("init", "step")
	programs := &customPrograms{
		init:   s.Expression("init", expr.Scope{}),
		step:   s.Expression("step", expr.Scope{Variables: []string{"acc"}, Fields: true}),
		merge:  s.Expression("merge", expr.Scope{Variables: []string{"a", "b"}}),
		finish: s.Expression("finish", expr.Scope{Variables: []string{"acc", "start", "end", "count"}}),
	}
	return Call{
		Step:          programs.step,
		New:           func() aggregate.Resetter { return programs.newAccumulator(expr.Strict) },
		NewUnder:      programs.newAccumulator,
		MayGiveObject: true,
	}
}

// newAccumulator returns the state of no events, which is a Merger only if the spec has a merge.
func (p *customPrograms) newAccumulator(limits expr.Limits) aggregate.Resetter {
	state := custom{programs: p, limits: limits}
	if p.merge == nil {
		return new(state)
	}
	return &mergingCustom{state}
}

// custom runs the expressions of a spec. Its arguments are the fields that step reads.
type custom struct {
	programs *customPrograms
	limits   expr.Limits
	// acc is the value that the expressions have built so far.
	acc expr.Value
	// err is the first failure in the order of the events. Once it is set, no expression runs.
	err error
	// started is whether init has run, which the first event causes. A run with no events is
	// left out of merges, so init's value need not be neutral.
	started bool
}

func (c *custom) Reset() { *c = custom{programs: c.programs, limits: c.limits} }

// run replaces acc with the value of the expression in one setting.
func (c *custom) run(setting string, program *expr.Program, fields expr.Fields, variables ...expr.Value) {
	if c.err != nil {
		return
	}
	c.acc, c.err = program.EvalWith(&expr.Meter{Limits: c.limits}, fields, variables...)
	if c.err != nil {
		c.err = fmt.Errorf("%s: %w", setting, c.err)
	}
}

// start runs init, unless it has run.
func (c *custom) start() {
	if !c.started {
		c.started = true
		c.run("init", c.programs.init, nil)
	}
}

func (c *custom) Add(args aggregate.Args) {
	c.start()
	fields := func(i int) []byte { return argument(args, i).Text }
	c.run("step", c.programs.step, fields, c.acc)
}

func (c *custom) AppendResult(dst []byte) ([]byte, error) {
	return c.AppendResultIn(dst, Frame{Span: row.Always}, nil)
}

// bound returns a bound of a frame as a value, which is nil if it is missing.
func bound(t int64) expr.Value {
	if t == instant.None || t == instant.Never {
		return nil
	}
	return expr.Time(t)
}

func (c *custom) AppendResultIn(dst []byte, frame Frame, _ *Level) ([]byte, error) {
	finished := *c
	finished.start()
	if c.programs.finish != nil {
		finished.run("finish", c.programs.finish, nil, finished.acc, bound(frame.Start), bound(frame.End), num.Int(frame.Count))
	}
	if finished.err != nil {
		return dst, finished.err
	}
	return expr.AppendJSON(dst, finished.acc)
}

// mergingCustom is a custom aggregate whose spec has a merge.
type mergingCustom struct{ custom }

func (c *mergingCustom) Merge(later aggregate.Accumulator) {
	other := later.(*mergingCustom)
	if !other.started || c.err != nil {
		return
	}
	if !c.started || other.err != nil {
		*c = *other // Values of expressions are never modified, so they can be shared.
		return
	}
	c.run("merge", c.programs.merge, nil, c.acc, other.acc)
}
