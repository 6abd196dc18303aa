// Package connect runs a job's connections: the sources that it reads, and the sinks that it
// delivers to. Each kind of connection is a package below this one.
//
// A connection runs on a goroutine of its own and uses the job as any client does, so the job's
// writer never waits for one. What tells it from a client is its cursor, which the job stores.
// A source's cursor is committed together with its events, so each record counts exactly once.
// A sink's cursor is stored soon after a delivery, so a crash can repeat a delivery, unless the
// destination stores the version too and the sink goes on from that.
package connect

import (
	"context"
	"sync"
	"time"
)

// Tasks is the goroutines of one job's connections.
type Tasks struct {
	guard func(work func())
	ctx   context.Context
	end   context.CancelFunc

	// mu keeps a task from starting while Stop waits for the others.
	mu      sync.Mutex
	running sync.WaitGroup
}

// NewTasks returns an empty set. guard runs each task, and deals with its panic.
func NewTasks(guard func(work func())) *Tasks {
	ctx, end := context.WithCancel(context.Background())
	return &Tasks{guard: guard, ctx: ctx, end: end}
}

// Context ends when Stop is called.
func (t *Tasks) Context() context.Context { return t.ctx }

// Go starts a task, unless Stop has been called. The task must return soon after its context ends.
func (t *Tasks) Go(task func(context.Context)) (started bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() != nil {
		return false
	}
	t.running.Go(func() {
		t.guard(func() { task(t.ctx) })
	})
	return true
}

// Stop ends the tasks and waits for them. It may be called again.
func (t *Tasks) Stop() {
	t.mu.Lock()
	t.end()
	t.mu.Unlock()
	t.running.Wait()
}

// Pause waits for a time, unless ctx ends first.
func Pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
