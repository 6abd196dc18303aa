package store

import (
	"bytes"
	"slices"

	"github.com/errata-stream/errata/internal/store/block"
	"github.com/errata-stream/errata/internal/store/bloom"
)

// memtable holds the versions of a pending update, for ViewLatest. A table's entries are encoded
// only once a read needs them, which most updates never see. Only the job's writer uses it.
type memtable struct {
	versions []appended
	tables   [tableCount]memBlocks
}

// memBlocks is what a memtable has encoded of one table.
type memBlocks struct {
	// encoded is how many of the memtable's versions the blocks hold.
	encoded int
	// blocks are in the order of their keys, and all but the last are full.
	blocks []memBlock
}

// memBlock is a block that is neither compressed nor stored.
type memBlock struct {
	block.Builder
	// summary is nil unless the block is full and its table has summaries.
	summary []byte
}

func (m *memtable) add(v appended) { m.versions = append(m.versions, v) }

// blocksFrom returns the blocks of a table, starting with the one that reaches a key.
func (m *memtable) blocksFrom(t table, from []byte, seed bloom.Seed) ([]memBlock, error) {
	into := &m.tables[t]
	if into.encoded < len(m.versions) {
		if err := into.encode(t, m.versions[into.encoded:], seed); err != nil {
			return nil, err
		}
	}
	first, _ := slices.BinarySearchFunc(into.blocks, from, func(b memBlock, key []byte) int { return bytes.Compare(b.LastKey, key) })
	return into.blocks[first:], nil
}

// encode adds the entries that some more versions have in a table.
func (m *memBlocks) encode(t table, versions []appended, seed bloom.Seed) error {
	e := newEncoder(func(_ table, key, value []byte) error {
		if len(m.blocks) == 0 || t.isFull(m.blocks[len(m.blocks)-1].Entries) {
			m.blocks = append(m.blocks, memBlock{})
		}
		last := &m.blocks[len(m.blocks)-1]
		last.Add(key, value)
		if t.isFull(last.Entries) && t.hasSummaries() {
			last.summary = summarizeRows(last.Entries, seed)
		}
		return nil
	})
	for _, v := range versions {
		if err := e.encode(t, v); err != nil {
			return err
		}
		m.encoded++
	}
	return nil
}

// scanPending goes on with a scan in the updates that the reader's snapshot of the file lacks.
// If wanted is not nil, it passes over the blocks whose summaries that refuses.
func (r *Reader) scanPending(t table, from []byte, wanted func(summary []byte) bool, visit visitor) error {
	for _, u := range r.pending {
		blocks, err := u.memtable.blocksFrom(t, from, r.store.hashSeed)
		if err != nil {
			return err
		}
		for _, b := range blocks {
			if wanted != nil && b.summary != nil && !wanted(b.summary) {
				continue
			}
			if more, err := scanEntries(b.Entries, from, visit); !more || err != nil {
				return err
			}
		}
	}
	return nil
}
