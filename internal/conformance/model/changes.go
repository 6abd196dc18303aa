package model

import (
	"cmp"
	"maps"
	"slices"

	"github.com/errata-stream/errata/internal/conformance/wire"
)

// mark makes an event a cause for the rows that a member reaches.
type mark struct {
	// member may be nil.
	member *event
	id     string
}

func marksOf(before, after *Job) (marks []mark) {
	changed := map[string]bool{}
	for _, id := range slices.AppendSeq(slices.Collect(maps.Keys(before.events)), maps.Keys(after.events)) {
		if !changed[id] && !same(before.events[id], after.events[id]) {
			changed[id] = true
			marks = append(marks, mark{before.events[id], id}, mark{after.events[id], id})
		}
	}
	if after.spec.Join != nil {
		return pairMarks(after.spec.pairs(before.events), after.spec.pairs(after.events), changed)
	}
	return marks
}

// pairMarks marks each changed pair with its changed events or, if it has none, with
// those of its left event's other changed pairs.
func pairMarks(was, is []*event, changed map[string]bool) (marks []mark) {
	changedIn := func(p *event) []string {
		return slices.DeleteFunc(p.ids(), func(id string) bool { return !changed[id] })
	}
	lasts := func(p *event, others []*event) bool {
		return len(changedIn(p)) == 0 && slices.ContainsFunc(others, func(o *event) bool { return slices.Equal(p.ids(), o.ids()) })
	}
	differing := slices.Concat(
		slices.DeleteFunc(slices.Clone(was), func(p *event) bool { return lasts(p, is) }),
		slices.DeleteFunc(slices.Clone(is), func(p *event) bool { return lasts(p, was) }))
	for _, p := range differing {
		ids := changedIn(p)
		if len(ids) == 0 {
			for _, o := range differing {
				if o.left.id == p.left.id {
					ids = append(ids, changedIn(o)...)
				}
			}
		}
		for i := 0; i < len(ids) && !p.filtered; i++ {
			marks = append(marks, mark{p, ids[i]})
		}
	}
	return marks
}

// changes returns the difference between the emitted rows of two versions.
func changes(before, after *Job) []wire.Change {
	marks := marksOf(before, after)
	cause := func(w wire.Window) (ids []string) {
		for _, m := range marks {
			if after.spec.Window.reaches(m.member, w) {
				ids = append(ids, m.id)
			}
		}
		slices.Sort(ids)
		return slices.Compact(ids)
	}
	// A row that no changed event is in has changed by a level.
	withCause := func(c wire.Change) wire.Change {
		if len(c.Cause) == 0 && after.spec.hasLevels() && !differsOnlyInPhase(c) {
			c.Cause = lastBefore(marks, cmp.Or(c.After, c.Before).Window)
		}
		return c
	}

	var list []wire.Change
	was := before.Emitted()
	is := after.Emitted()
	for _, r := range was {
		if find(is, r.Window) == nil {
			list = append(list, withCause(wire.Change{Op: "delete", Before: &r, Cause: cause(r.Window)}))
		}
	}
	for _, r := range is {
		c := wire.Change{Op: "update", Before: find(was, r.Window), After: &r, Cause: cause(r.Window)}
		if c.Before == nil {
			c.Op = "insert"
		} else if len(c.Cause) == 0 && c.Before.String() == r.String() {
			continue
		}
		list = append(list, withCause(c))
	}
	return list
}

func differsOnlyInPhase(c wire.Change) bool {
	if c.Op != "update" {
		return false
	}
	before := *c.Before
	before.Phase = c.After.Phase
	return before.String() == c.After.String()
}

// lastBefore returns the IDs of the latest marks of a row's key before the row.
func lastBefore(marks []mark, w wire.Window) (ids []string) {
	latest := wire.None
	for _, m := range marks {
		for _, part := range m.member.parts() {
			if part == nil || part.time >= w.Start || part.time < latest || !slices.Equal(part.key, w.Key) {
				continue
			}
			if part.time > latest {
				latest, ids = part.time, nil
			}
			ids = append(ids, m.id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Emitted returns the rows that the changelog has given, and that have not expired.
func (j *Job) Emitted() []wire.Row {
	return slices.DeleteFunc(j.Results(), func(r wire.Row) bool { return !j.spec.emits(r.Phase) })
}

func find(rows []wire.Row, w wire.Window) *wire.Row {
	if i, found := slices.BinarySearchFunc(rows, w, func(r wire.Row, w wire.Window) int { return rowOrder(r.Window, w) }); found {
		return &rows[i]
	}
	return nil
}
