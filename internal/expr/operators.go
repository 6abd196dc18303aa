package expr

import (
	"cmp"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/num"
)

// operation is an operator of arithmetic.
type operation func(f *frame, a, b num.Decimal) num.Decimal

var arithmetic = map[string]operation{
	"+": add, "-": subtract, "*": multiply, "/": divide, "%": remainder, "**": power, "^": power,
}

func add(f *frame, a, b num.Decimal) num.Decimal {
	f.chargeDigits(num.Span(a, b))
	return a.Add(b)
}

func subtract(f *frame, a, b num.Decimal) num.Decimal { return add(f, a, b.Neg()) }

func multiply(f *frame, a, b num.Decimal) num.Decimal {
	f.chargeDigits(a.Digits() + b.Digits())
	return a.Mul(b)
}

func divide(f *frame, a, b num.Decimal) num.Decimal {
	f.chargeDigits(a.Digits() + b.Digits())
	return must(a.Quo(b))
}

func remainder(f *frame, a, b num.Decimal) num.Decimal {
	f.chargeDigits(num.Span(a, b))
	return must(a.Rem(b))
}

var orderings = map[string]func(order int) bool{
	"<": func(o int) bool { return o < 0 }, "<=": func(o int) bool { return o <= 0 },
	">": func(o int) bool { return o > 0 }, ">=": func(o int) bool { return o >= 0 },
}

var textTests = map[string]func(f *frame, text, part string) bool{
	"contains": func(f *frame, text, part string) bool {
		f.chargeSearch(text, part)
		return strings.Contains(text, part)
	},
	"startsWith": func(_ *frame, text, part string) bool { return strings.HasPrefix(text, part) },
	"endsWith":   func(_ *frame, text, part string) bool { return strings.HasSuffix(text, part) },
}

func tame(d num.Decimal) num.Decimal {
	d, ok := d.Tame()
	if !ok {
		fail("a number grew past the limit of 2,000 digits")
	}
	return d
}

func power(f *frame, base, exponent num.Decimal) num.Decimal {
	n, result := f.toInt(exponent), num.Int(1)
	for left := max(n, -n); left > 0; left /= 2 {
		f.charge(2, nodeWork)
		if left%2 == 1 {
			result = tame(multiply(f, result, base))
		}
		if left > 1 {
			base = tame(multiply(f, base, base))
		}
	}
	if n < 0 {
		return divide(f, num.Int(1), result)
	}
	return result
}

// missing reports whether arithmetic and ordering have nothing to work on.
func missing(v Value) bool { return v == nil || v == Value("") }

func (c *compiler) unary(n *ast.UnaryNode) node {
	operand := c.node(n.Node)
	if n.Operator == "!" || n.Operator == "not" {
		return func(f *frame) Value { return !truth(operand(f)) }
	}
	return func(f *frame) Value { return f.calculate(n.Operator, num.Decimal{}, operand(f)) }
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
			return f.calculate(op, left(f), right(f))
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
			return a != nil && b != nil && textTests[op](f, f.text(f.toText(a)), f.toText(b))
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
		d := f.toNumber(v[0])
		f.chargeRounding(d)
		return d.Trunc().Cmp(d) == 0 && f.order(d, f.toNumber(v[1])) >= 0 && f.order(d, f.toNumber(v[2])) <= 0
	}
}

func (c *compiler) matches(text node, pattern ast.Node) node {
	written, ok := pattern.(*ast.StringNode)
	if !ok {
		refuse(pattern, "the pattern must be written out as a text")
	}
	compiled, err := parsePattern(written.Value)
	if err != nil {
		refuse(pattern, "%v", err)
	}
	paid := c.afford(int64(compiled.size) * instructionWork)
	return func(f *frame) Value {
		v := text(f)
		if v == nil {
			return false
		}
		if !paid {
			f.charge(compiled.size, instructionWork)
		}
		return compiled.matches(f, f.text(f.toText(v)))
	}
}

func (f *frame) calculate(op string, a, b Value) Value {
	if missing(a) || missing(b) {
		return nil
	}
	t, isTime := a.(Time)
	u, toTime := b.(Time)
	switch {
	case isTime && toTime && op == "-":
		return num.Int(int64(t - u))
	case isTime && (op == "+" || op == "-"):
		return timeAt(arithmetic[op](f, num.Int(int64(t)), f.toNumber(b)))
	}
	if text, ok := a.(string); ok && op == "+" && !num.Valid([]byte(text)) {
		fail("%s is not a number; concat joins text", describe(a))
	}
	return tame(arithmetic[op](f, f.toNumber(a), f.toNumber(b)))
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
	x, aNumber := f.asNumber(a)
	if y, bNumber := f.asNumber(b); aNumber && bNumber {
		return f.order(x, y)
	}
	s, aText := a.(string)
	t, bText := b.(string)
	if !aText || !bText {
		fail("%s and %s cannot be ordered", describe(a), describe(b))
	}
	return strings.Compare(f.text(s), t)
}

func (f *frame) equal(a, b Value, depth int) bool {
	f.spend(1)
	if depth > maxNesting {
		panic(failure{errTooLarge})
	}
	inner := func(x, y Value) bool { return f.equal(x, y, depth+1) }
	switch a := a.(type) {
	case num.Decimal:
		d, ok := f.asNumber(b)
		return ok && f.order(a, d) == 0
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
			t, err := f.parseTime(text)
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
		return !slices.ContainsFunc(f.sortedKeys(a), func(name string) bool {
			other, there := fields[name]
			return !there || !inner(a[name], other)
		})
	}
	return a == b
}

func (f *frame) has(in, item Value) bool {
	if list, ok := in.(List); ok {
		return slices.ContainsFunc(list, func(v Value) bool { return f.equal(v, item, 0) })
	}
	if item == nil {
		return false
	}
	_, there := toMap(in)[f.toText(item)]
	return there
}
