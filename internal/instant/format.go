package instant

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/itchyny/timefmt-go"

	"github.com/errata-stream/errata/internal/fault"
)

// Layout is a checked strftime format.
type Layout struct {
	source    string
	format    string
	zoned     bool
	numeric   bool // its times could be taken for counts
	dayFirst  bool // its dates could be taken for year, month and day
	errDiffer error
}

var (
	directive   = regexp.MustCompile(`(?s)%(?::z|-?.?)`)
	numericOnly = regexp.MustCompile(`^(%[YymdHMSf]|[.\d])+$`)
	yearThenDay = regexp.MustCompile(`^%Y.%[de]`)
	shorthands  = map[string]string{"%F": "%Y-%m-%d", "%D": "%m/%d/%y", "%T": "%H:%M:%S", "%R": "%H:%M"}
)

// NewLayout checks a format. Its error reads as the rest of a sentence that starts with it.
func NewLayout(source string) (*Layout, error) {
	var seen string
	var err error
	l := &Layout{source: source, errDiffer: fmt.Errorf("does not match the time_format %s", fault.Quote(source))}
	l.format = directive.ReplaceAllStringFunc(plainSpaces.Replace(source), func(written string) string {
		d := strings.Replace(written, "%-", "%", 1) // padding is optional anyway
		if long, ok := shorthands[d]; ok {
			d = long
		} else if d != "%:z" && (len(d) != 2 || !strings.ContainsAny(d[1:], "YymbBdeaAHIpMSfz%")) {
			err = fmt.Errorf("has %s, which is not one of %%Y %%y %%m %%b %%B %%d %%e %%a %%A %%H %%I %%p %%M %%S %%f %%z %%F %%D %%T %%R", fault.Quote(written))
		}
		seen += d
		return d
	})
	has := func(letters string) bool { return strings.ContainsAny(seen, letters) }
	switch {
	case err != nil:
		return nil, err
	case !has("Yy") || !has("mbB") || !has("de"):
		return nil, errors.New(`must have a year, a month and a day, as "%d/%m/%Y %H:%M" does`)
	case has("I") != has("p"):
		return nil, errors.New("must have %I and %p together, or %H for hours up to 23")
	case strings.Count(seen, "m") > 1 || strings.Count(seen, "M") > 1:
		return nil, errors.New("has a part twice: %m is the month, and %M the minute")
	}
	l.zoned, l.numeric, l.dayFirst = has("z"), numericOnly.MatchString(l.format), yearThenDay.MatchString(l.format)
	return l, nil
}

// String returns the format as it was written, or "" for nil.
func (l *Layout) String() string {
	if l == nil {
		return ""
	}
	return l.source
}

// parseLaidOut falls back on the forms that need no format, but for those that the
// format could be confused with.
func (p Parser) parseLaidOut(text []byte) (Reading, error) {
	l, source := p.Layout, plainSpaces.Replace(strings.TrimSpace(string(text)))
	t, err := timefmt.Parse(source, l.format)
	if err != nil || t.Year() < 1000 { // %Y would also take "24"
		other, err := Reading{}, l.errDiffer
		if isISO(text) && (!l.dayFirst || len(text) > 10 && text[10] == 'T') {
			other, err = p.parseText(text)
		} else if !l.numeric {
			other, err = p.parseNumber(text)
		}
		if err != nil {
			return Reading{}, l.errDiffer
		}
		return other, nil
	}
	// The library carries 30 February over into March. In January, every day stays.
	if january, err := timefmt.Parse(source+"|1", l.format+"|%m"); err != nil || january.Day() != t.Day() {
		return Reading{}, errNoSuch
	}
	r := Reading{Time: t.UnixMilli(), Nanos: int32(t.Nanosecond() % nanosPerMilli)}
	if l.zoned {
		return r, nil
	}
	return r.local(p.Zone), nil
}
