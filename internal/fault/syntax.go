package fault

import (
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Syntax describes an error from reading JSON for a user, without the JSON library's own terms.
func Syntax(err error) string {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return "the text ends before the value does"
	}
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok || syntax.Err == nil {
		return err.Error()
	}
	if field := FieldOf(syntax.JSONPointer); field != "" {
		return syntax.Err.Error() + ", at " + Quote(field)
	}
	return syntax.Err.Error()
}

// FieldOf writes a JSON pointer as a dotted field name.
func FieldOf(pointer jsontext.Pointer) string {
	var parts []string
	for part := range pointer.Tokens() {
		parts = append(parts, part)
	}
	return strings.Join(parts, ".")
}
