package errata

import (
	"errors"
	"slices"
	"time"

	"github.com/errata-stream/errata/internal/fault"
)

// Code names why a call or a line was refused. A later release may have more codes.
//
// A Code is an error only so that errors.Is(err, CodeLate) can ask for it.
type Code string

// The codes, which are those of the HTTP API.
const (
	CodeInvalidSpec         Code = "invalid_spec"
	CodeInvalidEvent        Code = "invalid_event"
	CodeInvalidRequest      Code = "invalid_request"
	CodeUnknownJob          Code = "unknown_job"
	CodeNotFound            Code = "not_found"
	CodeLate                Code = "late"
	CodeFuture              Code = "future"
	CodeUnknownEvent        Code = "unknown_event"
	CodeWatermarkRegression Code = "watermark_regression"
	CodeVersionMismatch     Code = "version_mismatch"
	CodeJobExists           Code = "job_exists"
	CodeJobInUse            Code = "job_in_use"
	CodeTaskRunning         Code = "task_running"
	CodeCursorExpired       Code = "cursor_expired"
	CodeTooLarge            Code = "too_large"
	CodeIdempotencyConflict Code = "idempotency_conflict"
	CodeOverloaded          Code = "overloaded"
	CodeInternal            Code = "internal"
	CodeUnavailable         Code = "unavailable"
	CodeStorageFull         Code = "storage_full"
)

// Error returns the code's name.
func (c Code) Error() string { return string(c) }

// CodeOf returns the code of the [Error] in err's chain, or "".
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ""
}

// ErrClosed matches, under [errors.Is], the error of a call on a DB that has been closed or on
// one of its jobs. That error has [CodeUnavailable].
var ErrClosed = errors.New("the database is closed")

// Error is a call that was refused or that failed.
type Error struct {
	Code Code
	// Detail says what is wrong and what to do about it. Its wording may change.
	Detail string

	// Line, Field and ID say where the trouble is, if it is in one place. Line counts from 1.
	// Field is of the event, the spec or the call, under its name in the HTTP API.
	Line  int
	Field string
	ID    string

	// Window is the final row that made a change late, if there is one. Watermark and Lateness
	// are then the job's, the latter as its spec writes it.
	Window    *Window
	Watermark *time.Time
	Lateness  string

	// Differences lists, with [CodeJobExists], the dotted paths of the settings in which the
	// job's spec is not the one that was given.
	Differences []string

	cause error // It is the error from beneath this package.
	ended error // It is ErrClosed or a context's error, if that is what ended the call.
}

// Error returns the code and the detail.
func (e *Error) Error() string { return string(e.Code) + ": " + e.Detail }

// Is reports whether target is the error's code, or what ended the call: [ErrClosed], or the
// error of the context of a write that was not made.
func (e *Error) Is(target error) bool {
	return target == error(e.Code) || e.ended != nil && target == e.ended
}

// Unwrap returns the cause, such as an error of the file system or of the caller's writer.
func (e *Error) Unwrap() error { return e.cause }

// newError describes an error from beneath this package. One that has no code is internal.
func newError(cause error) *Error {
	f := fault.From(cause)
	e := &Error{
		Code: Code(f.Code), Detail: f.Error(), Line: f.Line, Field: f.Field, ID: f.ID,
		Differences: slices.Clone(f.Differences), cause: cause,
	}
	if final := f.Final; final != nil {
		e.Window = &Window{Key: slices.Clone(final.Key), Start: timeOf(final.Start), End: timeOf(final.End)}
		e.Watermark = optionalTime(final.Watermark)
		e.Lateness = final.Lateness
	}
	return e
}

// badArgument refuses an argument, which it calls by its name in the HTTP API.
func badArgument(field, format string, args ...any) error {
	return fault.InField(fault.InvalidRequest, field, format, args...)
}
