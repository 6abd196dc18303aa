package expr

import (
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
)

// function is one that expressions may call.
type function struct {
	least, most int
	takesNil    bool // else it gives nil when an argument is
	run         func(f *frame, args List) Value
}

const many = 1 << 16

// callee takes f(x), and x.F() as another way to write it.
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
	refuse(n, "only a function can be called")
	return nil
}

func (c *compiler) call(n ast.Node, name string, arguments []ast.Node) node {
	if loop := loops[name]; loop != nil {
		return c.loop(n, name, loop, arguments)
	}
	fn, known := functions[name]
	if !known {
		refuse(n, "unknown function %s: docs/expressions.md lists the functions, and none reads the clock or a map's order", name)
	} else if len(arguments) < fn.least || len(arguments) > fn.most {
		refuse(n, "%s does not take %d arguments", name, len(arguments))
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

// each gives a predicate's value for the item at an index. In reduce, it sees acc too.
type each func(i int, acc Value) Value

// loop is a function of a list and a predicate.
type loop func(f *frame, list List, of each, rest List) Value

func (c *compiler) loop(n ast.Node, name string, run loop, arguments []ast.Node) node {
	subject, body, slot, rest := c.node(arguments[0]), node(nil), 0, []node(nil)
	if len(arguments) > 1 {
		predicate, ok := arguments[1].(*ast.PredicateNode)
		if !ok {
			refuse(n, "write this as %s(list, predicate)", name)
		}
		body, slot = c.bind(predicate.Node, "#", "#index", "#acc")
		rest = c.nodes(arguments[2:])
	}
	return func(f *frame) Value {
		v := subject(f)
		if v == nil {
			return nil
		}
		list := toList(v)
		return run(f, list, func(i int, acc Value) Value {
			f.spend(1)
			if body == nil {
				return list[i]
			}
			f.slots[slot], f.slots[slot+1], f.slots[slot+2] = list[i], fromInt(i), acc
			return body(f)
		}, evalAll(f, rest))
	}
}

func selected(list List, of each) List {
	kept := List{}
	for i, item := range list {
		if truth(of(i, nil)) {
			kept = append(kept, item)
		}
	}
	return kept
}

func mapped(list List, of each) List {
	values := make(List, len(list))
	for i := range list {
		values[i] = of(i, nil)
	}
	return values
}

var loops = map[string]loop{
	"all":    func(_ *frame, l List, of each, _ List) Value { return len(selected(l, of)) == len(l) },
	"any":    func(_ *frame, l List, of each, _ List) Value { return len(selected(l, of)) > 0 },
	"none":   func(_ *frame, l List, of each, _ List) Value { return len(selected(l, of)) == 0 },
	"one":    func(_ *frame, l List, of each, _ List) Value { return len(selected(l, of)) == 1 },
	"count":  func(_ *frame, l List, of each, _ List) Value { return fromInt(len(selected(l, of))) },
	"filter": func(_ *frame, l List, of each, _ List) Value { return selected(l, of) },
	"find":   func(f *frame, l List, of each, _ List) Value { return f.element(selected(l, of), fromInt(0)) },
	"map":    func(_ *frame, l List, of each, _ List) Value { return mapped(l, of) },
	"sum":    func(f *frame, l List, of each, _ List) Value { return f.total(mapped(l, of)) },
	"sortBy": func(f *frame, l List, of each, rest List) Value { return f.sorted(l, mapped(l, of), rest) },
	"reduce": func(f *frame, l List, of each, rest List) Value {
		acc, from := f.element(l, fromInt(0)), 1
		if len(rest) > 0 {
			acc, from = rest[0], 0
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

// sorted orders a list by one key for each item. rest may hold "asc" or "desc".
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
		f.spend(1)
		return sign * f.compare(keys[a], keys[b])
	})
	return mapped(list, func(i int, _ Value) Value { return list[order[i]] })
}
