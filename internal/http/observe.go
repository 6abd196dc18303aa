package http

import (
	"cmp"
	"log/slog"
	"net/http"
	"runtime/debug"
	"slices"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/errata-stream/errata/internal/fault"
)

// methods are the HTTP methods that the API has.
var methods = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}

// observe is the middleware that logs and times each request, and answers for a handler that panics.
func (s *server) observe(next http.Handler) http.Handler {
	return http.HandlerFunc(func(plain http.ResponseWriter, r *http.Request) {
		began := time.Now()
		w := middleware.NewWrapResponseWriter(plain, r.ProtoMajor)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		defer func() {
			cause := recover()
			if cause == any(http.ErrAbortHandler) { // This is how net/http is told to break the connection.
				panic(cause)
			}
			if cause != nil {
				s.log.Error("a handler panicked", "path", r.URL.Path, "cause", cause, "stack", string(debug.Stack()))
				s.fail(w, r, fault.New(fault.Internal, "the server failed; its log has the cause"))
			}
			s.record(w, r, time.Since(began))
		}()
		next.ServeHTTP(w, r)
	})
}

// record logs and counts a request that has been answered. The query is never logged, since it
// can hold a token.
func (s *server) record(w middleware.WrapResponseWriter, r *http.Request, took time.Duration) {
	status := cmp.Or(w.Status(), http.StatusOK)
	level := slog.LevelDebug
	if status >= http.StatusBadRequest && r.URL.Path != "/readyz" { // That route is polled, and would fill the log.
		level = slog.LevelInfo
	}
	s.log.LogAttrs(r.Context(), level, "request", slog.String("method", r.Method), slog.String("path", r.URL.Path),
		slog.Int("status", status), slog.Duration("took", took))
	// An unknown method would let clients make series at will, and a stream's length says nothing.
	if slices.Contains(methods, r.Method) && w.Header().Get("Content-Type") != eventStream {
		route := chi.RouteContext(r.Context())
		s.Metrics.Request(route.URLParam("job"), r.Method, route.RoutePattern(), status, took)
	}
}
