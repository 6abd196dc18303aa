package model

import (
	"sort"
	"sync"
	"time"
	_ "time/tzdata" // Some machines have no zones of their own.

	"github.com/errata-stream/errata/internal/conformance/wire"
)

// calendar finds a unit's bounds by searching for where the local date leaves it.
type calendar struct {
	zone  *time.Location
	found []wire.Window
}

// zones caches the results of loadZone.
var zones sync.Map

// loadZone returns nil if no zone has the name.
func loadZone(name string) *time.Location {
	if known, found := zones.Load(name); found {
		return known.(*time.Location)
	}
	zone, _ := time.LoadLocation(name)
	zones.Store(name, zone)
	return zone
}

// units maps each unit to a number that it has all through, and its neighbours do not.
var units = map[string]func(local time.Time) int{
	"day":     func(t time.Time) int { return t.Year()*1000 + t.YearDay() },
	"week":    func(t time.Time) int { year, week := t.ISOWeek(); return year*100 + week },
	"month":   func(t time.Time) int { return t.Year()*100 + int(t.Month()) },
	"quarter": func(t time.Time) int { return t.Year()*10 + int(t.Month()-1)/3 },
	"year":    time.Time.Year,
}

// around returns the bounds of the unit that holds t. A calendar serves one unit.
func (c *calendar) around(unit string, t wire.Time) (start, end wire.Time) {
	for _, w := range c.found {
		if w.Start <= t && t < w.End {
			return w.Start, w.End
		}
	}
	number := func(t wire.Time) int { return units[unit](time.UnixMilli(int64(t)).In(c.zone)) }
	reach := func(direction wire.Time) wire.Time {
		const overAYear = 400 * 24 * 3600 * 1000
		return wire.Time(sort.Search(overAYear, func(d int) bool { return number(t+direction*wire.Time(d)) != number(t) }))
	}
	start = t - reach(-1) + 1
	end = t + reach(1)
	c.found = append(c.found, wire.Window{Start: start, End: end})
	return start, end
}
