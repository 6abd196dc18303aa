package postgres

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/errata-stream/errata/internal/intake/envelope"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// converter appends the JSON for the text of a value that is not null.
type converter func(dst, text []byte) []byte

// converterOf returns the converter of a type. A domain has that of its base type, and a type that JSON
// has no form for is text.
func converterOf(ctx context.Context, conn *pgx.Conn, oid uint32) (converter, error) {
	switch oid {
	case pgtype.BoolOID:
		return appendBool, nil
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID, pgtype.NumericOID, pgtype.Float4OID, pgtype.Float8OID:
		return appendNumber, nil
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		return appendTimestamp, nil
	case pgtype.JSONOID, pgtype.JSONBOID:
		return appendJSON, nil
	case pgtype.TextOID, pgtype.VarcharOID:
		return row.AppendText, nil
	case pgtype.BPCharOID: // SQL compares these without the spaces that pad them.
		return func(dst, text []byte) []byte { return row.AppendText(dst, bytes.TrimRight(text, " ")) }, nil
	}
	var base, item uint32
	err := conn.QueryRow(ctx, `SELECT typbasetype, CASE WHEN typinput = 'array_in'::regproc AND typdelim = ',' THEN typelem ELSE 0 END
		FROM pg_type WHERE oid = $1`, oid).Scan(&base, &item)
	switch {
	case err != nil && !errors.Is(err, pgx.ErrNoRows):
		return nil, explain("looking up a column's type", err)
	case base != 0:
		return converterOf(ctx, conn, base)
	case item != 0:
		convert, err := converterOf(ctx, conn, item)
		return arrayOf(convert), err
	}
	return row.AppendText, nil
}

func appendBool(dst, text []byte) []byte {
	if string(text) == "t" {
		return append(dst, "true"...)
	}
	return append(dst, "false"...)
}

// appendNumber makes texts of NaN and the infinities.
func appendNumber(dst, text []byte) []byte {
	if last := text[len(text)-1]; last < '0' || last > '9' {
		return row.AppendText(dst, text)
	}
	return append(dst, text...)
}

// appendTimestamp writes a time as RFC 3339 does. One that has a zone is in UTC.
func appendTimestamp(dst, text []byte) []byte {
	date, clock, hasClock := bytes.Cut(text, []byte(" "))
	if !hasClock || bytes.HasSuffix(clock, []byte("BC")) {
		return row.AppendText(dst, text)
	}
	clock, hasZone := bytes.CutSuffix(clock, []byte("+00"))
	dst = append(dst, '"')
	dst = append(dst, date...)
	dst = append(dst, 'T')
	dst = append(dst, clock...)
	if hasZone {
		dst = append(dst, 'Z')
	}
	return append(dst, '"')
}

// appendJSON makes a text of what no event may hold, such as an object that repeats a name.
func appendJSON(dst, text []byte) []byte {
	compact, err := jsontext.AppendFormat(dst, text)
	if err != nil {
		return row.AppendText(dst, text)
	}
	return compact
}

// arrayOf returns the converter of arrays whose items have some converter.
func arrayOf(convert converter) converter {
	types := pgtype.NewMap()
	return func(dst, text []byte) []byte {
		var array pgtype.Array[pgtype.Text]
		if err := types.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, text, &array); err != nil {
			return row.AppendText(dst, text)
		}
		if len(array.Elements) == 0 {
			return append(dst, "[]"...)
		}
		return appendItems(dst, array.Elements, array.Dims, convert)
	}
}

// appendItems appends items as nested lists that have some dimensions.
func appendItems(dst []byte, items []pgtype.Text, dimensions []pgtype.ArrayDimension, convert converter) []byte {
	if len(dimensions) == 0 && !items[0].Valid {
		return append(dst, "null"...)
	}
	if len(dimensions) == 0 {
		return convert(dst, []byte(items[0].String))
	}
	size := len(items) / int(dimensions[0].Length)
	separator := byte('[')
	for ; len(items) > 0; items = items[size:] {
		dst = appendItems(append(dst, separator), items[:size], dimensions[1:], convert)
		separator = ','
	}
	return append(dst, ']')
}

// value is one column of a row. The zero value is null.
type value struct {
	text []byte
	// isJSON is whether text has been converted already.
	isJSON bool
}

// layout makes the texts of events of a table's rows.
type layout struct {
	names []string
	// labels has the JSON that comes before each column's value.
	labels     [][]byte
	converters []converter
	// key has the indexes of the table's key columns. addsID is the table's.
	key    []int
	addsID bool
	// arena is memory that the next texts go to. It is never used again.
	arena []byte
}

// newLayout returns the layout of rows that have columns of some names and types. It returns nil if they lack the table's key.
func newLayout(ctx context.Context, conn *pgx.Conn, t *table, names []string, types []uint32) (*layout, error) {
	l := &layout{names: names, addsID: t.addsID}
	for i, name := range names {
		convert, err := converterOf(ctx, conn, types[i])
		if err != nil {
			return nil, err
		}
		l.converters = append(l.converters, convert)
		l.labels = append(l.labels, append(row.AppendText(nil, name), ':'))
	}
	for _, name := range t.key {
		i := slices.Index(names, name)
		if i < 0 {
			return nil, nil
		}
		l.key = append(l.key, i)
	}
	return l, nil
}

// put returns the event of a row.
func (l *layout) put(values []value) []byte {
	text := l.begin(values)
	for i := range values {
		text = l.appendField(text, i, values[i])
	}
	return l.end(text)
}

// retraction returns the text that retracts the event of a row, of which it needs only the key.
func (l *layout) retraction(values []value) []byte {
	text := l.begin(values)
	for _, i := range l.key {
		text = l.appendField(text, i, values[i])
	}
	return l.end(append(text, `"_op":"retract",`...))
}

// hasSameKey reports whether two rows have the same key.
func (l *layout) hasSameKey(a, b []value) bool {
	return !slices.ContainsFunc(l.key, func(i int) bool { return !bytes.Equal(a[i].text, b[i].text) })
}

// begin starts an object in the arena. Each of its members is followed by a comma.
func (l *layout) begin(values []value) []byte {
	const arenaBytes, usualRowBytes = 256 << 10, 4 << 10
	if cap(l.arena) < usualRowBytes {
		l.arena = make([]byte, 0, arenaBytes)
	}
	text := l.arena
	text = append(text, '{')
	if !l.addsID {
		return text
	}
	text = append(text, `"`+spec.RowID+`":`...)
	if len(l.key) == 1 {
		return append(l.appendValue(text, l.key[0], values[l.key[0]]), ',')
	}
	parts := make([]string, len(l.key))
	for place, i := range l.key {
		part := l.appendValue(nil, i, values[i])
		parts[place] = cmp.Or(envelope.TextOf(part), strings.Trim(string(part), `"`))
	}
	return append(row.AppendText(text, row.KeyOf(parts...).AppendJSON(nil)), ',')
}

func (l *layout) end(text []byte) []byte {
	text[len(text)-1] = '}'
	l.arena = text[len(text):]
	return slices.Clip(text)
}

func (l *layout) appendField(dst []byte, column int, v value) []byte {
	dst = append(dst, l.labels[column]...)
	return append(l.appendValue(dst, column, v), ',')
}

func (l *layout) appendValue(dst []byte, column int, v value) []byte {
	switch {
	case v.text == nil:
		return append(dst, "null"...)
	case v.isJSON:
		return append(dst, v.text...)
	}
	return l.converters[column](dst, v.text)
}
