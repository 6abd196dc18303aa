package job

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/connect/fork"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/monitor"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/task"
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
	// Feed is nil if the input's events are posted.
	Feed *connect.FeedStatus
	// Settings is the input's, and URL says where its source is.
	Settings *spec.Input
	URL      string
}

// statusOf takes the failures to measure the inputs' lags, by the inputs' names.
func statusOf(j *Job, unmeasured map[string]error) (Status, error) {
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
	for _, in := range s.Inputs {
		if err := unmeasured[in.Name]; err != nil {
			in.Feed.Problem = cmp.Or(in.Feed.Problem, err)
		}
	}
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
		list[i] = InputStatus{InputState: state.Input(i), Name: in.Name, From: in.From, Idle: idle.Has(i), Holds: i == slowest, Settings: &s.Inputs[i]}
		if feed := j.feeds[in.Name]; feed != nil {
			list[i].Feed = feed.Status(state.Input(i))
		}
		if in.Source != nil {
			list[i].URL = j.config.services().URL(in.Source.Endpoint)
		}
	}
	return list
}

// refreshLags asks all sources at once how far they are, and returns the failures by the inputs' names.
func refreshLags(ctx context.Context, feeds map[string]*connect.Feed) map[string]error {
	ctx, cancel := context.WithTimeout(ctx, lagPatience)
	defer cancel()
	failures := map[string]error{}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for name, feed := range feeds {
		asking.Go(func() {
			err := feed.Refresh(ctx)
			mu.Lock()
			defer mu.Unlock()
			failures[name] = err
		})
	}
	asking.Wait()
	return failures
}

// LagUnit returns what the lag of an input that has a Feed counts.
func (s *InputStatus) LagUnit() monitor.LagUnit {
	switch {
	case s.From != "":
		return monitor.Commits
	case s.Settings.ReadsTable():
		return monitor.Bytes
	}
	return monitor.Records
}

// PartitionWatermark returns the watermark that a partition of the input's source allows, or instant.None.
func (s *InputStatus) PartitionWatermark(partition int) int64 {
	return s.Settings.WatermarkAt(s.Source.Partitions[partition].Highest, time.Now().UnixMilli())
}

// IsPartitionIdle reports whether a partition of the input's source holds nothing back.
func (s *InputStatus) IsPartitionIdle(partition int) bool {
	return partition < len(s.Feed.Idle) && s.Feed.Idle[partition]
}

// PartitionLag returns the backlog of a partition of the input's source, or 0 if that is not known.
func (s *InputStatus) PartitionLag(partition int) uint64 {
	if partition >= len(s.Feed.Backlog) {
		return 0
	}
	return s.Feed.Backlog[partition]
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
		input := monitor.Input{Name: in.Name, Watermark: in.Watermark}
		if in.Feed != nil {
			input.Connection = connectionOf(in.Feed.Health, in.Feed.Lag)
			input.Failing = in.Feed.Problem != nil
			input.LagUnit = in.LagUnit()
		}
		g.Inputs = append(g.Inputs, input)
	}
	for _, s := range j.sinks.Status(h.Version) {
		g.Sinks = append(g.Sinks, connectionOf(s.Health, s.Lag))
	}
	return g
}

func connectionOf(health connect.Health, lag uint64) monitor.Connection {
	c := monitor.Connection{Lag: lag, Failures: health.Failures, Failing: health.IsFailing(), Paused: health.IsPaused}
	if health.LastFailure != nil {
		c.FailedAt = health.LastFailure.At
	}
	return c
}
