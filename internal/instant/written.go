package instant

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// These match the forms in which programs write a time for people to read.
var (
	plainSpaces = strings.NewReplacer("\u00a0", " ", "\u202f", " ")
	weekday     = regexp.MustCompile(`^(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +`)
	// ctime matches the form that has the year after the time of day.
	ctime = regexp.MustCompile(`^([A-Za-z]{3} +\d\d?|\d\d? [A-Za-z]{3}) ([\d:.]+(?: [A-Z]+)?) (\d{4})( \S+)?$`)

	yearFirst  = regexp.MustCompile(`^(\d{4})[-/.](\d\d?)[-/.](\d\d?)`)
	yearLast   = regexp.MustCompile(`^(\d\d?)([-/.])(\d\d?)[-/.](\d{4})`)
	dayAndName = regexp.MustCompile(`^(\d\d?)\.?[- ]([A-Za-z]{3,9})\.?[- ](\d{4})`)
	nameAndDay = regexp.MustCompile(`^([A-Za-z]{3,9})\.? +(\d\d?),? (\d{4})`)
	compact    = regexp.MustCompile(`^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)`)

	// clockAndZone captures the hour (1), minute (2), second (3), fraction (4) and half of the day
	// (5). Then it captures an offset's sign (6) and parts (7 to 9), a name for UTC (10), or a
	// zone's abbreviation (11).
	clockAndZone = regexp.MustCompile(`^(?:T|,? +| at )(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?: ?([AaPp])[Mm])?` +
		`(?: ?(?:GMT|UTC)?([-+])(\d\d?)(?::?(\d\d)(?::(\d\d))?)?(?: \(.*\)|\[.*\]| [A-Z]{3,5})?| ?(Z|UTC|GMT)| ([A-Z]{3,5}))?$`)
)

var (
	errDayOrMonth = errors.New(`could have the day or the month first: set the input's time_format, such as "%d/%m/%Y %H:%M" or "%m/%d/%Y"`)
	errZone       = errors.New("has a zone's abbreviation, which may stand for several: write its offset, or set the job's timezone to that zone")
)

func atoi(digits string) int {
	n, _ := strconv.Atoi(digits) // A part that is left out gives 0.
	return n
}

// monthNamed returns the month whose English name starts with name, or 0.
func monthNamed(name string) int {
	for m := time.January; m <= time.December; m++ {
		if strings.HasPrefix(strings.ToLower(m.String()), strings.ToLower(name)) {
			return int(m)
		}
	}
	return 0
}

// cutDate reads the date that text starts with. It returns an error if the date could mean two
// days.
func cutDate(text string) (year, month, day int, rest string, err error) {
	if m := yearFirst.FindStringSubmatch(text); m != nil {
		return atoi(m[1]), atoi(m[2]), atoi(m[3]), text[len(m[0]):], nil
	}
	if m := dayAndName.FindStringSubmatch(text); m != nil && monthNamed(m[2]) > 0 {
		return atoi(m[3]), monthNamed(m[2]), atoi(m[1]), text[len(m[0]):], nil
	}
	if m := nameAndDay.FindStringSubmatch(text); m != nil && monthNamed(m[1]) > 0 {
		return atoi(m[3]), monthNamed(m[1]), atoi(m[2]), text[len(m[0]):], nil
	}
	m := yearLast.FindStringSubmatch(text)
	if m == nil {
		return 0, 0, 0, "", errSyntax
	}
	year, month, day = atoi(m[4]), atoi(m[3]), atoi(m[1])
	switch {
	case m[2] == ".":
	// With points, the day is always first.
	case month > 12:
		month, day = day, month
	case day <= 12 && day != month:
		err = errDayOrMonth
	}
	return year, month, day, text[len(m[0]):], err
}

// parseWritten reads a time in one of the forms that are meant for people.
func (p Parser) parseWritten(raw []byte) (Reading, error) {
	const longest = 128
	if len(raw) > longest {
		return Reading{}, errSyntax
	}
	text := plainSpaces.Replace(strings.TrimSpace(string(raw)))
	text = weekday.ReplaceAllString(text, "")
	text = ctime.ReplaceAllString(text, "$1 $3 $2$4")
	text = compact.ReplaceAllString(text, "$1-$2-${3}T$4:$5:$6")
	year, month, day, rest, err := cutDate(text)
	if err != nil {
		return Reading{}, err
	}
	m := clockAndZone.FindStringSubmatch(cmp.Or(rest, " 0:00"))
	if m == nil {
		return Reading{}, errSyntax
	}
	hour := atoi(m[1])
	half := strings.ToLower(m[5])
	sign := m[6]
	utc := m[10]
	abbreviation := m[11]
	if half != "" && (hour < 1 || hour > 12) || atoi(m[7]) > 23 || atoi(m[8]) > 59 || atoi(m[9]) > 59 {
		return Reading{}, errNoSuchTime
	}
	switch half {
	case "a":
		hour %= 12
	case "p":
		hour = hour%12 + 12
	}
	wall, err := p.parseISO(fmt.Appendf(nil, "%04d-%02d-%02dT%02d:%s:%02d.%s0Z", year, month, day, hour, m[2], atoi(m[3]), m[4]))
	offset := int64(atoi(m[7]))*Hour + int64(atoi(m[8]))*Minute + int64(atoi(m[9]))*Second
	switch {
	case err != nil:
		return Reading{}, err
	case sign == "-":
		return wall.earlier(-offset), nil
	case sign == "+" || utc != "":
		return wall.earlier(offset), nil
	case abbreviation == "":
		return wall.local(p.Zone), nil
	}
	// An abbreviation is accepted only if the parser's zone uses it within a day of that time.
	for _, near := range [...]int64{wall.Time - Day, wall.Time + Day} {
		if name, seconds := time.UnixMilli(near).In(p.Zone).Zone(); name == abbreviation {
			return wall.earlier(int64(seconds) * Second), nil
		}
	}
	return Reading{}, errZone
}
