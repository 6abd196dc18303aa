package main

import (
	"github.com/errata-stream/errata/client"
	"github.com/errata-stream/errata/internal/spec"
)

// writeFlags are the flags of a single write.
type writeFlags struct {
	Input          string `placeholder:"NAME" help:"One of the job's inputs."`
	IdempotencyKey string `placeholder:"KEY" help:"Name this write, so that a repeat of the command gets the first receipt."`
	DryRun         bool   `help:"Commit nothing, and show the changes that the write would make."`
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
	return printReceipt(s, c.Job, receipt, err)
}

type watermarkCommand struct {
	Job   string     `arg:"" help:"The job's name."`
	Time  string     `arg:"" help:"A time, written as the job's events' times are. Rows that it makes final change again only if they are restated."`
	Write writeFlags `embed:""`
}

func (c *watermarkCommand) Run(s *session) error {
	receipt, err := s.client.AdvanceWatermark(s.ctx, c.Job, c.Time, client.WriteOptions(c.Write))
	return printReceipt(s, c.Job, receipt, err)
}

// printReceipt prints the receipt of a write to a job, or passes the write's error on.
func printReceipt(s *session, job string, receipt *client.Receipt, err error) error {
	if err != nil {
		return err
	}
	warnAbout(job, receipt.Warnings)
	if err := printOne(s.format, receiptLayout, receipt); err != nil || len(receipt.Changes) == 0 || s.format != formatTable {
		return err
	}
	parsed, err := s.spec(job)
	if err != nil {
		return err
	}
	return printChangeTable(parsed, receipt.Changes)
}

// printChangeTable prints changes as a further table.
func printChangeTable(job *spec.Spec, changes []client.Change) error {
	if err := printLine(""); err != nil {
		return err
	}
	return printSlice(formatTable, changeLayout(job), changes)
}

type transactCommand struct {
	Job         string     `arg:"" help:"The job's name."`
	Transaction string     `arg:"" help:"A file in JSON or YAML, - for standard input, or the transaction itself in braces."`
	Write       writeFlags `embed:""`
}

func (*transactCommand) Help() string {
	return `  errata transact visits '{changes: [{op: retract, id: a}, {op: put, event: {id: b, time: 5}}], if_version: 7}'`
}

func (c *transactCommand) Run(s *session) error {
	transaction, err := readDocument(s.ctx, c.Transaction)
	if err != nil {
		return err
	}
	receipt, err := s.client.Transact(s.ctx, c.Job, transaction, client.WriteOptions(c.Write))
	return printReceipt(s, c.Job, receipt, err)
}

type amendCommand struct {
	Job       string            `arg:"" help:"The job's name."`
	Key       []string          `sep:"none" placeholder:"PART" help:"Only this key. Repeat it for each part."`
	From      string            `placeholder:"TIME" help:"Only events from this time."`
	To        string            `placeholder:"TIME" help:"Only events before this time."`
	Where     string            `placeholder:"EXPRESSION" help:"Only events for which this is true."`
	Set       map[string]string `mapsep:"none" xor:"change" required:"" placeholder:"FIELD=EXPRESSION" help:"A field's new value. Repeat it for more fields."`
	Retract   bool              `xor:"change" required:"" help:"Withdraw the events."`
	IfVersion *uint64           `placeholder:"VERSION" help:"Only if the job is at this version."`
	Write     writeFlags        `embed:""`
}

func (*amendCommand) Help() string {
	return `  errata amend usage --key c7 --where "sdk == '2.1'" --set 'tokens=tokens / 2' --dry-run`
}

func (c *amendCommand) Run(s *session) error {
	amendment := client.Amendment{Key: c.Key, From: c.From, To: c.To, Where: c.Where, Set: c.Set, Retract: c.Retract, IfVersion: c.IfVersion}
	receipt, err := s.client.Amend(s.ctx, c.Job, amendment, client.WriteOptions(c.Write))
	return printReceipt(s, c.Job, receipt, err)
}
