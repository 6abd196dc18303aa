package engine

import (
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/row"
)

// liveRow is a row that is not final. It is filed under its key while its count
// is above zero, and never again after that.
type liveRow struct {
	row.Span
	key    *keyState
	prefix uint64   // the key's
	count  int64    // see Engine.recountHidden
	next   *liveRow // on a grid, a guess at the row of the next window
	alarm[liveRow]
	phase    row.Phase // as of the last commit
	touched  bool
	reported bool // among the changes of the command in progress, so its count is right
	fresh    bool // result is up to date

	// Most events need only the fields above.
	result       row.Result
	counted      agg.Set // of the Counted aggregates
	countedBytes int64
	pool         *pool   // that counted is shared with during a command, or nil
	merged       agg.Set // of the Merged ones, while that can be kept up; else nil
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
	r.count += by
	if r.count == 0 {
		e.unfile(r)
	}
}

// admit counts an event into a row, or with by -1 out of it.
func (e *Engine) admit(r *liveRow, entry *timeline.Entry, by int64) {
	counted, merged := e.plan.Groups[agg.Counted], e.plan.Groups[agg.Merged]
	if len(counted) > 0 && r.pool != nil { // the pool is among the fields that most events need not read
		r.pool.events += by
		if r.count+by == 0 { // the pool outlives the row
			counted.Remove(r.counted, e.source.Operands(entry))
		}
	}
	e.recount(r, by)
	if r.count == 0 || len(counted) == 0 && r.phase < e.spec.Emit {
		return
	}
	if operands := e.source.Operands(entry); by > 0 {
		counted.Add(r.counted, operands)
		if r.merged != nil {
			merged.Add(r.merged, operands)
		}
	} else {
		counted.Remove(r.counted, operands)
		if r.merged != nil && !merged.Remove(r.merged, operands) {
			r.merged = nil
		}
	}
	if len(counted) > 0 {
		e.reweigh(r)
	}
}

// recountHidden puts a row's count right. While a row is not emitted, a lazy engine
// may add events to its key without telling it, so its count can be too low.
func (e *Engine) recountHidden(r *liveRow) {
	if e.lazy && r.phase < e.spec.Emit && r.count > 0 {
		count := int64(r.key.events.Count(e.source, r.Span))
		r.count, r.fresh = count, r.fresh && count == r.count
	}
}

// newRow files a row that is about to be given its events.
func (e *Engine) newRow(k *keyState, w row.Span) *liveRow {
	r := &liveRow{Span: w, key: k, prefix: k.prefix, counted: e.plan.Groups[agg.Counted].NewSet()}
	k.rows.add(e.layout.slot(w), r)
	e.rows++
	return r
}

func (e *Engine) unfile(r *liveRow) {
	r.key.rows.remove(e.layout.slot(r.Span))
	r.count, r.next, r.counted, r.pool, r.merged = 0, nil, nil, nil, nil
	e.rows--
	e.reweigh(r)
}

// resultOf returns a row's values. If the call in progress is cancelled, they may be
// wrong and are not kept, and the caller must fail.
func (e *Engine) resultOf(r *liveRow) row.Result {
	if r.fresh || e.source.GivesUp() {
		return r.result
	}
	sets := e.scratchSets
	sets[agg.Counted] = r.counted
	if r.merged != nil {
		sets[agg.Merged] = r.merged
	} else if len(sets[agg.Merged]) > 0 {
		if r.phase >= e.spec.Emit && e.plan.KeepsMerged(r.count) { // it changes after being emitted
			r.merged = e.plan.Groups[agg.Merged].NewSet()
			sets[agg.Merged] = r.merged
		}
		sets[agg.Merged].Reset()
		r.key.events.Fold(e.source, sets[agg.Merged], r.Span)
	}
	if folded := sets[agg.Folded]; len(folded) > 0 {
		folded.Reset()
		for entry := range r.key.events.In(e.source, r.Span) {
			if e.source.GivesUp() {
				break
			}
			e.plan.Groups[agg.Folded].Add(folded, e.source.Operands(&entry))
		}
	}
	if e.plan.NeedsRepair(&sets) && !e.source.GivesUp() {
		e.plan.Repair(&sets, r.key.events.OperandsIn(e.source, r.Span))
	}
	r.result = e.plan.Result(&sets, &e.scratchBytes)
	r.fresh = !e.source.GivesUp()
	e.reweigh(r)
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

// touchDue touches the rows whose phase a watermark changes. A session's end moves
// with most of its events, so timers are left to ring early, and are put right here.
func (e *Engine) touchDue(watermark int64) {
	for t := e.timers.first(); t.due <= watermark; t = e.timers.first() {
		for _, r := range e.timers.ring(t) {
			if due := e.dueAt(r); r.touched || due <= watermark {
				e.touch(r)
			} else {
				e.timers.set(r, due)
			}
		}
	}
}

// NextPhaseChange returns the lowest watermark that would change a row's phase,
// or instant.Never.
func (e *Engine) NextPhaseChange() int64 {
	for {
		t := e.timers.first()
		if len(t.items) == 0 || e.dueAt(t.items[0]) == t.due {
			return t.due
		}
		e.timers.set(t.items[0], e.dueAt(t.items[0]))
	}
}

// settle ends a command: it brings the touched rows' phases and timers in line
// with a watermark.
func (e *Engine) settle(watermark int64) {
	e.dividePools()
	had := len(e.unsealed)
	for i, t := range e.touched {
		if i%warmRun == 0 {
			warmTouched(e.touched[i:min(i+warmRun, len(e.touched))])
		}
		r := t.row
		if r.phase != row.Absent {
			e.live[r.phase]--
		}
		phase := e.phaseAt(r, watermark)
		if phase >= e.spec.Emit && phase != row.Final && !r.reported {
			e.recountHidden(r)
		} else if phase < e.spec.Emit {
			r.merged = nil
		}
		r.touched, r.reported, r.phase = false, false, phase
		switch r.phase {
		case row.Absent:
			e.timers.cancel(r)
			e.dropIfEmpty(r.key)
		case row.Final:
			e.timers.cancel(r)
			e.unfile(r)
			e.unsealed = append(e.unsealed, r.nameIn(r.Span))
		default:
			e.live[r.phase]++
			e.timers.ringBy(r, e.dueAt(r))
		}
	}
	e.touched = reuse(e.touched)
	if e.join != nil {
		e.join.settle()
	}
	sortRows(e.unsealed[had:], func(n rowName) rowName { return n })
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
