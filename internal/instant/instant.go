// Package instant reads and prints times and durations. Both are int64 milliseconds, and times
// count from the Unix epoch.
package instant

import (
	"math"
	"time"
)

const (
	// None stands for no time at all, and is before every time.
	None int64 = math.MinInt64
	// Never is after every time.
	Never int64 = math.MaxInt64

	// Min and Max bound the times that are read: years 0001 to 9999.
	Min int64 = -62135596800000
	Max int64 = 253402300799999
)

// These are lengths of time, in milliseconds.
const (
	Second int64 = 1000
	Minute       = 60 * Second
	Hour         = 60 * Minute
	Day          = 24 * Hour
)

// Append appends t as RFC 3339 in UTC with three decimals.
func Append(dst []byte, t int64) []byte {
	// Go's own layout for whole seconds has a fast path that a custom one lacks.
	at := time.UnixMilli(t).UTC()
	dst = at.AppendFormat(dst, time.RFC3339)
	ms := at.Nanosecond() / 1e6
	return append(dst[:len(dst)-1], '.', byte('0'+ms/100), byte('0'+ms/10%10), byte('0'+ms%10), 'Z')
}

// AppendIn is Append for the clocks of a zone. It keeps to UTC where RFC 3339 cannot write the local time: in
// a year that has not four digits, or with an offset that is not whole minutes.
func AppendIn(dst []byte, t int64, zone *time.Location) []byte {
	local := time.UnixMilli(t).In(zone)
	if _, seconds := local.Zone(); seconds == 0 || seconds%60 != 0 || local.Year() < 1 || local.Year() > 9999 {
		return Append(dst, t)
	}
	return local.AppendFormat(dst, "2006-01-02T15:04:05.000-07:00")
}

// Format returns what Append appends.
func Format(t int64) string { return string(Append(nil, t)) }

// AppendJSON appends t as a JSON string, or null for None.
func AppendJSON(dst []byte, t int64) []byte {
	if t == None {
		return append(dst, "null"...)
	}
	dst = append(dst, '"')
	dst = Append(dst, t)
	return append(dst, '"')
}

// Floor returns the greatest multiple of step that is at most t.
func Floor(t, step int64) int64 {
	rest := t % step
	if rest < 0 {
		rest += step
	}
	return t - rest
}
