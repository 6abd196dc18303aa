package client

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Time is a time that prints as the server's do, in UTC. The zero value is a valid time,
// so one that may be absent is a pointer.
type Time struct{ time.Time }

// String returns RFC 3339 with three decimals.
func (t Time) String() string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// MarshalJSON quotes what String returns.
func (t Time) MarshalJSON() ([]byte, error) { return []byte(`"` + t.String() + `"`), nil }

// UnmarshalJSON also takes the years before 0 and after 9999, where a window may reach.
func (t *Time) UnmarshalJSON(text []byte) error {
	if t.Time.UnmarshalJSON(text) == nil {
		return nil
	}
	var s string
	if json.Unmarshal(text, &s) == nil && s != "" {
		digits, rest, _ := strings.Cut(s[1:], "-")
		year, yearErr := strconv.Atoi(s[:1] + digits)
		const leapYear = 2000
		if day, err := time.Parse(time.RFC3339, strconv.Itoa(leapYear)+"-"+rest); err == nil && yearErr == nil {
			t.Time = day.AddDate(year-leapYear, 0, 0)
			return nil
		}
	}
	return fmt.Errorf("%s is not a time", text)
}
