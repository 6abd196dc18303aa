package store

import (
	"runtime/debug"
	"sync/atomic"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
)

// Update is what one transaction will write. The job's writer fills it in memory, closes it
// and hands it to Persist. Until it is in the file, ViewLatest reads it from memory.
//
// Its methods belong to the writer's goroutine. None of them does I/O or waits for any.
type Update struct {
	store *Store

	// The writer sets these fields until Close, and Persist reads them afterwards.
	steps    []func(*writeTx) error // what the transaction does, in order
	frozen   []*frozenIDs           // the parts of the ID index that this update froze
	addedIDs int                    // sets the pace of the ID index's upkeep
	storeAll bool                   // the transaction must store every frozen part

	// memtable serves ViewLatest. Persist never touches it.
	memtable memtable

	// written is set by Persist just before it commits.
	written atomic.Pointer[written]
}

// written says which snapshots of the file hold an update, and what they hold of the ID index.
type written struct {
	txID uint64
	runs []*idRun
}

// NewUpdate opens the next update. The one before must have been closed.
func (s *Store) NewUpdate() *Update {
	u := &Update{store: s}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending = append(s.pending, u)
	return u
}

// Update fills, closes and persists one update. No other may be pending.
func (s *Store) Update(fill func(*Update)) error {
	u := s.NewUpdate()
	fill(u)
	u.Close()
	return s.Persist(u)
}

// addStep gives the update's transaction one more thing to do.
func (u *Update) addStep(step func(*writeTx) error) { u.steps = append(u.steps, step) }

// Append adds the next version: its record, its lines, and all that the engine made of them.
// ViewLatest sees it at once.
//
// The lines are not kept. packed returns them as PackLines does, and may be called from two
// goroutines at once. Neither c nor effect may change afterwards.
func (u *Update) Append(c *Commit, lines []event.Line, packed func() []Chunk, effect *engine.Commit) {
	u.noteIDs(c, lines)
	v := version{commit: c, packed: packed, effect: effect}
	u.memtable.add(v)
	u.addStep(func(w *writeTx) error { return w.appendVersion(v) })
}

// Close ends the update, so that it can be persisted.
func (u *Update) Close() {
	if recent := u.store.ids.recent; recent.count >= maxRecentIDs {
		u.freeze(recent.lastSeq + 1)
	}
}

// Persist writes a closed update in one transaction, and returns once that is durable. An empty
// update only confirms that the commit log has no later writer.
//
// Updates are persisted in order and one at a time, beside the writer's work on later ones.
// After an error the outcome is unknown, and every later call returns the same error: close
// the store and open it again.
func (s *Store) Persist(u *Update) error {
	if s.failed == nil {
		s.failed = s.write(u)
	}
	if s.failed != nil {
		return s.failed
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending = append([]*Update(nil), s.pending[1:]...) // a copy, since a reader may have the list
	s.runs = s.ids.runs
	s.frozen = append([]*frozenIDs(nil), notIn(s.runs, s.frozen)...)
	return nil
}

// The file grows by an eighth at a time, within these bounds.
const (
	minGrowthBytes = 32 << 10
	maxGrowthBytes = 16 << 20
)

// writeTx is the transaction in which Persist writes an update.
type writeTx struct {
	Reader
	encoder
	update *Update
	record []byte // see Transaction
}

func (s *Store) write(u *Update) (err error) {
	defer catchDamage(&err, debug.SetPanicOnFault(true))
	s.ids.frozen = append(s.ids.frozen, u.frozen...)
	if len(u.steps) == 0 {
		return s.file.Confirm() // what the writer read must not be stale
	}
	if err := s.file.faults.at("begin"); err != nil {
		return err
	}
	tx, err := s.db.Begin(true)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	w := &writeTx{Reader: Reader{store: s, tx: tx}, update: u}
	w.add = w.addEntry
	if s.file.Shared != nil {
		w.Reader.record = &w.record
	}
	for _, step := range u.steps {
		if err := step(w); err != nil {
			return err
		}
	}
	if err := w.finish(); err != nil {
		return err
	}
	u.written.Store(&written{txID: uint64(tx.ID()), runs: s.ids.runs})
	if err := s.file.faults.at("commit"); err != nil {
		return err
	}
	if err := s.file.commitLog().Commit(&Transaction{tx, w.record}); err != nil {
		return err
	}
	return s.file.faults.at("committed")
}

func (w *writeTx) finish() error {
	for t := range tableCount {
		if err := w.flush(t); err != nil {
			return err
		}
		tail := &w.store.tails[t]
		tail.looked = false
		if cap(tail.block) > 4*blockBytes {
			tail.block = nil
		}
	}
	w.store.db.AllocSize = int(min(max(w.tx.Size()/8, minGrowthBytes), maxGrowthBytes))
	return w.store.ids.maintain(w)
}

// encoder turns a version into the entries of tables.
type encoder struct {
	add        func(t table, key, value []byte) error
	key, value []byte // scratch
}

func (e *encoder) appendEffect(effect *engine.Commit) error {
	for _, t := range effectTables {
		if err := e.appendTable(t, version{effect: effect}); err != nil {
			return err
		}
	}
	return nil
}

// appendTable adds the entries that a version has in one table.
func (e *encoder) appendTable(t table, v version) error {
	switch t {
	case commitTable:
		return e.appendCommit(v.commit)
	case lineTable:
		return e.appendLines(v.commit.FirstSeq(), v.commit.State.Version, v.packed(), e.add)
	case refusedTable:
		return e.appendRefusals(v.commit, v.effect.Refusals)
	case changeTable:
		return e.appendChanges(v.effect.State.Version, v.effect.Changes)
	case rowTable:
		return e.appendFinalRows(v.effect.Changes)
	case memberTable:
		return e.appendSealed(v.effect.Sealed)
	default:
		return e.appendPairings(v.effect.State.SealedThrough, v.effect.Pairings)
	}
}
