package client_test

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"testing"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/client"
	"github.com/errata-stream/errata/httpapi"
)

const sumSpec = `{"input":{"key":"k"},"window":{"type":"tumbling","size":"10s"},"aggregates":{"sum":{"fn":"sum","field":"v"}}}`

// startServer serves the real API on loopback, behind a wrapper if there is one.
func startServer(wrappers ...func(http.Handler) http.Handler) (url string, stop func()) {
	folder, err := os.MkdirTemp("", "errata-client-")
	if err != nil {
		log.Fatal(err)
	}
	db, err := errata.Open(context.Background(), folder, errata.Options{})
	if err != nil {
		log.Fatal(err)
	}
	running, cancel := context.WithCancel(context.Background())
	handler, err := httpapi.NewHandler(running, db, httpapi.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, wrap := range wrappers {
		handler = wrap(handler)
	}
	server := httptest.NewServer(handler)
	return server.URL, func() {
		cancel()
		server.Close()
		_ = db.Close()
		_ = os.RemoveAll(folder)
	}
}

// mishap is what a proxy does to one request.
type mishap func(w http.ResponseWriter, r *http.Request, server http.Handler)

// flaky is a proxy that spends one mishap on each request, while it has any.
type flaky struct {
	mu      sync.Mutex
	mishaps []mishap
	keys    []string // of the requests since plan
}

func (f *flaky) plan(mishaps ...mishap) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.mishaps, f.keys = mishaps, nil
}

func (f *flaky) seen() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.keys
}

func (f *flaky) wrap(server http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		f.keys = append(f.keys, r.Header.Get("Idempotency-Key"))
		next := mishap(pass)
		if len(f.mishaps) > 0 {
			next, f.mishaps = f.mishaps[0], f.mishaps[1:]
		}
		f.mu.Unlock()
		next(w, r, server)
	})
}

func pass(w http.ResponseWriter, r *http.Request, server http.Handler) { server.ServeHTTP(w, r) }

func answer(status int, headers ...string) mishap {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
	}
}

// cutAfter breaks the connection once that many bytes of the answer's body are out.
func cutAfter(bytes int) mishap {
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		server.ServeHTTP(&cutWriter{w, bytes}, r)
	}
}

type cutWriter struct {
	http.ResponseWriter
	left int
}

func (w *cutWriter) Flush() { w.ResponseWriter.(http.Flusher).Flush() }

func (w *cutWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:min(len(p), w.left)])
	w.left -= n
	if w.left == 0 {
		w.Flush()
		panic(http.ErrAbortHandler)
	}
	return n, err
}

// setUp returns a client of a server that has the job "j".
func setUp(t *testing.T, options client.Options) (*client.Client, *flaky) {
	t.Parallel()
	proxy := new(flaky)
	url, stop := startServer(proxy.wrap)
	t.Cleanup(stop)
	c, err := client.New(url, options)
	check(t, err)
	_, err = c.CreateJob(t.Context(), "j", json.RawMessage(sumSpec))
	check(t, err)
	return c, proxy
}

func event(id string, seconds int, value string) json.RawMessage {
	return fmt.Appendf(nil, `{"id":%q,"k":"<a>","time":%d,"v":%s}`, id, seconds, value)
}

func send(t *testing.T, c *client.Client, body []byte) *client.Receipt {
	t.Helper()
	receipt, err := c.Send(t.Context(), "j", client.Batch{Body: body}, client.WriteOptions{})
	check(t, err)
	return receipt
}

func collect[T any](t *testing.T, items iter.Seq2[T, error]) (all []T) {
	t.Helper()
	for item, err := range items {
		check(t, err)
		all = append(all, item)
	}
	return all
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func asJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}
