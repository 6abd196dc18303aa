package http

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/http/gen"
	"github.com/errata-stream/errata/internal/instant"
)

// statuses is the one place where error codes meet HTTP.
var statuses = map[fault.Code]int{
	fault.InvalidSpec:         http.StatusBadRequest,
	fault.InvalidEvent:        http.StatusBadRequest,
	fault.InvalidRequest:      http.StatusBadRequest,
	fault.Unauthorized:        http.StatusUnauthorized,
	fault.Forbidden:           http.StatusForbidden,
	fault.Timeout:             http.StatusRequestTimeout,
	fault.UnknownJob:          http.StatusNotFound,
	fault.NotFound:            http.StatusNotFound,
	fault.MethodNotAllowed:    http.StatusMethodNotAllowed,
	fault.Late:                http.StatusConflict,
	fault.Future:              http.StatusConflict,
	fault.UnknownEvent:        http.StatusConflict,
	fault.WatermarkRegression: http.StatusConflict,
	fault.TaskRunning:         http.StatusConflict,
	fault.VersionMismatch:     http.StatusConflict,
	fault.JobExists:           http.StatusConflict,
	fault.TokenExists:         http.StatusConflict,
	fault.JobInUse:            http.StatusConflict,
	fault.CursorExpired:       http.StatusGone,
	fault.TooLarge:            http.StatusRequestEntityTooLarge,
	fault.IdempotencyConflict: http.StatusUnprocessableEntity,
	fault.Overloaded:          http.StatusTooManyRequests,
	fault.Internal:            http.StatusInternalServerError,
	fault.Unavailable:         http.StatusServiceUnavailable,
	fault.StorageFull:         http.StatusInsufficientStorage,
}

// retryable reports whether the same request may well succeed a moment later.
func retryable(err *fault.Error) bool {
	return err.Code == fault.Overloaded || err.Code == fault.Unavailable
}

// errGone means that the client went away or stopped reading.
var errGone = errors.New("the client is gone")

// causeOf returns what lies beneath an error of the library, and any other error as it is.
func causeOf(err error) error {
	if e, ok := errors.AsType[*errata.Error](err); ok {
		return e.Unwrap()
	}
	return err
}

// faultOf returns the code and the details of an error, whether it is the library's, the
// bridge's or this package's.
func faultOf(err error) *fault.Error { return fault.From(causeOf(err)) }

// fail answers with a problem document. If an answer has begun, it breaks the connection
// instead, so that half an answer cannot pass for a whole one.
func (s *server) fail(w http.ResponseWriter, r *http.Request, err error) {
	cause := causeOf(err)
	if errors.Is(cause, errGone) || errors.Is(cause, context.Canceled) {
		panic(http.ErrAbortHandler)
	}
	f := fault.From(cause)
	if f.Code == fault.Internal {
		s.log.Error("a request failed", "path", r.URL.Path, "error", cause)
	}
	if begun, ok := w.(interface{ Status() int }); ok && begun.Status() != 0 {
		panic(http.ErrAbortHandler)
	}
	if retryable(f) {
		w.Header().Set("Retry-After", "1")
	}
	problem := describeFault(f)
	_ = respondAs(w, "application/problem+json", problem.Status, problem)
}

func describeFault(f *fault.Error) gen.Problem {
	status := statuses[f.Code]
	problem := gen.Problem{
		Type: "about:blank", Title: http.StatusText(status), Status: status, Code: string(f.Code), Detail: f.Error(),
		Line: optional(f.Line), Field: optional(f.Field), ID: optional(f.ID), Differences: f.Differences,
	}
	if final := f.Final; final != nil {
		problem.Window = &gen.FinalWindow{Key: final.Key, Start: instant.Format(final.Start), End: instant.Format(final.End)}
		problem.Watermark = watermark(final.Watermark)
		problem.Lateness = &final.Lateness
	}
	return problem
}

// respond answers with a body in JSON.
func respond[T any](w http.ResponseWriter, status int, body T) error {
	return respondAs(w, "application/json", status, body)
}

func respondAs[T any](w http.ResponseWriter, contentType string, status int, body T) error {
	text, err := marshal(body)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(text)))
	w.WriteHeader(status)
	return send(w, text)
}

// marshal returns one line of JSON, with its newline.
func marshal[T any](body T) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(body)
	return text.Bytes(), err
}

// A client gets writeTimeout to take each piece of an answer. There is no limit on the whole.
const (
	writeTimeout    = 30 * time.Second
	writePieceBytes = 64 << 10
)

// send writes text in pieces that each have a deadline. Its only error is errGone.
func send(w http.ResponseWriter, text []byte) error {
	for piece := range slices.Chunk(text, writePieceBytes) {
		// This fails only for a writer that has no deadlines, such as a test's.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
		if _, err := w.Write(piece); err != nil {
			return errGone
		}
	}
	return nil
}

// deadlineWriter is a ResponseWriter that writes as send does.
type deadlineWriter struct{ http.ResponseWriter }

func (w deadlineWriter) Write(p []byte) (int, error) { return len(p), send(w.ResponseWriter, p) }

// Unwrap lets an http.ResponseController reach the connection.
func (w deadlineWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
