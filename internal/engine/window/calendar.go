package window

import (
	"time"

	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

type calendar struct {
	unit spec.Unit
	zone *time.Location
	// recent has the windows that were last found, since events come in runs and zone arithmetic is slow.
	recent [4]row.Span
	oldest int
}

func (c *calendar) Next(w row.Span) row.Span { return c.First(w.End) }

func (c *calendar) LastEnd(t int64) int64 { return c.First(t).End }

func (c *calendar) First(t int64) row.Span {
	for _, w := range c.recent {
		if w.Holds(t) {
			return w
		}
	}
	// The unit of t's date holds t, unless a clock change took the date back.
	date := c.firstDay(time.UnixMilli(t).In(c.zone))
	w := row.Span{End: instant.FromWall(date.UnixMilli(), c.zone)}
	for first := true; first || w.End <= t; first = false {
		date = c.following(date)
		w = row.Span{Start: w.End, End: instant.FromWall(date.UnixMilli(), c.zone)}
	}
	c.recent[c.oldest] = w
	c.oldest = (c.oldest + 1) % len(c.recent)
	return w
}

// firstDay returns the date that starts a local time's unit, as midnight in UTC.
func (c *calendar) firstDay(local time.Time) time.Time {
	year, month, day := local.Date()
	switch c.unit {
	case spec.Week:
		day -= (int(local.Weekday()) + 6) % 7
	case spec.Month:
		day = 1
	case spec.Quarter:
		month -= (month - 1) % 3
		day = 1
	case spec.Year:
		month = time.January
		day = 1
	}
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
}

func (c *calendar) following(date time.Time) time.Time {
	switch c.unit {
	case spec.Week:
		return date.AddDate(0, 0, 7)
	case spec.Month:
		return date.AddDate(0, 1, 0)
	case spec.Quarter:
		return date.AddDate(0, 3, 0)
	case spec.Year:
		return date.AddDate(1, 0, 0)
	}
	return date.AddDate(0, 0, 1)
}
