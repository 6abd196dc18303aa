// Package expr evaluates expressions in expr-lang's syntax. It uses that library's
// parser only: the library's machine has wrapping integers, floats and a clock, and
// ours has exact decimals, no source of chance and a bound on its work.
package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"

	"github.com/errata-stream/errata/internal/instant"
)

// MaxBytes is the limit on an expression's text.
const MaxBytes = 4 << 10

// Scope is what an expression may use.
type Scope struct {
	Variables []string
	Fields    bool // whether other names are fields of an event
	Condition bool // whether it must give true or false
	Times     instant.Parser
}

// Program is a checked expression. It is safe to share.
type Program struct {
	Source string
	// Fields are the dotted names that it reads from an event.
	Fields []string
	// Computed are those of them that it may read as numbers: all that are not plainly texts.
	Computed []string

	root  node
	slots int
	times instant.Parser
}

// Fields gives the JSON text of Program.Fields[i], or nil if the event has none.
type Fields func(i int) []byte

// frame is one evaluation.
type frame struct {
	fields Fields
	slots  []Value // the variables, then what let and predicates bind
	times  instant.Parser
	limits Limits

	steps, work int64 // used so far
}

type node func(*frame) Value

func (p *Program) newFrame(limits Limits, fields Fields) *frame {
	return &frame{fields: fields, slots: make([]Value, p.slots), times: p.times, limits: limits}
}

func (f *frame) run(n node) (v Value, err error) {
	defer catch(&err)
	return n(f), nil
}

// Compile checks an expression. An error gives the position of the mistake.
func Compile(source string, scope Scope) (p *Program, err error) {
	if len(source) > MaxBytes {
		return nil, fmt.Errorf("the expression has %d bytes, and the limit is 4 KiB", len(source))
	}
	spelt := spellKeyParts(source)
	tree, err := parser.Parse(spelt)
	if err == nil {
		p = &Program{Source: source, times: scope.Times}
		err = newCompiler(p, spelt, scope).compile(tree.Node)
	}
	if at, ok := errors.AsType[*file.Error](err); ok {
		at = at.Bind(file.NewSource(spelt))
		return nil, fmt.Errorf("%s, at line %d, column %d", at.Message, at.Line, at.Column+1)
	}
	return p, err
}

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

func refuse(n ast.Node, format string, args ...any) {
	panic(failure{&file.Error{Location: n.Location(), Message: fmt.Sprintf(format, args...)}})
}

func catch(err *error) {
	if cause := recover(); cause != nil {
		f, ours := cause.(failure)
		if !ours {
			panic(cause)
		}
		*err = f.error
	}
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

// Holds runs a condition under Strict limits. One that gives nil does not hold.
func (p *Program) Holds(fields Fields, variables ...Value) (bool, error) {
	return p.HoldsWith(new(Meter), fields, variables...)
}

// HoldsWith is Holds under a meter's limits. It adds what it used to the meter.
func (p *Program) HoldsWith(m *Meter, fields Fields, variables ...Value) (holds bool, err error) {
	defer catch(&err)
	return truth(must(p.EvalWith(m, fields, variables...))), nil
}
