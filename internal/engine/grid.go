package engine

import (
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/engine/window"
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
	g.admitAll(k, entry, 1)
	k.events.Insert(g.source, entry)
}

func (g gridLayout) remove(k *keyState, entry timeline.Entry) {
	g.admitAll(k, entry, -1)
	k.events.Remove(g.source, entry)
}

func (g gridLayout) admitAll(k *keyState, entry timeline.Entry, by int64) {
	guess := &k.recent
	for w := g.grid.First(entry.Time); w.Start <= entry.Time; w = g.grid.Next(w) {
		r := *guess
		if !r.is(w) {
			r = g.findOrAdd(k, w, r)
		}
		g.admit(r, entry.Ref, by)
		if *guess != r {
			*guess = r
		}
		guess = &r.next
	}
}

func (r *liveRow) is(w row.Span) bool { return r != nil && r.count > 0 && r.End == w.End }

// findOrAdd returns a window's row after a wrong guess. Around the edge of a window,
// events fall on both sides in turn, so the guess before that is tried too.
func (g gridLayout) findOrAdd(k *keyState, w row.Span, wrong *liveRow) *liveRow {
	r := k.former
	if wrong == k.recent {
		k.former = wrong
	}
	if r.is(w) {
		return r
	} else if w.End <= k.lastEnd {
		if r, _ = k.rows.Get(w.End); r != nil {
			return r
		}
	}
	k.lastEnd = max(k.lastEnd, w.End)
	return g.newRow(k, w)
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
