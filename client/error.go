package client

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"
)

// Code names why a request or a line was refused. A newer server may have more codes.
type Code string

// These are the codes that api/openapi.yaml describes.
const (
	CodeInvalidSpec         Code = "invalid_spec"
	CodeInvalidEvent        Code = "invalid_event"
	CodeInvalidRequest      Code = "invalid_request"
	CodeUnauthorized        Code = "unauthorized"
	CodeForbidden           Code = "forbidden"
	CodeUnknownJob          Code = "unknown_job"
	CodeNotFound            Code = "not_found"
	CodeTimeout             Code = "timeout"
	CodeLate                Code = "late"
	CodeFuture              Code = "future"
	CodeUnknownEvent        Code = "unknown_event"
	CodeWatermarkRegression Code = "watermark_regression"
	CodeVersionMismatch     Code = "version_mismatch"
	CodeTaskRunning         Code = "task_running"
	CodeJobExists           Code = "job_exists"
	CodeTokenExists         Code = "token_exists"
	CodeJobInUse            Code = "job_in_use"
	CodeCursorExpired       Code = "cursor_expired"
	CodeTooLarge            Code = "too_large"
	CodeIdempotencyConflict Code = "idempotency_conflict"
	CodeOverloaded          Code = "overloaded"
	CodeInternal            Code = "internal"
	CodeUnavailable         Code = "unavailable"
	CodeStorageFull         Code = "storage_full"
)

// Error is an answer that is not a success.
type Error struct {
	Status int `json:"status"`
	// Code is empty if something other than Errata answered, such as a proxy.
	Code   Code   `json:"code"`
	Detail string `json:"detail"`
	// Line, Field and ID say where the trouble is, if it is in one place.
	Line  int    `json:"line,omitempty"`
	Field string `json:"field,omitempty"`
	ID    string `json:"id,omitempty"`

	// retryAfter is the pause that the answer asked for, or 0.
	retryAfter time.Duration
	// differences is a pointer so that Error stays comparable.
	differences *[]string
}

// Differences returns, with [CodeJobExists], the dotted paths of the settings in which the
// job's spec is not the request's.
func (e *Error) Differences() []string {
	if e.differences == nil {
		return nil
	}
	return *e.differences
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s: %s", cmp.Or(string(e.Code), "status "+strconv.Itoa(e.Status)), e.Detail)
}

// CodeOf returns the code of the [Error] in err's chain, or "".
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ""
}

var errTokenText = errors.New("the token has a control character")

const maxProblemBytes = 1 << 20

// readError makes an Error of an answer that is not a success, whoever sent it.
func readError(answer *http.Response) *Error {
	var problem struct {
		Error
		Differences *[]string `json:"differences"`
	}
	err := json.NewDecoder(io.LimitReader(answer.Body, maxProblemBytes)).Decode(&problem)
	e := &problem.Error
	e.differences = problem.Differences
	if err != nil || e.Code == "" {
		e = &Error{Detail: http.StatusText(answer.StatusCode)}
		if to := answer.Header.Get("Location"); to != "" {
			e.Detail += " to " + to
		} else if answer.StatusCode == http.StatusBadRequest && answer.TLS == nil {
			e.Detail += " (if the server has TLS, its URL starts with https://)"
		}
	}
	e.Status = answer.StatusCode
	after := answer.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(after, 10, 31); err == nil {
		e.retryAfter = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(after); err == nil {
		e.retryAfter = time.Until(at)
	}
	return e
}
