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

const (
	// MaxBytes is the limit on an expression's text.
	MaxBytes = 4 << 10
	// maxWork bounds one evaluation, in items visited or copied.
	maxWork = 1_000_000
)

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
	work   int
	times  instant.Parser
}

type node func(*frame) Value

func (f *frame) spend(items int) {
	if f.work += items; f.work > maxWork {
		fail("it takes more than the limit of 1,000,000 steps")
	}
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

// Eval runs the program with the values of its scope's variables.
func (p *Program) Eval(fields Fields, variables ...Value) (v Value, err error) {
	defer catch(&err)
	f := &frame{fields: fields, slots: make([]Value, p.slots), times: p.times}
	copy(f.slots, variables)
	return p.root(f), nil
}

// Holds runs a condition. One that gives nil does not hold.
func (p *Program) Holds(fields Fields) (holds bool, err error) {
	defer catch(&err)
	return truth(must(p.Eval(fields))), nil
}
