package job

import (
	"bytes"
	"slices"
	"sort"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/store"
)

// Revision is one change to an event.
type Revision struct {
	Seq, Version uint64
	Raw          []byte // nil for a retraction
}

// EventHistory returns the first changes to an ID from a sequence number on, and
// whether there are more.
func (j *Job) EventHistory(id string, from uint64, limit int) (list []Revision, more bool, err error) {
	var seqs []uint64
	err = j.locked(func(e *engine.Engine) error {
		return j.view(func(h *journal) (err error) {
			seqs, err = retainedSeqs(e, h, []byte(id))
			return err
		})
	})
	if err != nil {
		return nil, false, err
	} else if len(seqs) == 0 {
		return nil, false, fault.New(fault.NotFound, "job %s has no history of an event %s: none was accepted, or retention has deleted it",
			j.Name(), fault.Quote(id))
	}
	seqs = seqs[sort.Search(len(seqs), func(i int) bool { return seqs[i] >= from }):]
	err = j.view(func(h *journal) error {
		for size := 0; len(seqs) > 0 && len(list) < limit && size < maxPageBytes; seqs = seqs[1:] {
			l, err := h.Line(seqs[0])
			if err != nil {
				return err
			} else if string(l.ID) != id {
				continue
			}
			r := Revision{Seq: seqs[0], Version: l.Version}
			if l.Op == event.Put {
				r.Raw = bytes.Clone(l.Raw)
			}
			list, size = append(list, r), size+len(r.Raw)
		}
		return nil
	})
	return list, len(seqs) > 0, err
}

// retainedSeqs returns, oldest first, the lines that may have changed an ID, back to
// where retention has been.
func retainedSeqs(e *engine.Engine, h *journal, id []byte) (seqs []uint64, err error) {
	state := e.Status().State
	err = h.store.IDSeqs(id, func(seq uint64) (bool, error) {
		if len(seqs) > 0 && state.ExpiredThrough == engine.Initial.ExpiredThrough { // the caller checks these
			seqs = append(seqs, seq)
			return true, nil
		}
		l, err := h.Line(seq)
		if err != nil || !bytes.Equal(l.ID, id) {
			return true, err
		}
		kept, err := e.Retains(&l, h)
		if kept {
			seqs = append(seqs, seq)
		}
		return kept && l.Version > state.Floor, err
	})
	slices.Reverse(seqs)
	return seqs, err
}

// VersionedChange is a change and its place in the changelog.
type VersionedChange struct {
	Position
	row.Change
}

// RowHistory returns the first emitted changes to the rows of a key prefix that lie
// within a span, from a position on, and whether there are more.
func (j *Job) RowHistory(key row.Key, span row.Span, from Position, limit int) (list []VersionedChange, more bool, err error) {
	first, last, err := j.versionsOf(span)
	if err != nil {
		return nil, false, err
	}
	for at, size := (Position{Version: max(first, from.Version)}), 0; at.Version <= last; {
		index := at.Index
		var entries []Entry
		if entries, at, err = j.Changelog(at); err != nil {
			return nil, false, err
		}
		for _, entry := range entries {
			for i, c := range entry.Changes {
				if !c.Key.HasPrefix(key) || c.Start < span.Start || c.End > span.End ||
					entry.Version == from.Version && index+i < from.Index {
					continue
				} else if len(list) == limit || size >= maxPageBytes {
					return list, true, nil
				}
				// So that the page does not hold whole blocks.
				c.Before.Result, c.After.Result = c.Before.Clone(), c.After.Clone()
				list = append(list, VersionedChange{Position{Version: entry.Version, Index: index + i}, c})
				size += len(c.Before.Values) + len(c.After.Values) + 16*len(c.Cause)
			}
			index = 0
		}
	}
	return list, false, nil
}

// versionsOf returns the retained versions that can have changed a row within a
// span: from the first that had an event so late, to the first in which it was final.
func (j *Job) versionsOf(span row.Span) (first, last uint64, err error) {
	now := j.head.Load().State
	err = j.view(func(h *journal) (err error) {
		search := func(reached func(*engine.State) bool) uint64 {
			return now.Floor + 1 + uint64(sort.Search(int(now.Version-now.Floor), func(i int) bool {
				var c *store.Commit
				if err == nil {
					c, err = h.store.Commit(now.Floor + 1 + uint64(i))
				}
				return err != nil || reached(&c.State)
			}))
		}
		first = search(func(s *engine.State) bool { return s.Highest >= span.Start })
		last = min(now.Version, search(func(s *engine.State) bool { return s.Horizon(j.Spec().Lateness) >= span.End }))
		return err
	})
	return first, last, err
}
