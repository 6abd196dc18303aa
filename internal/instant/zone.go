package instant

import (
	"archive/zip"
	_ "embed"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"time"

	"github.com/errata-stream/errata/internal/fault"
)

// zoneData is the IANA time zone database (public domain), as Go ships it in
// lib/time. time.LoadLocation would prefer the host's copy, and results must not
// depend on the host.
//
//go:embed zoneinfo.zip
var zoneData string

var zones = sync.OnceValues(func() (*zip.Reader, error) {
	return zip.NewReader(strings.NewReader(zoneData), int64(len(zoneData)))
})

// Zone returns the IANA time zone of that name.
func Zone(name string) (*time.Location, error) {
	if name == "UTC" {
		return time.UTC, nil
	}
	files, err := zones()
	if err != nil {
		return nil, err
	}
	data, err := fs.ReadFile(files, name)
	if err != nil {
		return nil, fmt.Errorf("%s is not an IANA time zone such as \"Europe/Berlin\"", fault.Quote(name))
	}
	return time.LoadLocationFromTZData(name, data)
}

func offsetAt(t int64, zone *time.Location) int64 {
	_, seconds := time.UnixMilli(t).In(zone).Zone()
	return int64(seconds) * Second
}

// FromWall returns the time at which clocks in zone show wall, itself given as
// if in UTC. A reading that occurs twice is the earlier one; one that a clock
// change skips is taken at the offset from before the change.
func FromWall(wall int64, zone *time.Location) int64 {
	if zone == time.UTC {
		return wall
	}
	before, after := offsetAt(wall-Day, zone), offsetAt(wall+Day, zone)
	if before != after && offsetAt(wall-before, zone) != before && offsetAt(wall-after, zone) == after {
		return wall - after
	}
	return wall - before
}
