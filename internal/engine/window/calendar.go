package window

import (
	"time"

	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/spec"
)

// calendar has a window from each mark whose number is a multiple of slide, to the mark that is every later.
// Where a clock change gives two windows the same end, it has only the earlier.
type calendar struct {
	marks        *marks
	every, slide int64
	// recent has what was last found, since events come in runs.
	recent [4]found
	oldest int
}

// found is the windows of all the times within a span.
type found struct {
	within, first row.Span
	lastEnd       int64
}

// newCalendar returns the calendar of a job's window, or of its sessions' cut, for the keys that have one anchor
// and zone. It takes the job's own for one that cannot be read, which no event's key has.
func newCalendar(job *spec.Spec, own spec.KeyCalendar) *calendar {
	zoneOf := func(r rules.Rules) *time.Location {
		if own.Zone != "" {
			if z, err := r.KeyZones.Find(own.Zone); err == nil {
				return z.Location
			}
		}
		return r.Zone.Location
	}
	settings := job.Window.Calendar
	m := &marks{length: unitLengths[job.Window.Unit], anchor: time.UnixMilli(0).UTC(), zone: zoneOf(job.Rules[0])}
	switch anchor, err := job.LocalTime(own.Anchor, m.zone); {
	case own.Anchor != "" && err == nil:
		m.anchor = time.UnixMilli(anchor).UTC()
	case settings.Anchor != nil:
		m.anchor = time.UnixMilli(*settings.Anchor).UTC()
	case job.Window.Unit == spec.Week:
		m.anchor = time.Date(1970, time.January, 5, 0, 0, 0, 0, time.UTC) // This is a Monday.
	}
	for _, r := range job.Rules[1:] {
		m = m.following(zoneOf(r), r.CalendarFrom)
	}
	return &calendar{marks: m, every: max(settings.Every, 1), slide: max(settings.Slide, 1)}
}

func (c *calendar) First(t int64) row.Span   { return c.find(t).first }
func (c *calendar) Next(w row.Span) row.Span { return c.find(w.End).first }
func (c *calendar) LastEnd(t int64) int64    { return c.find(t).lastEnd }

func (c *calendar) find(t int64) *found {
	for i := range c.recent {
		if c.recent[i].within.Holds(t) {
			return &c.recent[i]
		}
	}
	unit := c.marks.last(t)
	first := instant.Floor(unit-c.every, c.slide) + c.slide
	f := &c.recent[c.oldest]
	c.oldest = (c.oldest + 1) % len(c.recent)
	f.first = row.Span{Start: c.marks.at(first), End: c.marks.at(first + c.every)}
	f.lastEnd = c.marks.at(instant.Floor(unit, c.slide) + c.every)
	f.within = f.first
	if c.slide < c.every {
		f.within = row.Span{Start: c.marks.at(unit), End: c.marks.at(unit + 1)}
	}
	return f
}

// longestWindow returns a length that no window of any key's calendar has.
func longestWindow(w spec.Window) int64 {
	const daysPerLongMonth = 31
	const clockChange = 25 * instant.Hour // Some zones have repeated a whole day.
	unit := unitLengths[w.Unit]
	return w.Calendar.Every*(unit.ms+int64(unit.months)*daysPerLongMonth*instant.Day) + clockChange
}
