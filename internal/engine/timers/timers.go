// Package timers is a queue of items by the event time at which each is due to be looked at again.
// It has nothing to do with the clock.
package timers

import (
	"github.com/tidwall/btree"

	"github.com/errata-stream/errata/internal/instant"
)

// Handle is an item's place in a Queue. The item embeds it, and only the Queue sets it.
type Handle[T any] struct {
	// bucket is nil while the item is not in the queue.
	bucket *bucket[T]
	// index is the item's place in the bucket's items.
	index int32
}

func (h *Handle[T]) handle() *Handle[T] { return h }

// Item is a pointer to a struct that embeds a Handle.
type Item[T any] interface {
	*T
	handle() *Handle[T]
}

// Queue is empty at its zero value. An item is in it at most once.
type Queue[T any, P Item[T]] struct {
	byDue btree.Map[int64, *bucket[T]]
	// recent is the bucket that was last added to. It saves a search, since the rows of one
	// window are scheduled together.
	recent *bucket[T]
}

// bucket is the items that are due at one time. It is in the queue only while it has some.
type bucket[T any] struct {
	due   int64
	items []*T
	// inline is the first memory of items. Sessions seldom share a bucket with more.
	inline [2]*T
}

// First returns one of the items that are due first and its time, or nil and instant.Never.
func (q *Queue[T, P]) First() (item *T, due int64) {
	_, first, found := q.byDue.Min()
	if !found {
		return nil, instant.Never
	}
	return first.items[0], first.due
}

// PopThrough removes and returns the items that are due first, if that is no later than a
// time. Otherwise it returns nil.
func (q *Queue[T, P]) PopThrough(time int64) []*T {
	_, first, found := q.byDue.Min()
	if !found || first.due > time {
		return nil
	}
	items := first.items
	for _, item := range items {
		P(item).handle().bucket = nil
	}
	first.items = nil
	q.byDue.Delete(first.due)
	return items
}

// ScheduleBy makes sure that an item is due no later than a time. It ignores instant.Never.
func (q *Queue[T, P]) ScheduleBy(item *T, due int64) {
	current := P(item).handle().bucket
	if due != instant.Never && (current == nil || due < current.due) {
		q.Schedule(item, due)
	}
}

// Schedule makes an item due at a time, in place of any that it had.
func (q *Queue[T, P]) Schedule(item *T, due int64) {
	q.Cancel(item)
	b := q.bucketAt(due)
	*P(item).handle() = Handle[T]{bucket: b, index: int32(len(b.items))}
	b.items = append(b.items, item)
}

// bucketAt returns the bucket of a time, and adds it if it is new.
func (q *Queue[T, P]) bucketAt(due int64) *bucket[T] {
	if b := q.recent; b != nil && b.due == due && len(b.items) > 0 {
		return b
	}
	b, found := q.byDue.Get(due)
	if !found {
		b = &bucket[T]{due: due}
		b.items = b.inline[:0]
		q.byDue.Set(due, b)
	}
	q.recent = b
	return b
}

// Cancel takes an item out of the queue, if it is in it.
func (q *Queue[T, P]) Cancel(item *T) {
	h := P(item).handle()
	b := h.bucket
	if b == nil {
		return
	}
	// The bucket's last item takes the place that comes free.
	end := len(b.items) - 1
	last := b.items[end]
	b.items[h.index] = last
	P(last).handle().index = h.index
	b.items[end] = nil
	b.items = b.items[:end]
	h.bucket = nil
	if end == 0 {
		q.byDue.Delete(b.due)
	}
}
