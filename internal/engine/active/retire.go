package active

import "github.com/errata-stream/errata/internal/engine/index"

// A window's events all leave at once, and taking each out of the ID table is a wait for
// memory. So they only stop counting then, and are cleared away as new ones come.

const (
	retiredPerGroup = 256
	// clearingPace is how many events are cleared away for each that is stored.
	clearingPace = 2
)

// tableEntry is what the ID table has of an event.
type tableEntry struct {
	ref  Ref
	hash index.Hash
}

// retiredQueue is a queue of retired events.
type retiredQueue struct {
	groups [][]tableEntry
	count  int
	// owed is how many events are due to be cleared away.
	owed int
}

// Retire is Unindex and Free, for many events at a time. Call Shrink after the last.
func (s *Set) Retire(ref Ref, hash index.Hash) {
	if s.cancelDeferral(ref) {
		s.Free(ref)
		return
	}
	s.slab.retire(ref)
	q := &s.retired
	if n := len(q.groups); n == 0 || len(q.groups[n-1]) == retiredPerGroup {
		q.groups = append(q.groups, make([]tableEntry, 0, min(max(q.count, 4), retiredPerGroup)))
	}
	last := &q.groups[len(q.groups)-1]
	*last = append(*last, tableEntry{ref, hash})
	q.count++
}

// keepPace comes with each event that is stored, and clears a group away when one is due.
func (s *Set) keepPace() {
	if q := &s.retired; q.count > 0 {
		q.owed += clearingPace
		if q.owed >= len(q.groups[0]) {
			s.clearGroup()
		}
	}
}

func (s *Set) clearGroup() {
	q := &s.retired
	group := q.groups[0]
	for _, l := range group {
		s.byID.Prefetch(l.hash)
	}
	for _, l := range group {
		s.byID.Remove(l.hash, uint32(l.ref))
		s.slab.release(l.ref)
	}
	q.groups[0] = nil
	q.groups = q.groups[1:]
	q.count -= len(group)
	q.owed = 0
}

// ClearAway is Shrink, but leaves no event to clear away later.
func (s *Set) ClearAway() {
	for s.retired.count > 0 {
		s.clearGroup()
	}
	s.byID.Shrink()
}

// Shrink gives memory back after many events have gone. Those that are left to clear away
// later take at most half the room of those that stay.
func (s *Set) Shrink() {
	for s.slab.retiredBytes > s.slab.bytes/2 || s.retired.count > s.Len()/2 {
		s.clearGroup()
	}
	s.byID.Shrink()
}
