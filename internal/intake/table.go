package intake

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/transform"

	"github.com/errata-stream/errata/internal/fault"
)

// Table reads CSV or TSV as a stream.
type Table struct {
	Encoding   Encoding
	Separator  rune
	Header     []string // as written
	Columns    []string // the field of each
	HeaderLine int
	Skipped    int // rows above the header that are not blank

	fields     Fields
	uses       []use // of each column
	headerText []byte
	rows       *rowReader
	marks      marks // in the rows surveyed so far
}

// OpenTable finds a table's encoding, separator and header. The charset may be "".
func OpenTable(source io.Reader, charset string, fields Fields) (*Table, error) {
	raw := bufio.NewReader(source)
	start, err := raw.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	} else if isWorkbook(start) {
		return nil, fault.New(fault.InvalidRequest, "this is a workbook or a ZIP archive: save the sheet as CSV")
	}
	t := &Table{fields: fields}
	if t.Encoding, err = DetectEncoding(start, strings.ToLower(charset)); err != nil {
		return nil, err
	}
	_, _ = raw.Discard(t.Encoding.Mark) // it was peeked at
	if source = raw; t.Encoding.Charset != nil {
		source = t.Encoding.Charset.NewDecoder().Reader(raw)
	}
	source = transform.NewReader(source, new(lineEnds))
	sample, err := io.ReadAll(io.LimitReader(source, sampleBytes))
	if err != nil {
		return nil, err
	} else if len(bytes.Trim(sample, whitespace)) == 0 {
		return nil, fault.New(fault.InvalidRequest, "the table is empty: send a header and rows")
	} else if t.Separator, t.HeaderLine, err = findHeader(sample, fields); err != nil {
		return nil, err
	}
	t.rows = newRowReader(io.MultiReader(bytes.NewReader(sample), source), t.Separator)
	if err := t.readHeader(); err != nil {
		return nil, err
	}
	return t, nil
}

func (t *Table) readHeader() error {
	row, err := t.rows.next()
	for ; err == nil && row.line < t.HeaderLine; row, err = t.rows.next() {
		if !row.blank() && !separatorLine.MatchString(string(row.text)+"\n") {
			t.Skipped++
		}
	}
	if err != nil {
		return err
	}
	t.Header, t.headerText = slices.Clone(row.cells), bytes.Clone(row.text)
	if row.err == nil {
		t.Columns, row.err = nameColumns(t.Header, t.fields)
	}
	if row.err != nil {
		row.err.Line = row.line
		return row.err
	}
	for _, name := range t.Columns {
		t.uses = append(t.uses, t.fields.uses[name])
	}
	return nil
}

// next returns the next row that holds data, or io.EOF. Files that were put end to end
// repeat their header.
func (t *Table) next() (tableRow, error) {
	for {
		row, err := t.rows.next()
		switch {
		case err != nil:
			return row, err
		case row.blank() || bytes.Equal(bytes.TrimPrefix(row.text, utf8Mark), t.headerText):
			continue
		case t.Encoding.Charset != nil && bytes.ContainsRune(row.text, utf8.RuneError):
			return row, undecodable(t.Encoding.Name, row.line)
		case row.err == nil && len(row.cells) != len(t.Columns):
			row.err = invalid("", "the row has %d cell(s) and the header %d: it needs a %q between its cells, "+
				"and quotes around a cell that holds one", len(row.cells), len(t.Columns), t.Separator)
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

// Cut returns the next rows under the header, or io.EOF. The part ends with the row
// that reaches either limit. The server reads a row of a part as it would in the whole
// table, or refuses it for want of a decimal mark. Where an earlier part was read under
// a mark that these rows put in doubt, Cut fails.
func (t *Table) Cut(maxRows, maxBytes int) (Part, error) {
	p := Part{ContentType: "text/csv", Body: fmt.Appendf(nil, "sep=%c\n%s\n", t.Separator, t.headerText)}
	if t.Encoding.Name != "" {
		p.ContentType += "; charset=utf-8"
	}
	line := bytes.Count(p.Body, newline) + 1 // the next of Body
	for p.Rows == 0 || p.Rows < maxRows && len(p.Body) < maxBytes {
		row, err := t.next()
		if errors.Is(err, io.EOF) && p.Rows > 0 {
			break
		} else if err != nil {
			return Part{}, err
		} else if p.Rows++; p.Rows == 1 {
			p.LineOffset = row.line - line
		}
		for ; line+p.LineOffset < row.line; line++ {
			p.Body = append(p.Body, '\n')
		}
		p.Body, line = append(append(p.Body, row.text...), '\n'), line+1+bytes.Count(row.text, newline)
		t.survey(&row)
	}
	if err := t.contradiction(); err != nil {
		return Part{}, err
	}
	return p, nil
}
