package table

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/errata-stream/errata/internal/charset"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/intake/usage"
)

const separators = ",;\t|"

// The header is looked for in this many bytes and rows at the start of a table.
const (
	SampleBytes = 256 << 10
	sampleRows  = 100
)

// separatorLine matches the first line by which a file tells a spreadsheet its separator.
var separatorLine = regexp.MustCompile(`^"?(?i:sep)=([,;\t|])"?\n`)

// separatorsOf returns those that a table with some start may have.
func separatorsOf(sample []byte) string {
	if said := separatorLine.FindSubmatch(sample); said != nil {
		return string(said[1])
	}
	return separators
}

// fold returns the form in which a header's cell and a field's name are compared: in lower case,
// without spaces, hyphens or underscores. Leading underscores stay, so that a column "op" is not
// "_op".
func fold(name string) string {
	name = strings.ToLower(norm.NFC.String(strings.TrimSpace(name)))
	rest := strings.TrimLeft(name, "_")
	return name[:len(name)-len(rest)] + strings.Map(func(c rune) rune {
		if unicode.IsSpace(c) || c == '_' || c == '-' || c == '\ufeff' {
			return -1
		}
		return c
	}, rest)
}

// headerName returns a header's cell as valid UTF-8, whatever its encoding was.
func headerName(cell string) string {
	if decoded, ok := charset.Undeclared.Cell(cell); ok {
		cell = decoded
	}
	return strings.TrimSpace(strings.ToValidUTF8(cell, "\ufffd"))
}

// findHeader returns the separator and the line of the row that names the most of the job's fields.
// Among equals it prefers the widest, and then the first. The line is 0 if no row names any.
func findHeader(sample []byte, fields usage.Fields) (separator rune, line int) {
	if start := influxStart.Find(sample); start != nil {
		return ',', 1 + bytes.Count(start, newline)
	}
	wanted := map[string]bool{}
	for _, name := range fields.Names() {
		wanted[fold(name)] = true
	}
	var most, widest int
	for _, candidate := range separatorsOf(sample) {
		rows := newRowReader(bytes.NewReader(sample), candidate)
		for range sampleRows {
			row, err := rows.next()
			if err != nil {
				break
			}
			named := map[string]bool{}
			for _, cell := range row.cells {
				if name := fold(headerName(cell)); wanted[name] {
					named[name] = true
				}
			}
			// A tie on several fields is broken only within one line, between separators.
			wider := len(named) == most && most > 0 && len(row.cells) > widest && (most == 1 || row.line == line)
			if len(named) > most || wider {
				separator = candidate
				line = row.line
				most = len(named)
				widest = len(row.cells)
			}
		}
	}
	return separator, line
}

// nameColumns returns the name of each column's field. A column that matches one of the job's
// fields gets the job's spelling. Empty and repeated names get the column's number appended.
func nameColumns(header []string, fields usage.Fields) ([]string, *fault.Error) {
	written := make([]string, len(header))
	alike := map[string][]int{}
	for i, cell := range header {
		written[i] = headerName(cell)
		alike[fold(written[i])] = append(alike[fold(written[i])], i)
	}
	names := slices.Clone(written)
	for _, field := range fields.Names() {
		found := slices.DeleteFunc(slices.Clone(alike[fold(field)]), func(i int) bool {
			// A column that is spelled exactly as another of the job's fields belongs to that
			// field.
			return written[i] != field && fields.UseOf(written[i]) != usage.Unused
		})
		if exact := slices.DeleteFunc(slices.Clone(found), func(i int) bool { return written[i] != field }); len(exact) > 0 {
			found = exact
		}
		switch {
		case len(found) > 1:
			return nil, fault.InField(fault.InvalidRequest, field, "could be column %d, %s, or column %d, %s: rename one of them",
				found[0]+1, fault.Quote(written[found[0]]), found[1]+1, fault.Quote(written[found[1]]))
		case len(found) == 1 && names[found[0]] != written[found[0]]:
			return nil, fault.InField(fault.InvalidRequest, field, "and %s could both be the column %s: spell it as one of them",
				fault.Quote(names[found[0]]), fault.Quote(written[found[0]]))
		case len(found) == 1:
			names[found[0]] = field
		}
	}
	taken := map[string]bool{"": true}
	for i := range names {
		for taken[names[i]] {
			names[i] = fmt.Sprintf("%s_%d", names[i], i+1)
		}
		taken[names[i]] = true
	}
	return names, nil
}
