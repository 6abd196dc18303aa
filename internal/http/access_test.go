package http_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	server "github.com/errata-stream/errata/internal/http"
)

// ask takes a line such as "GET /healthz", and headers as names and values in turn.
func ask(handler http.Handler, line string, headers ...string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(line, " ")
	w, r := httptest.NewRecorder(), httptest.NewRequest(method, target, strings.NewReader("{}"))
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	handler.ServeHTTP(w, r)
	return w
}

func TestEachTokenHasItsRights(t *testing.T) {
	handler := newHandler(t, server.Config{
		Access: server.Access{AdminToken: "admin", WriteToken: "write", ReadToken: "read"}, Profiles: http.NotFoundHandler(),
	})
	for needed, lines := range [][]string{
		{"GET /healthz", "GET /readyz", "GET /openapi.yaml", "GET /", "GET /console/app.js"},
		{"GET /metrics", "GET /v1/jobs", "GET J", "GET J/results", "GET J/events/a", "GET J/changelog", "POST J/query",
			"GET J/results?limit=x", "GET /nowhere", "GET J/results?access_token=read", "POST J/changelog?access_token=read"},
		{"POST J/events", "DELETE J/events/a", "DELETE J/events/a%2Fb", "POST J/transactions", "POST J/watermark", "POST J/forget"},
		{"PUT J", "PATCH J", "DELETE J", "POST J/fork", "POST J/checkpoint", "GET /debug/pprof/heap", "DELETE J%2Fevents%2Fa"},
	} {
		for _, line := range lines {
			for token, granted := range map[string]int{"": 0, "admi": 0, "admin2": 0, "read": 1, "write": 2, "admin": 3} {
				w := ask(handler, strings.Replace(line, "J", "/v1/jobs/-", 1), "Authorization", "bearer "+token)
				what := line + " with " + token
				equal(t, what+" is 401", w.Code == http.StatusUnauthorized, granted == 0 && needed > 0)
				equal(t, what+" is 403", w.Code == http.StatusForbidden, granted > 0 && needed > granted)
				equal(t, what+" is challenged", w.Header().Get("WWW-Authenticate") != "", w.Code == http.StatusUnauthorized)
			}
		}
	}
}

func TestServerWithNoTokenKeepsPagesOut(t *testing.T) {
	access := server.Access{Hosts: []string{"Errata.test:80"}, Origins: []string{"https://app.test"}}
	handler := newHandler(t, server.Config{Access: access})
	access.AnyAddress = true
	insecure := newHandler(t, server.Config{Access: access})
	for host, want := range map[string][2]int{
		"localhost:1": {200, 200}, "127.0.0.1": {200, 200}, "[::1]:1": {200, 200}, "errata.TEST.:1": {200, 200},
		"192.0.2.1:1": {403, 200}, "other.test": {403, 403}, "localhost.other.test": {403, 403}, "127.0.0.1.other.test": {403, 403},
	} {
		line := "GET http://" + host + "/v1/jobs"
		equal(t, host, [2]int{ask(handler, line).Code, ask(insecure, line).Code}, want)
	}
	for _, tc := range []struct {
		site, origin string
		refused      bool
	}{
		{"", "", false}, {"same-origin", "http://example.com", false}, {"cross-site", "https://app.test", false},
		{"cross-site", "https://other.test", true}, {"same-site", "http://example.com:1", true}, {"", "null", true},
	} {
		w := ask(handler, "POST /v1/jobs/j/events", "Sec-Fetch-Site", tc.site, "Origin", tc.origin)
		equal(t, tc.site+" "+tc.origin, w.Code == http.StatusForbidden, tc.refused)
	}
}

func TestListedOriginsGetCORS(t *testing.T) {
	const app, headers = "https://app.test", "authorization,ce-id,content-encoding,idempotency-key,last-event-id"
	handler := newHandler(t, server.Config{Access: server.Access{AdminToken: "admin", Origins: []string{app}}})
	preflight := func(origin string) http.Header {
		w := ask(handler, "OPTIONS "+jobPath, "Origin", origin, "Access-Control-Request-Method", "PATCH", "Access-Control-Request-Headers", headers)
		equal(t, "the preflight's status", w.Code, http.StatusNoContent)
		return w.Header()
	}
	equal(t, "allowed headers", preflight(app).Get("Access-Control-Allow-Headers"), headers)
	equal(t, "another origin", preflight("https://other.test").Get("Access-Control-Allow-Origin"), "")
	equal(t, "a page can read a 401", ask(handler, "GET "+jobPath, "Origin", app).Header().Get("Access-Control-Allow-Origin"), app)
	ask(handler, "PUT "+jobPath, "Authorization", "Bearer admin")
	got := ask(handler, "GET "+jobPath+"/results", "Origin", app, "Authorization", "Bearer admin").Header()
	equal(t, "exposed", strings.HasPrefix(got.Get("Access-Control-Expose-Headers"), "Errata-Version, Retry-After, Location"), true)
	equal(t, "Vary", strings.Join(got.Values("Vary"), " "), "Origin Accept")
}
