package rows

import (
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/engine/window"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/invariant"
	"github.com/errata-stream/errata/internal/row"
)

// gridLayout makes rows of windows that do not depend on the members.
type gridLayout struct {
	job  *core.Job
	edit *editor
	grid window.Grid
	// marked is the window that markTime found last.
	marked row.Span
}

func (g *gridLayout) causesFrom(w row.Span) int64  { return w.Start }
func (g *gridLayout) sealsBefore(w row.Span) int64 { return g.grid.Next(w).Start }

// markTime is the start of the window, if that is the only one that a member at t can change. Its causes are then sorted by ID alone.
func (g *gridLayout) markTime(t int64) int64 {
	if w := &g.job.Spec.Window; w.Overlaps() || w.IsByKey() || g.edit.values.plan.HasLevels() {
		return t
	}
	if !g.marked.Holds(t) {
		g.marked = g.grid.First(t)
	}
	return g.marked.Start
}

func (g *gridLayout) reach(t int64) row.Span {
	return row.Span{Start: g.grid.First(t).Start, End: g.grid.LastEnd(t)}
}

func (g *gridLayout) startsBefore(t int64) int64   { return t + 1 }
func (g *gridLayout) inUseFrom(latest int64) int64 { return g.grid.First(latest).Start }

// connects is true if no window starts or ends between the two times.
func (g *gridLayout) connects(last, next int64) bool {
	return g.grid.First(last) == g.grid.First(next) && g.grid.LastEnd(last) == g.grid.LastEnd(next)
}

func (g *gridLayout) add(k *key, member timeline.Entry) {
	t := member.Time
	if k.epoch != g.edit.past.epoch { // Each row must be visited once more, so that it is saved.
		k.epoch = g.edit.past.epoch
		k.coveredFrom = instant.Never
	}
	switch {
	case !g.edit.values.lazy:
		g.addToAll(k, &member)
	// The windows of a member at or after the watermark are all open.
	case t < k.coveredFrom || t >= k.uncovered.Start || t < g.job.State.Watermark:
		g.cover(k, &member)
	}
	k.members.Insert(g.edit.source, member)
	if g.edit.values.shared != nil && k.states != nil {
		g.edit.values.shared.add(k, member)
	}
	if invariant.Enabled {
		g.checkRowsExist(k, t)
	}
}

// addToAll adds a member to each of its rows.
func (g *gridLayout) addToAll(k *key, member *timeline.Entry) {
	guess := &k.recent
	for w := g.grid.First(member.Time); w.Start <= member.Time; w = g.grid.Next(w) {
		r := g.rowOf(k, w, guess)
		g.edit.add(r, member)
		guess = &r.next
	}
}

// cover adds a member to its rows, apart from the open ones in its key's covered run. Then it
// extends that run by the member's windows or, if they lie ahead of it, moves the run to them.
func (g *gridLayout) cover(k *key, member *timeline.Entry) {
	t := member.Time
	first := g.grid.First(t)
	w := first
	for ; w.Start <= t; w = g.grid.Next(w) {
		if t < k.coveredFrom || w.End >= k.uncovered.End || w.End <= g.job.State.Watermark {
			g.edit.add(g.findOrCreate(k, w), member)
		}
	}
	afterLast := w
	switch {
	case k.coveredFrom == instant.Never || first.End > k.uncovered.End:
		k.coveredFrom = t
		k.uncovered = afterLast
	case afterLast.End > k.uncovered.End:
		k.uncovered = afterLast
	case t < k.coveredFrom && afterLast.End >= g.grid.First(k.coveredFrom).End:
		k.coveredFrom = t
	}
}

func (g *gridLayout) checkRowsExist(k *key, t int64) {
	for w := g.grid.First(t); w.Start <= t; w = g.grid.Next(w) {
		invariant.Check(w.End <= g.job.State.Watermark || k.rows.get(w.End) != nil, "lazy rows 2", "key %q has no row %s", k.Name, w)
	}
}

func (g *gridLayout) remove(k *key, member timeline.Entry) {
	guess := &k.recent
	for w := g.grid.First(member.Time); w.Start <= member.Time; w = g.grid.Next(w) {
		r := g.rowOf(k, w, guess)
		if r.count == 1 { // The row may have members that it has not counted.
			g.edit.values.refreshCount(r)
		}
		g.edit.remove(r, &member)
		if r.count == 0 {
			k.coveredFrom = instant.Never
		}
		if invariant.Enabled && r.count == 0 {
			invariant.Check(g.edit.values.trueCount(r) == 1, "lazy rows 4", "the row %s of key %q is deleted with members in it", w, k.Name)
		}
		guess = &r.next
	}
	k.members.Remove(g.edit.source, member)
	if g.edit.values.shared != nil && k.states != nil {
		g.edit.values.shared.remove(k, member)
	}
}

// rowOf returns the row of a window. It tries a guess first, and corrects the guess for the next
// member. A lazy table visits rows too seldom for guesses to pay.
func (g *gridLayout) rowOf(k *key, w row.Span, guess **liveRow) *liveRow {
	if g.edit.values.lazy {
		return g.findOrCreate(k, w)
	}
	if r := *guess; r == nil || r.count == 0 || r.End != w.End {
		*guess = g.findOrCreate(k, w)
	}
	return *guess
}

func (g *gridLayout) findOrCreate(k *key, w row.Span) *liveRow {
	if r := k.rows.get(w.End); r != nil {
		return r
	}
	return g.edit.create(k, w)
}

func (g *gridLayout) finalAt(_ []byte, t int64, _ *facts.Lookup) (row.Span, bool) {
	w := g.grid.First(t)
	return w, w.End <= g.job.LateThrough()
}

// bornFinal finds nothing, since finalAt knows all the windows of a time in advance.
func (g *gridLayout) bornFinal(*key, int64) (row.Span, bool) { return row.Span{}, false }

func (g *gridLayout) retains(_ []byte, t int64, _ *facts.Lookup) bool {
	return g.grid.First(g.job.State.ExpiredThrough).Start <= t
}
