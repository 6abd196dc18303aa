package spec_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestTimezoneWarnsOnlyOfBoundsThatAreNotLocal(t *testing.T) {
	winter := time.Date(2025, time.January, 15, 0, 0, 0, 0, time.UTC)
	for _, tc := range []struct{ zone, window, remedy string }{
		{"Europe/Berlin", `"tumbling","size":"1d"`, `{"type": "calendar", "unit": "day"}`},
		{"Europe/London", `"tumbling","size":"24h"`, `{"type": "calendar", "unit": "day"}`},
		{"Europe/Berlin", `"tumbling","size":"1d","offset":"23h"`, `"unit": "day"}`},
		{"America/New_York", `"tumbling","size":"7d"`, `"unit": "week"}`},
		{"Europe/Berlin", `"tumbling","size":"6h"`, `"unit": "hour", "every": 6}`},
		{"Asia/Kolkata", `"tumbling","size":"1h"`, `set window.offset to "30m"`},
		{"America/Lima", `"sliding","size":"7d","slide":"1d"`, `set window.offset to "5h"`},
		{"Asia/Tokyo", `"cumulating","size":"1d","step":"1h"`, `set window.offset to "15h"`},
		{"Europe/Berlin", `"session","gap":"1m","cut":"1d"`, `set window.cut to "day"`},
		{"Europe/Berlin", `"session","gap":"1m","cut":"12h"`, `such as "day", follows the zone`},

		{"UTC", `"tumbling","size":"1d","offset":"9h"`, ""},
		{"Africa/Abidjan", `"tumbling","size":"1d"`, ""},
		{"Europe/Berlin", `"tumbling","size":"1h"`, ""},
		{"Asia/Kolkata", `"tumbling","size":"15m"`, ""},
		{"Europe/Berlin", `"tumbling","size":"7m"`, ""},
		{"Europe/Berlin", `"sliding","size":"1d","slide":"1h"`, ""},
		{"Asia/Tokyo", `"tumbling","size":"1d","offset":"15h"`, ""},
		{"Asia/Tokyo", `"tumbling","size":"1d","offset":"-9h"`, ""},
		{"Europe/Berlin", `"calendar","unit":"day"`, ""},
		{"Europe/Berlin", `"session","gap":"1d"`, ""},
		{"Europe/Berlin", `"session","gap":"1m","cut":"day"`, ""},
	} {
		settings := fmt.Sprintf(`"timezone":%q,"window":{"type":%s}`, tc.zone, tc.window)
		got := strings.Join(parseSettings(t, settings).Warnings(winter), "\n")
		if (got == "") != (tc.remedy == "") || !strings.HasSuffix(got, tc.remedy) {
			t.Errorf("%s gives the warning %q, want one that ends with %q", settings, got, tc.remedy)
		}
	}
	if got := parseSettings(t, `"timezone":"Europe/Berlin"`).Warnings(winter); got != nil {
		t.Errorf("a job with no window has the warnings %q", got)
	}
}
