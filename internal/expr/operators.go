package expr

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/num"
)

func always(op func(a, b num.Decimal) num.Decimal) func(a, b num.Decimal) (num.Decimal, error) {
	return func(a, b num.Decimal) (num.Decimal, error) { return op(a, b), nil }
}

var arithmetic = map[string]func(a, b num.Decimal) (num.Decimal, error){
	"+": always(num.Decimal.Add), "-": always(num.Decimal.Sub), "*": always(num.Decimal.Mul),
	"/": num.Decimal.Quo, "%": num.Decimal.Rem, "**": power, "^": power,
}

var orderings = map[string]func(order int) bool{
	"<": func(o int) bool { return o < 0 }, "<=": func(o int) bool { return o <= 0 },
	">": func(o int) bool { return o > 0 }, ">=": func(o int) bool { return o >= 0 },
}

var textTests = map[string]func(text, part string) bool{
	"contains": strings.Contains, "startsWith": strings.HasPrefix, "endsWith": strings.HasSuffix,
}

func tame(d num.Decimal) num.Decimal {
	d, ok := d.Tame()
	if !ok {
		fail("a number grew past the limit of 2,000 digits")
	}
	return d
}

func power(base, exponent num.Decimal) (num.Decimal, error) {
	n, result := toInt(exponent), num.Int(1)
	for left := max(n, -n); left > 0; left /= 2 {
		if left%2 == 1 {
			result = tame(result.Mul(base))
		}
		if left > 1 {
			base = tame(base.Mul(base))
		}
	}
	if n < 0 {
		return num.Int(1).Quo(result)
	}
	return result, nil
}

// missing reports whether arithmetic and ordering have nothing to work on.
func missing(v Value) bool { return v == nil || v == Value("") }

func (c *compiler) unary(n *ast.UnaryNode) node {
	operand := c.node(n.Node)
	if n.Operator == "!" || n.Operator == "not" {
		return func(f *frame) Value { return !truth(operand(f)) }
	}
	return func(f *frame) Value { return calculate(n.Operator, num.Decimal{}, operand(f)) }
}

func (c *compiler) binary(n *ast.BinaryNode) node {
	if span, ok := n.Right.(*ast.BinaryNode); ok && n.Operator == "in" && span.Operator == ".." {
		return c.inRange(n.Left, span)
	}
	left, right, op := c.node(n.Left), c.node(n.Right), n.Operator
	switch {
	case op == "&&" || op == "and":
		return func(f *frame) Value { return truth(left(f)) && truth(right(f)) }
	case op == "||" || op == "or":
		return func(f *frame) Value { return truth(left(f)) || truth(right(f)) }
	case op == "??":
		return func(f *frame) Value {
			if v := left(f); v != nil {
				return v
			}
			return right(f)
		}
	case op == "==" || op == "!=":
		return func(f *frame) Value { return f.equal(left(f), right(f), 0) == (op == "==") }
	case op == "in":
		return func(f *frame) Value { return f.has(right(f), left(f)) }
	case op == "matches":
		return c.matches(left, n.Right)
	case arithmetic[op] != nil:
		return func(f *frame) Value {
			f.spend(1)
			return calculate(op, left(f), right(f))
		}
	case orderings[op] != nil:
		holds := orderings[op]
		return func(f *frame) Value {
			a, b := left(f), right(f)
			return !missing(a) && !missing(b) && holds(f.compare(a, b))
		}
	case textTests[op] != nil:
		return func(f *frame) Value {
			a, b := left(f), right(f)
			return a != nil && b != nil && textTests[op](f.text(toText(a)), toText(b))
		}
	}
	refuse(n, "%s is available only in the form x in 1..9", op)
	return nil
}

func (c *compiler) inRange(item ast.Node, span *ast.BinaryNode) node {
	parts := c.nodes([]ast.Node{item, span.Left, span.Right})
	return func(f *frame) Value {
		v := evalAll(f, parts)
		if slices.ContainsFunc(v, missing) {
			return false
		}
		d := toNumber(v[0])
		return d.Trunc().Cmp(d) == 0 && d.Cmp(toNumber(v[1])) >= 0 && d.Cmp(toNumber(v[2])) <= 0
	}
}

