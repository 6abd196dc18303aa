// Package keytable finds the state of a key by the key's name, or by a small number that
// stored events use in place of the name.
package keytable

import (
	"cmp"
	"iter"
	"slices"

	"github.com/errata-stream/errata/internal/engine/index"
	"github.com/errata-stream/errata/internal/row"
)

// Label is what a Table knows of a key. The state of a key embeds it, and only the Table sets it.
type Label struct {
	Name row.Key
	// Prefix is the first eight bytes of the name. It settles most comparisons without a read of the name.
	Prefix uint64
	// Number is above 0. It is given to another key once this one is dropped.
	Number uint32
	hash   index.Hash
}

// TableLabel gives a Table the label of a key that embeds it.
func (l *Label) TableLabel() *Label { return l }

// Is reports whether the key has that name.
func (l *Label) Is(name []byte) bool {
	if len(l.Name) != len(name) || l.Prefix != PrefixOf(name) {
		return false
	}
	return len(name) <= prefixBytes || string(l.Name) == string(name)
}

const prefixBytes = 8

// PrefixOf returns a name's first bytes as a number that sorts as they do.
func PrefixOf[T ~string | ~[]byte](name T) (prefix uint64) {
	for i := range min(len(name), prefixBytes) {
		prefix |= uint64(name[i]) << (56 - 8*i)
	}
	return prefix
}

// Key is a pointer to a struct that embeds a Label.
type Key[K any] interface {
	*K
	TableLabel() *Label
	// Init prepares the state of a new key, which so far has only its Label.
	Init()
}

// Table holds the states of keys.
type Table[K any, P Key[K]] struct {
	byName index.Table
	// byNumber has nil at 0, and at each of the unused numbers.
	byNumber  []*K
	unused    []uint32
	nameBytes int64
}

// New returns an empty table.
func New[K any, P Key[K]]() Table[K, P] {
	return Table[K, P]{byName: index.New(), byNumber: make([]*K, 1)}
}

// At returns the key with a number that the table once gave out, or nil if no key has it now.
func (t *Table[K, P]) At(number uint32) *K { return t.byNumber[number] }

// Find returns the key with a name, or nil.
func (t *Table[K, P]) Find(name []byte) *K { return t.search(name, index.HashOf(name)) }

func (t *Table[K, P]) search(name []byte, hash index.Hash) *K {
	for number := range t.byName.Under(hash) {
		if k := t.byNumber[number]; P(k).TableLabel().Is(name) {
			return k
		}
	}
	return nil
}

// FindOrAdd returns the key with a name, and adds it if it is new.
func (t *Table[K, P]) FindOrAdd(name []byte) *K {
	hash := index.HashOf(name)
	if k := t.search(name, hash); k != nil {
		return k
	}
	k, number := new(K), t.takeNumber()
	*P(k).TableLabel() = Label{Name: row.Key(name), Prefix: PrefixOf(name), Number: number, hash: hash}
	P(k).Init()
	t.byNumber[number] = k
	t.byName.Add(hash, number)
	t.nameBytes += int64(len(name))
	return k
}

// takeNumber returns a number that no key has.
func (t *Table[K, P]) takeNumber() uint32 {
	if last := len(t.unused) - 1; last >= 0 {
		number := t.unused[last]
		t.unused = t.unused[:last]
		return number
	}
	t.byNumber = append(t.byNumber, nil)
	return uint32(len(t.byNumber) - 1)
}

// Drop removes a key. It does nothing to one that was dropped before.
func (t *Table[K, P]) Drop(k *K) {
	label := P(k).TableLabel()
	if t.byNumber[label.Number] != k {
		return
	}
	t.byName.Remove(label.hash, label.Number)
	t.nameBytes -= int64(len(label.Name))
	t.byNumber[label.Number] = nil
	t.unused = append(t.unused, label.Number)
}

// All yields the keys in no particular order.
func (t *Table[K, P]) All() iter.Seq[*K] {
	return func(yield func(*K) bool) {
		for _, k := range t.byNumber {
			if k != nil && !yield(k) {
				return
			}
		}
	}
}

// Has reports whether a key has not been dropped.
func (t *Table[K, P]) Has(k *K) bool { return t.byNumber[P(k).TableLabel().Number] == k }

// Sorted returns the keys that pass a test, in the order of their names.
func (t *Table[K, P]) Sorted(passes func(*K) bool) []*K {
	// The prefixes are copied, so that most comparisons read no key.
	type item struct {
		prefix uint64
		key    *K
	}
	var items []item
	for k := range t.All() {
		if passes(k) {
			items = append(items, item{P(k).TableLabel().Prefix, k})
		}
	}
	slices.SortFunc(items, func(a, b item) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return cmp.Compare(P(a.key).TableLabel().Name, P(b.key).TableLabel().Name)
	})
	keys := make([]*K, len(items))
	for i := range items {
		keys[i] = items[i].key
	}
	return keys
}

// Shrink gives memory back after many keys were dropped.
func (t *Table[K, P]) Shrink() { t.byName.Shrink() }

// KeyBytes is about what the state of one key takes, with its share of the table and of slack.
const KeyBytes = 420

// Bytes estimates the memory of the keys.
func (t *Table[K, P]) Bytes() int64 {
	return t.nameBytes + int64(t.byName.Len())*KeyBytes
}

// Prefetch starts to load the memory that a search for the name with that hash reads first.
func (t *Table[K, P]) Prefetch(hash index.Hash) { t.byName.Prefetch(hash) }

// Guess returns the number of a key that very likely has the name with that hash, or 0.
// It reads no key, and so does not wait for one to be loaded.
func (t *Table[K, P]) Guess(hash index.Hash) uint32 {
	for number := range t.byName.Under(hash) {
		return number
	}
	return 0
}
