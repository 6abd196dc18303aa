package engine

import (
	"bytes"
	"slices"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// checkReach refuses to add or remove a join's event where it could reach a final window.
func (j *judge) checkReach(input uint8, key row.Key, at event.Position) error {
	switch {
	case !j.join.isRight(input):
		return j.checkLeftTime(at.ID, key, at.Time)
	case j.join.Type != spec.AsOf:
		return j.checkLeftTime(at.ID, key, at.Time-j.join.After)
	case at.Time >= j.horizon() || key.HasEmptyPart():
		return nil
	}
	// It is late if it is, or would be, what the next left event is paired with, and
	// that one is final. Sealed left events are known only to the millisecond, so here
	// all those of its own millisecond count as coming after it.
	left, paired, err := j.nextLeft(key, at.Time)
	if err != nil || left == instant.Never || j.order.Compare(paired, at) > 0 {
		return err
	}
	return j.checkLeftTime(at.ID, key, left)
}

// nextLeft returns the time of a left event that is paired as the first at or after t
// is, or instant.Never, and the right event that they are paired with.
func (j *judge) nextLeft(key row.Key, t int64) (left int64, paired event.Position, err error) {
	paired.Time = instant.None
	if expired := j.state.ExpiredThrough; expired != instant.None {
		t = max(t, j.layout.keptFrom(expired))
	}
	if sealed := j.state.SealedThrough; sealed != instant.None && t < j.layout.keptFrom(sealed) {
		run, found, err := j.past.RunFrom(key, t)
		if found && err == nil && run.Right != Unmatched {
			var l Past
			l, err = j.past.Line(run.Right.Seq)
			paired = l.Position()
		}
		if found || err != nil {
			return run.LastLeft, paired, err
		}
	}
	k := j.join.keys.find([]byte(key))
	if k == nil {
		return instant.Never, paired, nil
	}
	_, next := k.lefts.Around(j.join.source, t)
	if next.Ref != 0 {
		if right := j.join.latestRight(k, next); right.Ref != 0 {
			paired = j.events.Get(right.Ref).Position()
		}
	}
	return next.Time, paired, nil
}

// checkLeftTime refuses a change to the pairs at a time, whether or not there are any.
func (j *judge) checkLeftTime(id []byte, key row.Key, t int64) error {
	const relation = "could, by a pair, change"
	if t >= j.horizon() {
		return nil
	}
	if j.spec.Window.Type == spec.Session {
		// Regrouped pairs could join the final session of any key.
		if own := (row.Span{Start: t, End: j.layout.lastEnd(t)}); own.End <= j.horizon() || j.join.Regroups {
			return j.late(id, key, own, relation)
		}
	}
	return j.checkFinal(id, []byte(key), t, relation)
}

func (j *judge) pairsChanged() int {
	if j.join == nil {
		return 0
	}
	return len(j.join.log)
}

// insists reports whether a line repeats a retraction from upstream that was just refused
// for a pair that it would make. The row is gone all the same, so the repeat is accepted,
// and such pairs are left out of the rows until they can be read.
func (j *judge) insists(i int) bool {
	lines, refusals := j.cmd.Lines, j.commit.Refusals
	return j.cmd.Kind == Follow && lines[i].Op != event.Put && len(refusals) > 0 && refusals[len(refusals)-1].Index == i-1 &&
		lines[i-1].Op == event.Retract && bytes.Equal(lines[i-1].ID, lines[i].ID)
}

// prepareJoin comes before the edit of line i, whose ID names the active event old, or none.
// If the line must be paired at once, so must all before it.
func (j *judge) prepareJoin(i int, old active.Ref) error {
	l := &j.cmd.Lines[i]
	isBehind := l.Op == event.Put && l.Time < j.horizon() || old != 0 && j.events.Get(old).Time() < j.horizon()
	atOnce := j.witnesses.eager || j.witnesses.nearHorizon && isBehind || j.insists(i)
	if atOnce {
		if err := j.checkDeferred(); err != nil {
			return err
		}
	}
	j.join.line, j.join.deferral.forbidden = int32(i), atOnce
	return nil
}

// checkLinePairs takes the edit of line i, whose changes to pairs are logged from a
// position on unless they are deferred. In a batch it judges them, and undoes a line
// that it refuses.
func (j *judge) checkLinePairs(i, logged int, d edit) (err error) {
	switch {
	case j.cmd.Kind == Transaction:
		return nil
	case j.join.deferral.begun:
		if failed := j.witnesses.probe(j.join, d); failed.err != nil {
			err = j.unreadable(failed)
			j.undo(d)
		}
		return err
	case j.insists(i):
		_, err = j.checkSessions(j.join.log[logged:])
	default:
		_, err = j.checkPairs(logged)
	}
	if err != nil {
		// The edit was paired at once, and so is its undoing, which must not give up halfway.
		j.join.deferral.forbidden, j.join.logging = true, false
		j.undo(d)
		j.join.log, j.join.logging = j.join.log[:logged], true
	}
	return err
}

// checkDeferred makes the pairs that were deferred. In a batch it judges them, and asks
// for another attempt if some line should have been refused.
func (j *judge) checkDeferred() error {
	logged := j.pairsChanged()
	j.join.finishPairs()
	if j.cmd.Kind == Transaction {
		return j.checkSize()
	}
	changes := j.join.log[logged:]
	if unreadable := lastingUnreadable(changes); len(unreadable) > 0 {
		j.witnesses.learn(j.join, unreadable)
		return errJudgeAgain
	}
	if _, err := j.checkSessions(changes); err != nil {
		j.witnesses.eager = j.witnesses.eager || j.witnesses.nearHorizon
		j.witnesses.nearHorizon = true
		return errJudgeAgain
	}
	return j.checkSize()
}

// lastingUnreadable returns the unreadable pairs that some changes make and do not unmake.
func lastingUnreadable(changes []pairChange) []pairChange {
	if !slices.ContainsFunc(changes, func(c pairChange) bool { return c.err != nil }) {
		return nil
	}
	return slices.DeleteFunc(net(slices.Clone(changes)), func(c pairChange) bool { return !c.made || c.err == nil })
}

// checkPairs judges the changes to pairs from a position in the log on, and returns
// the line that is to blame.
func (j *judge) checkPairs(from int) (line int, err error) {
	changes := j.join.log[from:]
	if unreadable := lastingUnreadable(changes); len(unreadable) > 0 {
		return int(unreadable[0].line), j.unreadable(unreadable[0])
	}
	return j.checkSessions(changes)
}

// checkSessions refuses changes to pairs that leave a session which is final from birth.
func (j *judge) checkSessions(changes []pairChange) (line int, err error) {
	for i := 0; i < len(changes) && j.spec.Window.Type == spec.Session; i++ {
		if c, t := &changes[i], j.events.Get(changes[i].left).Time(); c.key != nil && t < j.horizon() {
			if w, born := j.layout.bornFinal(c.key, t); born {
				return int(c.line), j.late(j.cmd.Lines[c.line].Name(j.commit.State.Version), c.key.name, w, "would, by this change, create")
			}
		}
	}
	return 0, nil
}

func (j *judge) unreadable(c pairChange) error {
	right := "no right event"
	if c.right != 0 {
		right = fault.Quote(j.events.Get(c.right).ID())
	}
	err := *c.err
	err.Detail += ", in the pair of " + fault.Quote(j.events.Get(c.left).ID()) + " and " + right
	return refusal{&err}
}
