package agg

import (
	"fmt"

	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/spec"
)

// edge is the first or the last value.
type edge struct {
	value []byte // JSON, or empty
	last  bool
}

func (e *edge) Reset()                  { e.value = e.value[:0] }
func (e *edge) Add(args Args)           { e.offer(args.At(0).Text) }
func (e *edge) Merge(later Accumulator) { e.offer(later.(*edge).value) }

func (e *edge) offer(value []byte) {
	if len(value) > 0 && (e.last || len(e.value) == 0) {
		e.value = append(e.value[:0], value...)
	}
}

func (e *edge) AppendResult(dst []byte) ([]byte, error) {
	if len(e.value) == 0 {
		return append(dst, null...), nil
	}
	return append(dst, e.value...), nil
}

// custom runs the expressions of a spec. Its arguments are its where and then the
// fields that step reads. The first failure in event order is the one that is kept.
type custom struct {
	spec    *spec.Aggregate
	limits  expr.Limits
	acc     expr.Value
	err     error
	started bool // it has events; a run with none is left out of merges
}

func (c *custom) Reset() { *c = custom{spec: c.spec, limits: c.limits} }

func (c *custom) run(part string, p *expr.Program, fields expr.Fields, variables ...expr.Value) {
	if c.err != nil {
		return
	}
	c.acc, c.err = p.EvalWith(&expr.Meter{Limits: c.limits}, fields, variables...)
	if c.err != nil {
		c.err = fmt.Errorf("%s: %w", part, c.err)
	}
}

func (c *custom) start() {
	if !c.started {
		c.started = true
		c.run("init", c.spec.Init, nil)
	}
}

func (c *custom) Add(args Args) {
	c.start()
	c.run("step", c.spec.Step, func(i int) []byte { return args.At(1 + i).Text }, c.acc)
}

func (c *custom) Merge(later Accumulator) {
	switch other := later.(*custom); {
	case !other.started || c.err != nil:
	case !c.started || other.err != nil:
		*c = *other
	default:
		c.run("merge", c.spec.Merge, nil, c.acc, other.acc)
	}
}

func (c *custom) AppendResult(dst []byte) ([]byte, error) {
	end := *c
	if end.start(); c.spec.Finish != nil {
		end.run("finish", c.spec.Finish, nil, end.acc)
	}
	if end.err != nil {
		return dst, end.err
	}
	return expr.AppendJSON(dst, end.acc)
}
