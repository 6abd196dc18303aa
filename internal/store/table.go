package store

import (
	"slices"
	"strconv"

	"github.com/errata-stream/errata/internal/store/block"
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
	causeTable
	tableCount
)

// effectTables are the tables whose entries follow from the journal.
var effectTables = []table{changeTable, rowTable, memberTable, pairingTable, causeTable}

// tableBuckets hold each table's blocks.
var tableBuckets = [tableCount]string{"commits", "lines", "changes", "refused", "rows", "members", "pairings", "causes"}

// summaryBuckets hold a summary of each block, for the tables that are searched by a row's key.
var summaryBuckets = [tableCount]string{rowTable: "row-index", pairingTable: "pairing-index"}

func (t table) hasSummaries() bool { return summaryBuckets[t] != "" }

// eraTables are the tables of which each era has its own.
var eraTables = []table{rowTable, memberTable, pairingTable}

// bucket returns the name of the bucket that has the table's blocks in an era.
func (t table) bucket(era int) string { return t.nameIn(era, tableBuckets[t]) }

// summaryBucket is bucket for the summaries.
func (t table) summaryBucket(era int) string { return t.nameIn(era, summaryBuckets[t]) }

func (t table) nameIn(era int, name string) string {
	if era == 0 || !slices.Contains(eraTables, t) {
		return name
	}
	return name + "-" + strconv.Itoa(era)
}

// bucketsOfEra returns the buckets of an era's own tables.
func bucketsOfEra(era int) (names []string) {
	for _, t := range eraTables {
		names = append(names, t.bucket(era))
		if t.hasSummaries() {
			names = append(names, t.summaryBucket(era))
		}
	}
	return names
}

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

// visitor is given entries in order until it returns false or an error. It may keep the value,
// but not the key.
type visitor func(key, value []byte) (more bool, err error)

// scanEntries visits a block's entries from a key on, and reports whether visit wants more.
func scanEntries(entries, from []byte, visit visitor) (more bool, err error) {
	var it block.Iterator
	it.Reset(entries)
	for found := it.Seek(from); found; found = it.Next() {
		if more, err := visit(it.Key, it.Value); !more || err != nil {
			return false, err
		}
	}
	return true, it.Err()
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
	if r.lacks(tableBuckets[t]) {
		return r.scanPending(t, from, nil, visit)
	}
	c := listIn(r.tx, t.bucket(r.era)).Seek(from)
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
