package table

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/errata-stream/errata/internal/charset"
)

// An export from InfluxDB holds several tables, whose columns may differ. Each has its own
// header, usually under rows of annotations. The first column holds the annotations' names,
// and is empty in every other row.

// influxStart matches such an export from its start into its first header.
var influxStart = regexp.MustCompile(`\A(?:sep=,\n)?\n*(?:(?:#(?:group|datatype|default),.*\n)+,|,result,table,)`)

// annotations is what matters of the rows of annotations above one header.
type annotations struct {
	count int
	// text is one of the rows, with its line end. It is the row of defaults if there is one.
	text []byte
	// defaults has a value for each column, or is nil.
	defaults []string
}

func isAnnotation(row *tableRow) bool {
	if row.err != nil {
		return false
	}
	name := strings.TrimPrefix(row.cells[0], charset.Mark)
	return name == "#group" || name == "#datatype" || name == "#default"
}

func (a *annotations) add(row *tableRow) {
	a.count++
	if row.cells[0] == "#default" {
		a.defaults = slices.Clone(row.cells)
	} else if a.text != nil {
		return
	}
	a.text = slices.Concat(bytes.TrimPrefix(row.text, []byte(charset.Mark)), newline)
}

// defaultValue returns the value of a column's empty cells.
func (a *annotations) defaultValue(column int) string {
	if column == 0 || column >= len(a.defaults) {
		return ""
	}
	return a.defaults[column]
}

// isHeader reports whether the row that follows the annotations, of which there may be none, is the
// header of one of InfluxDB's tables.
func (a *annotations) isHeader(row *tableRow) bool {
	if row.err != nil || row.cells[0] != "" || row.isBlank() {
		return false
	}
	if len(row.cells) > 3 && row.cells[1] == "result" && row.cells[2] == "table" {
		return true
	}
	// A row of data has a time, so it cannot pass for a header.
	return a.count > 0 && !slices.ContainsFunc(row.cells, startsWithDigit)
}

func startsWithDigit(cell string) bool { return cell != "" && cell[0]-'0' <= 9 }
