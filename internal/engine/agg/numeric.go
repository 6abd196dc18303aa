package agg

import (
	"strconv"

	"github.com/errata-stream/errata/internal/num"
)

const null = "null"

type count struct{ n int64 }

func (c *count) Reset()                  { c.n = 0 }
func (c *count) Add(Args)                { c.n++ }
func (c *count) Merge(later Accumulator) { c.n += later.(*count).n }

func (c *count) Remove(Args) bool {
	c.n--
	return true
}

func (c *count) AppendResult(dst []byte) ([]byte, error) { return strconv.AppendInt(dst, c.n, 10), nil }

type sum struct {
	total num.Decimal
	n     int64
}

func (s *sum) Reset()                  { *s = sum{} }
func (s *sum) Add(args Args)           { s.add(args.At(0).Number, 1) }
func (s *sum) Merge(later Accumulator) { s.add(later.(*sum).total, later.(*sum).n) }

func (s *sum) Remove(args Args) bool {
	s.total, s.n = s.total.Sub(args.At(0).Number), s.n-1
	return true
}

func (s *sum) add(total num.Decimal, n int64) { s.total, s.n = s.total.Add(total), s.n+n }

func (s *sum) AppendResult(dst []byte) ([]byte, error) {
	if s.n == 0 {
		return append(dst, null...), nil
	}
	return s.total.Append(dst), nil
}

type avg struct{ sum }

func (a *avg) Merge(later Accumulator) { a.sum.Merge(&later.(*avg).sum) }

func (a *avg) AppendResult(dst []byte) ([]byte, error) {
	if a.n == 0 {
		return append(dst, null...), nil
	}
	return a.total.AppendQuotient(dst, a.n), nil
}

// spread is a sample's variance, or its root. The sums are exact, so the textbook
// formula loses nothing.
type spread struct {
	sum
	squares num.Decimal
	root    bool
}

func (s *spread) Reset() { s.sum, s.squares = sum{}, num.Decimal{} }

func (s *spread) Add(args Args) {
	x := args.At(0).Number
	s.add(x, 1)
	s.squares = s.squares.Add(x.Mul(x))
}

func (s *spread) Remove(args Args) bool {
	x := args.At(0).Number
	s.squares = s.squares.Sub(x.Mul(x))
	return s.sum.Remove(args)
}

func (s *spread) Merge(later Accumulator) {
	other := later.(*spread)
	s.add(other.total, other.n)
	s.squares = s.squares.Add(other.squares)
}

func (s *spread) AppendResult(dst []byte) ([]byte, error) {
	if s.n < 2 {
		return append(dst, null...), nil
	}
	scaled := s.squares.Mul(num.Int(s.n)).Sub(s.total.Mul(s.total))
	if s.root {
		return scaled.AppendRootOfQuotient(dst, s.n*(s.n-1)), nil
	}
	return scaled.AppendQuotient(dst, s.n*(s.n-1)), nil
}

// extreme is a minimum or a maximum.
type extreme struct {
	best   num.Decimal
	found  bool
	better int8 // what Cmp gives for a value that beats the best
}

func (e *extreme) Reset()        { e.found = false }
func (e *extreme) Add(args Args) { e.offer(args.At(0).Number) }

func (e *extreme) Remove(args Args) bool { return args.At(0).Number.Cmp(e.best) != 0 }

func (e *extreme) Merge(later Accumulator) {
	if other := later.(*extreme); other.found {
		e.offer(other.best)
	}
}

func (e *extreme) offer(d num.Decimal) {
	if !e.found || d.Cmp(e.best) == int(e.better) {
		e.best, e.found = d, true
	}
}

func (e *extreme) AppendResult(dst []byte) ([]byte, error) {
	if !e.found {
		return append(dst, null...), nil
	}
	return e.best.Append(dst), nil
}
