package job

import (
	"errors"
	"runtime/debug"
	"sync"
	"time"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
)

// A write that fails has the job loaded again from its file. Damage, and a panic
// anywhere else, take it out of service until the server is restarted.

const (
	reloadPause = time.Second
	// After the disk was found full, writes are refused for this many times as long as
	// the job took to load, which is how long the next attempt would hold up its reads.
	fullPauseLoads = 4
)

var errDiskFull = fault.New(fault.StorageFull, "the disk is full: make room in the data folder and send the request again")

// storageFault words a failure to write.
func storageFault(err error) *fault.Error {
	if store.IsFull(err) {
		return errDiskFull
	}
	return fault.New(fault.Unavailable, "storing failed (%v), and the request may or may not have taken effect: "+
		"send it again, with the same Idempotency-Key if it had one", err)
}

// failure returns why the job is out of service, or nil.
func (j *Job) failure() error {
	if err := j.spoiled.Load(); err != nil {
		return err
	}
	return j.head.Load().err
}

// outOfService logs and words a failure, and spoils the job if that will not pass.
func (j *Job) outOfService(err error) *fault.Error {
	advice, lasting := "the server tries it again every second", true
	missing, unregistered := errors.AsType[*spec.UnregisteredError](err)
	switch _, panicked := errors.AsType[*store.PanicError](err); {
	case unregistered:
		advice = "its file is untouched; register " + missing.Function + " and restart the server"
	case errors.Is(err, store.ErrNewerFormat):
		advice = "its file is untouched"
	case errors.Is(err, store.ErrDamaged):
		if advice = "keep a copy of its file, then delete the job and import a backup"; j.file.Shared != nil {
			advice = "its file is being rebuilt from the cluster"
		}
		j.damaged.Store(true)
	case panicked:
		advice = "this is a bug in the server, whose log has the details; a restart brings the job back"
	case j.Spec() == nil && j.file.Shared == nil: // it has never run
		advice = "put that right, and restart the server"
	default:
		lasting = false
	}
	worded := fault.New(fault.Unavailable, "job %s is out of service (%v): %s", j.Name(), err, advice)
	known := j.head.Load().err
	if lasting && j.spoiled.CompareAndSwap(nil, worded) || !lasting && (known == nil || errors.Is(known, errRecovering)) {
		j.logFailure("the job is out of service", err)
	}
	return worded
}

// spoil takes the job out of service, from any goroutine.
func (j *Job) spoil(err error) error {
	defer j.wake()
	return j.outOfService(err)
}

// survive is deferred wherever a panic would end the process, or leave the engine half changed.
func (j *Job) survive(err *error) {
	if cause := recover(); cause != nil {
		*err = j.spoil(&store.PanicError{Cause: cause, Stack: debug.Stack()})
	}
}

// taskGroup is the goroutines of a job, other than its writer.
type taskGroup struct {
	job *Job
	sync.WaitGroup
}

// Go runs a task.
func (g *taskGroup) Go(task func()) {
	g.WaitGroup.Go(func() {
		defer g.job.survive(new(error))
		task()
	})
}

// withdraw gives every call a reason, under the job's lock.
func (j *Job) withdraw(reason error) {
	j.engine = nil
	j.account()
	j.publish(&head{err: reason})
}

// reload starts again from disk, under the job's lock, unless the job is spoiled.
func (j *Job) reload() {
	if g := j.writer.syncing; g != nil {
		<-g.answered
		j.writer.syncing = nil
	}
	if s := j.head.Load().store; s != nil {
		if err := s.Close(); err != nil {
			j.logFailure("closing the job's file failed", err)
		}
	}
	if err := j.spoiled.Load(); err != nil {
		j.withdraw(err)
	} else {
		j.engine = nil // so that there are never two
		j.load()
	}
}

// recoverFromFailure follows a transaction whose outcome is unknown, so that memory may
// be ahead of the disk.
func (j *Job) recoverFromFailure(err error) {
	if !errors.Is(err, store.ErrDamaged) {
		j.logFailure("a commit failed; reloading the job", err)
	}
	j.reload()
	if j.writer.failedAt = time.Now(); store.IsFull(err) {
		j.writer.fullUntil = time.Now().Add(fullPauseLoads * j.writer.loadTook)
	}
}

// writeFault words the failure of a transaction.
func (j *Job) writeFault(err error) error {
	if errors.Is(err, store.ErrDamaged) {
		return j.spoil(err)
	}
	return storageFault(err)
}

func (j *Job) logFailure(message string, err error) {
	if p, ok := errors.AsType[*store.PanicError](err); ok {
		j.log.Error(message, "error", err, "stack", string(p.Stack))
	} else {
		j.log.Error(message, "error", err)
	}
}
