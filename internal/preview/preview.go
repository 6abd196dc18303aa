// Package preview tries a spec on the start of a file, in a job that is gone when the answer is.
package preview

import (
	"bytes"
	"context"
	"errors"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/charset"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/intake"
)

const (
	// shownRows is how many rows a preview has.
	shownRows = 100
	// maxMemory is the limit on the state of a preview's job.
	maxMemory = 64 << 20
)

// Sample is the start of a file, as it was saved.
type Sample struct {
	Bytes []byte
	// IsCut is whether the file goes on, so that the last line may not be whole.
	IsCut bool
}

// text returns the sample's whole lines in UTF-8, and the content type that they are to be read under.
func (s Sample) text() (text []byte, contentType string, _ error) {
	text, encoding, err := charset.Decode(s.Bytes, "")
	if end := bytes.LastIndexAny(text, "\r\n"); s.IsCut && end >= 0 {
		text = text[:end+1]
	}
	if encoding != charset.Undeclared {
		contentType = "text/plain; charset=utf-8"
	}
	return text, contentType, err
}

// Columns returns the columns of a sample.
func Columns(sample Sample) ([]intake.Column, error) {
	text, _, err := sample.text()
	if err != nil {
		return nil, err
	}
	return intake.Survey(text)
}

// Outcome is what a new job makes of a sample.
type Outcome struct {
	Receipt *errata.Receipt
	// Status is the job's after it, and Rows are the first of its rows.
	Status *errata.Status
	Rows   []errata.Row
}

// Run sends a sample to an input of a new job, and skips its invalid lines. The job has the aggregates and the zone rules
// of a DB, and no sinks.
func Run(ctx context.Context, like *errata.DB, specText []byte, input string, sample Sample) (_ *Outcome, err error) {
	config := bridge.Get(like).Config()
	parsed, err := config.ParseSpec(specText)
	if err != nil {
		return nil, err
	}
	for _, in := range parsed.Inputs {
		if in.From != "" || in.Source != nil {
			return nil, fault.New(fault.InvalidRequest, "a job that reads a source or another job has no preview: create it, and look at its rows")
		}
	}
	text, contentType, err := sample.text()
	if err != nil {
		return nil, err
	}
	options := errata.Options{MaxMemory: maxMemory}
	bridge.Set(&options, bridge.Startup{Like: config})
	db, err := errata.OpenInMemory(ctx, options)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	job, _, err := db.CreateJob(ctx, "preview", bridge.Text(parsed.WithoutSinks()))
	if err != nil {
		return nil, err
	}
	return send(ctx, job, errata.Batch{Body: text, ContentType: contentType, SkipInvalid: true}, input)
}

func send(ctx context.Context, job *errata.Job, batch errata.Batch, input string) (_ *Outcome, err error) {
	outcome := new(Outcome)
	outcome.Receipt, err = job.Send(ctx, batch, errata.WriteOptions{Input: input})
	if err != nil {
		return nil, err
	}
	outcome.Status, err = job.Status(ctx)
	if err != nil {
		return nil, err
	}
	page, err := job.Results(errata.Filter{}).Page(ctx, "", shownRows)
	if err != nil {
		return nil, err
	}
	outcome.Rows = page.Items
	return outcome, nil
}
