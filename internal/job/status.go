package job

import (
	"fmt"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/metrics"
	"github.com/errata-stream/errata/internal/spec"
)

// Status is a job as of its latest durable version.
type Status struct {
	engine.Status
	WaitingFor string // in words, what holds the watermark back
	Fork       *Fork  // or nil
}

// Status never waits for the writer.
func (j *Job) Status() (Status, error) {
	h := j.head.Load()
	if h.err != nil {
		return Status{}, h.err
	}
	return Status{Status: h.Status, WaitingFor: j.waitingFor(&h.State), Fork: j.forkStatus(h.Version)}, nil
}

func (j *Job) waitingFor(s *engine.State) string {
	auto := j.Spec().Input.Watermark
	switch {
	case s.Version < j.fork.origin.Through:
		return fmt.Sprintf("the replay of job %s, at version %d of %d", j.fork.origin.Job, s.Version, j.fork.origin.Through)
	case auto == nil:
		return fmt.Sprintf("a request to POST /v1/jobs/%s/watermark: the job has no input.watermark.delay, "+
			"so events do not move its watermark", j.Name())
	case s.Watermark == instant.None:
		return "the first event"
	}
	words := fmt.Sprintf("an event later than %s: the watermark stays %s behind the highest time",
		instant.Format(s.Watermark+auto.Delay), instant.FormatDuration(auto.Delay))
	if s.Highest > s.Watermark+auto.Delay {
		words += ", and behind the server's clock"
	}
	if auto.Idle != spec.Off {
		words += fmt.Sprintf("; after %s without an event it moves with the clock", instant.FormatDuration(auto.Idle))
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
		DiskBytes: h.store.Bytes(),
	}
	g.Subscribers, g.SubscriberLag = j.audience.measure(h.Version)
	return g
}
