package active

import (
	"bytes"
	"math/rand/v2"
	"strconv"
	"testing"
)

// The event with a number has all its contents from that number.

func idOf(n int) ID { return IDOf([]byte(strconv.Itoa(n))) }

func operandsOf(n int) []byte {
	size := n % 16
	if n%5000 == 0 { // up to more than a page
		size = n % (2 * maxPageBytes)
	}
	return bytes.Repeat([]byte{byte(n)}, size)
}

func expectEvents(t *testing.T, s *Set, numbers []int) {
	t.Helper()
	left := 0
	for _, n := range numbers {
		ref := s.Find(idOf(n))
		if ref == 0 {
			t.Fatalf("event %d is not found", n)
		} else if e := s.Get(ref); e.Key() != uint32(n) || e.Time() != int64(-n) || e.Nanos() != int32(n) || !bytes.Equal(e.Operands(), operandsOf(n)) {
			t.Fatalf("event %d has been overwritten", n)
		}
		left += n
	}
	for e := range s.All() {
		left -= int(e.Seq())
	}
	if left != 0 || s.Len() != len(numbers) {
		t.Fatalf("Len is %d, want %d, and the numbers in All are off by %d", s.Len(), len(numbers), left)
	}
}

func TestSetKeepsEventsAsPagesComeAndGo(t *testing.T) {
	r, s := rand.New(rand.NewPCG(1, 0)), NewSet()
	var numbers []int
	next, spares := 0, 0
	for round, size := range []int{120_000, 80_000, 130_000, 60_000, 100_000, 300, 5000, 0} {
		for ; len(numbers) < size; next++ {
			id := idOf(next)
			ref := s.Store(id, uint32(next), int64(-next), int32(next), uint64(next), operandsOf(next))
			if r.IntN(3) == 0 {
				s.Index(ref, id.Hash)
			} else {
				s.IndexLazily(ref, id.Hash)
			}
			numbers = append(numbers, next)
		}
		for ; len(numbers) > size; numbers = numbers[1:] {
			if round > 1 && r.IntN(50) == 0 { // mostly the oldest, which empties whole pages
				i := r.IntN(len(numbers))
				numbers[0], numbers[i] = numbers[i], numbers[0]
			}
			id := idOf(numbers[0])
			ref := s.Find(id)
			if r.IntN(4) > 0 {
				s.Retire(ref, id.Hash)
			} else {
				s.Unindex(ref, id.Hash)
				s.Free(ref)
			}
			if s.Find(id) != 0 || s.FindAt(id, int64(-numbers[0])) != 0 || s.Guess(id.Hash) == ref {
				t.Fatalf("event %d is still found", numbers[0])
			}
		}
		s.Shrink()
		expectEvents(t, s, numbers)
		for _, c := range s.slab.classes {
			spares += len(c.spare)
		}
	}
	if spares == 0 {
		t.Error("no page was ever spare")
	}
	if got, want := s.Bytes(), NewSet().Bytes(); got != want {
		t.Errorf("the emptied set holds %d bytes, want %d", got, want)
	}
}

func TestRetiredEventsGiveWayToNewOnes(t *testing.T) {
	const size = 3000
	s := NewSet()
	put := func(n int) {
		s.Index(s.Store(idOf(n), uint32(n), int64(-n), int32(n), uint64(n), operandsOf(n)), idOf(n).Hash)
	}
	var numbers []int
	for n := range size {
		put(n)
		numbers = append(numbers, n)
	}
	for n := range size / 4 {
		s.Retire(s.Find(idOf(n)), idOf(n).Hash)
	}
	s.Shrink()
	if s.retired.count != size/4 {
		t.Fatalf("%d events are left to clear away", s.retired.count)
	}
	for n := size/4 - 1; n >= 0; n-- { // the same IDs, while the old events are still there
		put(n)
	}
	expectEvents(t, s, numbers)
	if s.byID.Len() != size {
		t.Errorf("the table has %d entries for %d events", s.byID.Len(), size)
	}
}

func TestLargeRetiredEventsDoNotLinger(t *testing.T) {
	s := NewSet()
	for n := range 1000 {
		id, operands := idOf(n), make([]byte, 8000*(n%4/3))
		ref := s.Store(id, 0, 0, 0, 0, operands)
		s.Index(ref, id.Hash)
	}
	for n := 3; n < 1000; n += 4 {
		s.Retire(s.Find(idOf(n)), idOf(n).Hash)
	}
	s.Shrink()
	held := 0
	for _, p := range s.slab.pages {
		held += int(p.used * p.size)
	}
	if int64(held) > s.Bytes()*3/2 {
		t.Errorf("%d bytes are held, and %d counted", held, s.Bytes())
	}
}

func TestEventsCanLeaveBeforeTheyAreIndexed(t *testing.T) {
	r, s := rand.New(rand.NewPCG(2, 0)), NewSet()
	var kept, gone []int
	for round := range 6 {
		refs := map[int]Ref{}
		first := round * 20_000
		for n := first; n < first+20_000; n++ {
			refs[n] = s.Store(idOf(n), uint32(n), int64(-n), int32(n), uint64(n), operandsOf(n))
			s.IndexLazily(refs[n], idOf(n).Hash)
		}
		for n := first; n < first+20_000; n++ {
			switch {
			case n >= first+15_000 && r.IntN(2) == 0:
				kept = append(kept, n)
				continue
			case r.IntN(4) > 0:
				s.Retire(refs[n], idOf(n).Hash)
			default:
				s.Unindex(refs[n], idOf(n).Hash)
				s.Free(refs[n])
			}
			gone = append(gone, n)
		}
		s.Shrink()
		if round%2 == 1 { // Otherwise the next round meets events that are still not indexed.
			expectEvents(t, s, kept)
		}
	}
	for _, n := range gone {
		if s.Find(idOf(n)) != 0 {
			t.Fatalf("event %d is still found", n)
		}
	}
}
