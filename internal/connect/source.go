package connect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/writer"
)

const (
	retryPause    = time.Second
	maxRetryPause = time.Minute
)

// Source is where one input of a job gets its events. It is a sequence of commits, and a cursor
// is the number of the last one that the job has taken.
type Source interface {
	// String names the source in messages, such as "job visits".
	fmt.Stringer
	// Read waits for the commits after an input's cursor, and returns at least one of them as a write, unless
	// it has moved the cursor in another way. Each write has its own cursor as Command.Cursor. The job has
	// stored the given cursor, so the source may let go of all before it.
	Read(ctx context.Context, at writer.Cursor, events *GroupReader) ([]*writer.Write, error)
	// Latest returns the last commit that the source is known to have. It never waits.
	Latest() uint64
	// AskLatest is Latest, but counts every commit that the source has acknowledged so far.
	AskLatest(ctx context.Context) (uint64, error)
	// Release says that the job will not read the source again in this process.
	Release()
}

// Feed takes the commits of a Source into one input of a job, each exactly once.
type Feed struct {
	Source
	job *writer.Writer
	// input is the name of the input, whose number a migration may change.
	input string
	// err is why the last attempt failed, or nil.
	err atomic.Pointer[error]
}

// NewFeed returns a feed that has yet to be run.
func NewFeed(job *writer.Writer, input string, source Source) *Feed {
	return &Feed{Source: source, job: job, input: input}
}

// Err returns why the feed is held up, or nil.
func (f *Feed) Err() error {
	if err := f.err.Load(); err != nil {
		return *err
	}
	return nil
}

// Run feeds the job until ctx ends. It never skips a commit: one that fails is tried again.
func (f *Feed) Run(ctx context.Context) {
	for ctx.Err() == nil {
		began := time.Now()
		err := f.takeSome(ctx)
		if err == nil || ctx.Err() != nil || errors.Is(err, writer.ErrChanged) {
			f.err.Store(nil)
			continue
		}
		earlier := f.err.Swap(&err)
		if earlier == nil {
			f.job.Log().Warn("reading a source failed", "source", f.String(), "error", err)
		}
		wait := retryPause
		if fault.From(err).Code == fault.TooLarge { // Each attempt keeps the job's writer busy for long.
			wait = min(wait+10*time.Since(began), maxRetryPause)
		}
		Pause(ctx, wait)
	}
}

// takeSome commits the source's next few commits.
func (f *Feed) takeSome(ctx context.Context) error {
	head, settings := f.job.Snapshot()
	if head.Err != nil {
		return head.Err
	}
	if err := f.job.CheckReplayed(); err != nil {
		return err
	}
	input := slices.Index(settings.Spec.InputNames(), f.input)
	cursor := head.Input(input).Cursor
	f.clearErrIfCaughtUp(ctx, cursor)
	writes, err := f.Read(ctx, writer.Cursor{Input: input, Position: cursor}, NewGroupReader(ctx, f.job, settings))
	if err != nil {
		return err
	}
	// The writes are queued together, so each must be refused if the one before it was.
	for _, w := range writes {
		w.IfCursor = &writer.Cursor{Input: input, Position: cursor}
		cursor = w.Cursor
		// A source whose watermark has gone back may change what it had let become final here.
		w.Restate = w.Restate || w.To < head.Input(input).Watermark
	}
	err = f.job.SubmitAll(writes)
	if err != nil && fault.From(err).Code == fault.TooLarge {
		return fault.New(fault.TooLarge, "the next commit of %s changes more than the limit of 5,000,000 rows or pairs here, "+
			"and is not skipped: make this job anew with fewer windows or matches for each row", f)
	}
	return err
}

// clearErrIfCaughtUp stops showing an error once the source answers and has nothing new, since
// Read would then wait without a word.
func (f *Feed) clearErrIfCaughtUp(ctx context.Context, cursor uint64) {
	if f.Err() == nil {
		return
	}
	latest, err := f.AskLatest(ctx)
	if err == nil && latest == cursor {
		f.err.Store(nil)
	}
}
