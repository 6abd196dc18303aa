package table

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/transform"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/intake/usage"
)

// This file tells a table from the other texts that do not start as JSON does.

var (
	// jsonLine matches a line that starts an object, or an array of objects.
	jsonLine = regexp.MustCompile(`(?m)^[ \t]*(\[\s*)?\{\s*"[^"]`)
	// commentedJSON matches JSON under comments, which could name the job's fields as a header does.
	commentedJSON = regexp.MustCompile(`\A(\s*(#|//|--).*\n)+\s*(\[\s*)?\{\s*"`)
	// markup matches characters that logs, markup and binary data have, and that headers do not.
	markup = regexp.MustCompile(`[=<>{}"\x00-\x08\x0b-\x1f]|: `)
)

// jsonProperty matches the end of a JSON property's name, or a line that starts an object or an
// array.
var jsonProperty = regexp.MustCompile(`"\s*:|(?m)^\s*[{\[]`)

// Resembles reports whether a text that could be read neither as JSON nor as a table was probably
// meant as a table. That decides which of the two errors the sender gets.
func Resembles(text []byte) bool {
	text = text[:min(len(text), 4<<10)]
	return isWorkbook(text) || bytes.ContainsAny(text, separators) && !jsonProperty.Match(text)
}

// HoldsJSON reports whether a text is JSON below some lines that are not, such as a comment. Those
// lines are then invalid events. It looks only at the text's first SampleBytes.
func HoldsJSON(start []byte, fields usage.Fields) bool {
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
func headerMissing(sample []byte, fields usage.Fields) *fault.Error {
	switch {
	case jsonLine.Match(sample):
		return fault.New(fault.InvalidRequest, "the body holds JSON, and its Content-Type says that it is a table: send it as application/x-ndjson")
	case !hasTableShape(sample):
		return unknownFormat(sample)
	}
	names := slices.DeleteFunc(fields.Names(), func(name string) bool { return name == "_op" })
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
		if !row.isBlank() {
			rows = append(rows, slices.Clone(row.cells))
		}
	}
	return rows
}

// hasEvenRows reports whether some row could be a header: it is the first of its width, its
// cells are mostly short, and most of the rows under it are as wide.
func hasEvenRows(rows [][]string) bool {
	// remaining counts the rows of each width, until the first of that width has been tried.
	remaining := map[int]int{}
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

// mostlyShort reports whether at least two of a row's cells are short values, and they outnumber
// the long ones.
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

// isWorkbook reports whether a file is in a spreadsheet program's own format.
func isWorkbook(start []byte) bool {
	return bytes.HasPrefix(start, []byte("PK\x03\x04")) || bytes.HasPrefix(start, []byte("\xd0\xcf\x11\xe0"))
}
