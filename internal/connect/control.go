package connect

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// Failure is something that went wrong in a source or a sink.
type Failure struct {
	Err error
	At  time.Time
	// Ended is whether the source or the sink has gone on since.
	Ended bool
}

// Health is the failures of a source or a sink since its job was started.
type Health struct {
	Failures uint64
	// LastFailure is nil if there has been none.
	LastFailure *Failure
	IsPaused    bool
}

// IsFailing reports whether the last attempt failed.
func (h Health) IsFailing() bool { return h.LastFailure != nil && !h.LastFailure.Ended }

// UntilResumed is the pause after a failure that no other attempt can get past.
const UntilResumed time.Duration = math.MaxInt64

// pauseError is an error that asks for a pause.
type pauseError struct {
	error
	pause time.Duration
}

func (e pauseError) Unwrap() error { return e.error }

// PauseAfter returns an error after which the next attempt waits at least so long.
func PauseAfter(pause time.Duration, err error) error { return pauseError{err, pause} }

// pauseAskedBy returns the pause that PauseAfter has given an error, or 0.
func pauseAskedBy(err error) time.Duration {
	asked, _ := errors.AsType[pauseError](err)
	return asked.pause
}

// control makes one attempt after another at a source or a sink. It keeps their failures, and lets other
// goroutines end an attempt or the pause after one.
type control struct {
	// isPaused reports whether an operator wants no attempts.
	isPaused func() bool
	// woken has a value if wake was called since the last attempt began.
	woken chan struct{}

	failures atomic.Uint64
	failure  atomic.Pointer[Failure]

	// mu guards abandon, which ends the latest attempt, and ended, which is closed once that has returned.
	mu      sync.Mutex
	abandon context.CancelFunc
	ended   chan struct{}
}

func newControl(isPaused func() bool) *control {
	c := &control{isPaused: isPaused, woken: make(chan struct{}, 1), abandon: func() {}, ended: make(chan struct{})}
	close(c.ended)
	return c
}

// attempt makes an attempt, or waits to be woken if attempts are paused. It returns nil for one that was abandoned.
func (c *control) attempt(ctx context.Context, work func(context.Context) error) error {
	attempt, end := c.begin(ctx)
	defer end()
	if c.isPaused() {
		c.wait(attempt, UntilResumed)
		return nil
	}
	if err := work(attempt); attempt.Err() == nil {
		return err
	}
	return nil
}

func (c *control) begin(ctx context.Context) (attempt context.Context, end func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forgetWake()
	attempt, abandon := context.WithCancel(ctx)
	ended := make(chan struct{})
	c.abandon = abandon
	c.ended = ended
	return attempt, func() {
		abandon()
		close(ended)
	}
}

// wait waits for a time, and reports whether wake has cut that short.
func (c *control) wait(ctx context.Context, pause time.Duration) (wasWoken bool) {
	var due <-chan time.Time
	if pause != UntilResumed {
		due = time.After(pause)
	}
	select {
	case <-c.woken:
		return true
	case <-due:
	case <-ctx.Done():
	}
	return false
}

// wake ends a pause between two attempts.
func (c *control) wake() {
	select {
	case c.woken <- struct{}{}:
	default:
	}
}

// forgetWake keeps an earlier wake from ending the next pause.
func (c *control) forgetWake() {
	select {
	case <-c.woken:
	default:
	}
}

// interrupt has a new attempt take the place of the present one. The result is closed once that has returned.
func (c *control) interrupt() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.abandon()
	c.wake()
	return c.ended
}

// follow acts on a change of isPaused. After a pause, it returns once the last attempt has.
func (c *control) follow(ctx context.Context) {
	if !c.isPaused() {
		c.wake()
		return
	}
	select {
	case <-c.interrupt():
	case <-ctx.Done():
	}
}

// noteFailure records a failure, and reports whether things went well before it.
func (c *control) noteFailure(f Failure) (isFirst bool) {
	f.At = time.Now()
	c.failures.Add(1)
	last := c.failure.Swap(&f)
	return last == nil || last.Ended
}

// noteHealthy records that the last failure is over.
func (c *control) noteHealthy() {
	if f := c.failure.Load(); f != nil && !f.Ended {
		c.failure.CompareAndSwap(f, &Failure{Err: f.Err, At: f.At, Ended: true})
	}
}

func (c *control) health() Health {
	return Health{Failures: c.failures.Load(), LastFailure: c.failure.Load(), IsPaused: c.isPaused()}
}
