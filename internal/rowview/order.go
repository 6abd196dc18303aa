package rowview

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/num"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/rowfilter"
	"github.com/errata-stream/errata/internal/spec"
)

const (
	maxOrderTerms = 8
	// maxComparedBytes is how much of a text its place in an order depends on, which keeps cursors short.
	maxComparedBytes = 256
)

// order is how the rows of a window are ranked. Rows that are equal in all its terms go by their keys.
type order struct {
	terms []term
	// top is how many rows of each window are given.
	top int
}

type term struct {
	read         rowfilter.Field
	isDescending bool
}

// newOrder returns nil if there are no names.
func newOrder(job *spec.Spec, names []string, top int) (*order, error) {
	switch {
	case top < 0:
		return nil, badOption("top", "must be at least 1")
	case len(names) > maxOrderTerms:
		return nil, badOption("order", "has %d names, and the limit is %d", len(names), maxOrderTerms)
	case len(names) == 0 && top > 0:
		return nil, badOption("top", "needs an order, such as order=-count")
	case len(names) == 0:
		return nil, nil
	}
	o := &order{top: cmp.Or(top, math.MaxInt)}
	for _, name := range names {
		name, isDescending := strings.CutPrefix(name, "-")
		read, err := readerOf(job, name)
		if err != nil {
			return nil, badOption("order", "%v", err)
		}
		o.terms = append(o.terms, term{read, isDescending})
	}
	return o, nil
}

func readerOf(job *spec.Spec, name string) (rowfilter.Field, error) {
	if name == "count" {
		return func(r row.Row) []byte { return strconv.AppendInt(nil, r.Count, 10) }, nil
	}
	read, err := rowfilter.Bind(job, name, []string{"count"})
	if err != nil && slices.Contains(spec.RowVariables, name) {
		return nil, fmt.Errorf("ranks the rows within each window, and so cannot go by %s: the windows are always in the order of time", name)
	}
	return read, err
}

// value is what a row has for one term. Numbers come before texts, and anything else counts as its JSON.
type value struct {
	kind   kind
	number num.Decimal
	text   string
}

type kind uint8

const (
	null kind = iota
	number
	text
)

func valueOf(raw jsontext.Value) value {
	switch raw.Kind() {
	case 0, 'n':
		return value{}
	case '0':
		if n, err := num.ParsePlain(string(raw)); err == nil {
			return value{kind: number, number: n}
		}
	case '"':
		raw, _ = jsontext.AppendUnquote(nil, raw) // The engine wrote it.
	}
	return value{kind: text, text: strings.ToValidUTF8(string(raw[:min(len(raw), maxComparedBytes)]), "")}
}

// json returns what valueOf reads as the same value.
func (v value) json() string {
	switch v.kind {
	case number:
		return v.number.String()
	case text:
		return string(row.AppendText(nil, v.text))
	}
	return "null"
}

// compare puts null last in both directions.
func (t term) compare(a, b value) int {
	if a.kind == null || b.kind == null {
		return cmp.Compare(b.kind, a.kind)
	}
	ascending := cmp.Or(cmp.Compare(a.kind, b.kind), a.number.Cmp(b.number), strings.Compare(a.text, b.text))
	if t.isDescending {
		return -ascending
	}
	return ascending
}

// ranked is a row with its values for the terms.
type ranked struct {
	row.Row
	values []value
}

func (o *order) compare(a, b ranked) int {
	for i, t := range o.terms {
		if c := t.compare(a.values[i], b.values[i]); c != 0 {
			return c
		}
	}
	return cmp.Compare(a.Key, b.Key)
}

// ranking finds the next few rows of one window. It holds about twice as many.
type ranking struct {
	order *order
	span  row.Span
	// given is how many rows earlier pages had, and last is the last of those, or nil.
	given int
	last  *ranked
	// wanted is how many rows to find. best has those so far, and hasMore is whether others were dropped.
	wanted  int
	best    []ranked
	hasMore bool
}

func (o *order) begin(span row.Span, limit int) *ranking {
	return &ranking{order: o, span: span, wanted: min(limit, o.top)}
}

// resume is begin for the rest of a window.
func (o *order) resume(at *Cursor, limit int) (*ranking, error) {
	if len(at.Values) != len(o.terms) || at.Rank >= o.top {
		return nil, badOption("cursor", "is of a listing with another order or top")
	}
	last := &ranked{Row: row.Row{Identity: *at.Identity()}}
	for _, raw := range at.Values {
		last.values = append(last.values, valueOf(jsontext.Value(raw)))
	}
	return &ranking{order: o, span: at.Span, given: at.Rank, last: last, wanted: min(limit, o.top-at.Rank)}, nil
}

func (w *ranking) offer(r row.Row) {
	candidate := ranked{Row: r, values: make([]value, len(w.order.terms))}
	for i, t := range w.order.terms {
		candidate.values[i] = valueOf(t.read(r))
	}
	wasGiven := w.last != nil && w.order.compare(candidate, *w.last) <= 0
	isTooLow := w.hasMore && w.order.compare(candidate, w.best[w.wanted-1]) > 0
	if wasGiven || isTooLow {
		return
	}
	w.best = append(w.best, candidate)
	if len(w.best) > 2*w.wanted {
		w.trim()
	}
}

func (w *ranking) trim() {
	slices.SortFunc(w.best, w.order.compare)
	if len(w.best) > w.wanted {
		w.best = w.best[:w.wanted]
		w.hasMore = true
	}
}

// appendRows appends the rows that were found. It returns a cursor if the window has more to give.
func (w *ranking) appendRows(rows []row.Row) ([]row.Row, *Cursor) {
	w.trim()
	for _, r := range w.best {
		rows = append(rows, r.Row)
	}
	rank := w.given + len(w.best)
	if !w.hasMore || rank == w.order.top {
		return rows, nil
	}
	last := w.best[len(w.best)-1]
	next := cursorAfter(last.Identity)
	next.Rank = rank
	for _, v := range last.values {
		next.Values = append(next.Values, v.json())
	}
	return rows, next
}
