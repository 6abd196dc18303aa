package table

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/transform"

	"github.com/errata-stream/errata/internal/fault"
)

// maxRowBytes limits how much text a quote that is never closed can swallow.
const maxRowBytes = 4 << 20

// tableRow is one record of a table. Its slices are valid until the next row is read.
type tableRow struct {
	line int
	// text is the row as it was written, without its line end.
	text []byte
	// cells are trimmed of spaces, unless they are in quotes. They are nil if the row is malformed.
	cells []string
	err   *fault.Error
}

func (r *tableRow) isBlank() bool {
	return r.err == nil && !slices.ContainsFunc(r.cells, func(cell string) bool { return cell != "" })
}

// rowReader reads records whose lines end in LF, and keeps the text of each.
type rowReader struct {
	source io.Reader
	csv    *csv.Reader
	// ahead is the text that has been read from the source and is not yet part of a row.
	ahead []byte
	// offset is where ahead starts in the source.
	offset int64
	// lines counts the lines before ahead.
	lines int
}

func newRowReader(source io.Reader, separator rune) *rowReader {
	r := &rowReader{source: source}
	r.csv = newCSV(r, separator)
	return r
}

func newCSV(source io.Reader, separator rune) *csv.Reader {
	r := csv.NewReader(source)
	r.Comma = separator
	r.FieldsPerRecord = -1
	r.ReuseRecord = true
	r.TrimLeadingSpace = separator != '\t'
	return r
}

// Read passes the source on to the CSV reader, and keeps a copy in r.ahead.
func (r *rowReader) Read(p []byte) (int, error) {
	if len(r.ahead) > maxRowBytes {
		err := fault.New(fault.TooLarge, "the row is over the limit of 4 MiB: is a quote not closed?")
		err.Line = r.lines + 1
		return 0, err
	}
	n, err := r.source.Read(p)
	r.ahead = append(r.ahead, p[:n]...)
	return n, err
}

// next returns the next row, or io.EOF after the last. A malformed row is returned with its err
// set.
func (r *rowReader) next() (tableRow, error) {
	cells, err := r.csv.Read()
	syntax, malformed := errors.AsType[*csv.ParseError](err)
	if err != nil && !malformed {
		return tableRow{}, err
	}
	taken := r.ahead[:r.csv.InputOffset()-r.offset]
	text := bytes.TrimLeft(taken, "\n")
	row := tableRow{line: r.lines + 1 + len(taken) - len(text), text: bytes.TrimSuffix(text, newline), cells: cells}
	r.ahead = r.ahead[len(taken):]
	r.offset = r.csv.InputOffset()
	r.lines += bytes.Count(taken, newline)
	if !malformed {
		row.trim(r.csv, row.line)
	} else if !errors.Is(err, csv.ErrBareQuote) || !row.allowBareQuotes(r.csv.Comma) {
		row.cells = nil
		row.err = fault.BadEvent("", "a cell's quotes are not closed where it ends, as of line %d: write a quote within quotes twice", syntax.Line)
	}
	return row, nil
}

// allowBareQuotes parses the row again, allowing a quote inside an unquoted cell, as in 5" pipe. It
// reports whether that succeeded.
func (r *tableRow) allowBareQuotes(separator rune) bool {
	lazy := newCSV(strings.NewReader(string(r.text)+"\n"), separator)
	lazy.LazyQuotes = true
	cells, err := lazy.Read()
	// A last cell that ends in a newline is a quoted cell that was not closed.
	if err != nil || strings.HasSuffix(cells[len(cells)-1], "\n") {
		return false
	}
	r.cells = cells
	r.trim(lazy, 1)
	return true
}

// trim removes the spaces around each cell that is not in quotes. from is the reader that the cells
// came from, and line is that reader's number for the row's first line.
func (r *tableRow) trim(from *csv.Reader, line int) {
	text := r.text
	for i, cell := range r.cells {
		trimmed := strings.TrimSpace(cell)
		if len(trimmed) == len(cell) {
			continue
		}
		at, column := from.FieldPos(i)
		for ; line < at; line++ {
			_, text, _ = bytes.Cut(text, newline)
		}
		if column > len(text) || text[column-1] != '"' {
			r.cells[i] = trimmed
		}
	}
}

var newline = []byte("\n")

// lineEnds turns CRLF and CR into LF.
type lineEnds struct{ afterCR bool }

func (l *lineEnds) Reset() { l.afterCR = false }

func (l *lineEnds) Transform(dst, src []byte, _ bool) (written, read int, err error) {
	for ; read < len(src); read++ {
		c := src[read]
		switch {
		case written == len(dst):
			return written, read, transform.ErrShortDst
		case c == '\r' || c == '\n' && !l.afterCR:
			dst[written] = '\n'
			written++
		case c != '\n':
			dst[written] = c
			written++
		}
		l.afterCR = c == '\r'
	}
	return written, read, nil
}
