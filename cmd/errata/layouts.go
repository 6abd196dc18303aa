package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/errata-stream/errata/client"
	"github.com/errata-stream/errata/internal/spec"
)

// distinct puts a prefix before each name that is taken, as the server's CSV does.
func distinct(prefix string, names, taken []string) (free []string) {
	for _, name := range names {
		for slices.Contains(taken, name) || slices.Contains(free, name) {
			name = prefix + name
		}
		free = append(free, name)
	}
	return free
}

func aggregateNames(aggregates []spec.Aggregate) (names []string) {
	for _, a := range aggregates {
		names = append(names, a.Name)
	}
	return names
}

// valueCells gives text without its quotes, null as nothing, and the rest as JSON.
func valueCells(values json.RawMessage, names []string) []string {
	var byName map[string]json.RawMessage
	_ = json.Unmarshal(values, &byName) // A row's values are always an object.
	cells := make([]string, len(names))
	for i, name := range names {
		if json.Unmarshal(byName[name], &cells[i]) != nil {
			cells[i] = string(byName[name])
		}
	}
	return cells
}

// rowLayout has the columns of the server's CSV. No column gets one of the names in beside.
func rowLayout(job *spec.Spec, beside ...string) layout[client.Row] {
	own := []string{"start", "end", "phase", "count"}
	names := aggregateNames(job.Aggregates)
	header := append(distinct("key.", job.KeyFields(), slices.Concat(own, beside)), own...)
	windowless := job.Window.Type == spec.NoWindow
	if windowless {
		header = append(header, distinct("row.", []string{"ids", "values"}, header)...)
	}
	header = append(header, distinct("values.", names, slices.Concat(header, beside))...)
	return layout[client.Row]{header, func(r client.Row) []string {
		cells := slices.Concat(r.Key, []string{r.Start.String(), r.End.String(), string(r.Phase), fmt.Sprint(r.Count)})
		if windowless {
			return append(cells, jsonText(r.IDs), string(r.Values))
		}
		return append(cells, valueCells(r.Values, names)...)
	}}
}

// changeLayout shows the row after a change, or the one that it deleted.
func changeLayout(job *spec.Spec) layout[client.Change] {
	row := rowLayout(job, "version", "op", "cause")
	return layout[client.Change]{slices.Concat([]string{"version", "op"}, row.header, []string{"cause"}), func(c client.Change) []string {
		return slices.Concat([]string{fmt.Sprint(c.Version), string(c.Op)}, row.cells(*cmp.Or(c.After, c.Before)), []string{strings.Join(c.Cause, " ")})
	}}
}

func timeCell(t *client.Time) string {
	if t == nil {
		return ""
	}
	return t.String()
}

func texts(values ...any) []string {
	cells := make([]string, len(values))
	for i, value := range values {
		cells[i] = fmt.Sprint(value)
	}
	return cells
}

var receiptLayout = layout[*client.Receipt]{
	[]string{"version", "watermark", "inserted", "replaced", "retracted", "unchanged", "filtered", "refused", "duplicate"},
	func(r *client.Receipt) []string {
		return texts(r.Version, timeCell(r.Watermark), r.Inserted, r.Replaced, r.Retracted, r.Unchanged, r.Filtered, r.Refused, r.Duplicate)
	},
}
