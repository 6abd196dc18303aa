package rows

import (
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/row"
)

// editor makes the changes to rows that a layout decides on, and notes each row as it was before.
type editor struct {
	job    *core.Job
	source *timeline.Source
	values *values
	// filesByStart is whether a key's rows differ in their starts, as sessions do. On a grid they
	// differ in their ends.
	filesByStart bool

	// notes has one entry for each row that the command in progress has touched.
	notes []note
	// filed is the number of rows that are filed under keys.
	filed int64
	past  past
}

// slot returns where a row is filed in its key's rowSet.
func (e *editor) slot(w row.Span) int64 {
	if e.filesByStart {
		return w.Start
	}
	return w.End
}

// create files a row that is about to be given its members.
func (e *editor) create(k *key, w row.Span) *liveRow { return e.file(k, w, e.values.owned.NewSet()) }

// file files a row that has that state of the Counted aggregates.
func (e *editor) file(k *key, w row.Span, counted agg.Set) *liveRow {
	r := &liveRow{Span: w, key: k, prefix: k.Prefix, shard: uint8(k.Number % shards), counted: counted}
	k.rows.add(e.slot(w), r)
	e.filed++
	return r
}

// unfile takes a row that is empty or locked from its key, and frees its states.
func (e *editor) unfile(r *liveRow) {
	r.key.rows.remove(e.slot(r.Span))
	e.release(r)
}

// release frees the states of a row that its key no longer has.
func (e *editor) release(r *liveRow) {
	e.filed--
	r.count = 0
	r.carried = false
	r.next = nil
	r.counted = nil
	r.pool = nil
	r.merged = nil
	e.values.reweigh(r)
}

// touch notes a row as it is, unless the command in progress already has. It must come before
// any change to the row, or to the timeline within the row's span, that could show.
func (e *editor) touch(r *liveRow) {
	if r.touched {
		return
	}
	r.touched = true
	if r.epoch != e.past.epoch && r.phase != row.Absent && e.past.wants(r.End) {
		e.save(r)
	}
	n := note{row: r, span: r.Span, before: row.Image{Phase: r.phase, Count: r.count}}
	if r.phase >= e.job.Spec.Emit {
		n.before.Result = e.values.result(r)
	}
	e.notes = append(e.notes, n)
}

// save keeps a row for the readers of earlier versions. If it cannot, they lose their watches.
func (e *editor) save(r *liveRow) {
	r.epoch = e.past.epoch
	image := e.values.image(r, r.phase)
	if r.fresh {
		e.past.save(r.identity(), image)
	} else {
		e.past.clear()
	}
}

// recount changes the count of a row that is about to gain or lose members, and unfiles it at 0.
func (e *editor) recount(r *liveRow, by int64) {
	// Growth cannot show in an open row that is not emitted, unless a count closes the row or a reader
	// watches an earlier version.
	if by < 0 || r.phase != row.Open || e.job.Spec.Emit == row.Open || e.job.Spec.TriggerCount > 0 || e.past.isWatched() || r.carried {
		e.touch(r)
	}
	r.fresh = false
	r.carried = false
	r.count += by
	if r.count == 0 {
		e.unfile(r)
	}
}

// keepsStates reports whether a row may have states that follow each of its members. It reads
// only the row's first fields.
func (e *editor) keepsStates(r *liveRow) bool {
	return len(e.values.owned) > 0 || r.phase >= e.job.Spec.Emit
}

// add counts a member into a row.
func (e *editor) add(r *liveRow, member *timeline.Entry) {
	e.recount(r, 1)
	if !e.keepsStates(r) {
		return
	}
	e.values.add(r, member)
	e.followCounted(r, 1)
}

// remove counts a member out of a row.
func (e *editor) remove(r *liveRow, member *timeline.Entry) {
	if r.count == 1 && r.pool != nil { // The pool outlives the row.
		r.pool.members--
		e.values.owned.Remove(r.counted, e.source.Operands(member))
	}
	e.recount(r, -1)
	if r.count == 0 || !e.keepsStates(r) {
		return
	}
	e.values.remove(r, member)
	e.followCounted(r, -1)
}

// followCounted updates the sizes that go with a row's Counted state, after it gained or lost a member.
func (e *editor) followCounted(r *liveRow, by int64) {
	if len(e.values.owned) == 0 {
		return
	}
	if r.pool != nil {
		r.pool.members += by
	}
	e.values.reweigh(r)
}
