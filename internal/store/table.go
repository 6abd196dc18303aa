package store

import (
	"bytes"

	"github.com/errata-stream/errata/internal/invariant"
	"github.com/errata-stream/errata/internal/store/codec"
	"github.com/errata-stream/errata/internal/store/record"
)

// table names a list of entries that grows only at its end, in key order. The entries are packed
// into compressed blocks, each stored under its last key, since a bbolt key for each event or row
// would cost fifty times as much. Exports have these numbers, so they must not change.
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

// effectTables are the tables whose entries follow from the journal.
var effectTables = []table{changeTable, rowTable, memberTable, pairingTable}

// tableBuckets hold each table's blocks.
var tableBuckets = [tableCount]string{"commits", "lines", "changes", "refused", "rows", "members", "pairings"}

// summaryBuckets hold a summary of each block, for the tables that are searched by a row's key.
var summaryBuckets = [tableCount]string{rowTable: "row-index", pairingTable: "pairing-index"}

func (t table) hasSummaries() bool { return summaryBuckets[t] != "" }

// A block is full once its entries reach these sizes. Blocks of rows are smaller, since reading
// the rows of one key takes a block for each of them.
const (
	blockBytes    = 16 << 10
	rowBlockBytes = 6 << 10
)

// isFull reports whether a block of the table takes no more entries.
func (t table) isFull(entries []byte) bool {
	if t == rowTable {
		return len(entries) >= rowBlockBytes
	}
	return len(entries) >= blockBytes
}

// block is a block that is being filled. An entry is the length of the prefix that its key shares
// with the key before, then the rest of its key, and then its value.
type block struct {
	entries []byte
	lastKey []byte
}

// add appends an entry, whose key must be above the last.
func (b *block) add(key, value []byte) {
	shared := 0
	if len(b.entries) > 0 {
		if invariant.Enabled && bytes.Compare(key, b.lastKey) <= 0 {
			invariant.Check(false, "updates 4", "key %x follows key %x", key, b.lastKey)
		}
		shared = commonPrefixLen(key, b.lastKey)
	}
	b.entries = codec.AppendLen(b.entries, shared)
	b.entries = codec.AppendBytes(b.entries, key[shared:])
	b.entries = codec.AppendBytes(b.entries, value)
	b.lastKey = append(b.lastKey[:0], key...)
}

func commonPrefixLen(a, b []byte) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// visitor is given entries in order until it returns false or an error. It may keep the value,
// but not the key.
type visitor func(key, value []byte) (more bool, err error)

// scanEntries visits a block's entries from a key on, and reports whether visit wants more.
func scanEntries(entries, from []byte, visit visitor) (more bool, err error) {
	var key []byte
	d := codec.NewDecoder(entries)
	for d.More() {
		shared := d.Uint()
		suffix := d.Bytes()
		value := d.Bytes()
		if d.Failed() || shared > uint64(len(key)) {
			d.Fail()
			break
		}
		key = append(key[:shared], suffix...)
		if from != nil && bytes.Compare(key, from) < 0 {
			continue
		}
		from = nil // All later keys are above it.
		if more, err := visit(key, value); !more || err != nil {
			return false, err
		}
	}
	return true, d.Err()
}

// scanStored is scanEntries for the block that a cursor is at.
func scanStored(c *record.Cursor, from []byte, visit visitor) (more bool, err error) {
	if c.Err != nil {
		return false, c.Err
	}
	entries, err := c.Payload()
	if err != nil {
		return false, err
	}
	return scanEntries(entries, from, visit)
}

// scan visits a table's entries from a key on.
func (r *Reader) scan(t table, from []byte, visit visitor) error {
	if err := r.begin(); err != nil {
		return err
	}
	c := listIn(r.tx, tableBuckets[t]).Seek(from)
	for ; c.Valid(); c.Next() {
		if more, err := scanStored(c, from, visit); !more || err != nil {
			return err
		}
	}
	if c.Err != nil {
		return c.Err
	}
	return r.scanPending(t, from, nil, visit)
}
