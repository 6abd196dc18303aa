package job

import (
	"context"
	"iter"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/store"
)

// Listing is the rows that a filter selects at one version. The final ones are read
// from disk as needed, since they never change; the others are a copy.
type Listing struct {
	Version   uint64
	Watermark int64

	job     *Job
	filter  row.Filter
	horizon int64
	live    []row.Row
}

// Results lists the rows of a version, or of the latest one for nil.
func (j *Job) Results(ctx context.Context, filter row.Filter, version *uint64) (*Listing, error) {
	if l := j.listings.find(filter, version); l != nil && l.Version >= j.Floor() {
		return l, nil
	}
	l := &Listing{job: j, filter: filter}
	ctx, end := j.whileWorking(ctx)
	defer end()
	err := j.at(ctx, version, func(e *engine.Engine) (err error) {
		status := e.Status()
		l.Version, l.Watermark, l.horizon = status.Version, status.Watermark, status.Horizon(j.Spec().Lateness)
		if filter.MinPhase < row.Final {
			l.live, err = e.LiveRows(ctx, filter)
		}
		return err
	})
	if err != nil && j.work.Err() != nil {
		return nil, fault.New(fault.Unavailable, "job %s was stopped or deleted while it was read", j.Name())
	}
	slices.SortFunc(l.live, func(a, b row.Row) int { return a.Compare(b.Identity) })
	return l, err
}

// Page returns the first rows after one, or from the start for nil, and whether
// there are more.
func (l *Listing) Page(after *row.Identity, limit int) (rows []row.Row, more bool, err error) {
	if rows, err = l.read(after, limit+1); len(rows) <= limit {
		return rows, false, err
	}
	l.job.listings.keep(l)
	return rows[:limit], true, nil
}

func (l *Listing) read(after *row.Identity, limit int) (rows []row.Row, err error) {
	if after == nil {
		after = &store.Beginning
	}
	expired := l.job.head.Load().ExpiredThrough
	err = l.job.view(func(h *journal) (err error) {
		selected := store.RowRange{Filter: l.filter, After: *after, Horizon: l.horizon}
		if after.End <= expired {
			selected.After = row.Identity{Span: row.Span{Start: instant.Never, End: expired}}
		}
		rows, err = h.store.FinalRows(selected, limit)
		return err
	})
	if err != nil {
		return nil, err
	}
	live := l.live[sort.Search(len(l.live), func(i int) bool { return l.live[i].Compare(*after) > 0 }):]
	return append(rows, live[:min(len(live), limit-len(rows))]...), nil
}

// All yields every row, some at a time, and stops after an error.
func (l *Listing) All() iter.Seq2[[]row.Row, error] {
	const rowsPerRead = 4096
	return func(yield func([]row.Row, error) bool) {
		var after *row.Identity
		for {
			rows, err := l.read(after, rowsPerRead)
			if !yield(rows, err) || len(rows) < rowsPerRead {
				return
			}
			after = &rows[len(rows)-1].Identity
		}
	}
}

const maxKeptListings = 8

// listings keeps the listings that are being paged through. Without its listing, a
// page of a version that has passed is rebuilt from the journal.
type listings struct {
	mu   sync.Mutex
	kept []*Listing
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
	if c.find(l.filter, &l.Version) != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.kept) == maxKeptListings {
		c.kept = slices.Delete(c.kept, 0, 1)
	}
	c.kept = append(c.kept, l)
	filter, version := l.filter, l.Version // the timer must not hold the rows
	time.AfterFunc(cacheTime, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.kept = slices.DeleteFunc(c.kept, func(l *Listing) bool { return l.Version == version && l.filter == filter })
	})
}
