package job

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/errata-stream/errata/internal/engine"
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

// WholeCommit is a version's changes. If it is a snapshot, they are all the emitted
// rows of that version, as inserts.
type WholeCommit struct {
	Entry
	Snapshot bool
}

// commitsAfter waits for the commits after a version, and returns some. A reader at
// version 0 starts with a snapshot if it is late, which is to say it was made after
// retention had cut the job, or if the first commit has left the disk.
func (j *Job) commitsAfter(ctx context.Context, version uint64, late bool) ([]WholeCommit, error) {
	if err := j.awaitCommitAfter(ctx, version); err != nil {
		return nil, err
	} else if version > 0 {
		return j.wholeCommits(version)
	}
	// A checkpoint that is under way may not have seen the reader's hold.
	if err := j.locked(func(*engine.Engine) error { return nil }); err != nil {
		return nil, err
	}
	if !late {
		if commits, err := j.wholeCommits(0); err == nil || fault.From(err).Code != fault.CursorExpired {
			return commits, err
		}
	}
	return j.snapshotAt(ctx, j.Floor())
}

func (j *Job) awaitCommitAfter(ctx context.Context, version uint64) error {
	for {
		latest, news, err := j.Watch()
		if err != nil || latest > version {
			return err
		} else if latest < version {
			return fault.New(fault.CursorExpired, "job %s is at version %d, and %d was already taken from it: "+
				"it was restored from an older copy", j.Name(), latest, version)
		}
		select {
		case <-news:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// wholeCommits reads at least one commit after a version that is not the latest.
func (j *Job) wholeCommits(version uint64) (commits []WholeCommit, _ error) {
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
			commits = append(commits, WholeCommit{Entry: entry})
		}
	}
	return commits, nil
}

func (j *Job) snapshotAt(ctx context.Context, version uint64) ([]WholeCommit, error) {
	filter := row.All
	filter.MinPhase = j.Spec().Emit
	listing, err := j.Results(ctx, filter, &version)
	if err != nil {
		return nil, err
	}
	c := WholeCommit{Entry{Version: version, Watermark: listing.Watermark, Ends: true}, true}
	for rows, err := range listing.All() {
		if err != nil {
			return nil, err
		}
		for _, r := range rows {
			c.Changes = append(c.Changes, row.Change{Identity: r.Identity, After: r.Image})
		}
	}
	return []WholeCommit{c}, nil
}

// pause waits, unless ctx ends first.
func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
