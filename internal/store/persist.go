package store

import (
	"errors"
	"runtime/debug"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/store/coldstore"
	"github.com/errata-stream/errata/internal/store/idindex"
	"github.com/errata-stream/errata/internal/store/kv"
)

// persister is what lasts from one call of Persist to the next. Nothing else uses it.
type persister struct {
	// err is the first failure.
	err       error
	tables    tableWriter
	ids, keys *idindex.Writer
	// format is the file's.
	format uint64
	// waiting is in order, oldest first.
	waiting []waitingCheckpoint
	// coldThrough is the Through of the last batch of cold state.
	coldThrough uint64
	// garbage is nil until the cold state is opened.
	garbage *coldstore.Garbage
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
	p := &s.persister
	p.ids.Enqueue(u.ids.frozen...)
	p.keys.Enqueue(u.keys.frozen...)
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
	if s.file.Shared != nil || s.replacement != nil {
		tx = recordingTx{Tx: tx, steps: &transaction.Record}
	}
	w := s.newWriteTx(tx, u)
	if err := w.run(); err != nil {
		return err
	}

	u.txID.Store(tx.ID())
	p.ids.Stage(tx.ID())
	p.keys.Stage(tx.ID())
	if err := s.file.faults.at("commit"); err != nil {
		return err
	}
	if err := s.file.commitLog().Commit(transaction); err != nil {
		return err
	}
	if s.replacement != nil {
		if err := s.replacement.Add(transaction.Record); err != nil {
			return err
		}
	}
	p.ids.Publish()
	p.keys.Publish()
	for _, committed := range w.onCommit {
		committed()
	}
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
	// onCommit is called once the transaction has committed.
	onCommit []func()
}

func (s *Store) newWriteTx(tx kv.Tx, u *Update) *writeTx {
	p := &s.persister
	p.tables.begin(tx, s.hashSeed, s.Lineage.Era())
	return &writeTx{
		persister: p,
		store:     s,
		update:    u,
		tx:        tx,
		reader:    &Reader{store: s, tx: tx, era: s.Lineage.Era()},
		encoder:   encoder{add: p.tables.add, addCompressed: p.tables.addCompressed},
	}
}

// run does all of the transaction but its commit: the update's actions, and then a share of the
// indexes' upkeep.
func (w *writeTx) run() error {
	if err := w.takeFormat(); err != nil {
		return err
	}
	if err := sweepCold(w.tx, w.garbage); err != nil {
		return err
	}
	for _, action := range w.update.actions {
		if err := action(w); err != nil {
			return err
		}
	}
	if err := w.tables.finish(); err != nil {
		return err
	}
	if err := w.storeFrozen(); err != nil {
		return err
	}
	base := w.store.Base()
	if err := w.ids.Compact(w.indexTx(idBucket, w.update.ids), base.retained()); err != nil {
		return err
	}
	return w.keys.Compact(w.indexTx(keyBucket, w.update.keys), base.retainedVersions())
}

// takeFormat gives a file of an earlier format the current one.
func (w *writeTx) takeFormat() error {
	if w.format == Format {
		return nil
	}
	if err := addBuckets(w.tx, w.format); err != nil {
		return err
	}
	w.format = Format
	return putFormat(w.tx)
}

func (w *writeTx) indexTx(bucket string, work indexWork) idindex.Tx {
	return idindex.Tx{Runs: w.tx.Bucket(bucket), Added: work.added, StoreAll: w.update.storeAll}
}

// storeFrozen goes on with storing the indexes' frozen buffers, and then stores the checkpoints
// that were waiting for them.
func (w *writeTx) storeFrozen() error {
	if err := w.storeFrozenOf(w.ids, w.indexTx(idBucket, w.update.ids), indexedKey); err != nil {
		return err
	}
	if err := w.storeFrozenOf(w.keys, w.indexTx(keyBucket, w.update.keys), keysIndexedKey); err != nil {
		return err
	}
	return w.putReadyCheckpoints()
}

// storeFrozenOf is for one index, and records under a key of the meta bucket how far it has come.
func (w *writeTx) storeFrozenOf(index *idindex.Writer, tx idindex.Tx, metaKey string) error {
	before := index.Through()
	if err := index.StoreFrozen(tx); err != nil || index.Through() == before {
		return err
	}
	return putMeta(w.tx, metaKey, codec.AppendUint(nil, index.Through()))
}

// putVersion writes an appended version to every table.
func (w *writeTx) putVersion(v appended) error {
	for t := range tableCount {
		if err := w.encoder.encode(t, v); err != nil {
			return err
		}
	}
	return nil
}
