package rows

import (
	"cmp"
	"math/bits"
	"slices"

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

const signBit = 1 << 63

// numericParts are the parts of a name that are numbers, from the least significant to the most.
// Each is mapped to an unsigned number that sorts in the same way.
var numericParts = [...]func(rowName) uint64{
	func(n rowName) uint64 { return n.prefix },
	func(n rowName) uint64 { return uint64(n.Start-n.End) ^ signBit },
	func(n rowName) uint64 { return uint64(n.End) ^ signBit },
}

// sortRows puts items in the order of their rows.
//
// A commit has many rows and few windows. So a long list is radix sorted by the numeric parts of
// its names, with a pass only for the bytes that differ, and then only ties are compared.
// BenchmarkSortRows measures the gain.
func sortRows[T any](items []T, nameOf func(T) rowName) {
	const fewRows = 256
	compare := func(a, b T) int { return nameOf(a).compare(nameOf(b)) }
	if len(items) <= fewRows {
		slices.SortFunc(items, compare)
		return
	}
	order := make([]ranked, len(items))
	spare := make([]ranked, len(items))
	for i := range order {
		order[i].index = int32(i)
	}
	for _, part := range numericParts {
		for i := range order {
			order[i].rank = part(nameOf(items[order[i].index]))
		}
		order, spare = radixSort(order, spare)
	}
	unsorted := slices.Clone(items)
	for i, o := range order {
		items[i] = unsorted[o.index]
	}

	for from := 0; from < len(items); {
		first := nameOf(items[from])
		to := from + 1
		for to < len(items) && first.tiesWith(nameOf(items[to])) {
			to++
		}
		if to-from > 1 {
			slices.SortFunc(items[from:to], compare)
		}
		from = to
	}
}

// tiesWith reports whether two names have the same numeric parts.
func (n rowName) tiesWith(o rowName) bool { return n.Span == o.Span && n.prefix == o.prefix }

// ranked is the index of an item, and the number that it is being sorted by.
type ranked struct {
	rank  uint64
	index int32
}

// radixSort sorts a list by rank, stably, and uses a spare list of the same length. It returns
// the one of the two that has the result, and then the other.
func radixSort(list, spare []ranked) (sorted, other []ranked) {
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
	return list, spare
}
