package read

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/writer"
)

const (
	maxKeptListings = 8
	maxWatches      = 16
)

// listings keeps the listings that are being paged through. Without its listing, a page of a
// version that has passed would be rebuilt from the journal.
type listings struct {
	mu sync.Mutex
	// kept is in the order of their last use.
	kept []*Listing
	// expiry drops them all once none is used.
	expiry *time.Timer
}

func (c *listings) find(filter row.Filter, version *uint64) *Listing {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range c.kept {
		if version != nil && l.Version == *version && l.filter == filter {
			return l
		}
	}
	return nil
}

func (c *listings) keep(l *Listing) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.kept = slices.DeleteFunc(c.kept, func(other *Listing) bool { return other.Version == l.Version && other.filter == l.filter })
	if len(c.kept) == maxKeptListings {
		c.kept = slices.Delete(c.kept, 0, 1)
	}
	c.kept = append(c.kept, l)
	postpone(&c.expiry, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.kept = nil
	})
}

// postpone has a timer, which may be nil, run expire after cacheTime and no sooner.
func postpone(timer **time.Timer, expire func()) {
	if *timer != nil {
		(*timer).Stop()
	}
	*timer = time.AfterFunc(cacheTime, expire)
}

// watches has the job's engine watch the versions that listings are reading, which costs it a copy
// of each row that changes. It ends a watch that has not been used for cacheTime. It is used only
// within Inspect, and so on one goroutine.
type watches struct {
	job writer.Era
	// used is in the order of their times.
	used   []watch
	expiry *time.Timer
}

type watch struct {
	version uint64
	usedAt  time.Time
}

// add watches an engine's current version.
func (w *watches) add(e *engine.Engine) {
	e.Watch()
	w.use(e.Status().Version)
	w.expire(e)
}

// use notes that a version, which is watched, has been read.
func (w *watches) use(version uint64) {
	w.used = slices.DeleteFunc(w.used, func(other watch) bool { return other.version == version })
	w.used = append(w.used, watch{version: version, usedAt: time.Now()})
	postpone(&w.expiry, func() {
		// A job that is out of service has no engine, and so no watches.
		_ = w.job.Inspect(context.Background(), func(e *engine.Engine, _ journal.View) error {
			w.expire(e)
			return nil
		})
	})
}

func (w *watches) expire(e *engine.Engine) {
	for len(w.used) > maxWatches || len(w.used) > 0 && time.Since(w.used[0].usedAt) >= cacheTime {
		e.Unwatch(w.used[0].version)
		w.used = slices.Delete(w.used, 0, 1)
	}
}
