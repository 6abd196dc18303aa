package join

import (
	"cmp"
	"slices"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/invariant"
	"github.com/errata-stream/errata/internal/row"
)

// A command may move freeMoves left events before its pairing is deferred, and movesPerEdit more
// for each of its edits.
const (
	freeMoves    = 1024
	movesPerEdit = 8
)

// deferral decides when an asof join puts its pairing off, and keeps the changes until it is done.
type deferral struct {
	begun bool
	// forbidden is set while each edit must be paired at once, whatever that costs.
	forbidden bool
	// debt is how many more left events have been moved than the edits so far allow for.
	debt    int
	changes []deferredChange
}

// deferredChange is an event that has entered or left its timeline, and is not yet paired accordingly.
type deferredChange struct {
	ref active.Ref
	// line is the index of the line that made the change.
	line  int32
	seq   uint64
	added bool
}

// beginIfCostly comes before each edit. It begins to defer if the edit could move more left
// events than the command can afford.
func (d *deferral) beginIfCostly(s *sides, e core.Edit) {
	if d.begun || d.forbidden {
		return
	}
	d.debt -= movesPerEdit
	for _, ref := range [...]active.Ref{e.Removed, e.Added} {
		if ref != 0 && movesMoreThan(s, s.events.Get(ref), freeMoves-d.debt) {
			d.begun = true
		}
	}
}

// movesMoreThan reports whether adding or removing an event may move more than so many left events.
func movesMoreThan(s *sides, ev active.Event, limit int) bool {
	k := s.keyOf(ev)
	if !isRight(ev) || k.lefts.Len() <= limit {
		return false
	}
	_, next := k.rights.Around(s.source, ev.Time()+1)
	reach := row.Span{Start: ev.Time(), End: min(next.Time, instant.Never-1) + 1}
	return k.lefts.Count(s.source, reach) > limit
}

// finish stops deferring, and returns the net changes in the order in which to pair them.
func (d *deferral) finish(s *sides) []deferredChange {
	changes := d.changes
	*d = deferral{forbidden: d.forbidden}
	if len(changes) == 0 {
		return nil
	}
	if invariant.Enabled {
		for _, c := range changes {
			invariant.Check(s.events.Get(c.ref).Seq() == c.seq, "join 5", "the event of line %d was freed", c.seq)
		}
	}
	return inPairingOrder(s, lasting(changes))
}

// lasting returns the changes that no later one undid. It reorders the list that it is given.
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

// inPairingOrder orders changes so that each left event moves at most twice. Left events leave
// first and come last, so those never move. Right events leave earliest first, and come latest first.
func inPairingOrder(s *sides, changes []deferredChange) []deferredChange {
	var leftsOut, rightsOut, rightsIn, leftsIn []deferredChange
	for _, c := range changes {
		switch right := isRight(s.events.Get(c.ref)); {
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
	slices.SortFunc(rightsOut, func(a, b deferredChange) int { return s.compare(a.ref, b.ref) })
	slices.SortFunc(rightsIn, func(a, b deferredChange) int { return s.compare(b.ref, a.ref) })
	return slices.Concat(leftsOut, rightsOut, rightsIn, leftsIn)
}
