package timeline

import (
	"iter"
	"slices"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// Count returns the number of events in a span.
func (t *Tree) Count(span row.Span) int { return t.rank(span.End) - t.rank(span.Start) }

// rank returns the number of events earlier than time.
func (t *Tree) rank(time int64) (count int) {
	for n := &t.root; ; {
		at := n.before(time)
		if n.children == nil || at == 0 {
			return count + at
		}
		count += total(n.children[:at-1])
		n = n.children[at-1]
	}
}

// Around returns the latest time of an event before time, or instant.None, and
// the earliest at or after it, or instant.Never.
func (t *Tree) Around(time int64) (earlier, later int64) {
	earlier, later = instant.None, instant.Never
	for n := &t.root; ; {
		at := n.before(time)
		if at < len(n.entries) {
			later = n.entries[at].Time
		}
		if at == 0 {
			return earlier, later
		} else if n.children == nil {
			return n.entries[at-1].Time, later
		}
		n = n.children[at-1]
	}
}

// In yields the events of a span in order.
func (t *Tree) In(span row.Span) iter.Seq[Entry] {
	return func(yield func(Entry) bool) { t.root.each(span, yield) }
}

func (n *node) each(span row.Span, yield func(Entry) bool) bool {
	from, to := n.before(span.Start), n.before(span.End)
	if n.children == nil {
		for _, e := range n.entries[from:to] {
			if !yield(e) {
				return false
			}
		}
		return true
	}
	for _, child := range n.children[max(from-1, 0):to] {
		if !child.each(span, yield) {
			return false
		}
	}
	return true
}

// Fold appends the events of a span to a set of the Merged aggregates.
func (t *Tree) Fold(src *Source, set agg.Set, span row.Span) { t.root.fold(src, set, span) }

// fold uses the partials of the children that lie between the first and the last
// one that the span reaches, and descends into those two.
func (n *node) fold(src *Source, set agg.Set, span row.Span) {
	from, to := n.before(span.Start), n.before(span.End)
	if n.children == nil {
		refs := appendRefs(make([]active.Ref, 0, maxLeafEntries), n.entries[from:to])
		src.events.Warm(refs)
		for _, ref := range refs {
			src.plan.Groups[agg.Merged].Add(set, src.Operands(ref))
		}
		return
	}
	for i := max(from-1, 0); i < to; i++ {
		if child := n.children[i]; i >= from && (i < to-1 || span.End == instant.Never || child.last() < span.End) {
			set.Merge(child.whole(src))
		} else {
			child.fold(src, set, span)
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
		n.fresh = true
	}
	return n.partial
}

// WarmEnds reads the memory where events usually come and go.
func (t *Tree) WarmEnds() int64 {
	if entries := t.root.entries; len(entries) > 0 {
		return entries[0].Time + entries[len(entries)/2].Time + entries[len(entries)-1].Time
	}
	return 0
}

// AppendUnfolded appends the events that folding a span will read, if the tree is
// one leaf. A larger one reads ahead leaf by leaf.
func (t *Tree) AppendUnfolded(refs []active.Ref, span row.Span) []active.Ref {
	if n := &t.root; n.children == nil {
		refs = appendRefs(refs, n.entries[n.before(span.Start):n.before(span.End)])
	}
	return refs
}

func appendRefs(refs []active.Ref, entries []Entry) []active.Ref {
	for _, e := range entries {
		refs = append(refs, e.Ref)
	}
	return refs
}

// Probe is a search for a time that has reached some node, or with none has ended.
type Probe struct {
	node *node
	time int64
}

// Probe starts a search, if the tree is more than the one leaf that WarmEnds reads.
func (t *Tree) Probe(time int64) Probe {
	if t.root.children == nil {
		return Probe{}
	}
	return Probe{&t.root, time}
}

// Warm takes many searches down to their leaves, a level at a time, and reads those.
func Warm(probes []Probe) (sum int64) {
	const entriesPerCacheLine = 4
	probes = slices.DeleteFunc(probes, func(p Probe) bool { return p.node == nil })
	for len(probes) > 0 {
		for i, p := range probes {
			probes[i].node = p.node.children[max(p.node.before(p.time)-1, 0)]
		}
		for _, p := range probes {
			sum += int64(len(p.node.entries) + p.node.count)
		}
		for _, p := range probes {
			for i := len(p.node.entries) - 1; i >= 0; i -= entriesPerCacheLine {
				sum += p.node.entries[i].Time
			}
		}
		probes = slices.DeleteFunc(probes, func(p Probe) bool { return p.node.children == nil })
	}
	return sum
}
