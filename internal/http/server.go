// Package http serves the API that api/openapi.yaml describes.
package http

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/errata-stream/errata/api"
	"github.com/errata-stream/errata/internal/console"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/http/gen"
	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/metrics"
)

// DefaultMaxRequestBytes is the limit on a body, once decompressed.
const DefaultMaxRequestBytes = 64 << 20

// recoveryWait is how long a request waits for the jobs to be recovered.
const recoveryWait = 20 * time.Second

// Config is what a handler serves.
type Config struct {
	Jobs            *job.Registry
	Metrics         *metrics.Metrics
	Log             *slog.Logger
	MaxRequestBytes int64
	Limits          Limits
	Access          Access       // valid
	Cluster         Cluster      // or nil
	Profiles        http.Handler // served under /debug/pprof/, unless nil
}

type server struct {
	Config
	running context.Context
	feeds   feeds
	budgets budgets
}

// NewHandler returns the API. When running ends, so do its changelog streams, which
// would otherwise hold up a graceful stop.
func NewHandler(running context.Context, config Config) http.Handler {
	s := &server{Config: config, running: running, budgets: newBudgets(config.Limits)}
	return s.routes()
}

func (s *server) routes() http.Handler {
	router := chi.NewRouter()
	router.Use(s.observe)
	if len(s.Access.Origins) > 0 {
		router.Use(allowOrigins(s.Access.Origins))
	}
	router.Use(s.admit(router))
	if s.Cluster != nil {
		router.Use(s.toOwner(router))
	}
	if s.Profiles != nil {
		router.Handle("/debug/pprof/*", s.Profiles)
	}
	router.Head("/healthz", s.GetHealth) // as many monitors ask
	router.Head("/readyz", s.GetReadiness)
	router.NotFound(func(w http.ResponseWriter, r *http.Request) {
		s.fail(w, r, fault.New(fault.NotFound, "there is no route %s: /openapi.yaml lists the routes", fault.Quote(r.URL.Path)))
	})
	router.MethodNotAllowed(func(w http.ResponseWriter, r *http.Request) {
		for _, method := range methods {
			if router.Match(chi.NewRouteContext(), method, r.URL.EscapedPath()) {
				w.Header().Add("Allow", method)
			}
		}
		s.fail(w, r, fault.New(fault.MethodNotAllowed, "this route does not take %s: it takes %v",
			fault.Quote(r.Method), w.Header().Values("Allow")))
	})
	console.Mount(router)
	return gen.HandlerWithOptions(s, gen.ChiServerOptions{
		BaseRouter:       router,
		ErrorHandlerFunc: func(w http.ResponseWriter, r *http.Request, err error) { s.fail(w, r, parameterFault(err)) },
	})
}

// serve runs a /v1 handler, once its query is known to be sound and the jobs are
// recovered. params is the route's generated parameters.
func serve[P any](s *server, w http.ResponseWriter, r *http.Request, _ P, handle func() error) {
	err := checkQuery[P](r)
	if err == nil {
		err = s.awaitJobs(r.Context(), chi.URLParam(r, "job"))
	}
	if err == nil {
		err = handle()
	}
	if err != nil {
		s.fail(w, r, err)
	}
}

// serveJob is serve for a route under one job.
func serveJob[P any](s *server, w http.ResponseWriter, r *http.Request, name string, params P, handle func(*job.Job) error) {
	serve(s, w, r, params, func() error {
		j, err := s.Jobs.Get(name)
		if err != nil {
			return err
		}
		return handle(j)
	})
}

// noParams stands for the parameters of a route that has none.
type noParams struct{}

var errRecovering = fault.New(fault.Unavailable, "the server is still recovering its jobs: wait for /readyz")

func (s *server) ready() bool {
	select {
	case <-s.Jobs.Ready():
		return true
	default:
		return false
	}
}

// awaitJobs holds a request back while the server starts: until the job that it names has
// been recovered, or all jobs if it names none. A job that takes longer is unavailable.
func (s *server) awaitJobs(request context.Context, name string) error {
	if s.ready() {
		return nil
	}
	ctx, cancel := context.WithTimeout(request, recoveryWait)
	defer cancel()
	select {
	case <-s.Jobs.Listed():
	case <-ctx.Done():
		return cmp.Or(request.Err(), error(errRecovering))
	}
	recovered := s.Jobs.Ready()
	if name != "" {
		recovered = s.Jobs.Recovered(name)
	}
	select {
	case <-recovered:
	case <-ctx.Done():
	}
	return request.Err()
}

func (s *server) GetHealth(w http.ResponseWriter, _ *http.Request) {
	_ = respond(w, http.StatusOK, gen.Health{Status: "ok"})
}

func (s *server) GetReadiness(w http.ResponseWriter, r *http.Request) {
	if !s.ready() {
		s.fail(w, r, errRecovering)
		return
	}
	if s.Cluster != nil {
		if err := s.Cluster.Ready(); err != nil {
			s.fail(w, r, err)
			return
		}
	}
	s.GetHealth(w, r)
}

func (s *server) GetMetrics(w http.ResponseWriter, r *http.Request) {
	s.Metrics.Handler().ServeHTTP(w, r)
}

func (s *server) GetOpenAPI(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/yaml")
	_ = send(w, api.OpenAPI)
}
