package http

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-chi/chi/v5"
)

// right is what a token allows. Each right includes those before it.
type right int

const (
	public right = iota
	reading
	writing
	admin
)

func (r right) String() string {
	return [...]string{"no token", "the read token", "the write token", "the admin token"}[r]
}

// caller is who has sent a request.
type caller struct {
	// name is that of the request's token, or "" if it needed none.
	name    string
	isAdmin bool
}

// holder returns the caller who has the token of a right.
func (r right) holder() caller {
	return caller{name: [...]string{"", "read", "write", "admin"}[r], isAdmin: r == admin}
}

// callerKey is the key of the caller in a request's context.
type callerKey struct{}

func callerOf(r *http.Request) caller {
	found, _ := r.Context().Value(callerKey{}).(caller)
	return found
}

const (
	jobRoute       = "/v1/jobs/{job}"
	changelogRoute = jobRoute + "/changelog"
)

// rights says what the routes need, by method and pattern. The method needs decides for the others.
var rights = map[[2]string]right{
	{http.MethodGet, "/healthz"}:      public,
	{http.MethodGet, "/readyz"}:       public,
	{http.MethodHead, "/healthz"}:     public,
	{http.MethodHead, "/readyz"}:      public,
	{http.MethodGet, "/openapi.yaml"}: public,

	{http.MethodGet, "/metrics"}:           reading,
	{http.MethodPost, jobRoute + "/query"}: reading,

	{http.MethodPost, jobRoute + "/events"}:        writing,
	{http.MethodDelete, jobRoute + "/events/{id}"}: writing,
	{http.MethodPost, jobRoute + "/transactions"}:  writing,
	{http.MethodPost, jobRoute + "/amend"}:         writing,
	{http.MethodPost, jobRoute + "/watermark"}:     writing,
	{http.MethodPost, jobRoute + "/forget"}:        writing,
}

// route is where the router will send a request.
type route struct {
	method, path string
	pattern      string // It is "" if no route matches.
	job          string // It is "" if the route is not under a job.
}

// findRoute looks a request up before the router has, so that middleware can act on its route.
func findRoute(router *chi.Mux, r *http.Request) route {
	found := chi.NewRouteContext()
	to := route{method: r.Method, path: routedPath(r)}
	to.pattern = router.Find(found, to.method, to.path)
	to.job, _ = url.PathUnescape(found.URLParam("job")) // A name that cannot be unescaped is no job's.
	return to
}

// recordRoute notes the route of a request that middleware answers, as the router would have.
// The metrics take their labels from that.
func recordRoute(router *chi.Mux, r *http.Request) {
	router.Find(chi.RouteContext(r.Context()), r.Method, routedPath(r))
}

// routedPath returns the path that the router goes by.
func routedPath(r *http.Request) string { return cmp.Or(r.URL.RawPath, r.URL.Path, "/") }

// needs returns the right that a request for the route needs. A route that nothing here provides
// for needs the admin token, so a new one is never open by mistake.
func (to route) needs() right {
	needed, listed := rights[[2]string{to.method, to.pattern}]
	console := to.path == "/" || to.path == "/console" || strings.HasPrefix(to.path, "/console/")
	switch {
	case listed:
		return needed
	case console && (to.method == http.MethodGet || to.method == http.MethodHead):
		return public
	case to.method == http.MethodGet && strings.HasPrefix(to.pattern, "/v1/"):
		return reading
	case to.pattern == "": // Whoever may read may be told 404 or 405.
		return reading
	}
	return admin
}
