package function

import (
	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/internal/num"
)

func init() {
	newVariance := func() aggregate.Resetter { return new(variance) }
	newStddev := func() aggregate.Resetter { return &variance{root: true} }
	define(Function{Name: "variance", rank: 6, Bind: ofOneField(aggregate.Number, newVariance)})
	define(Function{Name: "stddev", rank: 7, Bind: ofOneField(aggregate.Number, newStddev)})
}

// variance is a sample's variance. The sums are exact, so the textbook formula loses nothing.
type variance struct {
	sum     sum
	squares num.Decimal
	// root is whether the result is the square root, the standard deviation. It never changes.
	root bool
}

func (v *variance) Reset() { *v = variance{root: v.root} }

func (v *variance) Add(args aggregate.Args) {
	x := argument(args, 0).Number
	v.sum.add(x, 1)
	v.squares = v.squares.Add(x.Mul(x))
}

func (v *variance) Remove(args aggregate.Args) bool {
	x := argument(args, 0).Number
	v.sum.add(x.Neg(), -1)
	v.squares = v.squares.Sub(x.Mul(x))
	return true
}

func (v *variance) Merge(later aggregate.Accumulator) {
	other := later.(*variance)
	v.sum.add(other.sum.total, other.sum.events)
	v.squares = v.squares.Add(other.squares)
}

func (v *variance) AppendResult(dst []byte) ([]byte, error) {
	if v.sum.events < 2 {
		return append(dst, null...), nil
	}
	numerator := v.squares.Mul(num.Int(v.sum.events)).Sub(v.sum.total.Mul(v.sum.total))
	denominator := v.sum.events * (v.sum.events - 1)
	if v.root {
		return numerator.AppendRootOfQuotient(dst, denominator), nil
	}
	return numerator.AppendQuotient(dst, denominator), nil
}

func (v *variance) MarshalBinary() ([]byte, error) {
	return marshalNumbers(v.sum.events, v.sum.total, v.squares)
}

func (v *variance) UnmarshalBinary(data []byte) error {
	return unmarshalNumbers(data, &v.sum.events, &v.sum.total, &v.squares)
}
