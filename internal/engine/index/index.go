// Package index finds numbered things by name. Unlike a map it holds no pointers, and
// can be asked to fetch a name's place ahead of a search.
package index

import (
	"hash/maphash"
	"iter"
	"math/bits"

	"github.com/errata-stream/errata/internal/engine/prefetch"
)

// Hash stands for a name within this process.
type Hash uint32

var seed = maphash.MakeSeed()

// HashOf returns a name's hash.
func HashOf(name []byte) Hash { return Hash(maphash.Bytes(seed, name)) }

const (
	minSlots = 16
	// A table of more slots is in parts, by its hashes' high bits. Each grows on its own,
	// so no Add has to move more than a small share of the entries.
	maxWholeSlots = 1 << 16
	partBits      = 8
)

// Table holds numbers above zero under hashes.
type Table struct {
	parts []part
	// shift is how far to shift a hash to get the index of its part.
	shift        uint8
	count, slots int
}

type part struct {
	// slots uses open addressing with linear probing. Each is a hash above a number, or 0.
	slots []uint64
	count int
}

// New returns an empty table.
func New() Table { return withSlots(minSlots) }

func withSlots(slots int) Table {
	t := Table{shift: 32, slots: slots}
	if slots > maxWholeSlots {
		t.shift -= partBits
	}
	t.parts = make([]part, 1<<(32-t.shift))
	for i := range t.parts {
		t.parts[i].slots = make([]uint64, slots/len(t.parts))
	}
	return t
}

// Len returns how many numbers there are.
func (t *Table) Len() int { return t.count }

func (t *Table) partOf(hash Hash) *part { return &t.parts[uint64(hash)>>(t.shift&63)] }

func (p *part) mask() Hash { return Hash(len(p.slots) - 1) }

// Prefetch prepares for a use of a hash.
func (t *Table) Prefetch(hash Hash) {
	p := t.partOf(hash)
	prefetch.Line(&p.slots[hash&p.mask()])
}

// Under yields the numbers under a hash. The caller compares their names.
func (t *Table) Under(hash Hash) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		p := t.partOf(hash)
		for i := hash & p.mask(); p.slots[i] != 0; i = (i + 1) & p.mask() {
			if Hash(p.slots[i]>>32) == hash && !yield(uint32(p.slots[i])) {
				return
			}
		}
	}
}

// Add adds a number.
func (t *Table) Add(hash Hash, number uint32) {
	p := t.partOf(hash)
	if p.count >= len(p.slots)/8*5 {
		t.grow(p)
		t.Add(hash, number)
		return
	}
	p.place(uint64(hash)<<32 | uint64(number))
	p.count++
	t.count++
}

func (p *part) place(entry uint64) {
	i := Hash(entry>>32) & p.mask()
	for p.slots[i] != 0 {
		i = (i + 1) & p.mask()
	}
	p.slots[i] = entry
}

func (t *Table) grow(p *part) {
	if len(t.parts) == 1 {
		t.rebuild(2 * t.slots)
		return
	}
	old := p.slots
	p.slots = make([]uint64, 2*len(old))
	t.slots += len(old)
	for _, entry := range old {
		if entry != 0 {
			p.place(entry)
		}
	}
}

func (t *Table) rebuild(slots int) {
	old := t.parts
	*t = withSlots(slots)
	for _, p := range old {
		for _, entry := range p.slots {
			if entry != 0 {
				t.Add(Hash(entry>>32), uint32(entry))
			}
		}
	}
}

// Remove undoes Add.
func (t *Table) Remove(hash Hash, number uint32) {
	p := t.partOf(hash)
	slots := p.slots
	mask := p.mask()
	hole := hash & mask
	for uint32(slots[hole]) != number {
		hole = (hole + 1) & mask
	}
	// Move back each later entry that the hole would cut off from its home.
	for i := (hole + 1) & mask; slots[i] != 0; i = (i + 1) & mask {
		if home := Hash(slots[i]>>32) & mask; (i-home)&mask >= (i-hole)&mask {
			slots[hole] = slots[i]
			hole = i
		}
	}
	slots[hole] = 0
	p.count--
	t.count--
}

// Reserve makes room for so many more numbers, if those would make the table grow several times.
func (t *Table) Reserve(more int) {
	if more > t.slots {
		t.rebuild(2 << bits.Len(uint(t.count+more)))
	}
}

// Shrink gives memory back if most of it is unused.
func (t *Table) Shrink() {
	if t.count < t.slots/16 && t.slots > minSlots {
		t.rebuild(max(minSlots, 4<<bits.Len(uint(t.count))))
	}
}
