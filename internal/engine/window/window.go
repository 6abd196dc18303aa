// Package window is the arithmetic of windows: which spans hold a time.
package window

import (
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// Grid is a sequence of windows that does not depend on the events. Along it,
// ends rise and starts never fall, so the windows that hold a time t are
// First(t) and those that follow it while they start at or before t.
type Grid interface {
	First(t int64) row.Span
	Next(w row.Span) row.Span
	// LastEnd returns the end of the last window that holds t.
	LastEnd(t int64) int64
}

// NewGrid returns the grid that all of a job's keys share, for one goroutine. It returns nil if the job has
// sessions, or if each key has a grid of its own.
func NewGrid(job *spec.Spec) Grid {
	if job.Window.IsByKey() {
		return nil
	}
	return NewGridOf(job, spec.KeyCalendar{})
}

// NewGridOf returns the grid of those of a job's keys that have a calendar, or nil if the job has sessions.
func NewGridOf(job *spec.Spec, own spec.KeyCalendar) Grid {
	switch w := job.Window; w.Type {
	case spec.Tumbling:
		return sliding{size: w.Size, slide: w.Size, offset: w.Offset}
	case spec.Sliding:
		return sliding{size: w.Size, slide: w.Slide, offset: w.Offset}
	case spec.Cumulating:
		return cumulating{size: w.Size, step: w.Step, offset: w.Offset}
	case spec.Calendar:
		return newCalendar(job, own)
	case spec.NoWindow:
		return sliding{size: 1, slide: 1}
	default:
		return nil
	}
}

type sliding struct{ size, slide, offset int64 }

func (s sliding) First(t int64) row.Span {
	start := instant.Floor(t-s.size-s.offset, s.slide) + s.slide + s.offset
	return row.Span{Start: start, End: start + s.size}
}

func (s sliding) Next(w row.Span) row.Span {
	return row.Span{Start: w.Start + s.slide, End: w.End + s.slide}
}

func (s sliding) LastEnd(t int64) int64 {
	return instant.Floor(t-s.offset, s.slide) + s.offset + s.size
}

type cumulating struct{ size, step, offset int64 }

func (c cumulating) First(t int64) row.Span {
	return row.Span{
		Start: instant.Floor(t-c.offset, c.size) + c.offset,
		End:   instant.Floor(t-c.offset, c.step) + c.offset + c.step,
	}
}

func (c cumulating) Next(w row.Span) row.Span { return c.First(w.End) }

func (c cumulating) LastEnd(t int64) int64 { return c.First(t).Start + c.size }

// Sessions groups events that are less than a gap apart, and not across a cut.
type Sessions struct {
	gap int64
	// cut has the boundaries that no session crosses, or is nil.
	cut Grid
}

// NewSessions returns the sessions of a job that has them, for one goroutine.
func NewSessions(job *spec.Spec) Sessions {
	s := Sessions{gap: job.Window.Gap}
	if w := job.Window; w.Unit != "" {
		s.cut = newCalendar(job, spec.KeyCalendar{})
	} else if w.Size > 0 {
		s.cut = sliding{size: w.Size, slide: w.Size}
	}
	return s
}

// Own returns the session of an event at t that has no neighbours. Two events
// are in one session if their own spans overlap.
func (s Sessions) Own(t int64) row.Span {
	own := row.Span{Start: t, End: t + s.gap}
	if s.cut != nil {
		own.End = min(own.End, s.cut.First(t).End)
	}
	return own
}

// Reaching returns the times of the events whose own spans overlap a session.
func (s Sessions) Reaching(w row.Span) row.Span {
	times := row.Span{Start: w.Start - s.gap + 1, End: w.End}
	if s.cut != nil {
		times.Start = max(times.Start, s.cut.First(w.Start).Start)
	}
	return times
}
