package engine

import (
	"bytes"
	"slices"

	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// liveRow is a row that is not final. It is filed under its key while its count
// is above zero, and never again after that.
type liveRow struct {
	row.Span
	key     *keyState
	count   int64
	values  []byte    // nil until someone needs them
	next    *liveRow  // on a grid, a guess at the row of the next window
	timer   int32     // one more than the position in the timers, or 0
	phase   row.Phase // as of the last commit
	touched bool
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
		t.before.Values = e.valuesOf(r)
	}
	e.touched = append(e.touched, t)
}

// recount notes that a row is about to gain or lose events.
func (e *Engine) recount(r *liveRow, by int64) {
	e.touch(r)
	r.values = nil
	if r.count += by; r.count == 0 {
		e.unfile(r)
	}
}

func (e *Engine) newRow(k *keyState, w row.Span, count int64) *liveRow {
	r := &liveRow{Span: w, key: k}
	k.rows.Set(e.layout.slot(w), r)
	e.recount(r, count)
	return r
}

func (e *Engine) unfile(r *liveRow) {
	r.key.rows.Delete(e.layout.slot(r.Span))
	r.count, r.next = 0, nil
}

func (e *Engine) valuesOf(r *liveRow) []byte {
	if r.values == nil {
		e.scratchSet.Reset()
		r.key.events.Fold(e.source, e.scratchSet, r.Span)
		e.scratchBytes = e.plan.AppendValues(e.scratchBytes[:0], e.scratchSet)
		r.values = bytes.Clone(e.scratchBytes)
	}
	return r.values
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

// finalRow is a final row whose events are still in memory.
type finalRow struct {
	row.Identity
	key *keyState
}

// settle ends a command: it brings the touched rows' phases and timers in line
// with a watermark, and returns how many became final.
func (e *Engine) settle(watermark int64) uint64 {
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
			e.unsealed = append(e.unsealed, finalRow{r.identity(), r.key})
		default:
			e.live[r.phase]++
			e.timers.ringBy(r, e.dueAt(r))
		}
	}
	e.touched = reuse(e.touched)
	slices.SortFunc(e.unsealed[had:], func(a, b finalRow) int { return a.Compare(b.Identity) })
	return uint64(len(e.unsealed) - had)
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
