package agg

import (
	"strconv"

	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/num"
	"github.com/errata-stream/errata/internal/spec"
)

var functions = map[spec.Fn]struct {
	reads  event.Kind
	create func() Accumulator
}{
	spec.Count: {event.Presence, func() Accumulator { return new(count) }},
	spec.Sum:   {event.Number, func() Accumulator { return new(sum) }},
	spec.Avg:   {event.Number, func() Accumulator { return new(avg) }},
	spec.Min:   {event.Number, func() Accumulator { return &extreme{better: -1} }},
	spec.Max:   {event.Number, func() Accumulator { return &extreme{better: 1} }},
}

const null = "null"

type count struct{ n int64 }

func (c *count) Reset()                         { c.n = 0 }
func (c *count) Add(*event.Operand)             { c.n++ }
func (c *count) Merge(later Accumulator)        { c.n += later.(*count).n }
func (c *count) AppendResult(dst []byte) []byte { return strconv.AppendInt(dst, c.n, 10) }

type sum struct {
	total num.Decimal
	n     int64
}

func (s *sum) Reset()                  { *s = sum{} }
func (s *sum) Add(o *event.Operand)    { s.add(o.Number, 1) }
func (s *sum) Merge(later Accumulator) { s.add(later.(*sum).total, later.(*sum).n) }

func (s *sum) add(total num.Decimal, n int64) { s.total, s.n = s.total.Add(total), s.n+n }

func (s *sum) AppendResult(dst []byte) []byte {
	if s.n == 0 {
		return append(dst, null...)
	}
	return s.total.Append(dst)
}

type avg struct{ sum }

func (a *avg) Merge(later Accumulator) { a.sum.Merge(&later.(*avg).sum) }

func (a *avg) AppendResult(dst []byte) []byte {
	if a.n == 0 {
		return append(dst, null...)
	}
	return a.total.AppendQuotient(dst, a.n)
}

// extreme is a minimum or a maximum.
type extreme struct {
	best   num.Decimal
	any    bool
	better int8 // what Cmp gives for a value that beats the best
}

func (e *extreme) Reset()               { e.any = false }
func (e *extreme) Add(o *event.Operand) { e.offer(o.Number) }

func (e *extreme) Merge(later Accumulator) {
	if other := later.(*extreme); other.any {
		e.offer(other.best)
	}
}

func (e *extreme) offer(d num.Decimal) {
	if !e.any || d.Cmp(e.best) == int(e.better) {
		e.best, e.any = d, true
	}
}

func (e *extreme) AppendResult(dst []byte) []byte {
	if !e.any {
		return append(dst, null...)
	}
	return e.best.Append(dst)
}
