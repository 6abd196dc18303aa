package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/errata-stream/errata/client"
)

type jobsCommand struct {
	List   jobsList   `cmd:"" default:"1" help:"List the jobs."`
	Create jobsCreate `cmd:"" help:"Create a job. Repeating it with an equal spec is no error."`
	Show   jobsShow   `cmd:"" help:"Show a job's status and spec."`
	Delete jobsDelete `cmd:"" help:"Delete a job and its data."`
}

// shownJob prints as the server described it.
type shownJob client.Job

func (j shownJob) MarshalJSON() ([]byte, error) { return j.Raw.MarshalJSON() }

var jobLayout = layout[shownJob]{
	[]string{"name", "version", "watermark", "active", "sealed", "refused", "open", "closing", "final", "waiting_for"},
	func(j shownJob) []string {
		if j.Unavailable != "" {
			return []string{0: j.Name, 9: "out of service: " + j.Unavailable}
		}
		return texts(j.Name, j.Version, timeCell(j.Watermark), j.ActiveEvents, j.SealedEvents, j.RefusedEvents,
			j.Rows[client.PhaseOpen], j.Rows[client.PhaseClosing], j.Rows[client.PhaseFinal], j.WaitingFor)
	},
}

func printJob(f format, job *client.Job) error {
	warnAbout(job.Name, job.Warnings)
	return printOne(f, jobLayout, shownJob(*job))
}

type jobsList struct{}

func (jobsList) Run(s *session) error {
	jobs, err := s.client.Jobs(s.ctx)
	if err != nil {
		return err
	}
	shown := make([]shownJob, len(jobs))
	for i, job := range jobs {
		shown[i] = shownJob(job)
		warnAbout(job.Name, job.Warnings)
	}
	return printSlice(s.format, jobLayout, shown)
}

type jobsCreate struct {
	Job  string `arg:"" help:"The job's name."`
	Spec string `arg:"" help:"A file in JSON or YAML, - for standard input, or the spec itself in braces."`
}

func (*jobsCreate) Help() string {
	return `  errata jobs create visits '{input: {key: user}, window: {type: session, gap: 10m}}'`
}

func (c *jobsCreate) Run(s *session) error {
	spec, err := readDocument(s.ctx, c.Spec)
	if err != nil {
		return err
	}
	job, err := s.client.CreateJob(s.ctx, c.Job, spec)
	if err != nil {
		return err
	}
	return printJob(s.format, job)
}

type jobsShow struct {
	Job string `arg:"" help:"The job's name."`
}

func (c *jobsShow) Run(s *session) error {
	job, err := s.client.Job(s.ctx, c.Job)
	if err != nil {
		return err
	}
	if err := printJob(s.format, job); err != nil || s.format != formatTable {
		return err
	}
	if connections := connectionsOf(job); len(connections) > 0 {
		if err := cmp.Or(printLine(""), printSlice(s.format, connectionLayout, connections)); err != nil {
			return err
		}
	}
	var spec bytes.Buffer
	if err := json.Indent(&spec, job.Spec, "", "  "); err != nil {
		return fmt.Errorf("the job's spec: %w", err)
	}
	return printLine("\n" + printable(spec.String(), "\n"))
}

type jobsDelete struct {
	Job string `arg:"" help:"The job's name."`
}

func (c *jobsDelete) Run(s *session) error { return s.client.DeleteJob(s.ctx, c.Job) }
