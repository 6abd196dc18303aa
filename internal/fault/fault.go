// Package fault is the one error type that users see: a stable code and a
// detail that says what to do.
package fault

import (
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"
)

// Code names a kind of failure. Codes are part of the API and are stored.
type Code string

// These are the codes.
const (
	InvalidSpec         Code = "invalid_spec"
	InvalidEvent        Code = "invalid_event"
	InvalidRequest      Code = "invalid_request"
	Unauthorized        Code = "unauthorized"
	Forbidden           Code = "forbidden"
	Timeout             Code = "timeout"
	UnknownJob          Code = "unknown_job"
	NotFound            Code = "not_found"
	MethodNotAllowed    Code = "method_not_allowed"
	Late                Code = "late"
	Future              Code = "future"
	UnknownEvent        Code = "unknown_event"
	WatermarkRegression Code = "watermark_regression"
	VersionMismatch     Code = "version_mismatch"
	JobExists           Code = "job_exists"
	JobInUse            Code = "job_in_use"
	TokenExists         Code = "token_exists"
	TaskRunning         Code = "task_running"
	CursorExpired       Code = "cursor_expired"
	TooLarge            Code = "too_large"
	IdempotencyConflict Code = "idempotency_conflict"
	Overloaded          Code = "overloaded"
	Unavailable         Code = "unavailable"
	StorageFull         Code = "storage_full"
	Internal            Code = "internal"
)

// Error is a failure with a code. The fields after Detail are set where they apply.
type Error struct {
	Code   Code
	Detail string
	// Line counts from 1 in the request's body.
	Line int
	// Field is the dotted name of a field of the event, the spec or the request.
	Field string
	// ID is the ID of the event.
	ID string
	// Final is the final row that made a change late.
	Final *FinalRow
	// Differences are the paths of the settings in which an existing job's spec differs from the
	// request's.
	Differences []string
}

// FinalRow is the row that made a change late. Times are in milliseconds.
type FinalRow struct {
	Key        []string
	Start, End int64
	Watermark  int64
	// Lateness is the job's allowed lateness, as its spec writes it.
	Lateness string
}

// New returns an error with a formatted detail.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Detail: fmt.Sprintf(format, args...)}
}

// InField returns an error about one field, which its detail names first.
func InField(code Code, field, format string, args ...any) *Error {
	return &Error{Code: code, Field: field, Detail: field + ": " + fmt.Sprintf(format, args...)}
}

// BadEvent returns an InvalidEvent error about one field, or about the whole event if field is "".
func BadEvent(field, format string, args ...any) *Error {
	if field == "" {
		return New(InvalidEvent, format, args...)
	}
	return InField(InvalidEvent, field, format, args...)
}

func (e *Error) Error() string {
	if e.Line > 0 {
		return fmt.Sprintf("line %d: %s", e.Line, e.Detail)
	}
	return e.Detail
}

// From returns the Error in err's chain, or else wraps err's text as Internal.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Code: Internal, Detail: err.Error()}
}

const maxQuotedBytes = 80

// Quote returns a user's text for use in a detail: quoted, escaped and cut short.
func Quote[T ~string | ~[]byte](text T) string {
	if len(text) <= maxQuotedBytes {
		return strconv.Quote(string(text))
	}
	n := maxQuotedBytes
	for n > 0 && !utf8.RuneStart(text[n]) {
		n--
	}
	return strconv.Quote(string(text[:n]) + "…")
}
