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
}

// NewGrid returns a job's grid, or nil if it has sessions.
func NewGrid(job *spec.Spec) Grid {
	switch w := job.Window; w.Type {
	case spec.Tumbling:
		return sliding{size: w.Size, slide: w.Size, offset: w.Offset}
	case spec.Sliding:
		return sliding{size: w.Size, slide: w.Slide, offset: w.Offset}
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

// Sessions groups events that are less than a gap apart.
type Sessions struct{ gap int64 }

// NewSessions returns the sessions of a job that has them.
func NewSessions(job *spec.Spec) Sessions { return Sessions{gap: job.Window.Gap} }

// Own returns the session of an event at t that has no neighbours. Two events
// are in one session if their own spans overlap.
func (s Sessions) Own(t int64) row.Span { return row.Span{Start: t, End: t + s.gap} }

// Reaching returns the times of the events whose own spans overlap w.
func (s Sessions) Reaching(w row.Span) row.Span {
	return row.Span{Start: w.Start - s.gap + 1, End: w.End}
}
