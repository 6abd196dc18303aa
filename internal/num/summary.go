package num

import "encoding/binary"

// MaxSummarized is how many numbers a Summary can take. Their coefficients are below maxSummarizedCoef,
// so their sum cannot overflow.
const (
	MaxSummarized     = 1 << 10
	maxSummarizedCoef = 1 << 52
)

// Summary is the count, the sum and the extremes of a few short numbers. Taking a number into one
// costs far less than the three operations on Decimals do. The zero value has no numbers.
type Summary struct {
	count int64
	// These three are coefficients at exp.
	sum, least, greatest int64
	exp                  int32
}

// Count returns how many numbers there are. If there are none, the other results mean nothing.
func (s *Summary) Count() int64 { return s.count }

// Sum returns the sum.
func (s *Summary) Sum() Decimal { return Decimal{coef: s.sum, exp: s.exp} }

// Min returns the least number.
func (s *Summary) Min() Decimal { return Decimal{coef: s.least, exp: s.exp} }

// Max returns the greatest number.
func (s *Summary) Max() Decimal { return Decimal{coef: s.greatest, exp: s.exp} }

// AddPacked takes a number that Pack wrote. It returns false if that is too long beside the others,
// and the summary must then be discarded.
func (s *Summary) AddPacked(packed []byte) bool {
	coef, _ := binary.Varint(packed[1:])
	if packed[0] != packedInt || s.exp != 0 {
		var fits bool
		coef, fits = s.align(Unpack(packed))
		if !fits {
			return false
		}
	}
	if s.count == 0 {
		s.least = coef
		s.greatest = coef
	}
	s.count++
	s.sum += coef
	s.least = min(s.least, coef)
	s.greatest = max(s.greatest, coef)
	return abs(coef) < maxSummarizedCoef
}

// align gives the summary an exponent at which a number is whole, and returns its coefficient there.
func (s *Summary) align(d Decimal) (coef int64, fits bool) {
	if d.big != nil {
		return 0, false
	}
	if d.exp >= s.exp {
		return scale(d.coef, d.exp-s.exp)
	}
	factor, fits := scale(1, s.exp-d.exp)
	if !fits || max(abs(s.least), abs(s.greatest)) >= uint64(maxSummarizedCoef/factor) {
		return 0, false
	}
	s.sum *= factor
	s.least *= factor
	s.greatest *= factor
	s.exp = d.exp
	return d.coef, true
}
