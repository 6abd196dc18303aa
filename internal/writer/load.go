package writer

import (
	"context"
	"errors"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/spill"
	"github.com/errata-stream/errata/internal/store"
)

// loaded is all that one load of a job's file gives the writer. After a failure it is dropped
// whole, and made again from the file.
type loaded struct {
	store *store.Store
	specs journal.Specs
	// spec is the latest of specs, with the patches that came since the load.
	spec *spec.Spec
	// engine and pipeline are nil until the job has been recovered.
	engine   *spill.Engine
	pipeline *pipeline
	cold     coldWork

	checkpoint lastCheckpoint
	// took is how long the load took.
	took time.Duration
}

// lastCheckpoint is the checkpoint that a job was loaded from, or that it began last.
type lastCheckpoint struct {
	state engine.State
	at    time.Time
	// outdated is whether another of the same version would add something: the store may have left
	// this one to later transactions, or the cold state has changed since.
	outdated bool
}

// openFile opens a job's file and reads its settings, which is quick.
func openFile(file store.File, functions *function.Registry) (*loaded, error) {
	began := time.Now()
	s, err := store.Open(file)
	if err != nil {
		return nil, err
	}
	specs, err := journal.LoadSpecs(&s.Meta, functions)
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return &loaded{store: s, specs: specs, spec: specs.Latest().Spec, took: time.Since(began)}, nil
}

// restore brings back the engine, as a recovery says that has all but its store and its specs. It
// returns the sinks' cursors.
func (j *loaded) restore(ctx context.Context, recovery journal.Recovery) (cursors map[string]uint64, err error) {
	began := time.Now()
	recovery.Store = j.store
	recovery.Specs = j.specs
	var from engine.State
	j.engine, from, err = recovery.Run(ctx)
	if err != nil {
		return nil, err
	}
	j.cold = coldWork{job: j}
	j.engine.SetSpec(j.spec)
	j.checkpoint = lastCheckpoint{state: from, at: time.Now(), outdated: j.engine.Spills > 0}
	j.took += time.Since(began)
	err = j.store.View(func(r *store.Reader) (err error) {
		cursors, err = r.Cursors()
		return err
	})
	return cursors, err
}

// close drops the engine, if there is one, and closes the file.
func (j *loaded) close() error {
	if j.engine != nil {
		j.engine.Area.Close()
	}
	return j.store.Close()
}

// viewLatest reads the journal with every commit that the engine has made, durable or not. It
// never waits for the disk, and only the writer's goroutine may call it.
func (j *loaded) viewLatest(read func(*journal.Reader) error) error {
	return j.store.ViewLatest(func(r *store.Reader) error { return read(journal.NewReader(r, j.specs)) })
}

// isCheckpointed reports whether a checkpoint would have nothing to add.
func (j *loaded) isCheckpointed() bool {
	return j.engine.Status().Version == j.checkpoint.state.Version && !j.checkpoint.outdated
}

// A commit locks at most about this many of the final rows that were left unlocked, or of their members.
const maxLockedRows, maxLockedMembers = 1 << 14, 1 << 18

// hasRowsToLock reports whether the job has left final rows unlocked that it does not let writes restate. It
// has after a migration or an erasure, and after a patch that clears restate.
func (j *loaded) hasRowsToLock() bool {
	return !j.spec.Restate && j.engine.Status().RestatableAfter != instant.Never
}

// lockBound returns the engine.Command.LockThrough of the next commit.
func (j *loaded) lockBound() (*int64, error) {
	if !j.hasRowsToLock() {
		return nil, nil
	}
	state := j.engine.Status().State
	page := engine.Everything
	page.After = row.EndOf(state.LockedThrough(j.spec.Lateness))
	page.LastEnd = state.Horizon(j.spec.Lateness)
	page.Limit = maxLockedRows
	rows, err := j.engine.LiveRows(context.Background(), page)
	members := int64(0)
	for i, r := range rows {
		members += r.Count
		// Only a join seals its members within the commit.
		if i+1 == maxLockedRows || members >= maxLockedMembers && j.spec.Join != nil {
			return &r.End, nil
		}
	}
	return nil, err
}
