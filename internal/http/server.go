// Package http serves the API that api/openapi.yaml describes. Its handlers translate requests
// into calls of package errata, and the results into answers. What a job accepts is decided
// there. This package decides who may ask, and how much may be in flight.
package http

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/api"
	"github.com/errata-stream/errata/internal/auth"
	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/console"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/http/gen"
	"github.com/errata-stream/errata/internal/metrics"
)

// The limit on a body of events, once decompressed, has a default and cannot be set above a maximum.
const (
	DefaultMaxRequestBytes = bridge.DefaultMaxRequestBytes
	LargestMaxRequestBytes = 1 << 30
)

// Config is what a handler serves. Only DB is required.
type Config struct {
	// DB holds the jobs. The handler writes to its log.
	DB *errata.DB
	// Metrics is what the DB was opened with. If it is nil, the handler makes its own, which
	// count what the jobs do from then on.
	Metrics *metrics.Metrics
	// MaxRequestBytes is 0 for DefaultMaxRequestBytes.
	MaxRequestBytes int64
	Limits          Limits
	// Access must have passed Validate.
	Access Access
	// Cluster is nil on a single server.
	Cluster Cluster
	// Profiles is served under /debug/pprof/, unless it is nil.
	Profiles http.Handler
}

// server implements the generated routes.
type server struct {
	Config
	log     *slog.Logger
	running context.Context // It ends when the server begins to stop.
	tokens  *auth.Tokens
	feeds   feeds
	budgets budgets
}

// NewHandler returns the API. When running ends, so do its changelog streams, which would
// otherwise delay a graceful stop.
func NewHandler(running context.Context, config Config) http.Handler {
	return newServer(running, config).routes()
}

func newServer(running context.Context, config Config) *server {
	config.MaxRequestBytes = cmp.Or(config.MaxRequestBytes, DefaultMaxRequestBytes)
	if config.Metrics == nil {
		config.Metrics = metrics.New()
		bridge.Get(config.DB).Attach(config.Metrics)
	}
	db := bridge.Get(config.DB)
	return &server{Config: config, log: db.Log(), running: running, tokens: db.Tokens(), budgets: newBudgets(config.Limits)}
}

// routes returns the router. A request passes its middleware in the order in which it is added here.
func (s *server) routes() http.Handler {
	router := chi.NewRouter()
	router.Use(s.observe)
	if len(s.Access.Origins) > 0 {
		router.Use(allowOrigins(s.Access.Origins))
	}
	router.Use(s.admit(router))
	if s.Cluster != nil {
		forward := &forwarder{db: s.DB, cluster: s.Cluster, running: s.running, router: router, fail: s.fail}
		router.Use(forward.middleware)
	}
	if s.Profiles != nil {
		for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodPost} {
			router.Method(method, "/debug/pprof/*", s.Profiles)
		}
	}
	router.Head("/healthz", s.GetHealth) // Many monitors ask with HEAD.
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

// serve runs the handler of a /v1 route, once its query is known to be sound and its job has
// been recovered, and answers with the handler's error. P is the route's generated parameters.
func serve[P any](s *server, w http.ResponseWriter, r *http.Request, _ P, handle func() error) {
	err := checkQuery[P](r)
	if err == nil {
		err = awaitRecovery(r.Context(), s.DB, chi.URLParam(r, "job"))
	}
	if err == nil {
		err = handle()
	}
	if err != nil {
		s.fail(w, r, err)
	}
}

// serveJob is serve for a route under one job.
func serveJob[P any](s *server, w http.ResponseWriter, r *http.Request, name string, params P, handle func(*errata.Job) error) {
	serve(s, w, r, params, func() error {
		job, err := s.DB.Job(detached(r), name)
		if err != nil {
			return err
		}
		return handle(job)
	})
}

// serveChange is serveJob for a route that changes a job, and answers with its status.
func serveChange[P any](s *server, w http.ResponseWriter, r *http.Request, name string, params P, change func(*errata.Job) error) {
	serveJob(s, w, r, name, params, func(job *errata.Job) error {
		if err := change(job); err != nil {
			return err
		}
		return s.respondJob(w, r, http.StatusOK, job)
	})
}

// noParams stands for the parameters of a route that has none.
type noParams struct{}

// detached returns the request's context without its cancellation, for a call that is short or
// that ends by itself when the client is gone. Some clients close their side of the connection
// as soon as they have sent a request. That cancels it, though they still wait for the answer.
func detached(r *http.Request) context.Context { return context.WithoutCancel(r.Context()) }

func (s *server) GetMetrics(w http.ResponseWriter, r *http.Request) {
	s.Metrics.Handler().ServeHTTP(w, r)
}

func (s *server) GetOpenAPI(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/yaml")
	_ = send(w, api.OpenAPI)
}
