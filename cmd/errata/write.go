package main

import "github.com/errata-stream/errata/client"

// writeFlags are the flags of a single write.
type writeFlags struct {
	Input          string `placeholder:"NAME" help:"One of the job's inputs."`
	IdempotencyKey string `placeholder:"KEY" help:"Name this write, so that a repeat of the command gets the first receipt."`
	DryRun         bool   `help:"Commit nothing. In JSON, the receipt has the changes that the write would make."`
	Reason         string `placeholder:"TEXT" help:"Why, to be kept with the commit."`
	Restate        bool   `help:"Let it change final rows. This needs --reason."`
}

type retractCommand struct {
	Job      string     `arg:"" help:"The job's name."`
	IDs      []string   `arg:"" name:"id" help:"The events' IDs. One of several fields is a JSON array of texts."`
	Revision string     `help:"For an input with revisions. Without it, the retraction always wins."`
	Write    writeFlags `embed:""`
}

func (c *retractCommand) Run(s *session) error {
	var events []client.Retraction
	for _, id := range c.IDs {
		events = append(events, client.Retraction{ID: id, Revision: c.Revision})
	}
	receipt, err := s.client.Retract(s.ctx, c.Job, events, client.WriteOptions(c.Write))
	if err != nil {
		return err
	}
	warnAbout(c.Job, receipt.Warnings)
	return printOne(s.format, receiptLayout, receipt)
}

type watermarkCommand struct {
	Job   string     `arg:"" help:"The job's name."`
	Time  string     `arg:"" help:"A time, written as the job's events' times are. Rows that it makes final change again only if they are restated."`
	Write writeFlags `embed:""`
}

func (c *watermarkCommand) Run(s *session) error {
	receipt, err := s.client.AdvanceWatermark(s.ctx, c.Job, c.Time, client.WriteOptions(c.Write))
	if err != nil {
		return err
	}
	warnAbout(c.Job, receipt.Warnings)
	return printOne(s.format, receiptLayout, receipt)
}
