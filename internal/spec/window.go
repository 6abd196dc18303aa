package spec

import (
	"strings"

	"github.com/errata-stream/errata/internal/instant"
)

// WindowType names a kind of window.
type WindowType string

// The window types. In a job with NoWindow, each event is a row.
const (
	NoWindow   WindowType = ""
	Tumbling   WindowType = "tumbling"
	Sliding    WindowType = "sliding"
	Session    WindowType = "session"
	Cumulating WindowType = "cumulating"
	Calendar   WindowType = "calendar"
)

// Unit is a length of the calendar.
type Unit string

// The units.
const (
	Hour    Unit = "hour"
	Day     Unit = "day"
	Week    Unit = "week"
	Month   Unit = "month"
	Quarter Unit = "quarter"
	Year    Unit = "year"
)

var units = []Unit{Hour, Day, Week, Month, Quarter, Year}

// Window says how events are grouped in time. Only its type's settings are set.
// A session's cut is in Size if it is a duration, and in Unit if it follows the calendar.
type Window struct {
	Type                           WindowType
	Size, Slide, Step, Offset, Gap int64
	Unit                           Unit
	// Calendar has the other settings of a calendar window.
	Calendar CalendarSettings
	// Carry is how long after a key's last event its level makes rows without events: 0, a duration or Forever.
	Carry int64
}

// parseWindow reads the settings of a window's type, and refuses those of other types. The job has its
// inputs and its join.
func parseWindow(o *object, job *Spec) Window {
	w := Window{Type: oneOf(o, "type", "", Tumbling, Sliding, Session, Cumulating, Calendar)}
	var required []string
	if w.Type == Tumbling || w.Type == Sliding || w.Type == Cumulating {
		w.Size = o.duration("size", 0, 1)
		w.Offset = o.duration("offset", 0, instant.None)
		required = append(required, "size")
	}
	switch w.Type {
	case Sliding:
		w.Slide = o.duration("slide", 0, 1)
		required = append(required, "slide")
	case Cumulating:
		w.Step = o.duration("step", 0, 1)
		required = append(required, "step")
	case Calendar:
		w.Unit = oneOf(o, "unit", "", units...)
		w.Calendar = parseCalendar(o, job)
	case Session:
		w.Gap = o.duration("gap", 0, 1)
		required = append(required, "gap")
		cut := strings.Trim(string(o.take("cut")), `"`)
		isWord := cut != "" && cut[0] > '9' // A duration starts with a digit or a sign.
		if isWord {
			w.Unit = oneOf(o, "cut", "", units...)
		} else {
			w.Size = o.duration("cut", 0, 1)
		}
	}
	if w.Type != Session {
		w.Carry = parseCarry(o)
	}
	what := "a " + string(w.Type) + " window"
	if w.Type == Calendar && o.values["offset"] != nil {
		o.fail("offset", `is not a setting of a calendar window: give the anchor at which one window starts, such as "2025-01-15"`)
	}
	o.refuseUnknown(what)
	o.require(what, required...)
	checkOverlap(o, "slide", w.Size, w.Slide)
	checkOverlap(o, "step", w.Size, w.Step)
	if w.Step > 0 && w.Size%w.Step != 0 {
		o.fail("step", "must divide the size")
	}
	return w
}

// checkOverlap refuses a slide or a step that leaves gaps between windows, or puts an event in
// too many. The stride is 0 if the window has no such setting.
func checkOverlap(o *object, name string, size, stride int64) {
	if stride > size {
		o.fail(name, "must be at most the size")
	} else if stride > 0 && size > stride*MaxWindowsPerEvent {
		o.fail(name, "puts an event in %d windows, and the limit is %d: make it longer, or the size shorter",
			(size+stride-1)/stride, MaxWindowsPerEvent)
	}
}

func parseCarry(o *object) (ms int64) {
	defer recordMeaning(o, "carry", &ms)
	switch value := o.take("carry"); {
	case value == nil, value.Kind() == 'f':
		return 0
	case value.Kind() == 't':
		return Forever
	case value.Kind() != '"':
		o.fail("carry", `must be true, or a duration such as "30d"`)
	}
	return o.duration("carry", 0, 1)
}

// Overlaps reports whether an event can be in several windows.
func (w Window) Overlaps() bool {
	return w.Type == Sliding || w.Type == Cumulating || w.Calendar.Slide < w.Calendar.Every
}

// WindowsPerEvent returns about how many windows an event can be in.
func (w Window) WindowsPerEvent() int64 {
	switch {
	case !w.Overlaps():
		return 1
	case w.Type == Calendar:
		return w.Calendar.Every/w.Calendar.Slide + 1
	}
	return w.Size/max(w.Slide, w.Step) + 1
}

// IsByKey reports whether each key may have windows of its own.
func (w Window) IsByKey() bool { return w.Calendar.AnchorField != "" || w.Calendar.ZoneField != "" }

// IsOneGrid reports whether all keys have the same windows, so that a row that ends later does not start earlier.
func (w Window) IsOneGrid() bool { return w.Type != Session && !w.IsByKey() }
