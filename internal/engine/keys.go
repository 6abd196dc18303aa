package engine

import (
	"cmp"
	"encoding/binary"

	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// keyState exists for as long as its key has an active event.
type keyState struct {
	name   row.Key
	number uint32 // what its events refer to it by
	// On a grid: from the first window of a time up to missing, each window has its row.
	coveredFrom int64
	missing     row.Span
	recent      *liveRow // saves a search: on a grid where the last event fell, else the last session; may be stale or nil
	events      timeline.Tree
	rows        rowSet
	prefix      uint64 // the name's first bytes, which settle most comparisons

	// While causes are gathered: the key's part of the list of marks.
	wantsMarks         bool
	marksFrom, marksTo int32
}

type keyTable struct {
	byName   map[row.Key]*keyState
	byNumber []*keyState
	unused   []uint32
}

func (t *keyTable) find(name []byte) *keyState { return t.byName[row.Key(name)] }

func (t *keyTable) findOrAdd(name []byte) *keyState {
	if k := t.find(name); k != nil {
		return k
	}
	var first [8]byte
	copy(first[:], name)
	k := &keyState{name: row.Key(name), coveredFrom: instant.Never, prefix: binary.BigEndian.Uint64(first[:]), number: uint32(len(t.byNumber))}
	if n := len(t.unused); n > 0 {
		k.number, t.unused = t.unused[n-1], t.unused[:n-1]
		t.byNumber[k.number] = k
	} else {
		t.byNumber = append(t.byNumber, k)
	}
	t.byName[k.name] = k
	return k
}

func (t *keyTable) dropIfEmpty(k *keyState) {
	if k.events.Len() == 0 && t.byNumber[k.number] == k {
		delete(t.byName, k.name)
		t.byNumber[k.number], t.unused = nil, append(t.unused, k.number)
	}
}

// rowName is a row's identity, in a form that is quick to sort.
type rowName struct {
	row.Span
	prefix uint64
	key    *keyState
}

func (k *keyState) rowIn(w row.Span) rowName { return rowName{w, k.prefix, k} }

func (n rowName) identity() row.Identity { return row.Identity{Span: n.Span, Key: n.key.name} }

// compare orders rows as row.Identity does.
func (n *rowName) compare(o *rowName) int {
	switch {
	case n.End != o.End:
		return cmp.Compare(n.End, o.End)
	case n.Start != o.Start:
		return cmp.Compare(n.Start, o.Start)
	case n.prefix != o.prefix:
		return cmp.Compare(n.prefix, o.prefix)
	}
	return cmp.Compare(n.key.name, o.key.name)
}
