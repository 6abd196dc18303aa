package engine

import (
	"sort"

	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/engine/rows"
	"github.com/errata-stream/errata/internal/engine/window"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/seqset"
	"github.com/errata-stream/errata/internal/spec"
)

// retention decides what has expired. That is part of the state, so it is exact and the same on
// every machine. The store frees the bytes some time later.
type retention struct {
	job    *core.Job
	bounds window.Bounds
	// active is the ledger's set of the active events' sequence numbers.
	active  *seqset.Set
	members members
	table   *rows.Table
}

// expires reports whether a commit at a watermark would move State.ExpiredThrough or RowsExpiredThrough.
func (r *retention) expires(watermark int64) bool {
	events, rows := r.expiryAt(watermark)
	return events > r.job.State.ExpiredThrough || rows > r.job.State.RowsExpiredThrough
}

// expiryAt returns the ExpiredThrough and the RowsExpiredThrough of a commit at a watermark.
func (r *retention) expiryAt(watermark int64) (events, rows int64) {
	job := r.job.Spec
	events = r.job.State.ExpiredThrough
	rows = r.job.State.RowsExpiredThrough
	if job.Retention != spec.Off && watermark != instant.None {
		events = max(events, watermark-job.Lateness-job.Retention)
	}
	if job.RowRetention != spec.Off && watermark != instant.None {
		rows = max(rows, watermark-job.Lateness-job.RowRetention)
	}
	return events, rows
}

// advance brings the next state's retention up to its watermark. It leaves the rows and events
// that the commit itself locks or seals to count. If it misses a fact, the state is of no use.
//
// The counts of what expires are read from the lists of sealed members, and strays are looked for
// among the active events. So it fails with ErrBacklog if a backlog would mislead either.
func (r *retention) advance(next *State, now int64, lookup *facts.Lookup) error {
	if present := max(next.Watermark, min(next.Highest, now)); present != instant.None {
		next.KeepUntil = max(next.KeepUntil, r.bounds.LastEnd(present))
	}
	if !r.expires(next.Watermark) {
		return nil
	}
	job := r.job.Spec
	next.ExpiredThrough, next.RowsExpiredThrough = r.expiryAt(next.Watermark)
	_, backlogFrom := r.table.Backlog()
	if backlogFrom <= next.ExpiredThrough {
		return ErrBacklog
	}
	expiry, answered := lookup.Expiry(facts.Expiry{Through: next.ExpiredThrough, RowsThrough: next.RowsExpiredThrough})
	if answered && expiry.NextKeepUntil > r.bounds.LastEnd(next.Watermark)+job.Lateness+job.Retention {
		if backlogFrom != instant.Never {
			return ErrBacklog
		}
		if floor, found := r.floorPastStrays(expiry, next.ExpiredThrough, lookup); found {
			expiry, _ = lookup.Expiry(facts.Expiry{Through: next.ExpiredThrough, RowsThrough: next.RowsExpiredThrough, Floor: floor})
		}
	}
	next.LockedRows -= expiry.Rows
	next.SealedEvents -= r.members.CountExpired(expiry)
	next.Floor = expiry.Floor
	next.FloorSeq = expiry.FloorSeq
	return nil
}

// countLockedRows adds to a commit's state the rows that it locked, unless they expire at once.
func countLockedRows(commit *Commit) {
	for change := range commit.Locked {
		if change.End > commit.State.RowsExpiredThrough {
			commit.State.LockedRows++
		}
	}
}

// A commit is kept for the last window that it could have reached, and commits expire in order.
// So one event with a wrong time, far ahead of the watermark, would keep every later commit too.
// Events are such strays if they lead by more than the lateness and the retention, and keep at
// least minKeptLines lines, and either of these is true. Neither is for the end of a large backfill.
//
//   - At most one in linesPerStray of those lines is that of an active event.
//   - The commits after the last active event have linesAfterPerBefore times the lines of those up to it.
const (
	minKeptLines        = 1024
	linesPerStray       = 256
	linesAfterPerBefore = 4
)

// floorPastStrays takes an expiry that stopped at a commit which reaches far beyond the watermark.
// If that is because of strays, it returns the last version whose own watermark is in windows that
// have expired. The commits up to that one may expire. The strays stay, as all active events do.
func (r *retention) floorPastStrays(stopped Expiry, through int64, lookup *facts.Lookup) (version uint64, found bool) {
	floor := facts.Version{Number: stopped.Floor, NextSeq: stopped.FloorSeq, Watermark: instant.None}
	last, answered := lookup.LastBefore(facts.LastBefore{Watermark: r.bounds.KeptFrom(through), From: floor})
	if !answered || last.Watermark == instant.None {
		return 0, false
	}
	lines := linesBetween(floor, last)
	if lines < minKeptLines {
		return 0, false
	}
	if r.active.CountIn(floor.NextSeq, last.NextSeq) <= lines/linesPerStray {
		return last.Number, true
	}
	lastActive := r.lastActiveIn(floor.NextSeq, last.NextSeq)
	withLastActive, answered := lookup.VersionOf(facts.VersionOf{Seq: lastActive, After: floor.Number})
	if !answered {
		return 0, false
	}
	return last.Number, linesBetween(withLastActive, last) >= linesAfterPerBefore*linesBetween(floor, withLastActive)
}

// lastActiveIn returns the highest sequence number of an active event from one number until before
// another. There must be such an event.
func (r *retention) lastActiveIn(from, to uint64) uint64 {
	count := sort.Search(int(to-from), func(i int) bool { return !r.active.HasIn(from+uint64(i), to-1) })
	return from + uint64(count) - 1
}

// linesBetween counts the lines of the commits after one version and up to another, and each
// commit as one line more.
func linesBetween(from, to facts.Version) uint64 {
	return to.NextSeq - from.NextSeq + to.Number - from.Number
}
