package journal

import (
	"context"
	"errors"
	"log/slog"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/spill"
	"github.com/errata-stream/errata/internal/store"
)

// Recovery brings a job back from its store, which nothing else is using.
type Recovery struct {
	Store  *store.Store
	Specs  Specs
	Budget *spill.Budget
	Log    *slog.Logger
	// DropCold has the cold state built again from the journal, even if it can be read.
	DropCold bool
	// DiskIsFull leaves what is spilled in memory, for the job's writer to store once it can.
	DiskIsFull bool
}

// Run returns the engine of the last version, and the state of the checkpoint that it started from.
// It also completes the ID index and the lists of sealed members. The caller closes the engine's area.
func (c Recovery) Run(ctx context.Context) (_ *spill.Engine, from engine.State, err error) {
	s := c.Store
	r := &Rebuilder{ctx: ctx, view: ViewOf(s, c.Specs), specs: c.Specs}
	checkpoint, err := r.findCheckpoint(LastVersion, c.Log)
	if err != nil {
		return nil, from, err
	}
	if err := c.openArea(r, checkpoint); err != nil {
		return nil, from, err
	}
	// Each checkpoint stores the index up to itself, so the commits after it have all that is missing.
	r.Replayed = func(l *event.Line, seq uint64) {
		if seq >= s.IndexedThrough() {
			s.NoteID(l.ID, seq)
		}
	}
	r.Sealed = s.CompleteSealed
	r.area.KeepQueued = c.DiskIsFull
	if err := r.restore(checkpoint, LastVersion); err != nil {
		r.area.Close()
		return nil, from, err
	}
	r.area.KeepQueued = false
	return r.Engine, checkpoint.State, nil
}

// openArea gives a rebuilder its area and, if the cold state of a checkpoint is there, its engine.
func (c Recovery) openArea(r *Rebuilder, checkpoint *store.Checkpoint) (err error) {
	if !c.DropCold {
		r.Engine, err = resume(c.Store, c.Specs, c.Budget, checkpoint)
	}
	switch {
	case r.Engine != nil:
		r.area = r.Engine.Area
		return nil
	case errors.Is(err, store.ErrColdDamaged):
		c.Log.Warn("building the cold state again from the journal", "error", err)
	case err != nil:
		return err
	}
	r.area, err = spill.Open(c.Store, c.Budget)
	return err
}

// resume is spill.Resume, under the rules of a checkpoint.
func resume(s *store.Store, specs Specs, budget *spill.Budget, c *store.Checkpoint) (*spill.Engine, error) {
	compiled := specs.ByRules[specs.History().OfRows(c.State.Version)]
	return spill.Resume(s, budget, c, compiled.Spec, compiled.Plan)
}
