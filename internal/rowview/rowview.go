// Package rowview shapes the rows of one version for a reader: it fills gaps, filters, and ranks each window's
// rows, in that order. It keeps nothing from one page to the next but a Cursor.
package rowview

import (
	"iter"

	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/rowfilter"
	"github.com/errata-stream/errata/internal/spec"
)

const (
	// maxLookedAt is after how many rows a page ends, however few of them it has. One with an order also
	// finishes the window that it is in.
	maxLookedAt = 100_000
	// rowsPerPass is the size of the pages that a whole list is made of.
	rowsPerPass = 1 << 16
)

// Options are what a reader asks for, beside a row.Filter. The zero value asks for the rows as they are.
type Options struct {
	Where string
	Order []string
	Top   int
	Fill  string
	// NewestFirst lists the latest end first. The rows of one end keep their order.
	NewestFirst bool
}

// Source is the rows of one version.
type Source struct {
	// All yields every row, some at a time, for a reader that may be slow. It stops after an error. Only View.All uses it.
	All row.Pages
	// After yields the rows after one, or from the start for nil, in larger pieces. It stops after an error.
	After func(*row.Identity) row.Pages
	// Page returns the first few of those, and whether there are more.
	Page func(after *row.Identity, limit int) (rows []row.Row, more bool, err error)
	// Watermark is that of the version, and the rows that end by ExpiredThrough have been deleted.
	Watermark, ExpiredThrough int64
	// LastEnd is no earlier than the end of any row.
	LastEnd int64
}

// rows is After, one row at a time.
func (s Source) rows(after *row.Identity) iter.Seq2[row.Row, error] {
	return func(yield func(row.Row, error) bool) {
		for some, err := range s.After(after) {
			if err != nil {
				yield(row.Row{}, err)
				return
			}
			for _, r := range some {
				if !yield(r, nil) {
					return
				}
			}
		}
	}
}

// Cursor is the place after a row.
type Cursor struct {
	Span row.Span
	Key  []byte // It is not always UTF-8, which a JSON string must be.
	// Rank is how many rows of the window have been given, and Values is what the last of them was ordered by.
	// Both are zero if the rest of the window is in the order of its keys.
	Rank   int      `json:",omitempty"`
	Values []string `json:",omitempty"`
}

// cursorAfter returns the cursor after a row that is not ranked.
func cursorAfter(id row.Identity) *Cursor { return &Cursor{Span: id.Span, Key: []byte(id.Key)} }

// Identity returns the row that a cursor is after. It returns nil for nil.
func (c *Cursor) Identity() *row.Identity {
	if c == nil {
		return nil
	}
	return &row.Identity{Span: c.Span, Key: row.Key(c.Key)}
}

// View is options that have been checked against a spec.
type View struct {
	filter      row.Filter
	newestFirst bool
	// Each of these is nil unless it was asked for.
	fill  *fill
	where *rowfilter.Filter
	order *order
}

func badOption(name, format string, args ...any) error {
	return fault.InField(fault.InvalidRequest, name, format, args...)
}

// New returns a view of the rows that a filter selects.
func New(job *spec.Spec, filter row.Filter, options Options) (v *View, err error) {
	if options.NewestFirst && options.Fill != "" {
		return nil, badOption("newest_first", "cannot go with fill, which works forwards from each key's first row")
	}
	v = &View{filter: filter, newestFirst: options.NewestFirst}
	if options.Where != "" {
		v.where, err = compile(job, options.Where)
		if err != nil {
			return nil, badOption("where", "%v", err)
		}
	}
	v.order, err = newOrder(job, options.Order, options.Top)
	if err != nil {
		return nil, err
	}
	v.fill, err = newFill(job, filter, options.Fill)
	return v, err
}

func compile(job *spec.Spec, where string) (*rowfilter.Filter, error) {
	program, err := expr.Compile(where, expr.Scope{Variables: spec.RowVariables, Fields: true, Condition: true, Times: job.Times()})
	if err != nil {
		return nil, err
	}
	return rowfilter.New(job, program)
}

// isPlain reports whether the view is just the rows of its source.
func (v *View) isPlain() bool { return v.fill == nil && v.where == nil && v.order == nil }

