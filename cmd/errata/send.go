package main

import (
	"errors"
	"slices"
)

const (
	defaultBatchEvents = 10_000
	defaultBatchBytes  = 4 << 20
)

type sendCommand struct {
	Job            string   `arg:"" help:"The job's name."`
	Files          []string `arg:"" optional:"" name:"file" help:"Files of events. With none, or -, standard input."`
	Input          string   `placeholder:"NAME" help:"One of the job's inputs. Needed if it has several."`
	Batch          int      `default:"${batch_events}" help:"The most events in one commit."`
	BatchBytes     int      `default:"${batch_bytes}" help:"A batch ends at this size."`
	SkipInvalid    bool     `help:"Refuse invalid lines one by one, and go on."`
	IdempotencyKey string   `placeholder:"KEY" help:"Name this send, so that the same command can be repeated without applying a batch twice."`
	Reason         string   `placeholder:"TEXT" help:"Why, to be kept with each commit."`
	Restate        bool     `help:"Let the events change final rows. This needs --reason."`
}

func (*sendCommand) Help() string {
	return `A file is NDJSON, a JSON array, JSON objects one after the other, CSV or TSV, each of which may be gzip or zstd, or Parquet.
Each batch is one commit, and is retried under its own idempotency key. An invalid line stops the send before its batch.

  errata send visits views.ndjson.gz
  tail -f views.ndjson | errata send visits`
}

func (c *sendCommand) Validate() error {
	if c.Batch < 1 || c.BatchBytes < 1 {
		return errors.New("--batch and --batch-bytes must be at least 1")
	}
	return readsStdinOnce(c.Files)
}

func readsStdinOnce(paths []string) error {
	if i := slices.Index(paths, "-"); i >= 0 && slices.Contains(paths[i+1:], "-") {
		return errors.New("standard input can be read only once")
	}
	return nil
}

func (c *sendCommand) Run(s *session) error {
	if len(c.Files) == 0 {
		c.Files = []string{"-"}
	}
	var sources []source
	for _, path := range c.Files {
		sources = append(sources, source{c.Input, path})
	}
	if _, err := s.client.Job(s.ctx, c.Job); err != nil { // A wrong name should fail before the wait for a stream.
		return err
	}
	u := upload{
		to: remoteJob{s, c.Job}, limits: batchLimits{events: c.Batch, bytes: c.BatchBytes},
		skipInvalid: c.SkipInvalid, key: c.IdempotencyKey, reason: c.Reason, restate: c.Restate, live: c.IdempotencyKey == "",
	}
	err := u.send(s.ctx, sources)
	if err != nil && u.total.Batches == 0 {
		return err
	}
	printErr := printOne(s.format, totalLayout, u.total)
	if err != nil {
		warn("the first %d batch(es) were committed, through version %d", u.total.Batches, u.total.Version)
		return err
	}
	if err := u.refused(); err != nil {
		return err
	}
	return printErr
}
