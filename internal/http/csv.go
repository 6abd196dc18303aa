package http

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/cell"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// csvHeader names the key's fields, the row's own columns and the aggregates. A name
// that is taken gets "key." or "values." before it.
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

func appendCSVRow(dst []byte, r *row.Row) []byte {
	for _, part := range r.Key.Parts() {
		dst = append(cell.Append(dst, part), ',')
	}
	dst = append(instant.Append(append(instant.Append(dst, r.Start), ','), r.End), ',')
	dst = strconv.AppendInt(append(append(dst, r.Phase.String()...), ','), r.Count, 10)
	if _, ids := r.Key.Split(); ids != "" { // events differ in their fields, so those stay JSON
		dst = cell.Append(append(dst, ','), string(ids.AppendJSON(nil)))
		return append(cell.Append(append(dst, ','), string(r.Values)), '\n')
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(r.Values))
	for _, _ = dec.ReadToken(); dec.PeekKind() == '"'; {
		_, _ = dec.ReadToken() // the name; the values are our own, and valid
		value, _ := dec.ReadValue()
		if dst = append(dst, ','); value.Kind() != 'n' {
			dst = cell.Append(dst, literal(value))
		}
	}
	return append(dst, '\n')
}
