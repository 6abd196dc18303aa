package intake

import (
	"regexp"
	"strings"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/spec"
)

// A number's sign, whole part, fraction and exponent, under each decimal mark.
var (
	withPoint = numberPattern(`\.`, `,`)
	withComma = numberPattern(`,`, `\.`)
)

func numberPattern(mark, thousands string) *regexp.Regexp {
	const first = `|[1-9]\d{0,2}`
	return regexp.MustCompile(`^([-+−]?)(\d*` + first + `(?:` + thousands + `\d{3})+` +
		first + `(?:[ '’\x{a0}\x{2009}\x{202f}]\d{3})+)(?:` + mark + `(\d+))?([eE][-+]?\d+)?$`)
}

// plainNumber writes a cell as package num reads it, or gives "" if the pattern does not match.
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

// readings is the number that a cell is under each decimal mark, or "".
type readings struct{ point, comma string }

func readingsOf(cell string) readings {
	whole, rest := cutDigits(strings.TrimPrefix(cell, "-"))
	if whole != "" && rest == "" {
		return readings{cell, cell}
	}
	if whole != "" { // the usual forms, without the patterns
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

func (r readings) ambiguous() bool { return r.point != "" && r.comma != "" && r.point != r.comma }

// marks is what the numbers that a job computes with show of a table's decimal mark.
type marks struct {
	point, comma bool     // some number can only have that mark
	doubts       [2]doubt // the first like 1.234, and the first like 1,234
}

type doubt struct {
	line        int
	field, cell string
}

func (t *Table) survey(row *tableRow) {
	for i := 0; i < len(row.cells) && row.err == nil && t.fields.Decimal == ""; i++ {
		if t.heading.columns[i].use < asValue {
			continue
		}
		cell := row.cells[i]
		if decoded, ok := t.encoding.Cell(cell); ok {
			cell = strings.TrimSpace(decoded)
		}
		if t.fields.meansNull(cell) {
			continue
		}
		r := readingsOf(cell)
		t.marks.point = t.marks.point || r.point != "" && r.comma == ""
		t.marks.comma = t.marks.comma || r.comma != "" && r.point == ""
		if !r.ambiguous() {
			continue
		}
		if first := &t.marks.doubts[strings.Count(cell, ",")]; first.line == 0 {
			*first = doubt{row.line, t.heading.columns[i].field, cell}
		}
	}
}

// contradiction refuses the first ambiguous number, once later rows show another mark than it has.
func (t *Table) contradiction() *fault.Error {
	for i, against := range [...]bool{t.marks.comma, t.marks.point} {
		if d := t.marks.doubts[i]; d.line > 0 && against {
			_, err := t.number(d.field, d.cell)
			err.Line = d.line
			return err
		}
	}
	return nil
}

// number reads a cell that the job computes with. What is no number stays as it is.
// Unless the mark is given, the one in 1,234 is never taken for a thousands separator,
// and it is a decimal mark only if the table's other numbers agree.
func (t *Table) number(field, cell string) (string, *fault.Error) {
	r, m, given := readingsOf(strings.TrimSpace(cell)), &t.marks, t.fields.Decimal
	switch {
	case r == readings{}:
		return cell, nil
	case given == spec.Point && r.point != "" || given == "" && (r.comma == "" || r.comma == r.point):
		return r.point, nil
	case given == spec.Comma && r.comma != "" || given == "" && r.point == "":
		return r.comma, nil
	case given != "":
		return "", invalid(field, "%s is not a number with the decimal mark %q, which %s or ?decimal= sets",
			fault.Quote(cell), given, t.fields.input.Path("decimal"))
	case strings.Contains(cell, ",") && m.comma && !m.point:
		return r.comma, nil
	case strings.Contains(cell, ".") && !m.comma && (m.point || t.Separator == ','):
		return r.point, nil
	}
	return "", invalid(field, `%s could be %s or %s: set %s, or ?decimal= for this request, to "." for the first or "," for the second`,
		fault.Quote(cell), r.point, r.comma, t.fields.input.Path("decimal"))
}

// spare reads a cell that the job does not use, for later queries and forks. It may be
// any text, so only a given mark changes it. doubtful is whether one might have.
func (t *Table) spare(cell string) (text string, doubtful bool) {
	if !strings.ContainsAny(cell, ",.") || cell[0] > '9' {
		return cell, false
	}
	r := readingsOf(cell)
	switch given := t.fields.Decimal; {
	case given == "":
		return cell, r.comma != "" && (r.point == "" && strings.Contains(cell, ",") || r.ambiguous() && t.marks.comma)
	case given == spec.Point && r.point != "" && (r.ambiguous() || strings.Contains(cell, ".")):
		return r.point, false
	case given == spec.Comma && r.comma != "" && (r.ambiguous() || strings.Contains(cell, ",")): // not 192.168.100.200
		return r.comma, false
	}
	return cell, false
}
