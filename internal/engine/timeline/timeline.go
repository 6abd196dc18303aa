// Package timeline keeps one key's events in their event.Order, in a B+ tree whose
// nodes cache partial aggregates. Any span of time is then counted or aggregated
// in O(log n), whatever was inserted or removed before.
package timeline

import (
	"context"
	"slices"
	"sort"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/engine/index"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/num"
)

// Entry is one event. It repeats what folding and sealing need of it, so that those
// read memory in order.
type Entry struct {
	Time int64
	Seq  uint64
	Ref  active.Ref
	Hash index.Hash
	// operands holds the event's, which have that size. If they do not fit, size is 0.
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
	maxLeafEntries = min(64, num.MaxSummarized)
	maxChildren    = 32
)

// Tree is empty at its zero value. A key with few events is one slice.
type Tree struct {
	// New events wait here, unsorted, until a read reaches them: sorting many at
	// once costs a fraction of what inserting each does.
	waiting []Entry
	// firstWaiting is no later than the time of any waiting event.
	firstWaiting int64
	root         node
}

type node struct {
	// entries is a leaf's events, or the first event under each child.
	entries []Entry
	// children is nil in a leaf.
	children []*node
	// partial is made when a fold covers the whole node, or in a leaf when the second one does.
	partial agg.Set
	// count is that of the events. The engine never has 1<<31 hot ones.
	count int32
	// fresh is whether partial is up to date.
	fresh bool
	// folded is set once a fold has covered the whole leaf.
	folded bool
}

// Source gives the trees of one engine their events and aggregates.
type Source struct {
	// Context is that of the engine's call in progress.
	Context context.Context

	events active.View
	plan   *agg.Plan
	order  event.Order
	// operands is the last result of Operands, which may point into current.
	operands []event.Operand
	current  Entry
	// summarizer is nil if the plan has none.
	summarizer *agg.Summarizer
	// sorted and piles are memory that sort uses again.
	sorted []Entry
	piles  []int32
}

// NewSource returns a source for one goroutine at a time.
func NewSource(events active.View, plan *agg.Plan, order event.Order) *Source {
	return &Source{
		Context: context.Background(), events: events, plan: plan, order: order,
		operands: make([]event.Operand, len(plan.Columns())), summarizer: plan.NewSummarizer(),
	}
}

// Clone returns a source for another goroutine. The two may work on different trees at once.
func (s *Source) Clone() *Source { return NewSource(s.events, s.plan, s.order) }

// GivesUp reports whether folds are being cut short, which leaves their results wrong.
// They are once the context has ended, if they run expressions and so could take long.
func (s *Source) GivesUp() bool { return s.plan.Custom && s.Context.Err() != nil }

// Operands returns an event's operands, until the next call.
func (s *Source) Operands(e *Entry) *[]event.Operand {
	s.current = *e
	event.UnpackOperands(s.operands, s.plan.Columns(), s.packedOperands(&s.current))
	return &s.operands
}

func (s *Source) packedOperands(e *Entry) []byte {
	if e.size == 0 && len(s.operands) > 0 {
		return s.events.Get(e.Ref).Operands()
	}
	return e.operands[:e.size]
}

// fold appends some of a leaf's entries to a set of the Merged aggregates.
func (s *Source) fold(set agg.Set, entries []Entry) {
	const fewestSummarized = 3
	s.prefetch(entries)
	if s.summarizer != nil && len(entries) >= fewestSummarized && s.summarize(entries) {
		s.summarizer.AppendTo(set)
		return
	}
	for i := 0; i < len(entries) && !s.GivesUp(); i++ {
		s.plan.Groups[agg.Merged].Add(set, s.Operands(&entries[i]))
	}
}

// summarize gives some entries to the summarizer, and reports whether it took them all.
func (s *Source) summarize(entries []Entry) bool {
	s.summarizer.Reset()
	for i := range entries {
		if !s.summarizer.Add(s.packedOperands(&entries[i])) {
			return false
		}
	}
	return true
}

func (s *Source) prefetch(entries []Entry) {
	for i := 0; i < len(entries) && len(s.operands) > 0; i++ {
		if entries[i].size == 0 {
			s.events.Prefetch(entries[i].Ref)
		}
	}
}

// Len returns the number of events.
func (t *Tree) Len() int { return int(t.root.count) + len(t.waiting) }

func (n *node) limit() int {
	if n.children == nil {
		return maxLeafEntries
	}
	return maxChildren
}

// before returns how many of the node's entries are earlier than time.
func (n *node) before(time int64) int {
	entries := n.entries
	if len(entries) == 0 || entries[len(entries)-1].Time < time { // Most events arrive near the end.
		return len(entries)
	}
	// This finds the group and then the entry. Unlike those of a binary search, the reads of each step do
	// not depend on each other, so their waits for memory overlap.
	const groupEntries = 8
	low := 0
	for last := groupEntries - 1; last < len(entries); last += groupEntries {
		low += groupEntries * oneIfBelow(entries[last].Time, time)
	}
	count := low
	for i := low; i < min(low+groupEntries, len(entries)); i++ {
		count += oneIfBelow(entries[i].Time, time)
	}
	return count
}

