package expr

import (
	"errors"
	"maps"
	"math/bits"
	"slices"

	"github.com/errata-stream/errata/internal/num"
)

// An evaluation has two limits, and neither reads a clock.
//
// Steps count the items and the text that it visits or copies. Stored results depend on
// where that count runs out, so what costs a step must never change.
//
// Work counts what a step leaves out, such as the width of a number or the size of a
// pattern. Its unit is about a nanosecond. Work is charged before it is done.
const (
	maxSteps     = 1_000_000
	bytesPerStep = 16
	maxWork      = 200_000_000
)

var (
	errSteps = errors.New("it takes more than the limit of 1,000,000 steps")
	errWork  = errors.New("it takes more than the limit of work for one evaluation: use shorter texts, lists or numbers, or a simpler pattern")
)

// Limits says which limits an evaluation has.
type Limits uint8

const (
	// Strict limits both steps and work. It is for new input.
	Strict Limits = iota
	// StepsOnly does not limit work. It is for stored events, which may have been
	// accepted with no limit on work and must give what they gave then.
	StepsOnly
)

// Meter sets the limits of evaluations and adds up what they use, also when they fail.
// Each evaluation has the whole of its limits. A Meter is for one goroutine.
type Meter struct {
	Limits Limits
	Steps  int64
	// Work is counted in units of about a nanosecond, apart from the steps.
	Work int64
}

// These are the prices of work. BenchmarkWorstCases shows how long reaching the limit takes at
// each.
const (
	// nodeWork is for evaluating one operator, name or call.
	nodeWork = 10
	// decodeWork is for decoding one value or name within a field.
	decodeWork = 200
	// encodeWork is for encoding one value.
	encodeWork = 50
	// runeWork is for each byte of a text that is handled character by character.
	runeWork = 10
	// timeWork is for each byte of a time that is read, or of its layout.
	timeWork = 60
	// durationWork is for each byte of a duration.
	durationWork = 800
	// sqrtWork is for one square root, beside a charge for its digits.
	sqrtWork = 20_000
)

// spendSteps counts steps, and aborts the evaluation if they pass the limit.
func (f *frame) spendSteps(steps int) {
	f.steps += int64(steps)
	if f.steps > maxSteps {
		panic(abort{errSteps})
	}
}

// chargeWork counts the work of doing something count times, and aborts the evaluation if that
// passes the limit.
func (f *frame) chargeWork(count, price int) {
	f.work += int64(count) * int64(price)
	if f.work > maxWork && f.limits == Strict {
		panic(abort{errWork})
	}
}

// meterText spends the steps for a text that is read or made, checks its size, and returns it.
func (f *frame) meterText(s string) string {
	f.spendSteps(len(s) / bytesPerStep)
	if len(s) > maxValueBytes {
		panic(abort{errTooLarge})
	}
	return s
}

// meterList spends the steps for a list that is read or made, and returns it.
func (f *frame) meterList(v Value) List {
	f.spendSteps(len(toList(v)))
	return toList(v)
}

// chargeSearch charges for finding part in text. At worst, nearly all of a long part is
// compared at each place where it could start.
func (f *frame) chargeSearch(text, part string) {
	const bytesPerCompare = 32
	f.chargeWork(max(len(text)-len(part)+1, 0), 4+len(part)/bytesPerCompare)
}

// chargeKeys charges for going over a map's keys a number of times.
func (f *frame) chargeKeys(fields Map, times int) {
	const keyWork = 30
	size := 0
	for name := range fields {
		size += len(name)
	}
	f.chargeWork(times, len(fields)*keyWork+size/bytesPerStep)
}

func (f *frame) sortedKeys(fields Map) []string {
	f.chargeKeys(fields, 2+bits.Len(uint(len(fields))))
	return slices.Sorted(maps.Keys(fields))
}

const (
	// wordDigits is the width of the numbers that are computed in machine words.
	wordDigits = 19
	// ordinaryDigits is the width of a product of two quotients, with some room. Up to it
	// the price is so low that the steps run out before the work does.
	ordinaryDigits = 80
)

// chargeDigits charges for one operation on numbers of some width.
func (f *frame) chargeDigits(digits int) {
	switch {
	case digits <= wordDigits:
	case digits <= ordinaryDigits:
		f.chargeWork(1, 60)
	default:
		f.chargeWork(digits, 16+digits/100)
	}
}

// chargeRounding charges for cutting a number at its point.
func (f *frame) chargeRounding(d num.Decimal) {
	f.chargeDigits(num.Span(d, num.Int(1)))
}

// compareNumbers charges for comparing two numbers, and compares them.
func (f *frame) compareNumbers(a, b num.Decimal) int {
	f.chargeWork(1, nodeWork)
	f.chargeDigits(max(a.Digits(), b.Digits()))
	return a.Cmp(b)
}
