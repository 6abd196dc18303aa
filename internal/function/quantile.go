package function

import (
	"slices"

	"github.com/tidwall/btree"

	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/num"
)

func init() {
	define(Function{Name: "quantile", rank: 10, Bind: bindQuantile})
}

func bindQuantile(s Settings) Call {
	fields := requiredField(s, aggregate.Number)
	s.Require("q")
	q := s.Fraction("q")
	method := s.OneOf("method", lower, nearest, linear)
	return Call{Fields: fields, New: func() aggregate.Resetter { return newQuantile(q, method) }}
}

// These are the methods of a quantile that lies between two values.
const (
	lower   = "lower"
	nearest = "nearest"
	linear  = "linear"
)

// quantile is an exact quantile. It keeps every value. Many states are asked for only one result, which
// takes just a sort. The others keep their values in a tree that can be read by index.
type quantile struct {
	q      num.Decimal
	method string
	// A value is in unranked from when it is added until a removal, or a result other than the first.
	unranked []num.Decimal
	ranked   *btree.BTreeG[occurrence]
	// serial is the last that an occurrence was given.
	serial int
	// hasResult is whether there has been a result since the last Reset.
	hasResult bool
}

// occurrence is one event's value. The tree is a set, so serial tells equal values apart. It is above 0.
type occurrence struct {
	value  num.Decimal
	serial int
}

func newQuantile(q num.Decimal, method string) *quantile {
	below := func(a, b occurrence) bool {
		order := a.value.Cmp(b.value)
		return order < 0 || order == 0 && a.serial < b.serial
	}
	return &quantile{q: q, method: method, ranked: btree.NewBTreeGOptions(below, btree.Options{NoLocks: true})}
}

func (q *quantile) Bytes() int64 { return int64(250 + 56*q.ranked.Len() + 40*cap(q.unranked)) }

func (q *quantile) Reset() {
	q.unranked = q.unranked[:0]
	q.ranked.Clear()
	q.hasResult = false
}

func (q *quantile) Add(args aggregate.Args) {
	q.unranked = append(q.unranked, argument(args, 0).Number)
}

// rankAll moves all the values into the tree.
func (q *quantile) rankAll() {
	const maxReused = 64
	num.Sort(q.unranked)
	insert := q.ranked.Set
	if q.ranked.Len() == 0 {
		insert = q.ranked.Load
	}
	for _, value := range q.unranked {
		q.serial++
		insert(occurrence{value, q.serial})
	}
	q.unranked = q.unranked[:0]
	if cap(q.unranked) > maxReused {
		q.unranked = nil
	}
}

func (q *quantile) Remove(args aggregate.Args) bool {
	q.rankAll()
	var first occurrence
	q.ranked.Ascend(occurrence{value: argument(args, 0).Number}, func(o occurrence) bool {
		first = o
		return false
	})
	q.ranked.Delete(first)
	return true
}

// all yields the values in no particular order.
func (q *quantile) all(yield func(num.Decimal) bool) {
	for _, value := range q.unranked {
		if !yield(value) {
			return
		}
	}
	q.ranked.Scan(func(o occurrence) bool { return yield(o.value) })
}

func (q *quantile) Merge(later aggregate.Accumulator) {
	q.unranked = slices.AppendSeq(q.unranked, later.(*quantile).all)
}

func (q *quantile) AppendResult(dst []byte) ([]byte, error) {
	count := len(q.unranked) + q.ranked.Len()
	if count == 0 {
		return append(dst, null...), nil
	}
	at := q.sorted()
	if q.method == nearest { // This is the first value with at least the fraction q of all at or below it.
		negatedRank, _ := q.q.Mul(num.Int(int64(-count))).Floor(0)
		return at(max(-negatedRank-1, 0)).Append(dst), nil
	}
	place := q.q.Mul(num.Int(int64(count - 1)))
	index, _ := place.Floor(0)
	value := at(index)
	if fraction := place.Sub(num.Int(index)); q.method == linear && fraction.Sign() > 0 {
		value = value.Add(at(index + 1).Sub(value).Mul(fraction))
	}
	return value.Append(dst), nil
}

// sorted returns a function that gives the values by their places in order.
func (q *quantile) sorted() func(index int64) num.Decimal {
	if !q.hasResult && q.ranked.Len() == 0 {
		q.hasResult = true
		num.Sort(q.unranked)
		return func(index int64) num.Decimal { return q.unranked[index] }
	}
	q.rankAll()
	return func(index int64) num.Decimal {
		found, _ := q.ranked.GetAt(int(index))
		return found.value
	}
}

func (q *quantile) MarshalBinary() ([]byte, error) {
	data := codec.AppendLen(nil, len(q.unranked)+q.ranked.Len())
	for value := range q.all {
		data = appendNumber(data, value)
	}
	return data, nil
}

func (q *quantile) UnmarshalBinary(data []byte) error {
	in := codec.NewDecoder(data)
	for range in.Count() {
		q.unranked = append(q.unranked, readNumber(in))
	}
	return checkEnd(in)
}
