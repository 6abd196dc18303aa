package e2e

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/errata-stream/errata/internal/cluster/natstest"
)

// A release's fixture is one archive, which is never written again:
//
//	folder/        the data folder of a server that was killed
//	exports/       the export of each job
//	cluster/       the stores of three NATS servers
//	FORM.json      for each of those three forms, a transcript of the release opening it
//	commands.json  the commands, flags and variables of both programs

type storedForm string

const (
	folderForm  storedForm = "folder"
	exportsForm storedForm = "exports"
	clusterForm storedForm = "cluster"
)

var storedForms = []storedForm{folderForm, exportsForm, clusterForm}

// fixturePaths returns the fixture of each release, by the start of the release's commit.
func fixturePaths(t *testing.T) map[string]string {
	t.Helper()
	list, err := os.ReadFile("../.ci/releases")
	check(t, err)
	paths := map[string]string{}
	for line := range strings.Lines(string(list)) {
		fields := strings.Fields(line)
		if len(fields) == 0 || strings.HasPrefix(line, "#") {
			continue
		}
		equal(t, "the number of fields in the release "+line, len(fields), 2)
		name := fmt.Sprintf("%.7s", fields[0])
		paths[name] = filepath.Join("testdata/formats", fields[1], name+".tar.zst")
	}
	equal(t, "there are releases", len(paths) > 0, true)
	return paths
}

func packFixture(t *testing.T, folder, path string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o750))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	check(t, err)
	// The long window finds what the forms and the NATS replicas have in common.
	compressor, err := zstd.NewWriter(file, zstd.WithEncoderLevel(zstd.SpeedBestCompression), zstd.WithWindowSize(64<<20))
	check(t, err)
	archive := tar.NewWriter(compressor)
	check(t, archive.AddFS(os.DirFS(folder)))
	check(t, errors.Join(archive.Close(), compressor.Close(), file.Close()))
}

// unpackFixture returns a new folder with the contents of a fixture.
func unpackFixture(t *testing.T, path string) string {
	t.Helper()
	file, err := os.Open(path)
	check(t, err)
	defer func() { _ = file.Close() }()
	decompressor, err := zstd.NewReader(file)
	check(t, err)
	defer decompressor.Close()
	folder, archive := t.TempDir(), tar.NewReader(decompressor)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return folder
		}
		check(t, err)
		target := filepath.Join(folder, header.Name)
		if header.Typeflag == tar.TypeDir {
			check(t, os.MkdirAll(target, 0o700))
			continue
		}
		contents, err := io.ReadAll(archive)
		check(t, err)
		check(t, os.WriteFile(target, contents, 0o600))
	}
}

// formTranscript is what a release answered when it opened one form of its own fixture.
type formTranscript struct {
	Jobs        []jobTranscript // each after those that it reads
	SinkAddress string
	Deliveries  json.RawMessage // the bodies that the sink was sent, as a page of the changelog
	Metrics     []string        // see metricNames
}

type jobTranscript struct {
	Name      string
	Upstreams []string
	Version   int        // the last that is stored
	Stored    []exchange // reads of all that is stored, and repeats of the stored writes
	Writes    []exchange // new writes
	Written   []exchange // reads after the new writes of all jobs
}

// exchange is a request, and the part of its answer that later versions have to keep.
type exchange struct {
	Request string          // such as "GET /healthz"
	Headers []string        `json:",omitempty"`
	Body    string          `json:",omitempty"`
	Status  int             `json:",omitempty"`
	Answer  json.RawMessage `json:",omitempty"`
}

// send returns the exchange with a server's answer. It does not hold that answer against
// the OpenAPI document, since the document may describe more than a release gave.
func (e exchange) send(s *server) (exchange, error) {
	answer, err := s.transport.RoundTrip(s.request(e.Request, e.Body, e.Headers...))
	if err != nil {
		return e, fmt.Errorf("%s: %w", e.Request, err)
	}
	defer func() { _ = answer.Body.Close() }()
	e.Status = answer.StatusCode
	e.Answer, err = io.ReadAll(answer.Body)
	return e, err
}

