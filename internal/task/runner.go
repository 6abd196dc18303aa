package task

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"time"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/rewrite"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/writer"
)

// retryPause is the wait before the second part of a task tries again.
const retryPause = 100 * time.Millisecond

var errCancelled = fault.New(fault.InvalidRequest, "it was cancelled")

// Runner runs the tasks of one job. Its methods are safe for concurrent use.
type Runner struct {
	job          *writer.Writer
	readers      *read.Readers
	tasks        *connect.Tasks
	surroundings Surroundings

	// turn has a value while a task runs, or while something else keeps one from starting.
	turn chan struct{}
	// last is nil until the job has had a task.
	last atomic.Pointer[run]
	// interrupted is the task that was running when the job last stopped, or nil.
	interrupted *attempt
}

// run is one task in this process.
type run struct {
	status atomic.Pointer[Status]
	// ctx ends when the task is cancelled, or its job stops.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// ended is closed once the task has ended, or its job has stopped. err is then why it has failed, or nil.
	ended chan struct{}
	err   error
}

func (r *run) update(change func(*Status)) {
	status := *r.status.Load()
	change(&status)
	r.status.Store(&status)
}

// progress is a rewrite.Progress. The work is not done before the task is.
func (r *run) progress(done, total uint64) {
	r.update(func(s *Status) { s.Done, s.Total = done, total })
}

// work is the first part of a task. It calls install to give the job the new file.
type work func(ctx context.Context, original *writer.Original, progress rewrite.Progress, install installer) error

// installer gives a job a new file. describe returns the task's detail from then on.
type installer func(file installable, describe func(version uint64) string) error

type installable interface {
	Install(ctx context.Context, fill func(u *store.Update, version uint64)) error
}

// NewRunner returns the runner of a job. It knows the job's last task from the start, so that a job
// is never in service without it. Resume must follow.
func NewRunner(job *writer.Writer, readers *read.Readers, tasks *connect.Tasks, surroundings Surroundings) *Runner {
	r := &Runner{job: job, readers: readers, tasks: tasks, surroundings: surroundings, turn: make(chan struct{}, 1)}
	text := job.TaskAtOpen()
	if text == nil {
		return r
	}
	var stored record
	if err := json.Unmarshal(text, &stored); err != nil {
		job.Log().Error("the record of the last task is not readable", "error", err)
		return r
	}
	if stored.State == Running {
		r.turn <- struct{}{}
		r.interrupted = r.newAttempt(stored, r.workOf(stored.Request))
		return r
	}
	ended := &run{cancel: func(error) {}, ended: make(chan struct{})}
	ended.status.Store(&stored.Status)
	close(ended.ended)
	r.last.Store(ended)
	return r
}

// Resume goes on with a task that was interrupted. It follows the job's first load.
func (r *Runner) Resume() {
	if r.interrupted != nil {
		r.interrupted.start()
	}
}

// Status returns how the job's last task stands, or nil if it has had none.
func (r *Runner) Status() *Status {
	if last := r.last.Load(); last != nil {
		return last.status.Load()
	}
	return nil
}

// IsBusy reports whether a task is running.
func (r *Runner) IsBusy() bool { return r.Status().isRunning() }

// Exclusively runs short work while no task runs, or else refuses.
func (r *Runner) Exclusively(work func() error) error {
	if err := r.takeTurn(); err != nil {
		return err
	}
	defer func() { <-r.turn }()
	return work()
}

func (r *Runner) takeTurn() error {
	for {
		if status := r.Status(); status.isRunning() {
			return fault.New(fault.TaskRunning, "job %s is running a task (%s): wait for it to end, or cancel it", r.job.Name(), status.Kind)
		}
		select {
		case r.turn <- struct{}{}:
			return nil
		case <-time.After(retryPause):
		}
		if err := r.job.Head().Err; err != nil {
			return err
		}
	}
}

// Start checks a request, stores it and starts its task in the background.
func (r *Runner) Start(ctx context.Context, request Request) error {
	if err := r.takeTurn(); err != nil {
		return err
	}
	request.Spec = bytes.Clone(request.Spec)
	first := record{Status: Status{Kind: Migrate, State: Running}, Request: &request}
	err := r.job.CheckReplayed()
	switch {
	case err != nil:
	case request.Erase != nil:
		first.Kind = Erase
		err = request.Erase.Check(r.job.Spec())
	default:
		_, err = nextSpec(ctx, r.surroundings, r.job.Spec(), request.Spec)
	}
	if err == nil {
		err = r.job.PutTask(ctx, first.encode())
	}
	if err != nil {
		<-r.turn
		return err
	}
	r.newAttempt(first, r.workOf(&request)).start()
	return nil
}

// workOf returns the first part of the task of a request, or nil for none.
func (r *Runner) workOf(request *Request) work {
	switch {
	case request == nil:
		return nil
	case request.Erase != nil:
		return eraser{r.surroundings}.requested(request)
	}
	return migrator{r.surroundings, r.readers}.requested(request)
}

// FollowErasure carries out an erasure that one upstream has made necessary, once no other task runs, and
// returns when it has ended. Nothing is stored until the job has its new file, since the chain asks again.
func (r *Runner) FollowErasure(ctx context.Context, order rewrite.Order) error {
	select {
	case r.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	r.newAttempt(record{Status: Status{Kind: Erase, State: Running}}, eraser{r.surroundings}.ordered(order)).start()
	return r.Wait(ctx)
}

// Wait waits until the job's last task has ended, and returns why it has failed, or nil.
func (r *Runner) Wait(ctx context.Context) error {
	last := r.last.Load()
	if last == nil {
		return nil
	}
	select {
	case <-last.ended:
	case <-ctx.Done():
		return ctx.Err()
	}
	if status := last.status.Load(); last.err == nil && status.State == Failed { // It failed before a restart.
		return fault.New(fault.InvalidRequest, "%s", status.Detail)
	}
	return last.err
}

// Cancel ends the task that is running. If that has given the job its new file, it only stops waiting for other jobs.
func (r *Runner) Cancel(ctx context.Context) error {
	last := r.last.Load()
	if last == nil || !last.status.Load().isRunning() {
		return fault.New(fault.NotFound, "job %s has no task running", r.job.Name())
	}
	last.cancel(errCancelled)
	if err := r.Wait(ctx); !errors.Is(err, errCancelled) {
		return err
	}
	return nil
}

// newAttempt makes a task the job's last. Its first part is nil if that is done. The caller has taken
// the turn, and must start the attempt.
func (r *Runner) newAttempt(first record, firstPart work) *attempt {
	ctx, cancel := context.WithCancelCause(r.tasks.Context())
	current := &run{ctx: ctx, cancel: cancel, ended: make(chan struct{}), err: writer.ErrStopping}
	current.status.Store(&first.Status)
	r.last.Store(current)
	return &attempt{Runner: r, run: current, record: first, firstPart: firstPart}
}
