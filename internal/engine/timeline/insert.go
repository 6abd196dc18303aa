package timeline

import (
	"cmp"
	"math/bits"
	"slices"
	"sort"

	"github.com/errata-stream/errata/internal/engine/prefetch"
)

// maxWaiting bounds the work that Insert leaves to the next read.
const maxWaiting = 2048

// Insert adds an event whose ID no other in the tree has.
func (t *Tree) Insert(src *Source, e Entry) {
	if len(t.waiting) == 0 || e.Time < t.firstWaiting {
		t.firstWaiting = e.Time
	}
	if t.waiting == nil {
		t.waiting = make([]Entry, 0, 2)
	}
	t.waiting = append(t.waiting, e)
	if len(t.waiting) == maxWaiting {
		t.sortWaiting(src)
	}
}

// sortBefore readies the nodes for reading the events earlier than time.
func (t *Tree) sortBefore(src *Source, time int64) {
	if len(t.waiting) > 0 && t.firstWaiting < time {
		t.sortWaiting(src)
	}
}

// sortWaiting moves the waiting events into the nodes.
func (t *Tree) sortWaiting(src *Source) {
	run := src.sort(t.waiting)
	if t.root.count == 0 && len(run) <= maxLeafEntries { // A small key then needs only one slice.
		copy(t.waiting, run)
		t.root.entries = t.waiting
		t.root.count = int32(len(run))
		t.waiting = nil
		return
	}
	for siblings := t.root.merge(src, run); len(siblings) > 0; siblings = t.root.split() {
		first := t.root
		t.root = node{count: first.count + total(siblings)}
		t.root.adopt(0, append([]*node{&first}, siblings...))
	}
	t.waiting = t.waiting[:0]
}

func (s *Source) compare(a, b Entry) int {
	if a.Time != b.Time {
		return cmp.Compare(a.Time, b.Time)
	}
	return s.order.Compare(s.events.Get(a.Ref).Position(), s.events.Get(b.Ref).Position())
}

func (s *Source) less(a, b Entry) bool {
	return a.Time < b.Time || a.Time == b.Time && s.compare(a, b) < 0
}

// sort returns the entries in order, until the next call. It deals them into piles by time, which
// usually leaves about one in each, so that an insertion sort has little left to do.
// BenchmarkSort measures the gain.
func (s *Source) sort(entries []Entry) []Entry {
	const fewEntries = 8
	s.sorted = append(s.sorted[:0], entries...)
	if len(entries) > fewEntries {
		tallestPile := s.deal(entries)
		if tallestPile > 4*fewEntries {
			slices.SortFunc(s.sorted, s.compare)
			return s.sorted
		}
	}
	sorted := s.sorted
	for i, e := range sorted {
		for ; i > 0 && s.less(e, sorted[i-1]); i-- {
			sorted[i] = sorted[i-1]
			sorted[i-1] = e
		}
	}
	return sorted
}

// deal overwrites s.sorted with the entries, in piles that each have an equal stretch of time.
// There are about as many piles as entries. It returns the size of the tallest pile.
func (s *Source) deal(entries []Entry) (tallest int32) {
	first := entries[0].Time
	last := first
	for _, e := range entries {
		first = min(first, e.Time)
		last = max(last, e.Time)
	}
	shift := max(0, bits.Len64(uint64(last-first))-bits.Len(uint(len(entries))))
	pileOf := func(time int64) int64 { return (time - first) >> shift }

	// next[p] becomes the place of the next entry of pile p.
	s.piles = append(s.piles[:0], make([]int32, pileOf(last)+2)...)
	next := s.piles
	for _, e := range entries {
		next[pileOf(e.Time)+1]++
	}
	for i := 1; i < len(next); i++ {
		tallest = max(tallest, next[i])
		next[i] += next[i-1]
	}
	for _, e := range entries {
		pile := pileOf(e.Time)
		s.sorted[next[pile]] = e
		next[pile]++
	}
	return tallest
}

// merge adds a sorted run, and returns the node's new right siblings if it had to split.
func (n *node) merge(src *Source, run []Entry) []*node {
	n.count += int32(len(run))
	n.fresh = false
	if n.children == nil {
		n.entries = mergeEntries(src, n.entries, run)
		return n.split()
	}
	// Each round gives the end of the run to the child that it belongs in.
	for len(run) > 0 {
		at := max(n.through(src, run[len(run)-1])-1, 0)
		from := 0
		if at > 0 {
			from = sort.Search(len(run), func(i int) bool { return src.less(n.entries[at], run[i]) })
		}
		siblings := n.children[at].merge(src, run[from:])
		n.entries[at] = n.children[at].entries[0]
		run = run[:from]
		n.adopt(at+1, siblings)
	}
	return n.split()
}

// mergeEntries adds a sorted run to sorted entries. It works from the end, so it needs no other memory.
func mergeEntries(src *Source, entries, run []Entry) []Entry {
	old := len(entries)
	if size := old + len(run); size > cap(entries) { // A leaf has no use for room beyond its limit.
		entries = append(make([]Entry, 0, max(size, min(size+size/2, maxLeafEntries))), entries...)
	}
	entries = entries[:old+len(run)]
	for len(run) > 0 {
		last := run[len(run)-1]
		free := old + len(run) - 1
		if old > 0 && src.less(last, entries[old-1]) {
			entries[free] = entries[old-1]
			old--
		} else {
			entries[free] = last
			run = run[:len(run)-1]
		}
	}
	return entries
}

// adopt inserts children at an index.
func (n *node) adopt(at int, children []*node) {
	n.children = slices.Insert(n.children, at, children...)
	n.entries = slices.Insert(n.entries, at, make([]Entry, len(children))...)
	for i, child := range children {
		n.entries[at+i] = child.entries[0]
	}
}

// split cuts a node that is over its limit into equal parts, which share its memory,
// and returns all but the first.
func (n *node) split() []*node {
	if len(n.entries) <= n.limit() {
		return nil
	}
	whole := *n
	parts := len(n.entries)/n.limit() + 1
	nodes := make([]*node, parts)
	for i := range nodes {
		from := len(whole.entries) * i / parts
		to := len(whole.entries) * (i + 1) / parts
		nodes[i] = &node{entries: whole.entries[from:to:to], count: int32(to - from)}
		if whole.children != nil {
			nodes[i].children = slices.Clone(whole.children[from:to])
			nodes[i].count = total(nodes[i].children)
		}
	}
	*n = *nodes[0]
	return nodes[1:]
}

// PrefetchInsert prepares for Insert.
func (t *Tree) PrefetchInsert() {
	if n := len(t.waiting); n < cap(t.waiting) {
		prefetch.Line(&t.waiting[:n+1][n])
	}
}
