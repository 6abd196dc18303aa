package engine

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// An engine runs under one set of rules. When a job takes new ones, a new engine is given
// the same events, and the difference between the rows of the two is the upgrade's changes.

// Handover is the rows that an engine leaves to its successor.
type Handover struct {
	live     []row.Row      // in row order
	unsealed []row.Identity // the final rows whose events are in memory
}

// Handover returns the engine's rows. It shares no state with the engine, which can then be dropped.
func (e *Engine) Handover(ctx context.Context) (*Handover, error) {
	live, err := e.LiveRows(ctx, row.All)
	if err != nil {
		return nil, err
	}
	h := &Handover{live: live}
	slices.SortFunc(h.live, func(a, b row.Row) int { return a.Compare(b.Identity) })
	for _, r := range e.unsealed {
		h.unsealed = append(h.unsealed, r.identity())
	}
	return h, nil
}

// ErrFinalSession means that new rules would make, extend or split a session that is final.
var ErrFinalSession = errors.New("the new rules would change a session that is final")

// TakeOver stands in for Reach in a new engine, after Redo of its predecessor's events and
// of an upgrade's lines. It returns the upgrade's effect, and whether any row differs,
// emitted or not. After an error, drop the engine.
func (e *Engine) TakeOver(ctx context.Context, from *Handover, state State, past History) (c *Commit, differs bool, err error) {
	e.finishPairs()
	e.touchDue(state.Watermark)
	e.keep(state.Watermark)
	own, err := e.Handover(ctx)
	if err != nil {
		return nil, false, err
	}
	c = &Commit{State: state}
	e.conclude(c)
	e.count(c)
	e.state = c.State

	differences := compareRows(from.live, own.live)
	if e.spec.Window.Type == spec.Session {
		if !slices.Equal(from.unsealed, own.unsealed) {
			return nil, false, ErrFinalSession
		}
		if err := e.checkNewSessions(differences, past); err != nil {
			return nil, false, err
		}
	}
	c.Changes = emitted(differences, e.spec.Emit)
	return c, len(differences) > 0, nil
}

// compareRows returns the changes that lead from one sorted list of rows to another, in row order.
func compareRows(before, after []row.Row) (changes []row.Change) {
	for len(before) > 0 || len(after) > 0 {
		var c row.Change
		if len(after) == 0 || len(before) > 0 && before[0].Compare(after[0].Identity) <= 0 {
			c.Identity, c.Before = before[0].Identity, before[0].Image
			before = before[1:]
		}
		if len(after) > 0 && (c.Before.Phase == row.Absent || c.Identity == after[0].Identity) {
			c.Identity, c.After = after[0].Identity, after[0].Image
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

// emitted returns changes as the changelog has them: without the rows that it does not
// carry, and with the deletes first.
func emitted(changes []row.Change, emit row.Phase) []row.Change {
	var deletes, others []row.Change
	for _, c := range changes {
		if c.Before.Phase < emit {
			c.Before = row.Image{}
		}
		if c.After.Phase >= emit {
			others = append(others, c)
		} else if c.Before.Phase != row.Absent {
			c.After = row.Image{}
			deletes = append(deletes, c)
		}
	}
	return append(deletes, others...)
}

// checkNewSessions refuses a new session that starts before a final one of its key has ended.
func (e *Engine) checkNewSessions(changes []row.Change, past History) error {
	for _, c := range changes {
		if c.Before.Phase != row.Absent || c.Start >= e.horizon() {
			continue
		}
		final, found, err := past.FinalAfter(c.Key, c.Start)
		if err != nil {
			return err
		}
		if found && final.End <= e.horizon() { // a replay also finds rows that became final later
			return ErrFinalSession
		}
	}
	return nil
}

// Tie is the right events of an asof join that share a key and a millisecond.
type Tie struct {
	Key  row.Key
	Time int64
}

// SealedTies returns the ties that have an active event and may also have sealed ones.
// Under another order, a sealed one can be the latest of its tie, and so be what the
// left events that are not final are paired with.
func (e *Engine) SealedTies() map[Tie]bool {
	if e.join == nil || e.join.Type != spec.AsOf || e.state.SealedThrough == instant.None {
		return nil
	}
	ties := map[Tie]bool{}
	keptFrom := e.layout.keptFrom(e.state.SealedThrough)
	for ev := range e.events.All() {
		if k := e.join.keyOf(ev); onRight(ev) && k.matchable && ev.Time() < keptFrom {
			ties[Tie{k.name, ev.Time()}] = true
		}
	}
	return ties
}
