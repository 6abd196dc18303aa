package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/spill"
	"github.com/errata-stream/errata/internal/store"
)

// Verified describes a job whose stored results are what its journal gives.
type Verified struct {
	// Version is the job's latest.
	Version uint64
	// Lines counts the lines that were read.
	Lines              uint64
	DamagedCheckpoints int  // These do no harm, since recovery passes over them.
	DamagedCold        bool // The cold state cannot be read, so the job will build it again.
}

// Verify works out every change, final row and list of members again from the journal's accepted
// lines. It compares them, the checkpoints, the cold state and the indexes with what is stored.
func Verify(s *store.Store, file store.File, specs Specs, budget *spill.Budget) (Verified, error) {
	area := spill.NewScratch(file, budget)
	defer area.Close()
	view := ViewOf(s, specs)
	v := verifier{store: s, audit: s.NewAudit(), area: area}
	var last engine.State
	var checkpoint *store.Checkpoint
	err := view(func(j *Reader) (err error) {
		last, err = j.Store.LastState()
		if err == nil {
			checkpoint, _, err = j.Store.Checkpoint(LastVersion)
		}
		return err
	})
	if err != nil {
		return Verified{}, err
	}
	v.verified = Verified{Version: last.Version, Lines: last.NextSeq - s.Base().State.NextSeq}
	if err := v.reachLastEra(specs, &last); err != nil {
		return Verified{}, err
	}
	if err := v.runThrough(checkpoint.State.Version, &last); err != nil {
		return Verified{}, err
	}
	err = v.compareCold(checkpoint, budget)
	v.verified.DamagedCold = errors.Is(err, store.ErrColdDamaged)
	if err != nil && !v.verified.DamagedCold {
		return Verified{}, err
	}
	if err := v.runThrough(last.Version, &last); err != nil {
		return Verified{}, err
	}
	err = view(func(j *Reader) (err error) {
		v.verified.DamagedCheckpoints, err = v.audit.Finish(j.Store)
		return err
	})
	return v.verified, err
}

// verifier takes an engine through a journal, and shows an audit what each commit makes.
type verifier struct {
	// rebuilder and view are those of one era.
	rebuilder *Rebuilder
	view      View
	area      *spill.Area
	store     *store.Store
	audit     *store.Audit
	verified  Verified
	// through is the version at which the current run of commits stops.
	through uint64
}

// reachLastEra verifies every era but the last, and begins that one. The journal has a last state.
func (v *verifier) reachLastEra(specs Specs, last *engine.State) error {
	lineage := specs.Lineage
	era := lineage.EraOf(v.store.Base().State.Version)
	for ; era < specs.Era; era++ {
		if err := v.beginEra(specs.InEra(era), last); err != nil {
			return err
		}
		if err := v.runThrough(lineage.FirstVersion(era+1)-1, last); err != nil {
			return err
		}
		v.rebuilder.Engine.Close()
	}
	return v.beginEra(specs, last)
}

func (v *verifier) beginEra(specs Specs, last *engine.State) error {
	start := v.store.Base().StartOf(specs.Lineage.FirstVersion(specs.Era))
	v.view = ViewOf(v.store, specs)
	v.rebuilder = NewRebuilder(context.Background(), v.view, specs, v.area)
	v.rebuilder.Replayed = v.noteID
	v.rebuilder.Sealed = v.audit.NoteSealed
	err := v.view(func(j *Reader) error {
		return v.audit.BeginEra(j.Store, max(last.ExpiredThrough, start.State.SealedThrough))
	})
	if err != nil {
		return err
	}
	return v.rebuilder.Start(start)
}

// noteID also completes the ID index, through which the engine's cold events are found.
func (v *verifier) noteID(l *event.Line, seq uint64) {
	v.audit.NoteID(l.ID, seq)
	if seq >= v.store.IndexedThrough() {
		v.store.NoteID(l.ID, seq)
	}
}

