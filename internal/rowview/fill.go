package rowview

import (
	"iter"

	"github.com/tidwall/btree"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/engine/window"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// These limits are on a whole listing with its gaps filled, before any where or top.
const (
	maxFilledRows = 1_000_000
	maxFilledKeys = 100_000
)

// fill gives each key a row in each window of a span.
type fill struct {
	job    *spec.Spec
	plan   *agg.Plan
	filter row.Filter
	// repeats is whether a gap has the values of the key's row before it.
	repeats bool
}

// newFill returns nil for the method "".
func newFill(job *spec.Spec, filter row.Filter, method string) (*fill, error) {
	switch {
	case method == "":
		return nil, nil
	case method != "empty" && method != "previous":
		return nil, badOption("fill", "must be empty or previous")
	case job.Window.Type == spec.Session || job.Window.Type == spec.NoWindow:
		return nil, badOption("fill", "needs windows that do not depend on the events, and this job has sessions or no window")
	}
	return &fill{job: job, plan: agg.NewPlan(job), filter: filter, repeats: method == "previous"}, nil
}

// needs returns the rows that tell where the gaps are, and what is in them.
func (f *fill) needs() row.Filter {
	needed := row.All
	needed.Key = f.filter.Key
	needed.Span = f.filter.Span
	if f.repeats {
		needed.Span.Start = instant.None
	}
	return needed
}

// series is the windows that one key is still to have rows in.
type series struct {
	grid window.Grid
	// next is the first of them. They all start before the filter's end and, if that is open, end by lastEnd.
	next    row.Identity
	lastEnd int64
	// previous is the result of the key's last row so far. It has no values if there is none, or if gaps are empty.
	previous row.Result
}

func (f *fill) isOver(s *series, w row.Span) bool {
	if f.filter.Span.End == instant.Never {
		return w.End > s.lastEnd
	}
	return w.Start >= f.filter.Span.End || w.End > instant.Max
}

// rows yields the source's rows after one, and those of the gaps between them.
func (f *fill) rows(source Source, after *row.Identity) iter.Seq2[row.Row, error] {
	return func(yield func(row.Row, error) bool) {
		gaps, err := f.survey(source, after)
		if err != nil {
			yield(row.Row{}, err)
			return
		}
		for r, err := range source.rows(after) {
			if err != nil {
				yield(r, err)
				return
			}
			if r.End <= f.filter.Span.Start { // The survey has taken what it needs of this row.
				continue
			}
			if !gaps.yieldBefore(r.Identity, yield) || !yield(r, nil) {
				return
			}
			f.remember(gaps.byKey[r.Key], r)
		}
		gaps.yieldBefore(row.EndOf(instant.Never), yield)
	}
}

func (f *fill) remember(s *series, r row.Row) {
	if f.repeats && s != nil {
		s.previous = r.Clone()
	}
}

// gaps is the series of all keys, in the order of their next windows.
type gaps struct {
	fill      *fill
	watermark int64
	byKey     map[row.Key]*series
	queue     *btree.BTreeG[*series]
	grids     map[spec.KeyCalendar]window.Grid
}

// survey reads the whole source, and returns each key's series from after a row on.
func (f *fill) survey(source Source, after *row.Identity) (*gaps, error) {
	isBefore := func(a, b *series) bool { return a.next.Compare(b.next) < 0 }
	g := &gaps{
		fill: f, watermark: source.Watermark, byKey: map[row.Key]*series{}, grids: map[spec.KeyCalendar]window.Grid{},
		queue: btree.NewBTreeGOptions(isBefore, btree.Options{NoLocks: true}),
	}
	from := f.filter.Span.Start
	if from != instant.None {
		from = max(from, source.ExpiredThrough, instant.Min) // A row that has expired leaves no gap.
		isWholeKey := len(f.filter.Key.Parts()) == len(f.job.KeyFields())
		if isWholeKey && f.job.CheckCalendar(f.job.CalendarOf(f.filter.Key)) == nil {
			g.seriesOf(f.filter.Key, from)
		}
	}
	selected := 0
	for r, err := range source.rows(nil) {
		if err != nil {
			return nil, err
		}
		if r.End > from {
			selected++
		}
		start := from
		if from == instant.None {
			start = r.End - 1
		}
		s := g.seriesOf(r.Key, start)
		s.lastEnd = r.End
		if r.End <= from || after != nil && r.Compare(*after) <= 0 {
			f.remember(s, r)
		}
		if selected > maxFilledRows || len(g.byKey) > maxFilledKeys {
			return nil, errTooManyGaps()
		}
	}
	return g, g.begin(after)
}

func errTooManyGaps() error {
	return badOption("fill", "would give more than the limit of 1,000,000 rows or 100,000 keys: narrow key, from or to")
}

// seriesOf returns a key's series. A new one starts with the first window that ends after a time.
func (g *gaps) seriesOf(key row.Key, from int64) *series {
	if s := g.byKey[key]; s != nil {
		return s
	}
	calendar := g.fill.job.CalendarOf(key)
	if g.grids[calendar] == nil {
		g.grids[calendar] = window.NewGridOf(g.fill.job, calendar)
	}
	s := &series{grid: g.grids[calendar], lastEnd: instant.None}
	s.next = row.Identity{Span: s.grid.First(from), Key: key}
	g.byKey[key] = s
	return s
}

// begin counts the rows of all series, and queues each from its first window after a row.
func (g *gaps) begin(after *row.Identity) error {
	count := 0
	for _, s := range g.byKey {
		for w := s.next.Span; !g.fill.isOver(s, w); w = s.grid.Next(w) {
			count++
			if count > maxFilledRows {
				return errTooManyGaps()
			}
			if after != nil && s.next.Compare(*after) <= 0 {
				s.next.Span = s.grid.Next(w)
			}
		}
		g.enqueue(s)
	}
	return nil
}

func (g *gaps) enqueue(s *series) {
	if !g.fill.isOver(s, s.next.Span) {
		g.queue.Set(s)
	}
}

// yieldBefore yields the rows of the gaps before a row that exists. It returns false once yield has.
func (g *gaps) yieldBefore(id row.Identity, yield func(row.Row, error) bool) bool {
	for s, found := g.queue.Min(); found && s.next.Compare(id) <= 0; s, found = g.queue.Min() {
		g.queue.PopMin()
		if s.next != id && !yield(g.rowOf(s), nil) {
			return false
		}
		s.next.Span = s.grid.Next(s.next.Span)
		g.enqueue(s)
	}
	return true
}

// rowOf returns the row of a series' next window.
func (g *gaps) rowOf(s *series) row.Row {
	image := row.Image{Phase: engine.PhaseOf(g.fill.job, s.next.End, 0, g.watermark), Result: s.previous}
	if image.Values == nil {
		image.Result = g.fill.plan.EmptyResult(s.next.Span)
	}
	return row.Row{Identity: s.next, Image: image}
}
