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
	Day     Unit = "day"
	Week    Unit = "week"
	Month   Unit = "month"
	Quarter Unit = "quarter"
	Year    Unit = "year"
)

var units = []Unit{Day, Week, Month, Quarter, Year}

// Window says how events are grouped in time. Only its type's settings are set.
// A session's cut is in Size if it is a duration, and in Unit if it follows the calendar.
type Window struct {
	Type                           WindowType
	Size, Slide, Step, Offset, Gap int64
	Unit                           Unit
}

// parseWindow reads the settings of a window's type, and refuses those of other types.
func parseWindow(o *object) Window {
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
	what := "a " + string(w.Type) + " window"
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

// Overlaps reports whether an event can be in several windows.
func (w Window) Overlaps() bool { return w.Type == Sliding || w.Type == Cumulating }
