package http

import (
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/go-chi/chi/v5"
	"github.com/klauspost/compress/zstd"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/internal/auth"
	"github.com/errata-stream/errata/internal/bubble"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
)

func TestEveryRouteHasARuleAndOthersAreRefused(t *testing.T) {
	db, err := errata.OpenInMemory(t.Context(), errata.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = db.Close() }()
	unused := maps.Clone(rules)
	router := newServer(t.Context(), Config{DB: db, Profiles: http.NotFoundHandler()}).routes().(*chi.Mux)
	_ = chi.Walk(router, func(method, pattern string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		if _, hasRule := (route{method: method, pattern: pattern}).rule(); !hasRule {
			t.Errorf("%s %s has no rule", method, pattern)
		}
		delete(unused, method+" "+pattern)
		return nil
	})
	if len(unused) > 0 {
		t.Errorf("no route has the rules %v", unused)
	}
	unlisted := route{method: http.MethodGet, pattern: jobRoute + "/new", job: "j"}
	if unlisted.authorize(httptest.NewRequest(http.MethodGet, "/", nil), auth.Anyone) == nil {
		t.Error("the admin may use a route that has no rule")
	}
}

func TestTinyLinesCountForWhatTheyTake(t *testing.T) {
	if unsafe.Sizeof(event.Line{}) > lineBytes {
		t.Error("a line has outgrown lineBytes")
	}
	for _, body := range []string{strings.Repeat("{}", 1000), strings.Repeat("1\n", 1000), "[" + strings.Repeat("1,", 999) + "1]"} {
		if got := parsedBytes([]byte(body)); got < 1000*lineBytes {
			t.Errorf("%.9q counts for %d", body, got)
		}
	}
}

func TestReadsPastAJobsShareAreRefused(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		db, err := errata.Open(t.Context(), t.TempDir(), errata.Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = db.Close() }()
		s := newServer(t.Context(), Config{DB: db})
		handler := s.routes()
		expect := func(status int, line string) {
			t.Helper()
			method, path, _ := strings.Cut(line, " ")
			w := httptest.NewRecorder()
			handler.ServeHTTP(w, httptest.NewRequest(method, "http://localhost/v1/jobs/"+path, strings.NewReader("{}")))
			if w.Code != status || (w.Header().Get("Retry-After") != "") != (status == http.StatusTooManyRequests) {
				t.Errorf("%s: got %d, want %d: %s", line, w.Code, status, w.Body)
			}
		}
		expect(201, "PUT busy")
		expect(201, "PUT quiet")
		for b, reads := range map[*budget][]string{
			s.budgets.queries:  {"POST busy/query", "GET busy/results?as_of=0", "GET busy/results?as_of=0&format=csv", "GET busy/members?start=0&end=1&as_of=0"},
			s.budgets.listings: {"POST busy/query", "GET busy/results", "GET busy/refused", "GET busy/changelog?format=json"},
		} {
			share := mustTake(t, b, "busy", b.free/2)
			for _, line := range reads {
				expect(429, line)
			}
			expect(200, "GET busy")
			expect(200, "POST quiet/query")
			time.AfterFunc(admissionWait/2, share.release)
			expect(200, reads[0])
		}
	})
}

// streamed returns how many bytes streamBody makes of a body.
func streamed(t *testing.T, body io.Reader) (n int64, err error) {
	s, router := &server{budgets: newBudgets(Limits{UploadTimeout: time.Second})}, chi.NewRouter()
	router.Use(s.admit(router))
	router.Put(jobRoute+"/import", func(_ http.ResponseWriter, r *http.Request) {
		var text io.ReadCloser
		text, err = streamBody(r)
		if err == nil {
			defer func() { _ = text.Close() }()
			n, err = io.Copy(io.Discard, text)
		}
	})
	router.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), "PUT", "http://localhost/v1/jobs/j/import", body))
	return n, err
}

func TestStreamedBodyHasNoSizeLimit(t *testing.T) {
	piece := make([]byte, 1<<20)
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write(piece)
	_ = zipper.Close()
	encoder, _ := zstd.NewWriter(nil)
	for _, sent := range [][]byte{piece, zipped.Bytes(), encoder.EncodeAll(piece, nil)} {
		if n, err := streamed(t, bytes.NewReader(bytes.Repeat(sent, 65))); n != 65<<20 || err != nil {
			t.Errorf("got %d bytes and %v", n, err)
		}
	}
	if _, err := streamed(t, bytes.NewReader(zipped.Bytes()[:100])); err == nil || fault.From(err).Code != fault.InvalidRequest {
		t.Errorf("a body that is cut short gave %v", err)
	}
}
