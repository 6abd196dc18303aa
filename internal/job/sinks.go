package job

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/webhook"
)

const (
	firstSinkPause = 100 * time.Millisecond
	maxSinkPause   = time.Minute
	// cursorAge is how long deliveries go unrecorded, and so what a crash can repeat.
	cursorAge = 250 * time.Millisecond
)

// sink delivers the changelog to one webhook. It reads from disk, so the writer never
// waits for it.
type sink struct {
	spec      atomic.Pointer[spec.Sink] // its secret can be patched
	stop      context.CancelFunc
	hold      *hold // at the cursor that is stored
	late      bool  // see commitsAfter
	delivered atomic.Uint64
	failures  atomic.Uint64
	failure   atomic.Pointer[SinkFailure]
}

// SinkFailure is an attempt that failed.
type SinkFailure struct {
	Detail string
	At     time.Time
	Ended  bool // a delivery has succeeded since
}

// SinkStatus is how deliveries to one sink stand.
type SinkStatus struct {
	URL            string
	Delivered, Lag uint64
	Failures       uint64       // since the server started
	LastFailure    *SinkFailure // or nil
}

func (s *sink) url() string { return s.spec.Load().URL.String() }

func (j *Job) currentSinks() []*sink {
	if sinks := j.sinks.Load(); sinks != nil {
		return *sinks
	}
	return nil
}

func (j *Job) sinkStatus(version uint64) (list []SinkStatus) {
	for _, s := range j.currentSinks() {
		delivered := min(s.delivered.Load(), version)
		list = append(list, SinkStatus{s.url(), delivered, version - delivered, s.failures.Load(), s.failure.Load()})
	}
	return list
}

// checkSinks refuses a sink that is not allowed, unless the spec before, which may be
// nil, has it too.
func checkSinks(client webhook.Client, s, before *spec.Spec) error {
	for i, target := range s.Sinks {
		if err := client.Check(target.URL); err != nil && (before == nil || !before.HasSink(target.URL.String())) {
			return fault.InField(fault.InvalidSpec, fmt.Sprintf("sinks.%d.url", i), "%v", err)
		}
	}
	return nil
}

// runSinks makes the sinks that run those of the spec, under the job's lock. One that is
// new starts from its stored cursor, if it has one. A patch passes nil.
func (j *Job) runSinks(stored map[string]uint64) {
	old, patched := j.currentSinks(), stored == nil
	var sinks []*sink
	for _, target := range j.Spec().Sinks {
		if i := slices.IndexFunc(old, func(s *sink) bool { return s.url() == target.URL.String() }); i >= 0 {
			old[i].spec.Store(&target)
			sinks = append(sinks, old[i])
			continue
		}
		ctx, stop := context.WithCancel(j.running)
		s := &sink{stop: stop, hold: j.holds.add(), late: patched && j.Floor() > 0}
		s.spec.Store(&target)
		s.delivered.Store(stored[s.url()])
		s.hold.version.Store(stored[s.url()])
		sinks = append(sinks, s)
		j.tasks.Go(func() { j.deliver(ctx, s) })
	}
	for _, s := range old {
		if !slices.Contains(sinks, s) {
			s.stop()
			s.hold.release()
		}
	}
	j.sinks.Store(&sinks)
}

func (j *Job) deliver(ctx context.Context, s *sink) {
	var waiting []WholeCommit
	for wait := firstSinkPause; ctx.Err() == nil; {
		var err error
		if len(waiting) == 0 {
			waiting, err = j.commitsAfter(ctx, s.delivered.Load(), s.late)
		}
		if target := s.spec.Load(); err == nil {
			err = j.config.Webhooks.Send(ctx, target.URL, target.Secret, j.message(&waiting[0]))
		}
		if err == nil {
			j.delivered(s, waiting[0].Version)
			waiting, wait = waiting[1:], firstSinkPause
		} else if ctx.Err() == nil {
			pause(ctx, j.failed(s, err, wait))
			wait = min(2*wait, maxSinkPause)
		}
	}
}

func (j *Job) delivered(s *sink, version uint64) {
	if f := s.failure.Load(); f != nil && !f.Ended {
		s.failure.Store(&SinkFailure{f.Detail, f.At, true})
	}
	if s.delivered.Store(version); !j.cursorsMoved.Swap(true) {
		j.wake()
	}
}

// failed records a failure, and returns the pause before the next attempt.
func (j *Job) failed(s *sink, err error, wait time.Duration) time.Duration {
	s.failures.Add(1)
	if last := s.failure.Swap(&SinkFailure{Detail: err.Error(), At: time.Now()}); last == nil || last.Ended {
		j.log.Warn("a delivery failed", "host", s.spec.Load().URL.Host, "error", err)
	}
	if refusal, ok := errors.AsType[*webhook.Refusal](err); ok && refusal.RetryAfter > wait {
		return min(refusal.RetryAfter, maxSinkPause)
	}
	return wait/2 + rand.N(wait/2)
}

func (j *Job) message(c *WholeCommit) webhook.Message {
	body := row.AppendText([]byte(`{"job":`), j.Name())
	body = strconv.AppendUint(append(body, `,"version":`...), c.Version, 10)
	if body = instant.AppendJSON(append(body, `,"watermark":`...), c.Watermark); c.Snapshot {
		body = append(body, `,"snapshot":true`...)
	}
	body = append(body, `,"changes":[`...)
	for i := range c.Changes {
		if i > 0 {
			body = append(body, ',')
		}
		body = c.Changes[i].AppendJSON(body)
	}
	return webhook.Message{ID: j.EventID(c.Version), Body: append(body, "]}"...)}
}

// cursors returns how far the sinks that a spec keeps have come.
func (j *Job) cursors(s *spec.Spec) map[string]uint64 {
	cursors := map[string]uint64{}
	for _, running := range j.currentSinks() {
		if s.HasSink(running.url()) {
			cursors[running.url()] = running.delivered.Load()
		}
	}
	return cursors
}

// storeCursorsIfDue returns how long until they next may be, without more deliveries.
func (j *Job) storeCursorsIfDue() time.Duration {
	if !j.cursorsMoved.Load() {
		return maxSleep
	} else if left := max(cursorAge-time.Since(j.writer.cursorsAt), failurePause-time.Since(j.writer.failedAt)); left > 0 {
		return left
	}
	j.storeCursors()
	return maxSleep
}

// storeCursors begins a transaction, under the job's lock.
func (j *Job) storeCursors() *group {
	g := new(group)
	if !j.cursorsMoved.Swap(false) {
		return g
	}
	j.writer.cursorsAt = time.Now()
	sinks, cursors := j.currentSinks(), j.cursors(j.Spec())
	j.begin(g, func(tx *store.Writer) error {
		tx.PutCursors(cursors)
		return nil
	}, func() {
		for _, s := range sinks {
			s.hold.version.Store(cursors[s.url()])
		}
	})
	return g
}
