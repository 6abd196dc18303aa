package store

import "slices"

// recentIDs is entries in the order that they came, in buckets by their hashes' high
// bits. A bucket is searched only after a hit in the filter, and is small enough to
// sort within the cache.
type recentIDs struct {
	buckets [1 << bucketBits][]idEntry
	boundedFilter
	count    int
	lastSeq  uint64
	expected int // the count of the part before
}

const bucketBits = 8

func bucketOf(hash uint64) uint64 { return hash >> (hashBits - bucketBits) }

func (t *recentIDs) add(e idEntry) {
	if t.count*filterBytesPerItem >= len(t.filter) {
		t.filter = newFilter(max(2*t.count, min(max(4*t.count, t.expected+t.expected/4), maxRecentIDs), 64))
		for _, bucket := range t.buckets {
			for _, old := range bucket {
				t.filter.add(old.hash)
			}
		}
	}
	bucket := &t.buckets[bucketOf(e.hash)]
	if *bucket == nil {
		*bucket = make([]idEntry, 0, (t.expected+t.expected/4)>>bucketBits)
	}
	*bucket, t.count, t.lastSeq = append(*bucket, e), t.count+1, e.seq
	t.filter.add(e.hash)
}

// find visits the lines under a hash, latest first.
func (t *recentIDs) find(p *probe, visit func(seq uint64) (bool, error)) (more bool, err error) {
	if t.filter == nil || !t.filter.mayHave(p) {
		return true, nil
	}
	for _, e := range slices.Backward(t.buckets[bucketOf(p.hash)]) {
		if e.hash != p.hash {
			continue
		} else if more, err := visit(e.seq); !more || err != nil {
			return false, err
		}
	}
	return true, nil
}

// sortBucket deals the entries out by their hashes' next bits, which leaves about one
// to a pile, and then sorts the piles.
func sortBucket(dst, bucket []idEntry) []idEntry {
	const pileBits = 11
	dst = append(dst[:0], bucket...)
	if len(bucket) < 1<<pileBits/32 {
		slices.SortFunc(dst, idEntry.compare)
		return dst
	}
	pileOf := func(e idEntry) uint64 { return e.hash >> (hashBits - bucketBits - pileBits) % (1 << pileBits) }
	var next [1<<pileBits + 1]int32
	for _, e := range bucket {
		next[pileOf(e)+1]++
	}
	for pile := range 1 << pileBits {
		next[pile+1] += next[pile]
	}
	for _, e := range bucket {
		dst[next[pileOf(e)]] = e
		next[pileOf(e)]++
	}
	start := int32(0)
	for _, end := range next[:1<<pileBits] {
		if end-start > 1 {
			slices.SortFunc(dst[start:end], idEntry.compare)
		}
		start = end
	}
	return dst
}
