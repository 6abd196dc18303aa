package errata

import (
	"context"
	"time"

	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/narrow"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/rowview"
	"github.com/errata-stream/errata/internal/spec"
)

// Filter selects rows. The zero value selects all the current ones.
type Filter struct {
	// Key is the first parts of the key.
	Key []string
	// From and To select the rows that overlap this span. Either may be nil.
	From, To *time.Time
	// FromNow and ToNow take the place of From and To. They count from the clock when the first page is read,
	// so the last day starts at -24 * time.Hour.
	FromNow, ToNow *time.Duration
	// Phase selects the rows of one phase.
	Phase Phase
	// AsOf is an earlier version, or nil for the latest.
	AsOf *uint64

	// Fill is "empty" or "previous" to add a row with count 0 for each window that a key lacks.
	Fill string
	// Where selects rows by their keys' fields, count and values. A page may then be short, and still have a next.
	Where Expression
	// Order ranks the rows of each window by some of those names, each after a "-" for descending.
	// Top, unless it is 0, keeps only that many of each window.
	Order []string
	Top   int
	// NewestFirst lists the rows that end last first. Those of one end keep their order. It cannot go with Fill.
	NewestFirst bool
	// Timezone is the zone that the rows' bounds are given in, by default UTC.
	Timezone string
}

// Results lists the rows of one version, by end, start and key.
func (j *Job) Results(filter Filter) List[Row] {
	read := func(ctx context.Context, cursor string, limit int) (*Page[Row], error) {
		selected, err := selectRows(ctx, j, filter, cursor)
		if err != nil {
			return nil, err
		}
		rows, next, err := selected.Page(limit)
		if err != nil {
			return nil, err
		}
		page := &Page[Row]{Items: make([]Row, len(rows)), Next: next, Version: selected.Version}
		for i, r := range rows {
			page.Items[i] = rowIn(selected.Zone, &r)
		}
		return page, nil
	}
	// Unlike a page, this does not have the job keep the rows for a reader that may come back.
	readAll := func(ctx context.Context, visit func(Row) bool) error {
		selected, err := selectRows(ctx, j, filter, "")
		if err != nil {
			return err
		}
		return visitRows(ctx, selected, func(r *row.Row) bool { return visit(rowIn(selected.Zone, r)) })
	}
	return List[Row]{db: j.db, read: read, readAll: readAll}
}

// rowIn returns a row with its bounds in a zone.
func rowIn(zone *time.Location, r *row.Row) Row {
	result := newRow(r.Identity, r.Image)
	result.Start = result.Start.In(zone)
	result.End = result.End.In(zone)
	return result
}

// visitRows visits every row until visit returns false or the context ends.
func visitRows(ctx context.Context, selected *bridge.Rows, visit func(*row.Row) bool) error {
	for rows, err := range selected.All {
		if err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		for i := range rows {
			if !visit(&rows[i]) {
				return nil
			}
		}
	}
	return nil
}

const resultsList = "results"

// rowCursor is the place after a page, and what is the same for the whole list.
type rowCursor struct {
	Version uint64
	// Now is the clock at the first page, in milliseconds.
	Now int64 `json:",omitempty"`
	rowview.Cursor
}

// rowRequest is how to read some rows.
type rowRequest struct {
	// version is nil for the latest, and at is nil for the first page.
	version *uint64
	at      *rowview.Cursor
	now     int64
	// view returns what to read under the spec of the version.
	view func(*spec.Spec) (*rowview.View, error)
}

// selectRows returns the rows that a filter selects. A cursor brings its own version.
func selectRows(ctx context.Context, public *Job, filter Filter, cursor string) (*bridge.Rows, error) {
	j := public.job
	request := rowRequest{version: filter.AsOf}
	if filter.FromNow != nil || filter.ToNow != nil {
		request.now = time.Now().UnixMilli()
	}
	if cursor != "" {
		at, err := decodeCursor[rowCursor](j, resultsList, cursor)
		if err != nil {
			return nil, err
		}
		request = rowRequest{version: &at.Version, at: &at.Cursor, now: at.Now}
	}
	if err := public.scope.CheckVersion(request.version); err != nil {
		return nil, err
	}
	request.view = func(s *spec.Spec) (*rowview.View, error) {
		selection, err := filter.selection(s, public.scope, timeOf(request.now))
		if err != nil {
			return nil, err
		}
		return rowview.New(s, selection, rowview.Options{
			Where: string(filter.Where), Order: filter.Order, Top: filter.Top, Fill: filter.Fill, NewestFirst: filter.NewestFirst,
		})
	}
	zone := time.UTC
	if filter.Timezone != "" {
		found, err := j.Zones().Find(filter.Timezone)
		if err != nil {
			return nil, badArgument("tz", "%v", err)
		}
		zone = found.Location
	}
	rows, err := readRows(ctx, j, request)
	if err != nil {
		return nil, err
	}
	rows.Zone = zone
	return rows, nil
}

// selection returns the filter as it applies to the rows of a spec.
func (filter *Filter) selection(s *spec.Spec, scope narrow.Scope, now time.Time) (selection row.Filter, err error) {
	selection = row.All
	selection.Key, err = keyPrefix(s, scope, filter.Key)
	if err != nil {
		return selection, err
	}
	from := filter.From
	if filter.FromNow != nil {
		from = new(now.Add(*filter.FromNow))
	}
	to := filter.To
	if filter.ToNow != nil {
		to = new(now.Add(*filter.ToNow))
	}
	selection.Span, err = spanOf("from", from, "to", to)
	if err != nil {
		return selection, err
	}
	if filter.Phase != "" {
		phase := row.ParsePhase(string(filter.Phase))
		if phase == row.Absent {
			return selection, badArgument("phase", "must be open, closing or final")
		}
		selection.MinPhase = phase
		selection.MaxPhase = phase
	}
	return selection, nil
}

// readRows returns the rows of one version.
func readRows(ctx context.Context, j *job.Job, request rowRequest) (*bridge.Rows, error) {
	var reader *read.Reader
	var view *rowview.View
	listing, err := untilUnchanged(func() (_ *read.Listing, err error) {
		reader = j.Readers().At(request.version)
		view, err = request.view(reader.Spec())
		if err != nil {
			return nil, err
		}
		return reader.Results(ctx, view.Needs(), request.version)
	})
	if err != nil {
		return nil, err
	}
	source := rowview.Source{
		All:       listing.All(ctx),
		After:     func(id *row.Identity) row.Pages { return listing.Scan(ctx, id) },
		Page:      func(after *row.Identity, limit int) ([]row.Row, bool, error) { return listing.Page(ctx, after, limit) },
		Watermark: listing.Watermark, ExpiredThrough: listing.ExpiredThrough(), LastEnd: listing.LastEnd,
	}
	page := func(limit int) ([]row.Row, string, error) {
		rows, next, err := view.Page(source, request.at, limit)
		if next == nil {
			return rows, "", err
		}
		listing.Keep()
		return rows, encodeCursor(j, resultsList, rowCursor{listing.Version, request.now, *next}), nil
	}
	return &bridge.Rows{
		Version: listing.Version, Position: j.EventID(listing.Version), Watermark: listing.Watermark,
		Spec: reader.Spec(), Zone: time.UTC, Page: page, All: view.All(source),
	}, nil
}
