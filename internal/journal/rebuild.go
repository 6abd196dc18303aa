package journal

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"log/slog"
	"math"
	"slices"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/spill"
	"github.com/errata-stream/errata/internal/store"
)

// LastVersion asks Restore for the last version in the journal.
const LastVersion = math.MaxUint64

// LineFunc is shown a line, with its ID filled in, and the line's place in the journal.
type LineFunc func(l *event.Line, seq uint64)

// Rebuilder makes an engine of what one era of a job has stored: a checkpoint, and the commits after it.
// It redoes the lines that were accepted without validating them again. Where the job took new
// rules, it moves the events into a new engine.
type Rebuilder struct {
	// Engine is the engine so far. An upgrade in the journal replaces it.
	Engine *spill.Engine
	// Replayed, unless it is nil, is shown each line of a commit that changed what is known of its ID.
	Replayed LineFunc
	// Sealed, unless it is nil, is shown the lists of members that leave the engine. No read
	// transaction is open then.
	Sealed func([]engine.Sealed) error

	ctx   context.Context
	view  View
	specs Specs
	area  *spill.Area
	// sealed are the lists that Sealed has yet to be shown.
	sealed []engine.Sealed
}

// NewRebuilder returns a rebuilder that makes its engines in an area, and gives up when ctx ends.
func NewRebuilder(ctx context.Context, view View, specs Specs, area *spill.Area) *Rebuilder {
	return &Rebuilder{ctx: ctx, view: view, specs: specs, area: area}
}

// Restore builds the engine of a version.
func (r *Rebuilder) Restore(version uint64, log *slog.Logger) error {
	checkpoint, err := r.findCheckpoint(version, log)
	if err != nil {
		return err
	}
	return r.restore(checkpoint, version)
}

// findCheckpoint returns the checkpoint from which to reach a version.
func (r *Rebuilder) findCheckpoint(version uint64, log *slog.Logger) (checkpoint *store.Checkpoint, _ error) {
	var damaged int
	err := r.view(func(j *Reader) (err error) {
		checkpoint, damaged, err = j.Store.Checkpoint(version)
		if err == nil && checkpoint.State.Version > version {
			return store.ErrTrimmed
		}
		return err
	})
	if err == nil && damaged > 0 {
		log.Warn("passed over damaged checkpoints", "count", damaged, "using_version", checkpoint.State.Version)
	}
	return checkpoint, err
}

// restore takes the engine from a checkpoint to a version. It makes the engine, unless there is one.
func (r *Rebuilder) restore(from *store.Checkpoint, version uint64) error {
	if r.Engine == nil {
		if err := r.Start(from); err != nil {
			return err
		}
	}
	if err := r.pause(); err != nil {
		return err
	}
	return r.replay(func(s *engine.State) bool { return s.Version >= version })
}

func (r *Rebuilder) state() *engine.State { return new(r.Engine.Status().State) }

// rules returns the index of the rules that the engine runs under.
func (r *Rebuilder) rules() int { return len(r.Engine.Rules()) - 1 }

// Start makes the engine of a checkpoint.
func (r *Rebuilder) Start(c *store.Checkpoint) error {
	if err := r.LoadEvents(c, r.specs.History().OfRows(c.State.Version)); err != nil {
		return err
	}
	if err := r.reach(c.State); err != nil {
		return err
	}
	return r.pause()
}

// reach gives the engine a state.
func (r *Rebuilder) reach(state engine.State) error {
	sealed, err := r.Engine.Reach(state)
	if r.Sealed != nil {
		r.sealed = append(r.sealed, sealed...)
	}
	return err
}

// pause does what has to wait until no read transaction is open.
func (r *Rebuilder) pause() error {
	sealed := r.sealed
	r.sealed = nil
	if len(sealed) > 0 {
		if err := r.Sealed(sealed); err != nil {
			return err
		}
	}
	if r.Engine.Cold.HasExpiredBacklog() {
		return r.Engine.Drain(r.ctx, r.Sealed)
	}
	return r.Engine.Fit()
}

// Checkpoint works off the engine's backlog, and returns its checkpoint. That is the same whatever
// has been cold.
func (r *Rebuilder) Checkpoint() (*store.Checkpoint, error) {
	if err := r.Engine.Drain(r.ctx, r.Sealed); err != nil {
		return nil, err
	}
	return CheckpointOf(r.Engine.Engine)
}

// LoadEvents makes a new engine under the rules of an index, and gives it a checkpoint's events.
// The caller may redo more lines, and must then give the engine its state.
func (r *Rebuilder) LoadEvents(c *store.Checkpoint, rules int) error {
	if r.Engine != nil {
		r.Engine.Close()
	}
	r.Engine = r.area.NewEngine(r.specs.ByRules[rules].Spec, r.specs.ByRules[rules].Plan)
	r.Engine.LoadLevels(c.Levels)
	err := loadEach(r, c.Active.From(0), func(j *Reader, seq uint64) error { return r.redo(j, seq, engine.Inserted, nil) })
	if err != nil {
		return err
	}
	return loadEach(r, slices.Values(c.Orphans), func(j *Reader, p engine.Pair) error {
		left, right, err := j.pair(p)
		if err != nil {
			return err
		}
		return cmp.Or(r.Engine.RedoPair(p, left, right), r.ctx.Err())
	})
}

