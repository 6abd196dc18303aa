package table

import (
	"regexp"
	"strings"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/intake/usage"
	"github.com/errata-stream/errata/internal/spec"
)

// These patterns capture a number's sign, whole part, fraction and exponent, under each decimal
// mark.
var (
	withPoint = numberPattern(`\.`, `,`)
	withComma = numberPattern(`,`, `\.`)
)

// numberPattern matches a number whose thousands are separated by the given mark, by a space or an
// apostrophe, or not at all.
func numberPattern(mark, thousands string) *regexp.Regexp {
	const first = `|[1-9]\d{0,2}`
	return regexp.MustCompile(`^([-+−]?)(\d*` + first + `(?:` + thousands + `\d{3})+` +
		first + `(?:[ '’\x{a0}\x{2009}\x{202f}]\d{3})+)(?:` + mark + `(\d+))?([eE][-+]?\d+)?$`)
}

// plainNumber rewrites a cell in the form that package num reads. It returns "" if the pattern does
// not match.
func plainNumber(cell string, pattern *regexp.Regexp) string {
	parts := pattern.FindStringSubmatch(cell)
	if parts == nil || parts[2] == "" && parts[3] == "" {
		return ""
	}
	plain := strings.Replace(parts[1], "−", "-", 1) + strings.Map(func(c rune) rune {
		if c < '0' || c > '9' {
			return -1
		}
		return c
	}, parts[2])
	if parts[3] != "" {
		plain += "." + parts[3]
	}
	return plain + parts[4]
}

// readings has the number that a cell stands for under each decimal mark. A reading is "" if the
// cell is no number under that mark.
type readings struct{ point, comma string }

func readingsOf(cell string) readings {
	whole, rest := cutDigits(strings.TrimPrefix(cell, "-"))
	if whole != "" && rest == "" {
		return readings{cell, cell}
	}
	// The usual forms are recognised without the patterns, which are slow.
	if whole != "" {
		fraction, end := cutDigits(rest[1:])
		if fraction != "" && len(fraction) != 3 && end == "" && rest[0] == '.' {
			return readings{point: cell}
		}
		if fraction != "" && len(fraction) != 3 && end == "" && rest[0] == ',' {
			return readings{comma: strings.Replace(cell, ",", ".", 1)}
		}
	}
	return readings{plainNumber(cell, withPoint), plainNumber(cell, withComma)}
}

func cutDigits(text string) (digits, rest string) {
	n := 0
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return text[:n], text[n:]
}

// ambiguous reports whether the cell is a different number under each mark, as 1,234 is.
func (r readings) ambiguous() bool { return r.point != "" && r.comma != "" && r.point != r.comma }

// markEvidence is what a table's numbers have shown of its decimal mark. Only the columns that the
// job computes with count.
type markEvidence struct {
	// point and comma are whether some number can only be read with that mark.
	point, comma bool
	// firstAmbiguous has the first number like 1.234, and then the first like 1,234.
	firstAmbiguous [2]ambiguousNumber
}

// ambiguousNumber is a cell that is a different number under each mark. Its line is 0 if there has
// been none.
type ambiguousNumber struct {
	line        int
	field, cell string
}

// noteMarks adds a row's numbers to t.marks, unless the decimal mark is given.
func (t *Reader) noteMarks(row *tableRow) {
	if row.err != nil || t.fields.Decimal != "" {
		return
	}
	for i := range row.cells {
		if t.heading.columns[i].use < usage.AsValue {
			continue
		}
		cell := row.cells[i]
		if decoded, ok := t.encoding.Cell(cell); ok {
			cell = strings.TrimSpace(decoded)
		}
		if t.fields.MeansNull(cell) {
			continue
		}
		r := readingsOf(cell)
		t.marks.point = t.marks.point || r.point != "" && r.comma == ""
		t.marks.comma = t.marks.comma || r.comma != "" && r.point == ""
		if !r.ambiguous() {
			continue
		}
		if first := &t.marks.firstAmbiguous[strings.Count(cell, ",")]; first.line == 0 {
			*first = ambiguousNumber{row.line, t.heading.columns[i].field, cell}
		}
	}
}

// checkMarks returns an error for the first ambiguous number, if other rows show a decimal mark
// that is not the one in it.
func (t *Reader) checkMarks() *fault.Error {
	for i, against := range [...]bool{t.marks.comma, t.marks.point} {
		if d := t.marks.firstAmbiguous[i]; d.line > 0 && against {
			_, err := t.number(d.field, d.cell)
			err.Line = d.line
			return err
		}
	}
	return nil
}

// number reads a cell that the job computes with. A cell that is no number is returned as it is.
// Unless the decimal mark is given, the comma in 1,234 is never taken for a thousands separator,
// and it is a decimal mark only if the table's other numbers agree.
func (t *Reader) number(field, cell string) (string, *fault.Error) {
	r := readingsOf(strings.TrimSpace(cell))
	m := &t.marks
	given := t.fields.Decimal
	switch {
	case r == readings{}:
		return cell, nil
	case given == spec.Point && r.point != "" || given == "" && (r.comma == "" || r.comma == r.point):
		return r.point, nil
	case given == spec.Comma && r.comma != "" || given == "" && r.point == "":
		return r.comma, nil
	case given != "":
		return "", fault.BadEvent(field, "%s is not a number with the decimal mark %q, which %s or ?decimal= sets",
			fault.Quote(cell), given, t.fields.Input.Path("decimal"))
	case strings.Contains(cell, ",") && m.comma && !m.point:
		return r.comma, nil
	case strings.Contains(cell, ".") && !m.comma && (m.point || t.separator == ','):
		return r.point, nil
	}
	return "", fault.BadEvent(field, `%s could be %s or %s: set %s, or ?decimal= for this request, to "." for the first or "," for the second`,
		fault.Quote(cell), r.point, r.comma, t.fields.Input.Path("decimal"))
}

// unusedCell reads a cell that the job does not use, and that is kept for later queries and forks.
// The cell may be any text, so it is changed only if the decimal mark is given. doubtful is whether
// giving a decimal comma might have changed it.
func (t *Reader) unusedCell(cell string) (text string, doubtful bool) {
	if !strings.ContainsAny(cell, ",.") || cell[0] > '9' {
		return cell, false
	}
	r := readingsOf(cell)
	switch given := t.fields.Decimal; {
	case given == "":
		return cell, r.comma != "" && (r.point == "" && strings.Contains(cell, ",") || r.ambiguous() && t.marks.comma)
	case given == spec.Point && r.point != "" && (r.ambiguous() || strings.Contains(cell, ".")):
		return r.point, false
	case given == spec.Comma && r.comma != "" && (r.ambiguous() || strings.Contains(cell, ",")):
		// The last condition leaves an address such as 192.168.100.200 alone.
		return r.comma, false
	}
	return cell, false
}
