package writer

import (
	"errors"
	"log/slog"
	"runtime/debug"
	"sync/atomic"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
)

var (
	// ErrStopping is the answer of a job whose server is stopping.
	ErrStopping = fault.New(fault.Unavailable, "the server is stopping: try again once it is back")
	// ErrGivenUp refuses a write that was cut short.
	ErrGivenUp = fault.New(fault.Unavailable, "the write was not made, since its client left or its job was stopped")

	// errReadAgain ends a read of the engine that can be answered after some more work.
	errReadAgain = errors.New("the read must be run again")

	errDiskFull = fault.New(fault.StorageFull, "the disk is full: make room in the data folder and send the request again")
)

// StorageFault words a failure to store something, for the client whose request it was.
func StorageFault(err error) *fault.Error {
	if store.IsFull(err) {
		return errDiskFull
	}
	return fault.New(fault.Unavailable, "storing failed (%v), and the request may or may not have taken effect: "+
		"send it again, with the same Idempotency-Key if it had one", err)
}

// triage decides what each failure means for a job's life, and words it for clients. Any
// goroutine may use it.
type triage struct {
	life *life
	file store.File
	log  *slog.Logger
	// coldIsDamaged has the next load build the cold state again.
	coldIsDamaged atomic.Bool
}

const retryAdvice = "the server tries it again every second"

// outOfService takes the job out of service: for good if the cause will last, and else until
// a load succeeds.
func (t *triage) outOfService(cause error) error {
	condition, advice := t.diagnose(cause)
	return t.enter(condition, cause, advice)
}

// neverOpened takes a job out of service whose file did not open even once. Nothing is known
// of such a job, not even its spec, so it is not tried again.
func (t *triage) neverOpened(cause error) {
	condition, advice := t.diagnose(cause)
	if condition == Unavailable {
		condition = Failed
		if t.file.Shared == nil { // In a cluster, the node starts the job anew.
			advice = "put that right, and restart the server"
		}
	}
	_ = t.enter(condition, cause, advice)
}

func (t *triage) diagnose(cause error) (condition Condition, advice string) {
	_, panicked := errors.AsType[*store.PanicError](cause)
	missing, unregistered := errors.AsType[*spec.UnregisteredError](cause)
	switch {
	case unregistered:
		return Failed, "its file is untouched; register " + missing.Function + " and restart the server"
	case errors.Is(cause, store.ErrNewerFormat):
		return Failed, "its file is untouched"
	case errors.Is(cause, store.ErrDamaged) && t.file.Shared != nil:
		return Damaged, "its file is being rebuilt from the cluster"
	case errors.Is(cause, store.ErrDamaged):
		return Damaged, "keep a copy of its file, then delete the job and import a backup"
	case panicked:
		return Failed, "this is a bug in the server, whose log has the details; a restart brings the job back"
	}
	return Unavailable, retryAdvice
}

func (t *triage) enter(condition Condition, cause error, advice string) error {
	reason := fault.New(fault.Unavailable, "job %s is out of service (%v): %s", t.file.Job, cause, advice)
	if t.life.enter(condition, reason) {
		t.logFailure("the job is out of service", cause)
	}
	return reason
}

// writeFailed handles the failure of a write's I/O or of its engine, after which the engine may
// differ from the file. It returns what the write is told.
func (t *triage) writeFailed(cause error) error {
	if errors.Is(cause, store.ErrColdDamaged) {
		t.dropCold(cause)
	} else if errors.Is(cause, store.ErrDamaged) {
		return t.outOfService(cause)
	}
	if t.life.enter(Reloading, nil) {
		t.logFailure("a commit failed; reloading the job", cause)
	}
	return StorageFault(cause)
}

// dropCold has the next load build the job's cold state again from its journal.
func (t *triage) dropCold(cause error) {
	t.coldIsDamaged.Store(true)
	t.log.Warn("building the cold state again from the journal", "error", cause)
}

// inspectFailed is readFailed for a read of the job's engine.
func (t *triage) inspectFailed(cause error) error {
	if errors.Is(cause, store.ErrColdDamaged) {
		t.dropCold(cause)
		t.life.enter(Reloading, nil)
		return errReadAgain
	}
	return t.readFailed(cause)
}

// readFailed handles what a read of the journal returned, and returns what the reader is told.
func (t *triage) readFailed(cause error) error {
	switch {
	case errors.Is(cause, store.ErrTrimmed):
		return fault.New(fault.CursorExpired, "retention deleted part of what was being read: start again from the latest version")
	case errors.Is(cause, store.ErrDamaged) || errors.Is(cause, store.ErrNewerFormat):
		return t.outOfService(cause)
	}
	return cause
}

// guard runs work, and takes the job out of service if that panics. A bug in one job must not end
// the process, and the engine that it leaves may be half changed.
func (t *triage) guard(work func() error) error {
	panicked, err := catchPanic(work)
	if panicked {
		return t.outOfService(err)
	}
	return err
}

// catchPanic runs work. If that panics, the error is a *store.PanicError.
func catchPanic(work func() error) (panicked bool, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			panicked = true
			err = &store.PanicError{Cause: cause, Stack: debug.Stack()}
		}
	}()
	return false, work()
}

func (t *triage) logFailure(message string, err error) {
	if p, ok := errors.AsType[*store.PanicError](err); ok {
		t.log.Error(message, "error", err, "stack", string(p.Stack))
		return
	}
	t.log.Error(message, "error", err)
}
