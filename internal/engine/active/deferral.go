package active

import (
	"math/bits"

	"github.com/errata-stream/errata/internal/engine/index"
)

// Most events are never looked for by their IDs, and entering one in the ID table and taking it out
// again are two waits for memory. So an event's entry may be deferred until the next search.

const (
	// maxDeferred bounds the work that is left to a search.
	maxDeferred = 1 << 22
	// eagerEvents is how many events are entered at once after a search, since more searches are likely.
	eagerEvents = 1 << 20
)

// deferral is what a Set knows of the events that its ID table lacks. Their pages mark them.
type deferral struct {
	count int
	// firstPage and endPage bound the indexes of the pages that have any.
	firstPage, endPage int
	// eager is how many more events are entered at once.
	eager int
}

// IndexLazily is Index for an event that is unlikely to be looked for.
func (s *Set) IndexLazily(ref Ref, hash index.Hash) {
	d := &s.deferral
	if d.eager > 0 || d.count == maxDeferred {
		d.eager--
		s.Index(ref, hash)
		return
	}
	page := int(ref >> slotBits)
	if d.count == 0 {
		d.firstPage = page
		d.endPage = page
	}
	d.firstPage = min(d.firstPage, page)
	d.endPage = max(d.endPage, page+1)
	d.count++
	s.slab.pages[page].deferred.set(ref)
}

// DefersIndexing reports whether IndexLazily would leave the ID table alone.
func (s *Set) DefersIndexing() bool { return s.deferral.eager <= 0 && s.deferral.count < maxDeferred }

// cancelDeferral reports whether an event's entry was deferred, and if so it is never made.
func (s *Set) cancelDeferral(ref Ref) bool {
	deferred := &s.slab.pages[ref>>slotBits].deferred
	if !deferred.has(ref) {
		return false
	}
	deferred.clear(ref)
	s.deferral.count--
	return true
}

// beginSearch completes the ID table.
func (s *Set) beginSearch() {
	s.deferral.eager = eagerEvents
	if s.deferral.count > 0 {
		s.indexDeferred()
	}
}

func (s *Set) indexDeferred() {
	d := &s.deferral
	s.byID.Reserve(d.count)
	entries := make([]tableEntry, 0, pageSlots)
	for number := d.firstPage; number < d.endPage; number++ {
		p := &s.slab.pages[number]
		entries = entries[:0]
		for word, deferred := range p.deferred {
			for ; deferred != 0; deferred &= deferred - 1 {
				slot := 64*word + bits.TrailingZeros64(deferred)
				hash := Event(p.slot(int32(slot))).Hash()
				s.byID.Prefetch(hash)
				entries = append(entries, tableEntry{Ref(number<<slotBits | slot), hash})
			}
		}
		p.deferred = slotSet{}
		for _, e := range entries {
			s.Index(e.ref, e.hash)
		}
	}
	d.count = 0
}
