package window

import (
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// Bounds tells how far the windows of an event reach, for any kind of window. For sessions it
// goes by an event that has no neighbours. Where keys have their own grids, it errs towards the longest reach.
type Bounds interface {
	// LastEnd returns the end of the last window of an event at t.
	LastEnd(t int64) int64
	// KeptFrom returns the first time whose LastEnd is after through. When the rows that end by
	// through are sealed or deleted, the events from that time on are kept.
	KeptFrom(through int64) int64
	// Writable returns the times whose windows lie within the years 0001 to 9999.
	Writable() row.Span
}

// NewBounds returns the bounds of a job's windows, for one goroutine.
func NewBounds(job *spec.Spec) Bounds {
	if grid := NewGrid(job); grid != nil {
		return gridBounds{grid}
	}
	if job.Window.IsByKey() {
		return widestBounds{longestWindow(job.Window)}
	}
	return sessionBounds{NewSessions(job)}
}

// widestBounds holds for all grids whose windows are shorter than a length.
type widestBounds struct{ length int64 }

func (b widestBounds) LastEnd(t int64) int64 { return t + b.length }

func (b widestBounds) KeptFrom(through int64) int64 {
	return max(through, instant.None+b.length) - b.length + 1
}

func (b widestBounds) Writable() row.Span {
	return row.Span{Start: b.LastEnd(instant.Min), End: b.KeptFrom(instant.Max)}
}

type gridBounds struct{ grid Grid }

func (b gridBounds) LastEnd(t int64) int64 { return b.grid.LastEnd(t) }

func (b gridBounds) KeptFrom(through int64) int64 { return b.grid.First(through).Start }

func (b gridBounds) Writable() row.Span {
	return row.Span{Start: b.LastEnd(instant.Min - 1), End: b.KeptFrom(instant.Max)}
}

type sessionBounds struct{ sessions Sessions }

func (b sessionBounds) LastEnd(t int64) int64 { return b.sessions.Own(t).End }

func (b sessionBounds) KeptFrom(through int64) int64 {
	return b.sessions.Reaching(row.Span{Start: through}).Start
}

func (b sessionBounds) Writable() row.Span {
	return row.Span{Start: instant.Min, End: b.KeptFrom(instant.Max)}
}
