package http

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/errata-stream/errata/internal/fault"
)

// Limits bound the requests in flight, over all connections. Zero means the default.
type Limits struct {
	InFlightBytes int64         // for bodies and their lines, beside one request of any size
	Queries       int64         // queries and reads of past versions that run at once
	Streams       int64         // open changelog streams
	UploadTimeout time.Duration // how long a body may stall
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
	// writePatience is how long a write goes on after its client has left. Some clients close
	// their side of the connection as soon as they have sent, and their writes must count.
	writePatience = time.Second
)

// budgets enforces Limits.
type budgets struct{ memory, listings, queries, streams *budget }

func newBudgets(l Limits) budgets {
	bytes, queries := cmp.Or(l.InFlightBytes, DefaultInFlightBytes), cmp.Or(l.Queries, DefaultQueries)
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

// listingRoutes are the GET routes whose answers can be large. The changelog's handler
// takes its own places.
var listingRoutes = map[string]bool{
	"/v1/jobs": true, jobRoute + "/results": true, jobRoute + "/members": true, jobRoute + "/events": true,
	jobRoute + "/events/{id}/history": true, jobRoute + "/history": true, jobRoute + "/refused": true, jobRoute + "/export": true,
}

// admit checks a request's rights, and makes what it takes count until it is answered.
func (s *server) admit(router *chi.Mux) func(http.Handler) http.Handler {
	guard, stall := newGuard(&s.Access), cmp.Or(s.Limits.UploadTimeout, DefaultUploadTimeout)
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			to := findRoute(router, chi.NewRouteContext(), r)
			body := newUpload(w, r, stall, lease{budget: s.budgets.memory, job: to.job})
			err := guard.check(w, r, to)
			if err == nil && to.method == http.MethodGet && listingRoutes[to.pattern] {
				place := lease{budget: s.budgets.listings, job: to.job}
				defer place.release()
				err = place.take(r.Context(), 1)
			}
			if err != nil {
				findRoute(router, chi.RouteContext(r.Context()), r) // for the metrics
				s.fail(w, r, err)
				return
			}
			defer body.memory.release()
			ctx := r.Context()
			if to.needs() == writing {
				var end func()
				ctx, end = outlasting(ctx, writePatience)
				defer end()
			}
			next.ServeHTTP(w, r.WithContext(context.WithValue(ctx, uploadKey{}, body)))
		})
	}
}

// outlasting returns a context that ends some time after another does, or when end is called.
func outlasting(parent context.Context, by time.Duration) (ctx context.Context, end func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() { time.AfterFunc(by, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}

// within runs do in one of a budget's places.
func within(b *budget, r *http.Request, job string, do func() error) error {
	place := lease{budget: b, job: job}
	if err := place.take(r.Context(), 1); err != nil {
		return err
	}
	defer place.release()
	return do()
}

// asOf runs a read, which counts as a query if it asks for a version.
func (s *server) asOf(r *http.Request, job string, version *uint64, read func() error) error {
	if version == nil {
		return read()
	}
	return within(s.budgets.queries, r, job, read)
}
