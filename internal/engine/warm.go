package engine

import (
	"github.com/errata-stream/errata/internal/event"
)

// A large job's time goes mostly to waiting for memory: each event is in a new part
// of the ID table, and of its key's tree. Loads that do not depend on each other
// overlap, so before a run of items is worked on, a short loop reads what each will
// need. This only fills the cache: leaving it out changes no result.

// warmRun is how many items are warmed at a time: few enough to stay in the cache.
const (
	warmRun      = 128
	maxWarmLinks = 16
)

// warmLines also notes the lines' keys, where they exist.
func (e *Engine) warmLines(lines []event.Line, keys *[warmRun]*keyState) {
	var ids [warmRun][]byte
	for i := range lines {
		ids[i], keys[i] = lines[i].ID, e.keys.find(lines[i].Key)
	}
	e.events.WarmIDs(ids[:len(lines)])
	rows := make([]*liveRow, 0, warmRun)
	for _, k := range keys[:len(lines)] {
		if k == nil {
			continue
		} else if e.warmed += int64(k.number) + int64(k.events.Len()); k.recent != nil && !e.lazy {
			rows = append(rows, k.recent)
		}
	}
	// Overlapping windows are chained, and each pass goes one link further.
	for pass := 0; pass < maxWarmLinks && len(rows) > 0; pass++ {
		further := rows[:0]
		for _, r := range rows {
			if next := r.next; next != nil {
				further = append(further, next)
			}
		}
		rows = further
	}
}

func (e *Engine) warmKeys(keys []*keyState) {
	for _, k := range keys {
		if k != nil {
			e.warmed += int64(k.events.Len()) + int64(k.number) + int64(k.prefix)
		}
	}
	for _, k := range keys {
		if k != nil {
			if e.warmed += k.events.WarmEnds(); len(k.rows.few) > 0 {
				e.warmed += k.rows.few[0].slot
			}
		}
	}
}

// warmRows prepares for working out the results of rows.
func (e *Engine) warmRows(diffs []difference) {
	var keys [warmRun]*keyState
	for i, d := range diffs {
		if keys[i] = d.key; d.after != nil {
			e.warmed += d.after.row.count
		}
	}
	e.warmKeys(keys[:len(diffs)])
	e.scratchRefs = e.scratchRefs[:0]
	for _, d := range diffs {
		if d.after != nil && !d.after.row.fresh && d.after.row.merged == nil {
			e.scratchRefs = d.key.events.AppendUnfolded(e.source, e.scratchRefs, d.Span)
		}
	}
	e.events.Warm(e.scratchRefs)
}
