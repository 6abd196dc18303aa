package store

import (
	"runtime/debug"
	"slices"

	"github.com/errata-stream/errata/internal/store/idindex"
	"github.com/errata-stream/errata/internal/store/kv"
)

// Reader reads one snapshot of a job's file, on one goroutine. What it returns stays valid after
// its View has ended.
type Reader struct {
	store *Store
	// era is the one whose rows and members are read, and whose inputs the lines have.
	era int
	// withPending is set if ViewLatest made the reader.
	withPending bool

	// begin sets these together.
	// tx is nil until the reader's first read.
	tx kv.Tx
	// pending is the updates that tx lacks, if the reader is withPending.
	pending []*Update
	// ids and keys are the indexes that go with tx.
	ids, keys idindex.Snapshot

	// runs is the ID index's bucket, once IDSeqs has opened it.
	runs kv.Bucket
	// chunks serves Line.
	chunks       chunkCache
	recentCauses causeCache
}

// View runs read on a snapshot of the file, from any goroutine.
//
// An open snapshot holds up the file's growth, so read must not wait on a client, and must not
// call View or ViewLatest. The snapshot may have a commit that is not yet durable, so callers
// read only up to a version that they know to be.
func (s *Store) View(read func(*Reader) error) (err error) {
	defer catchPanic(&err, debug.SetPanicOnFault(true))
	r := &Reader{store: s, era: s.Lineage.Era()}
	defer r.end()
	if err := r.begin(); err != nil {
		return err
	}
	return read(r)
}

// ViewLatest is View for the job's writer. It reads the file together with every update that is
// not yet in it, the open one too. It waits for no Persist, and takes a snapshot of the file only
// if read needs one.
//
// Of a pending update it sees the appended versions and their IDs. Checkpoints, cursors, a new
// base and trimming show only once they are persisted.
func (s *Store) ViewLatest(read func(*Reader) error) (err error) {
	defer catchPanic(&err, debug.SetPanicOnFault(true))
	r := &Reader{store: s, era: s.Lineage.Era(), withPending: true}
	defer r.end()
	return read(r)
}

// begin takes the reader's snapshot, unless it has one. It looks at memory before it begins the
// transaction, so nothing can leave memory unseen: see invariant 3 in update.go.
func (r *Reader) begin() error {
	if r.tx != nil {
		return nil
	}
	s := r.store
	if err := s.file.faults.at("read"); err != nil {
		return err
	}
	var pending []*Update
	if r.withPending {
		pending = s.pendingUpdates()
	}
	ids := s.ids.Snapshot()
	keys := s.keys.Snapshot()
	tx, err := s.db.BeginRead()
	if err != nil {
		return err
	}
	r.tx = tx
	r.pending = notCommittedIn(tx.ID(), pending)
	r.ids = ids.At(tx.ID())
	r.keys = keys.At(tx.ID())
	return nil
}

// Base returns the store's.
func (r *Reader) Base() *Checkpoint { return r.store.Base() }

// UseEra has the reader read an earlier era. It is not for one that ViewLatest made.
func (r *Reader) UseEra(era int) { r.era = era }

// lacks reports whether a bucket is missing because the file still has format 1.
func (r *Reader) lacks(bucket string) bool {
	return r.store.wasFormat1 && slices.Contains(bucketsOfFormat[2], bucket) && r.tx.Bucket(bucket).Err() != nil
}

func (r *Reader) end() {
	if r.tx != nil {
		r.tx.Rollback()
	}
}
