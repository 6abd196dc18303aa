package model

import (
	"maps"
	"slices"

	"github.com/errata-stream/errata/internal/conformance/wire"
)

// judge refuses edits unless the protected rows have the same events after them as
// before. What else it does only picks the reason when there are several: edit by
// edit, the old version, then the guards, then where the new version lands.
func (j *Job) judge(edits []edit) *wire.Problem {
	after := maps.Clone(j.events)
	for _, d := range edits {
		d.applyTo(after)
	}
	if j.spec.Join != nil {
		return j.judgeJoined(edits, after)
	}
	was := j.protectedGroups(j.events)
	is := j.protectedGroups(after)
	for _, d := range edits {
		old := j.events[d.id]
		if old == nil && d.put == nil && d.revision == nil {
			return &wire.Problem{Code: "unknown_event", ID: d.id}
		}
		if problem := lateIn(was, old); problem != nil {
			return problem
		}
		if d.put != nil && j.tooFarAhead(d.put) {
			return &wire.Problem{Code: "future", ID: d.id}
		}
		for _, put := range d.put.parts() {
			if problem := j.lateLanding(was, is, put); problem != nil {
				return problem
			}
			if j.beyondRecall(put) {
				return &wire.Problem{Code: "late", ID: d.id, Window: &j.spec.Window.own(put)[0]}
			}
		}
	}
	for _, g := range slices.Concat(altered(was, is), altered(is, was)) {
		for _, d := range edits {
			if j.spec.Window.reaches(d.put, g.Window) || j.spec.Window.reaches(j.events[d.id], g.Window) {
				return &wire.Problem{Code: "late", ID: d.id, Window: &g.Window}
			}
		}
		panic("a final row changed with no cause: " + g.String())
	}
	return nil
}

func (j *Job) protectedGroups(events map[string]*event) []group {
	if j.watermark == wire.None {
		return nil
	}
	groups := j.spec.Window.groups(j.members(events))
	return slices.DeleteFunc(groups, func(g group) bool { return !j.protects(g.Window) })
}

// altered returns the groups that are not among the others, with the same events.
func altered(groups, others []group) []group {
	return slices.DeleteFunc(slices.Clone(groups), func(g group) bool {
		return slices.ContainsFunc(others, func(o group) bool {
			return g.Start == o.Start && g.End == o.End && slices.EqualFunc(g.events, o.events, sameSources)
		})
	})
}

func sameSources(a, b *event) bool { return slices.Equal(a.sources(), b.sources()) }

func lateIn(final []group, e *event) *wire.Problem {
	for _, g := range final {
		if slices.ContainsFunc(e.parts(), func(part *event) bool { return slices.Contains(g.events, part) }) {
			return &wire.Problem{Code: "late", ID: e.id, Window: &g.Window}
		}
	}
	return nil
}

// lateLanding refuses a put that is late whatever the other edits do. They can
// extend a new session, but not past a final one.
func (j *Job) lateLanding(was, is []group, e *event) *wire.Problem {
	if j.spec.Window.Type != "session" || e == nil {
		return lateIn(is, e)
	}
	for _, g := range slices.Concat(j.deleted, was) {
		if e.time < g.End && slices.Equal(e.key, g.Key) {
			if !j.spec.Window.reaches(e, g.Window) && j.spec.Restate && g.End > j.expired {
				continue // The put is late all the same, for the final session that it would create.
			}
			if !j.spec.Window.reaches(e, g.Window) {
				g.Window = j.spec.Window.own(e)[0]
			}
			return &wire.Problem{Code: "late", ID: e.id, Window: &g.Window}
		}
	}
	return nil
}
