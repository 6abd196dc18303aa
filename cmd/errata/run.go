package main

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/engine/window"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/zone"
)

// deferringDelay replaces a watermark's delay while the files are read. The watermark then stays
// far behind every event, and its guards against times in the future still apply.
const deferringDelay = 365_000 * instant.Day

type runCommand struct {
	Spec        string   `arg:"" help:"A file in JSON or YAML, - for standard input, or the spec itself in braces."`
	Files       []string `arg:"" name:"file" help:"Files of events, as for send, or - for standard input. INPUT=FILE names the input."`
	Input       string   `placeholder:"NAME" help:"The input of the files that name none."`
	Changelog   bool     `help:"Print the changes to the rows, instead of the rows."`
	Batch       *int     `placeholder:"N" help:"Replay as a stream: commit every N events, and let the spec's watermark move each time."`
	KeepOpen    bool     `help:"Do not make all rows final at the end."`
	SkipInvalid bool     `help:"Refuse invalid lines one by one, and go on."`
	Rows        rowFlags `embed:""`
	Zoneinfo    string   `env:"ERRATA_ZONEINFO" placeholder:"FOLDER" help:"Time zone rules, such as /usr/share/zoneinfo, to use if they are newer than the built-in ones."`
}

func (*runCommand) Help() string {
	return `The files count as arriving at once: the watermark waits for their end, so no line is late and no batch size shows in the rows. With --batch, lines can be late, as on a server. The spec's sources, sinks, retention and idle are left out.

  errata run hourly.yaml flights.ndjson.gz --format csv
  errata run join.yaml orders=orders.csv payments=payments.ndjson
  errata run spec.json events.ndjson --changelog --batch 1`
}

func (c *runCommand) Validate() error {
	if c.Batch != nil && *c.Batch < 1 {
		return errors.New("--batch must be at least 1")
	}
	if c.Changelog && !reflect.ValueOf(c.Rows).IsZero() {
		return errors.New("--changelog prints every change, and takes no flag that selects rows")
	}
	return nil
}

// sources pairs each file with the input that it is for.
func (c *runCommand) sources(job *spec.Spec) (sources []source, err error) {
	paths := []string{c.Spec}
	for _, file := range c.Files {
		s := source{c.Input, file}
		if input, path, ok := strings.Cut(file, "="); ok && job.Named() && slices.Contains(job.InputNames(), input) {
			s = source{input, path}
		}
		if _, refusal := job.FindInput(s.input); refusal != nil {
			return nil, fmt.Errorf("%s: write INPUT=FILE, or use --input: %w", file, refusal)
		}
		if _, refusal := job.AdvanceableInput(s.input); refusal != nil {
			return nil, fmt.Errorf("%s: %w", file, refusal)
		}
		sources = append(sources, s)
		paths = append(paths, s.path)
	}
	return sources, readsStdinOnce(paths)
}

func (c *runCommand) Run(s *session) error {
	text, err := readDocument(s.ctx, c.Spec)
	if err != nil {
		return err
	}
	zones, err := zone.Newest(c.Zoneinfo)
	if err != nil {
		return usageError{fmt.Errorf("--zoneinfo: %w", err)}
	}
	job, err := spec.ParseNew(text, rules.Current, zones, nil)
	if err != nil {
		return fmt.Errorf("invalid_spec: %w", err)
	}
	for i := range job.Inputs { // The files take the place of a table or a topic.
		job.Inputs[i].Source = nil
	}
	sources, err := c.sources(job)
	if err != nil {
		return usageError{err}
	}
	return withTemporaryDB(s.ctx, c.Zoneinfo, func(db *errata.DB) error {
		created, _, err := db.CreateJob(s.ctx, "run", localSpec(text, c.Batch == nil))
		if err != nil {
			return err
		}
		return c.runJob(s, localJob{created, job}, sources)
	})
}

// runJob sends the files to a new job, and prints the outcome.
func (c *runCommand) runJob(s *session, local localJob, sources []source) error {
	status, err := local.job.Status(s.ctx)
	if err != nil {
		return err
	}
	warnAbout("the spec", status.Warnings)
	filter, err := local.filter(c.Rows)
	if err != nil {
		return err
	}
	if _, err := local.job.Results(filter).Page(s.ctx, "", 1); err != nil { // A mistake should show before the files are read.
		return err
	}
	u := upload{to: local, skipInvalid: c.SkipInvalid, limits: batchLimits{events: defaultBatchEvents, bytes: defaultBatchBytes}}
	if c.Batch != nil {
		u.limits.events = *c.Batch
	}
	if err := u.send(s.ctx, sources); err != nil {
		return err
	}
	lastStart, err := c.lastStart(local, filter)
	if err != nil {
		return err
	}
	if err := c.finish(s.ctx, local, lastStart); err != nil {
		return err
	}
	if filter.To == nil && lastStart != instant.Never && (filter.From == nil || filter.From.UnixMilli() <= lastStart) {
		filter.To = new(time.UnixMilli(lastStart + 1))
	}
	if c.Changelog {
		err = printAll(s.format, changeLayout(local.parsed), local.changes(s.ctx, lastStart))
	} else {
		err = printRows(s.format, local.parsed, local.rows(s.ctx, filter))
	}
	if err != nil && !errors.Is(err, errOutputClosed) {
		return err
	}
	return u.refused()
}

// lastStart returns the time by which the rows start that the run is about. Carried rows would go on for ever, so
// they end with the last event's window, or at --to. Without carry it is instant.Never.
func (c *runCommand) lastStart(local localJob, filter errata.Filter) (int64, error) {
	if local.parsed.Window.Carry == 0 {
		return instant.Never, nil
	}
	highest, err := bridge.Get(local.job).Highest()
	if filter.To != nil {
		highest = max(highest, filter.To.UnixMilli()-1)
	}
	if highest == instant.None {
		return instant.Never, err
	}
	return highest, err
}

// endOf returns a watermark that makes the rows final which start by a time.
func endOf(job *spec.Spec, lastStart int64) int64 {
	if lastStart == instant.Never {
		return instant.Max
	}
	end := window.NewBounds(job).LastEnd(lastStart) + job.Lateness
	if job.Join != nil {
		end += job.Join.After
	}
	return min(end, instant.Max)
}

// finish moves the watermark past the rows that start by a time. With --keep-open it moves it only to where one
// batch of all the files would have left it.
func (c *runCommand) finish(ctx context.Context, local localJob, lastStart int64) error {
	if !c.KeepOpen {
		_, err := local.job.AdvanceWatermark(ctx, time.UnixMilli(endOf(local.parsed, lastStart)), errata.WriteOptions{})
		return err
	}
	if c.Batch != nil { // The spec's own delay has applied all along.
		return nil
	}
	status, err := local.job.Status(ctx)
	if err != nil {
		return err
	}
	for i, input := range status.Inputs {
		rule := local.parsed.Inputs[i].Watermark
		if rule == nil || input.Watermark == nil {
			continue
		}
		deferred := input.Watermark.UnixMilli()
		to := deferred + deferringDelay - rule.Delay
		if to < max(instant.Min, deferred) {
			continue
		}
		if _, err := local.job.AdvanceWatermark(ctx, time.UnixMilli(to), errata.WriteOptions{Input: input.Name}); err != nil {
			return err
		}
	}
	return nil
}
