package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/errata-stream/errata/client"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/zone"
)

const (
	localJob = "run"
	// heldDelay stands in for a watermark's delay. That holds the watermark back and keeps its guards.
	heldDelay = 365_000 * instant.Day
)

type runCommand struct {
	Spec        string   `arg:"" help:"A file in JSON or YAML, - for standard input, or the spec itself in braces."`
	Files       []string `arg:"" name:"file" help:"Files of events, as for send, or - for standard input. INPUT=FILE names the input."`
	Input       string   `placeholder:"NAME" help:"The input of the files that name none."`
	Changelog   bool     `help:"Print the changes to the rows, instead of the rows."`
	Batch       *int     `placeholder:"N" help:"Replay as a stream: commit every N events, and let the spec's watermark move each time."`
	KeepOpen    bool     `help:"Do not make all rows final at the end."`
	SkipInvalid bool     `help:"Refuse invalid lines one by one, and go on."`
	Zoneinfo    string   `env:"ERRATA_ZONEINFO" placeholder:"FOLDER" help:"Time zone rules, such as /usr/share/zoneinfo, to use if they are newer than the built-in ones."`
}

func (*runCommand) Help() string {
	return `The files count as arriving at once: the watermark waits for their end, so no line is late and no batch size shows in the rows. With --batch, lines can be late, as on a server. The spec's sinks, retention and idle are left out.

  errata run hourly.yaml flights.ndjson.gz --format csv
  errata run join.yaml orders=orders.csv payments=payments.ndjson
  errata run spec.json events.ndjson --changelog --batch 1`
}

func (c *runCommand) Validate() error {
	if c.Batch != nil && *c.Batch < 1 {
		return errors.New("--batch must be at least 1")
	}
	return nil
}

func (c *runCommand) sources(job *spec.Spec) (sources []source, err error) {
	paths := []string{c.Spec}
	for _, file := range c.Files {
		s := source{c.Input, file}
		if input, path, ok := strings.Cut(file, "="); ok && job.Named() && slices.Contains(job.InputNames(), input) {
			s = source{input, path}
		}
		if _, refusal := job.FindInput(s.input); refusal != nil {
			return nil, fmt.Errorf("%s: write INPUT=FILE, or use --input: %w", file, refusal)
		} else if _, refusal := job.WritableInput(s.input); refusal != nil {
			return nil, fmt.Errorf("%s: %w", file, refusal)
		}
		sources, paths = append(sources, s), append(paths, s.path)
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
	sources, err := c.sources(job)
	if err != nil {
		return usageError{err}
	}
	return withLocalServer(s.ctx, zones, func(local *client.Client) error {
		s.client = local
		created, err := local.CreateJob(s.ctx, localJob, localSpec(text, c.Batch == nil))
		if err != nil {
			return err
		}
		warnAbout("the spec", created.Warnings)
		u := upload{session: s, job: localJob, skipInvalid: c.SkipInvalid, limits: batchLimits{events: defaultBatchEvents, bytes: defaultBatchBytes}}
		if c.Batch != nil {
			u.limits.events = *c.Batch
		}
		if err := u.send(sources); err != nil {
			return err
		} else if err := c.finish(s, job); err != nil {
			return err
		}
		err = c.print(s, job)
		if errors.Is(err, errOutputClosed) {
			err = nil
		}
		return cmp.Or(err, u.refused())
	})
}

// finish moves the watermark to the end of time, or to where one batch of all the files would have left it.
func (c *runCommand) finish(s *session, job *spec.Spec) error {
	if !c.KeepOpen {
		_, err := s.client.AdvanceWatermark(s.ctx, localJob, instant.Format(instant.Max), client.WriteOptions{})
		return err
	} else if c.Batch != nil {
		return nil
	}
	found, err := s.client.Job(s.ctx, localJob)
	if err != nil {
		return err
	}
	var status struct {
		Inputs []struct{ Watermark *client.Time } // in the spec's order
	}
	if err := json.Unmarshal(found.Raw, &status); err != nil {
		return err
	}
	for i, held := range status.Inputs {
		if in := &job.Inputs[i]; in.Watermark != nil && held.Watermark != nil {
			if to := held.Watermark.UnixMilli() + heldDelay - in.Watermark.Delay; to >= max(instant.Min, held.Watermark.UnixMilli()) {
				if _, err := s.client.AdvanceWatermark(s.ctx, localJob, instant.Format(to), client.WriteOptions{Input: in.Name}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (c *runCommand) print(s *session, job *spec.Spec) error {
	if !c.Changelog {
		return printAll(s.format, rowLayout(job), s.client.Results(s.ctx, localJob, client.Filter{}))
	}
	status, err := s.client.Job(s.ctx, localJob)
	if err != nil {
		return err
	}
	return printChanges(s, localJob, job, client.SubscribeOptions{}, status)
}
