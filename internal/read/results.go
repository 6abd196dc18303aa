package read

import (
	"cmp"
	"context"
	"slices"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/engine/window"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
)

// firstLiveRows is how many rows that are not locked a listing takes at its start. Most have no more,
// and then need nothing else of the engine.
const firstLiveRows = 1024

// Listing is the rows that a filter selects at one version. It reads them as they are needed: the
// locked ones from the file, since they never change, and the others from the engine.
type Listing struct {
	Version   uint64
	Watermark int64
	// LastEnd is no earlier than the end of any row.
	LastEnd int64

	reader *Reader
	filter row.Filter
	// lockedThrough is the latest end of a row that was locked at the version. The others all end later.
	lockedThrough int64
	// live selects those others, whatever their phases, and first is the start of them.
	live  engine.Page
	first run
}

// run is consecutive rows.
type run struct {
	rows []row.Row
	// through is how far the run reaches, if more may follow it. Otherwise it is nil.
	through *row.Identity
}

// runOf returns the run of the rows that a read with a limit gave.
func runOf(rows []row.Row, limit int) run {
	if len(rows) < limit {
		return run{rows: rows}
	}
	return run{rows: rows, through: new(rows[len(rows)-1].Identity)}
}

// Results lists the rows of a version, or of the latest one for nil.
func (r *Reader) Results(ctx context.Context, filter row.Filter, version *uint64) (*Listing, error) {
	if kept := r.listings.find(filter, version); kept != nil && kept.Version >= r.Floor() {
		return kept, nil
	}
	l := &Listing{reader: r, filter: filter}
	err := l.whileWorking(ctx, func(ctx context.Context) error {
		return r.versions.at(ctx, version, func(e *engine.Engine, isLatest bool) error {
			err := l.begin(ctx, e)
			if isLatest && l.first.through != nil {
				r.watches.add(e)
			}
			return err
		})
	})
	return l, err
}

// whileWorking runs a read that ends when the job stops.
func (l *Listing) whileWorking(ctx context.Context, read func(context.Context) error) error {
	job := l.reader.job
	ctx, end := job.WhileWorking(ctx)
	defer end()
	err := read(ctx)
	if err != nil && job.IsStopping() {
		return fault.New(fault.Unavailable, "job %s was stopped or deleted while it was read", job.Name())
	}
	return err
}

// begin takes the listing's version and its first rows from an engine.
func (l *Listing) begin(ctx context.Context, e *engine.Engine) error {
	job := l.reader.job.Spec()
	status := e.Status()
	l.Version = status.Version
	l.Watermark = status.Watermark
	l.LastEnd = min(e.LastEnd(), lastEndWithin(job, l.filter.Span))
	l.lockedThrough = status.LockedThrough(job.Lateness)
	horizon := status.Horizon(job.Lateness)
	l.live = engine.Page{Key: l.filter.Key, Span: l.filter.Span, After: row.EndOf(l.lockedThrough), LastEnd: l.LastEnd, Limit: firstLiveRows}
	switch {
	case l.filter.MinPhase == row.Final && horizon == l.lockedThrough:
		return nil
	case l.filter.MinPhase == row.Final:
		l.live.LastEnd = min(l.LastEnd, horizon)
	case l.filter.MaxPhase == row.Open:
		l.live.After = row.EndOf(l.Watermark)
	case l.filter.MinPhase == row.Closing && job.TriggerCount == 0:
		l.live.LastEnd = min(l.LastEnd, l.Watermark)
	}
	if l.filter.MaxPhase == row.Closing {
		l.live.After = row.EndOf(horizon)
	}
	rows, err := e.LiveRows(ctx, l.live)
	l.first = runOf(rows, l.live.Limit)
	return err
}

// lastEndWithin returns a time that is no earlier than the end of any row that overlaps a span.
func lastEndWithin(job *spec.Spec, span row.Span) int64 {
	if job.Window.Type == spec.Session || span.End <= instant.Min || span.End > instant.Max {
		return instant.Never
	}
	return window.NewBounds(job).LastEnd(span.End - 1)
}

// Page returns the first rows after one, or from the start for nil, and whether there are more.
func (l *Listing) Page(ctx context.Context, after *row.Identity, limit int) (rows []row.Row, more bool, err error) {
	rows, err = l.read(ctx, after, limit+1)
	if len(rows) <= limit {
		return rows, false, err
	}
	return rows[:limit], true, nil
}

// Keep has the job keep the listing for a while, for a reader who will ask for another page.
func (l *Listing) Keep() { l.reader.listings.keep(l) }

// ExpiredThrough returns the time by which the rows end that retention has deleted.
func (l *Listing) ExpiredThrough() int64 { return l.reader.job.Head().RowsExpiredThrough }

// All yields every row, some at a time, for a client that takes them at its own pace. It stops after an error.
func (l *Listing) All(ctx context.Context) row.Pages {
	// The reads grow slowly, so that a client that is slow from the start holds few rows.
	return l.growingReads(ctx, nil, func(limit int) int { return min(limit+limit/4, 1<<14) })
}

