package bloom

import (
	"math/rand/v2"
	"testing"
)

func randomHash(random *rand.Rand) uint64 { return random.Uint64() >> (64 - HashBits) }

func TestFilterHasWhatWasAddedAndLittleElse(t *testing.T) {
	const items = 100_000
	random := rand.New(rand.NewPCG(1, 2))
	filter := New(items)
	probes := make([]Probe, 2*items)
	for i := range probes {
		probes[i] = NewProbe(randomHash(random))
		if i < items {
			filter.Add(probes[i].Hash)
		}
	}
	hits := make([]bool, len(probes))
	filter.MarkAll(probes, hits)
	falseHits := 0
	for i, hit := range hits {
		if i < items && !hit {
			t.Fatalf("item %d is missing", i)
		}
		if i >= items && hit {
			falseHits++
		}
	}
	if falseHits > items/500 {
		t.Errorf("%d false hits in %d", falseHits, items)
	}
}

// BenchmarkMarkAll asks the filter of 32 million IDs, which no cache holds, about 256 new ones.
func BenchmarkMarkAll(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	filter := New(32 << 20)
	for range 32 << 20 {
		filter.Add(randomHash(random))
	}
	probes := make([]Probe, 256)
	hits := make([]bool, len(probes))
	run := func(name string, mark func([]Probe, []bool)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				for i := range probes {
					probes[i] = NewProbe(randomHash(random))
				}
				mark(probes, hits)
			}
		})
	}
	run("prefetch", filter.MarkAll)
	run("plain", filter.markEach)
}
