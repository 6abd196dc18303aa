package store

import (
	"runtime/debug"

	"github.com/errata-stream/errata/internal/engine"
)

// Writer appends within one transaction, and reads what it appended. It puts off the
// work until something is read or it commits, so that a caller who reads nothing never
// waits for the disk.
type Writer struct {
	Reader
	previous *Pending
	later    []func() error
	dirty    bool
	addedIDs int
	// frozenThrough keeps it from storing what a later transaction froze, whose lines it lacks.
	frozenThrough uint64
	hurried       bool   // it stores all that is frozen
	record        []byte // see Transaction
	encoder
}

// encoder turns what the engine made of a command into the entries of tables.
type encoder struct {
	add        func(t table, key, value []byte) error
	key, value []byte // scratch
}

func (e *encoder) appendEffect(effect *engine.Commit) error {
	if err := e.appendChanges(effect.State.Version, effect.Changes); err != nil {
		return err
	} else if err := e.appendFinalRows(effect.Changes); err != nil {
		return err
	} else if err := e.appendPairings(effect.State.SealedThrough, effect.Pairings); err != nil {
		return err
	}
	return e.appendSealed(effect.Sealed)
}

// The file grows by an eighth at a time, within these bounds.
const (
	minGrowthBytes = 32 << 10
	maxGrowthBytes = 16 << 20
)

// Pending is a transaction that has only to be written out.
type Pending struct {
	w    *Writer
	done chan struct{}
	err  error
}

// wait returns the outcome of a transaction, which may be nil.
func (p *Pending) wait() error {
	if p == nil {
		return nil
	}
	<-p.done
	return p.err
}

// Commit returns once this transaction and all before it are durable. It may run
// beside the next Prepare. After an error the outcome is unknown: close the store and
// open it again.
func (p *Pending) Commit() (err error) {
	w := p.w
	defer func() {
		p.w, p.err = nil, err
		close(p.done)
	}()
	defer catchDamage(&err, debug.SetPanicOnFault(true))
	defer w.rollback()
	if !w.dirty {
		if err := w.previous.wait(); err != nil {
			return err
		}
		return w.store.file.Confirm() // what it read must not be stale
	}
	w.catchUp()
	if err := w.finish(); err != nil {
		return err
	}
	faults := w.store.file.faults
	if err := faults.at("commit"); err != nil {
		return err
	} else if err := w.store.file.commitLog().Commit(&Transaction{w.tx, w.record}); err != nil {
		return err
	}
	return faults.at("committed")
}

func (w *Writer) rollback() {
	if w.tx != nil {
		_ = w.tx.Rollback() // does nothing after a commit
	}
}

// lateFailure carries an error out of catchUp, whose callers have none to return.
type lateFailure struct{ error }

// catchUp opens the transaction, once the one before has ended, and does what was put off.
func (w *Writer) catchUp() {
	var err error
	if w.tx == nil {
		if err = w.previous.wait(); err == nil {
			err = w.store.file.faults.at("begin")
		}
		if err == nil {
			w.tx, err = w.store.db.Begin(true)
		}
	}
	later := w.later
	w.later = nil
	for i := 0; err == nil && i < len(later); i++ {
		err = later[i]()
	}
	if err != nil {
		panic(lateFailure{err})
	}
}

// Prepare runs write in a transaction, which must then be committed. After an error,
// close the store and open it again.
func (s *Store) Prepare(write func(*Writer) error) (p *Pending, err error) {
	defer catchDamage(&err, debug.SetPanicOnFault(true))
	w := &Writer{Reader: Reader{store: s, tails: &s.tails}, previous: s.last}
	w.writer, w.add = w, w.addEntry
	defer func() {
		if p == nil {
			w.rollback()
		}
	}()
	if err := write(w); err != nil {
		return nil, err
	}
	if recent := s.ids.recent; recent.count >= maxRecentIDs {
		s.ids.freeze(recent.lastSeq + 1)
	}
	w.noteFrozen()
	s.last = &Pending{w: w, done: make(chan struct{})}
	return s.last, nil
}

func (w *Writer) noteFrozen() {
	if _, frozen := w.store.ids.parts(); len(frozen) > 0 {
		w.frozenThrough = frozen[len(frozen)-1].toSeq
	}
}

func (w *Writer) finish() error {
	for t := range tableCount {
		if err := w.flush(t); err != nil {
			return err
		}
		if w.tails[t].looked = false; cap(w.tails[t].block) > 4*blockBytes {
			w.tails[t].block = nil
		}
	}
	w.store.db.AllocSize = int(min(max(w.tx.Size()/8, minGrowthBytes), maxGrowthBytes))
	return w.store.ids.maintain(w)
}

// Update is Prepare and then Commit.
func (s *Store) Update(write func(*Writer) error) error {
	p, err := s.Prepare(write)
	if err != nil {
		return err
	}
	return p.Commit()
}
