package engine

import (
	"cmp"
	"slices"

	"github.com/errata-stream/errata/internal/engine/agg"
)

// Dividing the Counted aggregates of a session costs its smaller side. Most splits do not
// last, though: a replacement removes its event and adds it again, and so mends the split
// that it made. So the parts of a split session share one state, a pool, until the
// command ends, and only the parts that are still apart then are given their own.

// pool is the Counted state of the events of several sessions of one key.
type pool struct {
	counted agg.Set
	events  int64
	rows    []*liveRow // those that have no events any more are to be ignored
}

// poolOf returns a session's pool, and starts one if the session has its own state.
func (e *Engine) poolOf(r *liveRow) *pool {
	if r.pool == nil {
		p := &pool{counted: r.counted, events: r.count}
		p.take(r)
		e.pools = append(e.pools, p)
	}
	return r.pool
}

func (p *pool) take(r *liveRow) {
	r.pool, r.counted = p, p.counted
	p.rows = append(p.rows, r)
}

// uniteCounted makes a session's Counted state hold the events of another, which is about to go.
// The smaller state is the one that moves.
func (e *Engine) uniteCounted(r, other *liveRow) {
	if r.pool == nil && other.pool == nil {
		if other.count > r.count {
			r.counted, other.counted = other.counted, r.counted
		}
		r.counted.Merge(other.counted)
		e.reweigh(r)
		return
	}
	larger, smaller := e.poolOf(r), e.poolOf(other)
	if larger == smaller {
		return
	}
	if smaller.events > larger.events {
		larger, smaller = smaller, larger
	}
	larger.counted.Merge(smaller.counted)
	larger.events += smaller.events
	for _, moved := range smaller.rows {
		if moved.count > 0 {
			larger.take(moved)
		}
	}
	smaller.rows = nil
}

// dividePools gives each pooled session its own state. The largest of a pool keeps the pool's.
func (e *Engine) dividePools() {
	counted := e.plan.Groups[agg.Counted]
	for _, p := range e.pools {
		rows := slices.DeleteFunc(p.rows, func(r *liveRow) bool { return r.count == 0 })
		slices.SortFunc(rows, func(a, b *liveRow) int { return cmp.Compare(a.count, b.count) })
		for _, r := range rows[:max(len(rows)-1, 0)] {
			r.counted = counted.NewSet()
			for entry := range r.key.events.In(e.source, r.Span) {
				operands := e.source.Operands(&entry)
				counted.Remove(p.counted, operands)
				counted.Add(r.counted, operands)
			}
		}
		for _, r := range rows {
			r.pool = nil
			e.reweigh(r)
		}
	}
	e.pools = reuse(e.pools)
}
