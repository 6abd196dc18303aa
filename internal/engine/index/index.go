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

const minSlots = 16

// Table holds numbers above zero under hashes.
type Table struct {
	slots []uint64 // open addressing with linear probing: a hash above a number, or 0
	count int
}

// New returns an empty table.
func New() Table { return Table{slots: make([]uint64, minSlots)} }

// Len returns how many numbers there are.
func (t *Table) Len() int { return t.count }

func (t *Table) mask() Hash { return Hash(len(t.slots) - 1) }

// Prefetch prepares for a use of a hash.
func (t *Table) Prefetch(hash Hash) { prefetch.Line(&t.slots[hash&t.mask()]) }

// Under yields the numbers under a hash. The caller compares their names.
func (t *Table) Under(hash Hash) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for i := hash & t.mask(); t.slots[i] != 0; i = (i + 1) & t.mask() {
			if Hash(t.slots[i]>>32) == hash && !yield(uint32(t.slots[i])) {
				return
			}
		}
	}
}

// Add adds a number.
func (t *Table) Add(hash Hash, number uint32) {
	if t.count++; t.count > len(t.slots)/8*5 {
		t.resize(2 * len(t.slots))
	}
	t.place(uint64(hash)<<32 | uint64(number))
}

func (t *Table) place(entry uint64) {
	i := Hash(entry>>32) & t.mask()
	for t.slots[i] != 0 {
		i = (i + 1) & t.mask()
	}
	t.slots[i] = entry
}

func (t *Table) resize(slots int) {
	old := t.slots
	t.slots = make([]uint64, slots)
	for _, entry := range old {
		if entry != 0 {
			t.place(entry)
		}
	}
}

// Remove undoes Add.
func (t *Table) Remove(hash Hash, number uint32) {
	slots, mask := t.slots, t.mask()
	hole := hash & mask
	for uint32(slots[hole]) != number {
		hole = (hole + 1) & mask
	}
	// Move back each later entry that the hole would cut off from its home.
	for i := (hole + 1) & mask; slots[i] != 0; i = (i + 1) & mask {
		if home := Hash(slots[i]>>32) & mask; (i-home)&mask >= (i-hole)&mask {
			slots[hole], hole = slots[i], i
		}
	}
	slots[hole] = 0
	t.count--
}

// Shrink gives memory back if most of it is unused.
func (t *Table) Shrink() {
	if t.count < len(t.slots)/16 && len(t.slots) > minSlots {
		t.resize(max(minSlots, 4<<bits.Len(uint(t.count))))
	}
}
