// Package timeline keeps one key's events in (time, ID) order, in a B+ tree whose
// nodes cache partial aggregates. Any span of time is then counted or aggregated
// in O(log n), whatever was inserted or removed before.
package timeline

import (
	"bytes"
	"slices"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/engine/index"
	"github.com/errata-stream/errata/internal/event"
)

// Entry is one event. It repeats what folding and sealing need of it, so that those
// read memory in order.
type Entry struct {
	Time int64
	Seq  uint64
	Ref  active.Ref
	Hash index.Hash
	// The event's operands, if they fit; else size is 0.
	operands [7]byte
	size     uint8
}

// EntryOf returns the entry of a stored event.
func EntryOf(ref active.Ref, ev active.Event) Entry {
	e := Entry{Time: ev.Time(), Seq: ev.Seq(), Ref: ref, Hash: ev.Hash()}
	if operands := ev.Operands(); len(operands) <= len(e.operands) {
		e.size = uint8(copy(e.operands[:], operands))
	}
	return e
}

const (
	maxLeafEntries = 64
	maxChildren    = 32
)

// Tree is empty at its zero value. A key with few events is one slice.
type Tree struct {
	// New events wait here, unsorted, until a read reaches them: sorting many at
	// once costs a fraction of what inserting each does.
	waiting      []Entry
	firstWaiting int64 // none of them is earlier
	root         node
}

type node struct {
	entries  []Entry // a leaf's events, or the first event under each child
	children []*node // nil in a leaf
	count    int
	partial  agg.Set // made when a fold covers the whole node; of a leaf, the second time
	fresh    bool    // partial is up to date
	folded   bool
}

// Source gives the trees of one engine their events and aggregates.
type Source struct {
	events   *active.Set
	plan     *agg.Plan
	operands []event.Operand
	inline   [7]byte
	sorted   []Entry // scratch, like the next
	piles    []int32
}

// NewSource returns a source for one goroutine at a time.
func NewSource(events *active.Set, plan *agg.Plan) *Source {
	return &Source{events: events, plan: plan, operands: make([]event.Operand, len(plan.Columns()))}
}

// Operands returns an event's operands, until the next call.
func (s *Source) Operands(e *Entry) *[]event.Operand {
	s.inline = e.operands
	packed := s.inline[:e.size]
	if e.size == 0 && len(s.operands) > 0 {
		packed = s.events.Get(e.Ref).Operands()
	}
	event.UnpackOperands(s.operands, s.plan.Columns(), packed)
	return &s.operands
}

func (s *Source) prefetch(entries []Entry) {
	for i := 0; i < len(entries) && len(s.operands) > 0; i++ {
		if entries[i].size == 0 {
			s.events.Prefetch(entries[i].Ref)
		}
	}
}

// Len returns the number of events.
func (t *Tree) Len() int { return t.root.count + len(t.waiting) }

func (n *node) limit() int {
	if n.children == nil {
		return maxLeafEntries
	}
	return maxChildren
}

// before returns how many of the node's entries are earlier than time.
func (n *node) before(time int64) int {
	entries := n.entries
	if len(entries) == 0 || entries[len(entries)-1].Time < time { // most events arrive near the end
		return len(entries)
	}
	// A binary search whose steps do not branch: their outcomes cannot be predicted.
	low := 0
	for size := len(entries); size > 1; size -= size / 2 {
		low += size / 2 * oneIfBelow(entries[low+size/2-1].Time, time)
	}
	return low
}

func oneIfBelow(a, b int64) (one int) {
	if a < b {
		one = 1
	}
	return one
}

// through returns how many of the node's entries are at or before e.
func (n *node) through(src *Source, e Entry) int {
	low := n.before(e.Time)
	if low == len(n.entries) || n.entries[low].Time != e.Time {
		return low
	}
	id := src.events.Get(e.Ref).ID()
	high := low + 1
	for high < len(n.entries) && n.entries[high].Time == e.Time {
		high++
	}
	for low < high {
		if mid := int(uint(low+high) >> 1); bytes.Compare(src.events.Get(n.entries[mid].Ref).ID(), id) <= 0 {
			low = mid + 1
		} else {
			high = mid
		}
	}
	return low
}

func total(nodes []*node) (count int) {
	for _, n := range nodes {
		count += n.count
	}
	return count
}

// Remove takes out an event that is in the tree.
func (t *Tree) Remove(src *Source, e Entry) {
	if len(t.waiting) > 2*maxLeafEntries { // too many to search
		t.sortBefore(src, e.Time+1)
	} else if e.Time >= t.firstWaiting {
		if at := slices.IndexFunc(t.waiting, func(w Entry) bool { return w.Ref == e.Ref }); at >= 0 {
			last := len(t.waiting) - 1
			t.waiting[at], t.waiting = t.waiting[last], t.waiting[:last]
			return
		}
	}
	t.root.remove(src, e)
	t.lowerRoot()
}

func (t *Tree) lowerRoot() {
	for len(t.root.children) == 1 {
		t.root = *t.root.children[0]
	}
	if t.root.count == 0 {
		t.root = node{}
	}
}

func (n *node) remove(src *Source, e Entry) {
	n.count--
	n.fresh = false
	at := n.through(src, e) - 1
	if n.children == nil {
		n.entries = slices.Delete(n.entries, at, at+1)
		return
	}
	n.children[at].remove(src, e)
	n.mend(at)
}

// mend looks after a child that shrank: it drops an empty one, and joins a sparse
// one with a neighbour.
func (n *node) mend(at int) {
	if n.children[at].count > 0 {
		n.entries[at] = n.children[at].entries[0]
		if at = max(at, 1); at == len(n.children) {
			return
		}
		left, right := n.children[at-1], n.children[at]
		if len(left.entries)+len(right.entries) > left.limit()/2 {
			return
		}
		left.entries = append(left.entries, right.entries...)
		left.children = append(left.children, right.children...)
		left.count += right.count
		left.fresh = false
	}
	n.entries = slices.Delete(n.entries, at, at+1)
	n.children = slices.Delete(n.children, at, at+1)
}

// RemoveBefore takes out the events earlier than time. It shows them to removed in
// order, some at a time.
func (t *Tree) RemoveBefore(src *Source, time int64, removed func([]Entry)) {
	t.sortBefore(src, time)
	t.root.removeBefore(time, removed)
	if t.lowerRoot(); len(t.waiting) == 0 && cap(t.waiting) > t.root.count+maxLeafEntries { // the key has gone quiet
		t.waiting = nil
	}
}

func (n *node) removeBefore(time int64, removed func([]Entry)) {
	end := n.before(time)
	if end == 0 {
		return
	}
	if n.fresh = false; n.children == nil {
		removed(n.entries[:end])
		n.entries, n.count = slices.Delete(n.entries, 0, end), n.count-end
		return
	}
	for _, child := range n.children[:end] {
		n.count -= child.count
		child.removeBefore(time, removed)
		n.count += child.count
	}
	n.entries = slices.Delete(n.entries, 0, end-1)
	n.children = slices.Delete(n.children, 0, end-1)
	n.mend(0)
}
