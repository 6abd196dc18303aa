package num

import (
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/apd/v3"
)

func randomWide(random *rand.Rand) Decimal {
	d := Int(random.Int64N(2000) - 1000)
	for range random.IntN(8) {
		d = d.Mul(Int([]int64{random.Int64(), 1e17, 1 << 40, 1000, 5}[random.IntN(5)]))
	}
	return d.Shift(random.Int32N(120) - 60)
}

func TestWideOperationsAgreeWithFractions(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 2000 {
		a, b := randomWide(random), randomWide(random)
		if extra := int64(a.Digits()) - a.wide().NumDigits(); extra < 0 || extra > 1 {
			t.Fatalf("%v has %d digits", a, a.Digits())
		}
		if sum := a.Add(b); sum.Digits() > Span(a, b)+2 {
			t.Fatalf("%v and %v span %d", a, b, Span(a, b))
		}

		if a.Cmp(b) != a.Rat().Cmp(b.Rat()) {
			t.Fatalf("%v against %v is %d", a, b, a.Cmp(b))
		}

		got := new(apd.Decimal).Set(a.wide())
		reduce(got)
		want, _ := new(apd.Decimal).Reduce(a.wide())
		if got.CmpTotal(want) != 0 {
			t.Fatalf("%v reduces to %v, want %v", a, got, want)
		}

		if b.Sign() == 0 {
			continue
		}
		quotient := new(big.Rat).Quo(a.Rat(), b.Rat())
		whole := new(big.Rat).SetInt(new(big.Int).Quo(quotient.Num(), quotient.Denom()))
		left := new(big.Rat).Sub(a.Rat(), whole.Mul(whole, b.Rat()))
		if rem, err := a.Rem(b); err != nil || rem.Rat().Cmp(left) != 0 {
			t.Fatalf("%v %% %v = %v (%v), want %v", a, b, rem, err, left)
		}
	}
}
