package spec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// MaxUnitsPerWindow is the limit on a calendar window's length, in its units.
const MaxUnitsPerWindow = 10_000

// CalendarSettings say where the windows of a calendar lie. They are all zero for any other type of window.
type CalendarSettings struct {
	// Every is a window's length in units, and Slide the units from one start to the next.
	Every, Slide int64
	// Anchor is a local time at which a window starts, given as if in UTC. It is nil for the default.
	Anchor *int64
	// AnchorField and ZoneField are the fields of the key that have its own anchor and zone, or "".
	AnchorField, ZoneField string
}

func parseCalendar(o *object, job *Spec) (c CalendarSettings) {
	c.Every = cmp.Or(o.positive("every"), 1)
	recordMeaning(o, "every", &c.Every)
	c.Slide = cmp.Or(parseSlideUnits(o), c.Every)
	recordMeaning(o, "slide", &c.Slide)
	switch {
	case c.Every > MaxUnitsPerWindow:
		o.fail("every", "must be at most %d", MaxUnitsPerWindow)
	case c.Slide > c.Every:
		o.fail("slide", "must be at most every, which is %d", c.Every)
	case c.Every > c.Slide*MaxWindowsPerEvent:
		o.fail("slide", "puts an event in more than the limit of %d windows", MaxWindowsPerEvent)
	}
	if text := o.text("anchor", ""); text != "" {
		anchor, err := job.LocalTime(text, job.Rules[0].Zone.Location)
		if err != nil {
			o.fail("anchor", "%s %v", fault.Quote(text), err)
		}
		c.Anchor = &anchor
		recordMeaning(o, "anchor", &anchor)
	}
	keyField := func(name string) string {
		field := o.text(name, "")
		if field != "" && o.mistake == nil && !slices.Contains(job.KeyFields(), field) {
			o.fail(name, "%s must be one of the key's fields, %q, so that a key has one calendar", fault.Quote(field), job.KeyFields())
		}
		return field
	}
	c.AnchorField = keyField("anchor_field")
	c.ZoneField = keyField("timezone_field")
	return c
}

// parseSlideUnits reads a calendar's slide, which is a number or its digits as a text. It gives 0 for none.
func parseSlideUnits(o *object) int64 {
	value := o.take("slide")
	if value == nil {
		return 0
	}
	units, err := strconv.ParseInt(strings.Trim(string(value), `"`), 10, 64)
	if err != nil || units < 1 {
		o.fail("slide", "must be a whole number of units, from 1")
	}
	return units
}

// withSlideAsText quotes a calendar's slide in a spec. The API has always answered with a text there, and a client
// with a type for it could not read a list of jobs that had a number.
func withSlideAsText(source []byte, w Window) []byte {
	if w.Type != Calendar || membersOf(membersOf(source)["window"])["slide"].Kind() != '0' {
		return source
	}
	return mergePatch("", source, fmt.Appendf(nil, `{"window":{"slide":"%d"}}`, w.Calendar.Slide))
}

// LocalTime returns what the clocks of a zone show at the time in a text, given as if in UTC. A number from
// 1 to 31 is that day of January 1970, which as an anchor stands for that day of each month.
func (s *Spec) LocalTime(text string, zone *time.Location) (int64, error) {
	const lastDay, leastCount = 31, 10_000
	if day, err := strconv.Atoi(text); err == nil && day < leastCount {
		if day < 1 || day > lastDay {
			return 0, errors.New("is neither a day of the month nor a date")
		}
		return int64(day-1) * instant.Day, nil
	}
	times := s.Times()
	times.Zone = time.UTC
	asWritten, err := times.Parse([]byte(text))
	times.Zone = zone
	inZone, _ := times.Parse([]byte(text)) // It fails only at the very ends of time.
	if err != nil || inZone != asWritten {
		return asWritten, err
	}
	// The text names its own zone, or is a count since 1970.
	_, seconds := time.UnixMilli(asWritten).In(zone).Zone()
	return asWritten + int64(seconds)*instant.Second, nil
}

// KeyCalendar is the parts of a key that have its anchor and its zone. An empty one stands for the job's.
type KeyCalendar struct{ Anchor, Zone string }

// CalendarOf returns the calendar of a row's key. It shares the key's memory.
func (s *Spec) CalendarOf(key row.Key) (c KeyCalendar) {
	for _, field := range s.KeyFields() {
		var part string
		part, key = key.Cut()
		if field == s.Window.Calendar.AnchorField {
			c.Anchor = part
		}
		if field == s.Window.Calendar.ZoneField {
			c.Zone = part
		}
	}
	return c
}

// Clone returns a calendar that shares no memory.
func (c KeyCalendar) Clone() KeyCalendar {
	return KeyCalendar{strings.Clone(c.Anchor), strings.Clone(c.Zone)}
}

// CheckCalendar refuses the event of a key whose anchor or zone cannot be read.
func (s *Spec) CheckCalendar(c KeyCalendar) *fault.Error {
	if c.Zone != "" {
		if _, err := s.Rules.Latest().KeyZones.Find(c.Zone); err != nil {
			return fault.InField(fault.InvalidEvent, s.Window.Calendar.ZoneField, "%v", err)
		}
	}
	if c.Anchor == "" {
		return nil
	}
	if _, err := s.LocalTime(c.Anchor, time.UTC); err != nil {
		return fault.InField(fault.InvalidEvent, s.Window.Calendar.AnchorField, "%s %v", fault.Quote(c.Anchor), err)
	}
	return nil
}
