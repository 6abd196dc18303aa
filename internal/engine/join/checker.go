package join

import (
	"bytes"

	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/engine/rows"
	"github.com/errata-stream/errata/internal/engine/window"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// checker refuses to add or remove an event where its pairs could reach a final window, whether
// or not it has any pairs. A pair is in the windows of its left event's time.
type checker struct {
	job    *core.Job
	bounds window.Bounds
	sides  *sides
	cold   *coldSides
	table  *rows.Table
}

func (c *checker) HasWindows(input uint8) bool { return !c.sides.isRightInput(input) }

func (c *checker) LateBefore() int64 {
	horizon := c.job.LateThrough()
	if horizon == instant.None {
		return instant.None
	}
	return horizon + max(c.sides.spec.After, 0)
}

func (c *checker) AsksBefore() int64 {
	if c.job.Spec.Window.Type == spec.Session || c.sides.spec.Type == spec.AsOf {
		return c.LateBefore()
	}
	return instant.None
}

func (c *checker) CheckPut(_ int, put core.Header, lookup *facts.Lookup) error {
	return c.check(put, lookup)
}

func (c *checker) CheckRemoval(ev core.Header, lookup *facts.Lookup) error {
	return c.check(ev, lookup)
}

// CheckSealed lets a right event of an asof join change, if no final pair depends on it.
func (c *checker) CheckSealed(ev core.Header, lookup *facts.Lookup) error { return c.check(ev, lookup) }

func (c *checker) Foresee(ev core.Header, lookup *facts.Lookup) { c.finalReached(ev, lookup) }

func (c *checker) check(ev core.Header, lookup *facts.Lookup) error {
	if w, found := c.finalReached(ev, lookup); found {
		return c.job.Late(ev.ID, core.CouldChangePair, row.Key(ev.Key), w)
	}
	return nil
}

// finalReached returns a final window that a pair of an event could be in.
func (c *checker) finalReached(ev core.Header, lookup *facts.Lookup) (w row.Span, found bool) {
	switch {
	case !c.sides.isRightInput(ev.Input):
		return c.finalAt(ev.Key, ev.Time, lookup)
	case c.sides.spec.Type != spec.AsOf:
		return c.finalAt(ev.Key, ev.Time-c.sides.spec.After, lookup)
	case ev.Time >= c.job.LateThrough() || row.Key(ev.Key).HasEmptyPart():
		return row.Span{}, false
	}
	// The event is late if it is, or would be, what the next left event is paired with, and that
	// one is final. Sealed left events are known only to the millisecond, so here all those of the
	// event's own millisecond count as coming after it.
	left, partner := c.nextLeft(ev.Key, ev.Time, lookup)
	if left == instant.Never || c.sides.order.Compare(partner, ev.Position) > 0 {
		return row.Span{}, false
	}
	return c.finalAt(ev.Key, left, lookup)
}

// nextLeft finds a key's first left event at or after t, in an asof join. It returns the time of a
// left event that has the same partner, or instant.Never, and where that partner is.
func (c *checker) nextLeft(name []byte, t int64, lookup *facts.Lookup) (left int64, partner event.Position) {
	if expired := c.job.State.ExpiredThrough; expired != instant.None {
		t = max(t, c.bounds.KeptFrom(expired))
	}
	if sealed := c.job.State.SealedThrough; sealed != instant.None && t < c.bounds.KeptFrom(sealed) {
		if run := lookup.RunFrom(row.Key(name), t); run.Found {
			return run.LastLeft, run.Right
		}
	}
	partner.Time = instant.None
	isReady := c.cold.readyForNextLeft(name, t)
	k := c.sides.keys.Find(name)
	if k == nil || !isReady {
		return instant.Never, partner
	}
	_, next := k.lefts.Around(c.sides.source, t)
	if next.Ref == 0 {
		return instant.Never, partner
	}
	if right := c.sides.latestRight(k, next); right.Ref != 0 {
		partner = c.sides.events.Get(right.Ref).Position()
	}
	return next.Time, partner
}

// finalAt returns a final window that a pair whose left event has a key and a time could be in.
func (c *checker) finalAt(name []byte, t int64, lookup *facts.Lookup) (w row.Span, found bool) {
	horizon := c.job.LateThrough()
	if t >= horizon {
		return row.Span{}, false
	}
	if c.job.Spec.Window.Type == spec.Session {
		// Pairs that the join groups by a key of its own could join the final session of any key.
		if own := (row.Span{Start: t, End: c.bounds.LastEnd(t)}); own.End <= horizon || c.sides.spec.Regroups {
			return own, true
		}
	}
	if c.job.Spec.Window.IsByKey() && c.sides.spec.Regroups { // Some key's window could end right after t.
		return row.Span{Start: t, End: t + 1}, true
	}
	return c.table.FinalAt(name, t, lookup)
}

// Retains reports whether an event could be in a pair whose left event has not expired.
func (c *checker) Retains(ev core.Header, lookup *facts.Lookup) bool {
	keptFrom := c.bounds.KeptFrom(c.job.State.ExpiredThrough)
	switch {
	case ev.Time >= keptFrom:
		return true
	case !c.sides.isRightInput(ev.Input):
		return false
	case c.sides.spec.Type != spec.AsOf:
		return ev.Time+c.sides.spec.Before >= keptFrom
	}
	// Of the left events that are kept, only the first run can have so old a right one.
	run := lookup.RunFrom(row.Key(ev.Key), keptFrom)
	return run.Found && run.Right.Time == ev.Time && bytes.Equal(run.Right.ID, ev.ID)
}
