package function

import (
	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/internal/num"
)

func init() {
	newMin := func() aggregate.Resetter { return &extreme{better: -1} }
	newMax := func() aggregate.Resetter { return &extreme{better: 1} }
	define(Function{Name: "min", rank: 3, Bind: ofOneField(aggregate.Number, newMin)})
	define(Function{Name: "max", rank: 4, Bind: ofOneField(aggregate.Number, newMax)})
}

// extreme is a minimum or a maximum.
type extreme struct {
	best num.Decimal
	// found is whether there is an event, and so whether best is a value.
	found bool
	// better is what Cmp returns for a value that beats the best. It never changes.
	better int8
}

func (e *extreme) Reset()                  { e.found = false }
func (e *extreme) Add(args aggregate.Args) { e.offer(argument(args, 0).Number) }

func (e *extreme) AddSummary(_ int64, numbers *num.Summary) {
	if e.better < 0 {
		e.offer(numbers.Min())
	} else {
		e.offer(numbers.Max())
	}
}

// offer keeps a value if it is the best so far.
func (e *extreme) offer(value num.Decimal) {
	if !e.found || value.Cmp(e.best) == int(e.better) {
		e.best = value
		e.found = true
	}
}

// Remove succeeds for any value but the best, since the second best is not known.
func (e *extreme) Remove(args aggregate.Args) bool { return argument(args, 0).Number.Cmp(e.best) != 0 }

func (e *extreme) Merge(later aggregate.Accumulator) {
	if other := later.(*extreme); other.found {
		e.offer(other.best)
	}
}

func (e *extreme) AppendResult(dst []byte) ([]byte, error) {
	if !e.found {
		return append(dst, null...), nil
	}
	return e.best.Append(dst), nil
}

// MarshalBinary writes the number of values, which is 0 or 1, and the value.
func (e *extreme) MarshalBinary() ([]byte, error) {
	if !e.found {
		return marshalNumbers(0, num.Decimal{})
	}
	return marshalNumbers(1, e.best)
}

func (e *extreme) UnmarshalBinary(data []byte) error {
	var values int64
	err := unmarshalNumbers(data, &values, &e.best)
	e.found = values > 0
	return err
}
