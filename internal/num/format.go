package num

import (
	"encoding/binary"
	"math"
	"math/big"
	"strconv"

	"github.com/cockroachdb/apd/v3"
)

// Append appends d as a plain decimal: no exponent, no trailing zeros, no minus zero.
func (d Decimal) Append(dst []byte) []byte {
	if d.big != nil {
		return appendPlain(dst, d.big.Negative, d.big.Coeff.Append(nil, 10), int(d.big.Exponent))
	}
	if d.exp == 0 {
		return strconv.AppendInt(dst, d.coef, 10)
	}
	var buf [20]byte
	return appendPlain(dst, d.coef < 0, strconv.AppendUint(buf[:0], abs(d.coef), 10), int(d.exp))
}

func (d Decimal) String() string { return string(d.Append(nil)) }

// appendPlain appends digits × 10^exp without an exponent.
func appendPlain(dst []byte, negative bool, digits []byte, exp int) []byte {
	short := trimZeros(digits)
	if len(short) == 0 {
		return append(dst, '0')
	}
	if negative {
		dst = append(dst, '-')
	}
	switch point := len(digits) + exp; {
	case point >= len(short):
		dst = append(dst, short...)
		return appendZeros(dst, point-len(short))
	case point > 0:
		dst = append(dst, short[:point]...)
		dst = append(dst, '.')
		return append(dst, short[point:]...)
	default:
		dst = append(dst, "0."...)
		dst = appendZeros(dst, -point)
		return append(dst, short...)
	}
}

func appendZeros(dst []byte, n int) []byte {
	for range n {
		dst = append(dst, '0')
	}
	return dst
}

const floatBits = 53

// AppendQuotient appends d / n, for n > 0, rounded once to a float64.
func (d Decimal) AppendQuotient(dst []byte, n int64) []byte {
	// IEEE division rounds correctly when both sides are exact floats.
	if x, y, _, ok := align(d, Int(n)); ok && abs(x) < 1<<floatBits && y < 1<<floatBits {
		return strconv.AppendFloat(dst, float64(x)/float64(y), 'f', -1, 64)
	}
	r := d.Rat()
	return appendRounded(dst, r.Quo(r, new(big.Rat).SetInt64(n)))
}

// appendRounded appends r at a float64's precision. JSON has no infinity, so a
// value past a float64's range keeps its size.
func appendRounded(dst []byte, r *big.Rat) []byte {
	switch f, _ := r.Float64(); {
	case f == 0:
		return append(dst, '0')
	case math.IsInf(f, 0):
		return new(big.Float).SetPrec(floatBits).SetRat(r).Append(dst, 'f', -1)
	default:
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
}

// The first byte of a packed Decimal is one of these.
const (
	packedInt = iota
	packedScaled
	packedWide
	packedWideNegative
)

// Pack appends a compact form of d. Cold state has it too, so raise spill.layout if it changes.
func (d Decimal) Pack(dst []byte) []byte {
	switch {
	case d.big != nil:
		form := byte(packedWide)
		if d.big.Negative {
			form = packedWideNegative
		}
		dst = append(dst, form)
		dst = binary.AppendVarint(dst, int64(d.big.Exponent))
		return append(dst, d.big.Coeff.Bytes()...)
	case d.exp != 0:
		dst = append(dst, packedScaled)
		dst = binary.AppendVarint(dst, int64(d.exp))
	default:
		dst = append(dst, packedInt)
	}
	return binary.AppendVarint(dst, d.coef)
}

// IsPacked reports whether Unpack can read some bytes.
func IsPacked(packed []byte) bool {
	if len(packed) == 0 || packed[0] > packedWideNegative {
		return false
	}
	_, n := binary.Varint(packed[1:])
	return n > 0
}

// Unpack reverses Pack. packed must be exactly what one call of Pack appended.
func Unpack(packed []byte) Decimal {
	first, n := binary.Varint(packed[1:])
	switch rest := packed[1+n:]; packed[0] {
	case packedInt:
		return Decimal{coef: first}
	case packedScaled:
		coef, _ := binary.Varint(rest)
		return Decimal{coef: coef, exp: int32(first)}
	default:
		w := &apd.Decimal{Negative: packed[0] == packedWideNegative, Exponent: int32(first)}
		w.Coeff.SetBytes(rest)
		return Decimal{big: w}
	}
}
