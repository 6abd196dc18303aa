// Package bloom is a blocked Bloom filter, which has the same bytes in memory as on disk.
package bloom

import (
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/errata-stream/errata/internal/engine/prefetch"
)

// HashBits is the size of a hash. Different items may share one, so every match must be confirmed.
const HashBits = 48

// Seed chooses a hash function. A job's is secret, so that no producer can choose items that collide.
type Seed uint64

// Hash returns an item's hash.
func (s Seed) Hash(item []byte) uint64 { return xxh3.HashSeed(item, uint64(s)) >> (64 - HashBits) }

// Filter is a set of hashes that may hold some that were never added. A hash sets eight bits in
// one block, so a lookup reads one cache line. Higher hashes go to later blocks, so a filter that
// is filled in the order of its hashes can be stored a piece at a time.
type Filter []byte

const (
	blockBytes = 32
	// bytesPerItem gives about one false hit in 700.
	bytesPerItem = 2
)

// New returns an empty filter for a number of items.
func New(items int) Filter { return make(Filter, (items*bytesPerItem/blockBytes+1)*blockBytes) }

// Capacity returns how many items the filter has room for.
func (f Filter) Capacity() int { return len(f) / bytesPerItem }

// Probe is a hash, made ready to be looked up in any number of filters.
type Probe struct {
	Hash uint64
	masks
}

// NewProbe returns the probe of a hash.
func NewProbe(hash uint64) Probe { return Probe{hash, masksOf(hash)} }

// masks has a hash's two bits for each word of a block. It is not an array, so that it can stay
// in registers.
type masks struct{ a, b, c, d uint64 }

func masksOf(hash uint64) masks {
	high, low := bits.Mul64(hash, 0x9e3779b97f4a7c15)
	x := high ^ low
	return masks{
		1<<(x&63) | 1<<(x>>6&63),
		1<<(x>>12&63) | 1<<(x>>18&63),
		1<<(x>>24&63) | 1<<(x>>30&63),
		1<<(x>>36&63) | 1<<(x>>42&63),
	}
}

// Offset returns where the block of a hash starts.
func (f Filter) Offset(hash uint64) int {
	block, _ := bits.Mul64(hash<<(64-HashBits), uint64(len(f)/blockBytes))
	return int(block) * blockBytes
}

// Add adds a hash.
func (f Filter) Add(hash uint64) {
	m := masksOf(hash)
	block := (*[blockBytes]byte)(f[f.Offset(hash):])
	setBits(block[:], m.a)
	setBits(block[8:], m.b)
	setBits(block[16:], m.c)
	setBits(block[24:], m.d)
}

func setBits(word []byte, mask uint64) {
	binary.LittleEndian.PutUint64(word, binary.LittleEndian.Uint64(word)|mask)
}

func missingBits(word []byte, mask uint64) uint64 { return mask &^ binary.LittleEndian.Uint64(word) }

// MayHave returns false only if the probe's hash was never added.
func (f Filter) MayHave(p *Probe) bool {
	block := (*[blockBytes]byte)(f[f.Offset(p.Hash):])
	return missingBits(block[:], p.a)|missingBits(block[8:], p.b)|missingBits(block[16:], p.c)|missingBits(block[24:], p.d) == 0
}

// MarkAll sets hits[i] if the filter may have probes[i]. It asks for all the blocks first, so that
// the waits for memory overlap. BenchmarkMarkAll measures the gain.
func (f Filter) MarkAll(probes []Probe, hits []bool) {
	for i := range probes {
		prefetch.Line(&f[f.Offset(probes[i].Hash)])
	}
	f.markEach(probes, hits)
}

func (f Filter) markEach(probes []Probe, hits []bool) {
	for i := range probes {
		if f.MayHave(&probes[i]) {
			hits[i] = true
		}
	}
}
