package read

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
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/store"
)

// Listing is the rows that a filter selects at one version. The final ones are read from disk as
// they are needed, since they never change. The others are a copy.
type Listing struct {
	Version   uint64
	Watermark int64

	reader *Reader
	filter row.Filter
	// horizon is the latest end of a row that was final at the version.
	horizon int64
	// live is the rows that were not final, in row order. They all come after the final ones.
	live []row.Row
}

// Results lists the rows of a version, or of the latest one for nil.
func (r *Reader) Results(ctx context.Context, filter row.Filter, version *uint64) (*Listing, error) {
	if kept := r.listings.find(filter, version); kept != nil && kept.Version >= r.Floor() {
		return kept, nil
	}
	ctx, end := r.job.WhileWorking(ctx)
	defer end()
	l := &Listing{reader: r, filter: filter}
	err := r.versions.at(ctx, version, func(e *engine.Engine) (err error) {
		status := e.Status()
		l.Version = status.Version
		l.Watermark = status.Watermark
		l.horizon = status.Horizon(r.job.Spec().Lateness)
		if filter.MinPhase < row.Final {
			l.live, err = e.LiveRows(ctx, filter)
		}
		return err
	})
	if err != nil && r.job.IsStopping() {
		return nil, fault.New(fault.Unavailable, "job %s was stopped or deleted while it was read", r.job.Name())
	}
	if err != nil {
		return nil, err
	}
	slices.SortFunc(l.live, func(a, b row.Row) int { return a.Compare(b.Identity) })
	return l, nil
}

// Page returns the first rows after one, or from the start for nil, and whether there are more.
func (l *Listing) Page(after *row.Identity, limit int) (rows []row.Row, more bool, err error) {
	rows, err = l.read(after, limit+1)
	if len(rows) <= limit {
		return rows, false, err
	}
	l.reader.listings.keep(l)
	return rows[:limit], true, nil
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

func (l *Listing) read(after *row.Identity, limit int) ([]row.Row, error) {
	if after == nil {
		after = &store.Beginning
	}
	final := store.RowRange{Filter: l.filter, After: *after, Horizon: l.horizon}
	// Rows that have expired may still be in the file.
	if expired := l.reader.job.Head().ExpiredThrough; after.End <= expired {
		final.After = row.Identity{Span: row.Span{Start: instant.Never, End: expired}}
	}
	var rows []row.Row
	err := l.reader.job.View(func(j *journal.Reader) (err error) {
		rows, err = j.Store.FinalRows(final, limit)
		return err
	})
	if err != nil {
		return nil, err
	}
	first := sort.Search(len(l.live), func(i int) bool { return l.live[i].Compare(*after) > 0 })
	live := l.live[first:]
	return append(rows, live[:min(len(live), limit-len(rows))]...), nil
}

const maxKeptListings = 8

// listings keeps the listings that are being paged through. Without its listing, a page of a
// version that has passed would be rebuilt from the journal.
type listings struct {
	mu sync.Mutex
	// kept is in order, oldest first.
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
	// The timer must not refer to the listing, or its rows would stay in memory once it is pushed out.
	filter, version := l.filter, l.Version
	time.AfterFunc(cacheTime, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.kept = slices.DeleteFunc(c.kept, func(l *Listing) bool { return l.Version == version && l.filter == filter })
	})
}
