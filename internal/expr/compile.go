package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"

	"github.com/errata-stream/errata/internal/num"
)

// compiler turns a syntax tree into closures.
type compiler struct {
	program *Program
	scope   Scope
	// source is the expression in runes, which is how the parser counts positions.
	source []rune
	// bound has the name that is bound to each slot.
	bound []string
	// inputReads counts the reads of a field or a slot that have been compiled. A node that adds
	// none is a constant.
	inputReads int
	// textOperands has the nodes that are plainly used as texts. noteTexts adds to it.
	textOperands []ast.Node
	// err is the first mistake that was found. Compiling goes on after it, but evaluates nothing.
	err error
	// workLeft is what remains of maxCompileWork.
	workLeft int64
	// compiled has each node that is done. The parser uses b twice in a < b < c, so nested
	// comparisons would otherwise take exponential time.
	compiled map[ast.Node]compiledNode
}

type compiledNode struct {
	run        node
	readsInput bool
}

func newCompiler(p *Program, source string, scope Scope) *compiler {
	p.slots = len(scope.Variables)
	return &compiler{
		program:  p,
		scope:    scope,
		source:   []rune(source),
		bound:    slices.Clone(scope.Variables),
		workLeft: maxCompileWork,
		compiled: map[ast.Node]compiledNode{},
	}
}

// compile sets the program's root, and returns the first mistake in the expression.
func (c *compiler) compile(root ast.Node) error {
	c.program.root = c.node(root)
	if !c.scope.Condition {
		return c.err
	}
	if binary, ok := root.(*ast.BinaryNode); ok && arithmetic[binary.Operator] != nil {
		c.refuse(root, "this gives a number, and a condition must be true or false: compare it with something")
	} else if c.inputReads == 0 {
		c.tryConstant(root, func(f *frame) Value { return truth(c.program.root(f)) })
	}
	return c.err
}

// refuse records a mistake at n, unless an earlier one was found. It returns a node to stand in
// for n, which is never run.
func (c *compiler) refuse(n ast.Node, format string, args ...any) node {
	if c.err == nil {
		c.err = &file.Error{Location: n.Location(), Message: fmt.Sprintf(format, args...)}
	}
	return constant(nil)
}

// node returns the compiled form of n, and compiles it on the first call.
func (c *compiler) node(n ast.Node) node {
	done, known := c.compiled[n]
	if !known {
		done = c.newNode(n)
		c.compiled[n] = done
	}
	if done.readsInput {
		c.inputReads++
	}
	return done.run
}

// newNode compiles n, adds the charge for evaluating it, and folds it if it is a constant.
func (c *compiler) newNode(n ast.Node) compiledNode {
	readsBefore := c.inputReads
	c.noteTexts(n)
	run := c.dispatch(n)
	charged := func(f *frame) Value {
		f.chargeWork(1, nodeWork)
		return run(f)
	}
	if c.inputReads > readsBefore {
		return compiledNode{run: charged, readsInput: true}
	}
	return compiledNode{run: c.fold(n, charged)}
}

func constant(v Value) node { return func(*frame) Value { return v } }

func (c *compiler) nodes(list []ast.Node) []node {
	compiled := make([]node, len(list))
	for i, n := range list {
		compiled[i] = c.node(n)
	}
	return compiled
}

// evalAll evaluates nodes in order, at one step each.
func evalAll(f *frame, nodes []node) List {
	f.spendSteps(len(nodes))
	values := make(List, len(nodes))
	for i, n := range nodes {
		values[i] = n(f)
	}
	return values
}

// dispatch compiles n by its kind.
func (c *compiler) dispatch(n ast.Node) node {
	switch n := n.(type) {
	case *ast.NilNode:
		return constant(nil)
	case *ast.BoolNode:
		return constant(n.Value)
	case *ast.StringNode:
		return constant(strings.ToValidUTF8(n.Value, "\ufffd"))
	case *ast.IntegerNode:
		return constant(fromInt(n.Value))
	case *ast.FloatNode:
		return c.decimal(n)
	case *ast.IdentifierNode:
		return c.name(n, n.Value)
	case *ast.PointerNode:
		return c.name(n, "#"+n.Name)
	case *ast.ChainNode:
		return c.node(n.Node)
	case *ast.MemberNode:
		return c.property(n)
	case *ast.SliceNode:
		return c.slice(n)
	case *ast.UnaryNode:
		return c.unary(n)
	case *ast.BinaryNode:
		return c.binary(n)
	case *ast.ConditionalNode:
		condition := c.node(n.Cond)
		yes := c.node(n.Exp1)
		no := c.node(n.Exp2)
		return func(f *frame) Value {
			if truth(condition(f)) {
				return yes(f)
			}
			return no(f)
		}
	case *ast.VariableDeclaratorNode:
		return c.let(n)
	case *ast.ArrayNode:
		items := c.nodes(n.Nodes)
		return func(f *frame) Value { return evalAll(f, items) }
	case *ast.MapNode:
		return c.mapLiteral(n)
	case *ast.BuiltinNode:
		return c.call(n, n.Name, n.Arguments)
	case *ast.CallNode:
		return c.callee(n)
	}
	return c.refuse(n, "this kind of expression is not available")
}

// decimal reads a literal from the source again, since the parser made a float of it.
func (c *compiler) decimal(n *ast.FloatNode) node {
	text := string(c.source[n.Location().From:n.Location().To])
	d, err := num.Parse([]byte(strings.ReplaceAll(text, "_", "")))
	if err != nil {
		return c.refuse(n, "%s %v", text, err)
	}
	return constant(d)
}

