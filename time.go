package errata

import (
	"time"

	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// timeOf returns the time, in UTC, of some milliseconds since 1970.
func timeOf(milliseconds int64) time.Time { return time.UnixMilli(milliseconds).UTC() }

// optionalTime is timeOf, and gives nil for instant.None.
func optionalTime(milliseconds int64) *time.Time {
	if milliseconds == instant.None {
		return nil
	}
	return new(timeOf(milliseconds))
}

// eventTime returns the milliseconds of a time that an event could have, and refuses any other.
func eventTime(field string, t time.Time) (int64, error) {
	if t.Before(timeOf(instant.Min)) || !t.Before(timeOf(instant.Max+1)) {
		return 0, badArgument(field, "%s is outside the years 0001 to 9999", t.Format(time.RFC3339))
	}
	return t.UnixMilli(), nil
}

// boundOf returns the milliseconds of a bound of a selection. A window can reach past the years
// that events have, so any time is taken. One that is further out than any window is moved in,
// since its milliseconds might not fit in an int64.
func boundOf(t time.Time) int64 {
	const furthest = 1 << 60
	switch {
	case t.Before(timeOf(-furthest)):
		return -furthest
	case t.After(timeOf(furthest)):
		return furthest
	}
	return t.UnixMilli()
}

// spanOf returns the span between two times, either of which is nil to leave that side open.
func spanOf(startField string, start *time.Time, endField string, end *time.Time) (row.Span, error) {
	span := row.Always
	if start != nil {
		span.Start = boundOf(*start)
	}
	if end != nil {
		span.End = boundOf(*end)
	}
	if span.End < span.Start {
		return span, badArgument(endField, "is before %s", startField)
	}
	return span, nil
}
