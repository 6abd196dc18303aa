package num

import (
	"strings"

	"github.com/cockroachdb/apd/v3"
)

// maxPlainBytes is longer than any sum of squares of numbers that Parse accepts.
const maxPlainBytes = 4096

// ParsePlain reads what Append wrote. Unlike Parse, it takes a result that is past the limits on input.
func ParsePlain(text string) (Decimal, error) {
	if len(text) > maxPlainBytes || strings.ContainsAny(text, "eE") {
		return Decimal{}, ErrSyntax
	}
	wide, _, err := apd.NewFromString(text)
	if err != nil || wide.Form != apd.Finite {
		return Decimal{}, ErrSyntax
	}
	d := narrow(wide)
	if d.String() != text {
		return Decimal{}, ErrSyntax
	}
	return d, nil
}