// slotOf returns the innermost slot that a name is bound to, or -1.
func (c *compiler) slotOf(name string) int {
	for slot, bound := range slices.Backward(c.bound) {
		if bound == name {
			return slot
		}
	}
	return -1
}

// bind gives names the next slots while body is compiled, and returns the first slot.
func (c *compiler) bind(body ast.Node, names ...string) (compiled node, slot int) {
	slot = len(c.bound)
	c.bound = append(c.bound, names...)
	c.program.slots = max(c.program.slots, len(c.bound))
	compiled = c.node(body)
	c.bound = c.bound[:slot]
	return compiled, slot
}

func (c *compiler) let(n *ast.VariableDeclaratorNode) node {
	value := c.node(n.Value)
	body, slot := c.bind(n.Expr, n.Name)
	return func(f *frame) Value {
		f.slots[slot] = value(f)
		return body(f)
	}
}

// name compiles a name that is a variable, null or a field.
func (c *compiler) name(n ast.Node, name string) node {
	if slot := c.slotOf(name); slot >= 0 {
		c.inputReads++
		return func(f *frame) Value { return f.slots[slot] }
	}
	if name == "null" {
		return constant(nil)
	}
	if name[0] == '#' || name == "$env" {
		return c.refuse(n, "%s is not available here", name)
	}
	return c.field(n, name)
}

// field compiles a read of an event's field, and adds the field to the program's lists.
func (c *compiler) field(n ast.Node, name string) node {
	if !c.scope.Fields {
		return c.refuse(n, "unknown name %s: this expression sees only %v", name, c.scope.Variables)
	}
	c.inputReads++
	i := slices.Index(c.program.Fields, name)
	if i < 0 {
		i = len(c.program.Fields)
		c.program.Fields = append(c.program.Fields, name)
	}
	if !slices.Contains(c.textOperands, n) && !slices.Contains(c.program.Computed, name) {
		c.program.Computed = append(c.program.Computed, name)
	}
	return func(f *frame) Value {
		text := f.fields(i)
		f.spendSteps(len(text) / bytesPerStep)
		return f.decodeField(text)
	}
}

// path reports whether n spells the dotted name of a field, as a.b or $env["a b"] do, and returns
// that name.
func (c *compiler) path(n ast.Node) (string, bool) {
	switch n := n.(type) {
	case *ast.IdentifierNode:
		return n.Value, c.slotOf(n.Value) < 0
	case *ast.MemberNode:
		outer, isField := c.path(n.Node)
		if inner, named := n.Property.(*ast.StringNode); isField && named && inner.Value != "" {
			return strings.TrimPrefix(outer+"."+inner.Value, "$env."), true
		}
	}
	return "", false
}

// property compiles a.b or a[b]: a field of the event, or an element of a value.
func (c *compiler) property(n *ast.MemberNode) node {
	if name, isField := c.path(n); isField {
		return c.field(n, name)
	}
	of := c.node(n.Node)
	property := c.node(n.Property)
	return func(f *frame) Value { return f.element(of(f), property(f)) }
}

// element returns an item of a list or a value of a map, or nil if there is none. A negative index
// counts from the end.
func (f *frame) element(of, at Value) Value {
	if of == nil || at == nil {
		return nil
	}
	if list, ok := of.(List); ok {
		i := f.toInt(at)
		if i < 0 {
			i += len(list)
		}
		if i < 0 || i >= len(list) {
			return nil
		}
		return list[i]
	}
	return toMap(of)[f.toText(at)]
}

// slice compiles a[from:to], of a list or of a text's characters.
func (c *compiler) slice(n *ast.SliceNode) node {
	of := c.node(n.Node)
	bounds := []node{constant(nil), constant(nil)}
	for i, bound := range []ast.Node{n.From, n.To} {
		if bound != nil {
			bounds[i] = c.node(bound)
		}
	}
	return func(f *frame) Value {
		switch v := of(f).(type) {
		case nil:
			return nil
		case List:
			return sliceOf(f, v, bounds[0](f), bounds[1](f))
		default:
			text := f.meterText(f.toText(v))
			f.chargeWork(len(text), runeWork)
			return string(sliceOf(f, []rune(text), bounds[0](f), bounds[1](f)))
		}
	}
}

// sliceOf returns the items between two bounds. A bound may be nil, and a negative one counts from
// the end.
func sliceOf[S ~[]E, E any](f *frame, items S, from, to Value) S {
	index := func(bound Value, fallback int) int {
		if bound == nil {
			return fallback
		}
		if i := f.toInt(bound); i >= 0 {
			return min(i, len(items))
		}
		return max(f.toInt(bound)+len(items), 0)
	}
	start := index(from, 0)
	return items[start:max(start, index(to, len(items)))]
}

func (c *compiler) mapLiteral(n *ast.MapNode) node {
	var parts []node
	for _, pair := range n.Pairs {
		parts = append(parts, c.node(pair.(*ast.PairNode).Key), c.node(pair.(*ast.PairNode).Value))
	}
	return func(f *frame) Value {
		fields := make(Map, len(parts)/2)
		for pair := range slices.Chunk(evalAll(f, parts), 2) {
			fields[f.toText(pair[0])] = pair[1]
		}
		return fields
	}
}
