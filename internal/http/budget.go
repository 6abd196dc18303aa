package http

import (
	"context"
	"slices"
	"sync"
	"time"
)

// budget shares bytes or places among the requests of all jobs. A job never gets to
// hold more than was free, so alone it has half, and however many are busy some is left.
//
// With an overdraft, one lease at a time that does not fit leaves the budget and takes
// all it needs. So a request of any size can pass, and those that grow cannot deadlock.
type budget struct {
	overdraft bool
	patience  time.Duration // how long a lease waits, in all
	refusal   error

	mu        sync.Mutex
	free      int64
	held      map[string]int64 // by job
	overdrawn *lease
	since     time.Time // when it became so
	waiting   []*claim  // oldest first
}

// lease is what one request holds. It is for one goroutine.
type lease struct {
	budget *budget
	job    string
	held   int64 // guarded by the budget's lock
	waited time.Duration
}

type claim struct {
	*lease
	amount  int64
	granted chan struct{}
}

func newBudget(size int64, patience time.Duration, refusal error) *budget {
	return &budget{free: size, patience: patience, refusal: refusal, held: map[string]int64{}}
}

// take adds to the lease, or returns the budget's refusal or the context's error.
func (l *lease) take(ctx context.Context, amount int64) error {
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.grant(l, amount) {
		return nil
	} else if b.overdraft && b.overdrawn == nil {
		b.overdraw(l)
		b.wake()
		return nil
	}
	c, began := &claim{l, amount, make(chan struct{})}, time.Now()
	b.waiting = append(b.waiting, c)
	b.mu.Unlock()
	err := b.refusal
	select {
	case <-c.granted:
	case <-time.After(b.patience - l.waited):
	case <-ctx.Done():
		err = ctx.Err()
	}
	l.waited += time.Since(began)
	b.mu.Lock()
	if i := slices.Index(b.waiting, c); i >= 0 {
		b.waiting = slices.Delete(b.waiting, i, i+1)
		return err
	}
	return nil
}

// give returns a part of the lease.
func (l *lease) give(amount int64) {
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.move(l, -min(amount, l.held))
	b.wake()
}

// release returns all of the lease, which can then be used again.
func (l *lease) release() {
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.move(l, -l.held); b.overdrawn == l {
		b.overdrawn = nil
		if len(b.waiting) > 0 { // another job's turn, if one waits
			i := max(slices.IndexFunc(b.waiting, func(c *claim) bool { return c.job != l.job }), 0)
			b.overdraw(b.waiting[i].lease)
		}
	}
	b.wake()
}

// blocks reports whether others wait while the lease has had the overdraft for that long.
func (l *lease) blocks(longest time.Duration) bool {
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.overdrawn == l && len(b.waiting) > 0 && time.Since(b.since) > longest
}

func (b *budget) grant(l *lease, amount int64) bool {
	if b.overdrawn == l {
		return true
	} else if b.held[l.job]+amount > b.free {
		return false
	}
	b.move(l, amount)
	return true
}

func (b *budget) overdraw(l *lease) {
	b.move(l, -l.held)
	b.overdrawn, b.since = l, time.Now()
}

func (b *budget) move(l *lease, amount int64) {
	l.held, b.free = l.held+amount, b.free-amount
	if b.held[l.job] += amount; b.held[l.job] == 0 {
		delete(b.held, l.job)
	}
}

func (b *budget) wake() {
	b.waiting = slices.DeleteFunc(b.waiting, func(c *claim) bool {
		granted := b.grant(c.lease, c.amount)
		if granted {
			close(c.granted)
		}
		return granted
	})
}