// Scan yields the rows after one, or from the start for nil. Its reads grow faster than those of All, so it is for a
// caller that uses each read at once, as ranking and filtering do.
func (l *Listing) Scan(ctx context.Context, start *row.Identity) row.Pages {
	return l.growingReads(ctx, start, func(limit int) int { return min(8*limit, 1<<15) })
}

// growingReads yields the rows after one. Each read looks into all hot keys, so it takes more rows than the one before.
func (l *Listing) growingReads(ctx context.Context, start *row.Identity, grow func(limit int) int) row.Pages {
	return func(yield func([]row.Row, error) bool) {
		after := start
		for limit := firstLiveRows; ; limit = grow(limit) {
			rows, err := l.read(ctx, after, limit)
			if !yield(rows, cmp.Or(err, ctx.Err())) || len(rows) < limit || ctx.Err() != nil {
				return
			}
			after = new(rows[len(rows)-1].Identity)
		}
	}
}

func (l *Listing) read(ctx context.Context, after *row.Identity, limit int) ([]row.Row, error) {
	if after == nil {
		after = &store.Beginning
	}
	rows, err := l.lockedRows(store.RowRange{Filter: l.filter, After: *after, Horizon: l.lockedThrough}, limit)
	next := l.first
	for err == nil {
		rows = slices.Grow(rows, min(len(next.rows), limit-len(rows)))
		for _, r := range next.rows {
			if len(rows) < limit && r.Compare(*after) > 0 && l.filter.MinPhase <= r.Phase && r.Phase <= l.filter.MaxPhase {
				rows = append(rows, r)
			}
		}
		if len(rows) == limit || next.through == nil {
			return rows, nil
		}
		page := l.live
		page.After = slices.MaxFunc([]row.Identity{*after, *next.through}, row.Identity.Compare)
		page.Limit = max(limit-len(rows), firstLiveRows)
		err = l.whileWorking(ctx, func(ctx context.Context) (err error) {
			next, err = l.liveRows(ctx, page)
			return err
		})
	}
	return nil, err
}

func (l *Listing) lockedRows(wanted store.RowRange, limit int) (rows []row.Row, _ error) {
	// Rows that have expired may still be in the file.
	if expired := l.ExpiredThrough(); wanted.After.End <= expired {
		wanted.After = row.EndOf(expired)
	}
	err := l.reader.job.View(func(j *journal.Reader) (err error) {
		rows, err = j.Store.FinalRows(wanted, limit)
		return err
	})
	return rows, err
}

// liveRows returns a page of the rows that were not locked at the listing's version. For as long as
// the job's engine watches that version, they are its current rows with the changes undone.
// Otherwise they are those of an engine that is built for the version.
func (l *Listing) liveRows(ctx context.Context, page engine.Page) (run, error) {
	r := l.reader
	var current, changed []row.Row
	var lockedThrough int64
	var isKnown bool
	err := r.job.Inspect(ctx, func(e *engine.Engine, _ journal.View) (err error) {
		status := e.Status()
		lockedThrough = status.LockedThrough(r.job.Spec().Lateness)
		if status.Version == l.Version {
			r.watches.add(e)
		}
		changed, isKnown = e.ChangedRows(l.Version, page)
		if isKnown {
			r.watches.use(l.Version)
			current, err = e.LiveRows(ctx, page)
		}
		return err
	})
	if err == nil && !isKnown {
		err = r.versions.at(ctx, &l.Version, func(e *engine.Engine, _ bool) (err error) {
			current, err = e.LiveRows(ctx, page)
			return err
		})
		return runOf(current, page.Limit), err
	}
	if err != nil {
		return run{}, err
	}
	anyPhase := row.Filter{Key: page.Key, Span: page.Span, MinPhase: row.Open, MaxPhase: row.Final}
	lockedSince, err := l.lockedRows(store.RowRange{Filter: anyPhase, After: page.After, Horizon: min(lockedThrough, page.LastEnd)}, page.Limit)
	current = slices.Insert(current[:min(len(current), page.Limit-len(lockedSince))], 0, lockedSince...)
	return l.undo(runOf(current, page.Limit), runOf(changed, page.Limit)), err
}

// undo returns the rows of the listing's version, given the current ones and, from the same place on,
// those that have changed as they were. It reuses the memory of the current ones.
func (l *Listing) undo(current, changed run) run {
	job := l.reader.job.Spec()
	past := run{through: current.through}
	if past.through == nil || changed.through != nil && changed.through.Compare(*past.through) < 0 {
		past.through = changed.through
	}
	past.rows = slices.Insert(current.rows, 0, changed.rows...)
	slices.SortStableFunc(past.rows, func(a, b row.Row) int { return a.Compare(b.Identity) })
	past.rows = slices.CompactFunc(past.rows, func(a, b row.Row) bool { return a.Identity == b.Identity })
	past.rows = slices.DeleteFunc(past.rows, func(r row.Row) bool {
		return r.Phase == row.Absent || past.through != nil && r.Compare(*past.through) > 0
	})
	for i := range past.rows {
		past.rows[i].Phase = engine.PhaseOf(job, past.rows[i].End, past.rows[i].Count, l.Watermark)
	}
	return past
}
