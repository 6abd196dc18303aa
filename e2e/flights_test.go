package e2e

import (
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const flights = "/v1/jobs/flights"

var flightJobs = []struct {
	name, spec string
	compute    func([]flight) []row
}{
	{"hourly", `{"input": {"key": ["origin"], "watermark": {"delay": "2h"}}, "lateness": "24h",
		"window": {"type": "tumbling", "size": "1h"},
		"aggregates": {"total": {"fn": "sum", "field": "delay"},
			"least": {"fn": "min", "field": "delay"}, "worst": {"fn": "max", "field": "delay"}}}`, hourlyRows},
	{"rotations", `{"input": {"key": ["tailnum"], "watermark": {"delay": "2h"}}, "lateness": "24h",
		"window": {"type": "session", "gap": "8h"},
		"aggregates": {"miles": {"fn": "sum", "field": "distance"}}}`, rotationRows},
}

func TestSampleFlightsSurviveKill(t *testing.T) {
	t.Parallel()
	feed := slices.Collect(strings.Lines(gunzip(t, "../internal/demo/flights.ndjson.gz")))
	for _, job := range flightJobs {
		t.Run(job.name, func(t *testing.T) {
			t.Parallel()
			feedAndKill(t, job.spec, feed, job.compute(currentFlights(t, feed)))
		})
	}
}

func januaryFolder(t *testing.T) string {
	t.Helper()
	folder := os.Getenv("ERRATA_FLIGHTS")
	if folder == "" {
		t.Skip("set ERRATA_FLIGHTS to a folder with flights.ndjson.gz, and expected-NAME.csv.gz for hourly, rotations, daily and fog, and weather.csv.gz")
	}
	return folder
}

func TestJanuaryFlightsSurviveKill(t *testing.T) {
	t.Parallel()
	folder := januaryFolder(t)
	feed := slices.Collect(strings.Lines(gunzip(t, filepath.Join(folder, "flights.ndjson.gz"))))
	for _, job := range flightJobs {
		t.Run(job.name, func(t *testing.T) {
			t.Parallel()
			want := csvRows(t, gunzip(t, filepath.Join(folder, "expected-"+job.name+".csv.gz")))
			sameRows(t, "the batch computation", job.compute(currentFlights(t, feed)), want)
			feedAndKill(t, job.spec, feed, want)
		})
	}
}

// feedAndKill posts a feed, and halfway kills the server at each moment of a write.
func feedAndKill(t *testing.T, spec string, feed []string, want []row) {
	data := t.TempDir()
	s := startServer(t, data)
	s.createJob(flights, spec)
	batches := slices.Collect(slices.Chunk(feed, len(feed)/50))
	half := len(batches) / 2
	kills := map[int]moment{half: midBody, half + 1: afterBody, half + 2: afterCommit}
	var resumed replica
	for done, lines := range batches {
		line, body, key := "POST "+flights+"/events", strings.Join(lines, ""), fmt.Sprint("Idempotency-Key: batch-", done)
		if done == half/2 { // so that a restart has both a checkpoint and a tail
			s.expect(http.StatusOK, "POST "+flights+"/checkpoint", "")
		}
		committed := false
		if when, due := kills[done]; due {
			resumed.follow(s.subscribe(flights+"/changelog", "Last-Event-ID: "+resumed.lastID), done)
			s.killDuring(s.request(line, body, key), when)
			s = startServer(t, data)
			version := s.version(flights)
			committed = when == afterCommit || when == afterBody && version > done
			if committed {
				version--
			}
			equal(t, "the commits kept from before the write in flight", version, done)
		}
		r := s.write(line, body, key)
		equal(t, "the version", r.Version, done+1)
		equal(t, "duplicate", r.Duplicate, committed)
		equal(t, "the accepted lines", r.Inserted+r.Replaced+r.Retracted+r.Unchanged, len(lines))
	}

	results := s.rows(flights)
	sameRows(t, "the results", withoutPhases(results), want)
	sameRows(t, "the results as CSV", csvRows(t, s.get(flights+"/results?format=csv")), results)
	var whole replica
	whole.follow(s.subscribe(flights+"/changelog"), len(batches))
	sameRows(t, "the changelog from its start", whole.sorted(), results)
	resumed.follow(s.subscribe(flights+"/changelog", "Last-Event-ID: "+resumed.lastID), len(batches))
	sameRows(t, "the changelog resumed after each kill", resumed.sorted(), results)
	equal(t, "the first row's phase", results[0].Phase, "final")
	t.Logf("%d lines gave %d rows", len(feed), len(results))
}

// moment is how far a write has come.
type moment int

const (
	midBody     moment = iota // it cannot have committed
	afterBody                 // it may have
	afterCommit               // it has, and the answer is lost
)

func (s *server) killDuring(request *http.Request, when moment) {
	var trace httptrace.ClientTrace
	switch when {
	case midBody:
		request.Body = io.NopCloser(io.MultiReader(io.LimitReader(request.Body, request.ContentLength/2), killer{s}))
	case afterBody:
		trace.WroteRequest = func(httptrace.WroteRequestInfo) { s.kill() }
	case afterCommit:
		trace.GotFirstResponseByte = s.kill
	}
	request.GetBody = nil // or the transport would send it again by itself
	if answer, err := s.RoundTrip(request.WithContext(httptrace.WithClientTrace(request.Context(), &trace))); err == nil {
		_ = answer.Body.Close()
	}
	code, _ := s.wait()
	equal(s.t, "the exit code of a killed process", code, -1)
}

// killer kills a server when it is read.
type killer struct{ *server }

func (k killer) Read([]byte) (int, error) {
	k.kill()
	return 0, io.ErrUnexpectedEOF
}

func gunzip(t *testing.T, path string) string {
	t.Helper()
	file, err := os.Open(path)
	check(t, err)
	defer func() { _ = file.Close() }()
	plain, err := gzip.NewReader(file)
	check(t, err)
	text, err := io.ReadAll(plain)
	check(t, err)
	return string(text)
}

// csvRows reads a table whose first columns are the key, start and end.
func csvRows(t *testing.T, text string) []row {
	t.Helper()
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	check(t, err)
	var rows []row
	for _, cells := range records[1:] {
		r := row{Key: cells[:1], Start: cells[1], End: cells[2], Values: map[string]json.Number{}}
		for i := 3; i < len(cells); i++ {
			switch name := records[0][i]; name {
			case "phase":
				r.Phase = cells[i]
			case "count":
				r.Count, err = strconv.Atoi(cells[i])
				check(t, err)
			default:
				r.Values[name] = json.Number(cells[i])
			}
		}
		rows = append(rows, r)
	}
	return rows
}

func withoutPhases(rows []row) []row {
	rows = slices.Clone(rows)
	for i := range rows {
		rows[i].Phase = ""
	}
	return rows
}
