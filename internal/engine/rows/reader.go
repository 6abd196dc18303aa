package rows

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/cold"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/keytable"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// Reader reads a Table between commands. It changes no row, but it fills the table's caches and
// thaws cold state, so it too is for one goroutine at a time.
type Reader struct{ table *Table }

// Reader returns a reader of the table, which sees its later changes too.
func (t *Table) Reader() Reader { return Reader{t} }

// Count returns the number of rows in a phase that are not locked.
func (r Reader) Count(phase row.Phase) uint64 {
	return r.table.phases.counts[phase] + uint64(r.table.coldRows.counts[phase])
}

// Page selects the first rows after one, in the order of rows, whatever their phases.
type Page struct {
	// Key is a prefix of the rows' keys, and Span is one that they overlap.
	Key  row.Key
	Span row.Span
	// LastEnd is the latest end that they may have.
	LastEnd int64
	After   row.Identity
	Limit   int
}

// Everything is the page of all rows.
var Everything = Page{Span: row.Always, LastEnd: instant.Never, After: row.EndOf(instant.None), Limit: math.MaxInt / 2}

func (p *Page) selects(id row.Identity) bool { return id.Overlaps(p.Span) && id.Key.HasPrefix(p.Key) }

// LiveRows returns a page of the rows that are not locked.
func (r Reader) LiveRows(ctx context.Context, page Page) (rows []row.Row, _ error) {
	t := r.table
	leave := t.Within(ctx)
	defer leave()
	if first := max(page.Span.Start, t.coldRows.reached.locked); page.After.End <= first {
		page.After = row.EndOf(first)
	}
	err := t.access.Read(func() {
		keys := t.keys.All()
		if job := t.job.Spec; len(page.Key.Parts()) == len(job.KeyFields()) && job.Window.Type != spec.NoWindow {
			k := t.coldKeys.load([]byte(page.Key))
			if k == nil {
				return
			}
			keys = slices.Values([]*key{k})
			rows = r.coldRowsOf(k, &page)
		} else {
			rows = r.coldRowsIn(&page)
		}
		hot := r.firstHotRows(keys, &page, rows)
		rows = slices.Grow(rows, len(hot))
		for _, live := range hot {
			if ctx.Err() != nil {
				return
			}
			rows = append(rows, row.Row{Identity: live.identity(), Image: t.values.image(live, live.phase)})
		}
	})
	slices.SortFunc(rows, func(a, b row.Row) int { return a.Compare(b.Identity) })
	return rows[:min(len(rows), page.Limit)], cmp.Or(err, ctx.Err())
}

func (r Reader) coldRowsIn(page *Page) (rows []row.Row) {
	all := &r.table.coldRows
	all.scan(page.After, page.Key, func(found *coldRow) bool {
		if found.End > page.LastEnd || found.Start >= page.Span.End && r.table.job.Spec.Window.IsOneGrid() {
			return false
		}
		if page.selects(found.Identity) {
			rows = append(rows, row.Row{Identity: found.Identity, Image: all.image(found, all.reached.watermark)})
		}
		return len(rows) < page.Limit
	})
	return rows
}

func (r Reader) coldRowsOf(k *key, page *Page) (rows []row.Row) {
	all := &r.table.coldRows
	after := page.After.End
	if after != instant.None { // One row may end with page.After, and come either before or after it.
		after--
	}
	for _, w := range r.table.coldKeys.rowsAfter(k, after, page.Limit+1) {
		id := row.Identity{Span: w, Key: k.Name}
		if id.Compare(page.After) > 0 && w.End <= page.LastEnd && page.selects(id) && len(rows) < page.Limit {
			found := all.get(id)
			rows = append(rows, row.Row{Identity: id, Image: all.image(&found, all.reached.watermark)})
		}
	}
	return rows
}

// firstHotRows returns those rows of some keys that can be on a page beside some other rows. No
// index has the hot rows of all keys in order, so it looks into every key, but it computes no row.
func (r Reader) firstHotRows(keys iter.Seq[*key], page *Page, others []row.Row) []*liveRow {
	after := nameOf(page.After)
	bound := nameOf(row.EndOf(page.LastEnd))
	if len(others) == page.Limit {
		bound = nameOf(others[len(others)-1].Identity)
	}
	var first []*liveRow
	sortAndTrim := func() {
		sortRows(first, func(r **liveRow) rowName { return (*r).nameIn((*r).Span) })
		if len(first) >= page.Limit {
			first = first[:page.Limit]
			last := first[page.Limit-1]
			bound = last.nameIn(last.Span)
		}
	}
	for k := range keys {
		if page.Key != "" && !k.Name.HasPrefix(page.Key) {
			continue
		}
		// Once the page is known to lie within one window, a key's name tells whether its rows are worth a search.
		if name := (rowName{Span: after.Span, prefix: k.Prefix, key: k}); after.Span == bound.Span && !name.isWithin(after, bound) {
			continue
		}
		for live := range k.rows.after(r.slotBefore(k, page.After.End)) {
			name := live.nameIn(live.Span)
			if live.Start >= page.Span.End || name.compare(bound) > 0 {
				break
			}
			if name.compare(after) > 0 {
				first = append(first, live)
			}
		}
		if len(first) >= 2*page.Limit {
			sortAndTrim()
		}
	}
	sortAndTrim()
	return first
}

