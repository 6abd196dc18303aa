package num

import (
	"math/bits"

	"github.com/cockroachdb/apd/v3"
)

// Digits returns how many digits d has, or one more, in constant time. The cost of multiplying,
// dividing and comparing depends on it.
func (d Decimal) Digits() int {
	length := bits.Len64(abs(d.coef))
	if d.big != nil {
		length = d.big.Coeff.BitLen()
	}
	// The factor is log10(2), rounded up.
	return length*30103/100000 + 1
}

// Span returns how many places a and b cover when one is written under the other, or one
// more. The cost of adding them, and of a remainder, goes by it.
func Span(a, b Decimal) int {
	x, y := a.exponent(), b.exponent()
	return max(a.Digits()+x, b.Digits()+y) - min(x, y)
}

func (d Decimal) exponent() int {
	if d.big != nil {
		return int(d.big.Exponent)
	}
	return int(d.exp)
}

// reduce takes the zeros off the end of z's digits. The library takes them off one at a
// time, with a long division for each.
func reduce(z *apd.Decimal) {
	var divisor, quotient, remainder apd.BigInt
	places := len(pow10) - 1
	for places > 0 && !z.Coeff.IsUint64() {
		// A number that ends in n zeros is a multiple of 2^n.
		places = min(places, int(z.Coeff.TrailingZeroBits()))
		if places == 0 {
			return
		}
		quotient.QuoRem(&z.Coeff, divisor.SetInt64(pow10[places]), &remainder)
		if remainder.Sign() != 0 {
			places /= 2
			continue
		}
		z.Coeff.Set(&quotient)
		z.Exponent += int32(places)
	}
	if z.Coeff.IsUint64() {
		z.Reduce(z)
	}
}

// wideRem returns the remainder of a / b, for numbers that machine words cannot align.
func wideRem(a, b *apd.Decimal) Decimal {
	z := &apd.Decimal{Negative: a.Negative, Exponent: min(a.Exponent, b.Exponent)}
	var x, y apd.BigInt
	z.Coeff.Rem(coefficientAt(&x, a, z.Exponent), coefficientAt(&y, b, z.Exponent))
	return narrow(z)
}

// coefficientAt sets z to the digits of d at an exponent that is not above its own.
func coefficientAt(z *apd.BigInt, d *apd.Decimal, exponent int32) *apd.BigInt {
	var factor apd.BigInt
	z.Set(&d.Coeff)
	for left := int(d.Exponent - exponent); left > 0; left -= len(pow10) - 1 {
		z.Mul(z, factor.SetInt64(pow10[min(left, len(pow10)-1)]))
	}
	return z
}
