package job

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/engine/agg"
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

// adopt takes the job's settings from its file, and returns a viewer of that.
func (j *Job) adopt(s *store.Store) (viewer, error) {
	parsed, err := spec.Parse(s.Spec)
	if err != nil {
		return nil, fmt.Errorf("its spec does not read (%s): %w", err.Error(), store.ErrNewerFormat)
	}
	if j.spec.Swap(parsed) == nil {
		j.incarnation, j.fork.origin, j.plan = s.Incarnation, s.Origin, agg.NewPlan(parsed)
		j.schema = event.NewSchema(parsed, j.plan.Columns())
	}
	return func(read func(*journal) error) error {
		return s.View(func(r *store.Reader) error { return read(j.newJournal(r)) })
	}, nil
}

// recoverFrom brings back the engine and the part of the ID index that is not stored.
// It returns the sinks' cursors.
func (j *Job) recoverFrom(s *store.Store) (cursors map[string]uint64, err error) {
	defer j.survive(&err)
	view, err := j.adopt(s)
	if err != nil {
		return nil, err
	}
	var from engine.State
	// Each checkpoint stores the index, so the tail covers all that is missing.
	j.engine, from, err = j.restore(view, latest, indexInto(s))
	j.writer.checkpointed, j.writer.checkpointedAt, j.writer.onlyBegun = from, time.Now(), false
	if err == nil {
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

func ignoreLine(*event.Line, uint64) {}

// engineAt builds the engine of a version that is durable.
func (j *Job) engineAt(version uint64) (*engine.Engine, error) {
	e, _, err := j.restore(j.view, version, ignoreLine)
	return e, err
}

// restore builds the engine of a version, from a checkpoint, whose state it also
// returns, and the changes after it, which it shows to replayed.
func (j *Job) restore(view viewer, version uint64, replayed func(*event.Line, uint64)) (*engine.Engine, engine.State, error) {
	var checkpoint *store.Checkpoint
	err := view(func(h *journal) error {
		var passed int
		if checkpoint, passed = h.store.Checkpoint(version); passed > 0 {
			j.log.Warn("passed over damaged checkpoints", "count", passed, "using_version", checkpoint.State.Version)
		}
		if checkpoint.State.Version > version {
			return store.ErrTrimmed
		}
		return nil
	})
	if err != nil {
		return nil, engine.Initial, err
	}
	e := engine.New(j.Spec(), j.plan)
	if err := loadCheckpoint(view, e, checkpoint, ignoreLine); err != nil {
		return nil, engine.Initial, err
	}
	return e, checkpoint.State, replay(view, e, func(s *engine.State) bool { return s.Version >= version }, replayed)
}

func loadCheckpoint(view viewer, e *engine.Engine, checkpoint *store.Checkpoint, loaded func(*event.Line, uint64)) error {
	for seqs := range inGroups(checkpoint.Active.From(0), linesPerView) {
		err := view(func(h *journal) error {
			for _, seq := range seqs {
				l, err := h.Line(seq)
				if err != nil {
					return err
				}
				e.Redo(&l.Line, seq)
				loaded(&l.Line, seq)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for pairs := range slices.Chunk(checkpoint.Held, linesPerView) {
		err := view(func(h *journal) error {
			for _, p := range pairs {
				left, right, err := h.pair(p)
				if err != nil {
					return err
				}
				e.RedoPair(p, left, right)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	e.Reach(checkpoint.State)
	return nil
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

// replay takes an engine through the journal, until it has reached a state or the end.
func replay(view viewer, e *engine.Engine, reached func(*engine.State) bool, replayed func(*event.Line, uint64)) error {
	for work := linesPerView; work >= linesPerView && !reached(new(e.Status().State)); {
		work = 0
		err := view(func(h *journal) error {
			return h.store.Commits(e.Status().Version+1, func(c *store.Commit) (bool, error) {
				for i, outcome := range c.Outcomes {
					if seq := c.FirstSeq() + uint64(i); outcome.Changed() {
						l, err := h.Line(seq)
						if err != nil {
							return false, err
						}
						e.Redo(&l.Line, seq)
						replayed(&l.Line, seq)
					}
				}
				e.Reach(c.State)
				work += 1 + len(c.Outcomes)
				return work < linesPerView && !reached(&c.State), nil
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}
