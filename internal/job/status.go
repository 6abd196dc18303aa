package job

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/metrics"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/zone"
)

// Status is a job as of its latest durable version.
type Status struct {
	engine.Status
	WaitingFor string // in words, what holds the watermark back
	ZoneRules  zone.Version
	Fork       *Fork // or nil
	Inputs     []InputStatus
	Sinks      []SinkStatus
}

// InputStatus is how far one input has come.
type InputStatus struct {
	engine.InputState
	Name, From  string
	Idle, Holds bool   // the second: it is what holds the watermark back
	Lag         uint64 // commits of its upstream job that it has yet to take
	Err         error  // why it cannot, or nil
}

// Status never waits. In a cluster, an input's lag is as of its upstream job's last answer.
func (j *Job) Status() (Status, error) { return j.status(func([]InputStatus) {}) }

// FreshStatus is Status with lags that count every commit that upstream jobs have acknowledged.
func (j *Job) FreshStatus(ctx context.Context) (Status, error) {
	return j.status(func(inputs []InputStatus) { j.refreshLags(ctx, inputs) })
}

func (j *Job) refreshLags(ctx context.Context, inputs []InputStatus) {
	const patience = 2 * time.Second
	links := j.links.Load()
	if links == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var asking sync.WaitGroup
	defer asking.Wait()
	for i := range inputs {
		if in := &inputs[i]; in.From != "" {
			asking.Go(func() {
				if answer, err := (*links)[i].upstream.ask(ctx, Question{For: AskVersion}); err != nil {
					in.Err = cmp.Or(in.Err, err)
				} else {
					in.Lag = answer.Version - min(answer.Version, in.Cursor)
				}
			})
		}
	}
}

func (j *Job) status(refresh func([]InputStatus)) (Status, error) {
	h := j.head.Load()
	if err := cmp.Or(h.err, j.failure()); err != nil {
		return Status{}, err
	}
	s := Status{Status: h.Status, Fork: j.forkStatus(h.Version), Inputs: j.inputStatus(&h.State), Sinks: j.sinkStatus(h.Version)}
	s.ZoneRules = j.config.Zones.VersionOf(j.Spec().Rules.Latest().Zone)
	refresh(s.Inputs)
	if s.WaitingFor = j.waitingFor(&s); j.shortOfMemory() {
		s.WaitingFor = "memory, and inserts are refused: " + j.memoryAdvice() + ". The watermark waits for " + s.WaitingFor
	}
	return s, nil
}

func (j *Job) inputStatus(s *engine.State) []InputStatus {
	job, links := j.Spec(), j.links.Load()
	idle := j.writer.idle.read(job).inputs
	slowest := s.Slowest(job, idle)
	list := make([]InputStatus, len(job.Inputs))
	for i, in := range job.Inputs {
		list[i] = InputStatus{InputState: s.Input(i), Name: in.Name, From: in.From, Idle: idle.Has(i), Holds: i == slowest}
		if links == nil || (*links)[i] == nil {
			continue
		}
		l := (*links)[i]
		if err := l.err.Load(); err != nil {
			list[i].Err = *err
		}
		latest := l.upstreamVersion()
		list[i].Lag = latest - min(latest, list[i].Cursor)
	}
	return list
}

func (j *Job) waitingFor(s *Status) string {
	if origin := j.fork.origin; s.Version < origin.Through {
		return fmt.Sprintf("the replay of job %s, at version %d of %d", origin.Job, s.Version, origin.Through)
	}
	i := slices.IndexFunc(s.Inputs, func(in InputStatus) bool { return in.Holds })
	switch {
	case i < 0 && highestAllowed(j.Spec(), &s.State) == instant.None:
		return "the first event"
	case i < 0:
		return "the clock: every input is idle, so the watermark moves at its pace"
	case j.Spec().Named():
		return "input " + s.Inputs[i].Name + ", which waits for " + j.inputWaitsFor(&j.Spec().Inputs[i], &s.Inputs[i])
	}
	return j.inputWaitsFor(&j.Spec().Inputs[i], &s.Inputs[i])
}

func (j *Job) inputWaitsFor(in *spec.Input, s *InputStatus) string {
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
			"so events do not move its watermark", j.Name(), in.Path("watermark.delay"))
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

func (j *Job) gauges() metrics.Gauges {
	h := j.head.Load()
	if h.err != nil {
		return metrics.Gauges{}
	}
	g := metrics.Gauges{
		InService: true, Version: h.Version, Watermark: h.Watermark,
		ActiveEvents: h.ActiveEvents, SealedEvents: h.SealedEvents,
		OpenRows: h.OpenRows, ClosingRows: h.ClosingRows, FinalRows: h.FinalRows,
		DiskBytes: j.file.Bytes(),
	}
	g.Subscribers, g.SubscriberLag = j.audience.measure(h.Version)
	for _, in := range j.inputStatus(&h.State) {
		g.Inputs = append(g.Inputs, metrics.Input{Name: in.Name, Watermark: in.Watermark, Chained: in.From != "", Lag: in.Lag})
	}
	for _, s := range j.sinkStatus(h.Version) {
		sink := metrics.Sink{Lag: s.Lag, Failures: s.Failures}
		if f := s.LastFailure; f != nil {
			sink.FailedAt, sink.Failing = f.At, !f.Ended
		}
		g.Sinks = append(g.Sinks, sink)
	}
	return g
}
