package store

import (
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"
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
	hash  uint64
	masks [4]uint64
}

func newProbe(hash uint64) probe {
	hi, lo := bits.Mul64(hash, 0x9e3779b97f4a7c15)
	x := hi ^ lo
	return probe{hash, [4]uint64{
		1<<(x&63) | 1<<(x>>6&63), 1<<(x>>12&63) | 1<<(x>>18&63),
		1<<(x>>24&63) | 1<<(x>>30&63), 1<<(x>>36&63) | 1<<(x>>42&63),
	}}
}

func (f filter) offset(hash uint64) int {
	block, _ := bits.Mul64(hash<<(64-hashBits), uint64(len(f)/filterBlockBytes))
	return int(block) * filterBlockBytes
}

func (f filter) add(hash uint64) {
	p, block := newProbe(hash), (*[filterBlockBytes]byte)(f[f.offset(hash):])
	for i := range p.masks {
		binary.LittleEndian.PutUint64(block[8*i:], binary.LittleEndian.Uint64(block[8*i:])|p.masks[i])
	}
}

// markAll sets hits[i] if the filter may have probes[i]. The first loop only loads, so
// that many loads are under way at once.
func (f filter) markAll(probes []probe, hits []bool) {
	if f == nil {
		return
	}
	var firstWords [probesPerPass]uint64
	for i := range probes {
		firstWords[i] = binary.LittleEndian.Uint64(f[f.offset(probes[i].hash):])
	}
	for i := range probes {
		if p := &probes[i]; p.masks[0]&^firstWords[i] == 0 && f.mayHave(p) {
			hits[i] = true
		}
	}
}

func (f filter) mayHave(p *probe) bool {
	block, word := f[f.offset(p.hash):][:filterBlockBytes], binary.LittleEndian.Uint64
	return p.masks[0]&^word(block)|p.masks[1]&^word(block[8:])|p.masks[2]&^word(block[16:])|p.masks[3]&^word(block[24:]) == 0
}
