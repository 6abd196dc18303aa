package engine

import (
	"github.com/errata-stream/errata/internal/engine/index"
	"github.com/errata-stream/errata/internal/row"
)

// keyLabel is what a keyTable knows of a key.
type keyLabel struct {
	name   row.Key
	prefix uint64 // the name's first bytes, which settle most comparisons
	number uint32 // what its events refer to it by
	hash   index.Hash
}

func (l *keyLabel) label() *keyLabel { return l }

func (l *keyLabel) is(name []byte) bool {
	return len(l.name) == len(name) && l.prefix == prefixOf(name) && (len(name) <= 8 || string(l.name) == string(name))
}

func prefixOf(name []byte) (prefix uint64) {
	for i, c := range name[:min(len(name), 8)] {
		prefix |= uint64(c) << (56 - 8*i)
	}
	return prefix
}

// labelled is a pointer to a struct that embeds a keyLabel.
type labelled[K any] interface {
	*K
	label() *keyLabel
	// begin readies a key that has only its label.
	begin()
}

// keyTable finds keys by name and by number.
type keyTable[K any, P labelled[K]] struct {
	byName    index.Table
	byNumber  []*K // from 1
	unused    []uint32
	nameBytes int64
}

func newKeyTable[K any, P labelled[K]]() keyTable[K, P] {
	return keyTable[K, P]{byName: index.New(), byNumber: make([]*K, 1)}
}

// guess returns a key that very likely has the name behind a hash, or nil, and reads none.
func (t *keyTable[K, P]) guess(hash index.Hash) *K {
	for number := range t.byName.Under(hash) {
		return t.byNumber[number]
	}
	return nil
}

func (t *keyTable[K, P]) find(name []byte) *K { return t.search(name, index.HashOf(name)) }

func (t *keyTable[K, P]) search(name []byte, hash index.Hash) *K {
	for number := range t.byName.Under(hash) {
		if k := t.byNumber[number]; P(k).label().is(name) {
			return k
		}
	}
	return nil
}

func (t *keyTable[K, P]) findOrAdd(name []byte) *K {
	hash := index.HashOf(name)
	if k := t.search(name, hash); k != nil {
		return k
	}
	k, number := new(K), uint32(len(t.byNumber))
	if n := len(t.unused); n > 0 {
		number, t.unused = t.unused[n-1], t.unused[:n-1]
		t.byNumber[number] = k
	} else {
		t.byNumber = append(t.byNumber, k)
	}
	*P(k).label() = keyLabel{row.Key(name), prefixOf(name), number, hash}
	P(k).begin()
	t.byName.Add(hash, number)
	t.nameBytes += int64(len(name))
	return k
}

// drop does nothing to a key that was dropped before.
func (t *keyTable[K, P]) drop(k *K) {
	if l := P(k).label(); t.byNumber[l.number] == k {
		t.byName.Remove(l.hash, l.number)
		t.nameBytes -= int64(len(l.name))
		t.byNumber[l.number], t.unused = nil, append(t.unused, l.number)
	}
}

func (t *keyTable[K, P]) bytes() int64 { return t.nameBytes + int64(t.byName.Len())*keyBytes }
