package read

import (
	"sync"
	"sync/atomic"
)

// Audience is the readers that follow a job's changelog. It exists for the job's metrics.
type Audience struct {
	mu  sync.Mutex
	all map[*Subscription]struct{}
}

// Subscription is one reader in an Audience.
type Subscription struct {
	audience  *Audience
	delivered atomic.Uint64
}

// Subscribe counts a reader until it calls Close.
func (a *Audience) Subscribe() *Subscription {
	s := &Subscription{audience: a}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.all == nil {
		a.all = map[*Subscription]struct{}{}
	}
	a.all[s] = struct{}{}
	return s
}

// Measure returns how many readers there are, and how many commits the slowest is behind a version.
func (a *Audience) Measure(version uint64) (subscribers int, lag uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for s := range a.all {
		lag = max(lag, version-min(version, s.delivered.Load()))
	}
	return len(a.all), lag
}

// Delivered records the last version that the reader was sent.
func (s *Subscription) Delivered(version uint64) { s.delivered.Store(version) }

// Close ends the subscription.
func (s *Subscription) Close() {
	s.audience.mu.Lock()
	defer s.audience.mu.Unlock()
	delete(s.audience.all, s)
}
