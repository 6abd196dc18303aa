package http_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/errata-stream/errata"
	server "github.com/errata-stream/errata/internal/http"
	"github.com/errata-stream/errata/internal/http/gen"
)

const (
	jobPath      = "/v1/jobs/j"
	requestLimit = 1 << 20
	jobSpec      = `{"input":{"key":["k","l"]},"window":{"type":"tumbling","size":"10s"},"aggregates":{"sum":{"fn":"sum","field":"v"}}}`
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// client calls a server that has one job. Its paths are under that job's.
type client struct {
	t       *testing.T
	handler http.Handler
}

func newClient(t *testing.T) client {
	c := client{t, newHandler(t, server.Config{})}
	equal(t, "creating the job", c.do("PUT", "", jobSpec).Code, http.StatusCreated)
	return c
}

// newHandler completes a config.
func newHandler(t *testing.T, config server.Config) http.Handler {
	db, err := errata.Open(t.Context(), t.TempDir(), errata.Options{})
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	config.DB = db
	config.MaxRequestBytes = requestLimit
	config.Access.Hosts = append(config.Access.Hosts, "example.com") // Package httptest uses this name.
	return server.NewHandler(t.Context(), config)
}

// newRequest takes headers as names and values in turn.
func newRequest(method, path, body string, headers ...string) *http.Request {
	r := httptest.NewRequest(method, jobPath+path, strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	return r
}

func (c client) do(method, path, body string, headers ...string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	c.handler.ServeHTTP(w, newRequest(method, path, body, headers...))
	return w
}

func decode[T any](t *testing.T, w *httptest.ResponseRecorder, status int) (body T) {
	t.Helper()
	if w.Code != status {
		t.Fatalf("got status %d, want %d: %s", w.Code, status, w.Body)
	}
	check(t, json.Unmarshal(w.Body.Bytes(), &body))
	return body
}

func get[T any](c client, path string) T {
	c.t.Helper()
	return decode[T](c.t, c.do("GET", path, ""), http.StatusOK)
}

func (c client) post(path, body string, headers ...string) gen.Receipt {
	c.t.Helper()
	return decode[gen.Receipt](c.t, c.do("POST", path, body, headers...), http.StatusOK)
}

type problem struct {
	Status, Line int
	Code, Field  string
}

func (c client) expect(w *httptest.ResponseRecorder, want problem) {
	c.t.Helper()
	equal(c.t, w.Body.String(), decode[problem](c.t, w, want.Status), want)
	equal(c.t, "content type", w.Header().Get("Content-Type"), "application/problem+json")
}

func put(id, key string, seconds, value int) string {
	return fmt.Sprintf(`{"id":%q,"k":%q,"l":"","time":%d,"v":%d}`+"\n", id, key, seconds, value)
}

type results struct {
	Version uint64
	Next    string
	Rows    []struct {
		Key    []string
		Values struct{ Sum int }
	}
}

func (r results) sums() string {
	var sums []int
	for _, row := range r.Rows {
		sums = append(sums, row.Values.Sum)
	}
	return fmt.Sprint(sums)
}
