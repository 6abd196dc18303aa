package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/connect/upstream"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/writer"
)

// attempt takes one task from where its record is to its end.
type attempt struct {
	*Runner
	run    *run
	record record
	// firstPart is nil if the job already has its new file.
	firstPart work
}

// start performs the attempt in the background, and then gives the turn back.
func (a *attempt) start() {
	end := func() {
		a.run.cancel(nil)
		close(a.run.ended)
		<-a.turn
	}
	started := a.tasks.Go(func(context.Context) {
		defer end()
		a.run.err = a.perform(a.run.ctx)
	})
	if !started {
		end()
	}
}

// awaitService waits while the job is out of service for a reason that may pass, so that the task does not fail for it.
func (a *attempt) awaitService() error {
	for {
		head := a.job.Head()
		if head.Err == nil || head.Condition.IsLasting() {
			return head.Err
		}
		select {
		case <-head.Superseded():
		case <-a.tasks.Context().Done():
			return writer.ErrStopping
		}
	}
}

// perform returns why the task has failed. If the job stops first, the record stays as it is.
func (a *attempt) perform(ctx context.Context) error {
	err := a.awaitService()
	if err != nil {
		return err
	}
	if a.firstPart != nil {
		err = a.rewrite(ctx)
	}
	if a.record.Version != 0 {
		a.run.status.Store(new(a.record.Status))
		err = a.finish(ctx)
	}
	if a.tasks.Context().Err() != nil || a.job.IsStopping() {
		return writer.ErrStopping
	}
	last := record{Status: *a.run.status.Load(), Version: a.record.Version}
	last.State = Done
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
		last.State = Failed
		last.Detail = fmt.Sprintf("nothing was changed, since %v", err)
		a.job.Log().Warn("a task failed", "kind", last.Kind, "code", fault.From(err).Code)
	}
	if storeErr := a.job.PutTask(a.tasks.Context(), last.encode()); storeErr != nil && last.State == Failed {
		err = storeErr // The task would start again after a restart.
	}
	a.run.status.Store(&last.Status)
	return err
}

// rewrite does the first part. If the job has the new file afterwards, the record has its version.
func (a *attempt) rewrite(ctx context.Context) error {
	original, err := a.job.OpenOriginal(ctx)
	if err != nil {
		return err
	}
	defer original.Close()
	var installed record
	err = a.firstPart(ctx, original, a.run.progress, func(file installable, describe func(uint64) string) error {
		return file.Install(ctx, func(u *store.Update, version uint64) {
			installed = record{Status: *a.run.status.Load(), Version: version}
			installed.Done = installed.Total
			installed.Detail = describe(version)
			u.PutTask(installed.encode())
		})
	})
	// After a failure at the last moment, only a load of the job tells which file it has.
	for err != nil && installed.Version != 0 && a.job.Sync(a.tasks.Context()) != nil {
		if a.tasks.Context().Err() != nil || a.job.Head().Condition.IsLasting() {
			return err
		}
		connect.Pause(a.tasks.Context(), writer.ReloadPause)
	}
	if original.Job.Check() != nil {
		a.record = installed
	}
	return err
}

// finish does the second part. It fails only if the job stops.
func (a *attempt) finish(ctx context.Context) error {
	a.readers.Latest() // This frees what reads have kept of the old file.
	detail := a.record.Detail
	isCancelled := func() bool { return errors.Is(context.Cause(ctx), errCancelled) }
	for _, step := range []func(context.Context) error{a.job.File().Purge, a.checkReaders} {
		for err := step(ctx); err != nil; err = step(ctx) {
			if isCancelled() {
				a.run.update(func(s *Status) {
					s.Detail = fmt.Sprintf("%s. It was cancelled too late to undo that, while %v", detail, err)
				})
				return nil
			}
			if ctx.Err() != nil {
				return err
			}
			a.run.update(func(s *Status) { s.Detail = fmt.Sprintf("%s. It goes on, since %v", detail, err) })
			connect.Pause(ctx, retryPause)
		}
	}
	a.run.update(func(s *Status) { s.Detail = detail })
	return nil
}

// checkReaders returns nil once the jobs that read this one have followed its erasure.
func (a *attempt) checkReaders(ctx context.Context) error {
	if a.record.Kind != Erase {
		return nil
	}
	readers, err := a.surroundings.Readers(a.job.Name())
	if err != nil {
		return err
	}
	for _, reader := range readers {
		answer, err := askReader(ctx, reader, a.job.Name())
		if err != nil || answer.Reader.Cursor < a.record.Version || answer.Reader.IsBusy {
			return fmt.Errorf("job %s has yet to erase what it took from this one", reader.Name)
		}
	}
	return nil
}

func askReader(ctx context.Context, reader upstream.Job, source string) (*upstream.Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, upstream.Timeout)
	defer cancel()
	return reader.Ask(ctx, upstream.Question{For: upstream.AskReader, Source: source})
}
