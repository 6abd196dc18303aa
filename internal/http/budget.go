package http

import (
	"context"
	"slices"
	"sync"
	"time"
)

// budget shares an amount of bytes or slots among the requests of all jobs. A job never gets to
// use more than is then left free. So one job alone can have half of the budget, and some is
// left however many jobs are busy.
//
// A budget may allow an overdraft. One reservation at a time that does not fit then stops being
// counted, and takes all that it needs. So a request of any size can pass, and requests that
// grow side by side cannot deadlock.
type budget struct {
	overdraft bool          // It says whether the budget allows an overdraft.
	maxWait   time.Duration // It is how long one reservation may wait, over all its calls of take.
	refusal   error         // It is the error of a reservation that has waited in vain.

	mu             sync.Mutex
	free           int64
	used           map[string]int64 // It is the amount that each job's reservations have.
	overdrawn      *reservation     // It has the overdraft, or is nil.
	overdrawnSince time.Time
	waiters        []*waiter // They are in order of arrival.
}

// reservation is what one request has taken of a budget. Only one goroutine uses it.
type reservation struct {
	budget *budget
	job    string
	amount int64         // It is guarded by the budget's lock, and is 0 during an overdraft.
	waited time.Duration // It is the time that take has waited so far.
}

// waiter is a reservation that waits for more.
type waiter struct {
	reservation *reservation
	amount      int64
	granted     chan struct{} // It is closed when the amount has been added to the reservation.
}

func newBudget(size int64, maxWait time.Duration, refusal error) *budget {
	return &budget{free: size, maxWait: maxWait, refusal: refusal, used: map[string]int64{}}
}

// newReservation returns an empty reservation for a request to a job.
func (b *budget) newReservation(job string) *reservation { return &reservation{budget: b, job: job} }

// take adds an amount to the reservation, and waits if there is no room for it. It fails with
// the budget's refusal or the context's error.
func (r *reservation) take(ctx context.Context, amount int64) error {
	b := r.budget
	w := b.grantOrEnqueue(r, amount)
	if w == nil {
		return nil
	}
	began := time.Now()
	err := b.refusal
	select {
	case <-w.granted:
	case <-time.After(b.maxWait - r.waited):
	case <-ctx.Done():
		err = ctx.Err()
	}
	r.waited += time.Since(began)
	// The queue decides, since the amount may have been granted just as the wait ended.
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.Index(b.waiters, w)
	if i < 0 {
		return nil
	}
	b.waiters = slices.Delete(b.waiters, i, i+1)
	return err
}

// give returns a part of the reservation to the budget.
func (r *reservation) give(amount int64) {
	b := r.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.transfer(r, -min(amount, r.amount))
	b.grantWaiters()
}

// release returns all of the reservation to the budget. The reservation can then be used again.
func (r *reservation) release() {
	b := r.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.transfer(r, -r.amount)
	if b.overdrawn == r {
		b.passOverdraft()
	}
	b.grantWaiters()
}

// blocksOthers reports whether the reservation has had the overdraft for longer than a limit,
// and others wait.
func (r *reservation) blocksOthers(limit time.Duration) bool {
	b := r.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.overdrawn == r && len(b.waiters) > 0 && time.Since(b.overdrawnSince) > limit
}

// grantOrEnqueue adds an amount to a reservation and returns nil, or else queues the reservation
// and returns its waiter.
func (b *budget) grantOrEnqueue(r *reservation, amount int64) *waiter {
	b.mu.Lock()
	defer b.mu.Unlock()
	granted := b.grant(r, amount)
	if granted {
		return nil
	}
	if b.overdraft && b.overdrawn == nil {
		b.overdraw(r)
		b.grantWaiters()
		return nil
	}
	w := &waiter{reservation: r, amount: amount, granted: make(chan struct{})}
	b.waiters = append(b.waiters, w)
	return w
}

// The methods below are called with the lock held.

// grant adds an amount to a reservation if it fits, and reports whether it did.
func (b *budget) grant(r *reservation, amount int64) bool {
	if b.overdrawn == r {
		return true
	}
	if b.used[r.job]+amount > b.free {
		return false
	}
	b.transfer(r, amount)
	return true
}

// overdraw gives a reservation the overdraft, and frees what it had taken.
func (b *budget) overdraw(r *reservation) {
	b.transfer(r, -r.amount)
	b.overdrawn = r
	b.overdrawnSince = time.Now()
}

// passOverdraft ends the overdraft, and gives it to a waiter if there is one. That is the first
// waiter of another job, or else the first of all.
func (b *budget) passOverdraft() {
	lastJob := b.overdrawn.job
	b.overdrawn = nil
	if len(b.waiters) == 0 {
		return
	}
	i := slices.IndexFunc(b.waiters, func(w *waiter) bool { return w.reservation.job != lastJob })
	b.overdraw(b.waiters[max(i, 0)].reservation)
}

// transfer moves an amount from the budget to a reservation, or back if it is negative.
func (b *budget) transfer(r *reservation, amount int64) {
	b.free -= amount
	r.amount += amount
	b.used[r.job] += amount
	if b.used[r.job] == 0 {
		delete(b.used, r.job)
	}
}

// grantWaiters serves the waiters that now fit, in order of arrival.
func (b *budget) grantWaiters() {
	b.waiters = slices.DeleteFunc(b.waiters, func(w *waiter) bool {
		granted := b.grant(w.reservation, w.amount)
		if granted {
			close(w.granted)
		}
		return granted
	})
}
