package engine

import (
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// Retention is decided here, as part of the state, so it is exact and the same on
// every machine. The store frees the bytes some time later.

// Expiry is what retention takes from the History when State.ExpiredThrough moves.
type Expiry struct {
	Rows, Events    uint64 // the second counts pairs in a join
	Sources         int64  // the SealedSources of the commits
	Floor, FloorSeq uint64
	HeldUntil       int64 // the KeepUntil of the first commit that stays, or instant.None
}

// expire brings the next state's retention up to its watermark, apart from the rows
// and events that this commit has yet to hand over.
func (e *Engine) expire(next *State, now int64, past History) error {
	if present := max(next.Watermark, min(next.Highest, now)); present != instant.None {
		next.KeepUntil = max(next.KeepUntil, e.layout.lastEnd(present))
	}
	if !e.Expires(next.Watermark) {
		return nil
	}
	next.ExpiredThrough = next.Horizon(e.spec.Lateness) - e.spec.Retention
	gone, err := past.Expiry(&e.state, next.ExpiredThrough, 0)
	if err == nil && gone.HeldUntil > e.layout.lastEnd(next.Watermark)+e.spec.Lateness+e.spec.Retention {
		gone, err = e.expireAroundStrays(gone, next.ExpiredThrough, past)
	}
	next.FinalRows -= gone.Rows
	if e.join == nil {
		next.SealedEvents -= gone.Events
	} else {
		next.SealedEvents -= uint64(gone.Sources)
	}
	next.Floor, next.FloorSeq = gone.Floor, gone.FloorSeq
	return err
}

// A commit is kept for the last window that it could have reached, and commits expire in
// order. So one event with a wrong time, far ahead of the watermark, would keep every later
// commit too. Events are such strays if they lead by more than the lateness and the retention,
// and keep at least minStrayedLines lines, and either of these holds. Neither does for the
// end of a large backfill.
//
//   - At most one in linesPerStray of those lines holds an active event.
//   - The commits after the last active event have strayedPerHeld times the lines of those up to it.
const (
	minStrayedLines = 1024
	linesPerStray   = 256
	strayedPerHeld  = 4
)

// expireAroundStrays takes an expiry that stopped at a commit which reaches far beyond the
// watermark. If that is for strays, it goes on through the commits whose own watermarks
// are in windows that have expired. The strays stay, as all active events do.
func (e *Engine) expireAroundStrays(gone Expiry, through int64, past History) (Expiry, error) {
	floor := State{Version: gone.Floor, NextSeq: gone.FloorSeq, Watermark: instant.None}
	last, err := lastState(past, floor, e.state.Version, func(s *State) bool {
		return s.Watermark == instant.None || e.layout.lastEnd(s.Watermark) <= through
	})
	lines := linesBetween(&floor, &last)
	if err != nil || last.Watermark == instant.None || lines < minStrayedLines {
		return gone, err
	}
	if e.seqs.CountIn(floor.NextSeq, last.NextSeq) > lines/linesPerStray {
		held, err := e.lastWithActiveEvents(past, floor, last)
		if err != nil || linesBetween(&held, &last) < strayedPerHeld*linesBetween(&floor, &held) {
			return gone, err
		}
	}
	return past.Expiry(&e.state, through, last.Version)
}

// linesBetween counts the lines of the commits from one state to another, and each commit as one more.
func linesBetween(from, to *State) uint64 {
	return to.NextSeq - from.NextSeq + to.Version - from.Version
}

// lastWithActiveEvents returns the state of the last commit between two states that has an
// active event, of which there must be one.
func (e *Engine) lastWithActiveEvents(past History, from, to State) (State, error) {
	before, err := lastState(past, from, to.Version, func(s *State) bool { return e.seqs.HasIn(s.NextSeq, to.NextSeq-1) })
	if err != nil {
		return before, err
	}
	return past.StateAt(before.Version + 1)
}

// lastState returns the last state, from one through a version, that passes a test. Those
// that pass must come before those that do not, and the first is taken to pass.
func lastState(past History, first State, through uint64, passes func(*State) bool) (State, error) {
	for first.Version < through {
		middle, err := past.StateAt(through - (through-first.Version)/2)
		if err != nil {
			return first, err
		}
		if passes(&middle) {
			first = middle
		} else {
			through = middle.Version - 1
		}
	}
	return first, nil
}

// Expires reports whether a commit at a watermark would move State.ExpiredThrough.
func (e *Engine) Expires(watermark int64) bool {
	return e.spec.Retention != spec.Off && watermark != instant.None &&
		watermark-e.spec.Lateness-e.spec.Retention > e.state.ExpiredThrough
}

// count adds what a commit hands over to the History, and that is kept, to its state.
func (e *Engine) count(c *Commit) {
	for i := range c.Changes {
		if change := &c.Changes[i]; change.After.Phase == row.Final && change.End > c.State.ExpiredThrough {
			c.State.FinalRows++
		}
	}
	c.State.SealedEvents += uint64(c.SealedSources)
	for _, s := range c.Sealed {
		if e.join == nil && s.Row.End > c.State.ExpiredThrough {
			c.State.SealedEvents += uint64(len(s.Events))
		}
	}
}

// Retains reports whether a line of the History still counts: a put until its last
// row expires, and a retraction's revision until its commit does.
func (e *Engine) Retains(l *Past, past History) (bool, error) {
	switch {
	case l.Op != event.Put:
		return l.Version > e.state.Floor, nil
	case l.Time >= e.state.ExpiredThrough:
		return true, nil
	case e.join != nil:
		return e.join.retains(l, past)
	}
	return e.layout.retains(l.Key, l.Time, past)
}
