package window

import (
	"time"

	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/spec"
)

// marks numbers the times at which the units of a calendar start. Mark n is the anchor plus n units, in local
// time. Marks never fall, and two are equal if a clock change skips the unit between them.
//
// When a job takes new zone rules, its final rows keep their bounds. So up to one mark the marks stay as they
// were, and from there they follow the new rules.
type marks struct {
	length unitLength
	// anchor is a local time, given as if in UTC.
	anchor time.Time
	zone   *time.Location
	// earlier is nil, or gives the marks through lastKept.
	earlier  *marks
	lastKept int64
	// known has the marks that were last asked for, since zone arithmetic is slow.
	known [16]mark
}

type mark struct {
	number, time int64
	isSet        bool
}

// unitLength is a unit as milliseconds on the clock, or else as months.
type unitLength struct {
	ms     int64
	months int
}

var unitLengths = map[spec.Unit]unitLength{
	spec.Hour: {ms: instant.Hour}, spec.Day: {ms: instant.Day}, spec.Week: {ms: 7 * instant.Day},
	spec.Month: {months: 1}, spec.Quarter: {months: 3}, spec.Year: {months: 12},
}

// usual returns the unit's mean length in milliseconds.
func (u unitLength) usual() int64 {
	const daysPerCycle, monthsPerCycle = 146_097, 4800
	return u.ms + int64(u.months)*daysPerCycle*instant.Day/monthsPerCycle
}

// following returns the marks that follow another zone's rules after a time.
func (m *marks) following(zone *time.Location, after int64) *marks {
	next := &marks{length: m.length, anchor: m.anchor, zone: zone}
	if after == instant.None {
		return next
	}
	// A window whose new end has passed must not be final before it was.
	lastKept := max(m.last(after), next.last(after))
	return &marks{length: m.length, anchor: m.anchor, zone: zone, earlier: m, lastKept: lastKept}
}

// at returns the time of a mark.
func (m *marks) at(n int64) int64 {
	known := &m.known[uint64(n)%uint64(len(m.known))]
	if known.isSet && known.number == n {
		return known.time
	}
	var t int64
	switch {
	case m.earlier == nil:
		t = m.inZone(n)
	case n <= m.lastKept:
		t = m.earlier.at(n)
	default:
		t = max(m.inZone(n), m.earlier.at(m.lastKept))
	}
	*known = mark{number: n, time: t, isSet: true}
	return t
}

// inZone returns the time of a mark under the zone's rules. A clock change may skip several marks, and those
// are then no later than the first that it does not.
func (m *marks) inZone(n int64) int64 {
	earliest := instant.Never
	for isSkipped := true; isSkipped; n++ {
		local := m.local(n)
		t := instant.FromWall(local, m.zone)
		_, seconds := time.UnixMilli(t).In(m.zone).Zone()
		isSkipped = t+int64(seconds)*instant.Second != local
		earliest = min(earliest, t)
	}
	return earliest
}

// local returns the local time of a mark. A day that its month lacks is the month's last.
func (m *marks) local(n int64) int64 {
	if m.length.months == 0 {
		return m.anchor.UnixMilli() + n*m.length.ms
	}
	year, month, day := m.anchor.Date()
	month += time.Month(int(n) * m.length.months)
	lastDay := time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
	timeOfDay := m.anchor.UnixMilli() - instant.Floor(m.anchor.UnixMilli(), instant.Day)
	return time.Date(year, month, min(day, lastDay), 0, 0, 0, 0, time.UTC).UnixMilli() + timeOfDay
}

// last returns the number of the last mark that is at or before a time.
func (m *marks) last(t int64) int64 {
	const farthest = 1 << 50 // This is far outside the years that can be written, and nothing overflows.
	t = min(max(t, -farthest), farthest)
	usual := m.length.usual()
	n := floorDiv(t-m.anchor.UnixMilli(), usual)
	n += floorDiv(t-m.at(n), usual)
	for m.at(n) > t {
		n--
	}
	for m.at(n+1) <= t {
		n++
	}
	return n
}

func floorDiv(a, b int64) int64 { return instant.Floor(a, b) / b }
