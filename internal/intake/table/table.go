// Package table reads CSV and TSV as people and programs really save them. It finds the separator,
// the header and the decimal mark, and refuses a cell that could be read in two ways.
//
// Records turns a whole body into events. A Reader cuts a file of any length into such bodies.
package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/transform"

	"github.com/errata-stream/errata/internal/charset"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/intake/usage"
)

const whitespace = " \t\r\n"

var errWorkbook = fault.New(fault.InvalidRequest, "this is a workbook or a ZIP archive: save the sheet as CSV")

// Reader reads a table as a stream of rows.
type Reader struct {
	separator rune
	// HeaderLine is the line of the first header.
	HeaderLine int
	// Skipped counts the rows above the header that are not blank.
	Skipped int
	// encoding is what the text was decoded from.
	encoding charset.Encoding
	fields   usage.Fields
	// heading belongs to the last row that was read.
	heading *heading
	// influx is whether the table is an export from InfluxDB, in which more headers can follow.
	influx bool
	rows   *rowReader
	// marks is what the rows given to noteMarks have shown.
	marks markEvidence
}

// Open finds the separator and the header of a text that package charset has decoded.
func Open(source io.Reader, encoding charset.Encoding, fields usage.Fields) (*Reader, error) {
	source = transform.NewReader(source, new(lineEnds))
	sample, err := io.ReadAll(io.LimitReader(source, SampleBytes))
	switch {
	case err != nil:
		return nil, err
	case isWorkbook(sample):
		return nil, errWorkbook
	case len(bytes.Trim(sample, whitespace)) == 0:
		return nil, fault.New(fault.InvalidRequest, "the table is empty: send a header and rows")
	}
	t := &Reader{encoding: encoding, fields: fields}
	t.separator, t.HeaderLine = findHeader(sample, fields)
	if t.HeaderLine == 0 || commentedJSON.Match(sample) {
		return nil, headerMissing(sample, fields)
	}
	t.rows = newRowReader(io.MultiReader(bytes.NewReader(sample), source), t.separator)
	if err := t.readHeader(); err != nil {
		return nil, err
	}
	// A log or a sentence can have one of the job's fields between two commas by chance.
	if !t.canHoldEvents() && !t.influx && t.heading.countUsed() == 1 && !hasTableShape(sample) {
		return nil, unknownFormat(sample)
	}
	return t, nil
}

// canHoldEvents reports whether a row could be a put or a retraction. A map may make the time.
func (t *Reader) canHoldEvents() bool {
	return t.heading.index(t.fields.Input.Time) >= 0 || t.heading.op >= 0 || len(t.fields.Input.Map) > 0
}

// readHeader reads the rows up to and including the header. That is on HeaderLine, unless an export
// from InfluxDB has an earlier one.
func (t *Reader) readHeader() error {
	var above annotations
	for {
		row, err := t.rows.next()
		if err != nil {
			return err
		}
		t.influx = above.isHeader(&row)
		switch {
		case t.influx:
			t.HeaderLine = row.line
			t.heading, err = newHeading(&row, above, t.fields)
			return err
		case row.line >= t.HeaderLine:
			t.Skipped += above.count
			t.heading, err = newHeading(&row, annotations{}, t.fields)
			return err
		case isAnnotation(&row):
			above.add(&row)
		case !row.isBlank() && !separatorLine.MatchString(string(row.text)+"\n"):
			t.Skipped += above.count + 1
			above = annotations{}
		}
	}
}

// next returns the next row of data, or io.EOF. It skips repeats of the header, which files that
// were concatenated have, each possibly after a byte order mark.
func (t *Reader) next() (tableRow, error) {
	var above annotations
	for {
		row, err := t.rows.next()
		switch {
		case err != nil:
			return row, err
		case t.influx && isAnnotation(&row):
			above.add(&row)
			continue
		case t.influx && above.isHeader(&row):
			t.heading, err = newHeading(&row, above, t.fields)
			if err != nil {
				return row, err
			}
			above = annotations{}
			continue
		case row.isBlank() || bytes.Equal(bytes.TrimPrefix(row.text, []byte(charset.Mark)), t.heading.header):
			continue
		case row.err == nil && len(row.cells) != len(t.heading.columns):
			row.err = fault.BadEvent("", "the row has %d cell(s) and the header %d: it needs a %q between its cells, "+
				"and quotes around a cell that holds one", len(row.cells), len(t.heading.columns), t.separator)
		}
		return row, nil
	}
}

// Part is some rows of a table, as the body of one request.
type Part struct {
	Body        []byte
	ContentType string
	Rows        int
	// LineOffset is what to add to a line number in Body to get the line number in the whole table.
	LineOffset int
}

// Cut returns the next rows under their header, or io.EOF. The part ends with the row that reaches
// either limit. The server reads each row of a part as it would in the whole table, or refuses it
// because the decimal mark is unknown. Cut fails if these rows contradict the mark under which an
// earlier part was read.
func (t *Reader) Cut(maxRows, maxBytes int) (Part, error) {
	p := Part{ContentType: "text/csv", Body: fmt.Appendf(nil, "sep=%c\n", t.separator)}
	if t.encoding != charset.Undeclared {
		p.ContentType += "; charset=utf-8"
	}
	// line is the number of the next line of p.Body.
	line := 2
	write := func(text []byte) {
		p.Body = append(p.Body, text...)
		p.Body = append(p.Body, '\n')
		line += 1 + bytes.Count(text, newline)
	}
	var written *heading
	for p.Rows == 0 || p.Rows < maxRows && len(p.Body) < maxBytes {
		row, err := t.next()
		if errors.Is(err, io.EOF) && p.Rows > 0 {
			break
		}
		if err != nil {
			return Part{}, err
		}
		// A heading takes no more lines here than in the table, so blank lines can keep one
		// LineOffset right for every row.
		if t.heading != written {
			write(t.heading.text)
			written = t.heading
		}
		p.Rows++
		if p.Rows == 1 {
			p.LineOffset = row.line - line
		}
		for line+p.LineOffset < row.line {
			write(nil)
		}
		write(row.text)
		t.noteMarks(&row)
	}
	if err := t.checkMarks(); err != nil {
		return Part{}, err
	}
	return p, nil
}
