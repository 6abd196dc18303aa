package engine

import (
	"cmp"
	"slices"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/prefetch"
	"github.com/errata-stream/errata/internal/row"
)

// difference is a change in the making. It is small, since it gets sorted.
type difference struct {
	rowName
	before, after *touched // nil where that side is not emitted
}

// changes returns the net difference that the staged command and a watermark make
// to the emitted rows.
func (e *Engine) changes(cmd *Command, watermark int64, past History) ([]row.Change, error) {
	e.dividePools()
	e.touchDue(watermark)
	diffs := e.differences(watermark)
	defer func() { e.scratchDiffs = reuse(diffs) }()
	if len(diffs) == 0 {
		return nil, nil
	}
	marks, err := e.gatherMarks(cmd, diffs, past)
	defer releaseMarks(diffs)
	if err != nil {
		return nil, err
	}
	changes := make([]row.Change, 0, len(diffs))
	for _, deletes := range [...]bool{true, false} {
		for i, d := range diffs {
			if i%warmRun == 0 && !deletes {
				e.warmRows(diffs[i:min(i+warmRun, len(diffs))])
			}
			if (d.after == nil) != deletes {
				continue
			}
			c := row.Change{Identity: d.identity(), Cause: causeOf(marks[d.key.marksFrom:d.key.marksTo], e.layout.causes(d.Span))}
			if d.before != nil {
				c.Before = d.before.before
			}
			if d.after != nil {
				r := d.after.row
				e.recountHidden(r)
				r.reported = true
				c.After = row.Image{Phase: e.phaseAt(r, watermark), Count: r.count, Result: e.resultOf(r)}
			}
			if len(c.Cause) > 0 || c.Before.Phase != c.After.Phase {
				changes = append(changes, c)
			}
		}
	}
	return changes, nil
}

// differences pairs the touched rows' two sides by identity, in row order.
func (e *Engine) differences(watermark int64) []difference {
	diffs := e.scratchDiffs
	for i := range e.touched {
		if i+warmRun < len(e.touched) {
			prefetch.Line(e.touched[i+warmRun].row)
		}
		t, r := &e.touched[i], e.touched[i].row
		was, is := t.before.Phase >= e.spec.Emit, e.phaseAt(r, watermark) >= e.spec.Emit
		if !was && !is {
			continue
		}
		if was && is && t.span == r.Span {
			diffs = append(diffs, difference{r.nameIn(r.Span), t, t})
			continue
		}
		if was {
			diffs = append(diffs, difference{r.nameIn(t.span), t, nil})
		}
		if is {
			diffs = append(diffs, difference{r.nameIn(r.Span), nil, t})
		}
	}
	sortRows(diffs, func(d difference) rowName { return d.rowName })
	// A row that went and came back has its two sides in two entries.
	paired := diffs[:0]
	for _, d := range diffs {
		if n := len(paired) - 1; n >= 0 && paired[n].rowName == d.rowName {
			paired[n].before, paired[n].after = cmp.Or(paired[n].before, d.before), cmp.Or(paired[n].after, d.after)
		} else {
			paired = append(paired, d)
		}
	}
	clear(diffs[len(paired):])
	return paired
}

// mark is where an event that the command changed was before it, or is after it.
type mark struct {
	time int64
	id   string
}

// gatherMarks returns the marks of the keys in diffs. Each key's are together and
// in time order, where its marksFrom and marksTo say.
func (e *Engine) gatherMarks(cmd *Command, diffs []difference, past History) ([]mark, error) {
	var keys []*keyState
	for i, d := range diffs {
		if i+warmRun < len(diffs) {
			prefetch.Line(&diffs[i+warmRun].key.wantsMarks)
		}
		if !d.key.wantsMarks {
			d.key.wantsMarks, keys = true, append(keys, d.key)
		}
	}
	gather := e.eventMarks
	if e.join != nil {
		gather = e.join.marks
	}
	unsorted, err := gather(cmd, past, diffs[len(diffs)-1].End)
	if err != nil {
		return nil, err
	}
	for _, m := range unsorted {
		m.key.marksTo++
	}
	var total int32
	for _, k := range keys {
		k.marksFrom, k.marksTo, total = total, total, total+k.marksTo
	}
	marks := make([]mark, total)
	for _, m := range unsorted {
		marks[m.key.marksTo] = mark{m.time, string(e.events.Get(m.event).ID())}
		m.key.marksTo++
	}
	for _, k := range keys {
		slices.SortFunc(marks[k.marksFrom:k.marksTo], func(a, b mark) int { return cmp.Compare(a.time, b.time) })
	}
	return marks, nil
}

func releaseMarks(diffs []difference) {
	for _, d := range diffs {
		d.key.wantsMarks, d.key.marksFrom, d.key.marksTo = false, 0, 0
	}
}

// keyedMark is a mark that is yet to be filed.
type keyedMark struct {
	key   *keyState
	time  int64
	event active.Ref
}

// eventMarks returns the first and last versions of the events that the command
// changed on the whole, before a time and for the keys that want marks.
func (e *Engine) eventMarks(cmd *Command, past History, before int64) (marks []keyedMark, err error) {
	for i, d := range e.edits {
		restored, err := e.restores(cmd, past, i)
		if err != nil {
			return nil, err
		}
		if restored || d.superseded {
			continue
		}
		for _, ref := range [...]active.Ref{d.origin, d.added} {
			if ref == 0 {
				continue
			}
			if ev := e.events.Get(ref); ev.Time() < before && e.keyOf(ev).wantsMarks {
				marks = append(marks, keyedMark{e.keyOf(ev), ev.Time(), ref})
			}
		}
	}
	return marks, nil
}

// restores reports whether a line is the last on its event, and leaves it as it was
// before the command.
func (e *Engine) restores(cmd *Command, past History, line int) (bool, error) {
	if d := e.edits[line]; !d.superseded && d.origin != d.removed && d.origin != 0 && d.added != 0 {
		return e.same(cmd, past, e.events.Get(d.origin), &cmd.Lines[line])
	}
	return false, nil
}

func causeOf(marks []mark, times row.Span) []string {
	byTime := func(m mark, t int64) int { return cmp.Compare(m.time, t) }
	from, _ := slices.BinarySearchFunc(marks, times.Start, byTime)
	to, _ := slices.BinarySearchFunc(marks, times.End, byTime)
	if from == to {
		return nil
	}
	ids := make([]string, to-from)
	for i, m := range marks[from:to] {
		ids[i] = m.id
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
