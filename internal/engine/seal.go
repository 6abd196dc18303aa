package engine

import (
	"slices"
	"sort"

	"github.com/errata-stream/errata/internal/engine/timeline"
)

// seal takes out of memory the events whose last window ends by a time.
func (e *Engine) seal(through int64) []Sealed {
	done := sort.Search(len(e.unsealed), func(i int) bool { return e.unsealed[i].End > through })
	sealed := make([]Sealed, 0, done)
	var entries []timeline.Entry
	for rows := range slices.Chunk(e.unsealed[:done], warmRun) {
		var keys [warmRun]*keyState
		var ends [warmRun]int
		for i, r := range rows {
			keys[i] = r.key
		}
		e.warmKeys(keys[:len(rows)])
		entries = entries[:0]
		for i, r := range rows {
			entries = r.key.events.RemoveBefore(e.source, entries, e.layout.sealsBefore(r.Span))
			ends[i] = len(entries)
			e.keys.dropIfEmpty(r.key)
		}
		members, start := e.release(entries), 0
		for i, r := range rows {
			if ends[i] > start {
				sealed, start = append(sealed, Sealed{Row: r.identity(), Events: members[start:ends[i]]}), ends[i]
			}
		}
	}
	if done == len(e.unsealed) {
		e.unsealed = reuse(e.unsealed)
	} else {
		clear(e.unsealed[:done])
		e.unsealed = e.unsealed[done:]
	}
	return sealed
}

// release frees events that have left their timelines, and returns where they are
// in the journal.
func (e *Engine) release(entries []timeline.Entry) []Member {
	members := make([]Member, 0, len(entries))
	for run := range slices.Chunk(entries, warmRun) {
		refs := e.scratchRefs[:0]
		for _, entry := range run {
			refs, members = append(refs, entry.Ref), append(members, Member{entry.Time, e.events.Get(entry.Ref).Seq()})
		}
		e.events.Drop(refs)
		e.scratchRefs = refs
	}
	return members
}
