package window

import (
	"time"

	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/spec"
)

// When a job takes new zone rules, its final rows keep their bounds. So its calendar is
// spliced: up to one boundary it stays as it was, and from there it follows the new rules.

// splice is a calendar that changes its zone rules at the start of one window.
type splice struct {
	earlier, later Grid
	// seam starts where a window of earlier does, and ends where one of later does.
	seam row.Span
}

func newCalendar(unit spec.Unit, history rules.History) Grid {
	latest := history.Latest()
	later := &calendar{unit: unit, zone: latest.Zone.Location}
	if latest.CalendarFrom == instant.None {
		return later
	}
	return splice{newCalendar(unit, history[:len(history)-1]), later, seamAt(latest.CalendarFrom, later)}
}

// seamAt returns the window that starts at a boundary of other rules. New rules move a
// boundary by hours at most, so noon of its first day is in the same unit under both.
func seamAt(start int64, later Grid) row.Span {
	return row.Span{Start: start, End: later.First(start + instant.Day/2).End}
}

func (s splice) First(t int64) row.Span {
	switch {
	case t < s.seam.Start:
		return s.earlier.First(t)
	case t < s.seam.End:
		return s.seam
	}
	return s.later.First(t)
}

func (s splice) Next(w row.Span) row.Span { return s.First(w.End) }

func (s splice) LastEnd(t int64) int64 { return s.First(t).End }

// SpliceAt returns the boundary from which a job's calendar can follow other zone rules
// without a change to what is final by a horizon. That is instant.None if it can throughout.
func SpliceAt(job *spec.Spec, next *time.Location, horizon int64) int64 {
	if job.Window.Unit == "" || horizon == instant.None {
		return instant.None
	}
	firstLive := newCalendar(job.Window.Unit, job.Rules).First(horizon)
	if seamAt(firstLive.Start, &calendar{unit: job.Window.Unit, zone: next}).End <= horizon {
		return firstLive.End // The window's new end has passed, and it must not be final before it was.
	}
	return firstLive.Start
}