// Needs returns the rows that the view's source must have.
func (v *View) Needs() row.Filter {
	if v.fill != nil {
		return v.fill.needs()
	}
	return v.filter
}

// Page returns at most limit rows after a cursor, which is nil at the start. next is nil after the last page.
func (v *View) Page(source Source, at *Cursor, limit int) (rows []row.Row, next *Cursor, err error) {
	if v.newestFirst {
		return v.newestPage(source, at, limit)
	}
	return v.forwardPage(source, at, limit)
}

// forwardPage is Page with the earliest end first.
func (v *View) forwardPage(source Source, at *Cursor, limit int) (rows []row.Row, next *Cursor, err error) {
	switch {
	case v.order != nil:
		return v.rankedPage(source, at, limit)
	case !v.isPlain():
		return v.filteredPage(source, at, limit)
	}
	rows, more, err := source.Page(at.Identity(), limit)
	if more {
		next = cursorAfter(rows[len(rows)-1].Identity)
	}
	return rows, next, err
}

// filteredPage is Page for a view that keeps the rows in their own order.
func (v *View) filteredPage(source Source, at *Cursor, limit int) (rows []row.Row, next *Cursor, err error) {
	lookedAt := 0
	var last row.Identity
	for r, err := range v.candidates(source, at.Identity()) {
		matches, err := v.matches(r, err)
		if err != nil {
			return nil, nil, err
		}
		if lookedAt == maxLookedAt || matches && len(rows) == limit {
			return rows, cursorAfter(last), nil
		}
		if matches {
			rows = append(rows, r)
		}
		last = r.Identity
		lookedAt++
	}
	return rows, nil, nil
}

// rankedPage is Page for a view that has an order.
func (v *View) rankedPage(source Source, at *Cursor, limit int) (rows []row.Row, next *Cursor, err error) {
	var window *ranking
	start := at.Identity()
	if at != nil && at.Rank > 0 {
		window, err = v.order.resume(at, limit)
		if err != nil {
			return nil, nil, err
		}
		start = &row.Identity{Span: row.Span{Start: at.Span.Start - 1, End: at.Span.End}}
	}
	lookedAt := 0
	var last row.Identity
	for r, err := range v.candidates(source, start) {
		matches, err := v.matches(r, err)
		if err != nil {
			return nil, nil, err
		}
		if start != nil && r.Span == start.Span {
			continue
		}
		if window != nil && r.Span != window.span {
			rows, next = window.appendRows(rows)
			if next == nil && (len(rows) == limit || lookedAt >= maxLookedAt) {
				next = cursorAfter(last)
			}
			if next != nil {
				return rows, next, nil
			}
			window = nil
		}
		if window == nil {
			window = v.order.begin(r.Span, limit-len(rows))
		}
		if matches {
			window.offer(r)
		}
		last = r.Identity
		lookedAt++
	}
	if window != nil {
		rows, next = window.appendRows(rows)
	}
	return rows, next, nil
}

// candidates yields the rows after one that are still to be filtered.
func (v *View) candidates(source Source, after *row.Identity) iter.Seq2[row.Row, error] {
	if v.fill != nil {
		return v.fill.rows(source, after)
	}
	return source.rows(after)
}

// matches reports whether a candidate is selected. It passes on the error that came in place of one.
func (v *View) matches(r row.Row, readErr error) (bool, error) {
	if readErr != nil || !v.filter.Matches(r.Identity, r.Phase) {
		return false, readErr
	}
	if v.where == nil {
		return true, nil
	}
	matches, err := v.where.Matches(r)
	if err != nil {
		key, _ := r.Key.Split()
		return false, badOption("where", "fails on the row %s %s: %v", fault.QuoteList(key.Parts()), r.Span, err)
	}
	return matches, nil
}

// All yields every row, some at a time, and stops after an error.
func (v *View) All(source Source) row.Pages {
	if v.isPlain() && !v.newestFirst {
		return source.All
	}
	return func(yield func([]row.Row, error) bool) {
		var at *Cursor
		for {
			rows, next, err := v.Page(source, at, rowsPerPass)
			if !yield(rows, err) || next == nil {
				return
			}
			at = next
		}
	}
}
