package engine

import (
	"errors"
	"slices"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/spec"
)

// In an asof join, right events that come in time order after their left ones would
// each take all the later left events from the one before. So a run of new right events
// is held back and then paired latest first, which moves each left event once.

// minLeftsToHold is how many left events a key must have for that to be worth it.
const minLeftsToHold = 256

// errHeldPair ends a command that must be judged again with nothing held back.
var errHeldPair = errors.New("a pair of a held event cannot be read")

// heldRun is right events in the order that they came.
type heldRun struct {
	refs   []active.Ref
	paired bool // they were released, and nothing has changed since
	next   bool // the event that is added next joins them
	broken *pairChange
}

// hold readies the joiner for a line whose ID names the active event old, or none.
// After the last line, call release.
func (j *joiner) hold(l *event.Line, old active.Ref) {
	if j.Type == spec.AsOf && j.isRight(l.Input) && l.Op == event.Put && old == 0 && l.Time >= j.engine.horizon() {
		k := j.keys.find(l.Key)
		if j.held.next = len(j.held.refs) > 0 || k != nil && k.lefts.Len() >= minLeftsToHold; j.held.next {
			return
		}
	}
	j.release()
	j.held.refs, j.held.paired = nil, false
}

// inTime returns the held events, earliest first.
func (j *joiner) inTime() []active.Ref {
	events := j.engine.events
	return slices.SortedFunc(slices.Values(j.held.refs), func(a, b active.Ref) int {
		return positionOf(events.Get(a)).Compare(positionOf(events.Get(b)))
	})
}

// release pairs the held events, and notes the first pair that cannot be read.
func (j *joiner) release() {
	if j.held.paired || len(j.held.refs) == 0 {
		return
	}
	logged := len(j.log)
	for _, ref := range slices.Backward(j.inTime()) {
		j.add(ref)
	}
	j.held.paired = true
	if i := slices.IndexFunc(j.log[logged:], func(c pairChange) bool { return c.err != nil }); i >= 0 && j.held.broken == nil {
		j.held.broken = new(j.log[logged+i])
	}
}

// forget takes the event that came last out of the run, if it is that one. Undoing a
// released run unpairs it earliest first, which again moves each left event once.
func (j *joiner) forget(ref active.Ref) bool {
	last := len(j.held.refs) - 1
	if last < 0 || j.held.refs[last] != ref {
		return false
	} else if j.held.paired {
		for _, ref := range j.inTime() {
			ev := j.engine.events.Get(ref)
			k, entry := j.keyOf(ev), timeline.EntryOf(ref, ev)
			k.rights.Remove(j.source, entry)
			j.pairRight(k, entry, false)
		}
	}
	j.held.refs, j.held.paired = j.held.refs[:last], false
	j.emptied = append(j.emptied, j.keyOf(j.engine.events.Get(ref)))
	return true
}

// checkHeld ends the command's last run. Where one unreadable pair fails the batch, it
// says which. Else only pairing line by line can tell which lines to refuse.
func (j *judge) checkHeld() error {
	j.join.release()
	c := j.join.held.broken
	if c == nil {
		return nil
	} else if j.cmd.Kind == Transaction || j.cmd.SkipInvalid {
		return errHeldPair
	}
	line, _ := j.lineOf(j.events.Get(c.right))
	return j.refuse(line, j.unreadable(*c))
}
