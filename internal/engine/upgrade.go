package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// An engine runs under one set of rules. When a job takes new ones, a new engine is given the same
// events, and the difference between the rows of the two is the upgrade's changes.

// Handover is the rows that an engine leaves to its successor.
type Handover struct {
	// live are the rows that are not final, and unsealed the final ones whose events are in memory.
	// Both are in the order of rows.
	live     []row.Row
	unsealed []row.Identity
}

// NewHandover returns an engine's rows. It shares no state with the engine, which can then be dropped.
func NewHandover(ctx context.Context, e *Engine) (*Handover, error) {
	live, err := e.LiveRows(ctx, row.All)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(live, func(a, b row.Row) int { return a.Compare(b.Identity) })
	return &Handover{live: live, unsealed: e.Unsealed()}, nil
}

// ErrFinalSession means that new rules would make, extend or split a session that is final.
var ErrFinalSession = errors.New("the new rules would change a session that is final")

// HandTo stands in for Reach in a new engine, after Redo of its predecessor's events and of an
// upgrade's lines. It returns the upgrade's effect, and whether any row differs, emitted or not.
// After a *facts.Missing it may be called again. After any other error, drop the engine.
func (h *Handover) HandTo(ctx context.Context, e *Engine, state State, known *facts.Set) (_ *Commit, differs bool, _ error) {
	e.keep(state.Watermark)
	own, err := NewHandover(ctx, e)
	if err != nil {
		return nil, false, err
	}
	job := e.job.Spec
	differences := compareRows(h.live, own.live)
	if job.Window.Type == spec.Session {
		if !slices.Equal(h.unsealed, own.unsealed) {
			return nil, false, ErrFinalSession
		}
		lookup := facts.NewLookup(known)
		err := checkNewSessions(differences, state.Horizon(job.Lateness), lookup)
		if err := cmp.Or(lookup.Err(e.job, nil), err); err != nil {
			return nil, false, err
		}
	}
	commit := &Commit{State: state, Changes: emitted(differences, job.Emit)}
	e.seal(commit)
	e.retention.count(commit)
	e.job.State = commit.State
	return commit, len(differences) > 0, nil
}

// compareRows returns the changes that lead from one sorted list of rows to another, in the order of rows.
func compareRows(before, after []row.Row) (changes []row.Change) {
	for len(before) > 0 || len(after) > 0 {
		var c row.Change
		if len(after) == 0 || len(before) > 0 && before[0].Compare(after[0].Identity) <= 0 {
			c.Identity = before[0].Identity
			c.Before = before[0].Image
			before = before[1:]
		}
		if len(after) > 0 && (c.Before.Phase == row.Absent || c.Identity == after[0].Identity) {
			c.Identity = after[0].Identity
			c.After = after[0].Image
			after = after[1:]
		}
		if !sameImage(c.Before, c.After) {
			changes = append(changes, c)
		}
	}
	return changes
}

func sameImage(a, b row.Image) bool {
	return a.Phase == b.Phase && a.Count == b.Count && bytes.Equal(a.Values, b.Values) && bytes.Equal(a.Errors, b.Errors)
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
