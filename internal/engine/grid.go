package engine

import (
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/engine/window"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// gridLayout makes rows of windows that do not depend on the events.
type gridLayout struct {
	*Engine
	grid window.Grid
}

func (g gridLayout) slot(w row.Span) int64        { return w.End }
func (g gridLayout) causes(w row.Span) row.Span   { return w }
func (g gridLayout) sealsBefore(w row.Span) int64 { return g.grid.Next(w).Start }

func (g gridLayout) add(k *keyState, entry timeline.Entry) {
	t := entry.Time
	// The windows of an event at or after the watermark are all open.
	if !g.lazy {
		g.admitAll(k, entry, 1)
	} else if t < k.coveredFrom || t >= k.missing.Start || t < g.state.Watermark {
		g.cover(k, entry)
	}
	k.events.Insert(g.source, entry)
}

// cover admits an event to its rows but for the open ones that its key has covered,
// and then widens or moves what that is.
func (g gridLayout) cover(k *keyState, entry timeline.Entry) {
	t, first := entry.Time, g.grid.First(entry.Time)
	next := first
	for ; next.Start <= t; next = g.grid.Next(next) {
		if t < k.coveredFrom || next.End >= k.missing.End || next.End <= g.state.Watermark {
			g.admit(g.findOrAdd(k, next), &entry, 1)
		}
	}
	switch {
	case k.coveredFrom == instant.Never || first.End > k.missing.End:
		k.coveredFrom, k.missing = t, next
	case next.End > k.missing.End:
		k.missing = next
	case t < k.coveredFrom && next.End >= g.grid.First(k.coveredFrom).End:
		k.coveredFrom = t
	}
}

func (g gridLayout) findOrAdd(k *keyState, w row.Span) *liveRow {
	if r := k.rows.get(w.End); r != nil {
		return r
	}
	return g.newRow(k, w)
}

func (g gridLayout) remove(k *keyState, entry timeline.Entry) {
	g.admitAll(k, entry, -1)
	k.events.Remove(g.source, entry)
}

func (g gridLayout) admitAll(k *keyState, entry timeline.Entry, by int64) {
	guess := &k.recent
	for w := g.grid.First(entry.Time); w.Start <= entry.Time; w = g.grid.Next(w) {
		r := *guess
		if g.lazy {
			r = g.findOrAdd(k, w)
		} else if r == nil || r.count == 0 || r.End != w.End {
			r = g.findOrAdd(k, w)
			*guess = r
		}
		if r.count+by == 0 {
			g.recountHidden(r)
		}
		g.admit(r, &entry, by)
		if r.count == 0 {
			k.coveredFrom = instant.Never
		}
		guess = &r.next
	}
}

func (g gridLayout) finalAt(_ []byte, t int64, _ History) (row.Span, bool, error) {
	w := g.grid.First(t)
	return w, w.End <= g.horizon(), nil
}

func (g gridLayout) bornFinal(*keyState, int64) (row.Span, bool) { return row.Span{}, false }

func (g gridLayout) lastEnd(t int64) (end int64) {
	for w := g.grid.First(t); w.Start <= t; w = g.grid.Next(w) {
		end = w.End
	}
	return end
}

func (g gridLayout) firstWithin(start int64) int64 { return g.lastEnd(start - 1) }

func (g gridLayout) keptFrom(through int64) int64 { return g.grid.First(through).Start }

func (g gridLayout) retains(_ []byte, t int64, _ History) (bool, error) {
	return g.keptFrom(g.state.ExpiredThrough) <= t, nil
}
