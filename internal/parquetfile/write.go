package parquetfile

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"math/big"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/parquet-go/parquet-go"
)

const (
	// maxDigits is the precision of the widest decimal that most readers take, which has decimalBytes.
	maxDigits    = 38
	decimalBytes = 16
	rowsPerGroup = 100_000
)

// Type is what a column holds.
type Type uint8

// These are the types.
const (
	// Inferred is decimals, booleans or texts if the column has only those and nulls, and otherwise JSON.
	Inferred Type = iota
	Text
	Integer
	// Timestamp is given as RFC 3339.
	Timestamp

	decimal
	boolean
	anyJSON
)

// Column is a column to write.
type Column struct {
	Name string
	Type Type
	// These are the most digits that any number so far has before its point, and after it.
	wholeDigits, scale int
}

// Writer writes a table whose cells are given as JSON. A decimal column has one scale, which only its last value
// settles, so the rows wait in a temporary file.
type Writer struct {
	columns []Column
	spool   *os.File
	pending *bufio.Writer
}

// NewWriter returns a writer, which must be closed.
func NewWriter(columns []Column) (*Writer, error) {
	spool, err := os.CreateTemp("", "errata-parquet-")
	if err != nil {
		return nil, err
	}
	return &Writer{columns: slices.Clone(columns), spool: spool, pending: bufio.NewWriter(spool)}, nil
}

// Close removes the temporary file.
func (w *Writer) Close() error { return errors.Join(w.spool.Close(), os.Remove(w.spool.Name())) }

// Add adds a row, which has a cell for each column.
func (w *Writer) Add(cells []jsontext.Value) error {
	for i, cell := range cells {
		w.columns[i].widenFor(cell)
		_, _ = w.pending.Write(cell) // WriteByte returns the error too.
		if err := w.pending.WriteByte('\n'); err != nil {
			return err
		}
	}
	return nil
}

func (c *Column) widenFor(cell jsontext.Value) {
	needed := anyJSON
	switch cell.Kind() {
	case 'n':
		return
	case '"':
		needed = Text
	case 't', 'f':
		needed = boolean
	case '0':
		whole, fraction, _ := strings.Cut(strings.TrimLeft(string(cell), "-0"), ".")
		c.wholeDigits = max(c.wholeDigits, len(whole))
		c.scale = max(c.scale, len(fraction))
		if !strings.ContainsAny(string(cell), "eE") {
			needed = decimal
		}
	}
	switch c.Type {
	case Inferred:
		c.Type = needed
	case Integer, Timestamp, needed:
	default:
		c.Type = anyJSON
	}
}

// Finish writes the file. It returns the names of the columns whose numbers no decimal holds, and which are text.
func (w *Writer) Finish(out io.Writer) (tooWide []string, _ error) {
	schema := orderedGroup{Group: parquet.Group{}}
	for i := range w.columns {
		c := &w.columns[i]
		if c.Type == decimal && c.wholeDigits+c.scale > maxDigits {
			c.Type = Text
			tooWide = append(tooWide, c.Name)
		}
		schema.Group[c.Name] = parquet.Optional(c.node())
		schema.names = append(schema.names, c.Name)
	}
	flushErr := w.pending.Flush()
	if _, err := w.spool.Seek(0, io.SeekStart); err != nil || flushErr != nil {
		return nil, cmp.Or(flushErr, err)
	}
	file := parquet.NewWriter(out, parquet.NewSchema("rows", schema), parquet.MaxRowsPerRowGroup(rowsPerGroup), parquet.Compression(&parquet.Snappy))
	if err := w.copyRows(file); err != nil {
		return nil, err
	}
	return tooWide, file.Close()
}

func (w *Writer) copyRows(file parquet.RowWriter) error {
	cells := jsontext.NewDecoder(w.spool, jsontext.AllowDuplicateNames(true))
	values := make(parquet.Row, len(w.columns))
	for {
		for i := range w.columns {
			cell, err := cells.ReadValue()
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err == nil {
				values[i], err = w.columns[i].valueOf(cell)
			}
			if err != nil {
				return err
			}
			values[i] = values[i].Level(0, definitionLevelOf(values[i]), i)
		}
		if _, err := file.WriteRows([]parquet.Row{values}); err != nil {
			return err
		}
	}
}

func definitionLevelOf(v parquet.Value) int {
	if v.IsNull() {
		return 0
	}
	return 1
}

func (c *Column) node() parquet.Node {
	switch c.Type {
	case Text:
		return parquet.String()
	case Integer:
		return parquet.Int(64)
	case Timestamp:
		return parquet.Timestamp(parquet.Millisecond)
	case boolean:
		return parquet.Leaf(parquet.BooleanType)
	case anyJSON:
		return parquet.JSON()
	}
	return parquet.Decimal(c.scale, maxDigits, parquet.FixedLenByteArrayType(decimalBytes))
}

// valueOf returns a value that shares no memory with its cell.
func (c *Column) valueOf(cell jsontext.Value) (parquet.Value, error) {
	switch {
	case cell.Kind() == 'n':
		return parquet.NullValue(), nil
	case c.Type == Text && cell.Kind() == '"':
		text, err := jsontext.AppendUnquote(nil, cell)
		return parquet.ByteArrayValue(text), err
	case c.Type == Integer:
		n, err := json.Number(cell).Int64()
		return parquet.Int64Value(n), err
	case c.Type == Timestamp:
		var t time.Time
		err := t.UnmarshalJSON(cell)
		return parquet.Int64Value(t.UnixMilli()), err
	case c.Type == boolean:
		return parquet.BooleanValue(cell.Kind() == 't'), nil
	case c.Type == decimal:
		whole, fraction, _ := strings.Cut(string(cell), ".")
		digits, _ := new(big.Int).SetString(whole+fraction+strings.Repeat("0", c.scale-len(fraction)), 10)
		twosComplement := digits.Mod(digits, powerOf(2, 8*decimalBytes))
		return parquet.FixedLenByteArrayValue(twosComplement.FillBytes(make([]byte, decimalBytes))), nil
	}
	return parquet.ByteArrayValue(cell.Clone()), nil
}

// orderedGroup keeps its columns in the order of names, where a parquet.Group sorts them.
type orderedGroup struct {
	parquet.Group
	names []string
}

func (g orderedGroup) Fields() []parquet.Field {
	fields := g.Group.Fields()
	slices.SortFunc(fields, func(a, b parquet.Field) int { return slices.Index(g.names, a.Name()) - slices.Index(g.names, b.Name()) })
	return fields
}
