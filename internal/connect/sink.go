package connect

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/writer"
)

// Sink delivers a job's commits to one destination, in order. Run is for one goroutine, and the
// other methods are for any.
type Sink interface {
	// Run delivers until ctx ends.
	Run(ctx context.Context)
	// Update gives the sink new settings for the same destination, and ends any pause.
	Update(Settings)
	// Delivered returns the cursor: the last version that the destination has whole, or does not need.
	Delivered() uint64
	// Failures returns how many there have been, and the last one or nil.
	Failures() (uint64, *Failure)
}

// SinkKind makes the sinks of one kind.
type SinkKind interface {
	// Check refuses sinks of a spec that cannot start, or cannot take the place of those of the
	// present spec, which is nil for a new job.
	Check(s, present *spec.Spec) error
	// Open returns a sink for the commits after a cursor.
	Open(changelog Changelog, settings Settings, cursor uint64) Sink
}

// Changelog is what a Sink is given of its job.
type Changelog struct {
	Job, Incarnation string
	// CommitsAfter waits for the commits that follow a version, and returns at least one.
	CommitsAfter func(ctx context.Context, version uint64) ([]read.Commit, error)
	// Moved is to be called each time that the sink's cursor has moved.
	Moved func()
	Log   *slog.Logger
}

// Settings is one sink of a spec.
type Settings struct {
	spec.Sink
	// Spec is the job's. It describes the rows that the sink's where reads.
	Spec *spec.Spec
}

// Failure is something that went wrong in a delivery.
type Failure struct {
	Detail string
	At     time.Time
	// Ended is whether the sink has gone on since.
	Ended bool
}

// SinkStatus is how deliveries to one sink stand.
type SinkStatus struct {
	URL            string
	Delivered, Lag uint64
	// Failures counts those since the job was started.
	Failures uint64
	// LastFailure is nil if there has been none.
	LastFailure *Failure
}

// Sinks keeps a job's running sinks in step with its spec. It is the job's writer.Sinks.
type Sinks struct {
	job    *writer.Writer
	reader *read.Readers
	tasks  *Tasks
	kind   SinkKind
	// generation is that of the job's file when the sinks were started. Only the writer's goroutine uses it.
	generation int
	// running is in the order of the spec. The writer's goroutine replaces it, and any may read it.
	running atomic.Pointer[[]*runningSink]
}

type runningSink struct {
	Sink
	url string
	// settings is what the sink was last given. Only the writer's goroutine uses it.
	settings   spec.Sink
	stop       context.CancelFunc
	joinedLate bool
	// ended is closed once the sink has stopped.
	ended chan struct{}
	// pin is at the stored cursor, from which the sink would go on after a crash.
	pin *writer.Pin
}

// NewSinks returns the sinks of a job, of which none runs until the job has been loaded.
func NewSinks(job *writer.Writer, reader *read.Readers, tasks *Tasks, kind SinkKind) *Sinks {
	s := &Sinks{job: job, reader: reader, tasks: tasks, kind: kind}
	s.running.Store(new([]*runningSink))
	return s
}

// Check implements writer.Sinks.
func (s *Sinks) Check(patched, present *spec.Spec) error { return s.kind.Check(patched, present) }

// Loaded implements writer.Sinks. A sink that already runs keeps its place, and any pause. But once the job
// has a new file the sink starts again from that place, so that it sends nothing more of the old one.
func (s *Sinks) Loaded(loaded *spec.Spec, cursors map[string]uint64) {
	var stopped []*runningSink
	if generation := s.job.CurrentEra().Generation; generation != s.generation {
		s.generation = generation
		stopped = *s.running.Load()
	}
	s.follow(loaded, false, stopped, func(settings Settings) *runningSink {
		url := settings.URL.String()
		if i := indexOf(stopped, url); i >= 0 {
			return s.start(settings, stopped[i].Delivered(), stopped[i].joinedLate, stopped[i].ended)
		}
		return s.start(settings, cursors[url], false, nil)
	})
}

func indexOf(sinks []*runningSink, url string) int {
	return slices.IndexFunc(sinks, func(sink *runningSink) bool { return sink.url == url })
}

// Patched implements writer.Sinks. Any patch resumes the sinks that have paused.
func (s *Sinks) Patched(patched *spec.Spec) {
	s.follow(patched, true, nil, func(settings Settings) *runningSink {
		return s.start(settings, 0, s.reader.Latest().Floor() > 0, nil)
	})
}

// follow makes the running sinks those of a spec. It has start start the ones that are new, and
// those that are to be replaced.
func (s *Sinks) follow(to *spec.Spec, resume bool, replaced []*runningSink, start func(Settings) *runningSink) {
	before := *s.running.Load()
	var after []*runningSink
	for _, wanted := range to.Sinks {
		settings := Settings{Sink: wanted, Spec: to}
		i := indexOf(before, wanted.URL.String())
		if i < 0 || slices.Contains(replaced, before[i]) {
			after = append(after, start(settings))
			continue
		}
		kept := before[i]
		if resume || !kept.settings.Equal(wanted) {
			kept.settings = wanted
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
	changelog := Changelog{
		Job: s.job.Name(), Incarnation: s.job.SinkIncarnation(), Log: s.job.Log(), Moved: s.job.CursorMoved,
		CommitsAfter: func(ctx context.Context, version uint64) ([]read.Commit, error) {
			commits, _, err := s.reader.CommitsAfter(ctx, version, joinedLate)
			return commits, err
		},
	}
	ctx, stop := context.WithCancel(s.tasks.ctx)
	sink := &runningSink{
		Sink: s.kind.Open(changelog, settings, cursor),
		url:  settings.URL.String(), settings: settings.Sink, stop: stop, pin: s.job.Pins.Add(),
		joinedLate: joinedLate, ended: make(chan struct{}),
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

// Cursors implements writer.Sinks.
func (s *Sinks) Cursors(keptBy *spec.Spec) (cursors map[string]uint64, stored func()) {
	cursors = map[string]uint64{}
	var kept []*runningSink
	for _, sink := range *s.running.Load() {
		if keptBy.Sink(sink.url) != nil {
			cursors[sink.url] = sink.Delivered()
			kept = append(kept, sink)
		}
	}
	return cursors, func() {
		for _, sink := range kept {
			sink.pin.MoveTo(cursors[sink.url])
		}
	}
}

// Status returns how far behind a version each sink is.
func (s *Sinks) Status(version uint64) []SinkStatus {
	var list []SinkStatus
	for _, sink := range *s.running.Load() {
		delivered := min(sink.Delivered(), version)
		failures, last := sink.Failures()
		list = append(list, SinkStatus{URL: sink.url, Delivered: delivered, Lag: version - delivered, Failures: failures, LastFailure: last})
	}
	return list
}
