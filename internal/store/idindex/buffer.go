package idindex

import (
	"slices"

	"github.com/errata-stream/errata/internal/engine/prefetch"
	"github.com/errata-stream/errata/internal/invariant"
	"github.com/errata-stream/errata/internal/store/bloom"
)

// MaxBuffered bounds the open buffer's memory, and the time to note its entries again after a
// restart. It is a quarter more than the usual distance between checkpoints, each of which
// freezes the buffer.
const MaxBuffered = 1<<18 + 1<<16

// partitionBits is how many of a hash's high bits choose its partition of a buffer.
const partitionBits = 8

func partitionOf(hash uint64) uint64 { return hash >> (bloom.HashBits - partitionBits) }

// buffer holds entries in memory. Each partition has its entries in the order that they came.
// A partition is searched only after a hit in the filter, and is small enough to sort within the
// processor's cache.
type buffer struct {
	summary
	partitions [1 << partitionBits][]entry
	count      int
	// firstSeq is that of the first entry.
	firstSeq uint64
	// lastSeq is that of the last entry or, in an empty buffer, the lowest that may come.
	lastSeq uint64
	// expected is the count of the buffer before, by which memory is sized.
	expected int
}

// Frozen is a buffer that takes no more entries, and waits to be stored as a run.
type Frozen struct {
	*buffer
	// toSeq is where the buffer's run will end.
	toSeq uint64
}

// likelyCount returns the number of entries to make room for.
func (b *buffer) likelyCount() int { return b.expected + b.expected/4 }

// prefetch prepares for add.
func (b *buffer) prefetch(e entry) {
	if b.filter != nil {
		prefetch.Line(&b.filter[b.filter.Offset(e.hash)])
	}
	if p := b.partitions[partitionOf(e.hash)]; len(p) < cap(p) {
		prefetch.Line(&p[:len(p)+1][len(p)])
	}
}

func (b *buffer) add(e entry) {
	if invariant.Enabled {
		invariant.Check(e.seq >= b.lastSeq, "ID index 1", "line %d is noted after line %d", e.seq, b.lastSeq)
	}
	if b.count >= b.filter.Capacity() {
		b.growFilter()
	}
	if b.count == 0 {
		b.firstSeq = e.seq
	}
	partition := &b.partitions[partitionOf(e.hash)]
	if *partition == nil {
		*partition = make([]entry, 0, b.likelyCount()>>partitionBits)
	}
	*partition = append(*partition, e)
	b.filter.Add(e.hash)
	b.lastSeq = e.seq
	b.count++
}

// growFilter replaces the filter by one of at least twice the capacity.
func (b *buffer) growFilter() {
	const minCapacity = 64
	wanted := min(max(4*b.count, b.likelyCount()), MaxBuffered)
	b.filter = bloom.New(max(wanted, 2*b.count, minCapacity))
	for _, partition := range b.partitions {
		for _, e := range partition {
			b.filter.Add(e.hash)
		}
	}
}

// candidates returns entries among which are all those of a hash. Later entries do not change them.
func (b *buffer) candidates(probe *bloom.Probe) []entry {
	if b.filter == nil || !b.filter.MayHave(probe) {
		return nil
	}
	return b.partitions[partitionOf(probe.Hash)]
}

// findIn visits those of a buffer's entries that have a hash, latest first, and reports whether visit wants more.
func findIn(entries []entry, probe *bloom.Probe, visit Visitor) (more bool, err error) {
	for _, e := range slices.Backward(entries) {
		if e.hash != probe.Hash {
			continue
		}
		if more, err := visit(e.seq); !more || err != nil {
			return false, err
		}
	}
	return true, nil
}

// sortPartition returns a partition's entries in the order of a run, in the memory of dst.
//
// Hashes are uniform, so one pass of a radix sort on their next bits leaves about one entry for
// each digit, and little to compare. BenchmarkSortPartition measures the gain.
func sortPartition(dst, partition []entry) []entry {
	const (
		digitBits = 11
		digits    = 1 << digitBits
	)
	dst = append(dst[:0], partition...)
	if len(partition) < digits/32 { // Counting the digits would cost more than it saves.
		slices.SortFunc(dst, entry.compare)
		return dst
	}
	digitOf := func(e entry) uint64 { return e.hash >> (bloom.HashBits - partitionBits - digitBits) % digits }

	// next[d] becomes the place of the next entry with digit d, and so ends as that digit's end.
	var next [digits + 1]int32
	for _, e := range partition {
		next[digitOf(e)+1]++
	}
	for digit := range digits {
		next[digit+1] += next[digit]
	}
	for _, e := range partition {
		dst[next[digitOf(e)]] = e
		next[digitOf(e)]++
	}
	start := int32(0)
	for _, end := range next[:digits] {
		if end-start > 1 {
			slices.SortFunc(dst[start:end], entry.compare)
		}
		start = end
	}
	return dst
}
