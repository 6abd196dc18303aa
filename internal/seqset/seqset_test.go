package seqset

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSetAgreesWithMap(t *testing.T) {
	r, want := rand.New(rand.NewPCG(1, 0)), map[uint64]bool{}
	var set Set
	for range 2000 {
		seq := r.Uint64N(6)*PageSeqs + []uint64{0, 63, 64, PageSeqs - 1}[r.IntN(4)]
		before, had := set.Clone(), slices.Sorted(maps.Keys(want))
		if want[seq] {
			set.Remove(seq)
			delete(want, seq)
		} else if r.IntN(3) == 0 {
			set.Add(seq)
			want[seq] = true
		}
		if set.Has(seq) != want[seq] || set.HasIn(seq, seq) != want[seq] {
			t.Fatalf("%d is in the set: want %v", seq, want[seq])
		}
		if got := slices.Collect(before.From(0)); !slices.Equal(got, had) {
			t.Fatalf("a clone has %v, want %v", got, had)
		}
		for i, page := range before.Pages() {
			if *page == (Page{}) {
				t.Fatalf("a clone keeps the empty page %d", i)
			}
		}
	}
}

func TestCountInAgreesWithHas(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var s Set
	for range 5000 {
		s.Add(random.Uint64N(PageSeqs) + 2*PageSeqs*random.Uint64N(2)) // the page between them is missing
	}
	for range 200 {
		from := random.Uint64N(4 * PageSeqs)
		end := from + random.Uint64N(1<<random.IntN(17))
		var want uint64
		for seq := from; seq < end; seq++ {
			if s.Has(seq) {
				want++
			}
		}
		if got := s.CountIn(from, end); got != want {
			t.Fatalf("from %d to %d: got %d, want %d", from, end, got, want)
		}
	}
}
