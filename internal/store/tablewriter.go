package store

import (
	"bytes"

	"github.com/errata-stream/errata/internal/store/block"
	"github.com/errata-stream/errata/internal/store/bloom"
	"github.com/errata-stream/errata/internal/store/kv"
	"github.com/errata-stream/errata/internal/store/record"
)

// A table's last block is taken up again by the next transaction if it is stored in less than
// this size. So small commits share blocks too.
const reopenBytes = 3 << 10

// tableWriter appends entries to the tables in a write transaction. It lasts from one transaction
// to the next only so that its buffers are used again.
type tableWriter struct {
	tx   kv.Tx
	seed bloom.Seed
	// era is the one whose tables are written.
	era  int
	open [tableCount]openBlock
}

// openBlock holds the entries of a table that are not yet in the transaction.
type openBlock struct {
	block.Builder
	// mayReopen is true until the writer has looked whether to take up the stored last block.
	mayReopen bool
}

// begin readies the writer for a transaction.
func (w *tableWriter) begin(tx kv.Tx, seed bloom.Seed, era int) {
	w.era = era
	w.tx = tx
	w.seed = seed
	for t := range w.open {
		w.open[t].mayReopen = true
	}
}

// useEra has the next entries go to the tables of an era.
func (w *tableWriter) useEra(era int) error {
	for _, t := range eraTables {
		if err := w.flush(t); err != nil {
			return err
		}
		w.open[t].mayReopen = true
	}
	w.era = era
	return nil
}

// add appends an entry, whose key must be above all others in the table.
func (w *tableWriter) add(t table, key, value []byte) error {
	open := &w.open[t]
	if open.mayReopen {
		if err := w.reopen(t); err != nil {
			return err
		}
	}
	open.Add(key, value)
	if !t.isFull(open.Entries) {
		return nil
	}
	return w.storeBlock(t, record.S2)
}

// addCompressed is add for a value that is already compressed. It becomes a block of its own.
func (w *tableWriter) addCompressed(t table, key, value []byte) error {
	if err := w.storeBlock(t, record.S2); err != nil {
		return err
	}
	w.open[t].Add(key, value)
	return w.storeBlock(t, record.Plain)
}

// reopen moves a table's last block from the transaction into the open block, if it is small.
func (w *tableWriter) reopen(t table) error {
	open := &w.open[t]
	open.mayReopen = false
	blocks := listIn(w.tx, t.bucket(w.era))
	last := blocks.Last()
	if !last.Valid() || len(last.Packed) >= reopenBytes {
		return last.Err
	}
	entries, err := last.Borrow()
	if err != nil || t.isFull(entries) {
		return err
	}
	open.Entries = append(open.Entries, entries...)
	open.LastKey = bytes.Clone(last.Key)
	if t.hasSummaries() {
		if err := listIn(w.tx, t.summaryBucket(w.era)).Delete(last.Key); err != nil {
			return err
		}
	}
	return blocks.Delete(last.Key)
}

// storeBlock puts a table's open block in the transaction, unless it is empty.
func (w *tableWriter) storeBlock(t table, how record.Compression) error {
	open := &w.open[t]
	entries := open.Entries
	if len(entries) == 0 {
		return nil
	}
	open.Entries = entries[:0]
	open.mayReopen = false
	if t.hasSummaries() {
		summary := summarizeRows(entries, w.seed)
		if err := listIn(w.tx, t.summaryBucket(w.era)).Put(open.LastKey, summary, record.Plain); err != nil {
			return err
		}
	}
	return listIn(w.tx, t.bucket(w.era)).Put(open.LastKey, entries, how)
}

// flush puts all of a table's entries in the transaction, so that a Reader sees them.
func (w *tableWriter) flush(t table) error {
	if len(w.open[t].Entries) == 0 {
		return nil
	}
	err := w.storeBlock(t, record.S2)
	w.open[t].mayReopen = true
	return err
}

// finish flushes every table, and lets go of the transaction and of any buffer that grew large.
func (w *tableWriter) finish() error {
	for t := range tableCount {
		if err := w.flush(t); err != nil {
			return err
		}
		if cap(w.open[t].Entries) > 4*blockBytes {
			w.open[t].Entries = nil
		}
	}
	w.tx = nil
	return nil
}
