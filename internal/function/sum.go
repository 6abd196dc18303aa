package function

import (
	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/internal/num"
)

func init() {
	define(Function{Name: "sum", rank: 2, Bind: ofOneField(aggregate.Number, func() aggregate.Resetter { return new(sum) })})
	define(Function{Name: "avg", rank: 5, Bind: ofOneField(aggregate.Number, func() aggregate.Resetter { return new(avg) })})
}

// sum is an exact total. It counts its events, since the sum of none is null.
type sum struct {
	total  num.Decimal
	events int64
}

func (s *sum) Reset()                  { *s = sum{} }
func (s *sum) Add(args aggregate.Args) { s.add(argument(args, 0).Number, 1) }

func (s *sum) AddSummary(events int64, numbers *num.Summary) { s.add(numbers.Sum(), events) }

func (s *sum) add(total num.Decimal, events int64) {
	s.total = s.total.Add(total)
	s.events += events
}

func (s *sum) Merge(later aggregate.Accumulator) {
	other := later.(*sum)
	s.add(other.total, other.events)
}

func (s *sum) Remove(args aggregate.Args) bool {
	s.add(argument(args, 0).Number.Neg(), -1)
	return true
}

func (s *sum) AppendResult(dst []byte) ([]byte, error) {
	if s.events == 0 {
		return append(dst, null...), nil
	}
	return s.total.Append(dst), nil
}

func (s *sum) MarshalBinary() ([]byte, error)    { return marshalNumbers(s.events, s.total) }
func (s *sum) UnmarshalBinary(data []byte) error { return unmarshalNumbers(data, &s.events, &s.total) }

// avg is the mean, which is rounded only in the result.
type avg struct{ sum }

func (a *avg) Merge(later aggregate.Accumulator) {
	other := later.(*avg)
	a.add(other.total, other.events)
}

func (a *avg) AppendResult(dst []byte) ([]byte, error) {
	if a.events == 0 {
		return append(dst, null...), nil
	}
	return a.total.AppendQuotient(dst, a.events), nil
}