// slotBefore returns where to start a search for a key's hot rows that end at a time or later. All of those are filed
// after the slot, and at most one earlier row is.
func (r Reader) slotBefore(k *key, end int64) int64 {
	before := max(end, instant.None+1) - 1
	if r.table.edit.filesByStart {
		// A key's sessions do not overlap, so of those that start before the time only the last can reach it.
		if last := k.rows.floor(before); last.row != nil {
			return last.slot - 1
		}
	}
	return before
}

// nameOf returns a name that is only for comparing.
func nameOf(id row.Identity) rowName {
	prefix := keytable.PrefixOf(id.Key)
	return rowName{Span: id.Span, prefix: prefix, key: &key{Label: keytable.Label{Name: id.Key}}}
}

// Watch keeps the rows of the current version readable, through ChangedRows, until Unwatch.
func (r Reader) Watch() { r.table.edit.past.watch(r.table.job.State.Version, r.LastEnd()) }

// LastEnd returns a time that is no earlier than the end of any row.
func (r Reader) LastEnd() int64 {
	reached := r.table.job.State.Reached(r.table.job.Spec)
	if reached == instant.None {
		return instant.None
	}
	return r.table.bounds.LastEnd(reached)
}

// KeptLevels returns what the sealed members have left, in the order of keys.
func (r Reader) KeptLevels() []core.KeptLevels { return r.table.values.kept.list() }

// Unwatch ends the watch of a version, if there is one.
func (r Reader) Unwatch(version uint64) { r.table.edit.past.unwatch(version) }

// ChangedRows returns a page of the rows that have changed since a version, as they were at that
// version but not always in their phases then. One that did not exist is row.Absent. It reports whether the
// version is still watched.
func (r Reader) ChangedRows(version uint64, page Page) (rows []row.Row, watched bool) {
	p := &r.table.edit.past
	at := p.find(version)
	if at < 0 {
		return nil, false
	}
	p.changedSince(p.watches[at], page.After, func(saved *savedRow) bool {
		if saved.End <= page.LastEnd && page.selects(saved.Identity) {
			rows = append(rows, row.Row{Identity: saved.Identity, Image: saved.Image})
		}
		return saved.End <= page.LastEnd && len(rows) < page.Limit
	})
	return rows, true
}

// HasLiveRow reports whether a row exists and is not locked.
func (r Reader) HasLiveRow(id row.Identity) (found bool, _ error) {
	t := r.table
	err := t.access.Read(func() {
		k := t.coldKeys.load([]byte(id.Key))
		if k == nil {
			return
		}
		live := k.rows.get(t.edit.slot(id.Span))
		found = live != nil && live.Span == id.Span
		if !found && k.cold != nil && id.End > t.coldRows.reached.locked {
			found = t.access.Get(t.coldRows.keyOf(cold.Rows, id)) != nil
		}
	})
	return found, err
}

// Unsealed returns the locked rows whose members are still in the table, in order.
func (r Reader) Unsealed() (rows []row.Identity, _ error) {
	t := r.table
	for _, name := range t.finals.unsealed {
		rows = append(rows, name.identity())
	}
	err := t.access.Read(func() {
		t.coldRows.scan(t.finals.last, "", func(found *coldRow) bool {
			isLocked := found.End <= t.coldRows.reached.locked
			if isLocked {
				rows = append(rows, found.Identity)
			}
			return isLocked
		})
	})
	slices.SortFunc(rows, row.Identity.Compare)
	return rows, err
}

// VisitMembers visits the members of one key within a span, in order. It thaws them, about count at a time.
func (r Reader) VisitMembers(name row.Key, span row.Span, count int, visit func(active.Event) (more bool)) error {
	t := r.table
	return t.access.Read(func() {
		k := t.coldKeys.load([]byte(name))
		for k != nil && span.Start < span.End && !t.access.Failed() {
			hotBefore := t.coldKeys.thawFirst(k, span, count)
			for entry := range k.members.In(t.edit.source, row.Span{Start: span.Start, End: hotBefore}) {
				if !visit(t.members.Get(entry.Ref)) {
					return
				}
			}
			span.Start = hotBefore
		}
	})
}

// WalkMembersOf is WalkMembers for one key.
func (r Reader) WalkMembersOf(name row.Key, span row.Span, visit func(*cold.Member)) error {
	t := r.table
	return t.access.Read(func() {
		k := t.coldKeys.load([]byte(name))
		if k == nil {
			return
		}
		var m cold.Member
		for entry := range k.members.In(t.edit.source, span) {
			m = cold.MemberOf(t.members.Get(entry.Ref))
			visit(&m)
		}
		t.coldKeys.thawer.Walk(k.cold, span, visit)
	})
}

// WalkMembers visits the members within a span whose keys start with a prefix, in no particular
// order. It thaws none.
func (r Reader) WalkMembers(prefix row.Key, span row.Span, visit func(*cold.Member)) error {
	t := r.table
	var m cold.Member
	for member := range t.members.All() {
		if span.Holds(member.Time()) && (prefix == "" || t.KeyName(member.Key()).HasPrefix(prefix)) {
			m = cold.MemberOf(member)
			visit(&m)
		}
	}
	if !t.access.InUse {
		return nil
	}
	return t.access.Read(func() { t.coldKeys.walk(prefix, span, visit) })
}
