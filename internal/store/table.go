package store

import (
	"bytes"
)

// table is a list of entries that grows only at its end, in key order. The entries
// are packed into compressed blocks, each stored under its last key: a bbolt key
// for each event or row would cost fifty times as much.
type table int

const (
	commitTable table = iota
	lineTable
	changeTable
	refusedTable
	rowTable
	memberTable
	pairingTable
	tableCount
)

var tableBuckets = [tableCount]string{"commits", "lines", "changes", "refused", "rows", "members", "pairings"}

// indexBuckets hold a summary of each block, for the tables that are searched by key.
var indexBuckets = [tableCount]string{rowTable: "row-index", pairingTable: "pairing-index"}

const (
	blockBytes = 16 << 10
	// A last block below this size is taken up again by the next transaction, so
	// that small commits share blocks too.
	reopenBytes = 3 << 10
)

// blockBytes is less for rows, since reading one key's takes a block for each.
func (t table) blockBytes() int {
	if t == rowTable {
		return blockBytes * 3 / 8
	}
	return blockBytes
}

// entries walks a block. An entry is the length of the prefix that its key shares
// with the one before, the rest of its key, and its value.
type entries struct {
	decoder
	key, value []byte // the key is overwritten by next
}

func (e *entries) next() bool {
	if !e.more() {
		return false
	}
	if shared := e.uint(); shared <= uint64(len(e.key)) {
		e.key = append(e.key[:shared], e.bytes()...)
		e.value = e.bytes()
	} else {
		e.fail()
	}
	return !e.bad
}

// visitor is given entries in order until it returns false or an error. It may
// keep the value but not the key.
type visitor func(key, value []byte) (more bool, err error)

func scanBlock(r record, from []byte, visit visitor) (more bool, err error) {
	block, err := r.payload()
	if err != nil {
		return false, err
	}
	return scanEntries(block, from, visit)
}

func scanEntries(block, from []byte, visit visitor) (more bool, err error) {
	e := entries{decoder: decoder{rest: block}}
	for e.next() {
		if from != nil && bytes.Compare(e.key, from) < 0 {
			continue
		}
		from = nil
		if more, err := visit(e.key, e.value); !more || err != nil {
			return false, err
		}
	}
	return true, e.err()
}

// scan visits a table's entries from a key on.
func (r *Reader) scan(t table, from []byte, visit visitor) error {
	if err := r.begin(); err != nil {
		return err
	}
	c := r.shelf(tableBuckets[t]).seek(from)
	for ; c.ok(); c.next() {
		if more, err := scanBlock(c.record, from, visit); err != nil || !more {
			return err
		}
	}
	if c.err != nil {
		return c.err
	}
	return r.scanPending(t, from, nil, visit)
}

// tail is the block of a table that a write transaction is filling.
type tail struct {
	block   []byte
	lastKey []byte
	looked  bool // at the stored last block, for whether to take it up
}

// addEntry appends an entry, whose key is above all others in the table.
func (w *writeTx) addEntry(t table, key, value []byte) error {
	if !w.store.tails[t].looked {
		if err := w.reopen(t); err != nil {
			return err
		}
	}
	if w.store.tails[t].add(key, value); len(w.store.tails[t].block) >= t.blockBytes() {
		return w.closeBlock(t, true)
	}
	return nil
}

// addPacked appends an entry whose value is already compressed, as a block of its own.
func (w *writeTx) addPacked(t table, key, value []byte) error {
	if err := w.closeBlock(t, true); err != nil {
		return err
	}
	w.store.tails[t].add(key, value)
	return w.closeBlock(t, false)
}

func (t *tail) add(key, value []byte) {
	shared := 0
	for len(t.block) > 0 && shared < min(len(key), len(t.lastKey)) && key[shared] == t.lastKey[shared] {
		shared++
	}
	t.block = appendBytes(appendBytes(appendLen(t.block, shared), key[shared:]), value)
	t.lastKey = append(t.lastKey[:0], key...)
}

func (w *writeTx) reopen(t table) error {
	w.store.tails[t].looked = true
	blocks := w.shelf(tableBuckets[t])
	last := blocks.last()
	if !last.ok() || len(last.packed) >= reopenBytes {
		return last.err
	}
	block, err := last.payload()
	if err != nil || len(block) >= t.blockBytes() {
		return err
	}
	w.store.tails[t].block, w.store.tails[t].lastKey = append(w.store.tails[t].block, block...), bytes.Clone(last.key)
	if indexBuckets[t] != "" {
		if err := w.shelf(indexBuckets[t]).delete(last.key); err != nil {
			return err
		}
	}
	return blocks.delete(last.key)
}

func (r *writeTx) closeBlock(t table, compress bool) error {
	tail := &r.store.tails[t]
	if len(tail.block) == 0 {
		return nil
	}
	block := tail.block
	tail.block, tail.looked = block[:0], true
	if indexBuckets[t] != "" {
		if err := r.shelf(indexBuckets[t]).put(tail.lastKey, r.store.summarizeRows(block), false); err != nil {
			return err
		}
	}
	return r.shelf(tableBuckets[t]).put(tail.lastKey, block, compress)
}

// flush stores the block being filled, if there is one.
func (w *writeTx) flush(t table) error {
	if len(w.store.tails[t].block) == 0 {
		return nil
	}
	defer func() { w.store.tails[t].looked = false }()
	return w.closeBlock(t, true)
}
