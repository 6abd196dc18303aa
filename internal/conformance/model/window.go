package model

import (
	"cmp"
	"slices"

	"github.com/errata-stream/errata/internal/conformance/wire"
)

type windowSpec struct {
	Type                     string
	Size, Slide, Offset, Gap duration
}

// group is a row's events, in (time, ID) order.
type group struct {
	wire.Window
	events []*event
}

func rowOrder(a, b wire.Window) int {
	return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.Start, b.Start), slices.Compare(a.Key, b.Key))
}

// own returns the windows that an event would have if it were alone.
func (w windowSpec) own(e *event) []wire.Window {
	if w.Type == "session" {
		return []wire.Window{{Key: e.key, Start: e.time, End: e.time + w.Gap.ms()}}
	}
	step := cmp.Or(w.Slide, w.Size).ms()
	var windows []wire.Window
	last := e.time - ((e.time-w.Offset.ms())%step+step)%step
	for start := last; start+w.Size.ms() > e.time; start -= step {
		windows = append(windows, wire.Window{Key: e.key, Start: start, End: start + w.Size.ms()})
	}
	return windows
}

// groups returns the rows of some events, in row order.
func (w windowSpec) groups(events []*event) []group {
	slices.SortFunc(events, func(a, b *event) int { return cmp.Or(slices.Compare(a.key, b.key), byTimeAndID(a, b)) })
	var groups []group
	for _, e := range events {
		for _, own := range w.own(e) {
			i := slices.IndexFunc(groups, func(g group) bool { return w.joins(own, g.Window) })
			if i < 0 {
				i, groups = len(groups), append(groups, group{Window: own})
			}
			groups[i].End, groups[i].events = own.End, append(groups[i].events, e)
		}
	}
	slices.SortFunc(groups, func(a, b group) int { return rowOrder(a.Window, b.Window) })
	return groups
}

// joins reports whether an event's own window makes it part of a row.
func (w windowSpec) joins(own, row wire.Window) bool {
	if w.Type == "session" {
		return own.Start < row.End && row.Start < own.End && slices.Equal(own.Key, row.Key)
	}
	return own.Start == row.Start && own.End == row.End && slices.Equal(own.Key, row.Key)
}

// reaches reports whether a version of an event, which may be nil, is a cause for a row.
func (w windowSpec) reaches(e *event, row wire.Window) bool {
	return e != nil && slices.ContainsFunc(w.own(e), func(own wire.Window) bool { return w.joins(own, row) })
}
