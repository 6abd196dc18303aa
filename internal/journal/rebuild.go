package journal

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/store"
)

// LastVersion asks Restore for the last version in the journal.
const LastVersion = math.MaxUint64

// LineFunc is shown a line, with its ID filled in, and the line's place in the journal.
type LineFunc func(l *event.Line, seq uint64)

// Rebuilder makes an engine of what a job has stored: a checkpoint, and the commits after it.
// It redoes the lines that were accepted without validating them again. Where the job took new
// rules, it moves the events into a new engine.
type Rebuilder struct {
	// Engine is the engine so far. An upgrade in the journal replaces it.
	Engine *engine.Engine
	// Replayed, unless it is nil, is shown each line of a commit that changed what is known of its ID.
	Replayed LineFunc

	ctx   context.Context
	view  View
	specs Specs
}

// NewRebuilder returns a rebuilder that gives up when ctx ends.
func NewRebuilder(ctx context.Context, view View, specs Specs) *Rebuilder {
	return &Rebuilder{ctx: ctx, view: view, specs: specs}
}

// Restore builds the engine of a version. It returns the state of the checkpoint that it started from.
func (r *Rebuilder) Restore(version uint64, log *slog.Logger) (engine.State, error) {
	var checkpoint *store.Checkpoint
	var damaged int
	err := r.view(func(j *Reader) (err error) {
		checkpoint, damaged, err = j.Store.Checkpoint(version)
		if err == nil && checkpoint.State.Version > version {
			return store.ErrTrimmed
		}
		return err
	})
	if err != nil {
		return engine.Initial, err
	}
	if damaged > 0 {
		log.Warn("passed over damaged checkpoints", "count", damaged, "using_version", checkpoint.State.Version)
	}
	if err := r.start(checkpoint, nil); err != nil {
		return engine.Initial, err
	}
	return checkpoint.State, r.replay(func(s *engine.State) bool { return s.Version >= version })
}

func (r *Rebuilder) state() *engine.State { return new(r.Engine.Status().State) }

// rules returns the index of the rules that the engine runs under.
func (r *Rebuilder) rules() int { return len(r.Engine.Rules()) - 1 }

// start makes the engine of a checkpoint, and shows its events to loaded, unless that is nil.
func (r *Rebuilder) start(c *store.Checkpoint, loaded LineFunc) error {
	if err := r.load(c, r.specs.History().OfRows(c.State.Version), loaded); err != nil {
		return err
	}
	r.Engine.Reach(c.State)
	return nil
}

// LoadEvents makes a new engine under the rules of an index, and gives it a checkpoint's events.
// The caller may redo more lines, and must then give the engine its state.
func (r *Rebuilder) LoadEvents(c *store.Checkpoint, rules int) error { return r.load(c, rules, nil) }

func (r *Rebuilder) load(c *store.Checkpoint, rules int, loaded LineFunc) error {
	r.Engine = r.specs.NewEngine(rules)
	err := Each(r.view, c.Active.From(0), func(j *Reader, seq uint64) error { return r.redo(j, seq, loaded) })
	if err != nil {
		return err
	}
	return Each(r.view, slices.Values(c.Orphans), func(j *Reader, p engine.Pair) error {
		left, right, err := j.pair(p)
		if err != nil {
			return err
		}
		r.Engine.RedoPair(p, left, right)
		return r.ctx.Err()
	})
}

// redo gives the engine one line, and then shows it to done, unless that is nil.
func (r *Rebuilder) redo(j *Reader, seq uint64, done LineFunc) error {
	l, err := j.Line(seq)
	if err != nil {
		return err
	}
	r.Engine.Redo(&l.Line, seq)
	if done != nil {
		done(&l.Line, seq)
	}
	return r.ctx.Err()
}

// redoLines gives the engine those lines of a commit that changed something.
func (r *Rebuilder) redoLines(j *Reader, c *store.Commit) error {
	for i, outcome := range c.Outcomes {
		if !outcome.Changed() {
			continue
		}
		if err := r.redo(j, c.FirstSeq()+uint64(i), r.Replayed); err != nil {
			return err
		}
	}
	return nil
}

// takeSilentUpgrades moves the events into an engine of the latest rules that give the same
// rows. An upgrade that changed nothing took no version, so no commit announces it.
func (r *Rebuilder) takeSilentUpgrades() error {
	if r.specs.History().OfRows(r.state().Version) == r.rules() {
		return nil
	}
	return r.start(CheckpointOf(r.Engine), nil)
}

// hasRulesOf reports whether a commit was made under the rules of the engine.
func (r *Rebuilder) hasRulesOf(c *store.Commit) bool {
	return r.specs.History().OfCommit(c.State.Version) == r.rules()
}

// checkRulesOf checks the next commit, which was made under other rules than the engine's.
// Unless the commit is an upgrade, its rules must be those that takeSilentUpgrades leads to.
func (r *Rebuilder) checkRulesOf(c *store.Commit) error {
	history := r.specs.History()
	if c.Kind != engine.Upgrade && history.OfCommit(c.State.Version) != history.OfRows(r.state().Version) {
		return fmt.Errorf("%w: the rules of version %d do not follow from its journal", store.ErrDamaged, c.State.Version)
	}
	return nil
}

// redoUpgrade moves the events into an engine of an upgrade's rules, and redoes the upgrade's
// lines. The caller must then give the engine its state.
func (r *Rebuilder) redoUpgrade(c *store.Commit) error {
	if err := r.LoadEvents(CheckpointOf(r.Engine), r.specs.History().OfCommit(c.State.Version)); err != nil {
		return err
	}
	return r.view(func(j *Reader) error { return r.redoLines(j, c) })
}

// replay takes the engine through the journal, until reached gives true or the journal ends.
func (r *Rebuilder) replay(reached func(*engine.State) bool) error {
	for !reached(r.state()) {
		more, upgrade, err := r.replaySome(reached)
		if err != nil {
			return err
		}
		if !more {
			break
		}
		if err := r.takeSilentUpgrades(); err != nil {
			return err
		}
		if upgrade == nil {
			continue
		}
		if err := r.redoUpgrade(upgrade); err != nil {
			return err
		}
		r.Engine.Reach(upgrade.State)
	}
	return r.takeSilentUpgrades()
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
			r.Engine.Reach(c.State)
			work += 1 + len(c.Outcomes)
			more = work >= LinesPerView
			return !more && !reached(&c.State), nil
		})
	})
	return more, upgrade, err
}
