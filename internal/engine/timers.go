package engine

import (
	"github.com/tidwall/btree"

	"github.com/errata-stream/errata/internal/instant"
)

// timers files the live rows by the watermark at which each is to be looked at again.
type timers struct {
	byDue  btree.Map[int64, *timer]
	recent *timer // saves a search, since the rows of a window are filed together
}

// timer is the rows that are due at one time. It is filed while it has any.
type timer struct {
	due  int64
	rows []*liveRow
	room [2]*liveRow // for rows: sessions seldom share a timer with more
}

// first returns the timer that rings first, or one that never does.
func (ts *timers) first() *timer {
	if _, t, ok := ts.byDue.Min(); ok {
		return t
	}
	return &timer{due: instant.Never}
}

// ringBy makes sure that a row's timer rings no later than due.
func (ts *timers) ringBy(r *liveRow, due int64) {
	if r.timer == nil || due < r.timer.due {
		ts.set(r, due)
	}
}

func (ts *timers) set(r *liveRow, due int64) {
	ts.cancel(r)
	t := ts.recent
	if t == nil || t.due != due || len(t.rows) == 0 {
		if t, _ = ts.byDue.Get(due); t == nil {
			t = &timer{due: due}
			t.rows = t.room[:0]
			ts.byDue.Set(due, t)
		}
		ts.recent = t
	}
	r.timer, r.timerAt, t.rows = t, int32(len(t.rows)), append(t.rows, r)
}

func (ts *timers) cancel(r *liveRow) {
	t := r.timer
	if t == nil {
		return
	}
	end := len(t.rows) - 1
	last := t.rows[end]
	t.rows[r.timerAt], last.timerAt = last, r.timerAt
	t.rows[end], t.rows, r.timer = nil, t.rows[:end], nil
	if end == 0 {
		ts.byDue.Delete(t.due)
	}
}

// ring cancels a timer for all its rows, and returns them.
func (ts *timers) ring(t *timer) []*liveRow {
	rows := t.rows
	for _, r := range rows {
		r.timer = nil
	}
	t.rows = nil
	ts.byDue.Delete(t.due)
	return rows
}
