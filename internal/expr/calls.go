package expr

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/expr-lang/expr/ast"
)

// function is a function that expressions may call.
type function struct {
	minArgs, maxArgs int
	// takesNil is whether run accepts nil arguments. If not, a call that has one gives nil.
	takesNil bool
	run      func(f *frame, args List) Value
}

// anyNumber is the maxArgs of a function that has no limit.
const anyNumber = 1 << 16

// callee compiles f(x), and x.F() as another way to write it.
func (c *compiler) callee(n *ast.CallNode) node {
	switch callee := n.Callee.(type) {
	case *ast.IdentifierNode:
		return c.call(n, callee.Value, n.Arguments)
	case *ast.MemberNode:
		if method, ok := callee.Property.(*ast.StringNode); ok && method.Value != "" {
			name := strings.ToLower(method.Value[:1]) + method.Value[1:]
			return c.call(n, name, append([]ast.Node{callee.Node}, n.Arguments...))
		}
	}
	return c.refuse(n, "only a function can be called")
}

// call compiles a call of a function or a loop, by its name.
func (c *compiler) call(n ast.Node, name string, arguments []ast.Node) node {
	if loop := loops[name]; loop != nil {
		return c.loop(n, name, loop, arguments)
	}
	if name == "extract" {
		return c.extract(n, arguments)
	}
	fn, known := functions[name]
	if !known {
		return c.refuse(n, "unknown function %s: docs/expressions.md lists the functions, and none reads the clock or a map's order", name)
	}
	if len(arguments) < fn.minArgs || len(arguments) > fn.maxArgs {
		return c.refuse(n, "%s does not take %d arguments", name, len(arguments))
	}
	args := c.nodes(arguments)
	return func(f *frame) Value {
		values := evalAll(f, args)
		if !fn.takesNil && slices.ContainsFunc(values, func(v Value) bool { return v == nil }) {
			return nil
		}
		return fn.run(f, values)
	}
}

// extract compiles a search of a text for a literal pattern. It gives the first group of the first match, or the
// whole match if the pattern has no group, or nil.
func (c *compiler) extract(n ast.Node, arguments []ast.Node) node {
	if len(arguments) != 2 {
		return c.refuse(n, "extract does not take %d arguments", len(arguments))
	}
	written, ok := arguments[1].(*ast.StringNode)
	if !ok {
		return c.refuse(arguments[1], "the pattern must be written out as a text")
	}
	parsed, err := parsePattern(written.Value)
	if err != nil {
		return c.refuse(written, "%v", err)
	}
	text := c.node(arguments[0])
	paid := c.afford(int64(parsed.size) * instructionWork)
	compiled := sync.OnceValue(func() *regexp.Regexp { return must(regexp.Compile(written.Value)) })
	return func(f *frame) Value {
		v := text(f)
		if v == nil {
			return nil
		}
		if !paid {
			f.chargeWork(parsed.size, instructionWork)
		}
		searched := f.meterText(f.toText(v))
		groups := min(compiled().NumSubexp(), parsed.size)
		f.chargeWork(len(searched)+1, parsed.size*(threadWork+groups)) // Package regexp cannot say what it has cost.
		bounds := compiled().FindStringSubmatchIndex(searched)
		at := 2 * min(groups, 1)
		if bounds == nil || bounds[at] < 0 {
			return nil
		}
		return searched[bounds[at]:bounds[at+1]]
	}
}

// predicate evaluates a loop's predicate for the item at an index. Only reduce passes an
// accumulator.
type predicate func(i int, acc Value) Value

// loop is a function of a list and a predicate, such as filter. rest has any further arguments.
type loop func(f *frame, list List, of predicate, rest List) Value

// loop compiles a call of a loop. Without a predicate, each item stands for itself.
func (c *compiler) loop(n ast.Node, name string, run loop, arguments []ast.Node) node {
	subject := c.node(arguments[0])
	var body node
	var slot int
	var rest []node
	if len(arguments) > 1 {
		written, ok := arguments[1].(*ast.PredicateNode)
		if !ok {
			return c.refuse(n, "write this as %s(list, predicate)", name)
		}
		body, slot = c.bind(written.Node, "#", "#index", "#acc")
		rest = c.nodes(arguments[2:])
	}
	return func(f *frame) Value {
		v := subject(f)
		if v == nil {
			return nil
		}
		list := toList(v)
		return run(f, list, func(i int, acc Value) Value {
			f.spendSteps(1)
			if body == nil {
				return list[i]
			}
			f.slots[slot] = list[i]
			f.slots[slot+1] = fromInt(i)
			f.slots[slot+2] = acc
			return body(f)
		}, evalAll(f, rest))
	}
}

// selected returns the items for which a predicate is true.
func selected(list List, of predicate) List {
	kept := List{}
	for i, item := range list {
		if truth(of(i, nil)) {
			kept = append(kept, item)
		}
	}
	return kept
}

// mapped returns a predicate's value for each item.
func mapped(list List, of predicate) List {
	values := make(List, len(list))
	for i := range list {
		values[i] = of(i, nil)
	}
	return values
}

var loops = map[string]loop{
	"all":    func(_ *frame, l List, of predicate, _ List) Value { return len(selected(l, of)) == len(l) },
	"any":    func(_ *frame, l List, of predicate, _ List) Value { return len(selected(l, of)) > 0 },
	"none":   func(_ *frame, l List, of predicate, _ List) Value { return len(selected(l, of)) == 0 },
	"one":    func(_ *frame, l List, of predicate, _ List) Value { return len(selected(l, of)) == 1 },
	"count":  func(_ *frame, l List, of predicate, _ List) Value { return fromInt(len(selected(l, of))) },
	"filter": func(_ *frame, l List, of predicate, _ List) Value { return selected(l, of) },
	"find":   func(f *frame, l List, of predicate, _ List) Value { return f.element(selected(l, of), fromInt(0)) },
	"map":    func(_ *frame, l List, of predicate, _ List) Value { return mapped(l, of) },
	"sum":    func(f *frame, l List, of predicate, _ List) Value { return f.total(mapped(l, of)) },
	"sortBy": func(f *frame, l List, of predicate, rest List) Value { return f.sorted(l, mapped(l, of), rest) },
	"reduce": func(f *frame, l List, of predicate, rest List) Value {
		acc := f.element(l, fromInt(0))
		from := 1
		if len(rest) > 0 {
			acc = rest[0]
			from = 0
		}
		for i := from; i < len(l); i++ {
			acc = of(i, acc)
		}
		return acc
	},
}

func (f *frame) total(list List) Value {
	sum := fromInt(0)
	for _, item := range list {
		sum = f.calculate("+", sum, item)
	}
	return sum
}

// sorted orders a list by one key for each item, and is stable. rest may have "asc" or "desc".
func (f *frame) sorted(list, keys, rest List) List {
	sign := 1
	if len(rest) > 0 && rest[0] == Value("desc") {
		sign = -1
	} else if len(rest) > 0 && rest[0] != Value("asc") {
		fail(`%s is not "asc" or "desc"`, describe(rest[0]))
	}
	order := make([]int, len(list))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int {
		f.spendSteps(1)
		return sign * f.compare(keys[a], keys[b])
	})
	return mapped(list, func(i int, _ Value) Value { return list[order[i]] })
}
