package store

import (
	"runtime/debug"

	bolt "go.etcd.io/bbolt"
)

// Writer appends within one transaction, and reads what it appended.
type Writer struct {
	Reader
	dirty      bool
	addedIDs   int
	key, value []byte // scratch
}

// The file grows by an eighth at a time, within these bounds.
const (
	minGrowthBytes = 32 << 10
	maxGrowthBytes = 16 << 20
)

// Pending is a transaction that has only to be made durable.
type Pending struct {
	tx       *bolt.Tx // nil if it appended nothing
	previous *Pending
	done     chan struct{}
	err      error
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
	defer func() {
		p.tx, p.previous, p.err = nil, nil, err
		close(p.done)
	}()
	defer catchDamage(&err, debug.SetPanicOnFault(true))
	if p.tx == nil {
		return p.previous.wait()
	}
	defer func() { _ = p.tx.Rollback() }() // does nothing after a commit
	return p.tx.Commit()
}

// beginFailure carries an error out of begin, whose callers have none to return.
type beginFailure struct{ error }

// begin opens a Writer's transaction. Until then, its caller works while the
// transaction before goes to disk.
func (r *Reader) begin() {
	err := r.store.last.wait()
	if err == nil {
		r.tx, err = r.store.db.Begin(true)
	}
	if err != nil {
		panic(beginFailure{err})
	}
}

// Prepare runs write in a transaction, which must then be committed. After an error,
// close the store and open it again.
func (s *Store) Prepare(write func(*Writer) error) (p *Pending, err error) {
	defer catchDamage(&err, debug.SetPanicOnFault(true))
	w := &Writer{Reader: Reader{store: s, tails: &s.tails}}
	defer func() {
		if w.tx != nil && (p == nil || p.tx == nil) {
			_ = w.tx.Rollback()
		}
	}()
	if err := write(w); err != nil {
		return nil, err
	}
	next := &Pending{previous: s.last, done: make(chan struct{})}
	if w.dirty {
		if err := w.finish(); err != nil {
			return nil, err
		}
		next.tx = w.tx
	}
	s.last = next
	return next, nil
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
