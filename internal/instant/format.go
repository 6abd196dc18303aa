package instant

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"

	"github.com/errata-stream/errata/internal/fault"
)

// Layout is a checked strftime format.
type Layout struct {
	// source is the format as it was written, and format has its shorthands expanded.
	source string
	format string
	// zoned is whether the format has an offset from UTC.
	zoned bool
	// numeric is whether the format's times could be mistaken for counts since 1970.
	numeric bool
	// dayFirst is whether its dates, which are year, day and month, could be mistaken for ISO
	// dates.
	dayFirst bool
	// errMismatch is the error for a text that does not match.
	errMismatch error
}

var (
	directive   = regexp.MustCompile(`(?s)%(?::z|-?.?)`)
	numericOnly = regexp.MustCompile(`^(%[YymdHMSf]|[.\d])+$`)
	yearThenDay = regexp.MustCompile(`^%Y.%[de]`)
	shorthands  = map[string]string{"%F": "%Y-%m-%d", "%D": "%m/%d/%y", "%T": "%H:%M:%S", "%R": "%H:%M"}
)

// NewLayout checks a format. Its error reads as the rest of a sentence that starts with the format.
func NewLayout(source string) (*Layout, error) {
	var seen string
	var err error
	l := &Layout{source: source, errMismatch: fmt.Errorf("does not match the time_format %s", fault.Quote(source))}
	l.format = directive.ReplaceAllStringFunc(plainSpaces.Replace(source), func(written string) string {
		d := strings.Replace(written, "%-", "%", 1) // Padding is optional anyway.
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
	l.zoned = has("z")
	l.numeric = numericOnly.MatchString(l.format)
	l.dayFirst = yearThenDay.MatchString(l.format)
	return l, nil
}

// String returns the format as it was written, or "" for nil.
func (l *Layout) String() string {
	if l == nil {
		return ""
	}
	return l.source
}

// Matches reports whether a number is a time in the layout, which may be nil.
func (l *Layout) Matches(text []byte) bool {
	if l == nil || !l.numeric {
		return false
	}
	_, err := Parser{Layout: l, Zone: time.UTC}.Parse(text)
	return err == nil
}

// parseWithLayout reads a time by the parser's layout. A text that does not match may still be an
// ISO time or a number, unless the layout could be confused with that form.
func (p Parser) parseWithLayout(text []byte) (Reading, error) {
	l := p.Layout
	source := plainSpaces.Replace(strings.TrimSpace(string(text)))
	t, err := timefmt.Parse(source, l.format)
	if err != nil || t.Year() < 1000 { // The library's %Y would also take "24".
		return p.parseBesideLayout(text)
	}
	// The library carries 30 February over into March. January has every day, so reading the text
	// again as January shows whether that happened.
	if january, err := timefmt.Parse(source+"|1", l.format+"|%m"); err != nil || january.Day() != t.Day() {
		return Reading{}, errNoSuchTime
	}
	r := Reading{Time: t.UnixMilli(), Nanos: int32(t.Nanosecond() % nanosPerMilli)}
	if l.zoned {
		return r, nil
	}
	return r.local(p.Zone), nil
}

// parseBesideLayout reads a text that does not match the parser's layout.
func (p Parser) parseBesideLayout(text []byte) (Reading, error) {
	l := p.Layout
	var r Reading
	err := l.errMismatch
	if isISO(text) && (!l.dayFirst || len(text) > 10 && text[10] == 'T') {
		r, err = p.parseISO(text)
	} else if !l.numeric {
		r, err = p.parseNumber(text)
	}
	if err != nil {
		return Reading{}, l.errMismatch
	}
	return r, nil
}
