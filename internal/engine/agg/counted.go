package agg

import (
	"math"
	"strconv"

	"github.com/tidwall/btree"

	"github.com/errata-stream/errata/internal/num"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// distinct is how many events have each value.
type distinct struct {
	events    map[string]int
	textBytes int
}

func (d *distinct) Reset()        { *d = distinct{} }
func (d *distinct) Add(args Args) { d.adjust(string(args.At(0).Text), 1) }
func (d *distinct) Bytes() int64  { return int64(250 + 48*len(d.events) + d.textBytes) }

func (d *distinct) Remove(args Args) bool {
	d.adjust(string(args.At(0).Text), -1)
	return true
}

func (d *distinct) adjust(value string, by int) {
	if d.events == nil {
		d.events = map[string]int{}
	}
	had := len(d.events)
	if d.events[value] += by; by < 0 && d.events[value] == 0 {
		delete(d.events, value)
	}
	d.textBytes += (len(d.events) - had) * len(value)
}

func (d *distinct) Merge(later Accumulator) {
	for value, n := range later.(*distinct).events {
		d.adjust(value, n)
	}
}

func (d *distinct) AppendResult(dst []byte) ([]byte, error) {
	return strconv.AppendInt(dst, int64(len(d.events)), 10), nil
}

// topK ranks every item, since any may rise when others are retracted.
type topK struct {
	k         int
	weighted  bool
	items     map[string]*scored
	ranking   *btree.BTreeG[*scored]
	textBytes int
}

type scored struct {
	item   string
	score  num.Decimal
	events int
}

func newTopK(s *spec.Aggregate) *topK {
	ahead := func(a, b *scored) bool {
		order := a.score.Cmp(b.score)
		return order > 0 || order == 0 && a.item < b.item
	}
	return &topK{
		k: s.K, weighted: s.Weight != "",
		items: map[string]*scored{}, ranking: btree.NewBTreeGOptions(ahead, btree.Options{NoLocks: true}),
	}
}

func (t *topK) Reset() {
	clear(t.items)
	t.ranking.Clear()
	t.textBytes = 0
}

func (t *topK) Bytes() int64 { return int64(500 + 110*len(t.items) + t.textBytes) }

func (t *topK) Add(args Args) { t.count(args, 1) }

func (t *topK) Remove(args Args) bool {
	t.count(args, -1)
	return true
}

func (t *topK) count(args Args, events int) {
	score := num.Int(int64(events))
	if !t.weighted {
		t.adjust(args.At(0).Text, score, events)
	} else if weight := args.At(1); weight.Present {
		t.adjust(args.At(0).Text, score.Mul(weight.Number), events)
	}
}

func (t *topK) adjust(item []byte, score num.Decimal, events int) {
	s := t.items[string(item)]
	if s == nil {
		s = &scored{item: string(item)}
		t.items[s.item], t.textBytes = s, t.textBytes+len(item)
	} else {
		t.ranking.Delete(s)
	}
	if s.score, s.events = s.score.Add(score), s.events+events; s.events == 0 {
		delete(t.items, s.item)
		t.textBytes -= len(item)
	} else {
		t.ranking.Set(s)
	}
}

func (t *topK) Merge(later Accumulator) {
	for item, s := range later.(*topK).items {
		t.adjust([]byte(item), s.score, s.events)
	}
}

func (t *topK) AppendResult(dst []byte) ([]byte, error) {
	dst = append(dst, '[')
	listed := 0
	t.ranking.Scan(func(s *scored) bool {
		if listed++; listed > 1 {
			dst = append(dst, ',')
		}
		dst = row.AppendText(append(dst, `{"item":`...), s.item)
		dst = append(s.score.Append(append(dst, `,"score":`...)), '}')
		return listed < t.k
	})
	return append(dst, ']'), nil
}

// quantile keeps every value in a tree that can be read by index.
type quantile struct {
	q      num.Decimal
	values *btree.BTreeG[occurrence]
}

// occurrence is the nth of some equal values, from 1.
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

func (q *quantile) occurrences(value num.Decimal) (n int) {
	q.values.Descend(occurrence{value, math.MaxInt}, func(o occurrence) bool {
		if o.value.Cmp(value) == 0 {
			n = o.nth
		}
		return false
	})
	return n
}

func (q *quantile) Bytes() int64          { return int64(250 + 56*q.values.Len()) }
func (q *quantile) Reset()                { q.values.Clear() }
func (q *quantile) Add(args Args)         { q.add(args.At(0).Number) }
func (q *quantile) add(value num.Decimal) { q.values.Set(occurrence{value, q.occurrences(value) + 1}) }

func (q *quantile) Remove(args Args) bool {
	value := args.At(0).Number
	q.values.Delete(occurrence{value, q.occurrences(value)})
	return true
}

func (q *quantile) Merge(later Accumulator) {
	later.(*quantile).values.Scan(func(o occurrence) bool {
		q.add(o.value)
		return true
	})
}

func (q *quantile) AppendResult(dst []byte) ([]byte, error) {
	if q.values.Len() == 0 {
		return append(dst, null...), nil
	}
	index, _ := q.q.Mul(num.Int(int64(q.values.Len() - 1))).Floor(0)
	at, _ := q.values.GetAt(int(index))
	return at.value.Append(dst), nil
}
