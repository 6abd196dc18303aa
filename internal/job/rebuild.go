package job

import (
	"context"
	"fmt"
	"slices"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/store"
)

// rebuilder makes an engine of what a job has stored: a checkpoint, and the commits after
// it. Where the job took new rules, it moves the events into a new engine.
type rebuilder struct {
	ctx  context.Context // which ends the work early
	view viewer
	eras eras
	// replayed is shown each line of a commit that changed what is known of its ID.
	replayed func(l *event.Line, seq uint64)

	engine *engine.Engine
}

func ignoreLine(*event.Line, uint64) {}

func (r *rebuilder) state() *engine.State { return new(r.engine.Status().State) }

// era returns the number of the era that the engine is of.
func (r *rebuilder) era() int { return len(r.engine.Rules()) - 1 }

// start makes the engine of a checkpoint, and shows its events to loaded.
func (r *rebuilder) start(c *store.Checkpoint, loaded func(*event.Line, uint64)) error {
	if err := r.load(c, r.eras.history().OfRows(c.State.Version), loaded); err != nil {
		return err
	}
	r.engine.Reach(c.State)
	return nil
}

// load makes a new engine of an era, and gives it a checkpoint's events but not its state.
func (r *rebuilder) load(c *store.Checkpoint, era int, loaded func(*event.Line, uint64)) error {
	r.engine = r.eras[era].newEngine()
	for seqs := range inGroups(c.Active.From(0), linesPerView) {
		err := r.view(func(h *journal) error {
			for _, seq := range seqs {
				if err := r.redo(h, seq, loaded); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for pairs := range slices.Chunk(c.Held, linesPerView) {
		err := r.view(func(h *journal) error {
			for _, p := range pairs {
				left, right, err := h.pair(p)
				if err != nil {
					return err
				}
				r.engine.RedoPair(p, left, right)
			}
			return r.ctx.Err()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *rebuilder) redo(h *journal, seq uint64, done func(*event.Line, uint64)) error {
	l, err := h.Line(seq)
	if err != nil {
		return err
	}
	r.engine.Redo(&l.Line, seq)
	done(&l.Line, seq)
	return r.ctx.Err()
}

func (r *rebuilder) redoLines(h *journal, c *store.Commit) error {
	for i, outcome := range c.Outcomes {
		if !outcome.Changed() {
			continue
		}
		if err := r.redo(h, c.FirstSeq()+uint64(i), r.replayed); err != nil {
			return err
		}
	}
	return nil
}

// catchUpRules moves the events into an engine of the latest rules that give the same rows.
func (r *rebuilder) catchUpRules() error {
	if r.eras.history().OfRows(r.state().Version) == r.era() {
		return nil
	}
	return r.start(checkpointOf(r.engine), ignoreLine)
}

// isUnder reports whether a commit was made under the rules of the engine.
func (r *rebuilder) isUnder(c *store.Commit) bool {
	return r.eras.history().OfCommit(c.State.Version) == r.era()
}

// checkRulesOf takes the next commit, which was made under other rules than the engine's.
// Unless it is an upgrade, they must be those that catchUpRules leads to.
func (r *rebuilder) checkRulesOf(c *store.Commit) error {
	history := r.eras.history()
	if c.Kind != engine.Upgrade && history.OfCommit(c.State.Version) != history.OfRows(r.state().Version) {
		return fmt.Errorf("%w: the rules of version %d do not follow from its journal", store.ErrDamaged, c.State.Version)
	}
	return nil
}

// redoUpgrade moves the events into an engine of an upgrade's rules, and redoes the
// upgrade's lines. The engine has yet to be given the state.
func (r *rebuilder) redoUpgrade(c *store.Commit) error {
	if err := r.load(checkpointOf(r.engine), r.eras.history().OfCommit(c.State.Version), ignoreLine); err != nil {
		return err
	}
	return r.view(func(h *journal) error { return r.redoLines(h, c) })
}

// replay takes the engine through the journal, until it has reached a state or the end.
func (r *rebuilder) replay(reached func(*engine.State) bool) error {
	for more := true; more && !reached(r.state()); {
		var upgrade *store.Commit
		var err error
		more, upgrade, err = r.replaySome(reached)
		if err == nil {
			err = r.catchUpRules()
		}
		if err == nil && upgrade != nil {
			err = r.redoUpgrade(upgrade)
			r.engine.Reach(upgrade.State)
		}
		if err != nil {
			return err
		}
	}
	return r.catchUpRules()
}

// replaySome replays commits in one read transaction. It stops before the first that was
// made under other rules, and returns that one if it is an upgrade.
func (r *rebuilder) replaySome(reached func(*engine.State) bool) (more bool, upgrade *store.Commit, err error) {
	work := 0
	err = r.view(func(h *journal) error {
		return h.store.Commits(r.state().Version+1, func(c *store.Commit) (bool, error) {
			if !r.isUnder(c) {
				more = true
				if c.Kind == engine.Upgrade {
					upgrade = c
				}
				return false, r.checkRulesOf(c)
			}
			if err := r.redoLines(h, c); err != nil {
				return false, err
			}
			r.engine.Reach(c.State)
			work += 1 + len(c.Outcomes)
			more = work >= linesPerView
			return !more && !reached(&c.State), nil
		})
	})
	return more, upgrade, err
}