func (c *compiler) matches(text node, pattern ast.Node) node {
	written, ok := pattern.(*ast.StringNode)
	if !ok {
		refuse(pattern, "the pattern must be written out as a text")
	}
	compiled, err := regexp.Compile(written.Value)
	if err != nil {
		refuse(pattern, "%v", err)
	}
	return func(f *frame) Value {
		v := text(f)
		return v != nil && compiled.MatchString(f.text(toText(v)))
	}
}

func calculate(op string, a, b Value) Value {
	if missing(a) || missing(b) {
		return nil
	}
	t, isTime := a.(Time)
	u, toTime := b.(Time)
	switch {
	case isTime && toTime && op == "-":
		return num.Int(int64(t - u))
	case isTime && (op == "+" || op == "-"):
		return timeAt(must(arithmetic[op](num.Int(int64(t)), toNumber(b))))
	}
	if text, ok := a.(string); ok && op == "+" && !num.Valid([]byte(text)) {
		fail("%s is not a number; concat joins text", describe(a))
	}
	return tame(must(arithmetic[op](toNumber(a), toNumber(b))))
}

func timeAt(ms num.Decimal) Time {
	t, ok := ms.Floor(0)
	if !ok || t < instant.Min || t > instant.Max {
		fail("the time is outside the years 0001 to 9999")
	}
	return Time(t)
}

// compare orders two values that are not missing: as times if one is a time, as
// numbers if both read as such, and else as texts.
func (f *frame) compare(a, b Value) int {
	_, aTime := a.(Time)
	if _, bTime := b.(Time); aTime || bTime {
		return cmp.Compare(f.toTime(a), f.toTime(b))
	}
	x, aNumber := asNumber(a)
	if y, bNumber := asNumber(b); aNumber && bNumber {
		return x.Cmp(y)
	}
	s, aText := a.(string)
	t, bText := b.(string)
	if !aText || !bText {
		fail("%s and %s cannot be ordered", describe(a), describe(b))
	}
	return strings.Compare(f.text(s), t)
}

func (f *frame) equal(a, b Value, depth int) bool {
	if f.spend(1); depth > maxNesting {
		panic(failure{errTooLarge})
	}
	inner := func(x, y Value) bool { return f.equal(x, y, depth+1) }
	switch a := a.(type) {
	case num.Decimal:
		d, ok := asNumber(b)
		return ok && a.Cmp(d) == 0
	case bool:
		other, ok := asBool(b)
		return ok && a == other
	case string:
		if text, ok := b.(string); ok {
			return f.text(a) == text
		}
		return f.equal(b, a, depth)
	case Time:
		if text, ok := b.(string); ok {
			t, err := f.times.Parse([]byte(text))
			return err == nil && Time(t) == a
		}
	case List:
		list, ok := b.(List)
		return ok && slices.EqualFunc(a, list, inner)
	case Map:
		fields, ok := b.(Map)
		if !ok || len(a) != len(fields) {
			return false
		}
		// In sorted order, so that the work spent does not depend on the map's.
		return !slices.ContainsFunc(slices.Sorted(maps.Keys(a)), func(name string) bool {
			other, there := fields[name]
			return !there || !inner(a[name], other)
		})
	}
	return a == b
}

func (f *frame) has(in, item Value) bool {
	if list, ok := in.(List); ok {
		return slices.ContainsFunc(list, func(v Value) bool { return f.equal(v, item, 0) })
	} else if item == nil {
		return false
	}
	_, there := toMap(in)[toText(item)]
	return there
}

const bytesPerStep = 16

// text charges for a text that is read or made.
func (f *frame) text(s string) string {
	if f.spend(len(s) / bytesPerStep); len(s) > maxValueBytes {
		panic(failure{errTooLarge})
	}
	return s
}
