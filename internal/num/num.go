// Package num is exact decimal arithmetic, in machine words until they overflow.
package num

import (
	"cmp"
	"math"
	"math/big"
	"math/bits"
	"slices"

	"github.com/cockroachdb/apd/v3"
)

// Decimal is an immutable exact number. The zero value is 0.
type Decimal struct {
	// The value is coef × 10^exp, unless big is set. coef is never math.MinInt64, so it can be
	// negated.
	coef int64
	exp  int32
	// big, unless it is nil, is the value. It is for those that do not fit machine words.
	big *apd.Decimal
}

var pow10 = [...]int64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9,
	1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
}

// Int returns n as a Decimal.
func Int(n int64) Decimal {
	if n == math.MinInt64 {
		return Decimal{big: apd.New(n, 0)}
	}
	return Decimal{coef: n}
}

// wide returns d in the library's form. The caller must not change the result.
func (d Decimal) wide() *apd.Decimal {
	if d.big != nil {
		return d.big
	}
	return apd.New(d.coef, d.exp)
}

// narrow returns to machine words where the value allows it.
func narrow(w *apd.Decimal) Decimal {
	if !w.Coeff.IsInt64() {
		return Decimal{big: w}
	}
	d := Decimal{coef: w.Coeff.Int64(), exp: w.Exponent}
	if w.Negative {
		d.coef = -d.coef
	}
	return d
}

func abs(n int64) uint64 {
	if n < 0 {
		return uint64(-n)
	}
	return uint64(n)
}

// mul64 returns a × b, and whether that fits.
func mul64(a, b int64) (int64, bool) {
	hi, lo := bits.Mul64(abs(a), abs(b))
	return a * b, hi == 0 && lo <= math.MaxInt64
}

// scale returns coef × 10^by for by >= 0, and whether that fits.
func scale(coef int64, by int32) (int64, bool) {
	if int(by) >= len(pow10) {
		return 0, coef == 0
	}
	return mul64(coef, pow10[by])
}

// align returns both coefficients at one exponent, and whether they fit.
func align(a, b Decimal) (x, y int64, exp int32, ok bool) {
	switch {
	case a.big != nil || b.big != nil:
		return 0, 0, 0, false
	case a.exp == b.exp:
		return a.coef, b.coef, a.exp, true
	case a.exp > b.exp:
		x, ok = scale(a.coef, a.exp-b.exp)
		return x, b.coef, b.exp, ok
	default:
		y, ok = scale(b.coef, b.exp-a.exp)
		return a.coef, y, a.exp, ok
	}
}

// exact runs an operation that never rounds. It could fail only on exponents
// past ±100,000, which the limits on input keep far out of reach.
func exact(op func(z, x, y *apd.Decimal) (apd.Condition, error), a, b Decimal) Decimal {
	z := new(apd.Decimal)
	if _, err := op(z, a.wide(), b.wide()); err != nil {
		panic("num: " + err.Error())
	}
	return narrow(z)
}

// Add returns d + o.
func (d Decimal) Add(o Decimal) Decimal {
	const safe = 1 << 62
	if d.big == nil && o.big == nil && d.exp == o.exp && abs(d.coef)|abs(o.coef) < safe {
		return Decimal{coef: d.coef + o.coef, exp: d.exp}
	}
	if x, y, exp, ok := align(d, o); ok {
		if sum := x + y; (sum > x) == (y > 0) && sum != math.MinInt64 {
			return Decimal{coef: sum, exp: exp}
		}
	}
	return exact(apd.BaseContext.Add, d, o)
}

// Cmp returns -1, 0 or 1 as d is below, equal to or above o.
func (d Decimal) Cmp(o Decimal) int {
	if d.big == nil && o.big == nil && d.exp == o.exp {
		return cmp.Compare(d.coef, o.coef)
	}
	if x, y, _, ok := align(d, o); ok {
		return cmp.Compare(x, y)
	}
	switch {
	case d.big != nil || o.big != nil:
		return d.wide().Cmp(o.wide())
	case d.exp > o.exp:
		// d overflowed at o's exponent, so it is further from zero.
		return d.Sign()
	default:
		return -o.Sign()
	}
}

// Sort puts numbers in rising order.
func Sort(numbers []Decimal) {
	const fewNumbers = 12
	if len(numbers) <= fewNumbers || slices.ContainsFunc(numbers, func(d Decimal) bool { return d.big != nil || d.exp != 0 }) {
		slices.SortFunc(numbers, Decimal.Cmp)
		return
	}
	// Whole numbers sort several times as fast by themselves.
	coefs := make([]int64, len(numbers))
	for i := range numbers {
		coefs[i] = numbers[i].coef
	}
	slices.Sort(coefs)
	for i := range numbers {
		numbers[i].coef = coefs[i]
	}
}

// Rat returns d as a fraction.
func (d Decimal) Rat() *big.Rat {
	w := d.wide()
	coef := w.Coeff.MathBigInt()
	if w.Negative {
		coef.Neg(coef)
	}
	power := new(big.Int).Exp(big.NewInt(10), new(big.Int).SetUint64(abs(int64(w.Exponent))), nil)
	if w.Exponent >= 0 {
		return new(big.Rat).SetInt(coef.Mul(coef, power))
	}
	return new(big.Rat).SetFrac(coef, power)
}

// Floor returns the floor of d × 10^shift, and whether that fits an int64.
func (d Decimal) Floor(shift int32) (int64, bool) {
	exp := d.exp + shift
	if d.big == nil && exp >= 0 {
		return scale(d.coef, exp)
	}
	if d.big == nil && int(-exp) < len(pow10) {
		q := d.coef / pow10[-exp]
		if d.coef%pow10[-exp] < 0 {
			q--
		}
		return q, true
	}
	r := d.Rat()
	r.Mul(r, Decimal{coef: 1, exp: shift}.Rat())
	// Div is Euclidean division, which gives the floor because the divisor is positive.
	q := new(big.Int).Div(r.Num(), r.Denom())
	return q.Int64(), q.IsInt64()
}

// Below reports whether |d| < 10^exp.
func (d Decimal) Below(exp int32) bool {
	if d.big == nil && d.exp == 0 && exp >= 0 && int(exp) < len(pow10) {
		return abs(d.coef) < uint64(pow10[exp])
	}
	return d.Cmp(Decimal{coef: 1, exp: exp}) < 0 && d.Cmp(Decimal{coef: -1, exp: exp}) > 0
}

// Small returns d if it is stored as a plain integer. A parsed whole number that fits an int64
// always is.
func (d Decimal) Small() (int64, bool) { return d.coef, d.big == nil && d.exp == 0 }
