package read

import (
	"bytes"
	"context"
	"iter"
	"slices"
	"sort"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/resolve"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/stamp"
)

// Revision is one change to an event.
type Revision struct {
	Seq, Version uint64
	Stamp        stamp.Stamp
	// Raw is nil for a retraction.
	Raw []byte
	// CommonKey is that of event.Line, as the job reads the put now.
	CommonKey row.Key
}

// EventHistory returns the first changes to an ID from a sequence number on, and whether there are more.
func (r *Reader) EventHistory(ctx context.Context, id string, from uint64, limit int) (list []Revision, more bool, err error) {
	var seqs []uint64
	err = r.job.Inspect(ctx, func(e *engine.Engine, view journal.View) error {
		return view(func(j *journal.Reader) (err error) {
			seqs, err = retainedSeqs(e, j, []byte(id))
			return err
		})
	})
	if err != nil {
		return nil, false, err
	}
	if len(seqs) == 0 {
		return nil, false, fault.New(fault.NotFound, "job %s has no history of an event %s: none was accepted, or retention has deleted it",
			r.job.Name(), fault.Quote(id))
	}
	first, _ := slices.BinarySearch(seqs, from)
	err = r.job.View(func(j *journal.Reader) error {
		stamps := stamps{store: j.Store, floor: r.Floor()}
		size := 0
		for _, seq := range seqs[first:] {
			if len(list) == limit || size >= MaxPageBytes {
				more = true
				break
			}
			l, err := j.Line(seq)
			if err != nil {
				return err
			}
			if string(l.ID) != id {
				continue
			}
			revision, err := revisionOf(j, &l, &r.job.Head().State)
			if err != nil {
				return err
			}
			revision.Stamp, err = stamps.of(revision.Version)
			if err != nil {
				return err
			}
			list = append(list, revision)
			size += len(revision.Raw)
		}
		return nil
	})
	return list, more, err
}

// revisionOf describes a line, without its stamp, in a job that has reached a state.
func revisionOf(j *journal.Reader, l *resolve.Past, now *engine.State) (Revision, error) {
	revision := Revision{Seq: l.Seq, Version: l.Version, CommonKey: row.Key(l.CommonKey())}
	sent, err := j.Sent(l.Seq)
	if err != nil {
		return revision, err
	}
	if l.Op == event.Put || sent.Op == event.Put { // A migration may have changed the filter since.
		revision.Raw = bytes.Clone(sent.Raw)
	}
	if !sent.LooksAssigned() || l.Seq < now.FloorSeq {
		return revision, nil
	}
	// A line that is put again under an assigned ID is stored with the version that the ID is made of.
	version, err := firstVersion(now, func(version uint64) (bool, error) {
		state, err := j.StateAt(version)
		return state.NextSeq > l.Seq, err
	})
	if err != nil {
		return revision, err
	}
	c, err := j.Store.Commit(version)
	if err == nil && c.Amends {
		revision.Version = version
	}
	return revision, err
}

// retainedSeqs returns, oldest first, the lines that may have changed an ID, back to where
// retention has been. The last one surely has that ID, and the caller must check the others.
func retainedSeqs(e *engine.Engine, j *journal.Reader, id []byte) ([]uint64, error) {
	state := e.Status().State
	sameTransaction := func(read func(resolve.Source) error) error { return read(j) }
	var seqs []uint64
	err := j.Store.IDSeqs(id, func(seq uint64) (bool, error) {
		// Writes wait for this, so with nothing expired the lines are left for the caller to read.
		if len(seqs) > 0 && state.ExpiredThrough == instant.None {
			seqs = append(seqs, seq)
			return true, nil
		}
		l, err := j.Line(seq)
		if err != nil || !bytes.Equal(l.ID, id) {
			return true, err
		}
		retained, err := resolve.Retains(e, &l, sameTransaction)
		if retained {
			seqs = append(seqs, seq)
		}
		return retained && (l.Version > state.Floor || l.Op == event.Put && l.LooksAssigned() && seq >= state.FloorSeq), err
	})
	slices.Reverse(seqs)
	return seqs, err
}

