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

	"github.com/errata-stream/errata/client"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/intake"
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
	t.Version, t.Watermark = r.Version, r.Watermark
	t.Inserted += r.Inserted
	t.Replaced += r.Replaced
	t.Retracted += r.Retracted
	t.Unchanged += r.Unchanged
	t.Filtered += r.Filtered
	t.Refused += r.Refused
	if t.Batches++; r.Duplicate {
		t.Duplicate++
	}
}

// upload sends files to a job, one batch at a time.
type upload struct {
	*session
	job         string
	limits      batchLimits
	skipInvalid bool
	key         string // starts each batch's idempotency key; if "", they are random
	live        bool   // whether a slow stream ends batches early, which makes their bounds a matter of timing

	total  total
	shown  int      // refusals
	topics []string // of the warnings shown
}

func (u *upload) send(sources []source) error {
	for _, s := range sources { // a misspelt name should not stop a send halfway
		if _, err := os.Stat(s.path); err != nil && s.path != "-" {
			return err
		}
	}
	for _, s := range sources {
		if err := u.sendFile(s); err != nil {
			return err
		}
	}
	return nil
}

func (u *upload) sendFile(s source) error {
	ctx, cancel := context.WithCancel(u.ctx)
	defer cancel()
	file, err := openFile(ctx, s.path)
	if err != nil {
		return err
	}
	defer file.close()
	bar := newProgress(file.name, file.size)
	defer func() { _ = bar.Finish() }()
	limits := u.limits
	if u.live && file.size < 0 {
		limits.linger = streamLinger
	}
	next, err := cutFile(ctx, meter{file, bar}, limits, func() (intake.Fields, error) { return u.fields(s.input) })
	if err != nil {
		return locate(file.name, nil, err)
	}
	for {
		b, err := next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return locate(file.name, nil, err)
		}
		options := client.WriteOptions{Input: s.input}
		if u.key != "" {
			options.IdempotencyKey = fmt.Sprint(u.key, "/", u.total.Batches+1)
		}
		receipt, err := u.client.Send(ctx, u.job, client.Batch{Body: b.body, ContentType: b.contentType, SkipInvalid: u.skipInvalid}, options)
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

func (u *upload) fields(input string) (intake.Fields, error) {
	job, err := u.spec(u.job)
	if err != nil {
		return intake.Fields{}, err
	}
	number, refusal := job.WritableInput(input)
	if refusal != nil {
		return intake.Fields{}, refusal
	}
	return intake.FieldsOf(job, number), nil
}

// notes returns what is new in a receipt, while there is room.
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
	} else if u.total.Refused > u.shown {
		return fmt.Errorf("%w; the first %d are shown", linesRefused(u.total.Refused), u.shown)
	}
	return linesRefused(u.total.Refused)
}

// locate names the file in an error, and the line in that file. fileLine may be nil.
func locate(name string, fileLine func(int) int, err error) error {
	if e, ok := errors.AsType[*client.Error](err); ok && e.Line > 0 && fileLine != nil {
		e.Detail = strings.TrimPrefix(e.Detail, fmt.Sprintf("line %d: ", e.Line))
		return fmt.Errorf("%s:%d: %w", name, fileLine(e.Line), e)
	} else if e, ok := errors.AsType[*fault.Error](err); ok && e.Line > 0 {
		return fmt.Errorf("%s:%d: %s: %w", name, e.Line, e.Code, &fault.Error{Code: e.Code, Detail: e.Detail})
	}
	return fmt.Errorf("%s: %w", name, err)
}
