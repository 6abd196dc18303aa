package model

import (
	"maps"
	"slices"

	"github.com/errata-stream/errata/internal/conformance/wire"
)

// changes returns the difference between the emitted rows of two versions.
func changes(before, after *Job) []wire.Change {
	ids := slices.AppendSeq(slices.Collect(maps.Keys(before.events)), maps.Keys(after.events))
	ids = slices.DeleteFunc(ids, func(id string) bool { return same(before.events[id], after.events[id]) })
	slices.Sort(ids)
	ids = slices.Compact(ids)
	cause := func(w wire.Window) []string {
		return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
			return !after.spec.Window.reaches(before.events[id], w) && !after.spec.Window.reaches(after.events[id], w)
		})
	}

	var list []wire.Change
	was, is := before.emitted(), after.emitted()
	for _, r := range was {
		if find(is, r.Window) == nil {
			list = append(list, wire.Change{Op: "delete", Before: &r, Cause: cause(r.Window)})
		}
	}
	for _, r := range is {
		c := wire.Change{Op: "update", Before: find(was, r.Window), After: &r, Cause: cause(r.Window)}
		if c.Before == nil {
			c.Op = "insert"
		} else if len(c.Cause) == 0 && c.Before.String() == r.String() {
			continue
		}
		list = append(list, c)
	}
	return list
}

func (j *Job) emitted() []wire.Row {
	return slices.DeleteFunc(j.Results(), func(r wire.Row) bool { return !j.spec.emits(r.Phase) })
}

func find(rows []wire.Row, w wire.Window) *wire.Row {
	if i, found := slices.BinarySearchFunc(rows, w, func(r wire.Row, w wire.Window) int { return rowOrder(r.Window, w) }); found {
		return &rows[i]
	}
	return nil
}
