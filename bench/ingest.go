package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/errata-stream/errata/internal/http/gen"
)

const (
	jobPath       = "/v1/jobs/bench"
	usualKeys     = 10_000
	usualInFlight = 4
	// firstTime is the time of the first event that gen.go writes.
	firstTime  = 1_700_000_000_000
	aggregates = `{
		"sum": {"fn": "sum", "field": "value"},
		"min": {"fn": "min", "field": "value"},
		"max": {"fn": "max", "field": "value"}
	}`
	// growingAggregates keep a state that grows with their events.
	growingAggregates = `{
		"distinct": {"fn": "distinct", "field": "value"},
		"top": {"fn": "top_k", "field": "value", "k": 3},
		"p95": {"fn": "quantile", "field": "value", "q": 0.95}
	}`
)

// workload is a job and its input.
type workload struct {
	// A shape that has no lines gets as many as --events says.
	shape
	window, emit string
	inFlight     int
	// aggregates is "" for the usual ones.
	aggregates             string
	flinkWindow, flinkMode string
	// hop is whether Flink also runs it as SQL's HOP.
	hop bool
	// endsEarlier is how many milliseconds earlier Flink's rows end.
	endsEarlier int64
}

var (
	tumbling = workload{
		shape: shape{keys: usualKeys}, window: `{"type": "tumbling", "size": "10s"}`, emit: "fired", inFlight: usualInFlight,
		flinkWindow: "tumbling:10000", flinkMode: "bench",
	}
	// Flink also joins events that are exactly a gap apart, so its gap is 1 ms less.
	session = workload{
		shape: shape{keys: usualKeys}, window: `{"type": "session", "gap": "5s"}`, emit: "fired", inFlight: usualInFlight,
		flinkWindow: "session:4999", flinkMode: "bench", endsEarlier: 1,
	}
	sliding = workload{
		shape: shape{keys: usualKeys}, window: `{"type": "sliding", "size": "60s", "slide": "5s"}`, emit: "fired", inFlight: usualInFlight,
		flinkWindow: "sliding:60000:5000", flinkMode: "bench", hop: true,
	}
	emitAll = workload{shape: tumbling.shape, window: tumbling.window, emit: "all", inFlight: usualInFlight}
	// One batch at a time, since a correction must follow what it corrects.
	corrected = workload{
		shape: shape{keys: usualKeys, corrections: 0.1}, window: tumbling.window, emit: "fired", inFlight: 1,
		flinkWindow: tumbling.flinkWindow, flinkMode: "sql-retract",
	}
)

func (w workload) spec() string {
	return fmt.Sprintf(`{"input": {"id": "id", "key": ["key"], "watermark": {"delay": "2s"}},
		"window": %s, "lateness": "30s", "emit": %q, "aggregates": %s}`, w.window, w.emit, cmp.Or(w.aggregates, aggregates))
}

// prepare returns the workload with its lines filled in, and its input.
func (b *bench) prepare(w workload) (workload, string, error) {
	if w.lines == 0 {
		w.lines = b.Events
	}
	path, err := b.input(w.shape)
	return w, path, err
}

func (s *server) post(path string, inFlight int) error {
	return sendBatches(path, inFlight, func(batch []byte) error { return s.write("/events", batch) })
}

// sendBatches sends a file in batches, with some in flight. A batch is not sent until all
// but that many before it are answered.
func sendBatches(path string, inFlight int, send func([]byte) error) error {
	var pending []chan error
	var err error
	for batch, readErr := range batches(path, batchLines, inFlight) {
		if len(pending) == inFlight {
			err = <-pending[0]
			pending = pending[1:]
		}
		err = errors.Join(err, readErr)
		if err != nil {
			break
		}
		done := make(chan error, 1)
		pending = append(pending, done)
		go func() { done <- send(batch) }()
	}
	for _, done := range pending {
		err = errors.Join(err, <-done)
	}
	return err
}

// write fails if any line is refused.
func (s *server) write(route string, body []byte) error {
	receipt, err := ask[gen.Receipt](s, http.MethodPost, jobPath+route, body)
	if err == nil && receipt.Refused > 0 {
		err = fmt.Errorf("%d lines were refused: %s", receipt.Refused, receipt.Refusals[0].Detail)
	}
	return err
}

func (s *server) finish() error { return s.write("/watermark", []byte(`{"to": "9999-01-01"}`)) }

// ingest posts an input and returns the events per second, up to the answer to a last
// watermark that makes every row final.
func (b *bench) ingest(s *server, w workload, path string) (float64, error) {
	profiled := make(chan error, 1)
	go func() { profiled <- b.profile(s) }()
	began := time.Now()
	err := s.post(path, w.inFlight)
	if err == nil {
		err = s.finish()
	}
	return float64(w.lines) / time.Since(began).Seconds(), errors.Join(err, <-profiled)
}

// measureIngest is ingest, and adds Errata's figures.
func (b *bench) measureIngest(f *figures, s *server, w workload, path string) error {
	rate, err := b.ingest(s, w, path)
	f.add("Errata, events/s", rate)
	f.add("Errata, peak MiB", s.memory("VmHWM"))
	f.add("Errata, CPU µs an event", s.cpuSeconds()*1e6/float64(w.lines))
	return err
}

func (b *bench) profile(s *server) error {
	if b.Profile == "" {
		return nil
	}
	profile, err := s.call(http.MethodGet, "/debug/pprof/profile?seconds=10", nil)
	if err != nil {
		return err
	}
	return os.WriteFile(b.Profile, profile, 0o600)
}
