package model

import (
	"slices"

	"github.com/errata-stream/errata/internal/conformance/wire"
)

// judgeJoined is judge for a join, where a change is late if it could reach a final window.
func (j *Job) judgeJoined(edits []edit, after map[string]*event) *wire.Problem {
	was := j.protectedGroups(j.events)
	for _, d := range edits {
		old := j.events[d.id]
		if old == nil && d.put == nil && d.revision == nil {
			return &wire.Problem{Code: "unknown_event", ID: d.id}
		}
		if problem := j.lateReach(was, old); problem != nil {
			return problem
		}
		if d.put != nil && j.tooFarAhead(d.put) {
			return &wire.Problem{Code: "future", ID: d.id}
		}
		if problem := j.lateReach(was, d.put); problem != nil {
			return problem
		}
	}
	for _, p := range j.pairsAndHeld(after) {
		if p.unreadable && !slices.Contains(j.pairsAndHeld(j.events), p) {
			return &wire.Problem{Code: "invalid_event", ID: edits[0].id}
		}
	}
	is := j.protectedGroups(after)
	if lost := altered(was, is); len(lost) > 0 && lost[0].End > j.expired {
		panic("a change that is not late altered the final row " + lost[0].String())
	}
	for _, g := range altered(is, was) {
		if j.spec.Window.Type == "session" {
			return &wire.Problem{Code: "late", ID: edits[0].id, Window: &g.Window}
		}
		if g.End > j.expired {
			panic("a change that is not late made the final row " + g.String())
		}
	}
	return nil
}

// lateReach refuses to add or remove a version of an event, which may be nil.
func (j *Job) lateReach(final []group, e *event) *wire.Problem {
	join := j.spec.Join
	switch {
	case e == nil:
		return nil
	case e.input == join.Left:
		return j.lateAt(final, e, e.time)
	case join.Type != "asof":
		return j.lateAt(final, e, e.time-join.After.ms())
	}
	for _, left := range j.lefts() {
		atItsEnd := *left // Lateness goes by the millisecond.
		atItsEnd.nanos = 999_999
		if !slices.Contains(join.matches(&atItsEnd, map[string]*event{e.id: e}), e) {
			continue
		}
		if now := join.matches(left, j.events); len(now) == 0 || byTimeAndID(now[0], e) <= 0 {
			if problem := j.lateAt(final, e, left.time); problem != nil {
				return problem
			}
		}
	}
	return nil
}

func (j *Job) lefts() (lefts []*event) {
	for _, e := range j.events {
		if e.input == j.spec.Join.Left {
			lefts = append(lefts, e)
		}
	}
	slices.SortFunc(lefts, byTimeAndID)
	return lefts
}

// lateAt refuses an event that could change the pairs of its key at a time.
func (j *Job) lateAt(final []group, e *event, t wire.Time) *wire.Problem {
	w := j.spec.Window.firstAt(e.key, t)
	w.IDs = nil
	late := &wire.Problem{Code: "late", ID: e.id, Window: &w}
	switch {
	case j.protects(w):
		return late
	case j.spec.Window.Type != "session":
		return nil
	case j.spec.Join.Key != nil && j.protects(wire.Window{End: t + 1}):
		return late
	}
	return j.lateLanding(final, nil, &event{id: e.id, key: e.key, time: t})
}
