package model

import (
	"cmp"
	"slices"
	"time"

	"github.com/errata-stream/errata/internal/conformance/wire"
)

// anchored is a calendar whose units are counted from a local time.
type anchored struct {
	unit string
	// anchor is a local time, given as if in UTC.
	anchor time.Time
	zone   *time.Location
}

var (
	hoursIn  = map[string]int{"hour": 1, "day": 24, "week": 168}
	monthsIn = map[string]int{"month": 1, "quarter": 3, "year": 12}
)

// isAnchored reports whether a calendar window is more than one of the units that have their own numbers.
func (w windowSpec) isAnchored() bool {
	return w.Unit == "hour" || w.Every > 0 || w.Anchor != "" || w.isByKey()
}

func (w windowSpec) isByKey() bool { return w.AnchorField != "" || w.TimezoneField != "" }

// calendarOf returns the calendar of a key.
func (w windowSpec) calendarOf(key []string) anchored {
	c := anchored{unit: w.Unit, anchor: time.Unix(0, 0).UTC(), zone: w.calendar.zone}
	if w.Unit == "week" {
		c.anchor = c.anchor.AddDate(0, 0, 4) // This is a Monday.
	}
	anchors := []string{w.Anchor}
	if i := slices.Index(w.keyFields, w.AnchorField); i >= 0 {
		anchors = append(anchors, key[i])
	}
	for _, text := range anchors {
		for _, layout := range []string{time.DateOnly, "2006-01-02T15:04"} {
			if anchor, err := time.Parse(layout, text); err == nil {
				c.anchor = anchor
			}
		}
	}
	if i := slices.Index(w.keyFields, w.TimezoneField); i >= 0 && key[i] != "" {
		c.zone = cmp.Or(loadZone(key[i]), c.zone)
	}
	return c
}

// at returns the start of the unit that is n after the anchor. A local time that is repeated counts the
// first time, and one that is skipped is read by the clock as it was.
func (c anchored) at(n int) wire.Time {
	local := c.anchor.Add(time.Duration(n*hoursIn[c.unit]) * time.Hour)
	if months := n * monthsIn[c.unit]; months != 0 {
		local = c.anchor.AddDate(0, months, 0)
		if local.Day() != c.anchor.Day() { // The day has run over into the next month.
			local = local.AddDate(0, 0, -local.Day())
		}
	}
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(c.zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before := offsetAt(local.AddDate(0, 0, -2))
	after := offsetAt(local.AddDate(0, 0, 2))
	if offsetAt(local.Add(-before)) != before && offsetAt(local.Add(-after)) == after {
		return wire.Time(local.Add(-after).UnixMilli())
	}
	return wire.Time(local.Add(-before).UnixMilli())
}

// longestUnit returns a length that no unit exceeds but for a clock change.
func longestUnit(unit string) wire.Time {
	return wire.Time(hoursIn[unit]+31*24*monthsIn[unit]) * wire.Time(time.Hour.Milliseconds())
}

// anchoredAround returns the windows of a key that hold a time.
func (w windowSpec) anchoredAround(key []string, t wire.Time) (windows []wire.Window) {
	c := w.calendarOf(key)
	every := max(w.Every, 1)
	slide := cmp.Or(w.Slide.units, every)
	n := int((t - wire.Time(c.anchor.UnixMilli())) / longestUnit(w.Unit))
	for c.at(n) <= t {
		n++
	}
	for c.at(n+every) > t {
		n--
	}
	for ; c.at(n) <= t; n++ {
		window := wire.Window{Key: key, Start: c.at(n), End: c.at(n + every)}
		repeatsAnEnd := c.at(n-slide+every) == window.End
		if n%slide == 0 && window.End > t && !repeatsAnEnd {
			windows = append(windows, window)
		}
	}
	return windows
}
