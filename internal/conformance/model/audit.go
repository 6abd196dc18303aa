package model

import (
	"encoding/json"
	"slices"

	"github.com/errata-stream/errata/internal/conformance/wire"
)

// entry is an accepted change to an ID.
type entry struct {
	id string
	wire.EventChange
}

// EventHistory returns every accepted change to an ID, whatever retention has deleted,
// and whether the ID names an event now.
func (j *Job) EventHistory(id string) (history []wire.EventChange, exists bool) {
	for _, e := range j.journal {
		if e.id == id {
			history = append(history, e.EventChange)
		}
	}
	return history, j.events[id] != nil
}

// RowHistory returns the emitted changes to the rows that lie within a span, and whose
// keys start with its key.
func (j *Job) RowHistory(span wire.Window) []wire.Change {
	return slices.DeleteFunc(slices.Clone(j.changelog), func(c wire.Change) bool {
		r := c.After
		if r == nil {
			r = c.Before
		}
		return c.Version <= j.floor || r.Start < span.Start || r.End > span.End || !slices.Equal(r.Key[:len(span.Key)], span.Key)
	})
}

// keptMembers leaves out the items that have expired before their events.
func (j *Job) keptMembers() []*event {
	groups := j.groups()
	return slices.DeleteFunc(j.members(j.events), func(e *event) bool {
		return e.owner != nil && !slices.ContainsFunc(groups, func(g group) bool { return slices.Contains(g.events, e) })
	})
}

// Query returns a row, with no span or phase, for each group that has events.
func (j *Job) Query(q wire.Query) ([]wire.Row, error) {
	var as aggregates
	if err := json.Unmarshal([]byte(q.Aggregates), &as); err != nil {
		return nil, err
	}
	var groups []group
	for _, e := range slices.SortedFunc(slices.Values(j.keptMembers()), byTimeAndID) {
		if e.time < q.From || e.time >= q.To || !slices.Equal(e.key[:len(q.Key)], q.Key) {
			continue
		}
		var w wire.Window
		for _, field := range q.GroupBy {
			w.Key = append(w.Key, e.fields[field].text)
		}
		i, found := slices.BinarySearchFunc(groups, w, func(g group, w wire.Window) int { return rowOrder(g.Window, w) })
		if !found {
			groups = slices.Insert(groups, i, group{Window: w})
		}
		groups[i].events = append(groups[i].events, e)
	}
	var rows []wire.Row
	for _, g := range groups {
		rows = append(rows, as.row(g))
	}
	return rows, nil
}
