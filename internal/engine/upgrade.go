package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// An engine runs under one set of rules. When a job takes new ones, a new engine is given the same
// events, and the difference between the rows of the two is the upgrade's changes.

// ErrFinalSession means that new rules would make, extend or split a session that is final.
var ErrFinalSession = errors.New("the new rules would change a session that is final")

// TakeOver stands in for Reach in a new engine, after Redo of its predecessor's events and of an
// upgrade's lines. The predecessor must have no backlog. It returns the upgrade's effect, and whether
// any row differs, emitted or not. After a *facts.Missing it may be called again. After any other
// error, drop the engine.
func (e *Engine) TakeOver(ctx context.Context, from *Engine, state State, known *facts.Set) (_ *Commit, differs bool, _ error) {
	if err := e.reachUnsealed(state); err != nil {
		return nil, false, err
	}
	differences, err := CompareRows(ctx, from, e)
	if err != nil {
		return nil, false, err
	}
	job := e.job.Spec
	if job.Window.Type == spec.Session {
		theirs, theirErr := from.Unsealed()
		own, ownErr := e.Unsealed()
		if theirErr != nil || ownErr != nil || !slices.Equal(theirs, own) {
			return nil, false, cmp.Or(theirErr, ownErr, ErrFinalSession)
		}
		if restates(differences, state.Horizon(job.Lateness)) {
			return nil, false, ErrFinalSession
		}
		lookup := facts.NewLookup(known, e.access)
		err := checkNewSessions(differences, state.Horizon(job.Lateness), lookup)
		if err := cmp.Or(lookup.Err(e.job, nil), err); err != nil {
			return nil, false, err
		}
	}
	commit := &Commit{State: state, Changes: Changes{Hot: emitted(differences, job.Emit)}, LockedLater: new(Changes)}
	if err := e.access.Read(func() { e.table.ReadyFor(&state, false) }); err != nil {
		return nil, false, err
	}
	err = e.Seal(commit)
	// The only members that this can seal are those which the predecessor had sealed before their events.
	commit.Sealed = nil
	if job.HasEach() {
		commit.State.SealedEvents = state.SealedEvents
		e.job.State = commit.State
	}
	return commit, len(differences) > 0, err
}

// reachUnsealed gives the rows the phases that they have in a state, and seals nothing.
func (e *Engine) reachUnsealed(state State) error {
	state.SealedThrough = instant.None
	return e.access.Read(func() {
		e.keep(&state)
		if e.table.ReadyFor(&state, false) {
			e.table.Advance(&state, nil)
		}
	})
}

// CompareRows returns the changes that lead from the rows of one engine to those of another, in the
// order of rows. Locked rows are left out.
func CompareRows(ctx context.Context, from, to *Engine) (changes []row.Change, _ error) {
	for c, err := range row.Pairs(from.AllRows(ctx, Everything.After), to.AllRows(ctx, Everything.After)) {
		if err != nil {
			return nil, err
		}
		if !c.Before.Equal(c.After) {
			changes = append(changes, c)
		}
	}
	return changes, nil
}

// emitted returns changes as the changelog has them: without the rows that it does not carry, and
// with the deletes first.
func emitted(changes []row.Change, emit row.Phase) []row.Change {
	var deletes, others []row.Change
	for _, c := range changes {
		if c.Before.Phase < emit {
			c.Before = row.Image{}
		}
		switch {
		case c.After.Phase >= emit:
			others = append(others, c)
		case c.Before.Phase != row.Absent:
			c.After = row.Image{}
			deletes = append(deletes, c)
		}
	}
	return append(deletes, others...)
}

// checkNewSessions refuses a new session that starts before a final one of its key has ended. It
// looks at all the changes, so that it asks for all its facts at once.
func checkNewSessions(changes []row.Change, horizon int64, lookup *facts.Lookup) (err error) {
	for _, c := range changes {
		if c.Before.Phase != row.Absent || c.Start >= horizon {
			continue
		}
		// When a stored upgrade is verified, the answer may be a row that became final only later.
		if final, found := lookup.FinalAfter(c.Key, c.Start); found && final.End <= horizon {
			err = ErrFinalSession
		}
	}
	return err
}
