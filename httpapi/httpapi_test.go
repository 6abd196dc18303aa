package httpapi_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/client"
	"github.com/errata-stream/errata/httpapi"
)

// longest is the length of the longest text.
type longest struct{ bytes int }

func (l *longest) Add(args aggregate.Args) { l.bytes = max(l.bytes, len(args.Text(0))) }

func (l *longest) AppendResult(dst []byte) ([]byte, error) {
	return strconv.AppendInt(dst, int64(l.bytes), 10), nil
}

// A client of this server can name the program's own aggregate in a spec.
func ExampleNewHandler() {
	ctx := context.Background()
	db, err := errata.OpenInMemory(ctx, errata.Options{Aggregates: []aggregate.Definition{{
		Name: "longest", Version: 1, Args: []aggregate.Kind{aggregate.Text},
		New: func() aggregate.Accumulator { return new(longest) },
	}}})
	if err != nil {
		log.Fatal(err)
	}
	handler, err := httpapi.NewHandler(ctx, db, httpapi.Options{AdminToken: "secret"})
	if err != nil {
		log.Fatal(err)
	}
	server := httptest.NewServer(handler)

	c, err := client.New(server.URL, client.Options{Token: "secret"})
	if err != nil {
		log.Fatal(err)
	}
	spec := `{"window": {"type": "tumbling", "size": "1h"}, "aggregates": {"bytes": {"fn": "longest@1", "field": "page"}}}`
	if _, err := c.CreateJob(ctx, "pages", json.RawMessage(spec)); err != nil {
		log.Fatal(err)
	}
	event := `{"time": "2024-01-31T09:00:00Z", "page": "/pricing"}`
	if _, err := c.Send(ctx, "pages", client.Batch{Body: []byte(event)}, client.WriteOptions{}); err != nil {
		log.Fatal(err)
	}
	for row, err := range c.Results(ctx, "pages", client.Filter{}) {
		fmt.Println(string(row.Values), err)
	}
	server.Close()
	_ = db.Close()
	// Output: {"bytes":8} <nil>
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openDB(t *testing.T) *errata.DB {
	db, err := errata.OpenInMemory(t.Context(), errata.Options{})
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}

// get calls a handler as a client at an address would, without a connection.
func get(handler http.Handler, from, path string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodGet, "http://localhost"+path, nil)
	r.RemoteAddr = from
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, r)
	return w
}

func TestWithoutATokenOnlyThisMachineIsAnswered(t *testing.T) {
	const near, far = "127.0.0.1:1234", "192.0.2.1:1234"
	db := openDB(t)
	for _, c := range []struct {
		options httpapi.Options
		from    string
		want    int
	}{
		{httpapi.Options{}, near, http.StatusOK},
		{httpapi.Options{}, far, http.StatusForbidden},
		{httpapi.Options{Insecure: true}, far, http.StatusOK},
		{httpapi.Options{ReadToken: "secret"}, near, http.StatusUnauthorized},
	} {
		handler, err := httpapi.NewHandler(t.Context(), db, c.options)
		check(t, err)
		if w := get(handler, c.from, "/v1/jobs"); w.Code != c.want {
			t.Errorf("%+v from %s: got %d, want %d: %s", c.options, c.from, w.Code, c.want, w.Body)
		}
	}
}

func TestAWrongOptionIsNamed(t *testing.T) {
	db := openDB(t)
	for name, options := range map[string]httpapi.Options{
		"WriteToken":      {WriteToken: "two words"},
		"Origins":         {Origins: []string{"*"}},
		"MaxRequestBytes": {MaxRequestBytes: -1},
	} {
		if _, err := httpapi.NewHandler(t.Context(), db, options); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestMetricsCoverJobsFromBeforeTheHandler(t *testing.T) {
	db := openDB(t)
	job, _, err := db.CreateJob(t.Context(), "early", errata.Spec{})
	check(t, err)
	handler, err := httpapi.NewHandler(t.Context(), db, httpapi.Options{})
	check(t, err)
	_, err = job.Put(t.Context(), map[string]int{"time": 1}, errata.WriteOptions{})
	check(t, err)
	scrape := func() string { return get(handler, "127.0.0.1:1234", "/metrics").Body.String() }
	for _, want := range []string{`errata_commits_total{job="early"} 1`, "errata_active_memory_bytes", "errata_zone_rules_info"} {
		if !strings.Contains(scrape(), want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
	check(t, db.DeleteJob(t.Context(), "early"))
	if strings.Contains(scrape(), `job="early"`) {
		t.Error("a deleted job still has series")
	}
}
