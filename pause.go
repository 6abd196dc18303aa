package errata

import (
	"cmp"
	"context"

	"github.com/errata-stream/errata/internal/connect"
)

// PauseSource stops an input from reading its source or its upstream job, until [Job.ResumeSource]. That outlasts
// a restart. The input's name may be "" if the job has only one.
func (j *Job) PauseSource(ctx context.Context, input string) error {
	return j.db.do(ctx, func() error { return j.job.Switches().PauseSource(ctx, input) })
}

// ResumeOptions adjusts [Job.ResumeSource]. The zero value is ready to use.
type ResumeOptions struct {
	// SkipGap has the source do without the records that are gone upstream. A table is copied again, also if there is no gap.
	SkipGap bool
	// By and Reason are kept in the [Stamp] of the commit that ends a gap.
	By, Reason string
}

// ResumeSource has an input go on at once after a pause or a failure. One that has stopped at a gap looks again.
func (j *Job) ResumeSource(ctx context.Context, input string, options ResumeOptions) error {
	return j.db.do(ctx, func() error {
		if err := cmp.Or(checkStampText("by", options.By), checkStampText("reason", options.Reason)); err != nil {
			return err
		}
		return j.job.Switches().ResumeSource(ctx, input, connect.Resumption{SkipsGap: options.SkipGap, By: options.By, Reason: options.Reason})
	})
}

// PauseSink stops the deliveries to the sink at an index of the spec, until [Job.ResumeSink]. That outlasts a restart.
func (j *Job) PauseSink(ctx context.Context, sink int) error {
	return j.db.do(ctx, func() error { return j.job.Switches().SetSinkPaused(ctx, sink, true) })
}

// ResumeSink has a sink go on at once after a pause or a failure.
func (j *Job) ResumeSink(ctx context.Context, sink int) error {
	return j.db.do(ctx, func() error { return j.job.Switches().SetSinkPaused(ctx, sink, false) })
}
