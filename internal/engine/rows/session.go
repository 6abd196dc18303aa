package rows

import (
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/engine/window"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// sessionLayout makes rows of sessions. A key's sessions never overlap, and its live ones all
// come after its locked ones.
type sessionLayout struct {
	job      *core.Job
	edit     *editor
	pools    *pools
	keys     *keyTable
	sessions window.Sessions
}

func (s *sessionLayout) causesFrom(w row.Span) int64  { return s.sessions.Reaching(w).Start }
func (s *sessionLayout) markTime(t int64) int64       { return t }
func (s *sessionLayout) sealsBefore(w row.Span) int64 { return w.End }

func (s *sessionLayout) reach(t int64) row.Span         { return s.sessions.Reaching(s.sessions.Own(t)) }
func (s *sessionLayout) startsBefore(t int64) int64     { return s.sessions.Own(t).End }
func (s *sessionLayout) connects(last, next int64) bool { return next < s.sessions.Own(last).End }
func (s *sessionLayout) inUseFrom(latest int64) int64   { return latest }

// overlapping returns the live sessions that overlap a member's own span, which are at most two.
func (s *sessionLayout) overlapping(k *key, own row.Span) (first, second *liveRow) {
	if k.recent == nil || k.recent.count == 0 {
		k.recent = k.rows.floor(instant.Never).row
	}
	last := k.recent
	if last == nil || last.End <= own.Start {
		return nil, nil
	}
	if last.Start <= own.Start {
		return last, nil
	}
	for before := own.End; before > own.Start; before = first.Start {
		r := k.rows.floor(before - 1).row
		if r == nil || r.End <= own.Start {
			break
		}
		second = first
		first = r
	}
	return first, second
}

func (s *sessionLayout) add(k *key, member timeline.Entry) {
	own := s.sessions.Own(member.Time)
	r, next := s.overlapping(k, own)
	if r == nil {
		r = s.create(k, own)
	}
	s.edit.add(r, &member)
	if next != nil {
		s.merge(r, next)
	}
	s.moveStart(r, min(r.Start, own.Start))
	r.End = max(r.End, own.End)
	k.members.Insert(s.edit.source, member)
}

func (s *sessionLayout) remove(k *key, member timeline.Entry) {
	r, _ := s.overlapping(k, s.sessions.Own(member.Time))
	s.edit.remove(r, &member)
	k.members.Remove(s.edit.source, member)
	if r.count == 0 {
		return
	}
	earlier, later, known := k.cold.Around(member.Time)
	if !known { // The member was within a part, and a part is connected without it.
		return
	}
	hotEarlier, hotLater := k.members.Around(s.edit.source, member.Time)
	earlier = max(earlier, hotEarlier.Time)
	later = min(later, hotLater.Time)
	switch {
	case earlier < r.Start: // The member was the session's first.
		s.moveStart(r, later)
	case later >= r.End: // The member was the session's last.
		r.End = s.sessions.Own(earlier).End
	case later >= s.sessions.Own(earlier).End: // The member bridged a gap.
		s.split(r, s.sessions.Own(earlier).End, later)
	}
}

func (s *sessionLayout) create(k *key, w row.Span) *liveRow {
	k.recent = nil // That session may no longer be the last.
	return s.edit.create(k, w)
}

// merge gives a session the members of the next one.
func (s *sessionLayout) merge(r, next *liveRow) {
	s.edit.touch(next)
	s.pools.unite(r, next)
	r.End = next.End
	r.merged = nil
	s.edit.recount(r, next.count)
	s.edit.recount(next, -next.count)
}

// split ends a touched session, and makes another of its members from a time on.
func (s *sessionLayout) split(r *liveRow, end, from int64) {
	next := s.create(r.key, row.Span{Start: from, End: r.End})
	if len(r.counted) > 0 {
		s.pools.of(r).take(next)
	}
	r.End = end
	r.merged = nil
	s.edit.recount(next, s.edit.values.trueCount(next))
	s.edit.recount(r, -next.count)
}

func (s *sessionLayout) moveStart(r *liveRow, start int64) {
	if start != r.Start {
		r.key.rows.remove(r.Start)
		r.key.rows.add(start, r)
		r.Start = start
	}
}

// firstReached returns the first of a key's live sessions that a member at a time is in or would join, or nil.
func (s *sessionLayout) firstReached(name []byte, t int64) *liveRow {
	k := s.keys.Find(name)
	if k == nil {
		return nil
	}
	r, _ := s.overlapping(k, s.sessions.Own(t))
	return r
}

// isInLiveSession reports whether a time is within one of a key's live sessions.
func (s *sessionLayout) isInLiveSession(name []byte, t int64) bool {
	r := s.firstReached(name, t)
	return r != nil && r.Holds(t)
}

func (s *sessionLayout) finalAt(name []byte, t int64, lookup *facts.Lookup) (row.Span, bool) {
	if r := s.firstReached(name, t); r != nil && r.phase == row.Final && !s.job.IsRestating {
		return r.Span, true
	}
	if !lookup.Exhaustive && s.isInLiveSession(name, t) {
		return row.Span{}, false
	}
	own := s.sessions.Own(t)
	if t+s.job.Spec.Window.Gap < s.job.State.ExpiredThrough { // It could join a session that has been deleted.
		return own, true
	}
	// A member before the end of a locked session either joins that session, or is in an earlier
	// one, which is locked too.
	w, found := lookup.FinalAfter(row.Key(name), t)
	if !w.Overlaps(own) {
		w = own
	}
	return w, found
}

func (s *sessionLayout) bornFinal(k *key, t int64) (row.Span, bool) {
	if r, _ := s.overlapping(k, s.sessions.Own(t)); r != nil && r.End <= s.job.LateThrough() {
		return r.Span, true
	}
	return row.Span{}, false
}

func (s *sessionLayout) retains(name []byte, t int64, lookup *facts.Lookup) bool {
	if !lookup.Exhaustive && s.isInLiveSession(name, t) {
		return true
	}
	w, found := lookup.FinalAfter(row.Key(name), s.job.State.ExpiredThrough)
	return found && w.Start <= t
}
