package idindex

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/errata-stream/errata/internal/store/bloom"
)

// randomEntries returns entries in the order of their lines, with hashes of so many bits.
func randomEntries(count, bits int) []entry {
	random := rand.New(rand.NewPCG(1, 2))
	entries := make([]entry, count)
	for i := range entries {
		entries[i] = entry{hash: random.Uint64() >> (64 - bits), seq: uint64(i)}
	}
	return entries
}

func TestSortPartitionAgreesWithAPlainSort(t *testing.T) {
	for _, count := range []int{0, 1, 63, 64, 5000} {
		for _, bits := range []int{3, bloom.HashBits - partitionBits} {
			partition := randomEntries(count, bits)
			want := slices.SortedFunc(slices.Values(partition), entry.compare)
			if !slices.Equal(sortPartition(nil, partition), want) {
				t.Errorf("%d entries with hashes of %d bits are out of order", count, bits)
			}
		}
	}
}

// BenchmarkSortPartition sorts one partition of a full buffer.
func BenchmarkSortPartition(b *testing.B) {
	partition := randomEntries(MaxBuffered>>partitionBits, bloom.HashBits-partitionBits)
	var sorted []entry
	b.Run("radix", func(b *testing.B) {
		for b.Loop() {
			sorted = sortPartition(sorted, partition)
		}
	})
	b.Run("plain", func(b *testing.B) {
		for b.Loop() {
			sorted = append(sorted[:0], partition...)
			slices.SortFunc(sorted, entry.compare)
		}
	})
}
