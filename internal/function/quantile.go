package function

import (
	"math"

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
	return Call{Fields: fields, New: func() aggregate.Resetter { return newQuantile(q) }}
}

// quantile is an exact quantile. It keeps every value, in a tree that can be read by index.
type quantile struct {
	q      num.Decimal
	values *btree.BTreeG[occurrence]
}

// occurrence is the nth of some equal values, from 1. The tree is a set, so nth tells them apart.
type occurrence struct {
	value num.Decimal
	nth   int
}

func newQuantile(q num.Decimal) *quantile {
	below := func(a, b occurrence) bool {
		order := a.value.Cmp(b.value)
		return order < 0 || order == 0 && a.nth < b.nth
	}
	return &quantile{q: q, values: btree.NewBTreeGOptions(below, btree.Options{NoLocks: true})}
}

// occurrences returns how many events have a value.
func (q *quantile) occurrences(value num.Decimal) int {
	count := 0
	q.values.Descend(occurrence{value, math.MaxInt}, func(highest occurrence) bool {
		if highest.value.Cmp(value) == 0 {
			count = highest.nth
		}
		return false
	})
	return count
}

func (q *quantile) Bytes() int64            { return int64(250 + 56*q.values.Len()) }
func (q *quantile) Reset()                  { q.values.Clear() }
func (q *quantile) Add(args aggregate.Args) { q.add(argument(args, 0).Number) }
func (q *quantile) add(value num.Decimal)   { q.values.Set(occurrence{value, q.occurrences(value) + 1}) }

func (q *quantile) Remove(args aggregate.Args) bool {
	value := argument(args, 0).Number
	q.values.Delete(occurrence{value, q.occurrences(value)})
	return true
}

func (q *quantile) Merge(later aggregate.Accumulator) {
	later.(*quantile).values.Scan(func(o occurrence) bool {
		q.add(o.value)
		return true
	})
}

func (q *quantile) AppendResult(dst []byte) ([]byte, error) {
	if q.values.Len() == 0 {
		return append(dst, null...), nil
	}
	lastIndex := num.Int(int64(q.values.Len() - 1))
	index, _ := q.q.Mul(lastIndex).Floor(0)
	found, _ := q.values.GetAt(int(index))
	return found.value.Append(dst), nil
}

func (q *quantile) MarshalBinary() ([]byte, error) {
	data := codec.AppendLen(nil, q.values.Len())
	q.values.Scan(func(o occurrence) bool {
		data = appendNumber(data, o.value)
		data = codec.AppendLen(data, o.nth)
		return true
	})
	return data, nil
}

func (q *quantile) UnmarshalBinary(data []byte) error {
	in := codec.NewDecoder(data)
	for range in.Count() {
		q.values.Load(occurrence{readNumber(in), int(in.Uint())})
	}
	return checkEnd(in)
}
