package job

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/row"
)

// hold keeps retention from freeing the journal and the changelog after a version.
type hold struct {
	version atomic.Uint64
	set     *holds
}

type holds struct {
	mu  sync.Mutex
	all map[*hold]struct{}
}

// add returns a hold on all that is left.
func (s *holds) add() *hold {
	h := &hold{set: s}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all == nil {
		s.all = map[*hold]struct{}{}
	}
	s.all[h] = struct{}{}
	return h
}

func (h *hold) release() {
	h.set.mu.Lock()
	defer h.set.mu.Unlock()
	delete(h.set.all, h)
}

func (s *holds) lowest() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	lowest := uint64(math.MaxUint64)
	for h := range s.all {
		lowest = min(lowest, h.version.Load())
	}
	return lowest
}

// wholeCommit is a version's changes. If it is a snapshot, they are all the emitted
// rows of that version, as inserts.
type wholeCommit struct {
	Entry
	snapshot bool
}

// commitsAfter waits for the commits after a version, and returns some. From version 0 of
// a job that retention has cut, it starts with a snapshot.
func (j *Job) commitsAfter(ctx context.Context, version uint64) ([]wholeCommit, error) {
	for {
		latest, news, err := j.Watch()
		if err != nil {
			return nil, err
		} else if latest < version {
			return nil, fault.New(fault.CursorExpired, "job %s is at version %d, and %d was already taken from it: "+
				"it was restored from an older copy", j.Name(), latest, version)
		} else if latest > version {
			break
		}
		select {
		case <-news:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if floor := j.Floor(); version == 0 && floor > 0 {
		return j.snapshotAt(floor)
	}
	return j.wholeCommits(version)
}

// wholeCommits reads at least one commit after a version that is not the latest.
func (j *Job) wholeCommits(version uint64) (commits []wholeCommit, _ error) {
	entries, next, err := j.Changelog(After(version))
	for err == nil && !entries[0].Ends {
		var rest []Entry
		if rest, next, err = j.Changelog(next); err == nil {
			entries[0].Changes, entries[0].Ends = append(entries[0].Changes, rest[0].Changes...), rest[0].Ends
		}
	}
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if entry.Ends { // or the next read starts with it
			commits = append(commits, wholeCommit{Entry: entry})
		}
	}
	return commits, nil
}

func (j *Job) snapshotAt(version uint64) ([]wholeCommit, error) {
	filter := row.All
	filter.MinPhase = j.Spec().Emit
	listing, err := j.Results(filter, &version)
	if err != nil {
		return nil, err
	}
	c := wholeCommit{Entry{Version: version, Watermark: listing.Watermark, Ends: true}, true}
	for rows, err := range listing.All() {
		if err != nil {
			return nil, err
		}
		for _, r := range rows {
			c.Changes = append(c.Changes, row.Change{Identity: r.Identity, After: r.Image})
		}
	}
	return []wholeCommit{c}, nil
}

// pause waits, and gives false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
