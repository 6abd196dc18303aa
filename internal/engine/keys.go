package engine

import (
	"github.com/errata-stream/errata/internal/engine/index"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// keyState exists for as long as its key has an active event.
type keyState struct {
	name   row.Key
	prefix uint64 // the name's first bytes, which settle most comparisons
	number uint32 // what its events refer to it by
	hash   index.Hash
	// On a grid: from the first window of a time up to missing, each window has its row.
	coveredFrom int64
	missing     row.Span
	recent      *liveRow // saves a search: on a grid where the last event fell, else the last session; may be stale or nil
	rows        rowSet
	events      timeline.Tree

	// While causes are gathered: the key's part of the list of marks.
	wantsMarks         bool
	marksFrom, marksTo int32
}

type keyTable struct {
	byName    index.Table
	byNumber  []*keyState // from 1
	unused    []uint32
	nameBytes int64
}

func newKeyTable() keyTable { return keyTable{byName: index.New(), byNumber: make([]*keyState, 1)} }

func prefixOf(name []byte) (prefix uint64) {
	for i, c := range name[:min(len(name), 8)] {
		prefix |= uint64(c) << (56 - 8*i)
	}
	return prefix
}

func (k *keyState) is(name []byte) bool {
	return len(k.name) == len(name) && k.prefix == prefixOf(name) && (len(name) <= 8 || string(k.name) == string(name))
}

// guess returns a key that very likely has the name behind a hash, or nil, and reads none.
func (t *keyTable) guess(hash index.Hash) *keyState {
	for number := range t.byName.Under(hash) {
		return t.byNumber[number]
	}
	return nil
}

func (t *keyTable) find(name []byte) *keyState {
	for number := range t.byName.Under(index.HashOf(name)) {
		if k := t.byNumber[number]; k.is(name) {
			return k
		}
	}
	return nil
}

func (t *keyTable) findOrAdd(name []byte) *keyState {
	if k := t.find(name); k != nil {
		return k
	}
	k := &keyState{
		name: row.Key(name), prefix: prefixOf(name), hash: index.HashOf(name), number: uint32(len(t.byNumber)),
		coveredFrom: instant.Never, rows: rowSet{last: instant.None},
	}
	if n := len(t.unused); n > 0 {
		k.number, t.unused = t.unused[n-1], t.unused[:n-1]
		t.byNumber[k.number] = k
	} else {
		t.byNumber = append(t.byNumber, k)
	}
	t.byName.Add(k.hash, k.number)
	t.nameBytes += int64(len(name))
	return k
}

func (t *keyTable) dropIfEmpty(k *keyState) {
	if k.events.Len() == 0 && t.byNumber[k.number] == k {
		t.byName.Remove(k.hash, k.number)
		t.nameBytes -= int64(len(k.name))
		t.byNumber[k.number], t.unused = nil, append(t.unused, k.number)
	}
}
