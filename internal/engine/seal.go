package engine

import (
	"github.com/errata-stream/errata/internal/engine/timeline"
)

// seal takes out of memory the events whose last window ends by a time.
func (e *Engine) seal(through int64) []Sealed {
	const membersPerAlloc = 4096
	var sealed []Sealed
	var entries []timeline.Entry
	var members []Member
	done := 0
	for _, r := range e.unsealed {
		if r.End > through {
			break
		}
		done++
		if entries = r.key.events.RemoveBefore(entries[:0], e.layout.sealsBefore(r.Span)); len(entries) == 0 {
			continue
		}
		if len(entries) > cap(members) {
			members = make([]Member, 0, max(len(entries), min(membersPerAlloc, len(e.unsealed))))
		}
		for _, entry := range entries {
			members = append(members, Member{Time: entry.Time, Seq: e.events.Get(entry.Ref).Seq()})
			e.events.Unindex(entry.Ref)
			e.events.Free(entry.Ref)
		}
		sealed, members = append(sealed, Sealed{Row: r.Identity, Events: members}), members[len(members):]
		e.keys.dropIfEmpty(r.key)
	}
	if done == len(e.unsealed) {
		e.unsealed = reuse(e.unsealed)
	} else {
		clear(e.unsealed[:done])
		e.unsealed = e.unsealed[done:]
	}
	return sealed
}
