package intake

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/errata-stream/errata/internal/charset"
	"github.com/errata-stream/errata/internal/fault"
)

const separators = ",;\t|"

// The header is looked for this far into a table.
const (
	SampleBytes = 256 << 10
	sampleRows  = 100
)

// separatorLine is how a file tells a spreadsheet its separator.
var separatorLine = regexp.MustCompile(`^"?(?i:sep)=([,;\t|])"?\n`)

// fold gives the form in which a header and a field match. A leading underscore
// counts, so that a column "op" is not "_op".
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

// headerName is a header's cell in UTF-8, whatever it was in.
func headerName(cell string) string {
	if decoded, ok := charset.Undeclared.Cell(cell); ok {
		cell = decoded
	}
	return strings.TrimSpace(strings.ToValidUTF8(cell, "\ufffd"))
}

// findHeader returns the separator and the line under which a row names the most of
// the fields. Of equals it takes the widest, and then the first. The line is 0 if no row
// names any.
func findHeader(sample []byte, fields Fields) (separator rune, line int) {
	if start := influxStart.Find(sample); start != nil {
		return ',', 1 + bytes.Count(start, newline)
	}
	wanted := map[string]bool{}
	for name := range fields.uses {
		wanted[fold(name)] = true
	}
	candidates := separators
	if said := separatorLine.FindSubmatch(sample); said != nil {
		candidates = string(said[1])
	}
	var most, widest int
	for _, candidate := range candidates {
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
			if len(named) > most || len(named) == most && most > 0 && len(row.cells) > widest && (most == 1 || row.line == line) {
				separator, line, most, widest = candidate, row.line, len(named), len(row.cells)
			}
		}
	}
	return separator, line
}

// nameColumns gives each column its field: the job's own spelling where one matches.
func nameColumns(header []string, fields Fields) ([]string, *fault.Error) {
	written, alike := make([]string, len(header)), map[string][]int{}
	for i, cell := range header {
		written[i] = headerName(cell)
		alike[fold(written[i])] = append(alike[fold(written[i])], i)
	}
	names := slices.Clone(written)
	for _, field := range slices.Sorted(maps.Keys(fields.uses)) {
		found := slices.DeleteFunc(slices.Clone(alike[fold(field)]), func(i int) bool {
			return written[i] != field && fields.uses[written[i]] != unused // another field's, exactly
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
