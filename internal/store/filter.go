package store

import (
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/errata-stream/errata/internal/engine/prefetch"
)

// hashBits is how much of a hash is kept. A match is always confirmed.
const hashBits = 48

func (s *Store) hash(b []byte) uint64 { return xxh3.HashSeed(b, s.hashSeed) >> (64 - hashBits) }

// filter is a blocked Bloom filter, the same in memory as on disk. A hash sets
// eight bits in one block, and higher hashes go to later blocks.
type filter []byte

const (
	filterBlockBytes   = 32
	filterBytesPerItem = 2 // for about one false hit in 700
	probesPerPass      = 256
)

func newFilter(items int) filter {
	return make(filter, (items*filterBytesPerItem/filterBlockBytes+1)*filterBlockBytes)
}

// probe is a hash, and its bits for each word of a block.
type probe struct {
	hash uint64
	masks
}

// masks is not an array, so that it can stay in registers.
type masks struct {
	a, b, c, d uint64
}

func newProbe(hash uint64) probe { return probe{hash, masksOf(hash)} }

func masksOf(hash uint64) masks {
	hi, lo := bits.Mul64(hash, 0x9e3779b97f4a7c15)
	x := hi ^ lo
	return masks{
		1<<(x&63) | 1<<(x>>6&63), 1<<(x>>12&63) | 1<<(x>>18&63),
		1<<(x>>24&63) | 1<<(x>>30&63), 1<<(x>>36&63) | 1<<(x>>42&63),
	}
}

func (f filter) offset(hash uint64) int {
	block, _ := bits.Mul64(hash<<(64-hashBits), uint64(len(f)/filterBlockBytes))
	return int(block) * filterBlockBytes
}

func (f filter) add(hash uint64) {
	p, block := masksOf(hash), (*[filterBlockBytes]byte)(f[f.offset(hash):])
	set := func(word []byte, mask uint64) {
		binary.LittleEndian.PutUint64(word, binary.LittleEndian.Uint64(word)|mask)
	}
	set(block[:], p.a)
	set(block[8:], p.b)
	set(block[16:], p.c)
	set(block[24:], p.d)
}

// markAll sets hits[i] if the filter may have probes[i].
func (f filter) markAll(probes []probe, hits []bool) {
	if f == nil {
		return
	}
	for i := range probes {
		prefetch.Line(&f[f.offset(probes[i].hash)])
	}
	for i := range probes {
		if f.mayHave(&probes[i]) {
			hits[i] = true
		}
	}
}

func (f filter) mayHave(p *probe) bool {
	block, word := f[f.offset(p.hash):][:filterBlockBytes], binary.LittleEndian.Uint64
	return p.a&^word(block)|p.b&^word(block[8:])|p.c&^word(block[16:])|p.d&^word(block[24:]) == 0
}
