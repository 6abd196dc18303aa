// Package demo loads a job with real data, for a first look.
package demo

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/writer"
)

// flights is described and credited in this folder's README.
//
//go:embed flights.ndjson.gz
var flights []byte

//go:embed guide.txt
var guide string

const jobSpec = `{
	"input": {"key": ["origin"], "watermark": {"delay": "2h"}},
	"window": {"type": "tumbling", "size": "1h"},
	"lateness": "24h",
	"aggregates": {
		"departed": {"fn": "count", "field": "delay"},
		"mean_delay": {"fn": "avg", "field": "delay"},
		"worst_delay": {"fn": "max", "field": "delay"}
	}
}`

const linesPerCommit = 100

// Load creates the job "flights" and feeds it the sample. Loading again changes
// nothing, and finishes a load that was cut short.
func Load(ctx context.Context, jobs *job.Registry) error {
	parsed, err := jobs.Config().ParseSpec([]byte(jobSpec))
	if err != nil {
		return err
	}
	j, _, err := jobs.Create("flights", parsed)
	if err != nil {
		return err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(flights))
	if err != nil {
		return err
	}
	feed, err := io.ReadAll(unzipped)
	if err != nil {
		return err
	}
	batch, err := j.NewEventReader().Input(0).ReadBatch(feed, false)
	if err != nil {
		return err
	}
	for lines := range slices.Chunk(batch.Lines, linesPerCommit) {
		write := &writer.Write{
			Command:        engine.Command{Kind: engine.Batch, Lines: lines},
			IdempotencyKey: fmt.Sprintf("demo-%d", lines[0].Number),
		}
		if _, err := j.Submit(ctx, write); err != nil {
			return err
		}
	}
	return nil
}

// Guide returns requests to try on the server at a URL.
func Guide(url string) string { return strings.ReplaceAll(guide, "$JOB", url+"/v1/jobs/flights") }
