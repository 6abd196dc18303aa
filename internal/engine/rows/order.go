package rows

import (
	"cmp"
	"math/bits"
	"slices"
	"sync"

	"github.com/errata-stream/errata/internal/engine/keytable"
	"github.com/errata-stream/errata/internal/engine/reuse"
	"github.com/errata-stream/errata/internal/row"
)

// rowName is a row's identity, in a form that is quick to sort.
type rowName struct {
	row.Span
	prefix uint64
	key    *key
}

// nameIn returns the name that a row has, or had, with a span.
func (r *liveRow) nameIn(w row.Span) rowName { return rowName{Span: w, prefix: r.prefix, key: r.key} }

func (n rowName) identity() row.Identity { return row.Identity{Span: n.Span, Key: n.key.Name} }

// compare orders rows as row.Identity does.
func (n rowName) compare(o rowName) int {
	switch {
	case n.End != o.End:
		return cmp.Compare(n.End, o.End)
	case n.Start != o.Start:
		return cmp.Compare(n.Start, o.Start)
	case n.prefix != o.prefix:
		return cmp.Compare(n.prefix, o.prefix)
	}
	return cmp.Compare(n.key.Name, o.key.Name)
}

// isWithin reports whether a name comes after one name, and no later than another.
func (n rowName) isWithin(after, through rowName) bool {
	return n.compare(after) > 0 && n.compare(through) <= 0
}

const signBit = 1 << 63

// sortRows puts items in the order of their rows.
//
// A commit has many rows and few windows. So a long list is radix sorted by the numbers in its names,
// with a pass only for the bytes that differ. BenchmarkSortRows measures the gain.
func sortRows[T any](items []T, nameOf func(*T) rowName) {
	if len(items) < 2 {
		return
	}
	s := spareSorters.Get().(*rowSorter)
	defer s.release()
	s.names = slices.Grow(s.names, len(items))[:len(items)]
	s.order = slices.Grow(s.order, len(items))[:len(items)]
	s.spare = slices.Grow(s.spare, len(items))[:len(items)]
	order := s.order
	for i := range items {
		s.names[i] = nameOf(&items[i])
		order[i].index = int32(i)
	}
	s.sort(order, 0)

	// Each cycle of the permutation is followed once, and an index that is its own marks what is done.
	for first := range order {
		displaced := items[first]
		at := first
		for from := int(order[at].index); from != first; from = int(order[at].index) {
			items[at] = items[from]
			order[at].index = int32(at)
			at = from
		}
		items[at] = displaced
		order[at].index = int32(at)
	}
}

// rowSorter sorts the indexes of some names.
type rowSorter struct {
	names        []rowName
	order, spare []ranked
}

var spareSorters = sync.Pool{New: func() any { return new(rowSorter) }}

func (s *rowSorter) release() {
	*s = rowSorter{names: reuse.Emptied(s.names), order: reuse.Emptied(s.order), spare: reuse.Emptied(s.spare)}
	spareSorters.Put(s)
}

// digit returns a part of a name, as a number that sorts as the part does. The parts are the end, the
// start and then each eight bytes of the key.
func (n *rowName) digit(level int) uint64 {
	const keyLevel = 2
	switch level {
	case 0:
		return uint64(n.End) ^ signBit
	case 1:
		return uint64(n.Start) ^ signBit
	case keyLevel:
		return n.prefix
	}
	name := n.key.Name
	return keytable.PrefixOf(name[min(len(name), 8*(level-keyLevel)):])
}

// sort sorts the indexes of names whose digits before a level are equal.
func (s *rowSorter) sort(order []ranked, level int) {
	const fewRows, maxLevel = 48, 10
	if len(order) <= fewRows || level > maxLevel {
		slices.SortFunc(order, func(a, b ranked) int { return s.names[a.index].compare(s.names[b.index]) })
		return
	}
	for i := range order {
		order[i].rank = s.names[order[i].index].digit(level)
	}
	radixSort(order, s.spare[:len(order)])
	for len(order) > 0 {
		ties := 1
		for ties < len(order) && order[ties].rank == order[0].rank {
			ties++
		}
		if ties > 1 {
			s.sort(order[:ties], level+1)
		}
		order = order[ties:]
	}
}

// ranked is the index of an item, and the number that it is being sorted by.
type ranked struct {
	rank  uint64
	index int32
}

// radixSort sorts a list by rank, stably, and uses a spare list of the same length.
func radixSort(list, spare []ranked) {
	result := list
	var differing uint64
	for _, r := range list {
		differing |= r.rank ^ list[0].rank
	}
	for shift := 0; differing>>shift != 0; shift += 8 {
		shift += bits.TrailingZeros64(differing >> shift)
		// next[d] becomes the place of the next item whose digit is d.
		var next [257]int32
		for _, r := range list {
			next[int(byte(r.rank>>shift))+1]++
		}
		for digit := range 256 {
			next[digit+1] += next[digit]
		}
		for _, r := range list {
			digit := byte(r.rank >> shift)
			spare[next[digit]] = r
			next[digit]++
		}
		list, spare = spare, list
	}
	copy(result, list)
}
