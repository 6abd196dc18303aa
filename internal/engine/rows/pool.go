package rows

import (
	"cmp"
	"slices"

	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/engine/reuse"
)

// Dividing the Counted aggregates of a session costs its smaller side. Most splits do not
// last, though: a replacement removes its event and adds it again, and so mends the split
// that it made. So the parts of a split session share one state, a pool, until the
// command ends, and only the parts that are still apart then are given their own.

// pool is the Counted state of the members of several sessions of one key.
type pool struct {
	counted agg.Set
	members int64
	// rows are the sessions. Those that have no members any more are to be ignored.
	rows []*liveRow
}

func (p *pool) take(r *liveRow) {
	r.pool = p
	r.counted = p.counted
	p.rows = append(p.rows, r)
}

// pools is the pools of the command in progress.
type pools struct {
	values *values
	all    []*pool
}

// of returns a session's pool, and starts one if the session has its own state.
func (ps *pools) of(r *liveRow) *pool {
	if r.pool == nil {
		p := &pool{counted: r.counted, members: r.count}
		p.take(r)
		ps.all = append(ps.all, p)
	}
	return r.pool
}

// unite makes a session's Counted state hold the members of another, which is about to be
// deleted. The smaller state is the one that moves.
func (ps *pools) unite(r, other *liveRow) {
	if r.pool == nil && other.pool == nil {
		if other.count > r.count {
			r.counted, other.counted = other.counted, r.counted
		}
		r.counted.Merge(other.counted)
		ps.values.reweigh(r)
		return
	}
	larger := ps.of(r)
	smaller := ps.of(other)
	if larger == smaller {
		return
	}
	if smaller.members > larger.members {
		larger, smaller = smaller, larger
	}
	larger.counted.Merge(smaller.counted)
	larger.members += smaller.members
	for _, moved := range smaller.rows {
		if moved.count > 0 {
			larger.take(moved)
		}
	}
	smaller.rows = nil
}

// divide gives each pooled session its own state. The largest of a pool keeps the pool's.
func (ps *pools) divide() {
	for _, p := range ps.all {
		rows := slices.DeleteFunc(p.rows, func(r *liveRow) bool { return r.count == 0 })
		slices.SortFunc(rows, func(a, b *liveRow) int { return cmp.Compare(a.count, b.count) })
		for _, r := range rows[:max(len(rows)-1, 0)] {
			ps.moveOut(p, r)
		}
		for _, r := range rows {
			r.pool = nil
			ps.values.reweigh(r)
		}
	}
	ps.all = reuse.Emptied(ps.all)
}

// moveOut moves a session's members from its pool to a new state.
func (ps *pools) moveOut(p *pool, r *liveRow) {
	counted := ps.values.plan.Groups[agg.Counted]
	source := ps.values.source
	r.counted = counted.NewSet()
	for member := range r.key.members.In(source, r.Span) {
		operands := source.Operands(&member)
		counted.Remove(p.counted, operands)
		counted.Add(r.counted, operands)
	}
}
