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
	switch t := entry.Time; {
	case !g.lazy:
		g.admitAll(k, entry, 1, g.grid.First(t))
	case t < k.coveredFrom || t < g.state.Watermark: // then some of its rows may be emitted
		g.cover(k, entry, g.grid.First(t))
	case t >= k.missing.Start:
		if first := g.grid.First(t); first.End <= k.missing.End {
			k.missing = g.admitAll(k, entry, 1, k.missing)
		} else {
			g.cover(k, entry, first)
		}
	}
	k.events.Insert(g.source, entry)
}

// cover admits an event to all its rows, and widens or moves what its key has covered.
func (g gridLayout) cover(k *keyState, entry timeline.Entry, first row.Span) {
	next := g.admitAll(k, entry, 1, first)
	if k.coveredFrom == instant.Never || first.End > k.missing.End {
		k.coveredFrom, k.missing = entry.Time, next
	} else if entry.Time < k.coveredFrom && next.End >= g.grid.First(k.coveredFrom).End {
		k.coveredFrom = entry.Time
	}
}

func (g gridLayout) remove(k *keyState, entry timeline.Entry) {
	g.admitAll(k, entry, -1, g.grid.First(entry.Time))
	k.events.Remove(g.source, entry)
}

// admitAll admits an event to its windows from one on, and returns the window after them.
func (g gridLayout) admitAll(k *keyState, entry timeline.Entry, by int64, w row.Span) row.Span {
	for guess := &k.recent; w.Start <= entry.Time; w = g.grid.Next(w) {
		r := *guess
		if g.lazy || r == nil || r.count == 0 || r.End != w.End {
			if r = k.rows.get(w.End); r == nil {
				r = g.newRow(k, w)
			}
			if !g.lazy {
				*guess = r
			}
		}
		if by < 0 {
			g.recountHidden(r)
		}
		if g.admit(r, entry.Ref, by); r.count == 0 {
			k.coveredFrom = instant.Never
		}
		guess = &r.next
	}
	return w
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

func (g gridLayout) retains(_ []byte, t int64, _ History) (bool, error) {
	return g.grid.First(g.state.ExpiredThrough).Start <= t, nil
}
