package engine

import (
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/engine/window"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// sessionLayout makes rows of sessions. A key's sessions never overlap, and its
// live ones all come after its final ones.
type sessionLayout struct {
	*Engine
	sessions window.Sessions
}

func (s sessionLayout) slot(w row.Span) int64        { return w.Start }
func (s sessionLayout) causes(w row.Span) row.Span   { return s.sessions.Reaching(w) }
func (s sessionLayout) sealsBefore(w row.Span) int64 { return w.End }

// overlapping returns the live sessions that overlap an event's own span, which
// are at most two.
func (s sessionLayout) overlapping(k *keyState, own row.Span) (first, second *liveRow) {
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
	for from := own.End; from > own.Start; from = first.Start {
		r := k.rows.floor(from - 1).row
		if r == nil || r.End <= own.Start {
			break
		}
		first, second = r, first
	}
	return first, second
}

func (s sessionLayout) add(k *keyState, entry timeline.Entry) {
	own := s.sessions.Own(entry.Time)
	r, next := s.overlapping(k, own)
	if r == nil {
		r = s.newSession(k, own)
	}
	s.admit(r, &entry, 1)
	if next != nil {
		s.join(r, next)
	}
	s.moveStart(r, min(r.Start, own.Start))
	r.End = max(r.End, own.End)
	k.events.Insert(s.source, entry)
}

func (s sessionLayout) newSession(k *keyState, w row.Span) *liveRow {
	k.recent = nil // it may no longer be the last
	return s.newRow(k, w)
}

// join gives a touched session the events of the next.
func (s sessionLayout) join(r, next *liveRow) {
	s.touch(next)
	s.uniteCounted(r, next)
	r.End, r.merged = next.End, nil
	s.recount(r, next.count)
	s.recount(next, -next.count)
}

// split ends a touched session, and makes another of its events from a time on.
func (s sessionLayout) split(r *liveRow, end, from int64) {
	next := s.newSession(r.key, row.Span{Start: from, End: r.End})
	if len(r.counted) > 0 {
		s.poolOf(r).take(next)
	}
	r.End, r.merged = end, nil
	s.recount(next, int64(r.key.events.Count(s.source, next.Span)))
	s.recount(r, -next.count)
}

func (s sessionLayout) moveStart(r *liveRow, start int64) {
	if start != r.Start {
		r.key.rows.remove(r.Start)
		r.key.rows.add(start, r)
		r.Start = start
	}
}

func (s sessionLayout) remove(k *keyState, entry timeline.Entry) {
	r, _ := s.overlapping(k, s.sessions.Own(entry.Time))
	s.admit(r, &entry, -1)
	k.events.Remove(s.source, entry)
	previous, next := k.events.Around(s.source, entry.Time)
	switch earlier, later := previous.Time, next.Time; {
	case r.count == 0:
	case earlier < r.Start:
		s.moveStart(r, later)
	case later >= r.End:
		r.End = s.sessions.Own(earlier).End
	case later >= s.sessions.Own(earlier).End:
		s.split(r, s.sessions.Own(earlier).End, later)
	}
}

func (s sessionLayout) finalAt(key []byte, t int64, past History) (row.Span, bool, error) {
	own := s.sessions.Own(t)
	if k := s.keys.find(key); k != nil {
		if r, _ := s.overlapping(k, own); r != nil && r.Holds(t) {
			return row.Span{}, false, nil
		}
	}
	if t+s.spec.Window.Gap < s.state.ExpiredThrough { // it could join a session that is forgotten
		return own, true, nil
	}
	// An event before the end of a final session either joins it, or is in an
	// earlier one, which is final too.
	w, found, err := past.FinalAfter(row.Key(key), t)
	if !w.Overlaps(own) {
		w = own
	}
	return w, found, err
}

func (s sessionLayout) bornFinal(k *keyState, t int64) (row.Span, bool) {
	if r, _ := s.overlapping(k, s.sessions.Own(t)); r != nil && r.End <= s.horizon() {
		return r.Span, true
	}
	return row.Span{}, false
}

func (s sessionLayout) firstWithin(start int64) int64 { return start }

func (s sessionLayout) lastEnd(t int64) int64 { return s.sessions.Own(t).End }

func (s sessionLayout) keptFrom(through int64) int64 {
	return s.sessions.Reaching(row.Span{Start: through}).Start
}

func (s sessionLayout) retains(key []byte, t int64, past History) (bool, error) {
	if k := s.keys.find(key); k != nil {
		if r, _ := s.overlapping(k, s.sessions.Own(t)); r != nil && r.Holds(t) {
			return true, nil
		}
	}
	w, found, err := past.FinalAfter(row.Key(key), s.state.ExpiredThrough)
	return found && w.Start <= t, err
}
