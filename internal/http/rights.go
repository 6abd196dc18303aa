package http

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/errata-stream/errata/internal/auth"
	"github.com/errata-stream/errata/internal/fault"
)

// rule says who may use a route. One under a job is only for that job's tokens.
type rule struct {
	// isPublic is whether the route needs no token.
	isPublic bool
	// rights are those that a token needs, if any. flags has those that it also needs for a parameter that is true.
	rights auth.Rights
	flags  map[string]auth.Rights
	// isOfEveryJob is whether the route tells of all jobs, and so needs a token for all.
	isOfEveryJob bool
	// isNarrowed is whether the route shows a token with a key only its own. Other routes refuse such a token.
	isNarrowed bool
}

const (
	jobRoute       = "/v1/jobs/{job}"
	changelogRoute = jobRoute + "/changelog"
)

// writeFlags are those of every write. A dry run shows rows.
var writeFlags = map[string]auth.Rights{"restate": auth.Restate, "dry_run": auth.Read}

var (
	public     = rule{isPublic: true}
	anyToken   = rule{isNarrowed: true}
	readingKey = rule{rights: auth.Read, isNarrowed: true}
	readingAll = rule{rights: auth.Read}
	writing    = rule{rights: auth.Write, flags: writeFlags}
	admin      = rule{rights: auth.Admin}
)

// rules has the rule of each route, by method and pattern. A route that has none refuses everyone. The jobs that a
// body names are checked where that is read, by auth.CheckJobs.
var rules = map[string]rule{
	"GET /healthz":      public,
	"HEAD /healthz":     public,
	"GET /readyz":       public,
	"HEAD /readyz":      public,
	"GET /openapi.yaml": public,
	"GET /":             public,
	"HEAD /":            public,
	"GET /console/*":    public,
	"HEAD /console/*":   public,

	"GET /metrics":        {rights: auth.Read, isOfEveryJob: true},
	"GET /debug/pprof/*":  {rights: auth.Admin, isOfEveryJob: true},
	"HEAD /debug/pprof/*": {rights: auth.Admin, isOfEveryJob: true},
	"POST /debug/pprof/*": {rights: auth.Admin, isOfEveryJob: true},

	"GET /v1/tokens/self":      anyToken,
	"GET /v1/tokens":           admin,
	"POST /v1/tokens":          admin,
	"DELETE /v1/tokens/{name}": admin,

	"POST /v1/preview": admin,

	"GET /v1/jobs":    anyToken,
	"GET " + jobRoute: anyToken,

	"GET " + jobRoute + "/results":             readingKey,
	"GET " + jobRoute + "/members":             readingKey,
	"GET " + jobRoute + "/history":             readingKey,
	"GET " + jobRoute + "/events/{id}":         readingKey,
	"GET " + jobRoute + "/events/{id}/history": readingKey,
	"POST " + jobRoute + "/query":              readingKey,
	"GET " + changelogRoute:                    readingKey,

	"GET " + jobRoute + "/events":   readingAll,
	"GET " + jobRoute + "/lateness": readingAll,
	"GET " + jobRoute + "/refused":  readingAll,
	// An export with sinks has their secrets.
	"GET " + jobRoute + "/export": {rights: auth.Read, flags: map[string]auth.Rights{"sinks": auth.Admin}},

	"POST " + jobRoute + "/events":        writing,
	"DELETE " + jobRoute + "/events/{id}": writing,
	"POST " + jobRoute + "/transactions":  writing,
	"POST " + jobRoute + "/watermark":     writing,
	"POST " + jobRoute + "/forget":        writing,
	// The count of the events that a where selects tells what is in them.
	"POST " + jobRoute + "/amend": {rights: auth.Write | auth.Read, flags: writeFlags},

	"PUT " + jobRoute:                           admin,
	"PATCH " + jobRoute:                         admin,
	"DELETE " + jobRoute:                        admin,
	"PUT " + jobRoute + "/import":               admin,
	"POST " + jobRoute + "/fork":                admin,
	"POST " + jobRoute + "/migrate":             admin,
	"POST " + jobRoute + "/erase":               admin,
	"DELETE " + jobRoute + "/task":              admin,
	"POST " + jobRoute + "/checkpoint":          admin,
	"POST " + jobRoute + "/source/pause":        admin,
	"POST " + jobRoute + "/source/resume":       admin,
	"POST " + jobRoute + "/sinks/{sink}/pause":  admin,
	"POST " + jobRoute + "/sinks/{sink}/resume": admin,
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

func (to route) rule() (_ rule, hasOne bool) {
	if to.pattern == "" { // The answer is 404 or 405.
		return anyToken, true
	}
	found, hasOne := rules[to.method+" "+to.pattern]
	return found, hasOne
}

func (to route) isPublic() bool {
	found, _ := to.rule()
	return found.isPublic
}

// isWrite reports whether the route changes events or the watermark.
func (to route) isWrite() bool {
	found, _ := to.rule()
	return found.rights&auth.Write != 0
}

// isStream reports whether a request for the route is for server-sent events.
func (to route) isStream(r *http.Request) bool {
	return to.pattern == changelogRoute && r.URL.Query().Get("format") != "json"
}

// authorize refuses a request for the route, unless its rule lets the caller make it.
func (to route) authorize(r *http.Request, caller *auth.Token) error {
	found, hasRule := to.rule()
	if !hasRule {
		return fault.New(fault.Forbidden, "no token may use %s %s", to.method, to.pattern)
	}
	if caller.Key != nil && !found.isNarrowed {
		return fault.New(fault.Forbidden, "a token with a key may read only results, members, single events, histories, queries and the changelog")
	}
	needed := found.rights
	for name, rights := range found.flags {
		if r.URL.RawQuery != "" && slices.ContainsFunc(r.URL.Query()[name], isTrue) {
			needed |= rights
		}
	}
	if needed&auth.Admin != 0 {
		needed = auth.Admin
	}
	switch {
	case found.isOfEveryJob:
		return cmp.Or(caller.CheckRights(needed), caller.CheckJob(auth.EveryJob))
	case strings.HasPrefix(to.pattern, jobRoute):
		return cmp.Or(caller.CheckRights(needed), caller.CheckJob(to.job))
	}
	return caller.CheckRights(needed)
}

// isTrue reads a parameter as the generated routes do.
func isTrue(text string) bool {
	value, _ := strconv.ParseBool(text)
	return value
}
