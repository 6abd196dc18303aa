package engine

import (
	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/index"
	"github.com/errata-stream/errata/internal/engine/prefetch"
	"github.com/errata-stream/errata/internal/event"
)

// A large job's time goes mostly to waiting for memory: each event is in a new part
// of the ID table, and has another key. So before a run of items is worked on, short
// passes ask for what each will need, one pointer deeper in each pass.

// warmRun is how many items are warmed at a time: few enough to stay in the cache.
const (
	warmRun      = 64
	maxWarmLinks = 16
)

// hint is what warming found out about a line.
type hint struct {
	idHash index.Hash
	key    *keyState // very likely the line's; or nil
}

// warmLines prepares for the first run of some lines.
func (e *Engine) warmLines(lines []event.Line, hints *[warmRun]hint) {
	for i := warmRun; i < min(len(lines), 2*warmRun); i++ {
		prefetch.Ends(lines[i].ID)
		prefetch.Ends(lines[i].Key)
	}
	lines = lines[:min(len(lines), warmRun)]
	var keyHashes [warmRun]index.Hash
	for i := range lines {
		hints[i].idHash, keyHashes[i] = index.HashOf(lines[i].ID), index.HashOf(lines[i].Key)
		e.events.PrefetchID(hints[i].idHash)
	}
	if e.join != nil {
		e.join.warm(keyHashes[:len(lines)])
		return
	}
	for _, hash := range keyHashes[:len(lines)] {
		e.keys.byName.Prefetch(hash)
	}
	for i := range lines {
		hints[i].key = e.keys.guess(keyHashes[i])
		hints[i].key.prefetch()
	}
	olds, rows := make([]active.Ref, 0, warmRun), make([]*liveRow, 0, warmRun)
	for i, h := range hints[:len(lines)] {
		if old := e.events.Guess(h.idHash); old != 0 {
			olds = append(olds, old)
			e.events.Prefetch(old)
		}
		if h.key == nil {
			continue
		}
		h.key.events.PrefetchInsert()
		if e.lazy && lines[i].Time >= h.key.missing.Start {
			prefetch.Ends(h.key.rows.few)
		} else if !e.lazy && h.key.recent != nil {
			rows = append(rows, h.key.recent)
			prefetch.Line(h.key.recent)
		}
	}
	var keys [warmRun]*keyState
	for i, old := range olds {
		keys[i] = e.keyOf(e.events.Get(old))
	}
	warmKeys(keys[:len(olds)])
	warmChains(rows)
}

// warmChains follows the rows of overlapping windows, one link further in each pass.
func warmChains(rows []*liveRow) {
	for pass := 0; pass < maxWarmLinks && len(rows) > 0; pass++ {
		further := rows[:0]
		for _, r := range rows {
			if r.next != nil {
				further = append(further, r.next)
				prefetch.Line(r.next)
			}
		}
		rows = further
	}
}

// prefetch asks for what adding an event needs. k may be nil.
func (k *keyState) prefetch() {
	if k != nil {
		prefetch.Line(&k.name)
		prefetch.Line(&k.rows)
		prefetch.Line(&k.events)
	}
}

// warmKeys prepares for reading the keys' events and rows.
func warmKeys(keys []*keyState) {
	for _, k := range keys {
		k.prefetch()
		prefetch.Line(&k.marksTo)
	}
	for _, k := range keys {
		k.events.Prefetch()
		prefetch.Ends(k.rows.few)
	}
}

// warmRows prepares for working out the results of rows.
func (e *Engine) warmRows(diffs []difference) {
	var keys [warmRun]*keyState
	unfolded := keys[:0]
	for _, d := range diffs {
		if d.after != nil {
			prefetch.Line(d.after.row)
			prefetch.Line(&d.after.row.result)
		}
	}
	for _, d := range diffs {
		if d.after != nil && !d.after.row.fresh {
			unfolded = append(unfolded, d.key)
		}
	}
	warmKeys(unfolded)
	for _, d := range diffs {
		if d.after != nil && !d.after.row.fresh && d.after.row.merged == nil {
			d.key.events.PrefetchEvents(e.source, d.Span)
		}
	}
}

// warmTouched prepares for settling rows.
func warmTouched(rows []touched) {
	for _, t := range rows {
		prefetch.Line(t.row)
		prefetch.Line(&t.row.result)
	}
	for _, t := range rows {
		prefetch.Line(&t.row.key.name)
		prefetch.Line(&t.row.key.rows)
	}
	for _, t := range rows {
		prefetch.Ends(t.row.key.rows.few)
	}
}

// warm prepares for adding events to the keys behind some hashes.
func (j *joiner) warm(hashes []index.Hash) {
	for _, hash := range hashes {
		j.keys.byName.Prefetch(hash)
	}
	keys := make([]*joinKey, 0, warmRun)
	for _, hash := range hashes {
		if k := j.keys.guess(hash); k != nil {
			keys = append(keys, k)
		}
	}
	warmJoinKeys(keys)
}

func warmJoinKeys(keys []*joinKey) {
	for _, k := range keys {
		prefetch.All(k)
	}
	for _, k := range keys {
		k.lefts.Prefetch()
		k.rights.Prefetch()
	}
}
