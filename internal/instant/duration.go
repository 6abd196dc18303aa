package instant

import (
	"errors"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// maxDuration keeps sums of times and durations far from overflow.
const maxDuration = Max - Min

var (
	durationPart = regexp.MustCompile(`^(\d{1,20}(?:\.\d{1,20})?)(ms|s|m|h|d)`)
	unitNames    = []string{"d", "h", "m", "s", "ms"}
	unitLengths  = map[string]int64{"d": Day, "h": Hour, "m": Minute, "s": Second, "ms": 1}
)

// ParseDuration reads text such as "500ms", "1h30m", "7d" or "-5h", as milliseconds.
func ParseDuration(text string) (int64, error) {
	if text == "0" {
		return 0, nil
	}
	rest, negative := strings.CutPrefix(text, "-")
	total := new(big.Rat)
	for {
		part := durationPart.FindStringSubmatch(rest)
		if part == nil {
			return 0, errors.New(`is not a duration such as "500ms", "10s", "1h30m" or "7d"`)
		}
		amount, _ := new(big.Rat).SetString(part[1])
		total.Add(total, amount.Mul(amount, big.NewRat(unitLengths[part[2]], 1)))
		rest = rest[len(part[0]):]
		if rest == "" {
			break
		}
	}
	switch {
	case !total.IsInt():
		return 0, errors.New("is not a whole number of milliseconds")
	case total.Cmp(big.NewRat(maxDuration, 1)) > 0:
		return 0, errors.New("is longer than the limit of 9,999 years")
	case negative:
		return -total.Num().Int64(), nil
	}
	return total.Num().Int64(), nil
}

// ParseRelative reads a time that is given from now: "now", or a duration with a unit, such as "-24h". It reports
// false for any other text, and for more than the 292 years of a time.Duration.
func ParseRelative(text string) (fromNow time.Duration, isRelative bool) {
	if text == "now" {
		return 0, true
	}
	ms, err := ParseDuration(strings.TrimLeft(text, "+ ")) // A URL reads a plus as a space.
	fromNow = time.Duration(ms) * time.Millisecond
	return fromNow, err == nil && text != "0" && fromNow.Milliseconds() == ms
}

// FormatDuration prints ms, which is not negative, as ParseDuration reads it.
func FormatDuration(ms int64) string {
	if ms == 0 {
		return "0s"
	}
	var text []byte
	for _, name := range unitNames {
		if length := unitLengths[name]; ms >= length {
			text = strconv.AppendInt(text, ms/length, 10)
			text = append(text, name...)
			ms %= length
		}
	}
	return string(text)
}
