package job

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/connect/fork"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/monitor"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/task"
	"github.com/errata-stream/errata/internal/writer"
	"github.com/errata-stream/errata/internal/zone"
)

// lagPatience is how long FreshStatus waits for upstream jobs.
const lagPatience = 2 * time.Second

// Status is a job as of its latest durable version.
type Status struct {
	engine.Status
	// Spec and Lineage are those of the version.
	Spec    *spec.Spec
	Lineage *store.Lineage
	// Task is nil until the job has had one.
	Task *task.Status
	// WaitingFor says in words what holds the watermark back.
	WaitingFor string
	ZoneRules  zone.Version
	// Fork is nil unless the job is a fork.
	Fork   *fork.Status
	Inputs []InputStatus
	Sinks  []connect.SinkStatus
}

// InputStatus is how far one input has come.
type InputStatus struct {
	engine.InputState
	Name, From string
	Idle       bool
	// Holds is whether this input is what holds the watermark back.
	Holds bool
	// Lag counts the commits of its upstream job that it has yet to take.
	Lag uint64
	// Err is why it cannot take them, or nil.
	Err error
}

// statusOf lets refresh correct the inputs' lags before they are put into words.
func statusOf(j *Job, refresh func([]InputStatus)) (Status, error) {
	lastTask := j.runner.Status() // A task that is done must not be shown with the version before its own.
	head, settings := j.writer.Snapshot()
	if head.Err != nil {
		return Status{}, head.Err
	}
	s := Status{
		Spec: settings.Spec, Lineage: settings.Specs.Lineage, Task: lastTask,
		Status:    head.Status,
		ZoneRules: j.config.Zones.VersionOf(settings.Spec.Rules.Latest().Zone),
		Inputs:    inputsOf(j, settings.Spec, &head.State),
		Sinks:     j.sinks.Status(head.Version),
	}
	if j.fork != nil {
		s.Fork = j.fork.Status(head.Version)
	}
	refresh(s.Inputs)
	s.WaitingFor = waitingFor(j, &s)
	if advice := j.writer.MemoryShortage(); advice != "" {
		s.WaitingFor = "memory, since a write was refused: " + advice + ". The watermark waits for " + s.WaitingFor
	}
	return s, nil
}

func inputsOf(j *Job, s *spec.Spec, state *engine.State) []InputStatus {
	idle := j.writer.IdleInputs()
	slowest := state.Slowest(s, idle)
	list := make([]InputStatus, len(s.Inputs))
	for i, in := range s.Inputs {
		list[i] = InputStatus{InputState: state.Input(i), Name: in.Name, From: in.From, Idle: idle.Has(i), Holds: i == slowest}
		if feed := j.feeds[in.Name]; feed != nil {
			list[i].Err = feed.Err()
			list[i].setLag(feed.Latest())
		}
	}
	return list
}

func (s *InputStatus) setLag(latest uint64) { s.Lag = latest - min(latest, s.Cursor) }

// refreshLags asks all sources at once how far they are.
func refreshLags(ctx context.Context, feeds map[string]*connect.Feed, inputs []InputStatus) {
	ctx, cancel := context.WithTimeout(ctx, lagPatience)
	defer cancel()
	var asking sync.WaitGroup
	for i := range inputs {
		feed := feeds[inputs[i].Name]
		if feed == nil {
			continue
		}
		asking.Go(func() {
			latest, err := feed.AskLatest(ctx)
			if err != nil {
				inputs[i].Err = cmp.Or(inputs[i].Err, err)
				return
			}
			inputs[i].setLag(latest)
		})
	}
	asking.Wait()
}

// waitingFor says what holds the watermark back.
func waitingFor(j *Job, s *Status) string {
	if s.Fork != nil && !s.Fork.Done {
		return fmt.Sprintf("the replay of job %s, at version %d of %d", s.Fork.Job, s.Version, s.Fork.Through)
	}
	i := slices.IndexFunc(s.Inputs, func(in InputStatus) bool { return in.Holds })
	if i < 0 && writer.HighestAllowed(s.Spec, &s.State) == instant.None {
		return "the first event"
	}
	if i < 0 {
		return "the clock: every input is idle, so the watermark moves at its pace"
	}
	words := inputWaitsFor(j.Name(), &s.Spec.Inputs[i], &s.Inputs[i])
	if s.Spec.Named() {
		return "input " + s.Inputs[i].Name + ", which waits for " + words
	}
	return words
}

func inputWaitsFor(job string, in *spec.Input, s *InputStatus) string {
	auto := in.Watermark
	switch {
	case s.Err != nil:
		return fmt.Sprintf("job %s, which cannot be read: %v", in.From, s.Err)
	case s.Lag > 0:
		return fmt.Sprintf("%d more commits of job %s", s.Lag, in.From)
	case in.From != "":
		return fmt.Sprintf("the watermark of job %s, less that job's lateness", in.From)
	case auto == nil:
		return fmt.Sprintf("a request to POST /v1/jobs/%s/watermark: the job has no %s, "+
			"so events do not move its watermark", job, in.Path("watermark.delay"))
	case s.Watermark == instant.None:
		return "the first event"
	}
	words := fmt.Sprintf("an event later than %s: the watermark stays %s behind the highest time",
		instant.Format(s.Watermark+auto.Delay), instant.FormatDuration(auto.Delay))
	if s.Highest > s.Watermark+auto.Delay {
		words += ", and behind the server's clock"
	}
	if auto.Idle != spec.Off {
		words += fmt.Sprintf("; after %s without an event it is idle, and holds nothing back", instant.FormatDuration(auto.Idle))
	}
	return words
}

// gaugesOf returns what the job reports to its monitor. It never waits.
func gaugesOf(j *Job) monitor.Gauges {
	h, settings := j.writer.Snapshot()
	if h.Err != nil {
		return monitor.Gauges{}
	}
	g := monitor.Gauges{
		InService: true, Version: h.Version, Watermark: h.Watermark,
		ActiveEvents: h.ActiveEvents, SealedEvents: h.SealedEvents,
		OpenRows: h.OpenRows, ClosingRows: h.ClosingRows, FinalRows: h.FinalRows,
		DiskBytes: j.writer.File().Bytes(),
	}
	g.Subscribers, g.SubscriberLag = j.readers.Audience.Measure(h.Version)
	for _, in := range inputsOf(j, settings.Spec, &h.State) {
		g.Inputs = append(g.Inputs, monitor.Input{Name: in.Name, Watermark: in.Watermark, Chained: in.From != "", Lag: in.Lag})
	}
	for _, s := range j.sinks.Status(h.Version) {
		sink := monitor.Sink{Lag: s.Lag, Failures: s.Failures}
		if f := s.LastFailure; f != nil {
			sink.FailedAt = f.At
			sink.Failing = !f.Ended
		}
		g.Sinks = append(g.Sinks, sink)
	}
	return g
}
