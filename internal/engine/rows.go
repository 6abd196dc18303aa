package engine

import (
	"slices"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// liveRow is a row that is not final. It is filed under its key while its count
// is above zero, and never again after that.
type liveRow struct {
	row.Span
	key     *keyState
	count   int64
	next    *liveRow  // on a grid, a guess at the row of the next window
	timer   int32     // one more than the position in the timers, or 0
	phase   row.Phase // as of the last commit
	touched bool
	fresh   bool // result is up to date

	// Most events need only the fields above, which share a cache line.
	result  row.Result
	counted agg.Set // of the Counted aggregates
}

// touched is a row as it was before the command in progress. Its values are noted
// only if it was emitted.
type touched struct {
	row    *liveRow
	span   row.Span
	before row.Image
}

func (r *liveRow) identity() row.Identity { return row.Identity{Span: r.Span, Key: r.key.name} }

func (e *Engine) touch(r *liveRow) {
	if r.touched {
		return
	}
	r.touched = true
	t := touched{row: r, span: r.Span, before: row.Image{Phase: r.phase, Count: r.count}}
	if r.phase >= e.spec.Emit {
		t.before.Result = e.resultOf(r)
	}
	e.touched = append(e.touched, t)
}

// recount notes that a row is about to gain or lose events.
func (e *Engine) recount(r *liveRow, by int64) {
	// Growing cannot show in an open row that is not emitted, unless a count closes it.
	if by < 0 || r.phase != row.Open || e.spec.Emit == row.Open || e.spec.TriggerCount > 0 {
		e.touch(r)
	}
	r.fresh = false
	if r.count += by; r.count == 0 {
		e.unfile(r)
	}
}

// admit counts an event into a row, or with by -1 out of it.
func (e *Engine) admit(r *liveRow, ref active.Ref, by int64) {
	e.recount(r, by)
	if counted := e.plan.Groups[agg.Counted]; len(counted) > 0 && by > 0 {
		counted.Add(r.counted, e.source.Operands(ref))
	} else if len(counted) > 0 && r.count > 0 {
		counted.Remove(r.counted, e.source.Operands(ref))
	}
}

// newRow files a row that is about to be given its events.
func (e *Engine) newRow(k *keyState, w row.Span) *liveRow {
	r := &liveRow{Span: w, key: k, counted: e.plan.Groups[agg.Counted].NewSet()}
	k.rows.Set(e.layout.slot(w), r)
	return r
}

func (e *Engine) unfile(r *liveRow) {
	r.key.rows.Delete(e.layout.slot(r.Span))
	r.count, r.next, r.counted = 0, nil, nil
}

func (e *Engine) resultOf(r *liveRow) row.Result {
	if r.fresh {
		return r.result
	}
	sets := e.scratchSets
	sets[agg.Counted] = r.counted
	if merged := sets[agg.Merged]; len(merged) > 0 {
		merged.Reset()
		r.key.events.Fold(e.source, merged, r.Span)
	}
	if folded := sets[agg.Folded]; len(folded) > 0 {
		folded.Reset()
		for entry := range r.key.events.In(r.Span) {
			e.plan.Groups[agg.Folded].Add(folded, e.source.Operands(entry.Ref))
		}
	}
	r.result, r.fresh = e.plan.Result(&sets, &e.scratchBytes), true
	return r.result
}

func (e *Engine) phaseAt(r *liveRow, watermark int64) row.Phase {
	switch trigger := e.spec.TriggerCount; {
	case r.count == 0:
		return row.Absent
	case watermark >= r.End+e.spec.Lateness:
		return row.Final
	case watermark >= r.End || trigger > 0 && r.count >= trigger:
		return row.Closing
	}
	return row.Open
}

// dueAt returns the watermark at which a row next changes phase.
func (e *Engine) dueAt(r *liveRow) int64 {
	if r.phase == row.Open {
		return r.End
	}
	return r.End + e.spec.Lateness
}

// touchDue touches the rows whose phase a watermark changes.
func (e *Engine) touchDue(watermark int64) {
	for e.nextDue(watermark) <= watermark {
		r := e.timers[0].row
		e.timers.cancel(r)
		e.touch(r)
	}
}

// nextDue returns the first timer's time, which is exact if it is within limit.
// A session's end moves with most of its events, so timers are left to ring early
// and are put right here.
func (e *Engine) nextDue(limit int64) int64 {
	for len(e.timers) > 0 {
		first := e.timers[0]
		if first.due > limit || first.row.touched || first.due == e.dueAt(first.row) {
			return first.due
		}
		e.timers.set(first.row, e.dueAt(first.row))
	}
	return instant.Never
}

// NextPhaseChange returns the lowest watermark that would change a row's phase,
// or instant.Never.
func (e *Engine) NextPhaseChange() int64 { return e.nextDue(instant.Never) }

// settle ends a command: it brings the touched rows' phases and timers in line
// with a watermark.
func (e *Engine) settle(watermark int64) {
	had := len(e.unsealed)
	for _, t := range e.touched {
		r := t.row
		if r.phase != row.Absent {
			e.live[r.phase]--
		}
		r.touched, r.phase = false, e.phaseAt(r, watermark)
		switch r.phase {
		case row.Absent:
			e.timers.cancel(r)
			e.keys.dropIfEmpty(r.key)
		case row.Final:
			e.timers.cancel(r)
			e.unfile(r)
			e.unsealed = append(e.unsealed, r.key.rowIn(r.Span))
		default:
			e.live[r.phase]++
			e.timers.ringBy(r, e.dueAt(r))
		}
	}
	e.touched = reuse(e.touched)
	slices.SortFunc(e.unsealed[had:], func(a, b rowName) int { return a.compare(&b) })
}

// maxReusedItems bounds what a list keeps between commands, so that one huge
// command does not hold its memory for good.
const maxReusedItems = 1 << 17

func reuse[T any](list []T) []T {
	if cap(list) > maxReusedItems {
		return nil
	}
	clear(list)
	return list[:0]
}
