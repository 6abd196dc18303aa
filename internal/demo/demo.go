// Package demo loads a job with real data, for a first look.
package demo

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/errata-stream/errata"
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
func Load(ctx context.Context, db *errata.DB) error {
	job, _, err := db.CreateJob(ctx, "flights", json.RawMessage(jobSpec))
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
	firstLine := 1
	for lines := range slices.Chunk(slices.Collect(bytes.Lines(feed)), linesPerCommit) {
		options := errata.WriteOptions{IdempotencyKey: fmt.Sprintf("demo-%d", firstLine)}
		_, err := job.Send(ctx, errata.Batch{Body: slices.Concat(lines...)}, options)
		// A folder of format 1 has these keys without a fingerprint of their lines, so there a
		// conflict also means that the lines are loaded.
		if err != nil && !errors.Is(err, errata.CodeIdempotencyConflict) {
			return err
		}
		firstLine += len(lines)
	}
	return nil
}

// Guide returns requests to try on the server at a URL.
func Guide(url string) string { return strings.ReplaceAll(guide, "$JOB", url+"/v1/jobs/flights") }
