package job

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
)

const (
	latest = math.MaxUint64

	// linesPerView keeps read transactions short: an open one can hold up the writer.
	linesPerView = 1 << 14
)

// viewer opens a read transaction.
type viewer func(read func(*journal) error) error

// adopt takes the job's settings from its file.
func (j *Job) adopt(s *store.Store) error {
	parsed, err := j.config.parseStored(s.Spec, s.Rules)
	var all eras
	if err == nil {
		all, err = newEras(parsed)
	}
	if _, unregistered := errors.AsType[*spec.UnregisteredError](err); unregistered {
		return err
	}
	if err != nil {
		return fmt.Errorf("its spec does not read (%s): %w", err.Error(), store.ErrNewerFormat)
	}
	j.eras.Store(&all)
	if j.Spec() == nil {
		j.incarnation, j.fork.origin = s.Incarnation, s.Origin
	}
	j.spec.Store(parsed)
	return nil
}

// viewerOf reads a store that the job has adopted, and that is not in service.
func (j *Job) viewerOf(s *store.Store) viewer {
	return func(read func(*journal) error) error {
		return s.View(func(r *store.Reader) error { return read(j.newJournal(r)) })
	}
}

func (j *Job) newRebuilder(ctx context.Context, view viewer, replayed func(*event.Line, uint64)) *rebuilder {
	return &rebuilder{ctx: ctx, view: view, eras: *j.eras.Load(), replayed: replayed}
}

// recoverFrom brings back the engine and the part of the ID index that is not stored.
// It returns the sinks' cursors.
func (j *Job) recoverFrom(s *store.Store) (cursors map[string]uint64, err error) {
	defer j.survive(&err)
	var from engine.State
	// Each checkpoint stores the index, so the tail covers all that is missing.
	j.engine, from, err = j.restore(j.newRebuilder(j.work, j.viewerOf(s), indexInto(s)), latest)
	j.writer.checkpointed, j.writer.checkpointedAt, j.writer.onlyBegun = from, time.Now(), false
	if err == nil {
		j.engine.SetSpec(j.Spec())
		err = s.View(func(r *store.Reader) (err error) {
			cursors, err = r.Cursors()
			return err
		})
	}
	return cursors, err
}

func indexInto(s *store.Store) func(*event.Line, uint64) {
	return func(l *event.Line, seq uint64) {
		if seq >= s.IndexedThrough() {
			s.NoteID(l.ID, seq)
		}
	}
}

// engineAt builds the engine of a version that is durable.
func (j *Job) engineAt(ctx context.Context, version uint64) (*engine.Engine, error) {
	e, _, err := j.restore(j.newRebuilder(ctx, j.view, ignoreLine), version)
	return e, err
}

// restore builds the engine of a version, from a checkpoint, whose state it also returns.
func (j *Job) restore(r *rebuilder, version uint64) (*engine.Engine, engine.State, error) {
	var checkpoint *store.Checkpoint
	err := r.view(func(h *journal) (err error) {
		var passed int
		checkpoint, passed, err = h.store.Checkpoint(version)
		if err != nil {
			return err
		}
		if passed > 0 {
			j.log.Warn("passed over damaged checkpoints", "count", passed, "using_version", checkpoint.State.Version)
		}
		if checkpoint.State.Version > version {
			return store.ErrTrimmed
		}
		return nil
	})
	if err == nil {
		err = r.start(checkpoint, ignoreLine)
	}
	if err == nil {
		err = r.replay(func(s *engine.State) bool { return s.Version >= version })
	}
	if err != nil {
		return nil, engine.Initial, err
	}
	return r.engine, checkpoint.State, nil
}

// inGroups yields items in slices of a size, each valid until the next.
func inGroups[T any](items iter.Seq[T], size int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		var group []T
		for item := range items {
			if group = append(group, item); len(group) == size {
				if !yield(group) {
					return
				}
				group = group[:0]
			}
		}
		if len(group) > 0 {
			yield(group)
		}
	}
}
