package engine

import (
	"slices"
	"sort"

	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// seal takes out of memory the events whose last window ends by a time.
func (e *Engine) seal(through int64) []Sealed {
	done := sort.Search(len(e.unsealed), func(i int) bool { return e.unsealed[i].End > through })
	sealed := make([]Sealed, 0, done)
	var members, rights []Member
	collect := func(entries []timeline.Entry) {
		for i := range entries {
			entry := &entries[i]
			members = append(members, Member{entry.Time, entry.Seq})
			if e.join != nil {
				rights = append(rights, rightOf(e.members.Get(entry.Ref)))
				e.members.Retire(entry.Ref, entry.Hash)
			} else {
				e.retire(entry)
			}
		}
	}
	for rows := range slices.Chunk(e.unsealed[:done], warmRun) {
		var keys [warmRun]*keyState
		for i, r := range rows {
			keys[i] = r.key
		}
		warmKeys(keys[:len(rows)])
		for _, r := range rows {
			before := e.layout.sealsBefore(r.Span)
			count := r.key.events.Count(e.source, row.Span{Start: instant.None, End: before})
			if count > cap(members) {
				members = make([]Member, 0, max(count, min(4*done, maxSharedMembers)))
			}
			r.key.events.RemoveBefore(e.source, before, collect)
			if count > 0 {
				sealed, members = append(sealed, Sealed{Row: r.identity(), Events: members, Rights: rights}), members[count:]
				rights = rights[len(rights):]
			}
			e.dropIfEmpty(r.key)
		}
	}
	e.members.Shrink()
	e.keys.byName.Shrink()
	if done == len(e.unsealed) {
		e.unsealed = reuse(e.unsealed)
	} else {
		clear(e.unsealed[:done])
		e.unsealed = e.unsealed[done:]
	}
	return sealed
}

// maxSharedMembers bounds a list of members that several rows have parts of.
const maxSharedMembers = 1 << 12

// retire lets go of an event that has left its timeline.
func (e *Engine) retire(entry *timeline.Entry) {
	e.events.Retire(entry.Ref, entry.Hash)
	e.seqs.Remove(entry.Seq)
}
