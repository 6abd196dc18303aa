// Package expr evaluates expressions in expr-lang's syntax. It uses that library's
// parser only: the library's machine has wrapping integers, floats and a clock, and
// ours has exact decimals, no source of chance and a bound on its work.
//
// Compile turns the syntax tree into a tree of closures, each of which is a node. An evaluation
// calls the root with a frame, which has its variables and counts its steps and its work.
package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"

	"github.com/errata-stream/errata/internal/instant"
)

// MaxBytes is the limit on an expression's text.
const MaxBytes = 4 << 10

// Scope is what an expression may use.
type Scope struct {
	// Variables are the names whose values the caller passes to each evaluation, in this order.
	Variables []string
	// Fields is whether other names are fields of an event.
	Fields bool
	// Condition is whether the expression must give true or false.
	Condition bool
	// Times reads the texts that the expression uses as times.
	Times instant.Parser
}

// Program is a checked expression. It is safe to share.
type Program struct {
	Source string
	// Fields are the dotted names that the program reads from an event.
	Fields []string
	// Computed are those of Fields that the program may read as numbers: all that it does not
	// plainly use as texts.
	Computed []string

	root node
	// slots is how many slots a frame needs.
	slots int
	times instant.Parser
}

// Fields gives the JSON text of Program.Fields[i], or nil if the event has none.
type Fields func(i int) []byte

// frame is the state of one evaluation.
type frame struct {
	fields Fields
	// slots has the scope's variables, and then the values that let and predicates bind.
	slots  []Value
	times  instant.Parser
	limits Limits

	// steps and work count what the evaluation has used so far.
	steps, work int64
}

// node is a compiled part of an expression.
type node func(*frame) Value

func (p *Program) newFrame(limits Limits, fields Fields) *frame {
	return &frame{fields: fields, slots: make([]Value, p.slots), times: p.times, limits: limits}
}

// run evaluates a node, and returns the error if the evaluation is aborted.
func (f *frame) run(n node) (v Value, err error) {
	defer catch(&err)
	return n(f), nil
}

// Compile checks an expression. An error gives the position of the mistake.
func Compile(source string, scope Scope) (p *Program, err error) {
	if len(source) > MaxBytes {
		return nil, fmt.Errorf("the expression has %d bytes, and the limit is 4 KiB", len(source))
	}
	rewritten := spellKeyParts(source)
	tree, err := parser.Parse(rewritten)
	if err == nil {
		p = &Program{Source: source, times: scope.Times}
		err = newCompiler(p, rewritten, scope).compile(tree.Node)
	}
	if at, ok := errors.AsType[*file.Error](err); ok {
		at = at.Bind(file.NewSource(rewritten))
		return nil, fmt.Errorf("%s, at line %d, column %d", at.Message, at.Line, at.Column+1)
	}
	return p, err
}

// textOrKeyPart matches a name that ends in key.N. It also matches string literals, so that no name
// is found inside one.
var textOrKeyPart = regexp.MustCompile(`(?s)"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|` + "`[^`]*`" + `|[\pL_][\pL\pN_.]*\bkey\.\d+|\bkey\.\d+`)

// spellKeyParts rewrites key.0, a field of a chained job, which expr-lang would take
// for a name and a number.
func spellKeyParts(source string) string {
	return textOrKeyPart.ReplaceAllStringFunc(source, func(match string) string {
		if strings.ContainsAny(match[:1], "\"'`") {
			return match
		}
		return `$env["` + match + `"]`
	})
}

// Eval runs the program with the values of its scope's variables, under Strict limits.
func (p *Program) Eval(fields Fields, variables ...Value) (Value, error) {
	return p.EvalWith(new(Meter), fields, variables...)
}

// EvalWith is Eval under a meter's limits. It adds what it used to the meter.
func (p *Program) EvalWith(m *Meter, fields Fields, variables ...Value) (Value, error) {
	f := p.newFrame(m.Limits, fields)
	copy(f.slots, variables)
	v, err := f.run(p.root)
	m.Steps += f.steps
	m.Work += f.work
	return v, err
}

// Holds runs a condition under Strict limits. A condition that gives nil does not hold.
func (p *Program) Holds(fields Fields, variables ...Value) (bool, error) {
	return p.HoldsWith(new(Meter), fields, variables...)
}

// HoldsWith is Holds under a meter's limits. It adds what it used to the meter.
func (p *Program) HoldsWith(m *Meter, fields Fields, variables ...Value) (holds bool, err error) {
	defer catch(&err)
	return truth(must(p.EvalWith(m, fields, variables...))), nil
}
