// Package block packs entries, in the order of their keys, into one value. An entry is the length of
// the prefix that its key shares with the key before, then the rest of its key, and then its value.
package block

import (
	"bytes"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/invariant"
)

// Builder is a block that is being filled. The zero value is empty.
type Builder struct {
	Entries []byte
	LastKey []byte
}

// Add appends an entry, whose key must be above the last.
func (b *Builder) Add(key, value []byte) {
	shared := 0
	if len(b.Entries) > 0 {
		if invariant.Enabled && bytes.Compare(key, b.LastKey) <= 0 {
			invariant.Check(false, "updates 4", "key %x follows key %x", key, b.LastKey)
		}
		shared = commonPrefixLen(key, b.LastKey)
	}
	b.Entries = codec.AppendLen(b.Entries, shared)
	b.Entries = codec.AppendBytes(b.Entries, key[shared:])
	b.Entries = codec.AppendBytes(b.Entries, value)
	b.LastKey = append(b.LastKey[:0], key...)
}

func commonPrefixLen(a, b []byte) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// Iterator reads a block's entries in order. The zero value has none.
type Iterator struct {
	// Key is valid until the next call of Next. Value shares the block's memory.
	Key, Value []byte
	in         codec.Decoder
}

// Reset puts the iterator before the first of some entries.
func (it *Iterator) Reset(entries []byte) {
	it.Key = it.Key[:0]
	it.in = *codec.NewDecoder(entries)
}

// Next moves to the next entry, and reports whether there is one.
func (it *Iterator) Next() bool {
	if !it.in.More() {
		return false
	}
	shared := it.in.Uint()
	suffix := it.in.Bytes()
	it.Value = it.in.Bytes()
	if it.in.Failed() || shared > uint64(len(it.Key)) {
		it.in.Fail()
		return false
	}
	it.Key = append(it.Key[:shared], suffix...)
	return true
}

// Seek is Next, for the first of the remaining entries whose key is not below one.
func (it *Iterator) Seek(from []byte) bool {
	for it.Next() {
		if bytes.Compare(it.Key, from) >= 0 {
			return true
		}
	}
	return false
}

// Err returns codec.ErrDamaged if the entries ended because they are malformed.
func (it *Iterator) Err() error { return it.in.Err() }
