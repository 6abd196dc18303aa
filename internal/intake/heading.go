package intake

import (
	"bytes"
	"slices"

	"github.com/errata-stream/errata/internal/row"
)

// heading says how to read the rows under one header. Only an export from InfluxDB has
// more than one.
type heading struct {
	header  []byte // the header's row as written
	text    []byte // the lines that give a part of the table the same heading
	columns []column
	op      int // the number of the column _op, or -1
}

// column is one column of a table, and what the job does with it.
type column struct {
	field    string
	member   []byte // the field as JSON, with its colon
	unnamed  bool   // whether its cell of the header is empty
	fallback string // what an empty cell stands for
	use      use
	role     role
}

// newHeading takes a header, and any annotations that stand right above it.
func newHeading(header *tableRow, above annotations, fields Fields) (*heading, error) {
	names, err := nameColumns(header.cells, fields)
	if header.err != nil {
		err = header.err
	}
	if err != nil {
		err.Line = header.line
		return nil, err
	}
	h := &heading{header: bytes.Clone(header.text), text: slices.Concat(above.text, header.text)}
	for i, name := range names {
		h.columns = append(h.columns, column{
			field: name, member: append(row.AppendText(nil, name), ':'), unnamed: header.cells[i] == "",
			fallback: above.fallback(i), use: fields.uses[name], role: fields.roles[name],
		})
	}
	h.op = h.index("_op")
	return h, nil
}

// index returns the number of a field's column, or -1.
func (h *heading) index(field string) int {
	return slices.IndexFunc(h.columns, func(c column) bool { return c.field == field })
}

// countUsed counts the columns that the job uses.
func (h *heading) countUsed() (count int) {
	for _, c := range h.columns {
		if c.use != unused {
			count++
		}
	}
	return count
}

func (h *heading) hasNumbers() bool {
	return slices.ContainsFunc(h.columns, func(c column) bool { return c.use >= asValue })
}