// mustSend returns the body of an answer that has to be a success.
func (e exchange) mustSend(t *testing.T, s *server) []byte {
	t.Helper()
	answered, err := e.send(s)
	check(t, err)
	equal(t, fmt.Sprintf("%s succeeded, with %.500s", e.Request, answered.Answer), answered.Status/100, 2)
	return answered.Answer
}

// fixtureConnections is the most requests that a fixture's server is sent at once.
const fixtureConnections = 32

// fixtureServer is a server binary that runs on one form of an unpacked fixture.
type fixtureServer struct {
	*server
	binary string
	form   storedForm
	data   string
}

// startOnFixture returns once the server is ready. In a cluster, the node's disk is empty.
func startOnFixture(t *testing.T, binary, fixture string, form storedForm, sinkAddress string, flags ...string) fixtureServer {
	t.Helper()
	s := fixtureServer{binary: binary, form: form, data: t.TempDir()}
	stored := filepath.Join(fixture, string(form))
	args := []string{"--listen", "127.0.0.1:0", "--log-format", "json", "--allow-sink-host", sinkAddress}
	args = append(args, flags...)
	switch form {
	case folderForm:
		s.data = stored
	case clusterForm:
		check(t, os.MkdirAll(stored, 0o700))
		nats, err := natstest.Start(stored)
		check(t, err)
		t.Cleanup(nats.Stop)
		args = append(args, "--nats", nats.URLs())
	}
	s.server = start(t, command(t, binary, append(args, "--data", s.data)...))
	s.transport.MaxIdleConnsPerHost = fixtureConnections
	pollFor(t, "the server to be ready", func() bool {
		answered, err := exchange{Request: "GET /readyz"}.send(s.server)
		check(t, err)
		return answered.Status == http.StatusOK
	})
	return s
}

// importJobs gives the server the jobs of a fixture's exports.
func (s fixtureServer) importJobs(fixture string, jobs []jobTranscript) {
	s.t.Helper()
	for _, job := range jobs {
		export, err := os.ReadFile(filepath.Join(fixture, string(exportsForm), job.Name+".errata"))
		check(s.t, err)
		exchange{Request: "PUT /v1/jobs/" + job.Name + "/import", Body: string(export)}.mustSend(s.t, s.server)
	}
}

// jobProgress is the part of a job's status that shows its work in the background.
type jobProgress struct {
	Version int
	Fork    struct{ State string }
	Inputs  []struct{ Lag int }
	Sinks   []struct{ Version, Lag int }
}

func (p jobProgress) caughtUp() bool {
	lag := 0
	for _, input := range p.Inputs {
		lag += input.Lag
	}
	return lag == 0 && p.Fork.State != "replaying"
}

func (p jobProgress) settled() bool {
	return p.caughtUp() && (len(p.Sinks) == 0 || p.Sinks[0].Lag == 0)
}

// await returns the first status of a job that satisfies a condition.
func (s fixtureServer) await(job string, reached func(jobProgress) bool) jobProgress {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		answered, err := exchange{Request: "GET /v1/jobs/" + job}.send(s.server)
		check(s.t, err)
		progress := decode[jobProgress](s.t, answered.Answer)
		if answered.Status == http.StatusOK && reached(progress) {
			return progress
		}
		// Only a node of a cluster is ready before it has opened its jobs.
		opening := answered.Status == http.StatusServiceUnavailable && s.form == clusterForm
		if answered.Status != http.StatusOK && !opening || time.Now().After(deadline) {
			s.t.Fatalf("job %s did not open and catch up: %d %s", job, answered.Status, answered.Answer)
		}
	}
}

