package spec

import (
	"fmt"
	"slices"
	"time"

	"github.com/errata-stream/errata/internal/instant"
)

// Warnings returns, in words, what a valid spec probably does not mean. The time says which
// of a zone's offsets count: those of the year that follows it.
func (s *Spec) Warnings(now time.Time) []string {
	grid := s.Window.localGrid()
	if grid == 0 {
		return nil
	}
	offsets := offsetsInYear(s.Zone, now)
	// The bounds are where the user expects them if the zone would not move them anyway, or if
	// window.offset has put them on local ones.
	if allAligned(offsets, 0, grid) || allAligned(offsets, s.Window.Offset, grid) {
		return nil
	}
	bounds := string(s.Window.Type) + " windows"
	if s.Window.Type == Session {
		bounds = "a session's cut that is a duration"
	}
	return []string{fmt.Sprintf("timezone does not move %s: the bounds are counted from midnight in UTC, not in %s. %s",
		bounds, s.Zone, s.Window.localRemedy(offsets, grid))}
}

// localGrid returns the distance between the times of day at which a reader would expect
// windows to start. It is 0 if the windows follow the zone, or do not start at the same times of day.
func (w Window) localGrid() int64 {
	period := w.Size
	if w.Type == Sliding {
		period = w.Slide
	}
	if period == 0 || instant.Day%period != 0 && period%instant.Day != 0 {
		return 0
	}
	return min(period, instant.Day)
}

// offsetsInYear returns a zone's different offsets from UTC in milliseconds, the current one first.
func offsetsInYear(zone *time.Location, now time.Time) []int64 {
	const weeks = 53
	var offsets []int64
	for week := range weeks {
		_, seconds := now.AddDate(0, 0, 7*week).In(zone).Zone()
		offset := int64(seconds) * instant.Second
		if !slices.Contains(offsets, offset) {
			offsets = append(offsets, offset)
		}
	}
	return offsets
}

// allAligned reports whether bounds that are shifted from UTC's grid lie on the local one at every offset.
func allAligned(offsets []int64, shift, grid int64) bool {
	return !slices.ContainsFunc(offsets, func(offset int64) bool { return (offset+shift)%grid != 0 })
}

// localRemedy says how to get windows with local bounds, given the zone's offsets and the window's localGrid.
func (w Window) localRemedy(offsets []int64, grid int64) string {
	unitOfDays := map[int64]Unit{1: Day, 7: Week, 30: Month, 31: Month, 90: Quarter, 365: Year}
	unit := unitOfDays[w.Size/instant.Day]
	if w.Size%instant.Day != 0 {
		unit = ""
	}
	switch {
	case w.Type == Session && unit != "":
		return fmt.Sprintf("For local midnights, set window.cut to %q", unit)
	case w.Type == Session:
		return `Only a cut that is a calendar unit, such as "day", follows the zone`
	case w.Type == Tumbling && unit != "":
		return fmt.Sprintf(`For local midnights, use the window {"type": "calendar", "unit": %q}`, unit)
	}
	if w.Type == Tumbling && w.Size%instant.Hour == 0 && !allAligned(offsets, -offsets[0], grid) {
		return fmt.Sprintf(`For local bounds, use the window {"type": "calendar", "unit": "hour", "every": %d}`, w.Size/instant.Hour)
	}
	shift := -offsets[0] - instant.Floor(-offsets[0], grid)
	remedy := fmt.Sprintf("For local bounds, set window.offset to %q", instant.FormatDuration(shift))
	if !allAligned(offsets, shift, grid) {
		remedy += ", which is right until the clocks change: only calendar windows follow them"
	}
	return remedy
}
