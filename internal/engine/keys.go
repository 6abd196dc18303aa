package engine

import (
	"github.com/tidwall/btree"

	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/row"
)

// keyState exists for as long as its key has an active event.
type keyState struct {
	name   row.Key
	number uint32 // what its events refer to it by
	events timeline.Tree
	rows   btree.Map[int64, *liveRow] // by layout.slot
	recent *liveRow                   // where the last event fell: a guess that saves a search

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
	k := &keyState{name: row.Key(name), number: uint32(len(t.byNumber))}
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
