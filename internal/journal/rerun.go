package journal

import (
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/resolve"
	"github.com/errata-stream/errata/internal/store"
)

// Rerunner takes a Rebuilder's engine through stored commits, and works out their effects again.
type Rerunner struct{ *Rebuilder }

// Rerun repeats the commit that follows the engine's version. It reads the commit's lines through view,
// and leaves any backlog and any spill to its caller.
func (r Rerunner) Rerun(view View, c *store.Commit) (*engine.Commit, error) {
	if !r.hasRulesOf(c) {
		if err := r.checkRulesOf(c); err != nil {
			return nil, err
		}
		if err := r.TakeSilentUpgrades(); err != nil {
			return nil, err
		}
	}
	if c.Kind == engine.Upgrade {
		return r.rerunUpgrade(c)
	}
	var lines []event.Line
	err := view(func(j *Reader) (err error) {
		lines, err = r.linesOf(j, c)
		return err
	})
	if err != nil {
		return nil, err
	}
	return resolve.Rerun(r.Engine.Engine, lines, c.Outcomes, c.State, view.Source)
}

func (r Rerunner) rerunUpgrade(c *store.Commit) (*engine.Commit, error) {
	from, err := r.Checkpoint()
	if err != nil {
		return nil, err
	}
	old := r.Engine
	defer old.Close()
	r.Engine = nil
	if err := r.redoUpgrade(from, c); err != nil {
		return nil, err
	}
	effect, _, err := resolve.TakeOver(r.ctx, r.Engine.Engine, old.Engine, c.State, r.view.Source)
	if err != nil {
		return nil, err
	}
	return effect, r.reach(c.State)
}

// linesOf checks that all of a commit's lines are stored, parses those that changed something, and
// recalls the events that they remove.
func (r Rerunner) linesOf(j *Reader, c *store.Commit) ([]event.Line, error) {
	lines := make([]event.Line, len(c.Outcomes))
	for i, outcome := range c.Outcomes {
		seq := c.FirstSeq() + uint64(i)
		if _, err := j.Store.Line(seq); err != nil {
			return nil, err
		}
		if !outcome.Changed() {
			continue
		}
		l, err := j.Line(seq)
		if err == nil && outcome.Removes() {
			err = j.Recall(r.Engine.Engine, l.ID, c.FirstSeq())
		}
		if err != nil {
			return nil, err
		}
		lines[i] = l.Line
		if r.Replayed != nil {
			r.Replayed(&l.Line, seq)
		}
	}
	return lines, nil
}
