package table

import (
	"bytes"
	"slices"

	"github.com/errata-stream/errata/internal/intake/usage"
	"github.com/errata-stream/errata/internal/row"
)

// heading says how to read the rows under one header. Only an export from InfluxDB has
// more than one.
type heading struct {
	// header is the header's row as it was written.
	header []byte
	// text is the lines that a part of the table must start with to have the same heading.
	text    []byte
	columns []column
	// op is the index of the column _op, or -1.
	op int
}

// column is one column of a table, and what the job does with it.
type column struct {
	field string
	// jsonName is the field's name as a JSON string, followed by a colon.
	jsonName []byte
	// unnamed is whether the column's cell in the header is empty.
	unnamed bool
	// defaultValue is what an empty cell stands for.
	defaultValue string
	use          usage.Use
	role         usage.Role
}

// newHeading makes a heading of a header, and of any annotations that stand directly above it.
func newHeading(header *tableRow, above annotations, fields usage.Fields) (*heading, error) {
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
			field:        name,
			jsonName:     append(row.AppendText(nil, name), ':'),
			unnamed:      header.cells[i] == "",
			defaultValue: above.defaultValue(i),
			use:          fields.UseOf(name),
			role:         fields.RoleOf(name),
		})
	}
	h.op = h.index("_op")
	return h, nil
}

// index returns the index of a field's column, or -1.
func (h *heading) index(field string) int {
	return slices.IndexFunc(h.columns, func(c column) bool { return c.field == field })
}

// countUsed counts the columns that the job uses.
func (h *heading) countUsed() (count int) {
	for _, c := range h.columns {
		if c.use != usage.Unused {
			count++
		}
	}
	return count
}

func (h *heading) hasNumbers() bool {
	return slices.ContainsFunc(h.columns, func(c column) bool { return c.use >= usage.AsValue })
}
