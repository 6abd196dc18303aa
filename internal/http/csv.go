package http

import (
	"bytes"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/cell"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// csvHeader names the key's fields, the row's own columns and the aggregates. A name that is
// taken gets a prefix such as "key." or "values.".
func csvHeader(job *spec.Spec) []byte {
	own := []string{"start", "end", "phase", "count"}
	var names []string
	add := func(prefix, name string) {
		for slices.Contains(own, name) || slices.Contains(names, name) {
			name = prefix + name
		}
		names = append(names, name)
	}
	for _, field := range job.KeyFields() {
		add("key.", field)
	}
	names = append(names, own...)
	if job.Window.Type == spec.NoWindow {
		add("row.", "ids")
		add("row.", "values")
	}
	for _, a := range job.Aggregates {
		add("values.", a.Name)
	}
	var line []byte
	for _, name := range names {
		line = append(cell.Append(line, name), ',')
	}
	return append(line[:len(line)-1], '\n')
}

// appendCSVRow appends a row as one line, with the columns of csvHeader.
func appendCSVRow(dst []byte, r *row.Row, zone *time.Location) []byte {
	for _, part := range r.Key.Parts() {
		dst = append(cell.Append(dst, part), ',')
	}
	dst = append(instant.AppendIn(dst, r.Start, zone), ',')
	dst = append(instant.AppendIn(dst, r.End, zone), ',')
	dst = append(dst, r.Phase.String()...)
	dst = strconv.AppendInt(append(dst, ','), r.Count, 10)
	_, ids := r.Key.Split()
	if ids == "" {
		return append(appendValueCells(dst, r.Values), '\n')
	}
	// The job has no window. Its events differ in their fields, so those stay JSON in one cell.
	dst = cell.Append(append(dst, ','), string(ids.AppendJSON(nil)))
	dst = cell.Append(append(dst, ','), string(r.Values))
	return append(dst, '\n')
}

// appendValueCells appends a comma and a cell for each of a row's values. A null is an empty
// cell. The engine wrote the values, so they are a valid object.
func appendValueCells(dst, values []byte) []byte {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(values))
	_, _ = decoder.ReadToken() // This is the opening brace.
	for decoder.PeekKind() == '"' {
		_, _ = decoder.ReadToken() // This is the name.
		value, _ := decoder.ReadValue()
		dst = append(dst, ',')
		if value.Kind() != 'n' {
			dst = cell.Append(dst, literal(value))
		}
	}
	return dst
}
