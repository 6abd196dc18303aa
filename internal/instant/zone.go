package instant

import "time"

// Occurrence says how often the clocks of a zone show a local time.
type Occurrence uint8

// These are the occurrences.
const (
	Once Occurrence = iota
	// Twice is for a time that the clocks are put back over.
	Twice
	// Skipped is for a time that the clocks are put forward over.
	Skipped
)

func offsetAt(t int64, zone *time.Location) int64 {
	_, seconds := time.UnixMilli(t).In(zone).Zone()
	return int64(seconds) * Second
}

// FromWall returns the time at which clocks in zone show wall, itself given as
// if in UTC. A reading that occurs twice is the earlier one; one that a clock
// change skips is taken at the offset from before the change.
func FromWall(wall int64, zone *time.Location) int64 {
	return Reading{Time: wall}.local(zone).Time
}

// local is FromWall for a Reading. It also sets Occurs.
func (r Reading) local(zone *time.Location) Reading {
	if zone == time.UTC {
		return r
	}
	offset := offsetAt(r.Time-Day, zone)
	after := offsetAt(r.Time+Day, zone)
	if offset != after {
		shownBefore := offsetAt(r.Time-offset, zone) == offset
		shownAfter := offsetAt(r.Time-after, zone) == after
		switch {
		case shownBefore && shownAfter:
			r.Occurs = Twice
		case shownAfter:
			offset = after
		case !shownBefore:
			r.Occurs = Skipped
		}
	}
	return r.earlier(offset)
}

// earlier moves the reading back by some milliseconds.
func (r Reading) earlier(by int64) Reading {
	r.Time -= by
	return r
}
