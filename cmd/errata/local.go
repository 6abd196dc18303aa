package main

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"log/slog"
	"os"
	"time"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/client"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/spec"
)

// withTemporaryDB opens a DB in a folder that is removed afterwards. A folder, unlike memory,
// holds files of any size.
func withTemporaryDB(ctx context.Context, zoneinfo string, use func(*errata.DB) error) error {
	folder, err := os.MkdirTemp("", "errata-run-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	db, err := errata.Open(ctx, folder, errata.Options{Log: log, Zoneinfo: zoneinfo})
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }() // Its data is about to be removed.
	return use(db)
}

// localJob is a job in this process. It answers in the client's types, which are the ones that
// all commands print.
type localJob struct {
	job    *errata.Job
	parsed *spec.Spec
}

func (l localJob) spec() (*spec.Spec, error) { return l.parsed, nil }

func (l localJob) send(ctx context.Context, batch client.Batch, options client.WriteOptions) (*client.Receipt, error) {
	r, err := l.job.Send(ctx, errata.Batch{Body: batch.Body, ContentType: batch.ContentType, SkipInvalid: batch.SkipInvalid},
		errata.WriteOptions{Input: options.Input, IdempotencyKey: options.IdempotencyKey})
	if err != nil {
		return nil, err
	}
	receipt := &client.Receipt{
		Version: r.Version, Watermark: clientTime(r.Watermark), Inserted: r.Inserted, Replaced: r.Replaced, Retracted: r.Retracted,
		Unchanged: r.Unchanged, Filtered: r.Filtered, Refused: r.Refused, Duplicate: r.Duplicate, Warnings: r.Warnings,
	}
	for _, refusal := range r.Refusals {
		receipt.Refusals = append(receipt.Refusals, client.Refusal{
			Line: refusal.Line, ID: refusal.ID, Code: client.Code(refusal.Code), Field: refusal.Field, Detail: refusal.Detail,
		})
	}
	return receipt, nil
}

// filter returns what some flags select.
func (l localJob) filter(flags rowFlags) (filter errata.Filter, err error) {
	filter = errata.Filter{
		Key: flags.Key, Fill: flags.Fill, Where: errata.Expression(flags.Where), Order: flags.Order, Top: flags.Top, Timezone: flags.Zone,
	}
	filter.From, err = l.bound("--from", flags.From)
	if err != nil {
		return filter, err
	}
	filter.To, err = l.bound("--to", flags.To)
	return filter, err
}

// bound returns the time in a flag, or nil for "".
func (l localJob) bound(flag, text string) (*time.Time, error) {
	if text == "" {
		return nil, nil
	}
	if fromNow, isRelative := instant.ParseRelative(text); isRelative {
		return new(time.Now().Add(fromNow)), nil
	}
	milliseconds, err := l.parsed.Times().Parse([]byte(text))
	if err != nil {
		return nil, usageError{fmt.Errorf("%s %s %w", flag, jsonText(text), err)}
	}
	return new(time.UnixMilli(milliseconds)), nil
}

// rows ranges over the rows that a filter selects.
func (l localJob) rows(ctx context.Context, filter errata.Filter) iter.Seq2[client.Row, error] {
	return func(yield func(client.Row, error) bool) {
		for row, err := range l.job.Results(filter).All(ctx) {
			if !yield(*clientRow(&row), err) {
				return
			}
		}
	}
}

// changes ranges over the job's whole changelog, but for the rows that start after a time.
func (l localJob) changes(ctx context.Context, lastStart int64) iter.Seq2[client.Change, error] {
	return func(yield func(client.Change, error) bool) {
		for commit, err := range l.job.Changelog(ctx, errata.ChangelogOptions{}) {
			if err != nil {
				yield(client.Change{}, err)
				return
			}
			for _, c := range commit.Changes {
				change := client.Change{Version: c.Version, Op: client.Op(c.Op), Before: clientRow(c.Before), After: clientRow(c.After), Cause: c.Cause}
				if cmp.Or(c.After, c.Before).Start.UnixMilli() <= lastStart && !yield(change, nil) {
					return
				}
			}
		}
	}
}

func clientRow(r *errata.Row) *client.Row {
	if r == nil {
		return nil
	}
	return &client.Row{
		Key: r.Key, Start: client.Time{Time: r.Start}, End: client.Time{Time: r.End}, IDs: r.IDs,
		Phase: client.Phase(r.Phase), Count: r.Count, Values: r.Values, Errors: r.Errors,
	}
}

func clientTime(t *time.Time) *client.Time {
	if t == nil {
		return nil
	}
	return &client.Time{Time: *t}
}
