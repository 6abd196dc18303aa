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

// fold evaluates a node that reads no input at once, so that its mistakes show when the spec is
// checked. If that costs too much, the node is left to be evaluated later.
func (c *compiler) fold(n ast.Node, run node) node {
	v, evaluated := c.tryConstant(n, run)
	if evaluated {
		return constant(v)
	}
	// Under StepsOnly the constant is evaluated once, with a count of steps of its own. Stored
	// results depend on that.
	alone := &Program{root: run, slots: c.program.slots, times: c.scope.Times}
	once := sync.OnceValues(func() (Value, error) { return alone.EvalWith(&Meter{Limits: StepsOnly}, nil) })
	return func(f *frame) Value {
		if f.limits == StepsOnly {
			return must(once())
		}
		return run(f)
	}
}

// tryConstant evaluates a node that reads no input, within what is left of maxCompileWork. It
// returns false if that is not enough, or if the node fails, which it records as a mistake.
func (c *compiler) tryConstant(n ast.Node, run node) (v Value, evaluated bool) {
	if c.workLeft <= 0 || c.err != nil {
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
		c.refuse(n, "%v", err)
		return nil, false
	}
	return v, true
}

// afford takes work from what is left of maxCompileWork. It returns false, and takes nothing, if
// too little is left.
func (c *compiler) afford(work int64) bool {
	if work > c.workLeft {
		return false
	}
	c.workLeft -= work
	return true
}
