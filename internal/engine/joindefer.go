package engine

import (
	"cmp"
	"slices"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// In an asof join, a change to a right event moves every left event up to the next right
// one. A command with many such changes, such as prices that come in time order after their
// sales, would move each left event once for each change. So pairing follows each change
// only while that is cheap. From then on it is deferred: changes go into the keys' trees
// alone, and finishPairs brings the pairs up to date at the end of the command.
//
// Invariants, while pairing is deferred:
//
//  1. The trees hold the current events, so the judge sees every earlier line.
//  2. The pairs are those of the events as they were when deferring began.
//  3. No event is freed, so every Ref among the deferred changes still names its event.

const (
	// A command may move this many left events before its pairing is deferred, and
	// movesPerChange more for each of its changes.
	freeMoves      = 1024
	movesPerChange = 8
)

// deferral is the pairing that a command has put off.
type deferral struct {
	begun     bool
	forbidden bool // each change must be paired at once, whatever that costs
	overdraft int  // how many more left events have been moved than changes have paid for
	changes   []deferredChange
	freed     []active.Ref
}

// deferredChange is an event that has entered or left its tree.
type deferredChange struct {
	ref   active.Ref
	line  int32 // of the command
	added bool
}

// pace comes before each change of one event to another, either of which may be 0. It
// begins to defer if the change could move more left events than the command can afford.
// A change is never paired by halves.
func (j *joiner) pace(removed, added active.Ref) {
	d := &j.deferral
	if j.Type != spec.AsOf || d.begun || d.forbidden {
		return
	}
	d.overdraft -= movesPerChange
	for _, ref := range [...]active.Ref{removed, added} {
		if ref == 0 {
			continue
		}
		if ev := j.engine.events.Get(ref); onRight(ev) && d.overdraft+j.reachOf(ev) > freeMoves {
			d.begun = true
		}
	}
}

// reachOf returns at least how many left events a right one can be paired with.
func (j *joiner) reachOf(right active.Event) int {
	k := j.keyOf(right)
	if all := k.lefts.Len(); j.deferral.overdraft+all <= freeMoves {
		return all // which takes no search
	}
	_, next := k.rights.Around(j.source, right.Time()+1)
	return k.lefts.Count(j.source, row.Span{Start: right.Time(), End: min(next.Time, instant.Never-1) + 1})
}

// finishPairs does the pairing that was deferred. It takes the trees back to where
// deferring began, and makes the net changes again in an order that moves each left
// event at most twice: right events leave earliest first, and come latest first.
func (j *joiner) finishPairs() {
	d := j.deferral
	j.deferral = deferral{forbidden: d.forbidden}
	if !d.begun {
		return
	}
	changes := j.inPairingOrder(lasting(d.changes))
	for _, c := range slices.Backward(changes) {
		j.file(c.ref, !c.added)
	}
	for _, c := range changes {
		j.line = c.line
		j.change(c.ref, c.added)
	}
	for _, ref := range d.freed {
		j.engine.events.Free(ref)
	}
}

// lasting returns the changes that no later one undid.
func lasting(changes []deferredChange) []deferredChange {
	slices.SortStableFunc(changes, func(a, b deferredChange) int { return cmp.Compare(a.ref, b.ref) })
	kept := changes[:0]
	for _, c := range changes {
		if last := len(kept) - 1; last >= 0 && kept[last].ref == c.ref {
			kept = kept[:last]
		} else {
			kept = append(kept, c)
		}
	}
	return kept
}

// inPairingOrder puts left events that leave first and those that come last, so that neither is ever moved.
func (j *joiner) inPairingOrder(changes []deferredChange) []deferredChange {
	events, order := j.engine.events, j.engine.order
	var leftsOut, rightsOut, rightsIn, leftsIn []deferredChange
	for _, c := range changes {
		switch right := onRight(events.Get(c.ref)); {
		case right && c.added:
			rightsIn = append(rightsIn, c)
		case right:
			rightsOut = append(rightsOut, c)
		case c.added:
			leftsIn = append(leftsIn, c)
		default:
			leftsOut = append(leftsOut, c)
		}
	}
	earliestFirst := func(a, b deferredChange) int {
		return order.Compare(events.Get(a.ref).Position(), events.Get(b.ref).Position())
	}
	slices.SortFunc(rightsOut, earliestFirst)
	slices.SortFunc(rightsIn, earliestFirst)
	slices.Reverse(rightsIn)
	return slices.Concat(leftsOut, rightsOut, rightsIn, leftsIn)
}

// noteUnpaired takes a left event whose pair a command that gives up has not made. A deferred
// rollback makes only the net changes, and so may pass over it.
func (j *joiner) noteUnpaired(left active.Ref) {
	if _, isNew := j.engine.lineOf(j.engine.events.Get(left)); j.Type == spec.AsOf && !isNew {
		j.unpaired = append(j.unpaired, left)
	}
}

// repair ends a rollback. It makes the pairs that the left events which were noted still lack.
func (j *joiner) repair() {
	events := j.engine.events
	for _, left := range j.unpaired {
		ev := events.Get(left)
		k := j.keyOf(ev)
		right := j.latestRight(k, timeline.EntryOf(left, ev)).Ref
		if j.engine.members.FindAt(j.pairID(j.half(left), j.half(right)), ev.Time()) == 0 {
			j.set(k, left, right, true)
		}
	}
	j.unpaired = nil
}
