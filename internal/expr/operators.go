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

// checkSize aborts the evaluation if a number has grown too large to compute with.
func checkSize(d num.Decimal) num.Decimal {
	d, ok := d.Tame()
	if !ok {
		fail("a number grew past the limit of 2,000 digits")
	}
	return d
}

// power raises a number to a whole power, by repeated squaring.
func power(f *frame, base, exponent num.Decimal) num.Decimal {
	n := f.toInt(exponent)
	result := num.Int(1)
	for left := max(n, -n); left > 0; left /= 2 {
		f.chargeWork(2, nodeWork)
		if left%2 == 1 {
			result = checkSize(multiply(f, result, base))
		}
		if left > 1 {
			base = checkSize(multiply(f, base, base))
		}
	}
	if n < 0 {
		return divide(f, num.Int(1), result)
	}
	return result
}

// isMissing reports whether a value is nil or the empty text, on which arithmetic and ordering give
// no result.
func isMissing(v Value) bool { return v == nil || v == Value("") }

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
	left := c.node(n.Left)
	right := c.node(n.Right)
	op := n.Operator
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
		return func(f *frame) Value { return f.contains(right(f), left(f)) }
	case op == "matches":
		return c.matches(left, n.Right)
	case arithmetic[op] != nil:
		return func(f *frame) Value {
			f.spendSteps(1)
			return f.calculate(op, left(f), right(f))
		}
	case orderings[op] != nil:
		satisfied := orderings[op]
		return func(f *frame) Value {
			a, b := left(f), right(f)
			return !isMissing(a) && !isMissing(b) && satisfied(f.compare(a, b))
		}
	case textTests[op] != nil:
		return func(f *frame) Value {
			a, b := left(f), right(f)
			return a != nil && b != nil && textTests[op](f, f.meterText(f.toText(a)), f.toText(b))
		}
	}
	return c.refuse(n, "%s is available only in the form x in 1..9", op)
}

// inRange compiles x in a..b, without making the list.
func (c *compiler) inRange(item ast.Node, span *ast.BinaryNode) node {
	parts := c.nodes([]ast.Node{item, span.Left, span.Right})
	return func(f *frame) Value {
		v := evalAll(f, parts)
		if slices.ContainsFunc(v, isMissing) {
			return false
		}
		d := f.toNumber(v[0])
		f.chargeRounding(d)
		return d.Trunc().Cmp(d) == 0 && f.compareNumbers(d, f.toNumber(v[1])) >= 0 && f.compareNumbers(d, f.toNumber(v[2])) <= 0
	}
}

// matches compiles a test of a text against a literal pattern.
func (c *compiler) matches(text node, pattern ast.Node) node {
	written, ok := pattern.(*ast.StringNode)
	if !ok {
		return c.refuse(pattern, "the pattern must be written out as a text")
	}
	compiled, err := parsePattern(written.Value)
	if err != nil {
		return c.refuse(pattern, "%v", err)
	}
	paid := c.afford(int64(compiled.size) * instructionWork)
	return func(f *frame) Value {
		v := text(f)
		if v == nil {
			return false
		}
		if !paid {
			f.chargeWork(compiled.size, instructionWork)
		}
		return compiled.matches(f, f.meterText(f.toText(v)))
	}
}

// calculate applies an operator of arithmetic to numbers, to two times, or to a time and a
// duration. It gives nil if an operand is missing.
func (f *frame) calculate(op string, a, b Value) Value {
	if isMissing(a) || isMissing(b) {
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
	return checkSize(arithmetic[op](f, f.toNumber(a), f.toNumber(b)))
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
		return f.compareNumbers(x, y)
	}
	s, aText := a.(string)
	t, bText := b.(string)
	if !aText || !bText {
		fail("%s and %s cannot be ordered", describe(a), describe(b))
	}
	return strings.Compare(f.meterText(s), t)
}

// equal compares two values. A text equals the number, boolean or time that it spells. depth is how
// deep the values are nested.
func (f *frame) equal(a, b Value, depth int) bool {
	f.spendSteps(1)
	if depth > maxNesting {
		panic(abort{errTooLarge})
	}
	inner := func(x, y Value) bool { return f.equal(x, y, depth+1) }
	switch a := a.(type) {
	case num.Decimal:
		d, ok := f.asNumber(b)
		return ok && f.compareNumbers(a, d) == 0
	case bool:
		other, ok := asBool(b)
		return ok && a == other
	case string:
		if text, ok := b.(string); ok {
			return f.meterText(a) == text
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
		// The keys are visited in sorted order, so that the steps spent do not depend on the map's
		// order.
		return !slices.ContainsFunc(f.sortedKeys(a), func(name string) bool {
			other, there := fields[name]
			return !there || !inner(a[name], other)
		})
	}
	return a == b
}

// contains reports whether an item is in a list, or is a key of a map.
func (f *frame) contains(in, item Value) bool {
	if list, ok := in.(List); ok {
		return slices.ContainsFunc(list, func(v Value) bool { return f.equal(v, item, 0) })
	}
	if item == nil {
		return false
	}
	_, there := toMap(in)[f.toText(item)]
	return there
}
