package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errata-stream/errata/internal/longtest"
)

// calendarChoices pass month ends, leap days and both clock changes.
var calendarChoices = []windowChoice{
	{`"calendar","unit":"month","anchor":"2019-01-31"`, 70 * time.Hour, "Europe/Berlin", "2020-02-29"},
	{`"calendar","unit":"hour","every":6`, 30 * time.Minute, "Europe/Berlin", "2025-03-30"},
	{`"calendar","unit":"month","anchor_field":"k"`, 71 * time.Hour, "America/New_York", "2021-02-28"},
	{`"calendar","unit":"day","timezone_field":"k"`, 2 * time.Hour, "Europe/Berlin", "2021-10-31"},
	{`"calendar","unit":"hour","every":3,"slide":1`, 15 * time.Minute, "Europe/London", "2021-03-28"},
	{`"calendar","unit":"hour"`, 15 * time.Minute, "Europe/London", "2021-10-31"},
	{`"calendar","unit":"day","every":7,"slide":2,"anchor":"2021-01-03T02:30"`, 11 * time.Hour, "Europe/Berlin", "2021-03-28"},
	{`"calendar","unit":"year","anchor":"2016-02-29"`, 36 * 24 * time.Hour, "Pacific/Auckland", "2000-02-29"},
	{`"calendar","unit":"week","every":2,"anchor":"2021-01-03"`, 30 * time.Hour, "Australia/Lord_Howe", "2021-04-04"},
}

// calendarKeys has the values of the field k for the windows that read a calendar from it.
var calendarKeys = map[string][]string{
	"anchor_field":   {`"2020-01-31"`, `"2020-01-31"`, `"2019-06-15T12:00"`, `"2020-02-29"`, `null`},
	"timezone_field": {`"America/Havana"`, `"America/Havana"`, `"Asia/Kathmandu"`, `"Europe/London"`, `null`},
}

// meterWindows alternates between the kinds of window and the calendars.
func meterWindows() (choices []windowChoice) {
	plain := slices.DeleteFunc(slices.Clone(windowChoices), func(w windowChoice) bool { return w.settings == "" })
	for i, calendar := range calendarChoices {
		choices = append(choices, plain[i], calendar)
	}
	return choices
}

// eachMeterHistory has count histories for one input, for its items, and for each kind of join. Most have levels.
func eachMeterHistory(t *testing.T, firstSeed uint64, count int, test func(t *testing.T, h history)) {
	windows := meterWindows()
	kinds := []string{"plain", "each", "inner", "left", "asof"}
	for k, kind := range kinds {
		for i := range count * *scale {
			seed := firstSeed + uint64(i*len(kinds)+k)
			t.Run(fmt.Sprintf("%s-%d", kind, seed), func(t *testing.T) {
				t.Parallel()
				g := newGenerator(seed, sparse)
				g.restates = g.oneIn(3)
				g.meters = !g.oneIn(5)
				w := windows[(i+k*count)%len(windows)]
				join := ""
				switch kind {
				case "each":
					g.itemFields = pick(g, []string{"v"}, []string{"time", "v"}, []string{"k"}, []string{"time", "k", "v"})
				case "inner", "left", "asof":
					g.nameInputs("a", "b")
					join = kind
				}
				g.keys = keysFor(w, g.keys)
				if slices.Contains(g.itemFields, "k") {
					w.settings = strings.ReplaceAll(w.settings, `"k"`, `"_item.k"`)
				}
				test(t, newHistory(t, g, g.spec(w, join), g.mixed))
			})
		}
	}
}

func keysFor(w windowChoice, usual []string) []string {
	for setting, keys := range calendarKeys {
		if strings.Contains(w.settings, setting) {
			return keys
		}
	}
	return usual
}

func TestEngineAgreesWithModelOnMeters(t *testing.T) {
	eachMeterHistory(t, 8_000_000, longtest.Size(4, len(meterWindows())), playOnEngine)
}

func TestServiceAgreesWithModelOnMeters(t *testing.T) {
	eachMeterHistory(t, 9_000_000, longtest.Size(2, 4), playOnService)
}
