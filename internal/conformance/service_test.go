package conformance

import (
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"bufio"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/httpapi"
	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/cluster"
	"github.com/errata-stream/errata/internal/conformance/wire"
)

// service is a job behind the HTTP API, with its store on disk.
type service struct {
	hasEach   bool
	t         *testing.T
	name, dir string
	options   errata.Options
	db        *errata.DB
	server    *httptest.Server
	// nats is how the service reaches its cluster. It has no URLs on a single server.
	nats cluster.NATS
	node *cluster.Node
}

func openService(t *testing.T, spec string) *service {
	return openServiceWith(t, spec, errata.Options{})
}

// openColdService returns a service whose jobs spill after every request.
func openColdService(t *testing.T, spec string) *service {
	return openServiceWith(t, spec, errata.Options{MaxMemory: 1})
}

func openServiceWith(t *testing.T, spec string, options errata.Options) *service {
	return openNode(t, spec, options, cluster.NATS{})
}

// openNode returns a service that is the only node of a cluster, if nats has URLs.
func openNode(t *testing.T, spec string, options errata.Options, nats cluster.NATS) *service {
	s := &service{t: t, name: "test", dir: t.TempDir(), options: options, nats: nats}
	s.start()
	t.Cleanup(s.stop)
	mustCall[wire.Status](s, http.MethodPut, "", spec)
	return s
}

func (s *service) start() {
	if s.nats.URLs != "" {
		s.startNode()
		return
	}
	db, err := errata.Open(s.t.Context(), s.dir, s.options)
	check(s.t, err)
	handler, err := httpapi.NewHandler(s.t.Context(), db, httpapi.Options{})
	check(s.t, err)
	s.db = db
	s.server = httptest.NewServer(handler)
}

// startNode returns once the node runs all the cluster's jobs.
func (s *service) startNode() {
	node, err := cluster.Dial(cluster.Config{NATS: s.nats, URL: "http://" + rand.Text(), Transport: noPeers{}, Log: slog.New(slog.DiscardHandler)})
	check(s.t, err)
	options := s.options
	bridge.Set(&options, bridge.Startup{Cluster: node})
	s.node = node
	s.db, err = errata.Open(s.t.Context(), s.dir, options)
	check(s.t, err)
	await(s.t, "the node runs its jobs", func() bool {
		return node.Ready() == nil && !slices.Contains(slices.Collect(maps.Values(node.Running())), false)
	})
	handler, err := httpapi.NewHandler(s.t.Context(), s.db, httpapi.Options{})
	check(s.t, err)
	s.server = httptest.NewServer(handler)
}

// noPeers fails every call to another node.
type noPeers struct{}

func (noPeers) RoundTrip(*http.Request) (*http.Response, error) { return nil, errors.ErrUnsupported }

// await fails the test unless a condition comes to hold within a minute.
func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (s *service) stop() {
	s.server.Close()
	if s.node != nil {
		s.node.Leave()
	}
	check(s.t, s.db.Close())
}

// Restart goes on, after a crash, from a copy of the folder made before the stop. A node loses its folder instead.
func (s *service) Restart(crash bool) {
	switch {
	case crash && s.node != nil:
		s.dir = s.t.TempDir()
	case crash:
		s.dir = steadyCopy(s.t, s.dir)
	}
	s.stop()
	s.start()
}

// job returns another job of the service, until the next restart.
func (s *service) job(name string) *service {
	other := *s
	other.name = name
	return &other
}

// steadyCopy copies a data folder that is in use. A job's chores could tear a copy in a way that no
// crash does, so it reads the jobs' files until they are the same twice in a row.
func steadyCopy(t *testing.T, dir string) string {
	files := readJobFiles(t, dir)
	for again := readJobFiles(t, dir); !reflect.DeepEqual(files, again); again = readJobFiles(t, dir) {
		files = again
	}
	copied := t.TempDir()
	check(t, os.CopyFS(copied, files))
	return copied
}

func readJobFiles(t *testing.T, dir string) fstest.MapFS {
	names, err := fs.Glob(os.DirFS(dir), "jobs/*.db")
	check(t, err)
	files := fstest.MapFS{}
	for _, name := range names {
		content, err := fs.ReadFile(os.DirFS(dir), name)
		check(t, err)
		files[name] = &fstest.MapFile{Data: content}
	}
	return files
}

func (s *service) send(method, path, body string) *http.Response {
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.server.URL+"/v1/jobs/"+s.name+path, strings.NewReader(body))
	check(s.t, err)
	response, err := s.server.Client().Do(request)
	check(s.t, err)
	return response
}

var problemStatus = map[string]int{
	"invalid_event": 400, "not_found": 404, "late": 409, "future": 409, "unknown_event": 409, "watermark_regression": 409,
	"cursor_expired": 410,
}

func call[T any](s *service, method, path, body string) (answer T, _ *wire.Problem) {
	response := s.send(method, path, body)
	text, err := io.ReadAll(response.Body)
	check(s.t, err)
	check(s.t, response.Body.Close())
	if response.StatusCode < http.StatusMultipleChoices {
		return decode[T](s.t, text), nil
	}
	problem := decode[wire.Problem](s.t, text)
	if response.StatusCode != problemStatus[problem.Code] {
		s.t.Fatalf("%s %s: %s %s", method, path, response.Status, text)
	}
	return answer, &problem
}

func mustCall[T any](s *service, method, path, body string) T {
	answer, problem := call[T](s, method, path, body)
	if problem != nil {
		s.t.Fatalf("%s %s: %s", method, path, problem)
	}
	return answer
}

