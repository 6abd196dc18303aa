package active

import "github.com/errata-stream/errata/internal/engine/index"

// A window's events all leave at once, and taking each out of the ID table is a wait for
// memory. So they only stop counting then, and are cleared away as new ones come.

const (
	leaversPerGroup = 256
	// clearingPace is how many events are cleared away for each that is stored.
	clearingPace = 2
)

type leaver struct {
	ref  Ref
	hash index.Hash
}

// leavers is a queue of retired events.
type leavers struct {
	groups [][]leaver
	count  int
	owed   int
}

// Retire is Unindex and Free, for many events at a time. Call Shrink after the last.
func (s *Set) Retire(ref Ref, hash index.Hash) {
	s.slab.retire(ref)
	q := &s.leaving
	if n := len(q.groups); n == 0 || len(q.groups[n-1]) == leaversPerGroup {
		q.groups = append(q.groups, make([]leaver, 0, min(max(q.count, 4), leaversPerGroup)))
	}
	last := &q.groups[len(q.groups)-1]
	*last, q.count = append(*last, leaver{ref, hash}), q.count+1
}

func (s *Set) keepPace() {
	if q := &s.leaving; q.count > 0 {
		q.owed += clearingPace
		if q.owed >= len(q.groups[0]) {
			s.clearGroup()
		}
	}
}

func (s *Set) clearGroup() {
	q := &s.leaving
	group := q.groups[0]
	for _, l := range group {
		s.byID.Prefetch(l.hash)
	}
	for _, l := range group {
		s.Unindex(l.ref, l.hash)
		s.slab.release(l.ref)
	}
	q.groups[0] = nil
	q.groups, q.count, q.owed = q.groups[1:], q.count-len(group), 0
}

// Shrink gives memory back after many events have gone. Those that are left to clear away
// later take at most half the room of those that stay.
func (s *Set) Shrink() {
	for s.slab.retiredBytes > s.slab.bytes/2 || s.leaving.count > s.Len()/2 {
		s.clearGroup()
	}
	s.byID.Shrink()
}
