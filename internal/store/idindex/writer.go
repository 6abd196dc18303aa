package idindex

import (
	"bytes"
	"math"
	"slices"

	"github.com/errata-stream/errata/internal/invariant"
	"github.com/errata-stream/errata/internal/store/bloom"
	"github.com/errata-stream/errata/internal/store/kv"
)

// Writer keeps the runs in the file. It belongs to the goroutine that persists updates, and must
// not be used after a transaction has failed.
//
// Before each transaction, call Enqueue with what its update froze. In the transaction, call
// StoreFrozen, Compact and Stage. Once it has committed, call Publish.
type Writer struct {
	index *Index
	// runs is as of the current transaction. It is replaced or appended to, and never overwritten.
	runs []*run
	// staged is the latest generation, committed or not.
	staged *generation
	// queue is the frozen buffers that are not yet runs, oldest first.
	queue []*Frozen
	// flush is that of the first queued buffer, or nil if it has not begun.
	flush *flush
	// merges are those under way, oldest first.
	merges []*merge
	// garbage is the names of runs to delete: merged ones, and those that a restart left unfinished.
	garbage [][]byte
}

// flush is a frozen buffer on its way to being a run.
type flush struct {
	out *runBuilder
	// partitions are those that out has yet to be given.
	partitions [][]entry
}

// Tx is a write transaction, and how much work it should do for the index.
type Tx struct {
	// Runs is the index's bucket.
	Runs kv.Bucket
	// Added is how many entries the transaction's update noted. The work is in proportion to it,
	// so that the index keeps up with large batches and does not delay small ones.
	Added int
	// StoreAll lifts the limit on the work of StoreFrozen.
	StoreAll bool
}

// flushBudget returns how many entries of frozen buffers a transaction stores.
func (tx Tx) flushBudget() int {
	const fewest, forEachAdded = 1 << 13, 32
	if tx.StoreAll {
		return math.MaxInt
	}
	return max(fewest, forEachAdded*tx.Added)
}

// mergeBudget returns how many entries a transaction merges. For each entry that it added, that is
// more than the number of merges in an entry's life.
func (tx Tx) mergeBudget() int {
	const fewest, forEachAdded = 2 * blockEntries, 4
	return fewest + forEachAdded*tx.Added
}

// sweepBudget returns how many records of garbage a transaction deletes, which is several for
// each block that it may merge.
func (tx Tx) sweepBudget() int { return 8 * tx.mergeBudget() / blockEntries }

// Load reads the summaries of the runs in the index's bucket. wantThrough is what Writer.Through
// gave when the file was last written. The lines from there on must then be noted again.
// runs is nil if the file has no such bucket yet.
func Load(runs kv.Bucket, seed bloom.Seed, wantThrough uint64) (_ *Index, _ *Writer, err error) {
	var names [][]byte
	if runs != nil {
		names, _, err = kv.KeysWhile(runs, func([]byte) bool { return true })
	}
	if err != nil {
		return nil, nil, err
	}
	w := new(Writer)
	for _, name := range names {
		r, err := loadRun(runs, name)
		switch {
		case err != nil:
			return nil, nil, err
		case r == nil:
			w.garbage = append(w.garbage, bytes.Clone(name))
		case r.fromSeq != w.Through():
			return nil, nil, errGap(w.Through())
		default:
			w.runs = append(w.runs, r)
		}
	}
	if w.Through() != wantThrough {
		return nil, nil, errGap(w.Through())
	}
	w.staged = &generation{runs: w.runs}
	w.index = &Index{seed: seed, open: &buffer{lastSeq: wantThrough}, committed: w.staged}
	w.Publish()
	return w.index, w, nil
}

func errGap(seq uint64) error { return kv.Damaged("the ID index has a gap at line %d", seq) }

// Through returns the sequence number that the runs reach up to, as of the current transaction.
func (w *Writer) Through() uint64 { return through(w.runs) }

// Shape is how much the index has stored, and how much of its upkeep is unfinished.
type Shape struct{ Runs, Entries, Merges, Garbage int }

// Shape describes the index as of the current transaction.
func (w *Writer) Shape() Shape {
	shape := Shape{Runs: len(w.runs), Merges: len(w.merges), Garbage: len(w.garbage)}
	for _, r := range w.runs {
		shape.Entries += r.count
	}
	return shape
}

// Enqueue takes frozen buffers to store, in order. Their lines must be in the file by the end of
// the next transaction.
func (w *Writer) Enqueue(frozen ...*Frozen) { w.queue = append(w.queue, frozen...) }

