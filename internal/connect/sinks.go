package connect

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/writer"
)

// SinkStatus is how deliveries to one sink stand.
type SinkStatus struct {
	Health
	Type           spec.ServiceType
	URL            string
	Delivered, Lag uint64
}

// Sinks keeps a job's running sinks in step with its spec. It is the job's writer.Sinks.
type Sinks struct {
	job      *writer.Writer
	readers  *read.Readers
	tasks    *Tasks
	services Services
	// generation is that of the job's file when the sinks were started. Only the writer's goroutine uses it.
	generation int
	// running is in the order of the spec. The writer's goroutine replaces it, and any may read it.
	running atomic.Pointer[[]*runningSink]
}

type runningSink struct {
	*Delivery
	id         string
	stop       context.CancelFunc
	joinedLate bool
	// ended is closed once the sink has stopped.
	ended chan struct{}
	// pin is at the stored cursor, from which the sink would go on after a crash.
	pin *writer.Pin
}

// NewSinks returns the sinks of a job, of which none runs until the job has been loaded.
func NewSinks(job *writer.Writer, readers *read.Readers, tasks *Tasks, services Services) *Sinks {
	s := &Sinks{job: job, readers: readers, tasks: tasks, services: services}
	s.running.Store(new([]*runningSink))
	return s
}

// Check implements writer.Sinks.
func (s *Sinks) Check(patched, present *spec.Spec) error {
	return s.services.CheckSinks(patched, present)
}

// Loaded implements writer.Sinks. A sink that already runs keeps its place, and any pause. But once the job
// has a new file the sink starts again from that place, so that it sends nothing more of the old one.
func (s *Sinks) Loaded(loaded *spec.Spec, cursors map[string]uint64) {
	var stopped []*runningSink
	if generation := s.job.CurrentEra().Generation; generation != s.generation {
		s.generation = generation
		stopped = *s.running.Load()
	}
	s.follow(loaded, false, stopped, func(settings Settings) *runningSink {
		if i := indexOf(stopped, settings.ID()); i >= 0 {
			return s.start(settings, stopped[i].Delivered(), stopped[i].joinedLate, stopped[i].ended)
		}
		return s.start(settings, cursors[settings.ID()], false, nil)
	})
}

func indexOf(sinks []*runningSink, id string) int {
	return slices.IndexFunc(sinks, func(sink *runningSink) bool { return sink.id == id })
}

// Patched implements writer.Sinks. Any patch has the sinks that have failed try again.
func (s *Sinks) Patched(patched *spec.Spec) {
	s.follow(patched, true, nil, func(settings Settings) *runningSink {
		return s.start(settings, 0, s.readers.Latest().Floor() > 0, nil)
	})
}

// follow makes the running sinks those of a spec. It has start start the ones that are new, and
// those that are to be replaced.
func (s *Sinks) follow(to *spec.Spec, retries bool, replaced []*runningSink, start func(Settings) *runningSink) {
	before := *s.running.Load()
	var after []*runningSink
	for _, wanted := range to.Sinks {
		settings := Settings{Sink: wanted, Spec: to}
		i := indexOf(before, wanted.ID())
		if i < 0 || slices.Contains(replaced, before[i]) {
			after = append(after, start(settings))
			continue
		}
		kept := before[i]
		if retries || !kept.settings.Load().Equal(wanted) {
			kept.Update(settings)
		}
		after = append(after, kept)
	}
	for _, sink := range before {
		if !slices.Contains(after, sink) {
			sink.stop()
			sink.pin.Release()
		}
	}
	s.running.Store(&after)
}

// start delivers the commits after a cursor. read.Readers.CommitsAfter explains joinedLate. If after is
// not nil, the sink first waits for that to be closed.
func (s *Sinks) start(settings Settings, cursor uint64, joinedLate bool, after <-chan struct{}) *runningSink {
	id := settings.ID()
	changelog := Changelog{
		Job: s.job.Name(), Incarnation: s.job.SinkIncarnation(), Log: s.job.Log(),
		History: history{job: s.job, readers: s.readers, joinedLate: joinedLate},
	}
	isPaused := func() bool { return slices.Contains(s.job.Settings().Paused, id) }
	ctx, stop := context.WithCancel(s.tasks.ctx)
	sink := &runningSink{
		Delivery: NewDelivery(s.services.newSink(changelog, settings.Sink), changelog, settings, cursor, isPaused),
		id:       id, stop: stop, pin: s.job.Pins.Add(), joinedLate: joinedLate, ended: make(chan struct{}),
	}
	sink.pin.MoveTo(cursor)
	s.tasks.Go(func(context.Context) {
		defer close(sink.ended)
		if after != nil {
			<-after
		}
		sink.Run(ctx)
	})
	return sink
}

// FollowPause is Delivery.FollowPause for the sink that has an ID, if there still is one.
func (s *Sinks) FollowPause(ctx context.Context, id string) {
	running := *s.running.Load()
	if i := indexOf(running, id); i >= 0 {
		running[i].FollowPause(ctx)
	}
}

// Cursors implements writer.Sinks.
func (s *Sinks) Cursors(keptBy *spec.Spec) (cursors map[string]uint64, stored func()) {
	cursors = map[string]uint64{}
	var kept []*runningSink
	for _, sink := range *s.running.Load() {
		if keptBy.Sink(sink.id) != nil {
			cursors[sink.id] = sink.Delivered()
			kept = append(kept, sink)
		}
	}
	return cursors, func() {
		for _, sink := range kept {
			sink.pin.MoveTo(cursors[sink.id])
		}
	}
}

// Status returns how far behind a version each sink is.
func (s *Sinks) Status(version uint64) []SinkStatus {
	var list []SinkStatus
	for _, sink := range *s.running.Load() {
		settings := sink.settings.Load()
		delivered := min(sink.Delivered(), version)
		status := SinkStatus{Health: sink.Health(), Type: settings.Type, URL: sink.id, Delivered: delivered, Lag: version - delivered}
		if settings.Type != spec.Webhook {
			status.URL = s.services.URL(settings.Endpoint)
		}
		list = append(list, status)
	}
	return list
}

// history implements History.
type history struct {
	job        *writer.Writer
	readers    *read.Readers
	joinedLate bool
}

func (h history) Latest() uint64 { return h.job.Head().Version }
func (h history) Confirm() error { return h.job.Confirm() }
func (h history) Moved()         { h.job.CursorMoved() }

func (h history) CommitsAfter(ctx context.Context, version uint64) ([]read.Commit, *spec.Spec, error) {
	commits, reader, err := h.readers.CommitsAfter(ctx, version, h.joinedLate)
	if err != nil {
		return nil, nil, err
	}
	return commits, reader.Spec(), nil
}

func (h history) Snapshot(ctx context.Context) ([]read.Commit, *spec.Spec, error) {
	reader := h.readers.Latest()
	commits, err := reader.SnapshotAt(ctx, nil)
	return commits, reader.Spec(), err
}

func (h history) Fingerprint(version uint64) (string, error) {
	return h.readers.Latest().Fingerprint(version)
}

func (h history) HasCommitsAfter(version uint64) (bool, error) {
	return h.readers.Latest().HasCommitsAfter(version)
}
