package model

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"

	"github.com/errata-stream/errata/internal/conformance/wire"
)

type windowSpec struct {
	// Type is empty in a job with no window.
	Type, Unit              string
	Size, Step, Offset, Gap duration
	Slide                   slide
	Cut                     cut
	Every                   int
	Anchor                  string
	AnchorField             string `json:"anchor_field"`
	TimezoneField           string `json:"timezone_field"`
	Carry                   carry
	calendar                *calendar
	keyFields               []string
}

// slide is a duration, or in a calendar a number of units.
type slide struct {
	length duration
	units  int
}

func (s *slide) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		return json.Unmarshal(text, &s.length)
	}
	return json.Unmarshal(text, &s.units)
}

// cut is a calendar unit or a duration, or neither.
type cut struct {
	unit  string
	every duration
}

func (c *cut) UnmarshalText(text []byte) error {
	if units[string(text)] != nil {
		c.unit = string(text)
		return nil
	}
	return c.every.UnmarshalText(text)
}

func floor(t wire.Time, step duration) wire.Time { return t - (t%step.ms()+step.ms())%step.ms() }

// group is a row's events, in (time, ID) order.
type group struct {
	wire.Window
	events []*event
	// earlier has the key's members before the row, in a job that has levels.
	earlier []*event
}

func rowOrder(a, b wire.Window) int {
	return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.Start, b.Start), slices.Compare(a.Key, b.Key), slices.Compare(a.IDs, b.IDs))
}

// own returns the windows that an event would have if it were alone.
func (w windowSpec) own(e *event) []wire.Window {
	var windows []wire.Window
	add := func(start, end wire.Time) { windows = append(windows, wire.Window{Key: e.key, Start: start, End: end}) }
	step := cmp.Or(w.Slide.length, w.Size)
	switch w.Type {
	case "":
		return []wire.Window{{Key: e.key, Start: e.time, End: e.time + 1, IDs: e.ids()}}
	case "session":
		add(e.time, min(e.time+w.Gap.ms(), w.nextCut(e.time)))
	case "calendar":
		if w.isAnchored() {
			return w.anchoredAround(e.key, e.time)
		}
		add(w.calendar.around(w.Unit, e.time))
	case "cumulating":
		start := floor(e.time-w.Offset.ms(), step) + w.Offset.ms()
		for end := start + w.Size.ms(); end > e.time; end -= w.Step.ms() {
			add(start, end)
		}
	default:
		for start := floor(e.time-w.Offset.ms(), step) + w.Offset.ms(); start+w.Size.ms() > e.time; start -= step.ms() {
			add(start, start+w.Size.ms())
		}
	}
	return windows
}

// firstAt returns the first window of a lone event.
func (w windowSpec) firstAt(key []string, t wire.Time) wire.Window {
	return slices.MinFunc(w.own(&event{key: key, time: t}), rowOrder)
}

// lastEnd returns the end of the last window of a lone event. Where keys have their own calendars, it is a
// time that no such end is after.
func (w windowSpec) lastEnd(t wire.Time) wire.Time {
	if w.isByKey() {
		return t + wire.Time(max(w.Every, 1))*longestUnit(w.Unit) + 25*longestUnit("hour")
	}
	return slices.MaxFunc(w.own(&event{time: t}), rowOrder).End
}

func (w windowSpec) nextCut(t wire.Time) wire.Time {
	if w.Cut.unit != "" {
		_, end := w.calendar.around(w.Cut.unit, t)
		return end
	}
	if w.Cut.every > 0 {
		return floor(t, w.Cut.every) + w.Cut.every.ms()
	}
	return math.MaxInt64
}

// groups returns the rows of some events, in row order.
func (w windowSpec) groups(events []*event) []group {
	slices.SortFunc(events, func(a, b *event) int { return cmp.Or(slices.Compare(a.key, b.key), byTimeAndID(a, b)) })
	var groups []group
	for _, e := range events {
		for _, own := range w.own(e) {
			i := slices.IndexFunc(groups, func(g group) bool { return w.joins(own, g.Window) })
			if i < 0 {
				i = len(groups)
				groups = append(groups, group{Window: own})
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
	return own.Start == row.Start && own.End == row.End && slices.Equal(own.Key, row.Key) && slices.Equal(own.IDs, row.IDs)
}

// reaches reports whether a version of an event, which may be nil, is a cause for a row.
func (w windowSpec) reaches(e *event, row wire.Window) bool {
	return e != nil && slices.ContainsFunc(e.parts(), func(part *event) bool {
		return slices.ContainsFunc(w.own(part), func(own wire.Window) bool { return w.joins(own, row) })
	})
}