// HasStored reports whether every enqueued buffer that ends by a sequence number is now a run.
func (w *Writer) HasStored(toSeq uint64) bool { return len(w.queue) == 0 || w.queue[0].toSeq > toSeq }

// StoreFrozen goes on with storing the enqueued buffers, a partition at a time.
func (w *Writer) StoreFrozen(tx Tx) error {
	budget := tx.flushBudget()
	var sorted []entry
	for len(w.queue) > 0 && budget > 0 {
		if err := w.resumeFlush(tx.Runs); err != nil {
			return err
		}
		f := w.flush
		for len(f.partitions) > 0 {
			if budget <= 0 {
				return nil
			}
			sorted = sortPartition(sorted, f.partitions[0])
			for _, e := range sorted {
				if invariant.Enabled {
					w.queue[0].checkFilterHas(e)
				}
				if err := f.out.add(e); err != nil {
					return err
				}
			}
			f.partitions = f.partitions[1:]
			budget -= len(sorted)
		}
		if err := f.out.finish(); err != nil {
			return err
		}
		w.runs = append(w.runs, f.out.run)
		w.queue = slices.Delete(w.queue, 0, 1)
		w.flush = nil
	}
	return nil
}

// resumeFlush readies the flush of the first enqueued buffer for this transaction.
func (w *Writer) resumeFlush(runs kv.Bucket) error {
	if w.flush != nil {
		w.flush.out.resume(runs)
		return nil
	}
	frozen := w.queue[0]
	r := &run{fromSeq: w.Through(), toSeq: frozen.toSeq}
	r.highest = frozen.highest
	if at := w.findGarbage(r); at >= 0 { // A restart interrupted an earlier flush of the same lines.
		w.garbage = slices.Delete(w.garbage, at, at+1)
		if err := runs.DeleteBucket(r.name()); err != nil {
			return err
		}
	}
	out, err := newRunBuilder(runs, r, frozen.count)
	if err != nil {
		return err
	}
	w.flush = &flush{out: out, partitions: frozen.partitions[:]}
	return nil
}

// findGarbage returns the place of a run's name among the garbage, or -1.
func (w *Writer) findGarbage(r *run) int {
	name := r.name()
	return slices.IndexFunc(w.garbage, func(other []byte) bool { return bytes.Equal(other, name) })
}

// Compact does a transaction's share of merging runs, and of deleting those that are no longer needed.
func (w *Writer) Compact(tx Tx, retained Retained) error {
	if err := w.startMergeIfDue(tx.Runs, retained); err != nil {
		return err
	}
	if err := w.advanceMerge(tx, retained); err != nil {
		return err
	}
	return w.sweep(tx)
}

// sweep deletes some garbage. bbolt reads every page that it frees, so a large run goes a few
// records at a time.
func (w *Writer) sweep(tx Tx) error {
	if invariant.Enabled {
		for _, r := range w.runs {
			invariant.Check(w.findGarbage(r) < 0, "ID index 5", "the run from %d to %d is in use and is to be deleted", r.fromSeq, r.toSeq)
		}
	}
	budget := tx.sweepBudget()
	for budget > 0 && len(w.garbage) > 0 {
		bucket := tx.Runs.Bucket(w.garbage[0])
		keys, next, err := kv.KeysWhile(bucket, func([]byte) bool {
			budget--
			return budget >= 0
		})
		if err != nil {
			return err
		}
		if next != nil {
			return kv.DeleteAll(bucket, keys)
		}
		if err := tx.Runs.DeleteBucket(w.garbage[0]); err != nil {
			return err
		}
		w.garbage = w.garbage[1:]
	}
	return nil
}

// Stage links the generation of a transaction that is about to commit. Readers use it if their
// snapshots of the file have that commit.
func (w *Writer) Stage(txID uint64) {
	if invariant.Enabled {
		invariant.Check(txID > w.staged.txID, "ID index 6", "generation %d follows generation %d", txID, w.staged.txID)
		checkCoverage(w.runs, w.queue)
	}
	next := &generation{txID: txID, runs: w.runs}
	w.staged.next.Store(next)
	w.staged = next
}

// Publish says that the staged transaction has committed. The index then lets go of earlier
// generations, and of the buffers that have become runs.
func (w *Writer) Publish() {
	x := w.index
	x.mu.Lock()
	defer x.mu.Unlock()
	x.committed = w.staged
	filterBytes := 0
	for _, r := range w.runs {
		filterBytes += len(r.filter)
	}
	x.filterBytes.Store(int64(filterBytes))
	// The list is copied, since its old array would keep the stored buffers in memory.
	x.frozen = append([]*Frozen(nil), notStoredIn(w.runs, x.frozen)...)
}
