package num

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/cockroachdb/apd/v3"
)

// These are the limits on a number that is computed with.
const (
	MaxDigits = 60
	// MaxExponent limits the exponent of the leading digit.
	MaxExponent = 400
)

// These are the errors of Parse.
var (
	ErrSyntax = errors.New("is not a number")
	ErrRange  = fmt.Errorf("is past the limit for a number: %d digits and an exponent within ±%d",
		MaxDigits, MaxExponent)
)

// Parse reads a decimal with an optional sign, fraction and exponent. Equal
// values give equal Decimals, however they are written.
func Parse(text []byte) (Decimal, error) {
	negative, text := cutSign(text)
	if n, isShort := ParseDigits(text); isShort {
		return Decimal{coef: signed(uint64(n), negative)}, nil
	}
	return parseLong(negative, text)
}

// ParseDigits reads a text that is from 1 to 18 digits, and reports whether it is.
func ParseDigits(text []byte) (n int64, ok bool) {
	if len(text) == 0 || len(text) >= len(pow10) {
		return 0, false
	}
	for ; len(text) >= 8; text = text[8:] {
		const ones, highs = 0x0101010101010101, 0x8080808080808080
		w := binary.LittleEndian.Uint64(text) ^ ones*'0'
		if ((w+ones*(0x80-10))|w)&highs != 0 { // Some byte is above 9.
			return 0, false
		}
		// Each step joins neighbours: digits into pairs, pairs into fours, and those into one number.
		w = (w*10 + w>>8) & 0x00ff00ff00ff00ff
		w = (w*100 + w>>16) & 0x0000ffff0000ffff
		w = (w*10000 + w>>32) & 0xffffffff
		n = n*1e8 + int64(w)
	}
	for _, c := range text {
		if c-'0' > 9 {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	return n, true
}

// parseLong reads what is not a short whole number.
func parseLong(negative bool, text []byte) (Decimal, error) {
	whole, rest := cutDigits(text)
	var fraction []byte
	if len(rest) > 0 && rest[0] == '.' {
		fraction, rest = cutDigits(rest[1:])
	}
	exp, ok := parseExponent(rest)
	if !ok || len(whole)+len(fraction) == 0 {
		return Decimal{}, ErrSyntax
	}
	fraction = trimZeros(fraction)
	var buf [MaxDigits]byte
	digits := append(buf[:0], whole...)
	digits = append(digits, fraction...)
	for len(digits) > 0 && digits[0] == '0' {
		digits = digits[1:]
	}
	if len(digits) == 0 {
		return Decimal{}, nil
	}
	exp -= int64(len(fraction))
	if len(digits) > MaxDigits || abs(exp+int64(len(digits))-1) > MaxExponent {
		return Decimal{}, ErrRange
	}
	short := trimZeros(digits)
	return compose(negative, short, int32(exp)+int32(len(digits)-len(short))), nil
}

// compose builds the canonical form from digits that have no zero at either end.
func compose(negative bool, digits []byte, exp int32) Decimal {
	if len(digits) > len(pow10) || atoi(digits) > math.MaxInt64 {
		w := &apd.Decimal{Negative: negative, Exponent: exp}
		w.Coeff.SetString(string(digits), 10)
		return Decimal{big: w}
	}
	d := Decimal{coef: signed(atoi(digits), negative), exp: exp}
	if exp > 0 {
		if coef, ok := scale(d.coef, exp); ok {
			return Decimal{coef: coef}
		}
	}
	return d
}

// parseExponent reads a whole suffix such as "e-7", or "" as 0. It clamps a huge exponent.
func parseExponent(text []byte) (int64, bool) {
	if len(text) == 0 {
		return 0, true
	}
	if text[0] != 'e' && text[0] != 'E' {
		return 0, false
	}
	negative, text := cutSign(text[1:])
	digits, rest := cutDigits(text)
	if len(digits) == 0 || len(rest) > 0 {
		return 0, false
	}
	exp, _ := strconv.ParseUint(string(digits), 10, 32) // An overflow gives the largest value.
	return signed(exp, negative), true
}

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func cutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return text[:n], text[n:]
}

func trimZeros(digits []byte) []byte {
	for len(digits) > 0 && digits[len(digits)-1] == '0' {
		digits = digits[:len(digits)-1]
	}
	return digits
}

// atoi reads at most 19 digits as a number.
func atoi(digits []byte) uint64 {
	var n uint64
	for _, c := range digits {
		n = n*10 + uint64(c-'0')
	}
	return n
}

func signed(n uint64, negative bool) int64 {
	if negative {
		return -int64(n)
	}
	return int64(n)
}

// Valid reports whether text is written as a number, within the limits or not.
func Valid(text []byte) bool {
	_, err := Parse(text)
	return !errors.Is(err, ErrSyntax)
}
