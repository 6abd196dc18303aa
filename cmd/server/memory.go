package main

import (
	"cmp"
	"errors"
	"math"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
)

// byteSize is a flag's number of bytes, which may be written with a unit.
type byteSize int64

func (s *byteSize) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	if err != nil || size == 0 || size > math.MaxInt64 {
		return errors.New("must be a size above zero, such as 1048576, 512MiB or 2GB")
	}
	*s = byteSize(size)
	return nil
}

// usableMemory returns the least of the limits on the process.
func usableMemory() int64 {
	usable := min(uint64(debug.SetMemoryLimit(-1)), resourceLimit())
	for _, source := range [...]memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		if limit, err := source(); err == nil {
			usable = min(usable, limit)
		}
	}
	return int64(usable)
}

// tuneMemory sets the runtime up, and returns the limit on the jobs' state: the one given, or for 0 the default.
// The collector works harder as the process nears what it may use, unless GOMEMLIMIT says when.
func tuneMemory(given byteSize) byteSize {
	usable := usableMemory()
	if debug.SetMemoryLimit(-1) == math.MaxInt64 {
		debug.SetMemoryLimit(usable / 10 * 9)
	}
	limit := cmp.Or(given, byteSize(usable/2))
	paceCollector(int64(limit))
	return limit
}
