package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/errata-stream/errata/client"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/intake"
	"github.com/errata-stream/errata/internal/spec"
)

const (
	maxShownRefusals = 100
	maxShownWarnings = 20
	streamLinger     = time.Second
)

// source is a file, and the input that it is for.
type source struct{ input, path string }

// total sums up receipts.
type total struct {
	Version   uint64       `json:"version"`
	Watermark *client.Time `json:"watermark"`
	Inserted  int          `json:"inserted"`
	Replaced  int          `json:"replaced"`
	Retracted int          `json:"retracted"`
	Unchanged int          `json:"unchanged"`
	Filtered  int          `json:"filtered"`
	Refused   int          `json:"refused"`
	Batches   int          `json:"batches"`
	Duplicate int          `json:"duplicate_batches"`
}

var totalLayout = layout[total]{
	[]string{"version", "watermark", "inserted", "replaced", "retracted", "unchanged", "filtered", "refused", "batches", "duplicate_batches"},
	func(t total) []string {
		return texts(t.Version, timeCell(t.Watermark), t.Inserted, t.Replaced, t.Retracted, t.Unchanged, t.Filtered, t.Refused, t.Batches, t.Duplicate)
	},
}

func (t *total) add(r *client.Receipt) {
	t.Version = r.Version
	t.Watermark = r.Watermark
	t.Inserted += r.Inserted
	t.Replaced += r.Replaced
	t.Retracted += r.Retracted
	t.Unchanged += r.Unchanged
	t.Filtered += r.Filtered
	t.Refused += r.Refused
	t.Batches++
	if r.Duplicate {
		t.Duplicate++
	}
}

// destination is a job that takes batches, on a server or in this process.
type destination interface {
	spec() (*spec.Spec, error)
	send(ctx context.Context, batch client.Batch, options client.WriteOptions) (*client.Receipt, error)
}

// remoteJob is a job on the session's server.
type remoteJob struct {
	session *session
	name    string
}

func (r remoteJob) spec() (*spec.Spec, error) { return r.session.spec(r.name) }

func (r remoteJob) send(ctx context.Context, batch client.Batch, options client.WriteOptions) (*client.Receipt, error) {
	return r.session.client.Send(ctx, r.name, batch, options)
}

// upload sends files to a job, one batch at a time.
type upload struct {
	to          destination
	limits      batchLimits
	skipInvalid bool
	reason      string
	restate     bool
	// key starts each batch's idempotency key. If it is empty, the destination chooses.
	key string
	// live lets a slow stream end a batch early, which makes the bounds of batches a matter of timing.
	live bool

	total  total
	shown  int      // It counts the refusals that have been printed.
	topics []string // They are those of the warnings that have been printed.
}

func (u *upload) send(ctx context.Context, sources []source) error {
	for _, s := range sources { // A misspelt name should not stop a send halfway.
		if _, err := os.Stat(s.path); err != nil && s.path != "-" {
			return err
		}
	}
	for _, s := range sources {
		if err := u.sendFile(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (u *upload) sendFile(ctx context.Context, s source) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	file, err := openFile(ctx, s.path)
	if err != nil {
		return err
	}
	defer func() { file.close() }() // Reading a stream as Parquet gives the file another close.
	bar := newProgress(file.name, file.size)
	defer func() { _ = bar.Finish() }()
	next, err := u.cut(ctx, file, s.input, bar)
	if err != nil {
		return locate(file.name, nil, err)
	}
	for {
		b, err := next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return locate(file.name, nil, err)
		}
		options := client.WriteOptions{Input: s.input, Reason: u.reason, Restate: u.restate}
		if u.key != "" {
			options.IdempotencyKey = fmt.Sprint(u.key, "/", u.total.Batches+1)
		}
		receipt, err := u.to.send(ctx, client.Batch{Body: b.body, ContentType: b.contentType, SkipInvalid: u.skipInvalid}, options)
		if err != nil {
			return locate(file.name, b.fileLine, err)
		}
		u.total.add(receipt)
		for _, note := range u.notes(file.name, b, receipt) {
			_ = bar.Clear()
			warn("%s", note)
		}
	}
}

func (u *upload) cut(ctx context.Context, file *inputFile, input string, bar *progressbar.ProgressBar) (nextBatch, error) {
	isParquet, err := file.isParquet()
	if err != nil {
		return nil, err
	}
	if isParquet {
		return cutParquet(file, u.limits, bar)
	}
	limits := u.limits
	if u.live && file.size < 0 {
		limits.linger = streamLinger
	}
	return cutFile(ctx, meter{file, bar}, limits, func() (intake.Fields, error) { return u.fields(input) })
}

func (u *upload) fields(input string) (intake.Fields, error) {
	job, err := u.to.spec()
	if err != nil {
		return intake.Fields{}, err
	}
	number, refusal := job.WritableInput(input)
	if refusal != nil {
		return intake.Fields{}, refusal
	}
	return intake.FieldsOf(job, number), nil
}

// notes returns the refusals and the new warnings of a receipt, up to the limits on how many are shown.
func (u *upload) notes(name string, b batch, receipt *client.Receipt) (notes []string) {
	for _, r := range receipt.Refusals {
		if u.shown < maxShownRefusals {
			u.shown++
			notes = append(notes, fmt.Sprintf("%s:%d: %s: %s", name, b.fileLine(r.Line), r.Code, r.Detail))
		}
	}
	for _, warning := range receipt.Warnings {
		topic := intake.Topic(warning)
		if len(u.topics) < maxShownWarnings && !slices.Contains(u.topics, topic) {
			u.topics = append(u.topics, topic)
			notes = append(notes, fmt.Sprintf("%s: warning: %s", name, warning))
		}
	}
	return notes
}

// refused returns the error of an upload that had lines refused, or nil.
func (u *upload) refused() error {
	if u.total.Refused == 0 {
		return nil
	}
	if u.total.Refused > u.shown {
		return fmt.Errorf("%w; the first %d are shown", linesRefused(u.total.Refused), u.shown)
	}
	return linesRefused(u.total.Refused)
}

// locate names the file in an error, and the line in that file. For an error about a batch,
// fileLine gives the file's line for each of the batch's. Otherwise it is nil.
func locate(name string, fileLine func(int) int, err error) error {
	if e, ok := errors.AsType[*client.Error](err); ok && e.Line > 0 && fileLine != nil {
		e.Detail = strings.TrimPrefix(e.Detail, fmt.Sprintf("line %d: ", e.Line))
		return fmt.Errorf("%s:%d: %w", name, fileLine(e.Line), e)
	}
	e, ok := errors.AsType[*fault.Error](err)
	if !ok || e.Line == 0 {
		return fmt.Errorf("%s: %w", name, err)
	}
	line := e.Line
	if fileLine != nil {
		line = fileLine(line)
	}
	return fmt.Errorf("%s:%d: %s: %w", name, line, e.Code, &fault.Error{Code: e.Code, Detail: e.Detail})
}
