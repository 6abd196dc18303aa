package engine

import (
	"github.com/tidwall/btree"

	"github.com/errata-stream/errata/internal/instant"
)

// timers files things by the time at which each is to be looked at again.
type timers[T any, P alarmed[T]] struct {
	byDue  btree.Map[int64, *timer[T]]
	recent *timer[T] // saves a search, since the rows of a window are filed together
}

// timer is the things that are due at one time. It is filed while it has any.
type timer[T any] struct {
	due   int64
	items []*T
	room  [2]*T // for items: sessions seldom share a timer with more
}

// alarm is where a thing is filed.
type alarm[T any] struct {
	timer *timer[T] // or nil
	at    int32     // in its items
}

func (a *alarm[T]) place() *alarm[T] { return a }

// alarmed is a pointer to a struct that embeds an alarm.
type alarmed[T any] interface {
	*T
	place() *alarm[T]
}

// first returns the timer that rings first, or one that never does.
func (ts *timers[T, P]) first() *timer[T] {
	if _, t, ok := ts.byDue.Min(); ok {
		return t
	}
	return &timer[T]{due: instant.Never}
}

// ringBy makes sure that an item's timer rings no later than due.
func (ts *timers[T, P]) ringBy(item *T, due int64) {
	if t := P(item).place().timer; due != instant.Never && (t == nil || due < t.due) {
		ts.set(item, due)
	}
}

func (ts *timers[T, P]) set(item *T, due int64) {
	ts.cancel(item)
	t := ts.recent
	if t == nil || t.due != due || len(t.items) == 0 {
		t, _ = ts.byDue.Get(due)
		if t == nil {
			t = &timer[T]{due: due}
			t.items = t.room[:0]
			ts.byDue.Set(due, t)
		}
		ts.recent = t
	}
	*P(item).place(), t.items = alarm[T]{t, int32(len(t.items))}, append(t.items, item)
}

func (ts *timers[T, P]) cancel(item *T) {
	a := P(item).place()
	t := a.timer
	if t == nil {
		return
	}
	end := len(t.items) - 1
	last := t.items[end]
	t.items[a.at], P(last).place().at = last, a.at
	t.items[end], t.items, a.timer = nil, t.items[:end], nil
	if end == 0 {
		ts.byDue.Delete(t.due)
	}
}

// ring cancels a timer for all its items, and returns them.
func (ts *timers[T, P]) ring(t *timer[T]) []*T {
	items := t.items
	for _, item := range items {
		P(item).place().timer = nil
	}
	t.items = nil
	ts.byDue.Delete(t.due)
	return items
}
