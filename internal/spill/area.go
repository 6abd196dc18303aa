// Package spill keeps engines within a budget of memory, by moving their state to disk.
//
// An Area is where some engines keep their cold state: a job's own file, or a scratch file for an
// engine that only serves a read. An Engine is an engine with its part of an area and of the Budget.
// Its owner asks IsDue between commands, calls Spill if so, and has the area's batches stored.
//
// Once the jobs' hot state takes three quarters of its room, those with more than the mean spill. An
// engine in a scratch file may take half the limit, but only a sixteenth once that much is in use.
package spill

import (
	"bytes"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/store/coldstore"
)

// layout numbers the encodings of all cold state. Raise it when any of them changes. Cold state of
// another layout is dropped and built again from the journal, so it never needs a migration.
const layout = 3

// Area is where some engines keep their cold state. It and they are for one goroutine at a time.
type Area struct {
	Files *coldstore.Files
	// KeepQueued stops engines from storing batches themselves, so that a job can be loaded on a full disk.
	KeepQueued bool
	budget     *Budget
	// One of these is nil.
	store   *store.Store
	scratch *store.Scratch
	// engines are those that have not been closed.
	engines map[*Engine]bool
}

// NewScratch returns an area in a scratch file beside a job's. Close must follow.
func NewScratch(beside store.File, budget *Budget) *Area {
	scratch := beside.NewScratch()
	return &Area{Files: scratch.Files, budget: budget, scratch: scratch, engines: map[*Engine]bool{}}
}

// Open returns the area in a job's file, less all that it had. Close must follow.
func Open(s *store.Store, budget *Budget) (*Area, error) {
	files, _, err := s.OpenCold(nil)
	return &Area{Files: files, budget: budget, store: s, engines: map[*Engine]bool{}}, err
}

// Resume returns the engine of a checkpoint, if its cold state was stored with it, and else nil. The
// engine is in the area of the job's file, whose Close must follow.
func Resume(s *store.Store, budget *Budget, c *store.Checkpoint, job *spec.Spec, plan *agg.Plan) (*Engine, error) {
	m, err := s.ColdManifest(c)
	if m == nil || err != nil {
		return nil, err
	}
	header, isOfJob := bytes.CutPrefix(m.Header, headerPrefix(len(job.Rules)))
	if !isOfJob {
		return nil, nil
	}
	files, state, err := s.OpenCold(m)
	if err != nil {
		return nil, err
	}
	area := &Area{Files: files, budget: budget, store: s, engines: map[*Engine]bool{}}
	e := area.house(job, plan, state)
	e.LoadLevels(c.Levels)
	if err := e.Cold.Resume(c.State, c.Active.Clone(), header); err != nil {
		return nil, err
	}
	return e, nil
}

// headerPrefix returns how the header of a manifest starts, for an engine under so many sets of rules.
func headerPrefix(rules int) []byte { return codec.AppendLen([]byte{layout}, rules) }

// NewEngine returns an empty engine.
func (a *Area) NewEngine(job *spec.Spec, plan *agg.Plan) *Engine {
	return a.house(job, plan, a.Files.NewState())
}

func (a *Area) house(job *spec.Spec, plan *agg.Plan, state *coldstore.State) *Engine {
	e := &Engine{Engine: engine.New(job, plan, state), Area: a, state: state, account: account{budget: a.budget}}
	a.engines[e] = true
	return e
}

// write stores a batch in a transaction of its own. No update of the job's store may be pending.
func (a *Area) write(b *coldstore.Batch) error {
	if a.scratch != nil {
		return a.scratch.Write(b)
	}
	return a.store.Update(func(u *store.Update) { u.WriteCold(b) })
}

// Close closes the area's engines, and deletes its scratch file if it has one.
func (a *Area) Close() {
	for e := range a.engines {
		e.Close()
	}
	if a.scratch != nil {
		a.scratch.Close()
	}
}
