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

var methods = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}

// observe logs and times each request, and answers for a handler that panics. The
// query is never logged.
func (s *server) observe(next http.Handler) http.Handler {
	return http.HandlerFunc(func(plain http.ResponseWriter, r *http.Request) {
		began, w := time.Now(), middleware.NewWrapResponseWriter(plain, r.ProtoMajor)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		defer func() {
			if cause := recover(); cause == any(http.ErrAbortHandler) {
				panic(cause)
			} else if cause != nil {
				s.Log.Error("a handler panicked", "path", r.URL.Path, "cause", cause, "stack", string(debug.Stack()))
				s.fail(w, r, fault.New(fault.Internal, "the server failed; its log has the cause"))
			}
			took, status := time.Since(began), cmp.Or(w.Status(), http.StatusOK)
			level := slog.LevelDebug
			if status >= http.StatusBadRequest && r.URL.Path != "/readyz" { // which is polled
				level = slog.LevelInfo
			}
			s.Log.LogAttrs(r.Context(), level, "request", slog.String("method", r.Method), slog.String("path", r.URL.Path),
				slog.Int("status", status), slog.Duration("took", took))
			if slices.Contains(methods, r.Method) && w.Header().Get("Content-Type") != eventStream {
				route := chi.RouteContext(r.Context())
				s.Metrics.Request(route.URLParam("job"), r.Method, route.RoutePattern(), status, took)
			}
		}()
		next.ServeHTTP(w, r)
	})
}
