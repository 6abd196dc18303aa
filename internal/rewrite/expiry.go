package rewrite

import (
	"slices"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/engine/window"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/writer"
)

// expiry works out what retention means for a migration: whether a new row would need an event that
// has been deleted, and which of the new rows have expired from the start.
type expiry struct {
	original              *writer.Original
	old, next             *spec.Spec
	oldBounds, nextBounds window.Bounds
	// mayBeIncomplete lets rows lack events that have been deleted, as those of a fork may.
	mayBeIncomplete bool
	// sameRows is whether the specs differ in nothing that a row depends on.
	sameRows bool
	// keepsLevels is whether the new spec takes over the levels that deleted events have left.
	keepsLevels bool
	// movesEvents is whether events may get other times.
	movesEvents bool
	// lastDeleted is no earlier than any event that had expired when the migration began, or is instant.None
	// if no such event is known.
	lastDeleted int64
}

func newExpiry(original *writer.Original, next *spec.Spec, mayBeIncomplete bool) *expiry {
	old := original.Spec
	x := &expiry{
		original: original, old: old, next: next, oldBounds: window.NewBounds(old), nextBounds: window.NewBounds(next),
		mayBeIncomplete: mayBeIncomplete, sameRows: old.GivesSameRows(next), lastDeleted: instant.None,
	}
	x.keepsLevels = old.KeepsLevels(next) && original.State.ExpiredThrough != instant.None
	x.movesEvents = x.inAnyInput(old.ChangesTimes)
	// The journal may lack all that was sealed where the era starts.
	if start := original.Base.StartOf(journal.LastVersion).State; start.SealedThrough != instant.None {
		x.lastDeleted = min(x.keptFrom(start.SealedThrough)-1, start.Highest)
	}
	return x
}

// inAnyInput reports whether a test is true of an input that both specs have.
func (x *expiry) inAnyInput(changes func(next *spec.Spec, old *spec.Input) bool) bool {
	return slices.ContainsFunc(x.old.Inputs, func(in spec.Input) bool { return x.next.InputNamed(in.Name) != nil && changes(x.next, &in) })
}

// note takes a put as it was read when it was sent, and as the new spec reads it.
func (x *expiry) note(sent, next *event.Line) {
	if t := x.oldTime(sent, next); x.hasExpired(t) {
		x.lastDeleted = max(x.lastDeleted, t)
	}
}

// oldTime returns the time that the old spec gives a put, or instant.None.
func (x *expiry) oldTime(sent, next *event.Line) int64 {
	if next.Op == event.Put && !x.movesEvents {
		return next.LastTime()
	}
	return sent.LastTime()
}

// keptFrom returns a time from which on the old spec keeps all events, once the rows that end by another have expired.
func (x *expiry) keptFrom(through int64) int64 {
	if x.old.Window.IsByKey() {
		return through
	}
	return x.oldBounds.KeptFrom(through)
}

// hasExpired reports whether an event at a time has expired or, if keys have their own calendars, may have.
func (x *expiry) hasExpired(t int64) bool {
	expired := x.original.State.ExpiredThrough
	return t != instant.None && t < expired && t < x.keptFrom(expired)
}

// skips reports whether a put need not reach the engine, because it is in no row that has not expired.
func (x *expiry) skips(sent, next *event.Line) bool {
	if next.Op == event.Invalid { // An expired event can be neither corrected nor needed.
		return x.hasExpired(sent.LastTime()) && x.old.Window.IsOneGrid() && x.old.Join == nil
	}
	if next.Op != event.Put || x.next.Join != nil || x.next.Window.Type == spec.Session || x.next.HasLevels() {
		return false
	}
	through := x.through(&x.original.State)
	return next.Time < through && x.nextBounds.LastEnd(next.LastTime()) <= through
}

// through returns the ExpiredThrough of a migration at a state. It only rises as the migration goes on.
func (x *expiry) through(state *engine.State) int64 {
	if x.sameRows {
		return state.ExpiredThrough
	}
	through := instant.None
	switch {
	case x.keepsLevels:
		through = state.ExpiredThrough
	case x.lastDeleted != instant.None:
		through = x.original.State.ExpiredThrough
	}
	if x.next.RowRetention != spec.Off && state.Watermark != instant.None {
		through = max(through, state.Watermark-x.next.Lateness-x.next.RowRetention)
	}
	return through
}

// checkKeptRows refuses to compute rows again that have outlasted their events.
func (x *expiry) checkKeptRows() error {
	if x.sameRows || x.mayBeIncomplete {
		return nil
	}
	state := &x.original.State
	return x.original.Job.View(func(j *journal.Reader) error {
		kept := store.RowRange{Filter: row.All, After: row.EndOf(state.RowsExpiredThrough), Horizon: state.ExpiredThrough}
		rows, err := j.Store.FinalRows(kept, 1)
		if len(rows) == 0 {
			return err
		}
		return fault.InField(fault.InvalidSpec, "row_retention", "the rows from %s on have outlasted their events, so they cannot be migrated: "+
			"fork the job, or give those rows up by a PATCH that removes row_retention", rows[0].Span)
	})
}

// check refuses a new spec that needs events which have been deleted, at a state.
func (x *expiry) check(state *engine.State) error {
	if x.sameRows || x.lastDeleted == instant.None {
		return nil
	}
	through := x.through(state)
	refuse := func(setting, why string) error {
		return fault.InField(fault.InvalidSpec, setting, "needs expired events, since retention has deleted those up to %s: %s", instant.Format(x.lastDeleted), why)
	}
	regroups := x.inAnyInput(x.old.ChangesGroups)
	rejoins := x.next.Join != nil && (regroups || x.old.Changes(x.next, "join.type", "join.left", "join.right", "join.before"))
	switch {
	case state.Horizon(x.next.Lateness) < through:
		return refuse("lateness", "it would open their windows again")
	case x.mayBeIncomplete:
		return nil
	case x.next.HasLevels() && !x.keepsLevels:
		return refuse("aggregates", "the levels that they have left cannot be redefined, so those aggregates, the window and the inputs must stay as they are")
	case x.movesEvents:
		return refuse("window", "their new times are not known. Fork the job instead")
	case x.next.Window.Type == spec.Session && (regroups || x.old.Changes(x.next, "window", "join")):
		return refuse("window", "a new session could have had them. Fork the job instead")
	case rejoins && x.next.Join.Type == spec.AsOf && x.old.InputNamed(x.next.Inputs[x.next.Join.Right].Name) != nil:
		return refuse("join", "a later event could have been paired with them. Fork the job instead")
	}
	if x.old.KeepsWindows(x.next) && !rejoins {
		return nil
	}
	reach := x.lastDeleted
	if rejoins {
		reach += x.next.Join.Before
	}
	if end := x.nextBounds.LastEnd(reach); end > through {
		return refuse("window", "the window that ends at "+instant.Format(end)+" would lack them. Give the new spec a retention under which "+
			"that window has expired, or fork the job")
	}
	return nil
}
