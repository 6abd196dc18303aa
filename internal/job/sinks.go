package job

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/errata-stream/errata/internal/delivery"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/rowfilter"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/webhook"
)

// cursorAge is how long deliveries go unrecorded, and so what a crash can repeat.
const cursorAge = 250 * time.Millisecond

// sink is a running sender. It reads the changelog from disk, so the writer never waits for it.
type sink struct {
	*delivery.Sender
	url  string
	spec spec.Sink // as the sender was last given it; under the job's lock
	stop context.CancelFunc
	hold *hold // at the cursor that is stored
}

// SinkStatus is how deliveries to one sink stand.
type SinkStatus struct {
	URL            string
	Delivered, Lag uint64
	Failures       uint64            // since the server started
	LastFailure    *delivery.Failure // or nil
}

func (j *Job) currentSinks() []*sink {
	if sinks := j.sinks.Load(); sinks != nil {
		return *sinks
	}
	return nil
}

func (j *Job) sinkStatus(version uint64) (list []SinkStatus) {
	for _, s := range j.currentSinks() {
		delivered := min(s.Delivered(), version)
		failures, last := s.Failures()
		list = append(list, SinkStatus{s.url, delivered, version - delivered, failures, last})
	}
	return list
}

// checkSinks refuses the sinks that a job cannot start, or change to from the spec before,
// which is nil for a new job.
func checkSinks(client webhook.Client, s, before *spec.Spec) error {
	for i, target := range s.Sinks {
		refuse := func(setting string, reason any) error {
			return fault.InField(fault.InvalidSpec, fmt.Sprintf("sinks.%d.%s", i, setting), "%v", reason)
		}
		var old *spec.Sink
		if before != nil {
			old = before.Sink(target.URL.String())
		}
		if target.Where != nil {
			if _, err := rowfilter.New(s, target.Where); err != nil {
				return refuse("where", err)
			}
		}
		switch {
		case old == nil:
			if err := client.Check(target.URL); err != nil {
				return refuse("url", err)
			}
		case old.WhereSource() != target.WhereSource():
			return refuse("where", "cannot be changed, since the receiver's table has the rows that were chosen so far: "+
				"remove the sink, empty that table, and add the sink anew, or give it another URL")
		case len(old.Headers) > 0 && target.Headers == nil:
			return refuse("headers", "is required, since this sink has some: "+
				"a patch replaces the whole list, so give its headers again, or {} for none")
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
		url, settings := target.URL.String(), delivery.Settings{Sink: target, Spec: j.Spec()}
		i := slices.IndexFunc(old, func(s *sink) bool { return s.url == url })
		if i < 0 {
			sinks = append(sinks, startSink(j, settings, stored[url], patched && j.Floor() > 0))
			continue
		}
		// Any patch resumes a sink that waits. Loading the job again does not.
		if patched || !old[i].spec.Equal(target) {
			old[i].spec = target
			old[i].Update(settings)
		}
		sinks = append(sinks, old[i])
	}
	for _, s := range old {
		if !slices.Contains(sinks, s) {
			s.stop()
			s.hold.release()
		}
	}
	j.sinks.Store(&sinks)
}

// startSink delivers a job's commits after a cursor. For late, see commitsAfter.
func startSink(j *Job, settings delivery.Settings, cursor uint64, late bool) *sink {
	source := delivery.Job{Name: j.Name(), Incarnation: j.incarnation, Log: j.log}
	source.CommitsAfter = func(ctx context.Context, version uint64) ([]delivery.Commit, error) {
		read, err := j.commitsAfter(ctx, version, late)
		commits := make([]delivery.Commit, len(read))
		for i, c := range read {
			commits[i] = delivery.Commit{Version: c.Version, Watermark: c.Watermark, Snapshot: c.Snapshot, Changes: c.Changes}
		}
		return commits, err
	}
	source.Moved = func() {
		movedBefore := j.cursorsMoved.Swap(true)
		if !movedBefore {
			j.wake()
		}
	}
	ctx, stop := context.WithCancel(j.running)
	sender := delivery.NewSender(source, j.config.Webhooks, settings, cursor)
	s := &sink{Sender: sender, url: settings.URL.String(), spec: settings.Sink, stop: stop, hold: j.holds.add()}
	s.hold.version.Store(cursor)
	j.tasks.Go(func() { sender.Run(ctx) })
	return s
}

// cursors returns how far the sinks that a spec keeps have come.
func (j *Job) cursors(s *spec.Spec) map[string]uint64 {
	cursors := map[string]uint64{}
	for _, running := range j.currentSinks() {
		if s.Sink(running.url) != nil {
			cursors[running.url] = running.Delivered()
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
	j.begin(g, func(tx *store.Update) error {
		tx.PutCursors(cursors)
		return nil
	}, func() {
		for _, s := range sinks {
			s.hold.version.Store(cursors[s.url])
		}
	})
	return g
}