// loadEach is Each for giving items to an engine that has no state yet. It spills whenever that is due.
func loadEach[T any](r *Rebuilder, items iter.Seq[T], load func(*Reader, T) error) error {
	const itemsPerCheck = 16
	for group := range InGroups(items) {
		for len(group) > 0 {
			err := r.view(func(j *Reader) (err error) {
				for isDue := false; len(group) > 0 && !isDue && err == nil; group = group[1:] {
					err = load(j, group[0])
					isDue = len(group)%itemsPerCheck == 0 && r.Engine.IsFull()
				}
				return err
			})
			if err == nil {
				err = r.Engine.Fit()
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// redo gives the engine one line that had an outcome, and then shows it to done, unless that is nil.
func (r *Rebuilder) redo(j *Reader, seq uint64, outcome engine.Outcome, done LineFunc) error {
	l, err := j.Line(seq)
	if err == nil && outcome.Removes() {
		err = j.Recall(r.Engine.Engine, l.ID, seq)
	}
	if err == nil {
		err = r.Engine.Redo(&l.Line, seq)
	}
	if err == nil && done != nil {
		done(&l.Line, seq)
	}
	return cmp.Or(err, r.ctx.Err())
}

// redoLines gives the engine those lines of a commit that changed something.
func (r *Rebuilder) redoLines(j *Reader, c *store.Commit) error {
	for i, outcome := range c.Outcomes {
		if !outcome.Changed() {
			continue
		}
		if err := r.redo(j, c.FirstSeq()+uint64(i), outcome, r.Replayed); err != nil {
			return err
		}
	}
	return nil
}

// TakeSilentUpgrades moves the events into an engine of the latest rules that give the same
// rows. An upgrade that changed nothing took no version, so no commit announces it.
func (r *Rebuilder) TakeSilentUpgrades() error {
	if r.specs.History().OfRows(r.state().Version) == r.rules() {
		return nil
	}
	c, err := r.Checkpoint()
	if err != nil {
		return err
	}
	return r.Start(c)
}

// hasRulesOf reports whether a commit was made under the rules of the engine.
func (r *Rebuilder) hasRulesOf(c *store.Commit) bool {
	return r.specs.History().OfCommit(c.State.Version) == r.rules()
}

// checkRulesOf checks the next commit, which was made under other rules than the engine's.
// Unless the commit is an upgrade, its rules must be those that TakeSilentUpgrades leads to.
func (r *Rebuilder) checkRulesOf(c *store.Commit) error {
	history := r.specs.History()
	if c.Kind != engine.Upgrade && history.OfCommit(c.State.Version) != history.OfRows(r.state().Version) {
		return fmt.Errorf("%w: the rules of version %d do not follow from its journal", store.ErrDamaged, c.State.Version)
	}
	return nil
}

// redoUpgrade moves the events of a checkpoint into an engine of the next commit's rules, and redoes
// the lines of that upgrade. The caller must then give the engine its state.
func (r *Rebuilder) redoUpgrade(from *store.Checkpoint, c *store.Commit) error {
	if err := r.LoadEvents(from, r.specs.History().OfCommit(c.State.Version)); err != nil {
		return err
	}
	return r.view(func(j *Reader) error { return r.redoLines(j, c) })
}

// replay takes the engine through the journal, until reached gives true or the journal ends.
func (r *Rebuilder) replay(reached func(*engine.State) bool) error {
	for !reached(r.state()) {
		more, upgrade, err := r.replaySome(reached)
		if err == nil {
			err = r.pause()
		}
		if err != nil {
			return err
		}
		if !more {
			break
		}
		if err := r.TakeSilentUpgrades(); err != nil {
			return err
		}
		if upgrade == nil {
			continue
		}
		if err := r.replayUpgrade(upgrade); err != nil {
			return err
		}
	}
	return r.TakeSilentUpgrades()
}

func (r *Rebuilder) replayUpgrade(c *store.Commit) error {
	from, err := r.Checkpoint()
	if err != nil {
		return err
	}
	if err := r.redoUpgrade(from, c); err != nil {
		return err
	}
	if err := r.reach(c.State); err != nil {
		return err
	}
	return r.pause()
}

// replaySome replays commits in one read transaction, and reports whether more may follow. It
// stops before the first that was made under other rules, and returns that one if it is an upgrade.
func (r *Rebuilder) replaySome(reached func(*engine.State) bool) (more bool, upgrade *store.Commit, err error) {
	work := 0
	err = r.view(func(j *Reader) error {
		return j.Store.Commits(r.state().Version+1, func(c *store.Commit) (bool, error) {
			if !r.hasRulesOf(c) {
				more = true
				if c.Kind == engine.Upgrade {
					upgrade = c
				}
				return false, r.checkRulesOf(c)
			}
			if err := r.redoLines(j, c); err != nil {
				return false, err
			}
			if err := r.reach(c.State); err != nil {
				return false, err
			}
			work += 1 + len(c.Outcomes)
			more = work >= LinesPerView || r.Engine.IsFull() || r.Engine.Cold.HasExpiredBacklog()
			return !more && !reached(&c.State), nil
		})
	})
	return more, upgrade, err
}
