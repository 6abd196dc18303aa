package http

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-chi/chi/v5"
)

// right is what a token allows. Each includes those before it.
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

const (
	jobRoute       = "/v1/jobs/{job}"
	changelogRoute = jobRoute + "/changelog"
)

// rights is by method and pattern. See route.needs for the routes that it leaves out.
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
	{http.MethodPost, jobRoute + "/watermark"}:     writing,
	{http.MethodPost, jobRoute + "/forget"}:        writing,
}

// route is where the router will send a request.
type route struct {
	method, path string
	pattern      string // "" if nowhere
	job          string
}

// findRoute records its way in found.
func findRoute(router *chi.Mux, found *chi.Context, r *http.Request) route {
	to := route{method: r.Method, path: cmp.Or(r.URL.RawPath, r.URL.Path, "/")} // as the router has it
	to.pattern = router.Find(found, to.method, to.path)
	to.job, _ = url.PathUnescape(found.URLParam("job")) // what fails names no job
	return to
}

// needs is admin for any route that nothing here provides for.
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
	case to.pattern == "": // to be told 404 or 405
		return reading
	}
	return admin
}
