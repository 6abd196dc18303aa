package errata

import (
	"context"
	"time"

	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// Filter selects rows. The zero value selects all the current ones.
type Filter struct {
	// Key is the first parts of the key.
	Key []string
	// From and To select the rows that overlap this span. Either may be nil.
	From, To *time.Time
	// Phase selects the rows of one phase.
	Phase Phase
	// AsOf is an earlier version, or nil for the latest.
	AsOf *uint64
}

// Results lists the rows of one version, by end, start and key.
func (j *Job) Results(filter Filter) List[Row] {
	read := func(ctx context.Context, cursor string, limit int) (*Page[Row], error) {
		selected, err := selectRows(ctx, j.job, filter, cursor)
		if err != nil {
			return nil, err
		}
		rows, next, err := selected.Page(limit)
		if err != nil {
			return nil, err
		}
		page := &Page[Row]{Items: make([]Row, len(rows)), Next: next, Version: selected.Version}
		for i, r := range rows {
			page.Items[i] = newRow(r.Identity, r.Image)
		}
		return page, nil
	}
	// Unlike a page, this does not have the job keep the rows for a reader that may come back.
	readAll := func(ctx context.Context, visit func(Row) bool) error {
		selected, err := selectRows(ctx, j.job, filter, "")
		if err != nil {
			return err
		}
		return visitRows(ctx, selected, func(r *row.Row) bool { return visit(newRow(r.Identity, r.Image)) })
	}
	return List[Row]{db: j.db, read: read, readAll: readAll}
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

// rowCursor is the last row of a page, and the version of the whole list.
type rowCursor struct {
	Version uint64
	Span    row.Span
	Key     []byte // It is not always UTF-8, which a JSON string must be.
}

// selectRows returns the rows that a filter selects. A cursor brings its own version.
func selectRows(ctx context.Context, j *job.Job, filter Filter, cursor string) (*bridge.Rows, error) {
	if cursor == "" {
		return readRows(ctx, j, filter.AsOf, nil, filter.selection)
	}
	at, err := decodeCursor[rowCursor](j, resultsList, cursor)
	if err != nil {
		return nil, err
	}
	return readRows(ctx, j, &at.Version, &row.Identity{Span: at.Span, Key: row.Key(at.Key)}, filter.selection)
}

// selection returns the filter as it applies to the rows of a spec.
func (filter *Filter) selection(s *spec.Spec) (selection row.Filter, err error) {
	selection = row.All
	selection.Key, err = keyPrefix(s, filter.Key)
	if err != nil {
		return selection, err
	}
	selection.Span, err = spanOf("from", filter.From, "to", filter.To)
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

// readRows returns the rows of a version, or of the latest one for nil, that a function selects under the spec
// of that version. Their page starts after a row, or at the first one for nil.
func readRows(ctx context.Context, j *job.Job, version *uint64, after *row.Identity, selects func(*spec.Spec) (row.Filter, error)) (*bridge.Rows, error) {
	var reader *read.Reader
	listing, err := untilUnchanged(func() (*read.Listing, error) {
		reader = j.Readers().At(version)
		selection, err := selects(reader.Spec())
		if err != nil {
			return nil, err
		}
		return reader.Results(ctx, selection, version)
	})
	if err != nil {
		return nil, err
	}
	page := func(limit int) ([]row.Row, string, error) {
		rows, more, err := listing.Page(ctx, after, limit)
		if err != nil || !more {
			return rows, "", err
		}
		last := rows[len(rows)-1]
		return rows, encodeCursor(j, resultsList, rowCursor{listing.Version, last.Span, []byte(last.Key)}), nil
	}
	return &bridge.Rows{
		Version: listing.Version, Position: j.EventID(listing.Version), Watermark: listing.Watermark,
		Spec: reader.Spec(), Page: page, All: listing.All(ctx),
	}, nil
}
