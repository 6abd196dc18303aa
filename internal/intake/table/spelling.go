package table

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/intake/usage"
)

// maxSpellingWarnings bounds the warnings about the cells of one table.
const maxSpellingWarnings = 20

// exampleLead comes before a warning's example.
const exampleLead = ", such as "

// closingCount matches the end of a warning that says how often something happened.
var closingCount = regexp.MustCompile(`: \d+$`)

// Topic returns what a warning says before its example or its count. The parts of one file
// give different ones for the same fault, and their warnings have the same topic.
func Topic(warning string) string {
	topic, _, _ := strings.Cut(warning, exampleLead)
	return closingCount.ReplaceAllString(topic, "")
}

// spellChecker finds cells that were damaged by the program that wrote the table. It looks at each
// cell by itself, so that it finds the same wherever a file is cut into requests.
type spellChecker struct {
	fields   usage.Fields
	reported map[finding]bool
	warnings []string
}

// finding is a kind of fault in one column.
type finding struct{ field, kind string }

// check looks at a cell that is not null. It returns an error if the cell makes its row invalid,
// and may add a warning.
func (s *spellChecker) check(c *column, cell string, retracts bool) *fault.Error {
	const resave = "format the column as text in the spreadsheet, and load it again from its source"
	switch {
	case c.use == usage.Unused && !s.fields.Whole:
	case c.role&usage.Identifies != 0 && isRounded(cell):
		return fault.BadEvent(c.field, "%s is an ID that a spreadsheet has rounded, so different IDs may look the same: %s", fault.Quote(cell), resave)
	case c.role&usage.Matched != 0 && isRounded(cell):
		if s.isNew(c, "rounded") {
			s.warn("the column %s has numbers that a spreadsheet has rounded%s%s, so different values may count as one: %s",
				fault.Quote(c.field), exampleLead, fault.Quote(cell), resave)
		}
	case c.role&usage.Matched != 0 && wholePart(cell) != "":
		if s.isNew(c, "decimals") {
			s.warn("the column %s has whole numbers with decimals%s%s, which is taken as different from %s: "+
				"if they are the same, write the column as integers, which in pandas is the type Int64",
				fault.Quote(c.field), exampleLead, fault.Quote(cell), fault.Quote(wholePart(cell)))
		}
	case c.role&usage.Summed != 0 && !retracts && (spellsNull(cell) || cell == "NA"):
		return fault.BadEvent(c.field, "%s is not a number: %s", fault.Quote(cell), s.nullAdvice(cell))
	case spellsNull(cell) && s.isNew(c, cell) && s.fields.DependsOn(c.field):
		s.warn("the column %s has the cell %s, which is read as text: %s", fault.Quote(c.field), cell, s.nullAdvice(cell))
	}
	return nil
}

func (s *spellChecker) nullAdvice(cell string) string {
	return fmt.Sprintf("if it means null, add %q to %s", cell, s.fields.Input.Path("null"))
}

// isNew reports whether a finding still needs its warning, and notes that it has come up.
func (s *spellChecker) isNew(c *column, kind string) bool {
	found := finding{c.field, kind}
	if s.reported[found] || len(s.warnings) >= maxSpellingWarnings {
		return false
	}
	s.reported[found] = true
	return true
}

func (s *spellChecker) warn(format string, args ...any) {
	s.warnings = append(s.warnings, fmt.Sprintf(format, args...))
}

// spellsNull reports whether a cell is what some database, language or spreadsheet writes
// for a missing value. NA is left out, since it is also Namibia and North America.
func spellsNull(cell string) bool {
	switch cell {
	case `\N`, `\\N`, "NULL", "null", "Null", "(null)", "(NULL)", "[NULL]", "<null>", "<nil>", "None", "undefined",
		"NaN", "nan", "NaT", "<NA>", "N/A", "n/a", "#N/A", "#NULL!", "#VALUE!", "#REF!", "#DIV/0!", "#NUM!", "#NAME?":
		return true
	}
	return false
}

// wholePart returns 42 for 42.0 or 42,00, and "" for a cell that is not written so.
func wholePart(cell string) string {
	if !strings.HasSuffix(cell, "0") {
		return ""
	}
	digits, rest := cutDigits(strings.TrimPrefix(cell, "-"))
	const thousand = "000" // 1,000 and 1.000 are more likely a thousand than one.
	if digits == "" || len(rest) < 2 || rest[0] != '.' && rest[0] != ',' || strings.Trim(rest[1:], "0") != "" || rest[1:] == thousand {
		return ""
	}
	return strings.TrimSuffix(cell, rest)
}

// scientific matches the notation of spreadsheets and of printf. Its exponent has a sign and
// at least two digits, which hexadecimal IDs such as 12E45 do not.
var scientific = regexp.MustCompile(`^-?[1-9](?:[.,](\d+))?([Ee])\+(\d{2,3})$`)

// isRounded reports whether a cell is a whole number whose last digits were not written.
func isRounded(cell string) bool {
	if strings.IndexByte(cell, '+') < 0 {
		return false
	}
	parts := scientific.FindStringSubmatch(cell)
	if parts == nil {
		return false
	}
	decimals, letter := len(parts[1]), parts[2]
	exponent, _ := strconv.Atoi(parts[3]) // The pattern allows only digits.
	// R writes exactly 100000 as 1e+05. With a small e, only a number that is long, or has the
	// six digits of printf's %g, was rounded.
	const firstLongExponent, printfDecimals = 11, 5
	return decimals < exponent && (letter == "E" || exponent >= firstLongExponent || decimals >= printfDecimals)
}