func oneIfBelow(a, b int64) (one int) {
	if a < b {
		one = 1
	}
	return one
}

// ahead returns how many of the node's entries are earlier than a millisecond, or are in
// it and pass a test. Those that pass must come before those that do not.
func (n *node) ahead(src *Source, time int64, passes func(active.Event) bool) int {
	first := n.before(time)
	if first == len(n.entries) || n.entries[first].Time != time {
		return first
	}
	rest := n.entries[first:]
	return first + sort.Search(len(rest), func(i int) bool { return rest[i].Time != time || !passes(src.events.Get(rest[i].Ref)) })
}

// through returns how many of the node's entries are at or before e.
func (n *node) through(src *Source, e Entry) int {
	return n.ahead(src, e.Time, func(ev active.Event) bool {
		return src.order.Compare(ev.Position(), src.events.Get(e.Ref).Position()) <= 0
	})
}

// Moment is a time to the nanosecond. Its Nanos may reach into the next millisecond by one.
type Moment struct {
	Time  int64
	Nanos int32
}

// MomentOf returns the time of an entry, which may be one that Around gave for no event.
func (s *Source) MomentOf(e Entry) Moment {
	if e.Ref == 0 {
		return Moment{Time: e.Time}
	}
	return Moment{e.Time, s.events.Get(e.Ref).Nanos()}
}

// beforeMoment returns how many of the node's entries are earlier than a moment.
func (n *node) beforeMoment(src *Source, m Moment) int {
	if m.Nanos == 0 {
		return n.before(m.Time)
	}
	return n.ahead(src, m.Time, func(ev active.Event) bool { return ev.Nanos() < m.Nanos })
}

func total(nodes []*node) (count int32) {
	for _, n := range nodes {
		count += n.count
	}
	return count
}

// Remove takes out an event that is in the tree.
func (t *Tree) Remove(src *Source, e Entry) {
	if len(t.waiting) > 0 && e.Time >= t.firstWaiting && t.removeWaiting(src, e) {
		return
	}
	t.root.remove(src, e)
	t.lowerRoot()
}

// removeWaiting reports whether an event was among the waiting ones. Otherwise it is in the nodes.
func (t *Tree) removeWaiting(src *Source, e Entry) (found bool) {
	const maxSearched = 8 * maxLeafEntries
	if len(t.waiting) > maxSearched {
		t.sortWaiting(src)
	}
	last := len(t.waiting) - 1
	for at := last; at >= 0; at-- {
		if t.waiting[at].Ref == e.Ref {
			t.waiting[at] = t.waiting[last]
			t.waiting = t.waiting[:last]
			return true
		}
	}
	return false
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
		at = max(at, 1)
		if at == len(n.children) {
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
	t.removeUntil(func(n *node) int { return n.before(time) }, removed)
}

// RemoveEarlier is RemoveBefore for the events that come before one in the tree.
func (t *Tree) RemoveEarlier(src *Source, e Entry, removed func([]Entry)) {
	t.sortBefore(src, e.Time+1)
	at := src.events.Get(e.Ref).Position()
	comesFirst := func(ev active.Event) bool { return src.order.Compare(ev.Position(), at) < 0 }
	t.removeUntil(func(n *node) int { return n.ahead(src, e.Time, comesFirst) }, removed)
}

// RemoveFirst is RemoveBefore for the first so many events. It takes a count that Count has just given,
// or a lower one, so that those events are in the nodes.
func (t *Tree) RemoveFirst(count int, removed func([]Entry)) {
	t.root.removeFirst(int32(count), removed)
	t.tidy()
}

func (n *node) removeFirst(count int32, removed func([]Entry)) {
	n.count -= count
	n.fresh = false
	if n.children == nil {
		removed(n.entries[:count])
		n.entries = slices.Delete(n.entries, 0, int(count))
		return
	}
	last := 0
	for ; count > n.children[last].count; last++ {
		child := n.children[last]
		count -= child.count
		child.removeFirst(child.count, removed)
	}
	n.children[last].removeFirst(count, removed)
	n.entries = slices.Delete(n.entries, 0, last)
	n.children = slices.Delete(n.children, 0, last)
	n.mend(0)
}

// cut is a place in the order of events. It returns how many of a node's entries come before it.
type cut func(*node) int

func (t *Tree) removeUntil(until cut, removed func([]Entry)) {
	t.root.removeBefore(until, removed)
	t.tidy()
}

// tidy follows the removal of the first events.
func (t *Tree) tidy() {
	t.lowerRoot()
	if len(t.waiting) == 0 && cap(t.waiting) > int(t.root.count)+maxLeafEntries { // The key has gone quiet.
		t.waiting = nil
	}
}

func (n *node) removeBefore(until cut, removed func([]Entry)) {
	end := until(n)
	if end == 0 {
		return
	}
	n.fresh = false
	if n.children == nil {
		removed(n.entries[:end])
		n.entries = slices.Delete(n.entries, 0, end)
		n.count -= int32(end)
		return
	}
	for _, child := range n.children[:end] {
		n.count -= child.count
		child.removeBefore(until, removed)
		n.count += child.count
	}
	n.entries = slices.Delete(n.entries, 0, end-1)
	n.children = slices.Delete(n.children, 0, end-1)
	n.mend(0)
}
