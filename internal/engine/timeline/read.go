package timeline

import (
	"iter"

	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/engine/prefetch"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// Count returns the number of events in a span.
func (t *Tree) Count(src *Source, span row.Span) int {
	t.sortBefore(src, span.End)
	return t.rank(span.End) - t.rank(span.Start)
}

// rank returns the number of events earlier than time.
func (t *Tree) rank(time int64) (count int) {
	for n := &t.root; ; {
		at := n.before(time)
		if n.children == nil || at == 0 {
			return count + at
		}
		count += int(total(n.children[:at-1]))
		n = n.children[at-1]
	}
}

// Around returns the last event before a time and the first at or after it. For none,
// they have no Ref, and the times instant.None and instant.Never.
func (t *Tree) Around(src *Source, time int64) (earlier, later Entry) {
	return t.around(src, func(n *node) int { return n.before(time) })
}

// AroundMoment is Around to the nanosecond.
func (t *Tree) AroundMoment(src *Source, m Moment) (earlier, later Entry) {
	return t.around(src, func(n *node) int { return n.beforeMoment(src, m) })
}

// Beside is Around for the place of an event that is not in the tree.
func (t *Tree) Beside(src *Source, e Entry) (earlier, later Entry) {
	return t.around(src, func(n *node) int { return n.through(src, e) })
}

func (t *Tree) around(src *Source, before cut) (earlier, later Entry) {
	t.sortBefore(src, instant.Never)
	earlier.Time = instant.None
	later.Time = instant.Never
	for n := &t.root; ; {
		at := before(n)
		if at < len(n.entries) {
			later = n.entries[at]
		}
		if at == 0 {
			return earlier, later
		}
		if n.children == nil {
			return n.entries[at-1], later
		}
		n = n.children[at-1]
	}
}

// In yields the events of a span in order.
func (t *Tree) In(src *Source, span row.Span) iter.Seq[Entry] {
	return t.Between(src, Moment{Time: span.Start}, Moment{Time: span.End})
}

// Runs shows the events of a span to visit in order, some at a time.
func (t *Tree) Runs(src *Source, span row.Span, visit func([]Entry)) {
	t.sortBefore(src, span.End)
	t.root.runs(src, span, visit)
}

func (n *node) runs(src *Source, span row.Span, visit func([]Entry)) {
	from := n.before(span.Start)
	to := n.before(span.End)
	if n.children == nil {
		src.prefetch(n.entries[from:to])
		visit(n.entries[from:to])
		return
	}
	for _, child := range n.children[max(from-1, 0):to] {
		child.runs(src, span, visit)
	}
}

// OperandsIn yields the operands of a span's events in order. Each is valid until the next.
func (t *Tree) OperandsIn(src *Source, span row.Span) iter.Seq[*[]event.Operand] {
	return func(yield func(*[]event.Operand) bool) {
		for entry := range t.In(src, span) {
			if !yield(src.Operands(&entry)) {
				return
			}
		}
	}
}

// LargeStateBytes estimates the memory of the large states that trees of so many events cache.
// Only inner nodes cache them, and such a node starts out half full of leaves that are half full.
func LargeStateBytes(plan *agg.Plan, events int) int64 {
	const eventsPerInnerNode = maxChildren / 2 * maxLeafEntries / 2
	return plan.LargeStateBytes * int64(events) / eventsPerInnerNode
}

// Between yields, in order, the events from one moment until before another.
func (t *Tree) Between(src *Source, start, end Moment) iter.Seq[Entry] {
	t.sortBefore(src, end.Time+int64(min(end.Nanos, 1)))
	return func(yield func(Entry) bool) { t.root.each(src, start, end, yield) }
}

func (n *node) each(src *Source, start, end Moment, yield func(Entry) bool) bool {
	from := n.beforeMoment(src, start)
	to := n.beforeMoment(src, end)
	if n.children == nil {
		for _, e := range n.entries[from:to] {
			if !yield(e) {
				return false
			}
		}
		return true
	}
	for _, child := range n.children[max(from-1, 0):to] {
		if !child.each(src, start, end, yield) {
			return false
		}
	}
	return true
}

// Fold appends the events of a span to a set of the Merged aggregates.
func (t *Tree) Fold(src *Source, set agg.Set, span row.Span) {
	t.sortBefore(src, span.End)
	t.root.fold(src, set, span)
}

// fold uses the partials of the children that lie between the first and the last
// one that the span reaches, and descends into those two.
func (n *node) fold(src *Source, set agg.Set, span row.Span) {
	from := n.before(span.Start)
	to := n.before(span.End)
	if n.children == nil {
		src.fold(set, n.entries[from:to])
		return
	}
	for i := max(from-1, 0); i < to && !src.GivesUp(); i++ {
		switch child := n.children[i]; {
		case i < from || i == to-1 && span.End != instant.Never && child.last() >= span.End:
			child.fold(src, set, span)
		case child.children == nil && (!child.folded || src.plan.LargeStateBytes > 0):
			// Most leaves are never folded again, and none has the events to pay for a large state.
			child.folded = true
			child.fold(src, set, row.Always)
		default:
			set.Merge(child.whole(src))
		}
	}
}

func (n *node) last() int64 {
	for n.children != nil {
		n = n.children[len(n.children)-1]
	}
	return n.entries[len(n.entries)-1].Time
}

// whole returns the aggregates of all the node's events.
func (n *node) whole(src *Source) agg.Set {
	if !n.fresh {
		if n.partial == nil {
			n.partial = src.plan.Groups[agg.Merged].NewSet()
		}
		n.partial.Reset()
		n.fold(src, n.partial, row.Always)
		n.fresh = !src.GivesUp()
	}
	return n.partial
}

// Prefetch prepares for a read of the tree.
func (t *Tree) Prefetch() {
	const entriesPerLine, maxLines = 2, 8
	for _, entries := range [...][]Entry{t.root.entries, t.waiting} {
		for i := 0; i < min(len(entries), maxLines*entriesPerLine); i += entriesPerLine {
			prefetch.Line(&entries[i])
		}
	}
}

// PrefetchEvents prepares for folding a span, if the tree is one leaf. A larger one
// looks ahead leaf by leaf.
func (t *Tree) PrefetchEvents(src *Source, span row.Span) {
	t.sortBefore(src, span.End)
	if t.root.children == nil {
		src.prefetch(t.root.entries[t.root.before(span.Start):t.root.before(span.End)])
	}
}
