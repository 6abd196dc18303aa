package writer

import (
	"math"
	"sync"
	"sync/atomic"
)

// Pins are the claims that readers have on a job's history. Retention expires rows and versions
// whatever the pins say, but it frees no bytes that are pinned. The zero value has no pins.
//
// A checkpoint that is in flight may not have seen a new pin. After Writer.Sync, none is.
type Pins struct {
	mu  sync.Mutex
	all map[*Pin]struct{}
}

// Pin keeps the journal and the changelog after a version on disk, until it is released.
type Pin struct {
	set     *Pins
	version atomic.Uint64
	rows    bool // It also keeps expired rows and their members.
}

// Add returns a pin on all of the journal that is left.
func (s *Pins) Add() *Pin { return s.add(&Pin{set: s}) }

// AddWithRows returns a pin that keeps retention from freeing anything at all.
func (s *Pins) AddWithRows() *Pin { return s.add(&Pin{set: s, rows: true}) }

func (s *Pins) add(p *Pin) *Pin {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all == nil {
		s.all = map[*Pin]struct{}{}
	}
	s.all[p] = struct{}{}
	return p
}

// Lowest returns the version after which the journal is pinned, which is the highest number if
// nothing is. It also reports whether rows are pinned.
func (s *Pins) Lowest() (version uint64, rows bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	version = math.MaxUint64
	for p := range s.all {
		version = min(version, p.version.Load())
		rows = rows || p.rows
	}
	return version, rows
}

// MoveTo lets go of the history up to a version.
func (p *Pin) MoveTo(version uint64) { p.version.Store(version) }

// Release removes the pin. It may be called again.
func (p *Pin) Release() {
	p.set.mu.Lock()
	defer p.set.mu.Unlock()
	delete(p.set.all, p)
}
