package rowview

import (
	"cmp"
	"iter"
	"slices"

	"github.com/errata-stream/errata/internal/row"
)

// A source is read only forwards. To list the latest rows first, a view searches it for the ends before the last one
// that it has listed, and then lists the rows of each end forwards.

const (
	// probeRows is the most rows that one step of the search takes.
	probeRows = 1000
	// reachGrowth is how much further back the search looks after a step that has found few rows.
	reachGrowth = 16
)

// group is the rows that have one end.
type group struct {
	end  int64
	rows Source
}

// newestPage is Page for a view that lists the latest end first.
func (v *View) newestPage(source Source, at *Cursor, limit int) (rows []row.Row, next *Cursor, _ error) {
	through := source.LastEnd
	if at != nil {
		through = at.Span.End
	}
	lookedAt := 0
	count := func(some int) { lookedAt += some }
	for g, err := range groupsThrough(source, through, count) {
		if err != nil {
			return nil, nil, err
		}
		if len(rows) == limit || lookedAt >= maxLookedAt && g.end < through {
			return rows, cursorAfter(row.EndOf(g.end + 1)), nil
		}
		var within *Cursor
		if at != nil && at.Span.End == g.end {
			within = at
		}
		some, next, err := v.forwardPage(g.rows, within, limit-len(rows))
		rows = append(rows, some...)
		if next != nil || err != nil {
			return rows, next, err
		}
	}
	return rows, nil, nil
}

// groupsThrough yields the groups that end by a time, latest first. It tells count of the rows that it has read for them.
func groupsThrough(source Source, through int64, count func(rows int)) iter.Seq2[group, error] {
	return func(yield func(group, error) bool) {
		first, _, err := source.Page(nil, 1)
		s := search{source: source, through: through, reach: 1}
		for err == nil && len(first) > 0 && s.through >= first[0].End {
			var rows []row.Row
			var isWhole bool
			rows, isWhole, err = s.next(first[0].End)
			count(len(rows))
			if !isWhole && err == nil && !yield(group{rows[0].End, endingAt(source, rows[0].End)}, nil) {
				return
			}
			for isWhole && len(rows) > 0 {
				end := rows[len(rows)-1].End
				start, _ := slices.BinarySearchFunc(rows, row.EndOf(end-1), row.Row.Compare)
				if !yield(group{end, sourceOf(rows[start:])}, nil) {
					return
				}
				rows = rows[:start]
			}
		}
		if err != nil {
			yield(group{}, err)
		}
	}
}

// search finds the rows that end last, of those that end by through.
type search struct {
	source  Source
	through int64
	// reach is how far before through the next step looks.
	reach int64
}

// next takes the search back by one step. It returns all the rows of the last few ends, which may be none. If the
// last end has too many, it returns only its first ones, which are not whole.
func (s *search) next(firstEnd int64) (rows []row.Row, isWhole bool, _ error) {
	after := max(s.through-s.reach, firstEnd-1)
	rows, isWhole, err := s.probe(after)
	for err == nil && !isWhole {
		if rows[0].End == s.through {
			s.through--
			return rows, false, nil
		}
		// Most often, the rows that were too many are those of one end, and no others follow. If others do, the rest is halved.
		after = min(rows[len(rows)-1].End, s.through-1)
		rows, isWhole, err = s.probe(after)
		if half := (s.through - after) / 2; err == nil && !isWhole && half > 0 {
			after += half
			rows, isWhole, err = s.probe(after)
		}
		if isWhole {
			s.reach = max(1, (s.through-after)/reachGrowth/2)
		}
	}
	if len(rows) < probeRows/reachGrowth {
		s.reach = min(s.reach*reachGrowth, s.through-firstEnd+1)
	}
	s.through = after
	return rows, true, err
}

// probe returns the first rows that end after a time and by through, and whether those are all.
func (s *search) probe(after int64) (rows []row.Row, isWhole bool, _ error) {
	rows, more, err := s.source.Page(new(row.EndOf(after)), probeRows)
	wanted := cutAfter(rows, s.through)
	return wanted, !more || len(wanted) < len(rows), err
}

// cutAfter returns those of some rows, which are in order, that end by a time.
func cutAfter(rows []row.Row, end int64) []row.Row {
	n, _ := slices.BinarySearchFunc(rows, row.EndOf(end), row.Row.Compare)
	return rows[:n]
}

// endingAt returns the rows of a source that have one end.
func endingAt(source Source, end int64) Source {
	start := func(after *row.Identity) *row.Identity { return cmp.Or(after, new(row.EndOf(end-1))) }
	return Source{
		After: func(after *row.Identity) row.Pages {
			return func(yield func([]row.Row, error) bool) {
				for rows, err := range source.After(start(after)) {
					wanted := cutAfter(rows, end)
					if !yield(wanted, err) || len(wanted) < len(rows) {
						return
					}
				}
			}
		},
		Page: func(after *row.Identity, limit int) ([]row.Row, bool, error) {
			rows, _, err := source.Page(start(after), limit+1)
			rows = cutAfter(rows, end)
			return rows[:min(len(rows), limit)], len(rows) > limit, err
		},
	}
}

// sourceOf returns the source of some rows, which are in order.
func sourceOf(all []row.Row) Source {
	rest := func(after *row.Identity) []row.Row {
		if after == nil {
			return all
		}
		n, isThere := slices.BinarySearchFunc(all, *after, row.Row.Compare)
		if isThere {
			n++
		}
		return all[n:]
	}
	return Source{
		After: func(after *row.Identity) row.Pages {
			return func(yield func([]row.Row, error) bool) { yield(rest(after), nil) }
		},
		Page: func(after *row.Identity, limit int) ([]row.Row, bool, error) {
			rows := rest(after)
			return rows[:min(len(rows), limit)], len(rows) > limit, nil
		},
	}
}
