package expr

import (
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
)

// textFunctions take their arguments as texts or times, and never as numbers.
var textFunctions = strings.Fields(`string lower upper trim trimPrefix trimSuffix hasPrefix hasSuffix indexOf
	replace split concat len date duration unix unixMilli year month day hour minute second weekday format`)

// noteTexts marks the operands that n plainly takes as text, before they are compiled.
func (c *compiler) noteTexts(n ast.Node) {
	switch n := n.(type) {
	case *ast.BinaryNode:
		op := n.Operator
		if textTests[op] != nil || op == "matches" || op == "??" && slices.Contains(c.texts, ast.Node(n)) ||
			(op == "==" || op == "!=" || op == "in") && (isText(n.Left) || isText(n.Right)) {
			c.texts = append(c.texts, n.Left, n.Right)
		}
	case *ast.SliceNode:
		c.texts = append(c.texts, n.Node)
	case *ast.BuiltinNode:
		if slices.Contains(textFunctions, n.Name) {
			c.texts = append(c.texts, n.Arguments...)
		}
	case *ast.CallNode:
		if name, ok := n.Callee.(*ast.IdentifierNode); ok && slices.Contains(textFunctions, name.Value) {
			c.texts = append(c.texts, n.Arguments...)
		} else if method, ok := n.Callee.(*ast.MemberNode); ok {
			if name, ok := method.Property.(*ast.StringNode); ok && slices.Contains(textFunctions, name.Value) {
				c.texts = append(append(c.texts, method.Node), n.Arguments...)
			}
		}
	}
}

// isText reports whether n is nil or a text, written out, or a list of those.
func isText(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.StringNode, *ast.NilNode:
		return true
	case *ast.ArrayNode:
		return !slices.ContainsFunc(n.Nodes, func(item ast.Node) bool { return !isText(item) })
	}
	return false
}

// asBool reads true or false, or text that a table has for one.
func asBool(v Value) (b, ok bool) {
	if text, isText := v.(string); isText && len(text) <= len("false") {
		text = strings.ToLower(text)
		b = text == "true" || text == "t"
		return b, b || text == "false" || text == "f"
	}
	b, ok = v.(bool)
	return b, ok
}
