package rows

import (
	"context"
	"iter"
	"slices"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// Reader reads a Table between commands. It changes no row, but it fills the table's caches, so
// it too is for one goroutine at a time.
type Reader struct{ table *Table }

// Reader returns a reader of the table, which sees its later changes too.
func (t *Table) Reader() Reader { return Reader{t} }

// Count returns the number of rows that are open, or that are closing.
func (r Reader) Count(phase row.Phase) uint64 { return r.table.phases.counts[phase] }

// LiveRows returns the selected rows that are not final, in no particular order. It fails only
// with the context's error.
func (r Reader) LiveRows(ctx context.Context, filter row.Filter) ([]row.Row, error) {
	leave := r.table.Within(ctx)
	defer leave()
	var rows []row.Row
	for k := range r.keysToSearch(filter.Key) {
		if ctx.Err() != nil {
			break
		}
		if k == nil || !k.Name.HasPrefix(filter.Key) {
			continue
		}
		for live := range k.rows.all() {
			if live.Start >= filter.Span.End {
				break
			}
			if filter.Matches(live.identity(), live.phase) {
				rows = append(rows, row.Row{Identity: live.identity(), Image: r.table.edit.image(live, live.phase)})
			}
		}
	}
	return rows, ctx.Err()
}

// keysToSearch yields the keys that may start with a prefix. A whole key is looked up, and may give nil.
func (r Reader) keysToSearch(prefix row.Key) iter.Seq[*key] {
	job := r.table.job.Spec
	if len(prefix.Parts()) == len(job.KeyFields()) && job.Window.Type != spec.NoWindow {
		return slices.Values([]*key{r.table.keys.Find([]byte(prefix))})
	}
	return r.table.keys.All()
}

// HasLiveRow reports whether a row exists and is not final.
func (r Reader) HasLiveRow(id row.Identity) bool {
	k := r.table.keys.Find([]byte(id.Key))
	if k == nil {
		return false
	}
	live := k.rows.get(r.table.edit.slot(id.Span))
	return live != nil && live.Span == id.Span
}

// Unsealed returns the final rows whose members are still in memory, in order.
func (r Reader) Unsealed() (rows []row.Identity) {
	for _, name := range r.table.finals.unsealed {
		rows = append(rows, name.identity())
	}
	return rows
}

// MembersOf yields the members of one key within a span, in order.
func (r Reader) MembersOf(name row.Key, span row.Span) iter.Seq[active.Event] {
	return func(yield func(active.Event) bool) {
		k := r.table.keys.Find([]byte(name))
		if k == nil {
			return
		}
		for entry := range k.members.In(r.table.edit.source, span) {
			if !yield(r.table.members.Get(entry.Ref)) {
				return
			}
		}
	}
}

// MembersUnder yields the members within a span whose keys start with a prefix, in no particular order.
func (r Reader) MembersUnder(prefix row.Key, span row.Span) iter.Seq[active.Event] {
	return func(yield func(active.Event) bool) {
		for member := range r.table.members.All() {
			selected := span.Holds(member.Time()) && (prefix == "" || r.table.KeyName(member.Key()).HasPrefix(prefix))
			if selected && !yield(member) {
				return
			}
		}
	}
}
