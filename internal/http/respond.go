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

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/http/gen"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/store"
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
	fault.VersionMismatch:     http.StatusConflict,
	fault.JobExists:           http.StatusConflict,
	fault.JobInUse:            http.StatusConflict,
	fault.CursorExpired:       http.StatusGone,
	fault.TooLarge:            http.StatusRequestEntityTooLarge,
	fault.IdempotencyConflict: http.StatusUnprocessableEntity,
	fault.Overloaded:          http.StatusTooManyRequests,
	fault.Internal:            http.StatusInternalServerError,
	fault.Unavailable:         http.StatusServiceUnavailable,
	fault.StorageFull:         http.StatusInsufficientStorage,
}

func retryable(err *fault.Error) bool {
	return err.Code == fault.Overloaded || err.Code == fault.Unavailable
}

// errGone means that the client went away or stopped reading.
var errGone = errors.New("the client is gone")

// fail answers with a problem document. If an answer has begun, it breaks the
// connection instead, so that half an answer cannot pass for a whole one.
func (s *server) fail(w http.ResponseWriter, r *http.Request, err error) {
	if errors.Is(err, errGone) || errors.Is(err, context.Canceled) {
		panic(http.ErrAbortHandler)
	}
	f := fault.From(err)
	if p, ok := errors.AsType[*store.PanicError](err); ok {
		s.Log.Error("a request failed", "path", r.URL.Path, "error", err, "stack", string(p.Stack))
	} else if f.Code == fault.Internal {
		s.Log.Error("a request failed", "path", r.URL.Path, "error", err)
	}
	if begun, ok := w.(interface{ Status() int }); ok && begun.Status() != 0 {
		panic(http.ErrAbortHandler)
	}
	status := statuses[f.Code]
	problem := gen.Problem{
		Type: "about:blank", Title: http.StatusText(status), Status: status, Code: string(f.Code), Detail: f.Error(),
		Line: optional(f.Line), Field: optional(f.Field), ID: optional(f.ID), Differences: f.Differences,
	}
	if final := f.Final; final != nil {
		problem.Window = &gen.FinalWindow{Key: final.Key, Start: instant.Format(final.Start), End: instant.Format(final.End)}
		problem.Watermark, problem.Lateness = watermark(final.Watermark), &final.Lateness
	}
	if retryable(f) {
		w.Header().Set("Retry-After", "1")
	}
	_ = respondAs(w, "application/problem+json", status, problem)
}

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

// A client gets this long for each piece of an answer, and no limit on the whole.
const (
	writeTimeout    = 30 * time.Second
	writePieceBytes = 64 << 10
)

func send(w http.ResponseWriter, text []byte) error {
	for piece := range slices.Chunk(text, writePieceBytes) {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout)) // a test's recorder has none
		if _, err := w.Write(piece); err != nil {
			return errGone
		}
	}
	return nil
}

// patientWriter gives a client a deadline for each piece of an answer.
type patientWriter struct{ http.ResponseWriter }

func (w patientWriter) Write(p []byte) (int, error) { return len(p), send(w.ResponseWriter, p) }

func (w patientWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// optional returns nil for a zero value, which leaves its field out.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

func watermark(t int64) *string {
	if t == instant.None {
		return nil
	}
	return new(instant.Format(t))
}

// array returns the JSON array of items.
func array[T any](items []T, appendJSON func(*T, []byte) []byte) json.RawMessage {
	text := []byte{'['}
	for i := range items {
		if i > 0 {
			text = append(text, ',')
		}
		text = appendJSON(&items[i], text)
	}
	return append(text, ']')
}
