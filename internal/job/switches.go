package job

import (
	"context"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/writer"
)

// Switches pauses and resumes a job's sources, chains and sinks. A pause is stored, so it outlasts a restart.
type Switches struct {
	job   *writer.Writer
	feeds map[string]*connect.Feed
	sinks *connect.Sinks
}

// feedOf returns an input that has a source or a chain, by the name that a request gives.
func (s Switches) feedOf(name string) (*spec.Input, *connect.Feed, error) {
	job := s.job.Spec()
	number, refusal := job.FindInput(name)
	if refusal != nil {
		return nil, nil, refusal
	}
	in := &job.Inputs[number]
	if s.feeds[in.Name] == nil {
		return nil, nil, fault.InField(fault.InvalidRequest, "input", "has no source, and is not from a job: its events are posted")
	}
	return in, s.feeds[in.Name], nil
}

// PauseSource returns once an input takes nothing more from upstream.
func (s Switches) PauseSource(ctx context.Context, input string) error {
	in, feed, err := s.feedOf(input)
	if err != nil {
		return err
	}
	if err := s.job.SetPaused(ctx, in.FeedID(), true); err != nil {
		return err
	}
	feed.Pause(ctx)
	return nil
}

// ResumeSource has an input go on after a pause, a failure or a gap.
func (s Switches) ResumeSource(ctx context.Context, input string, order connect.Resumption) error {
	in, feed, err := s.feedOf(input)
	if err != nil {
		return err
	}
	if order.SkipsGap && in.Source == nil {
		return fault.InField(fault.InvalidRequest, "skip_gap", "is for a source: a chain has no gaps")
	}
	if err := s.job.SetPaused(ctx, in.FeedID(), false); err != nil {
		return err
	}
	feed.Resume(order)
	return nil
}

// SetSinkPaused pauses the sink at an index of the spec, or has it go on after a pause or a failure.
func (s Switches) SetSinkPaused(ctx context.Context, index int, isPaused bool) error {
	sinks := s.job.Spec().Sinks
	if index < 0 || index >= len(sinks) {
		return fault.New(fault.NotFound, "job %s has no sink %d: it has %d, which are counted from 0", s.job.Name(), index, len(sinks))
	}
	id := sinks[index].ID()
	if err := s.job.SetPaused(ctx, id, isPaused); err != nil {
		return err
	}
	s.sinks.FollowPause(ctx, id)
	return nil
}
