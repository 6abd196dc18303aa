package expr

import (
	"errors"
	"sync"

	"github.com/expr-lang/expr/ast"
)

// maxCompileWork is what compiling one expression may spend on its constants and patterns.
// What it cannot afford is charged to each evaluation instead, so no spec is refused for it.
const maxCompileWork = maxWork / 20

// stepWork is about what a step takes.
const stepWork = 50

// fold works out a node that reads no input, so that its mistakes show with the spec.
func (c *compiler) fold(n ast.Node, run node) node {
	v, afforded := c.try(n, run)
	if afforded {
		return constant(v)
	}
	// With no limit on work, a constant is worked out once and with steps of its own.
	alone := &Program{root: run, slots: c.program.slots, times: c.scope.Times}
	once := sync.OnceValues(func() (Value, error) { return alone.EvalWith(&Meter{Limits: StepsOnly}, nil) })
	return func(f *frame) Value {
		if f.limits == StepsOnly {
			return must(once())
		}
		return run(f)
	}
}

// try runs a node that reads no input on what is left of maxCompileWork.
func (c *compiler) try(n ast.Node, run node) (v Value, afforded bool) {
	if c.workLeft <= 0 {
		return nil, false
	}
	f := c.program.newFrame(Strict, nil)
	f.work = maxWork - c.workLeft
	f.steps = maxSteps - c.workLeft/stepWork
	stepsBefore := f.steps
	v, err := f.run(run)
	c.workLeft = maxWork - f.work - (f.steps-stepsBefore)*stepWork
	if errors.Is(err, errWork) || errors.Is(err, errSteps) {
		c.workLeft = 0
		return nil, false
	}
	if err != nil {
		refuse(n, "%v", err)
	}
	return v, true
}

// afford takes work from what is left of maxCompileWork, if that is enough.
func (c *compiler) afford(work int64) bool {
	if work > c.workLeft {
		return false
	}
	c.workLeft -= work
	return true
}
