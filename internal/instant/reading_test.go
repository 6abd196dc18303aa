package instant_test

import (
	"testing"

	"github.com/errata-stream/errata/internal/instant"
)

func TestEveryFormKeepsItsNanoseconds(t *testing.T) {
	const second = 1706693400000
	for text, want := range map[string]instant.Reading{
		"2024-01-31T09:30:00.123456789Z":     {Time: second + 123, Nanos: 456789},
		"2024-01-31T09:30:00.1234567899999Z": {Time: second + 123, Nanos: 456789},
		"2024-01-31 10:30:00,1234":           {Time: second + 123, Nanos: 400000},
		"Jan 31, 2024 9:30:00.000001 UTC":    {Time: second, Nanos: 1000},
		"1706693400.000123":                  {Time: second, Nanos: 123000},
		"1706693400000.5":                    {Time: second, Nanos: 500000},
		"1706693400000123":                   {Time: second, Nanos: 123000},
		"1706693400000000123":                {Time: second, Nanos: 123},
		"-0.0000001":                         {Time: -1, Nanos: 999900},
		"2025-10-26 02:30":                   {Time: 1761438600000, Occurs: instant.Twice},
		"2025-10-26 03:00":                   {Time: 1761444000000},
		"2025-10-26 02:30 CET":               {Time: 1761442200000},
		"2025-03-30 02:30":                   {Time: 1743298200000, Occurs: instant.Skipped},
	} {
		if got, err := inBerlin(t, instant.Auto).Read([]byte(text)); err != nil || got != want {
			t.Errorf("%s: got %+v, %v; want %+v", text, got, err, want)
		}
	}
	laidOut := inBerlin(t, instant.Auto)
	laidOut.Layout, _ = instant.NewLayout("%d/%m/%Y %T.%f")
	if got, err := laidOut.Read([]byte("31/01/2024 10:30:00.000123")); err != nil || got != (instant.Reading{Time: second, Nanos: 123000}) {
		t.Errorf("with a format: got %+v, %v", got, err)
	}
}