// runThrough verifies the commits through a version, in a journal that has a last state.
func (v *verifier) runThrough(version uint64, last *engine.State) error {
	r := v.rebuilder
	v.through = version
	for {
		if err := r.TakeSilentUpgrades(); err != nil {
			return err
		}
		if err := r.Engine.Drain(r.ctx, r.Sealed); err != nil {
			return err
		}
		from := r.state()
		if from.Version >= version {
			return nil
		}
		if err := v.step(); err != nil {
			return err
		}
		stretch := StretchOf(r.specs.Latest().Spec, from, r.state(), last)
		if err := v.view(func(j *Reader) error { return v.audit.Compare(j.Store, stretch) }); err != nil {
			return err
		}
	}
}

// compareCold compares the engine with the one that a recovery would resume from a checkpoint of the
// same version, if there is one.
func (v *verifier) compareCold(c *store.Checkpoint, budget *spill.Budget) error {
	r := v.rebuilder
	stored, err := resume(v.store, r.specs, budget, c)
	if stored == nil || err != nil {
		return err
	}
	defer stored.Area.Close()
	if err := stored.Check(); err != nil {
		return err
	}
	differences, err := engine.CompareRows(r.ctx, stored.Engine, r.Engine.Engine)
	if err != nil {
		return err
	}
	active := r.Engine.ActiveSeqs()
	got, storedErr := stored.Digest(active)
	want, err := r.Engine.Digest(active)
	if err := cmp.Or(storedErr, err); err != nil {
		return err
	}
	gotStatus, wantStatus := stored.Status(), r.Engine.Status()
	sameCounts := gotStatus.ActiveEvents == wantStatus.ActiveEvents && gotStatus.OpenRows == wantStatus.OpenRows &&
		gotStatus.ClosingRows == wantStatus.ClosingRows && gotStatus.FinalRows == wantStatus.FinalRows
	if len(differences) > 0 || got != want || !sameCounts {
		return fmt.Errorf("%w: the cold state of version %d differs from its replay", store.ErrDamaged, c.State.Version)
	}
	return nil
}

// step reruns at least one commit.
func (v *verifier) step() error {
	r := v.rebuilder
	var next *store.Commit
	err := v.view(func(j *Reader) (err error) {
		next, err = j.Store.Commit(r.state().Version + 1)
		return err
	})
	switch {
	case err != nil:
		return err
	case r.hasRulesOf(next):
		return v.view(v.rerunSome)
	}
	effect, err := Rerunner{r}.Rerun(v.view, next)
	if err != nil {
		return err
	}
	return v.view(func(j *Reader) error { return v.note(j, next, effect) })
}

// rerunSome reruns commits for as long as they were made under the engine's rules, up to the
// work of one read transaction.
func (v *verifier) rerunSome(j *Reader) error {
	r := v.rebuilder
	// Nothing writes to the store, so this transaction may stay open while the engine works.
	sameTransaction := func(read func(*Reader) error) error { return read(j) }
	work := 0
	return j.Store.Commits(r.state().Version+1, func(c *store.Commit) (bool, error) {
		if !r.hasRulesOf(c) {
			return false, nil
		}
		effect, err := Rerunner{r}.Rerun(sameTransaction, c)
		if err != nil {
			return false, err
		}
		work += 1 + len(c.Outcomes) + effect.Changes.Len()
		return work < LinesPerView && c.State.Version < v.through, v.note(j, c, effect)
	})
}

// note shows the audit a commit and all that it seals. The engine's area is a scratch file, so it may
// spill while a transaction of the job's is open.
func (v *verifier) note(j *Reader, c *store.Commit, effect *engine.Commit) error {
	r := v.rebuilder
	for _, index := range c.Adopted {
		l, err := j.Sent(c.FirstSeq() + uint64(index))
		if err != nil {
			return err
		}
		v.audit.NoteID(l.ID, l.Seq)
	}
	if err := v.audit.NoteSealed(effect.Sealed); err != nil {
		return err
	}
	if err := r.Engine.Drain(r.ctx, r.Sealed); err != nil {
		return err
	}
	if err := r.Engine.Fit(); err != nil {
		return err
	}
	return v.audit.Note(j.Store, c, effect, r.Checkpoint)
}
