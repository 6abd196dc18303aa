package engine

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
	key    *keyState
}

func (r *liveRow) nameIn(w row.Span) rowName { return rowName{w, r.prefix, r.key} }

func (n rowName) identity() row.Identity { return row.Identity{Span: n.Span, Key: n.key.name} }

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
	return cmp.Compare(n.key.name, o.key.name)
}

// sortRows puts items in the order of their rows. A commit has many rows and few
// windows, so a long list is sorted by the bytes that differ in its names, as far as
// those are numbers, and then only ties are compared.
func sortRows[T any](items []T, nameOf func(T) rowName) {
	const fewRows = 256
	compare := func(a, b T) int { return nameOf(a).compare(nameOf(b)) }
	if len(items) <= fewRows {
		slices.SortFunc(items, compare)
		return
	}
	order := make([]ranked, 2*len(items))
	order, spare := order[:len(items)], order[len(items):]
	for i := range order {
		order[i].at = int32(i)
	}
	const signBit = 1 << 63
	for _, part := range [...]func(rowName) uint64{
		func(n rowName) uint64 { return n.prefix },
		func(n rowName) uint64 { return uint64(n.Start-n.End) ^ signBit },
		func(n rowName) uint64 { return uint64(n.End) ^ signBit },
	} {
		for i := range order {
			order[i].rank = part(nameOf(items[order[i].at]))
		}
		order, spare = radixSort(order, spare)
	}
	unsorted := slices.Clone(items)
	for i, o := range order {
		items[i] = unsorted[o.at]
	}
	for from, to := 0, 1; to <= len(items); to++ {
		if to < len(items) {
			if a, b := nameOf(items[from]), nameOf(items[to]); a.Span == b.Span && a.prefix == b.prefix {
				continue
			}
		}
		if to-from > 1 {
			slices.SortFunc(items[from:to], compare)
		}
		from = to
	}
}

type ranked struct {
	rank uint64
	at   int32
}

// radixSort is stable. It returns the sorted list and the other of the two.
func radixSort(list, spare []ranked) (sorted, other []ranked) {
	var differing uint64
	for _, r := range list {
		differing |= r.rank ^ list[0].rank
	}
	for shift := 0; differing>>shift != 0; shift += 8 {
		shift += bits.TrailingZeros64(differing >> shift)
		var next [257]int32
		for _, r := range list {
			next[int(byte(r.rank>>shift))+1]++
		}
		for i := range 256 {
			next[i+1] += next[i]
		}
		for _, r := range list {
			spare[next[byte(r.rank>>shift)]] = r
			next[byte(r.rank>>shift)]++
		}
		list, spare = spare, list
	}
	return list, spare
}
