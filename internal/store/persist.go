package store

import (
	"errors"
	"runtime/debug"

	"github.com/errata-stream/errata/internal/store/codec"
	"github.com/errata-stream/errata/internal/store/idindex"
	"github.com/errata-stream/errata/internal/store/kv"
)

// persister is what lasts from one call of Persist to the next. Nothing else uses it.
type persister struct {
	// err is the first failure.
	err    error
	tables tableWriter
	ids    *idindex.Writer
	// waiting is in order, oldest first.
	waiting []waitingCheckpoint
}

// Persist writes a closed update in one transaction, and returns once that is durable. An empty
// update only confirms that the commit log has no later writer.
//
// Updates are persisted in order and one at a time, beside the writer's work on later ones.
// After an error the outcome is unknown, and every later call returns the same error: close the
// store and open it again.
func (s *Store) Persist(u *Update) error {
	p := &s.persister
	if p.err == nil {
		p.err = s.persist(u)
	}
	if p.err != nil {
		return p.err
	}
	s.dropOldestPending()
	return nil
}

// errOutOfTurn guards invariant 2 of update.go in every build, since breaking it would lose writes.
var errOutOfTurn = errors.New("an update was persisted while open, or out of its turn")

func (s *Store) persist(u *Update) (err error) {
	defer catchPanic(&err, debug.SetPanicOnFault(true))
	if pending := s.pendingUpdates(); len(pending) == 0 || pending[0] != u || !u.closed {
		return errOutOfTurn
	}
	ids := s.persister.ids
	ids.Enqueue(u.frozen...)
	if len(u.actions) == 0 {
		return s.file.Confirm() // What the writer read must not be stale.
	}

	if err := s.file.faults.at("begin"); err != nil {
		return err
	}
	tx, err := s.db.BeginWrite()
	if err != nil {
		return err
	}
	defer tx.Rollback()
	transaction := &Transaction{tx: tx}
	if s.file.Shared != nil {
		tx = recordingTx{Tx: tx, steps: &transaction.Record}
	}
	if err := s.newWriteTx(tx, u).run(); err != nil {
		return err
	}

	u.txID.Store(tx.ID())
	ids.Stage(tx.ID())
	if err := s.file.faults.at("commit"); err != nil {
		return err
	}
	if err := s.file.commitLog().Commit(transaction); err != nil {
		return err
	}
	ids.Publish()
	return s.file.faults.at("committed")
}

// writeTx is the transaction in which Persist writes an update.
type writeTx struct {
	*persister
	store  *Store
	update *Update
	tx     kv.Tx
	// reader reads tx, less the blocks that tables still has open.
	reader *Reader
	// encoder adds its entries to tables.
	encoder encoder
}

func (s *Store) newWriteTx(tx kv.Tx, u *Update) *writeTx {
	p := &s.persister
	p.tables.begin(tx, s.hashSeed)
	return &writeTx{
		persister: p,
		store:     s,
		update:    u,
		tx:        tx,
		reader:    &Reader{store: s, tx: tx},
		encoder:   encoder{add: p.tables.add, addCompressed: p.tables.addCompressed},
	}
}

// run does all of the transaction but its commit: the update's actions, and then a share of the
// ID index's upkeep.
func (w *writeTx) run() error {
	for _, action := range w.update.actions {
		if err := action(w); err != nil {
			return err
		}
	}
	if err := w.tables.finish(); err != nil {
		return err
	}
	if err := w.storeFrozenIDs(); err != nil {
		return err
	}
	return w.ids.Compact(w.indexTx(), w.store.Base().retained())
}

func (w *writeTx) indexTx() idindex.Tx {
	return idindex.Tx{Runs: w.tx.Bucket(idBucket), Added: w.update.addedIDs, StoreAll: w.update.storeAll}
}

// storeFrozenIDs goes on with storing the ID index's frozen buffers, and then stores the
// checkpoints that were waiting for them.
func (w *writeTx) storeFrozenIDs() error {
	before := w.ids.Through()
	if err := w.ids.StoreFrozen(w.indexTx()); err != nil {
		return err
	}
	if through := w.ids.Through(); through != before {
		if err := putMeta(w.tx, indexedKey, codec.AppendUint(nil, through)); err != nil {
			return err
		}
	}
	return w.putReadyCheckpoints()
}

// putVersion writes an appended version to every table.
func (w *writeTx) putVersion(v appended) error {
	for t := range tableCount {
		if err := w.encoder.encode(t, v); err != nil {
			return err
		}
	}
	return w.putIdempotencyKey(v.commit)
}
