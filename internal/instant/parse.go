package instant

import (
	"errors"
	"time"

	"github.com/errata-stream/errata/internal/num"
)

// Unit is how a time that is a number is read.
type Unit string

// These are the units.
const (
	// Auto guesses the unit from the size of the number.
	Auto         Unit = "auto"
	Seconds      Unit = "s"
	Milliseconds Unit = "ms"
	Microseconds Unit = "us"
	Nanoseconds  Unit = "ns"
	// Spreadsheet counts days since 30 December 1899, on the zone's clocks.
	Spreadsheet Unit = "spreadsheet"
)

// Parser reads the times of one input.
type Parser struct {
	Unit Unit
	// Zone is the zone of a time that names none.
	Zone *time.Location
	// Layout is the input's time_format, or nil.
	Layout *Layout
}

// The errors read as the rest of a sentence that starts with the value.
var (
	errSyntax      = errors.New(`is not a time: write RFC 3339, such as "2024-01-31T09:30:00Z", or a number since 1970, or set the input's time_format`)
	errNoSuchTime  = errors.New("is not a date and time that exists")
	errRange       = errors.New("is outside the years 0001 to 9999; if it is a number, check input.time_unit")
	errDateOrCount = errors.New(`could be a date or a count since 1970: write it as "2024-01-31", ` +
		`or set input.time_unit to "s" or "ms" to read it as a count, or input.time_format to "%Y%m%d" or "%Y%m%d%H%M%S"`)
)

const nanosPerMilli = 1_000_000

// Reading is a time with all the digits that order events.
type Reading struct {
	// Time is rounded down to the millisecond.
	Time int64
	// Nanos is what that rounding took away, from 0 to 999,999.
	Nanos int32
	// Occurs is Once, unless the time was written as a local time that a change of the clocks
	// repeats or skips.
	Occurs Occurrence
}

// Parse reads a number or a date and time. Anything finer than a millisecond is floored.
func (p Parser) Parse(text []byte) (int64, error) {
	r, err := p.Read(text)
	return r.Time, err
}

// Read is Parse to the nanosecond.
func (p Parser) Read(text []byte) (t Reading, err error) {
	if ms, isDigits := num.ParseDigits(text); isDigits && p.Layout == nil && p.isUsualMilliseconds(ms) {
		return Reading{Time: ms}, nil
	}
	switch {
	case p.Layout != nil:
		t, err = p.parseWithLayout(text)
	case isISO(text):
		t, err = p.parseISO(text)
	default:
		t, err = p.parseNumber(text)
	}
	if err != nil && errors.Is(err, errSyntax) {
		t, err = p.parseWritten(text)
	}
	if err == nil && (t.Time < Min || t.Time > Max) {
		return Reading{}, errRange
	}
	return t, err
}

// isUsualMilliseconds reports whether a whole number is surely a count of milliseconds, and within range.
func (p Parser) isUsualMilliseconds(n int64) bool {
	return (p.Unit == Milliseconds || p.Unit == Auto) && n >= 1e11 && n < 1e13
}

// isISO reports whether a text starts as an ISO 8601 date does.
func isISO(text []byte) bool {
	return len(text) >= len("2006-01-02") && text[4] == '-' && text[7] == '-'
}

// parseNumber reads a count since 1970 in the parser's unit, or a spreadsheet's serial date.
func (p Parser) parseNumber(text []byte) (Reading, error) {
	d, err := num.Parse(text)
	if ms, whole := d.Small(); whole && err == nil && (p.Unit == Milliseconds || p.isUsualMilliseconds(ms)) {
		return Reading{Time: ms}, nil
	}
	if errors.Is(err, num.ErrSyntax) {
		return Reading{}, errSyntax
	}
	if err != nil {
		return Reading{}, err
	}
	if p.Unit == Spreadsheet {
		return p.fromSerial(d)
	}
	auto := p.Unit == Auto
	if auto && spellsDate(text) {
		return Reading{}, errDateOrCount
	}
	// shift is the power of ten that turns the number into milliseconds.
	shift := int32(-6)
	switch {
	case p.Unit == Seconds || auto && d.Below(11):
		shift = 3
	case p.Unit == Milliseconds || auto && d.Below(14):
		shift = 0
	case p.Unit == Microseconds || auto && d.Below(17):
		shift = -3
	}
	t, ok := d.Floor(shift)
	if !ok {
		return Reading{}, errRange
	}
	nanos, _ := d.Shift(shift).Sub(num.Int(t)).Floor(6)
	return Reading{Time: t, Nanos: int32(nanos)}, nil
}

