// Package cell writes text that is safe to open in a spreadsheet.
package cell

import (
	"strings"
	"unicode"

	"github.com/errata-stream/errata/internal/num"
)

// Defuse puts an apostrophe before text that starts as a formula does.
func Defuse(text string) string {
	if (startsFormula(text) || strings.IndexAny(text, "\t\r\n") == 0) && !num.Valid([]byte(text)) {
		text = "'" + text
	}
	return text
}

// Append appends a cell of CSV, quoted as RFC 4180 says. Text that a spreadsheet would run as a
// formula gets an apostrophe first.
func Append(dst []byte, text string) []byte {
	text = Defuse(text)
	if !strings.ContainsAny(text, ",;\t\"\r\n") {
		return append(dst, text...)
	}
	dst = append(dst, '"')
	for i := range len(text) {
		dst = append(dst, text[i])
		switch text[i] {
		case '"':
			dst = append(dst, '"')
		case ';', '\t', '\r', '\n':
			// A spreadsheet that splits at these, and not at commas, overlooks the quotes.
			if startsFormula(text[i+1:]) {
				dst = append(dst, '\'')
			}
		}
	}
	return append(dst, '"')
}

// startsFormula reports whether a text starts with a sign that begins a formula. It looks past what
// a spreadsheet may trim, as far as the next separator.
func startsFormula(text string) bool {
	for _, c := range text {
		if c != '"' && !unicode.IsSpace(c) && unicode.IsGraphic(c) || strings.ContainsRune("\t\r\n", c) {
			return strings.ContainsRune("=+-@＝＋－＠", c)
		}
	}
	return false
}
