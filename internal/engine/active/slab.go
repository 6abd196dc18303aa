package active

import (
	"math"
	"math/bits"
	"slices"

	"github.com/errata-stream/errata/internal/engine/prefetch"
)

// Ref names a record for as long as it is allocated. The zero Ref names none.
type Ref uint32

const (
	slotBits  = 9
	pageSlots = 1 << slotBits
	maxPages  = 1 << (32 - slotBits)

	// A size class starts with small pages, so that a small job stays small.
	firstPageSlots = 16
	maxPageBytes   = 256 << 10
)

// slab allocates records in pages of bytes, which the collector does not scan.
// A page holds one size class. Empty pages are given back, but for a few spares.
type slab struct {
	// pages is indexed by a Ref's high bits. The first is not used, so that no Ref is 0.
	pages   []page
	unused  []uint32
	classes map[int32]*class
	recent  *class
	// bytes is the size of the slots in use, less the retired ones.
	bytes        int64
	retiredBytes int64
}

type page struct {
	data  []byte
	class *class
	// size is that of one slot.
	size  int32
	used  int32
	taken slotSet
	// retired has the taken slots that no longer count, and deferred those that the ID table lacks.
	retired, deferred slotSet
	// roomyPos is the page's position in class.roomy, or notRoomy.
	roomyPos int32
}

const notRoomy = -1

// slotSet has a bit for each slot of a page. Its methods take a record of that page.
type slotSet [pageSlots / 64]uint64

func (s *slotSet) set(ref Ref)      { s[ref%pageSlots/64] |= 1 << (ref % 64) }
func (s *slotSet) clear(ref Ref)    { s[ref%pageSlots/64] &^= 1 << (ref % 64) }
func (s *slotSet) has(ref Ref) bool { return s[ref%pageSlots/64]&(1<<(ref%64)) != 0 }

type class struct {
	size int32
	// slots counts the slots of all the class's pages.
	slots int
	// roomy is the pages that slots are taken from. A page that was full joins them once a quarter of it is
	// free, so that the slots of a batch lie close together.
	roomy []uint32
	// spare is the memory of emptied pages.
	spare [][]byte
	// lastPage and lastWord say where the last slot was taken.
	lastPage uint32
	lastWord int
}

// classSize rounds up to 8 bytes, and to at most an eighth more for large sizes.
func classSize(size int) int32 {
	step := max(8, 1<<bits.Len(uint(size))>>4)
	return int32((size + step - 1) &^ (step - 1))
}

func (p *page) slot(i int32) []byte { return p.data[i*p.size : (i+1)*p.size] }

func (p *page) full() bool { return int(p.used*p.size) == len(p.data) }

func (s *slab) get(ref Ref) []byte { return s.pages[ref>>slotBits].slot(int32(ref % pageSlots)) }

func (s *slab) classOf(size int32) *class {
	if s.recent == nil || s.recent.size != size {
		if s.classes[size] == nil {
			s.classes[size] = &class{size: size}
		}
		s.recent = s.classes[size]
	}
	return s.recent
}

func (s *slab) alloc(size int) (Ref, []byte) {
	c := s.classOf(classSize(size))
	if len(c.roomy) == 0 {
		s.addPage(c)
	}
	index := c.roomy[len(c.roomy)-1]
	p := &s.pages[index]
	word := 0
	for p.taken[word] == math.MaxUint64 {
		word++
	}
	slot := int32(64*word + bits.TrailingZeros64(^p.taken[word]))
	s.bytes += int64(p.size)
	p.taken[word] |= 1 << (slot % 64)
	p.used++
	if p.full() {
		c.roomy = c.roomy[:len(c.roomy)-1]
		p.roomyPos = notRoomy
	}
	c.prefetchAround(p, index, word)
	return Ref(index<<slotBits | uint32(slot)), p.slot(slot)
}

// prefetchAround follows the taking of a slot in some word of a page's bits. Slots are taken in order, so
// it prefetches the free ones of the next word.
func (c *class) prefetchAround(p *page, index uint32, word int) {
	if index != c.lastPage || word != c.lastWord {
		if index != c.lastPage {
			p.prefetchFree(word)
		}
		p.prefetchFree(word + 1)
		c.lastPage = index
		c.lastWord = word
	}
}

func (p *page) prefetchFree(word int) {
	if word == len(p.taken) {
		return
	}
	for free := ^p.taken[word]; free != 0; free &= free - 1 {
		if end := (64*word + bits.TrailingZeros64(free) + 1) * int(p.size); end <= len(p.data) {
			prefetch.Ends(p.data[end-int(p.size) : end])
		}
	}
}

func (s *slab) addPage(c *class) {
	slots := max(1, min(max(c.slots, firstPageSlots), pageSlots, maxPageBytes/int(c.size)))
	index := uint32(len(s.pages))
	if n := len(s.unused); n > 0 {
		index = s.unused[n-1]
		s.unused = s.unused[:n-1]
	} else if index == maxPages {
		panic("active: too many active events")
	} else {
		s.pages = append(s.pages, page{})
	}
	var data []byte
	if n := len(c.spare); n > 0 {
		data = c.spare[n-1]
		c.spare = slices.Delete(c.spare, n-1, n)
	} else {
		data = make([]byte, slots*int(c.size))
	}
	s.pages[index] = page{data: data, class: c, size: c.size}
	c.slots += len(data) / int(c.size)
	s.markRoomy(index)
}

func (s *slab) markRoomy(index uint32) {
	p := &s.pages[index]
	p.roomyPos = int32(len(p.class.roomy))
	p.class.roomy = append(p.class.roomy, index)
}

// retire stops counting a record, ahead of its release.
func (s *slab) retire(ref Ref) {
	p := &s.pages[ref>>slotBits]
	p.retired.set(ref)
	s.bytes -= int64(p.size)
	s.retiredBytes += int64(p.size)
}

func (s *slab) isRetired(ref Ref) bool { return s.pages[ref>>slotBits].retired.has(ref) }

// release frees the slot of a retired record.
func (s *slab) release(ref Ref) {
	index := uint32(ref >> slotBits)
	p := &s.pages[index]
	s.retiredBytes -= int64(p.size)
	p.taken.clear(ref)
	p.retired.clear(ref)
	p.used--
	if p.roomyPos == notRoomy && int(p.used*p.size) <= len(p.data)/4*3 {
		s.markRoomy(index)
	}
	if p.used > 0 {
		return
	}
	c := p.class
	last := c.roomy[len(c.roomy)-1]
	c.roomy[p.roomyPos] = last
	s.pages[last].roomyPos = p.roomyPos
	c.roomy = c.roomy[:len(c.roomy)-1]
	c.slots -= len(p.data) / int(p.size)
	c.spare = append(c.spare, p.data)
	if limit := c.slots / pageSlots / 2; len(c.spare) > limit {
		c.spare = slices.Delete(c.spare, limit, len(c.spare))
	}
	*p = page{}
	s.unused = append(s.unused, index)
}
