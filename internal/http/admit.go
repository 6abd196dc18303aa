package http

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/errata-stream/errata/internal/auth"
	"github.com/errata-stream/errata/internal/fault"
)

// Limits bound the requests in flight, over all connections. Zero means the default.
type Limits struct {
	// InFlightBytes is the memory for bodies and their parsed lines. One request at a time may go past it.
	InFlightBytes int64
	// Queries is how many queries and reads of past versions run at once.
	Queries int64
	// Streams is how many changelog streams are open.
	Streams int64
	// UploadTimeout is how long a body may stall.
	UploadTimeout time.Duration
}

// The defaults of Limits.
const (
	DefaultInFlightBytes = 256 << 20
	DefaultQueries       = 4
	DefaultStreams       = 10_000
	DefaultUploadTimeout = 10 * time.Second
)

const (
	// maxListings is how many pages, listings and snapshots are built or sent at once.
	maxListings = 64
	// admissionWait is how long a request waits for room before it is refused.
	admissionWait = 2 * time.Second
	// writeGrace is how long a write goes on after its client has left. Some clients close
	// their side of the connection as soon as they have sent, and their writes must count.
	writeGrace = time.Second
)

// budgets enforces Limits. The first is in bytes, and the others have one slot for each request.
type budgets struct{ memory, listings, queries, streams *budget }

func newBudgets(l Limits) budgets {
	bytes := cmp.Or(l.InFlightBytes, DefaultInFlightBytes)
	queries := cmp.Or(l.Queries, DefaultQueries)
	full := func(what string, limit int64, advice string) error {
		return fault.New(fault.Overloaded, "this job has its share of the limit of %d %s: try again shortly%s", limit, what, advice)
	}
	b := budgets{
		memory:   newBudget(bytes, admissionWait, full("bytes for requests in flight", bytes, ", send fewer at once, or raise --max-in-flight-bytes")),
		listings: newBudget(maxListings, admissionWait, full("listings being sent at once", maxListings, "")),
		queries:  newBudget(queries, admissionWait, full("queries and as_of reads at once", queries, ", or raise --max-queries")),
		streams:  newBudget(cmp.Or(l.Streams, DefaultStreams), 0, fault.New(fault.Overloaded, "too many streams are open")),
	}
	b.memory.overdraft = true
	return b
}

// listingRoutes are the GET routes whose answers can be large, and which therefore take a slot
// for a listing. The changelog's handler decides that by itself.
var listingRoutes = map[string]bool{
	"/v1/tokens":                      true,
	"/v1/jobs":                        true,
	jobRoute + "/results":             true,
	jobRoute + "/members":             true,
	jobRoute + "/events":              true,
	jobRoute + "/events/{id}/history": true,
	jobRoute + "/history":             true,
	jobRoute + "/refused":             true,
	jobRoute + "/export":              true,
}

// admit is the middleware for admission control. It checks a request's rights, and counts what
// the request takes against the budgets until it has been answered.
func (s *server) admit(router *chi.Mux) func(http.Handler) http.Handler {
	guard := newGuard(&s.Access, s.tokens)
	uploadTimeout := cmp.Or(s.Limits.UploadTimeout, DefaultUploadTimeout)
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			to := findRoute(router, r)
			body := newUpload(w, r, uploadTimeout, s.budgets.memory.newReservation(to.job))
			caller, err := guard.check(w, r, to)
			if err == nil && to.method == http.MethodGet && listingRoutes[to.pattern] {
				listing := s.budgets.listings.newReservation(to.job)
				defer listing.release()
				err = listing.take(r.Context(), 1)
			}
			if err != nil {
				recordRoute(router, r)
				s.refuse(w, r, to, err)
				return
			}
			defer body.memory.release()
			ctx := auth.WithCaller(r.Context(), caller)
			if to.isWrite() {
				var cancel func()
				ctx, cancel = withGrace(ctx, writeGrace)
				defer cancel()
			}
			if caller != nil && caller.IsIssued() {
				watched, watch, stop := watchToken(ctx, w, s.tokens, caller)
				defer stop()
				ctx = watched
				w = watch
				body.checkCaller = watch.check
			}
			next.ServeHTTP(w, r.WithContext(context.WithValue(ctx, uploadKey{}, body)))
		})
	}
}

// refuse answers a request that is not admitted. A stream that may be later is left empty, which has a browser try again.
func (s *server) refuse(w http.ResponseWriter, r *http.Request, to route, err error) {
	if to.isStream(r) && retryable(faultOf(err)) {
		_ = beginStream(w)
		return
	}
	s.fail(w, r, err)
}

// withGrace returns a context that ends a grace period after its parent does, or when it is cancelled.
func withGrace(parent context.Context, grace time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() { time.AfterFunc(grace, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}

// runQuery runs a read of a job in one of the slots for queries.
func runQuery[T any](s *server, r *http.Request, job string, read func() (*T, error)) (*T, error) {
	slot := s.budgets.queries.newReservation(job)
	if err := slot.take(r.Context(), 1); err != nil {
		return nil, err
	}
	defer slot.release()
	return read()
}

// readAsOf runs a read of a job. One that asks for a version may have to rebuild it, and so
// counts as a query.
func readAsOf[T any](s *server, r *http.Request, job string, asOf *uint64, read func() (*T, error)) (*T, error) {
	if asOf == nil {
		return read()
	}
	return runQuery(s, r, job, read)
}
