package spec

import (
	"strings"

	"github.com/errata-stream/errata/internal/instant"
)

func parseWindow(o *object) Window {
	w := Window{Type: oneOf(o, "type", "", Tumbling, Sliding, Session, Cumulating, Calendar)}
	var required []string
	if w.Type == Tumbling || w.Type == Sliding || w.Type == Cumulating {
		w.Size, w.Offset = o.duration("size", 0, 1), o.duration("offset", 0, instant.None)
		required = []string{"size"}
	}
	switch w.Type {
	case Sliding:
		w.Slide, required = o.duration("slide", 0, 1), append(required, "slide")
	case Cumulating:
		w.Step, required = o.duration("step", 0, 1), append(required, "step")
	case Calendar:
		w.Unit = oneOf(o, "unit", "", units...)
	case Session:
		w.Gap, required = o.duration("gap", 0, 1), []string{"gap"}
		if cut := strings.Trim(string(o.take("cut")), `"`); cut != "" && cut[0] > '9' {
			w.Unit = oneOf(o, "cut", "", units...)
		} else {
			w.Size = o.duration("cut", 0, 1)
		}
	}
	what := "a " + string(w.Type) + " window"
	o.close(what)
	o.require(what, required...)
	checkOverlap(o, "slide", w.Size, w.Slide)
	if checkOverlap(o, "step", w.Size, w.Step); w.Step > 0 && w.Size%w.Step != 0 {
		o.fail("step", "must divide the size")
	}
	return w
}

func checkOverlap(o *object, name string, size, stride int64) {
	if stride > size {
		o.fail(name, "must be at most the size")
	} else if stride > 0 && size > stride*MaxWindowsPerEvent {
		o.fail(name, "puts an event in %d windows, and the limit is %d: make it longer, or the size shorter",
			(size+stride-1)/stride, MaxWindowsPerEvent)
	}
}
