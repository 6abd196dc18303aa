package num

import (
	"cmp"
	"errors"
	"math/big"

	"github.com/cockroachdb/apd/v3"
)

// ErrDivision is the error of dividing by zero.
var ErrDivision = errors.New("division by zero")

// inexact is the context for results that may have no last digit. Its precision is that of a
// decimal128.
var inexact = apd.Context{
	Precision: 34, Rounding: apd.RoundHalfEven,
	MaxExponent: apd.MaxExponent, MinExponent: apd.MinExponent, Traps: apd.DefaultTraps,
}

// Sign returns -1, 0 or 1.
func (d Decimal) Sign() int {
	if d.big != nil {
		return d.big.Sign()
	}
	return cmp.Compare(d.coef, 0)
}

// Neg returns -d.
func (d Decimal) Neg() Decimal {
	if d.big != nil {
		return Decimal{big: new(apd.Decimal).Neg(d.big)}
	}
	return Decimal{coef: -d.coef, exp: d.exp}
}

// Sub returns d - o.
func (d Decimal) Sub(o Decimal) Decimal { return d.Add(o.Neg()) }

// Mul returns d × o.
func (d Decimal) Mul(o Decimal) Decimal {
	if coef, ok := mul64(d.coef, o.coef); ok && d.big == nil && o.big == nil {
		return Decimal{coef: coef, exp: d.exp + o.exp}
	}
	return exact(apd.BaseContext.Mul, d, o)
}

// Shift returns d × 10^places.
func (d Decimal) Shift(places int32) Decimal { return d.Mul(Decimal{coef: 1, exp: places}) }

// Quo returns d / o to 34 digits, rounded half to even.
func (d Decimal) Quo(o Decimal) (Decimal, error) {
	if o.Sign() == 0 {
		return Decimal{}, ErrDivision
	}
	z := new(apd.Decimal)
	_, err := inexact.Quo(z, d.wide(), o.wide())
	reduce(z)
	return narrow(z), err
}

// ShortQuo returns d / o exactly if 34 digits hold it, and otherwise rounded half to even to 20 digits. So quotients
// of very different sizes still fit one SQL decimal type, which has 38.
func (d Decimal) ShortQuo(o Decimal) (Decimal, error) {
	const shortDigits = 20
	q, err := d.Quo(o)
	if err != nil || q.Mul(o).Cmp(d) == 0 {
		return q, err
	}
	z := new(apd.Decimal)
	_, err = inexact.WithPrecision(shortDigits).Quo(z, d.wide(), o.wide())
	reduce(z)
	return narrow(z), err
}

// Rem returns what is left of d / o, with the sign of d.
func (d Decimal) Rem(o Decimal) (Decimal, error) {
	if o.Sign() == 0 {
		return Decimal{}, ErrDivision
	}
	if x, y, exp, ok := align(d, o); ok {
		return Decimal{coef: x % y, exp: exp}, nil
	}
	return wideRem(d.wide(), o.wide()), nil
}

// Sqrt returns the square root to 34 digits.
func (d Decimal) Sqrt() (Decimal, error) {
	if d.Sign() < 0 {
		return Decimal{}, errors.New("the square root of a negative number")
	}
	z := new(apd.Decimal)
	_, err := inexact.Sqrt(z, d.wide())
	reduce(z)
	return narrow(z), err
}

// Trunc returns d without its fraction.
func (d Decimal) Trunc() Decimal {
	fraction, _ := d.Rem(Int(1))
	return d.Sub(fraction)
}

// Int64 returns d, if it is a whole number that fits.
func (d Decimal) Int64() (int64, bool) {
	n, ok := d.Floor(0)
	return n, ok && d.Cmp(Int(n)) == 0
}

// maxWorkingDigits limits an intermediate result: how many digits it has, and how far they are from
// the point.
const maxWorkingDigits = 2000

// Tame returns d in its shortest form, and whether it is small enough to compute on.
// Repeated multiplication would otherwise grow without bound.
func (d Decimal) Tame() (Decimal, bool) {
	if d.big == nil && abs(int64(d.exp)) <= MaxExponent {
		return d, true
	}
	z := new(apd.Decimal).Set(d.wide())
	reduce(z)
	d = narrow(z)
	short := d.Digits() <= maxWorkingDigits || z.NumDigits() <= maxWorkingDigits
	return d, short && abs(int64(z.Exponent)) <= maxWorkingDigits
}

// AppendRootOfQuotient appends the square root of d / n, for d >= 0 and n > 0,
// rounded to a float64.
func (d Decimal) AppendRootOfQuotient(dst []byte, n int64) []byte {
	const workingBits = 4 * floatBits
	r := d.Rat()
	r.Quo(r, big.NewRat(n, 1))
	square := new(big.Float).SetPrec(workingBits).SetRat(r)
	root, _ := square.Sqrt(square).Rat(nil)
	return appendRounded(dst, root)
}
