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
	// Searches count as frequent until eventsPerSearch events have come without one.
	eventsPerSearch = 1 << 20
)

// deferral is what a Set knows of the events that its ID table lacks. Their pages mark them.
type deferral struct {
	count int
	// pages has a bit for each page that may have any.
	pages []uint64
	// frequentFor is how many more events may come while searches still count as frequent.
	frequentFor int
}

// IndexLazily is Index for an event that is unlikely to be looked for soon.
func (s *Set) IndexLazily(ref Ref, hash index.Hash) {
	d := &s.deferral
	d.frequentFor--
	if d.count == maxDeferred {
		s.Index(ref, hash)
		return
	}
	page := int(ref >> slotBits)
	for page/64 >= len(d.pages) {
		d.pages = append(d.pages, 0)
	}
	d.pages[page/64] |= 1 << (page % 64)
	d.count++
	s.slab.pages[page].deferred.set(ref)
}

// PrepareSearch does the work that is left to the next search, if searches are frequent.
func (s *Set) PrepareSearch() {
	if s.deferral.frequentFor > 0 && s.deferral.count > 0 {
		s.indexDeferred()
	}
}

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
	s.deferral.frequentFor = eventsPerSearch
	s.PrepareSearch()
}

func (s *Set) indexDeferred() {
	d := &s.deferral
	s.byID.Reserve(d.count)
	for word, pages := range d.pages {
		for ; pages != 0; pages &= pages - 1 {
			s.indexPage(64*word + bits.TrailingZeros64(pages))
		}
	}
	clear(d.pages)
	d.count = 0
}

func (s *Set) indexPage(number int) {
	p := &s.slab.pages[number]
	var entries [64]tableEntry
	for word, deferred := range p.deferred {
		count := 0
		for ; deferred != 0; deferred &= deferred - 1 {
			slot := 64*word + bits.TrailingZeros64(deferred)
			entries[count] = tableEntry{Ref(number<<slotBits | slot), Event(p.slot(int32(slot))).Hash()}
			s.byID.Prefetch(entries[count].hash)
			count++
		}
		for _, e := range entries[:count] {
			s.Index(e.ref, e.hash)
		}
	}
	p.deferred = slotSet{}
}