// awaitChains returns once every chained job has taken all commits. Waiting for it between
// the writes of two jobs fixes the order in which a job takes the commits of several inputs.
func (s fixtureServer) awaitChains(jobs []jobTranscript) {
	s.t.Helper()
	for _, job := range jobs {
		if len(job.Upstreams) > 0 {
			s.await(job.Name, jobProgress.caughtUp)
		}
	}
}

// metricNames lists the server's own metrics, each alone and with each of its labels.
func (s fixtureServer) metricNames() (names []string) {
	text := string(exchange{Request: "GET /metrics"}.mustSend(s.t, s.server))
	label := regexp.MustCompile(`[{,](\w+)="`)
	for _, sample := range regexp.MustCompile(`(?m)^(errata_\w+)(.*)$`).FindAllStringSubmatch(text, -1) {
		names = append(names, sample[1])
		for _, match := range label.FindAllStringSubmatch(sample[2], -1) {
			names = append(names, sample[1]+"{"+match[1]+"}")
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// verifyFolder runs the server's verify command, which must name every job.
func verifyFolder(t *testing.T, binary, data string, jobs []jobTranscript) {
	t.Helper()
	report := succeed(t, command(t, binary, "verify", "--data", data))
	for _, job := range jobs {
		contains(t, "the report of verify", report, job.Name+":")
	}
}

// stopAndVerify kills the server and verifies its files.
func (s fixtureServer) stopAndVerify(jobs []jobTranscript) {
	s.t.Helper()
	s.kill()
	data := s.data
	if s.form == clusterForm {
		// A node's cache holds the same files as the jobs folder of a single server.
		data = s.t.TempDir()
		check(s.t, os.Rename(filepath.Join(s.data, "cache"), filepath.Join(data, "jobs")))
	}
	verifyFolder(s.t, s.binary, data, jobs)
}

// fixtureSink receives the commits of a fixture's sink.
type fixtureSink struct {
	mu     sync.Mutex
	bodies []json.RawMessage
}

// startFixtureSink refuses the commits after lastVersion. A job knows its sink by the URL,
// so the address is fixed, and this waits while another test has it.
func startFixtureSink(t *testing.T, address string, lastVersion int) *fixtureSink {
	t.Helper()
	verifier, err := standardwebhooks.NewWebhook(sinkSecret)
	check(t, err)
	var listener net.Listener
	pollFor(t, "the sink's address "+address+" to be free", func() bool {
		listener, err = net.Listen("tcp", address)
		return err == nil
	})
	sink := &fixtureSink{}
	receive := func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return // The server was killed.
		}
		var commit delivery
		if err := errors.Join(verifier.Verify(body, request.Header), json.Unmarshal(body, &commit)); err != nil {
			t.Errorf("the sink was sent %.300s: %v", body, err)
		}
		if commit.Version > lastVersion {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		sink.mu.Lock()
		defer sink.mu.Unlock()
		sink.bodies = append(sink.bodies, body)
	}
	receiver := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(receive)}}
	receiver.Start()
	t.Cleanup(receiver.Close)
	return sink
}

// received returns the bodies so far, as a page of the changelog.
func (s *fixtureSink) received(t *testing.T) json.RawMessage {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	page, err := json.Marshal(map[string][]json.RawMessage{"commits": s.bodies})
	check(t, err)
	return page
}

// commandHelp is what the help of one command offers.
type commandHelp struct {
	Program string   // "errata-server" or "errata"
	Command []string // such as "jobs", "list"
	Offers  []string // see helpOffers
}

// helpOffers lists the flags and the environment variables in a help text.
func helpOffers(help string) []string {
	offers := regexp.MustCompile(`\$ERRATA_\w+`).FindAllString(help, -1)
	for _, flags := range regexp.MustCompile(`(?m)^ {2,6}(?:-\w, )?--[\w-]+`).FindAllString(help, -1) {
		offers = append(offers, strings.Split(strings.TrimSpace(flags), ", ")...)
	}
	slices.Sort(offers)
	return slices.Compact(offers)
}
