// Package fork replays one job's commits into a new job that has another spec.
//
// A fork is sent its source's commands again, each under its own version and with its own clock,
// so the IDs that were assigned come out the same. Its progress is just its version, and after a
// restart it goes on from there.
package fork

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/connect/upstream"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/writer"
)

// Status is where a job came from, and how its replay stands.
type Status struct {
	store.Origin
	Done bool
	// Err is why the replay waits or has stopped, or nil.
	Err error
	// Review is nil until the replay has ended and has been compared with the source.
	Review *Review
}

// Fork is the replay of one job, and the review that follows it.
type Fork struct {
	job    *writer.Writer
	source source
	// pin keeps the source's history until the first review has ended.
	pin    *writer.Pin
	err    atomic.Pointer[error]
	review atomic.Pointer[Review]
	ended  chan struct{}
}

// New pins the history of a fork's source. parseSpec reads the spec of a new job.
func New(job *writer.Writer, from upstream.Job, parseSpec func([]byte) (*spec.Spec, error)) *Fork {
	return &Fork{
		job:    job,
		source: source{Job: from, incarnation: job.Origin().Incarnation, parseSpec: parseSpec},
		pin:    from.Pin(),
		ended:  make(chan struct{}),
	}
}

// Ended is closed once the replay is done or has stopped, and has had its first review.
func (f *Fork) Ended() <-chan struct{} { return f.ended }

// Release says that the fork will not read its source again in this process.
func (f *Fork) Release() { f.pin.Release() }

// Status returns how the fork stands at a version.
func (f *Fork) Status(version uint64) *Status {
	origin := f.job.Origin()
	s := &Status{Origin: origin, Done: version >= origin.Through, Review: f.review.Load()}
	if err := f.err.Load(); err != nil {
		s.Err = *err
	}
	return s
}

// Run finishes the replay and reviews it, unless ctx ends first.
func (f *Fork) Run(ctx context.Context) {
	end := sync.OnceFunc(func() {
		// A fork that is stopped in its replay goes on after the restart, so its source must stay whole.
		if f.job.CheckReplayed() == nil || ctx.Err() == nil {
			f.pin.Release()
		}
		close(f.ended)
	})
	defer end()

	err := f.replayPatiently(ctx)
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		f.job.Log().Warn("the fork's replay stopped", "error", err)
		f.err.Store(new(fmt.Errorf("the replay stopped: %w. A restart resumes it; or delete the job and fork again", err)))
	}
	f.job.Upgrade() // A fork that an earlier server began has had that server's rules until now.

	reviewer{fork: f.job, source: f.source}.run(ctx, func(review *Review) {
		f.review.Store(review)
		end()
	})
}

// replayPatiently waits out a full disk, a lack of memory, a failed commit and a failover.
func (f *Fork) replayPatiently(ctx context.Context) error {
	for f.job.CheckReplayed() != nil {
		err := replay(ctx, f.job, f.source)
		if err == nil || ctx.Err() != nil || f.job.Head().Condition.IsLasting() || !isWorthWaiting(err) {
			return err
		}
		f.err.Store(new(fmt.Errorf("the replay is waiting: %w", err)))
		connect.Pause(ctx, writer.ReloadPause)
		f.err.Store(nil)
	}
	return nil
}

func isWorthWaiting(err error) bool {
	code := fault.From(err).Code
	return code == fault.Overloaded || code == fault.StorageFull || code == fault.Unavailable
}

// source is the job that a fork was made of, and no later one of its name.
type source struct {
	upstream.Job
	incarnation string
	parseSpec   func([]byte) (*spec.Spec, error)
}

func (s source) ask(ctx context.Context, q upstream.Question) (*upstream.Answer, error) {
	q.Incarnation = s.incarnation
	return s.Ask(ctx, q)
}
