package store

import (
	"sync/atomic"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/invariant"
	"github.com/errata-stream/errata/internal/store/idindex"
)

// A write reaches the file in two steps, on two goroutines:
//
//	the job's writer:   NewUpdate, Append..., Close    NewUpdate, Append..., Close
//	another goroutine:                                 Persist (one transaction, and its fsyncs)
//
// The writer must not wait for the disk, and yet its next command may depend on its last: an
// idempotency key, or an ID that was just sealed. So an update is pending from NewUpdate until its
// Persist has succeeded, and ViewLatest reads pending updates from memory. A table grows only at
// its end, so a scan reads the file's blocks and then goes on into each pending update's.
//
// A commit becomes visible to read transactions some time before Persist returns. To read each
// update exactly once, a reader compares the number of its own transaction with that of the
// update's.
//
// Invariants:
//
//  1. At most one update is open, and it is the last of the pending ones.
//  2. Updates are persisted in order, after they are closed. After one fails, none is written, so
//     the number of a transaction that did not commit is never used again.
//  3. An update has its transaction's number before the commit, and stays pending until after it.
//     So a reader that lists the pending updates and then begins a transaction finds every update
//     in at least one of the two, and those that are in both are the first of the list.
//  4. The keys of a table rise, from one entry to the next and from one update to the next.

// Update is what one transaction will write. Its methods belong to the job's writer. None of them
// does I/O, or waits for any.
type Update struct {
	store *Store

	// The writer sets these fields until Close, and Persist reads them afterwards.
	// actions is what the transaction does, in order.
	actions []func(*writeTx) error
	// ids and keys are what the update gives the two indexes to do.
	ids, keys indexWork
	// storeAll is set if the transaction must store every frozen buffer.
	storeAll bool
	closed   bool

	// memtable serves ViewLatest. Persist never touches it.
	memtable memtable

	// txID is the number of the update's transaction. It is 0 until Persist is about to commit.
	txID atomic.Uint64
}

// indexWork is what an update gives an index to do.
type indexWork struct {
	// frozen is the buffers that the update froze.
	frozen []*idindex.Frozen
	// added counts the entries that the update noted, and sets the pace of the index's upkeep.
	added int
}

// addFrozen has Persist begin to store a buffer with the update. It may be nil.
func (w *indexWork) addFrozen(frozen *idindex.Frozen) {
	if frozen != nil {
		w.frozen = append(w.frozen, frozen)
	}
}

// NewUpdate opens the next update. The one before must have been closed. Every update must be
// given to Persist, even an empty one.
func (s *Store) NewUpdate() *Update {
	s.mu.Lock()
	defer s.mu.Unlock()
	if invariant.Enabled && len(s.pending) > 0 {
		invariant.Check(s.pending[len(s.pending)-1].closed, "updates 1", "an update is opened while another is open")
	}
	u := &Update{store: s}
	s.pending = append(s.pending, u)
	return u
}

// Update opens, fills, closes and persists one update. No other may be pending.
func (s *Store) Update(fill func(*Update)) error {
	u := s.NewUpdate()
	fill(u)
	u.Close()
	return s.Persist(u)
}

// addAction gives the update's transaction one more thing to do.
func (u *Update) addAction(action func(*writeTx) error) {
	if invariant.Enabled {
		invariant.Check(!u.closed, "updates 1", "a closed update is added to")
	}
	u.actions = append(u.actions, action)
}

// Append adds the next version: its commit, its lines, and all that the engine made of them.
// ViewLatest sees it at once.
//
// The lines are not kept. packed returns them as PackLines does, and may be called from two
// goroutines at once. Neither c nor effect may change afterwards.
func (u *Update) Append(c *Commit, lines []event.Line, packed func() []Chunk, effect *engine.Commit) {
	u.noteIDs(c, lines)
	u.keys.added += u.store.noteKey(c)
	u.append(appended{commit: c, packed: packed, effect: effect})
}

// AppendSealed adds the lists of members that have left an engine's backlog. It takes no version.
func (u *Update) AppendSealed(sealed []engine.Sealed) {
	if sealed := notListed(sealed, u.store.lastSealed); len(sealed) > 0 {
		u.append(appended{effect: &engine.Commit{Sealed: sealed}})
	}
}

func (u *Update) append(v appended) {
	u.memtable.add(v)
	u.addAction(func(w *writeTx) error { return w.putVersion(v) })
}

// Close ends the update, so that it can be persisted.
func (u *Update) Close() {
	u.ids.addFrozen(u.store.ids.FreezeIfFull())
	u.keys.addFrozen(u.store.keys.FreezeIfFull())
	u.closed = true
}

// pendingUpdates returns the updates that Persist has not finished, oldest first.
func (s *Store) pendingUpdates() []*Update {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pending
}

// dropOldestPending follows the commit of the oldest pending update.
func (s *Store) dropOldestPending() {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The list is copied, since its old array would keep the update in memory.
	s.pending = append([]*Update(nil), s.pending[1:]...)
}

// notCommittedIn returns the pending updates that a read transaction lacks. An empty update has no
// transaction, and may be on either side.
func notCommittedIn(txID uint64, pending []*Update) []*Update {
	first := 0
	for i, u := range pending {
		if id := u.txID.Load(); id == 0 || id > txID {
			continue
		}
		if invariant.Enabled {
			for _, earlier := range pending[first:i] {
				invariant.Check(len(earlier.actions) == 0, "updates 3", "transaction %d has an update, and lacks an earlier one", txID)
			}
		}
		first = i + 1
	}
	return pending[first:]
}
