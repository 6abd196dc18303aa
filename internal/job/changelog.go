package job

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/store"
)

// Limits on one read of the changelog.
const (
	maxReadCommits = 1024
	maxReadBytes   = 128 << 10
)

// Position is a place in the changelog.
type Position = store.Position

// After returns the position that follows a version.
func After(version uint64) Position { return Position{Version: version + 1} }

// Entry is a commit's changes, or a run of them.
type Entry struct {
	Version   uint64
	Watermark int64
	Changes   []row.Change
	Ends      bool // the commit ends here
}

// Changelog reads some entries, from the position after a version or one that it
// returned. It returns none only at the end.
func (j *Job) Changelog(from Position) (entries []Entry, next Position, err error) {
	next = from
	through := min(j.head.Load().Version, from.Version+maxReadCommits-1)
	err = j.view(func(h *journal) error {
		if from.Version > through {
			return nil
		}
		parts, all, err := h.store.Parts(from, through, maxReadBytes)
		if err != nil {
			return err
		}
		return h.store.Commits(from.Version, func(c *store.Commit) (bool, error) {
			entry := Entry{Version: c.State.Version, Watermark: c.State.Watermark}
			entry.Changes = make([]row.Change, 0, expectedChanges(parts, c))
			for first := next.Index; len(parts) > 0 && parts[0].Position == next; parts = parts[1:] {
				var err error
				if entry.Changes, err = parts[0].AppendChanges(entry.Changes); err != nil {
					return false, err
				}
				next.Index = first + len(entry.Changes)
			}
			if entry.Ends = next.Index == c.Changes; entry.Ends {
				next = After(entry.Version)
			} else if all || len(parts) > 0 {
				return false, fmt.Errorf("%w: changes of version %d are missing", store.ErrDamaged, entry.Version)
			}
			entries = append(entries, entry)
			return entry.Ends && entry.Version < through, nil
		})
	})
	return entries, next, err
}

// expectedChanges estimates how many of a commit's changes are in the parts that start a list.
func expectedChanges(parts []store.Part, c *store.Commit) int {
	n := 0
	for n < len(parts) && parts[n].Version == c.State.Version {
		n++
	}
	if n == 0 {
		return 0
	}
	left := c.Changes - parts[0].Index
	if n == 1 { // then it is the last, or has a huge change
		return min(left, maxReadBytes/64)
	}
	return min(left, (parts[n-1].Index-parts[0].Index)*(n+1)/(n-1))
}

// Floor returns the last version that retention has taken from the changelog.
func (j *Job) Floor() uint64 { return j.head.Load().Floor }

// Watch returns the latest version, and a channel that closes when there is news:
// a later version, or that the job is out of service.
func (j *Job) Watch() (version uint64, news <-chan struct{}, err error) {
	h := j.head.Load()
	return h.Version, h.superseded, h.err
}

// Subscription counts a reader of the changelog in the job's metrics.
type Subscription struct {
	audience  *audience
	delivered atomic.Uint64
}

type audience struct {
	mu      sync.Mutex
	members map[*Subscription]struct{}
}

// Subscribe counts a reader until it calls Close.
func (j *Job) Subscribe() *Subscription {
	a := &j.audience
	s := &Subscription{audience: a}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.members == nil {
		a.members = map[*Subscription]struct{}{}
	}
	a.members[s] = struct{}{}
	return s
}

// Delivered records the last version that the reader was sent.
func (s *Subscription) Delivered(version uint64) { s.delivered.Store(version) }

// Close ends the subscription.
func (s *Subscription) Close() {
	s.audience.mu.Lock()
	defer s.audience.mu.Unlock()
	delete(s.audience.members, s)
}

func (a *audience) measure(version uint64) (subscribers int, lag uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for s := range a.members {
		lag = max(lag, version-min(version, s.delivered.Load()))
	}
	return len(a.members), lag
}
