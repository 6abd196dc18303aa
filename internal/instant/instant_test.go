package instant_test

import (
	"testing"

	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/zone"
)

func TestParse(t *testing.T) {
	berlin, err := zone.Embedded().Find("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	const refused, lowest, highest = "", "1973-03-03T09:46:40.000Z", "5138-11-16T09:46:39.999Z"
	for unit, cases := range map[instant.Unit]map[string]string{
		instant.Auto: {
			"99999999999.999": highest, "100000000000": lowest, "99999999999999": highest, "1e14": lowest,
			"99999999999999999": highest, "1e17": lowest, "-0.0001": "1969-12-31T23:59:59.999Z",
			"18991231": "1970-08-08T19:20:31.000Z", "19000101": refused, "21001231": refused, "20240131093000": refused,
			"0001-01-01T00:00:00Z": "0001-01-01T00:00:00.000Z", "0001-01-01T00:00:00+00:01": refused,
			"9999-12-31T23:59:59.9999Z": "9999-12-31T23:59:59.999Z", "9999-12-31T23:59:59-00:01": refused,
			"2024-02-29": "2024-02-28T23:00:00.000Z", "2023-02-29": refused, "2024-13-01": refused, "2024-01-00": refused,
			"2024-07-01 09:30": "2024-07-01T07:30:00.000Z", "2024-07-01T09:30:00.5-0230": "2024-07-01T12:00:00.500Z",
			"2016-12-31T23:59:60Z": "2016-12-31T23:59:59.999Z", "2024-01-01T24:00Z": refused, "2024-01-01T00:00Zx": refused,
			"2025-03-30T01:59": "2025-03-30T00:59:00.000Z", "2025-03-30T02:30": "2025-03-30T01:30:00.000Z",
			"2025-03-30T03:00": "2025-03-30T01:00:00.000Z", "2025-10-26T02:30": "2025-10-26T00:30:00.000Z",
			"2025-10-26T03:00": "2025-10-26T02:00:00.000Z", "": refused, "1e300": refused,
		},
		instant.Seconds:      {"253402300799": "9999-12-31T23:59:59.000Z", "253402300800": refused},
		instant.Milliseconds: {"20240131": "1970-01-01T05:37:20.131Z"},
		instant.Microseconds: {"1999": "1970-01-01T00:00:00.001Z"},
		instant.Nanoseconds:  {"-1": "1969-12-31T23:59:59.999Z"},
	} {
		for text, want := range cases {
			got := refused
			if ms, err := (instant.Parser{Unit: unit, Zone: berlin.Location}).Parse([]byte(text)); err == nil {
				got = instant.Format(ms)
			}
			if got != want {
				t.Errorf("%q in %s: got %q, want %q", text, unit, got, want)
			}
		}
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]string{"0": "0s", "500ms": "500ms", "90m": "1h30m", "1.5d": "1d12h", "1m1ms": "1m1ms"} {
		if ms, err := instant.ParseDuration(text); err != nil || instant.FormatDuration(ms) != want {
			t.Errorf("%q: got %d ms, %v, want %s", text, ms, err, want)
		}
	}
	for _, text := range []string{"", "-", "10", "1w", "0.5ms", "1h 30m", "4000000d"} {
		if ms, err := instant.ParseDuration(text); err == nil {
			t.Errorf("%q was read as %d ms", text, ms)
		}
	}
}
