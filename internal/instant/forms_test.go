package instant_test

import (
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/zone"
)

const morning = "2024-01-31T08:30:00.000Z" // 09:30 in Berlin

// written has the time of each text, or a part of its error.
var written = map[string]string{
	"2024-01-31 09:30:00.000001+01": morning, "2024-01-31 09:23:28+00:53:28": morning, "Wed Jan 31 09:30:00 2024 CET": morning,
	"2024-01-31 09:30:00,000": morning, "Wed Jan 31 09:30:00 2024": morning, "2024-01-31 08:30:00 UTC": morning,
	"2024-01-31 03:30:00 -0500 EST": morning, "Wed Jan 31 2024 14:00:00 GMT+0530 (India Standard Time)": morning,
	"Wed, 31 Jan 2024 08:30:00 GMT": morning, "1/31/2024, 9:30:00\u202fAM": morning, "2024-01-31T09:30+01:00[Europe/Berlin]": morning,
	"31/01/2024 09:30": morning, "31.1.2024, 09:30:00": morning, "2024/1/31 9:30": morning, "2024-01-31 9:30:00": morning,
	"31-Jan-2024 09:30": morning, "January 31, 2024 at 9:30 am": morning, "20240131T083000Z": morning, " 2024-01-31 09:30 ": morning,
	"1/31/2024 12:05 AM": "2024-01-30T23:05:00.000Z", "1/31/2024 12:05 PM": "2024-01-31T11:05:00.000Z",
	"01.02.2024": "2024-01-31T23:00:00.000Z", "02/02/2024": "2024-02-01T23:00:00.000Z",
	"2025-10-26 02:30:00 CET": "2025-10-26T01:30:00.000Z", "2025-10-26 02:30:00 CEST": "2025-10-26T00:30:00.000Z",
	"01/02/2024": "month first: set the input's time_format", "1-2-2024 09:30": "month first", "31/01/24": "time_format",
	"2024-01-31 09:30 CST": "abbreviation", "30.02.2024": "exists", "13/13/2024": "exists", "1/31/2024 13:00 PM": "exists",
	"31 Foo 2024": "is not a time", "2024-01-31 09:30 BC": "is not a time",
}

func inBerlin(t testing.TB, unit instant.Unit) instant.Parser {
	berlin, err := zone.Embedded().Find("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	return instant.Parser{Unit: unit, Zone: berlin.Location}
}

func expectTime(t *testing.T, p instant.Parser, text, want string) {
	t.Helper()
	if ms, err := p.Parse([]byte(text)); err == nil && instant.Format(ms) != want || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%q: got %s, %v, want %s", text, instant.Format(ms), err, want)
	}
}

func TestWrittenForms(t *testing.T) {
	for text, want := range written {
		expectTime(t, inBerlin(t, instant.Auto), text, want)
	}
	for text, want := range map[string]string{
		"45322.395833": morning, "45322.3958333333": morning, "45322.3958391204": "2024-01-31T08:30:00.500Z",
		"45322": "2024-01-30T23:00:00.000Z", "0.5": "outside", "1706689800": "outside",
	} {
		expectTime(t, inBerlin(t, instant.Spreadsheet), text, want)
	}
}

var laidOut = [][3]string{
	{"%d/%m/%y %R", "31/1/24 9:30", morning},
	{"%m/%d/%Y", "01/02/2024", "2024-01-01T23:00:00.000Z"},
	{"%d/%m/%Y", "01/02/2024", "2024-01-31T23:00:00.000Z"},
	{"%d/%b/%Y:%T %z", "31/Jan/2024:03:30:00 -0500", morning},
	{"%-d %B %Y %I:%M %p", "31 January 2024 9:30 AM", morning},
	{"%Y%m%d%H%M", "202401310930", morning},
	{"%d/%m/%Y", morning, morning},
	{"%d/%m/%Y", "1706689800", morning},
	{"%d/%m/%Y", "01/31/2024", "does not match"},
	{"%d/%m/%Y", "01/02/24", "does not match"},
	{"%d/%m/%Y", "30/02/2024", "exists"},
	{"%Y%m%d", "20241301", "does not match"},
	{"%Y-%d-%m", "2024-01-31", "does not match"},
}

func TestLayouts(t *testing.T) {
	for _, tc := range laidOut {
		p := inBerlin(t, instant.Auto)
		var err error
		p.Layout, err = instant.NewLayout(tc[0])
		if err != nil {
			t.Fatal(err)
		}
		expectTime(t, p, tc[1], tc[2])
	}
	for _, format := range []string{"dd/MM/yyyy", "%H:%M", "%F %Z", "%F %I:%M", "%F %", "%F %H:%m", "%d/%M/%Y"} {
		if _, err := instant.NewLayout(format); err == nil {
			t.Errorf("%q was taken as a format", format)
		}
	}
}

// What is read must be in range, and read the same when it is printed.
func FuzzTimes(f *testing.F) {
	for text := range written {
		f.Add("", text)
	}
	for _, tc := range append(laidOut, [3]string{"", "45322.5"}, [3]string{"", "-1.5e12"}) {
		f.Add(tc[0], tc[1])
	}
	auto, serial := inBerlin(f, instant.Auto), inBerlin(f, instant.Spreadsheet)
	f.Fuzz(func(t *testing.T, format, text string) {
		for _, p := range []instant.Parser{auto, serial} {
			p.Layout, _ = instant.NewLayout(format)
			if ms, err := p.Parse([]byte(text)); err == nil {
				expectTime(t, auto, instant.Format(ms), instant.Format(ms))
			}
		}
	})
}

func FuzzDurations(f *testing.F) {
	for _, seed := range []string{"0", "1h30m", "-1.5d", "0.5ms", "4000000d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if ms, err := instant.ParseDuration(text); err == nil {
			ms = max(ms, -ms)
			if again, err := instant.ParseDuration(instant.FormatDuration(ms)); err != nil || again != ms {
				t.Fatalf("%d ms reads again as %d, %v", ms, again, err)
			}
		}
	})
}
