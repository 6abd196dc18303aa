package intake

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/transform"

	"github.com/errata-stream/errata/internal/fault"
)

// This file tells a table from the other texts that do not start as JSON does.

var (
	// jsonLine matches a line that starts an object, or an array of objects.
	jsonLine = regexp.MustCompile(`(?m)^[ \t]*(\[\s*)?\{\s*"[^"]`)
	// commentedJSON matches JSON under comments, which could name the job's fields as a header does.
	commentedJSON = regexp.MustCompile(`\A(\s*(#|//|--).*\n)+\s*(\[\s*)?\{\s*"`)
	// markup matches what logs, markup and binary data have in them, and headers do not.
	markup = regexp.MustCompile(`[=<>{}"\x00-\x08\x0b-\x1f]|: `)
)

// HoldsJSON reports whether a text is JSON under lines that are not, such as a
// comment. It takes the text's first SampleBytes. Those lines are then invalid events.
func HoldsJSON(start []byte, fields Fields) bool {
	start = start[:min(len(start), SampleBytes)]
	if bytes.IndexByte(start, '{') < 0 { // This spares most tables the patterns.
		return false
	}
	sample, _, _ := transform.Bytes(new(lineEnds), start) // It cannot fail.
	if !jsonLine.Match(sample) {
		return false
	}
	_, line := findHeader(sample, fields)
	return line == 0 || commentedJSON.Match(sample)
}

// headerMissing returns the error for a text in which no row names any of the job's fields.
func headerMissing(sample []byte, fields Fields) *fault.Error {
	switch {
	case jsonLine.Match(sample):
		return fault.New(fault.InvalidRequest, "the body holds JSON, and its Content-Type says that it is a table: send it as application/x-ndjson")
	case !hasTableShape(sample):
		return unknownFormat(sample)
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(fields.uses)), func(name string) bool { return name == "_op" })
	return fault.New(fault.InvalidRequest, "the table has no header: none of its first %d rows names any of the job's fields, %q, "+
		"between commas, semicolons or tabs. It starts with %s", sampleRows, names, fault.Quote(firstLine(sample)))
}

func unknownFormat(sample []byte) *fault.Error {
	return fault.New(fault.InvalidRequest, "this is neither JSON nor a table: the formats that are read are JSON, NDJSON, and CSV or TSV "+
		"with a header, so convert it to one of them. It starts with %s", fault.Quote(firstLine(sample)))
}

func firstLine(text []byte) []byte {
	line, _, _ := bytes.Cut(bytes.TrimLeft(text, whitespace), newline)
	return line
}

// hasTableShape reports whether a text is a table, whatever its columns are named. It only
// chooses between two errors, and never decides how an event is read.
func hasTableShape(sample []byte) bool {
	if separatorLine.Match(sample) {
		return true
	}
	for _, separator := range separators {
		if hasEvenRows(sampleCells(sample, separator)) {
			return true
		}
	}
	// A table of one column has no separator. Its column can only be the time.
	rows := sampleCells(sample, ',')
	if len(rows) < 2 || len(rows[0]) != 1 || len(rows[1]) != 1 {
		return false
	}
	header, cell := rows[0][0], rows[1][0]
	return isShortValue(header) && isShortValue(cell) && startsWithDigit(cell)
}

// sampleCells returns the first rows that are not blank. A malformed row has no cells.
func sampleCells(sample []byte, separator rune) (rows [][]string) {
	reader := newRowReader(bytes.NewReader(sample), separator)
	for len(rows) < sampleRows {
		row, err := reader.next()
		if err != nil {
			break
		}
		if !row.blank() {
			rows = append(rows, slices.Clone(row.cells))
		}
	}
	return rows
}

// hasEvenRows reports whether some row could be a header: it is the first of its width, its
// cells are mostly short, and most of the rows under it are as wide.
func hasEvenRows(rows [][]string) bool {
	remaining := map[int]int{} // how many rows have each width
	for _, cells := range rows {
		remaining[len(cells)]++
	}
	for i, cells := range rows {
		alike := remaining[len(cells)]
		remaining[len(cells)] = 0
		even := alike >= min(2, len(rows)) && 2*alike > len(rows)-i
		if even && mostlyShort(cells) {
			return true
		}
	}
	return false
}

// mostlyShort reports whether several of a row's cells are short values, and fewer are not.
func mostlyShort(cells []string) bool {
	var short, long int
	for _, cell := range cells {
		if !isShortValue(cell) {
			long++
		} else if cell != "" {
			short++
		}
	}
	return short > max(1, long)
}

// isShortValue reports whether a cell could be a column's name or a plain value, and is
// not a piece of a sentence or of a log's line.
func isShortValue(cell string) bool {
	const mostWords, mostWordsOfATime = 4, 2
	limit := mostWords
	if startsWithDigit(cell) {
		limit = mostWordsOfATime
	}
	return len(strings.Fields(cell)) <= limit && !markup.MatchString(cell)
}

// isWorkbook reports whether a file is a spreadsheet program's own.
func isWorkbook(start []byte) bool {
	return bytes.HasPrefix(start, []byte("PK\x03\x04")) || bytes.HasPrefix(start, []byte("\xd0\xcf\x11\xe0"))
}