// fromSerial reads a spreadsheet's serial date. A third of a day is written as 0.33333, so the time
// is rounded: to the second, or to the millisecond if it has more than eight decimals.
func (p Parser) fromSerial(days num.Decimal) (Reading, error) {
	const (
		serialOf1970 = 25569
		// Spreadsheets take day 60 for 29 February 1900, which did not exist.
		firstTrueSerial = 61
		pastYear9999    = 3_000_000
	)
	if days.Cmp(num.Int(firstTrueSerial)) < 0 || days.Cmp(num.Int(pastYear9999)) > 0 {
		return Reading{}, errRange
	}
	step := int64(1)
	if coarse := days.Mul(num.Int(1e8)); coarse.Trunc().Cmp(coarse) == 0 {
		step = Second
	}
	halves, _ := days.Mul(num.Int(2 * Day / step)).Floor(0)
	return Reading{Time: (halves+1)/2*step - serialOf1970*Day}.local(p.Zone), nil
}

// spellsDate reports whether a number could also be a date such as 20240131, with or without a
// time.
func spellsDate(text []byte) bool {
	const layout = "20060102150405"
	if len(text) != len("20060102") && len(text) != len(layout) {
		return false
	}
	t, err := time.Parse(layout[:len(text)], string(text))
	return err == nil && t.Year() >= 1900 && t.Year() <= 2100
}

// scanner reads fixed-width fields, and remembers whether one was malformed.
type scanner struct {
	rest      []byte
	malformed bool
}

func (s *scanner) atDigit() bool { return len(s.rest) > 0 && s.rest[0]-'0' <= 9 }

// digits reads a number of exactly width digits.
func (s *scanner) digits(width int) int {
	n := 0
	for range width {
		if !s.atDigit() {
			s.malformed = true
			return 0
		}
		n = n*10 + int(s.rest[0]-'0')
		s.rest = s.rest[1:]
	}
	return n
}

// skip reads c if it comes next, and reports whether it did.
func (s *scanner) skip(c byte) bool {
	if len(s.rest) == 0 || s.rest[0] != c {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

// after reads a separator, and then a number of exactly width digits.
func (s *scanner) after(c byte, width int) int {
	s.malformed = !s.skip(c) || s.malformed
	return s.digits(width)
}

// clock reads hh:mm[:ss[.fraction]] as a time since midnight. exists is false if a part is out of
// range.
func (s *scanner) clock() (t Reading, exists bool) {
	const nanosPerSecond = 1000 * nanosPerMilli
	hour := s.digits(2)
	minute := s.after(':', 2)
	second := 0
	nanos := 0
	if s.skip(':') {
		second = s.digits(2)
		if s.skip('.') {
			nanos = s.digits(1) * (nanosPerSecond / 10)
			for weight := nanosPerSecond / 100; s.atDigit(); weight /= 10 {
				nanos += s.digits(1) * weight
			}
		}
	}
	// A leap second stays in its minute.
	if second == 60 {
		second = 59
		nanos = nanosPerSecond - 1
	}
	t.Time = int64(hour)*Hour + int64(minute)*Minute + int64(second)*Second + int64(nanos/nanosPerMilli)
	t.Nanos = int32(nanos % nanosPerMilli)
	return t, hour < 24 && minute < 60 && second < 60
}

// offset reads Z or ±hh[[:]mm], if one is there.
func (s *scanner) offset() (ms int64, given bool) {
	sign := int64(1)
	switch {
	case s.skip('Z') || s.skip('z'):
		return 0, true
	case s.skip('-'):
		sign = -1
	case !s.skip('+'):
		return 0, false
	}
	hour := s.digits(2)
	minute := 0
	if s.skip(':') || s.atDigit() {
		minute = s.digits(2)
	}
	s.malformed = s.malformed || hour > 23 || minute > 59
	return sign * (int64(hour)*Hour + int64(minute)*Minute), true
}

// parseISO reads RFC 3339, in which the time, its seconds and its offset may be left out.
func (p Parser) parseISO(text []byte) (Reading, error) {
	s := scanner{rest: text}
	year := s.digits(4)
	month := time.Month(s.after('-', 2))
	day := s.after('-', 2)
	var t Reading
	var offset int64
	exists := true
	zoned := false
	if s.skip('T') || s.skip('t') || s.skip(' ') {
		t, exists = s.clock()
		offset, zoned = s.offset()
	}
	if s.malformed || len(s.rest) > 0 {
		return Reading{}, errSyntax
	}
	date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	if !exists || date.Month() != month {
		return Reading{}, errNoSuchTime
	}
	t.Time += date.UnixMilli()
	if zoned {
		return t.earlier(offset), nil
	}
	return t.local(p.Zone), nil
}