var writePaths = map[wire.Kind]string{
	wire.Batch: "/events", wire.Transaction: "/transactions", wire.Watermark: "/watermark", wire.Forget: "/forget",
}

func (s *service) Write(w wire.Write) (wire.Receipt, *wire.Problem) {
	path := writePaths[w.Kind] + "?dry_run=" + strconv.FormatBool(w.DryRun)
	if w.SkipInvalid {
		path += "&on_invalid=skip"
	}
	if w.Restate {
		path += "&restate=true&reason=test"
	}
	if w.Kind == wire.Batch && w.Input != "" {
		path += "&input=" + w.Input
	}
	return s.commit(path, requestBody(w), w.DryRun)
}

// commit posts a write, and gives its receipt the changes of its commit.
func (s *service) commit(path, body string, isDryRun bool) (wire.Receipt, *wire.Problem) {
	r, problem := call[wire.Receipt](s, http.MethodPost, path, body)
	if problem != nil || isDryRun {
		return r, problem
	}
	log := mustCall[struct{ Commits []wire.Receipt }](s, http.MethodGet, fmt.Sprintf("/changelog?format=json&limit=1&after=%d", r.Version-1), "")
	if len(log.Commits) != 1 || log.Commits[0].Version != r.Version || log.Commits[0].Watermark != r.Watermark || log.Commits[0].Restated != r.Restated {
		s.t.Fatalf("after the receipt %s the changelog goes on with %s", r, log.Commits)
	}
	r.Changes = log.Commits[0].Changes
	return r, nil
}

// pageLimit starts small, so that short lists have several pages too, and grows, so
// that long ones have few.
func pageLimit(read int) int { return 2 + read }

// page is a page of any list.
type page struct {
	Rows    []wire.Row
	Events  []wire.Member
	Refused []wire.Refusal
	History []wire.EventChange
	Changes []wire.Change
	Next    string
}

func (p page) size() int {
	return len(p.Rows) + len(p.Events) + len(p.Refused) + len(p.History) + len(p.Changes)
}

// list returns all the pages of a list as one.
func (s *service) list(path string, query url.Values) (all page, _ *wire.Problem) {
	for {
		limit := pageLimit(all.size())
		query.Set("limit", strconv.Itoa(limit))
		p, problem := call[page](s, http.MethodGet, path+"?"+query.Encode(), "")
		if p.size() > limit {
			s.t.Fatalf("%s?%s: the page is over its limit", path, query.Encode())
		}
		all.Rows, all.Events, all.Refused = append(all.Rows, p.Rows...), append(all.Events, p.Events...), append(all.Refused, p.Refused...)
		all.History, all.Changes = append(all.History, p.History...), append(all.Changes, p.Changes...)
		if p.Next == "" {
			return all, problem
		}
		query.Set("cursor", p.Next)
	}
}

func (s *service) mustList(path string, query url.Values) page {
	all, problem := s.list(path, query)
	if problem != nil {
		s.t.Fatalf("%s: %s", path, problem)
	}
	return all
}

func (s *service) Results() []wire.Row     { return s.mustList("/results", url.Values{}).Rows }
func (s *service) Refused() []wire.Refusal { return s.mustList("/refused", url.Values{}).Refused }
func (s *service) Status() wire.Status {
	if s.hasEach { // An event is active until its last item has left the backlog, which this waits for.
		s.mustList("/events", url.Values{})
	}
	return mustCall[wire.Status](s, http.MethodGet, "", "")
}

func (s *service) Checkpoint() { mustCall[wire.Status](s, http.MethodPost, "/checkpoint", "") }

func (s *service) Members(w wire.Window) ([]wire.Member, *wire.Problem) {
	return s.members(w, url.Values{})
}

func (s *service) members(w wire.Window, query url.Values) ([]wire.Member, *wire.Problem) {
	query["key"], query["start"], query["end"] = w.Key, []string{w.Start.RFC3339()}, []string{w.End.RFC3339()}
	all, problem := s.list("/members", query)
	return all.Events, problem
}

func asOf(version uint64) url.Values { return url.Values{"as_of": {strconv.FormatUint(version, 10)}} }

func (s *service) Probe(input string, key []string, t wire.Time) wire.Probe {
	query := url.Values{"key": key, "time": {t.RFC3339()}}
	if input != "" {
		query.Set("input", input)
	}
	p := mustCall[struct {
		wire.Probe
		Accepted bool
	}](s, http.MethodGet, "/lateness?"+query.Encode(), "")
	if p.Accepted != (p.Code == "") {
		s.t.Fatalf("the probe has accepted=%t and the code %q", p.Accepted, p.Code)
	}
	return p.Probe
}

// changelog returns the SSE stream up to the latest commit, without the incarnation in its IDs.
func (s *service) changelog() string {
	last := fmt.Sprintf("id: %d", s.Status().Version)
	response := s.send(http.MethodGet, "/changelog", "")
	defer func() { _ = response.Body.Close() }()
	var text strings.Builder
	for lines, inLast := bufio.NewReader(response.Body), false; ; {
		line, err := lines.ReadString('\n')
		check(s.t, err)
		if id, _, named := strings.Cut(line, "@"); named && strings.HasPrefix(id, "id: ") {
			line, inLast = id+"\n", id == last
		}
		text.WriteString(commitTime.ReplaceAllString(line, ""))
		if inLast && line == "\n" {
			return text.String()
		}
	}
}

var commitTime = regexp.MustCompile(`"at":"[^"]*"`)
