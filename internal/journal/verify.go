package journal

import (
	"context"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/resolve"
	"github.com/errata-stream/errata/internal/store"
)

// Verified describes a job whose stored results are what its journal gives.
type Verified struct {
	// Version is the job's latest.
	Version uint64
	// Lines counts the lines that were read.
	Lines              uint64
	DamagedCheckpoints int // These do no harm, since recovery passes over them.
}

// Verify works out every change, final row and list of members again from the journal's
// accepted lines. It compares them, the checkpoints and the indexes with what is stored.
func Verify(s *store.Store, specs Specs) (Verified, error) {
	view := ViewOf(s, specs)
	v := verifier{rebuilder: NewRebuilder(context.Background(), view, specs), view: view, audit: s.NewAudit()}
	v.rebuilder.Replayed = func(l *event.Line, seq uint64) { v.audit.NoteID(l.ID, seq) }
	if err := v.rebuilder.start(s.Base(), nil); err != nil {
		return Verified{}, err
	}
	var last engine.State
	err := view(func(j *Reader) (err error) {
		last, err = j.Store.LastState()
		return err
	})
	if err != nil {
		return Verified{}, err
	}
	for v.rebuilder.state().Version < last.Version {
		from := v.rebuilder.state()
		if err := v.step(); err != nil {
			return Verified{}, err
		}
		stretch := StretchOf(specs.Latest().Spec, from, v.rebuilder.state(), &last)
		if err := view(func(j *Reader) error { return v.audit.Compare(j.Store, stretch) }); err != nil {
			return Verified{}, err
		}
	}
	verified := Verified{Version: last.Version, Lines: last.NextSeq - s.Base().State.NextSeq}
	err = view(func(j *Reader) (err error) {
		verified.DamagedCheckpoints, err = v.audit.Finish(j.Store)
		return err
	})
	return verified, err
}

// verifier takes an engine through a journal, and shows an audit what each commit makes.
type verifier struct {
	rebuilder *Rebuilder
	view      View
	audit     *store.Audit
}

// step reruns at least one commit.
func (v *verifier) step() error {
	r := v.rebuilder
	if err := r.takeSilentUpgrades(); err != nil {
		return err
	}
	var next *store.Commit
	err := v.view(func(j *Reader) (err error) {
		next, err = j.Store.Commit(r.state().Version + 1)
		return err
	})
	switch {
	case err != nil:
		return err
	case next.Kind == engine.Upgrade:
		return v.rerunUpgrade(next)
	case !r.hasRulesOf(next):
		return r.checkRulesOf(next)
	}
	return v.view(v.rerunSome)
}

func (v *verifier) rerunUpgrade(c *store.Commit) error {
	r := v.rebuilder
	handover, err := engine.NewHandover(r.ctx, r.Engine)
	if err != nil {
		return err
	}
	if err := r.redoUpgrade(c); err != nil {
		return err
	}
	effect, _, err := resolve.TakeOver(r.ctx, r.Engine, handover, c.State, v.view.Source)
	if err != nil {
		return err
	}
	r.Engine.Reach(c.State)
	return v.view(func(j *Reader) error { return v.note(j, c, effect) })
}

// rerunSome reruns commits for as long as they were made under the engine's rules, up to the
// work of one read transaction.
func (v *verifier) rerunSome(j *Reader) error {
	r := v.rebuilder
	// Nothing writes to the store, so this transaction may stay open while the engine works.
	sameTransaction := func(read func(resolve.Source) error) error { return read(j) }
	work := 0
	return j.Store.Commits(r.state().Version+1, func(c *store.Commit) (bool, error) {
		if !r.hasRulesOf(c) {
			return false, nil
		}
		lines, err := v.linesOf(j, c)
		if err != nil {
			return false, err
		}
		effect, err := resolve.Rerun(r.Engine, lines, c.Outcomes, c.State, sameTransaction)
		if err != nil {
			return false, err
		}
		work += 1 + len(lines) + len(effect.Changes)
		return work < LinesPerView, v.note(j, c, effect)
	})
}

// linesOf checks that all of a commit's lines are stored, and parses those that changed something.
func (v *verifier) linesOf(j *Reader, c *store.Commit) ([]event.Line, error) {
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
		if err != nil {
			return nil, err
		}
		lines[i] = l.Line
		v.audit.NoteID(l.ID, seq)
	}
	return lines, nil
}

func (v *verifier) note(j *Reader, c *store.Commit, effect *engine.Commit) error {
	return v.audit.Note(j.Store, c, effect, func() *store.Checkpoint { return CheckpointOf(v.rebuilder.Engine) })
}
