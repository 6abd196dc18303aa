package intake

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/transform"

	"github.com/errata-stream/errata/internal/charset"
	"github.com/errata-stream/errata/internal/fault"
)

// Table reads CSV or TSV as a stream.
type Table struct {
	Separator  rune
	HeaderLine int // of the first header
	Skipped    int // rows above the header that are not blank

	encoding charset.Encoding // that the text was decoded from
	fields   Fields
	heading  *heading // of the last row read
	influx   bool     // whether it is an export from InfluxDB, in which other headers can follow
	rows     *rowReader
	marks    marks // in the rows surveyed so far
}

// OpenTable finds the separator and the header of a text that package charset has decoded.
func OpenTable(source io.Reader, encoding charset.Encoding, fields Fields) (*Table, error) {
	source = transform.NewReader(source, new(lineEnds))
	sample, err := io.ReadAll(io.LimitReader(source, SampleBytes))
	switch {
	case err != nil:
		return nil, err
	case isWorkbook(sample):
		return nil, fault.New(fault.InvalidRequest, "this is a workbook or a ZIP archive: save the sheet as CSV")
	case len(bytes.Trim(sample, whitespace)) == 0:
		return nil, fault.New(fault.InvalidRequest, "the table is empty: send a header and rows")
	}
	t := &Table{encoding: encoding, fields: fields}
	t.Separator, t.HeaderLine = findHeader(sample, fields)
	if t.HeaderLine == 0 || commentedJSON.Match(sample) {
		return nil, headerMissing(sample, fields)
	}
	t.rows = newRowReader(io.MultiReader(bytes.NewReader(sample), source), t.Separator)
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
func (t *Table) canHoldEvents() bool {
	return t.heading.index(t.fields.input.Time) >= 0 || t.heading.op >= 0 || len(t.fields.input.Map) > 0
}

// readHeader reads up to HeaderLine, or to an earlier header of an export from InfluxDB.
func (t *Table) readHeader() error {
	var above annotations
	for {
		row, err := t.rows.next()
		if err != nil {
			return err
		}
		t.influx = above.head(&row)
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
		case !row.blank() && !separatorLine.MatchString(string(row.text)+"\n"):
			t.Skipped += above.count + 1
			above = annotations{}
		}
	}
}

// next returns the next row that holds data, or io.EOF. Files that were put end to end
// repeat their header, and their byte order mark with it.
func (t *Table) next() (tableRow, error) {
	var above annotations
	for {
		row, err := t.rows.next()
		switch {
		case err != nil:
			return row, err
		case t.influx && isAnnotation(&row):
			above.add(&row)
			continue
		case t.influx && above.head(&row):
			t.heading, err = newHeading(&row, above, t.fields)
			if err != nil {
				return row, err
			}
			above = annotations{}
			continue
		case row.blank() || bytes.Equal(bytes.TrimPrefix(row.text, []byte(charset.Mark)), t.heading.header):
			continue
		case row.err == nil && len(row.cells) != len(t.heading.columns):
			row.err = invalid("", "the row has %d cell(s) and the header %d: it needs a %q between its cells, "+
				"and quotes around a cell that holds one", len(row.cells), len(t.heading.columns), t.Separator)
		}
		return row, nil
	}
}

// Part is some rows of a table, as the body of one request.
type Part struct {
	Body        []byte
	ContentType string
	Rows        int
	LineOffset  int // added to a line of Body, it gives that of the table
}

// Cut returns the next rows under their header, or io.EOF. The part ends with the row
// that reaches either limit. The server reads a row of a part as it would in the whole
// table, or refuses it for want of a decimal mark. Where an earlier part was read under
// a mark that these rows put in doubt, Cut fails.
func (t *Table) Cut(maxRows, maxBytes int) (Part, error) {
	p := Part{ContentType: "text/csv", Body: fmt.Appendf(nil, "sep=%c\n", t.Separator)}
	if t.encoding != charset.Undeclared {
		p.ContentType += "; charset=utf-8"
	}
	line := 2 // the next of Body
	write := func(text []byte) {
		p.Body = append(append(p.Body, text...), '\n')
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
		// A heading takes no more lines here than in the table, so the rows keep their distances.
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
		t.survey(&row)
	}
	if err := t.contradiction(); err != nil {
		return Part{}, err
	}
	return p, nil
}
