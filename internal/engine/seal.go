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
		warmKeys(keys[:len(rows)])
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
	members := make([]Member, len(entries))
	for i := -warmRun; i < len(entries); i++ {
		if ahead := i + warmRun; ahead < len(entries) {
			e.events.Prefetch(entries[ahead].Ref)
			e.events.PrefetchID(entries[ahead].Hash)
		}
		if i >= 0 {
			entry := entries[i]
			members[i] = Member{entry.Time, e.events.Get(entry.Ref).Seq()}
			e.events.Unindex(entry.Ref, entry.Hash)
			e.events.Free(entry.Ref)
		}
	}
	return members
}
