package store

import (
	"bytes"
	"slices"

	"github.com/errata-stream/errata/internal/engine"
)

// version is one commit as Append was given it.
type version struct {
	commit *Commit
	packed func() []Chunk
	effect *engine.Commit
}

// memtable holds the versions of an update that is not yet in the file. Tables grow only at
// their end, so a scan goes on into it after the file's last block. A table's entries are
// encoded only once a read needs them. Only the writer's goroutine uses it.
type memtable struct {
	versions []version
	byKey    map[string]uint64 // the latest version that came with each idempotency key
	tables   [tableCount]memBlocks
}

// memBlocks is what a memtable has encoded of one table.
type memBlocks struct {
	encoded int        // how many of the memtable's versions the blocks hold
	blocks  []memBlock // in key order; all but the last are full
}

// memBlock is a block of a table, uncompressed.
type memBlock struct {
	tail
	summary []byte // nil unless the block is full and its table has an index
}

func (m *memtable) add(v version) {
	m.versions = append(m.versions, v)
	if key := v.commit.IdempotencyKey; key != "" {
		if m.byKey == nil {
			m.byKey = map[string]uint64{}
		}
		m.byKey[key] = v.commit.State.Version
	}
}

// blocksFrom returns the blocks of a table from the one that reaches a key on.
func (m *memtable) blocksFrom(s *Store, t table, from []byte) ([]memBlock, error) {
	if err := m.encode(s, t); err != nil {
		return nil, err
	}
	blocks := m.tables[t].blocks
	first, _ := slices.BinarySearchFunc(blocks, from, func(b memBlock, key []byte) int { return bytes.Compare(b.lastKey, key) })
	return blocks[first:], nil
}

// encode brings a table's blocks up to the latest version.
func (m *memtable) encode(s *Store, t table) error {
	into := &m.tables[t]
	if into.encoded == len(m.versions) {
		return nil
	}
	e := encoder{add: func(_ table, key, value []byte) error {
		if n := len(into.blocks); n == 0 || len(into.blocks[n-1].block) >= t.blockBytes() {
			into.blocks = append(into.blocks, memBlock{})
		}
		last := &into.blocks[len(into.blocks)-1]
		last.add(key, value)
		if len(last.block) >= t.blockBytes() && indexBuckets[t] != "" {
			last.summary = s.summarizeRows(last.block)
		}
		return nil
	}}
	for _, v := range m.versions[into.encoded:] {
		if err := e.appendTable(t, v); err != nil {
			return err
		}
		into.encoded++
	}
	return nil
}

// scanPending goes on with a scan in the updates that the reader's snapshot of the file lacks.
// It passes over the blocks whose summaries wanted refuses. wanted may be nil.
func (r *Reader) scanPending(t table, from []byte, wanted func(summary []byte) bool, visit visitor) error {
	for _, u := range r.pending {
		blocks, err := u.memtable.blocksFrom(r.store, t, from)
		if err != nil {
			return err
		}
		for _, b := range blocks {
			if wanted != nil && b.summary != nil && !wanted(b.summary) {
				continue
			}
			more, err := scanEntries(b.block, from, visit)
			if err != nil || !more {
				return err
			}
		}
	}
	return nil
}
