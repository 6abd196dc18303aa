package expr

import (
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
)

// textFunctions take their arguments as texts or times, and never as numbers.
var textFunctions = strings.Fields(`string lower upper trim trimPrefix trimSuffix hasPrefix hasSuffix indexOf
	replace split concat len date duration unix unixMilli year month day hour minute second weekday format`)

// noteTexts records the operands that n plainly uses as texts. It must be called before they are
// compiled.
func (c *compiler) noteTexts(n ast.Node) {
	switch n := n.(type) {
	case *ast.BinaryNode:
		op := n.Operator
		if textTests[op] != nil || op == "matches" || op == "??" && slices.Contains(c.textOperands, ast.Node(n)) ||
			(op == "==" || op == "!=" || op == "in") && (isText(n.Left) || isText(n.Right)) {
			c.textOperands = append(c.textOperands, n.Left, n.Right)
		}
	case *ast.SliceNode:
		c.textOperands = append(c.textOperands, n.Node)
	case *ast.BuiltinNode:
		if slices.Contains(textFunctions, n.Name) {
			c.textOperands = append(c.textOperands, n.Arguments...)
		}
	case *ast.CallNode:
		if name, ok := n.Callee.(*ast.IdentifierNode); ok && slices.Contains(textFunctions, name.Value) {
			c.textOperands = append(c.textOperands, n.Arguments...)
		} else if method, ok := n.Callee.(*ast.MemberNode); ok {
			if name, ok := method.Property.(*ast.StringNode); ok && slices.Contains(textFunctions, name.Value) {
				c.textOperands = append(c.textOperands, method.Node)
				c.textOperands = append(c.textOperands, n.Arguments...)
			}
		}
	}
}

// isText reports whether n is a literal nil, a literal text, or a list of those.
func isText(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.StringNode, *ast.NilNode:
		return true
	case *ast.ArrayNode:
		return !slices.ContainsFunc(n.Nodes, func(item ast.Node) bool { return !isText(item) })
	}
	return false
}

// asBool reads a boolean, or a text that a table uses for one: true, false, t or f, in any case.
func asBool(v Value) (b, ok bool) {
	if text, isText := v.(string); isText && len(text) <= len("false") {
		text = strings.ToLower(text)
		b = text == "true" || text == "t"
		return b, b || text == "false" || text == "f"
	}
	b, ok = v.(bool)
	return b, ok
}