// VersionedChange is a change and its place in the changelog.
type VersionedChange struct {
	Position
	row.Change
	Stamp stamp.Stamp
}

// detached returns a copy that does not keep a whole block of the changelog in memory.
func (c *VersionedChange) detached() VersionedChange {
	own := *c
	own.Before.Result = c.Before.Clone()
	own.After.Result = c.After.Clone()
	return own
}

// Bytes estimates the size of the change in an answer, apart from what every change has.
func (c *VersionedChange) Bytes() int {
	return len(c.Before.Values) + len(c.After.Values) + 16*len(c.Cause) + len(c.Stamp.Reason)
}

// OldestChanges yields the emitted changes to the rows of a key prefix that lie within a span, from a position
// through a version. It stops after an error.
func (r *Reader) OldestChanges(key row.Key, span row.Span, from Position, through uint64) iter.Seq2[VersionedChange, error] {
	return func(yield func(VersionedChange, error) bool) {
		first, last, err := r.versionsOf(span)
		if err != nil {
			yield(VersionedChange{}, err)
			return
		}
		start := from
		if from.Version < first {
			start = Position{Version: first}
		}
		for c, err := range r.rowChanges(key, span, start, min(last, through)) {
			if !yield(c.detached(), err) {
				return
			}
		}
	}
}

// rowChanges is OldestChanges for versions that are retained. Its changes are not detached.
func (r *Reader) rowChanges(key row.Key, span row.Span, from Position, through uint64) iter.Seq2[VersionedChange, error] {
	wanted := func(c *VersionedChange) bool {
		passed := c.Version == from.Version && c.Index < from.Index
		return !passed && c.Key.HasPrefix(key) && c.Start >= span.Start && c.End <= span.End
	}
	return func(yield func(VersionedChange, error) bool) {
		for at := (Position{Version: from.Version}); at.Version <= through; {
			entries, next, err := r.changesThrough(at, through)
			if err != nil {
				yield(VersionedChange{}, err)
				return
			}
			for _, entry := range entries {
				for i := range entry.Changes {
					c := VersionedChange{Position{Version: entry.Version, Index: at.Index + i}, entry.Changes[i], entry.Stamp}
					if wanted(&c) && !yield(c, nil) {
						return
					}
				}
				at.Index = 0 // Only the first entry can start within a commit.
			}
			at = next
		}
	}
}

// versionsOf returns the retained versions that can have changed a row within a span: from the
// first that had an event so late, to the first in which the whole span was locked.
func (r *Reader) versionsOf(span row.Span) (first, last uint64, err error) {
	now := r.job.Head().State
	lateness := r.job.Spec().Lateness
	eraStart := r.Lineage().FirstVersion(r.job.Number) // A migration unlocks all rows.
	err = r.job.View(func(j *journal.Reader) (err error) {
		first, err = firstVersion(&now, func(version uint64) (bool, error) {
			state, err := j.StateAt(version)
			return state.Reached(r.job.Spec()) >= span.Start, err
		})
		if err != nil {
			return err
		}
		last, err = firstVersion(&now, func(version uint64) (bool, error) {
			state, err := j.StateAt(version)
			return version >= eraStart && state.LockedThrough(lateness) >= span.End, err
		})
		return err
	})
	return first, min(last, now.Version), err
}

// firstVersion returns the first retained version that has reached something, or the version after
// the latest if none has.
func firstVersion(now *engine.State, hasReached func(version uint64) (bool, error)) (uint64, error) {
	var failure error
	earliest := now.Floor + 1
	before := sort.Search(int(now.Version-now.Floor), func(i int) (reached bool) {
		if failure == nil {
			reached, failure = hasReached(earliest + uint64(i))
		}
		return reached || failure != nil
	})
	return earliest + uint64(before), failure
}
