package main

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/errata-stream/errata/internal/http/gen"
)

const (
	jobPath    = "/v1/jobs/bench"
	batchLines = 10_000
	inFlight   = 4

	tumbling = `{
		"input": {"id": "id", "key": ["key"], "watermark": {"delay": "2s"}},
		"window": {"type": "tumbling", "size": "10s"}, "lateness": "30s", "emit": "fired",
		"aggregates": {
			"sum": {"fn": "sum", "field": "value"},
			"min": {"fn": "min", "field": "value"},
			"max": {"fn": "max", "field": "value"}
		}
	}`
)

// ingest posts the input to a new server and returns the events per second, up to
// the answer to a last watermark that makes every row final.
func (b *bench) ingest(input []byte) (float64, error) {
	data := filepath.Join(b.scratch, "data")
	defer func() { _ = os.RemoveAll(data) }()
	s, err := b.start(data)
	if err != nil {
		return 0, err
	}
	defer s.kill()
	if _, err := s.call(http.MethodPut, jobPath, []byte(tumbling)); err != nil {
		return 0, err
	}
	began := time.Now()
	var posts errgroup.Group
	posts.SetLimit(inFlight)
	for len(input) > 0 {
		size := 0
		for n := 0; n < batchLines && size < len(input); n++ {
			size += bytes.IndexByte(input[size:], '\n') + 1
		}
		batch := input[:size]
		input = input[size:]
		posts.Go(func() error {
			_, err := s.call(http.MethodPost, jobPath+"/events", batch)
			return err
		})
	}
	if err := posts.Wait(); err != nil {
		return 0, err
	} else if _, err := s.call(http.MethodPost, jobPath+"/watermark", []byte(`{"to": "9999-01-01"}`)); err != nil {
		return 0, err
	}
	took := time.Since(began)
	status, err := ask[gen.Job](s, http.MethodGet, jobPath, nil)
	if err == nil && status.SealedEvents != uint64(b.Events) {
		err = fmt.Errorf("%d of %d events were sealed, and %d refused", status.SealedEvents, b.Events, status.RefusedEvents)
	}
	return float64(b.Events) / took.Seconds(), err
}
