// Package parquetfile converts between Parquet files and JSON, and keeps every digit and every time as it is.
package parquetfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/errata-stream/errata/internal/row"
)

// Reader gives the rows of a file as JSON objects. The library's own reading of rows that have no Go type turns
// decimals into floats and times into bare integers, so this one works from the columns' values.
type Reader struct {
	file *parquet.File
	rows parquet.RowReader
	// columns has the current row's values, by leaf column.
	columns [][]parquet.Value
	buffer  [1]parquet.Row
}

// Open reads the schema of a file.
func Open(source io.ReaderAt, size int64) (r *Reader, err error) {
	defer reportDamage(&err)
	file, err := parquet.OpenFile(source, size, parquet.SkipBloomFilters(true), parquet.SkipPageIndex(true))
	if err != nil {
		return nil, err
	}
	return &Reader{file: file, rows: parquet.NewReader(file)}, nil
}

// reportDamage is deferred. It names the format in an error, and makes one of a panic of the library.
func reportDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
	if *err != nil && !errors.Is(*err, io.EOF) {
		*err = fmt.Errorf("the Parquet file cannot be read: %w", *err)
	}
}

// Rows returns how many rows the file has.
func (r *Reader) Rows() int64 { return r.file.NumRows() }

// AppendNext appends the next row. After the last it returns dst as it was, and io.EOF.
func (r *Reader) AppendNext(dst []byte) (_ []byte, err error) {
	defer reportDamage(&err)
	if n, err := r.rows.ReadRows(r.buffer[:]); n == 0 {
		return dst, cmp.Or(err, io.ErrNoProgress)
	}
	r.columns = r.columns[:0]
	for _, values := range r.buffer[0].Range {
		r.columns = append(r.columns, values)
	}
	return part{node: r.file.Schema(), columns: r.columns}.appendPresent(dst), nil
}

// part is one occurrence of a node in a row.
type part struct {
	node parquet.Node
	// columns has the values of the node's leaves.
	columns [][]parquet.Value
	// definition and repetition are the levels of the node's parent, and the node's own once it is known to be present.
	definition, repetition int
}

// appendJSON appends a part that may be absent or repeated.
func (p part) appendJSON(dst []byte) []byte {
	if p.node.Repeated() {
		return p.appendRepeated(dst, "[]", part.appendPresent)
	}
	if p.node.Optional() {
		p.definition++
	}
	if p.isAbsent() {
		return append(dst, "null"...)
	}
	return p.appendPresent(dst)
}

func (p part) isAbsent() bool { return p.columns[0][0].DefinitionLevel() < p.definition }

// appendRepeated appends each occurrence of a repeated part, between a pair of brackets.
func (p part) appendRepeated(dst []byte, brackets string, appendOne func(part, []byte) []byte) []byte {
	p.definition++
	p.repetition++
	dst = append(dst, brackets[0])
	if p.isAbsent() {
		return append(dst, brackets[1])
	}
	rest := slices.Clone(p.columns)
	p.columns = make([][]parquet.Value, len(rest))
	for len(rest[0]) > 0 {
		for i, values := range rest {
			n := 1
			for n < len(values) && values[n].RepetitionLevel() > p.repetition {
				n++
			}
			p.columns[i] = values[:n]
			rest[i] = values[n:]
		}
		dst = append(appendOne(p, dst), ',')
	}
	return append(dst[:len(dst)-1], brackets[1])
}

func (p part) appendPresent(dst []byte) []byte {
	if p.node.Leaf() {
		return appendValue(dst, p.node.Type(), p.columns[0][0])
	}
	children := p.children()
	switch logicalTypeOf(p.node.Type()).(type) {
	case *format.ListType:
		if repeated := children[0]; !repeated.node.Leaf() && len(repeated.node.Fields()) == 1 {
			return repeated.appendRepeated(dst, "[]", part.appendElement)
		}
		return children[0].appendJSON(dst) // An old writer has left out the level of the elements.
	case *format.MapType:
		return children[0].appendRepeated(dst, "{}", part.appendEntry)
	}
	dst = append(dst, '{')
	for i, field := range p.node.Fields() {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(row.AppendText(dst, field.Name()), ':')
		dst = children[i].appendJSON(dst)
	}
	return append(dst, '}')
}

func (p part) appendElement(dst []byte) []byte { return p.children()[0].appendJSON(dst) }

// appendEntry appends a map's key, as a text, and its value.
func (p part) appendEntry(dst []byte) []byte {
	children := p.children()
	key := children[0].appendJSON(nil)
	if key[0] != '"' {
		key = row.AppendText(nil, key)
	}
	dst = append(append(dst, key...), ':')
	return children[len(children)-1].appendJSON(dst)
}

func (p part) children() []part {
	fields := p.node.Fields()
	children := make([]part, len(fields))
	rest := p.columns
	for i, field := range fields {
		leaves := leavesOf(field)
		children[i] = part{node: field, columns: rest[:leaves], definition: p.definition, repetition: p.repetition}
		rest = rest[leaves:]
	}
	return children
}

func leavesOf(node parquet.Node) (count int) {
	if node.Leaf() {
		return 1
	}
	for _, field := range node.Fields() {
		count += leavesOf(field)
	}
	return count
}
