package main

import (
	"encoding/json"
	"strings"

	"github.com/errata-stream/errata/client"
	"github.com/errata-stream/errata/internal/fault"
)

type patchCommand struct {
	Job   string `arg:"" help:"The job's name."`
	Patch string `arg:"" help:"A merge patch of the spec: a file in JSON or YAML, - for standard input, or the patch itself in braces."`
}

func (*patchCommand) Help() string { return `  errata patch usage '{retention: 90d, restate: true}'` }

func (c *patchCommand) Run(s *session) error {
	patch, err := readDocument(s.ctx, c.Patch)
	if err != nil {
		return err
	}
	job, err := patchJob(s, c.Job, patch)
	if err != nil {
		return err
	}
	return printJob(s.format, job)
}

// patchJob patches a job, and waits for any task that the patch has started.
func patchJob(s *session, name string, patch json.RawMessage) (*client.Job, error) {
	job, err := s.client.PatchJob(s.ctx, name, patch)
	if err != nil || job.Task == nil || job.Task.State != client.TaskRunning {
		return job, err
	}
	return awaitTask(s, name)
}

type forkCommand struct {
	Job   string `arg:"" help:"The job to fork."`
	Name  string `arg:"" help:"The new job's name."`
	Spec  string `arg:"" optional:"" help:"A whole spec, as for jobs create. By default the job's own, less its sinks."`
	Start string `enum:",history,current" default:"" placeholder:"FROM" help:"history replays each write. current starts from the current events, of which none is late."`
	Wait  bool   `negatable:"" default:"true" help:"Wait until the replay has ended."`
}

func (c *forkCommand) Run(s *session) (err error) {
	fork := client.Fork{Name: c.Name, Start: c.Start}
	if c.Spec != "" {
		fork.Spec, err = readDocument(s.ctx, c.Spec)
	}
	if err != nil {
		return err
	}
	job, err := s.client.Fork(s.ctx, c.Job, fork)
	if err == nil && c.Wait {
		job, err = withWorkBar(c.Name, func(progress func(done, total uint64)) (*client.Job, error) {
			return s.client.WaitForReplay(s.ctx, c.Name, func(f client.ForkStatus) { progress(f.Replayed, f.Total) })
		})
	}
	if err != nil {
		return err
	}
	return printJob(s.format, job)
}

// taskFlags are the flags of a command that starts a task.
type taskFlags struct {
	Reason string `placeholder:"TEXT" help:"Why, to be kept with the commit."`
	DryRun bool   `help:"Change nothing, and show what would change."`
	Wait   bool   `negatable:"" default:"true" help:"Wait until the task has ended. An interrupt ends only the waiting."`
}

// finish prints the task of a job that has just started it, or passes the error of that on.
func (f *taskFlags) finish(s *session, job *client.Job, err error) error {
	if err == nil && f.Wait {
		job, err = awaitTask(s, job.Name)
	}
	if err != nil {
		return err
	}
	return printOne(s.format, taskLayout, job.Task)
}

var taskLayout = layout[*client.Task]{
	[]string{"kind", "state", "done", "total", "detail"},
	func(t *client.Task) []string { return texts(t.Kind, t.State, t.Done, t.Total, t.Detail) },
}

func awaitTask(s *session, job string) (*client.Job, error) {
	return withWorkBar(job, func(progress func(done, total uint64)) (*client.Job, error) {
		return s.client.WaitForTask(s.ctx, job, func(t client.Task) { progress(t.Done, t.Total) })
	})
}

type migrateCommand struct {
	Job  string    `arg:"" help:"The job's name."`
	Spec string    `arg:"" help:"A whole spec, as for jobs create. If it has no sinks, the job keeps its own."`
	Task taskFlags `embed:""`
}

var previewLayout = layout[*client.MigrationPreview]{
	[]string{"inserted", "updated", "deleted", "unchanged", "differences"},
	func(p *client.MigrationPreview) []string {
		return texts(p.Rows.Inserted, p.Rows.Updated, p.Rows.Deleted, p.Rows.Unchanged, strings.Join(p.Differences, " "))
	},
}

func (c *migrateCommand) Run(s *session) error {
	spec, err := readDocument(s.ctx, c.Spec)
	if err != nil {
		return err
	}
	if !c.Task.DryRun {
		job, err := s.client.Migrate(s.ctx, c.Job, spec, client.TaskOptions{Reason: c.Task.Reason})
		return c.Task.finish(s, job, err)
	}
	preview, err := s.client.PreviewMigration(s.ctx, c.Job, spec)
	if err != nil {
		return err
	}
	return printOne(s.format, previewLayout, preview)
}

type eraseCommand struct {
	Job   string    `arg:"" help:"The job's name."`
	Key   []string  `sep:"none" placeholder:"PART" help:"The events of this key. Repeat it for each part."`
	IDs   []string  `name:"id" sep:"none" placeholder:"ID" help:"The event with this ID. Repeat it for more."`
	Where string    `placeholder:"EXPRESSION" help:"The events for which this is true."`
	Task  taskFlags `embed:""`
}

func (*eraseCommand) Help() string {
	return `It needs --reason, and cannot be undone. An event must meet all of --key, --id and --where that are given.

  errata erase usage --key c7 --reason "request 4411"`
}

// erasurePreview is how many events an erasure would remove.
type erasurePreview struct {
	Events uint64 `json:"events"`
}

func (c *eraseCommand) Run(s *session) error {
	erasure := client.Erasure{Key: c.Key, IDs: c.IDs, Where: c.Where}
	if !c.Task.DryRun {
		job, err := s.client.Erase(s.ctx, c.Job, erasure, client.TaskOptions{Reason: c.Task.Reason})
		return c.Task.finish(s, job, err)
	}
	events, err := s.client.PreviewErasure(s.ctx, c.Job, erasure)
	if err != nil {
		return err
	}
	cells := func(p erasurePreview) []string { return texts(p.Events) }
	return printOne(s.format, layout[erasurePreview]{[]string{"events"}, cells}, erasurePreview{events})
}

type taskCommand struct {
	Job    string `arg:"" help:"The job's name."`
	Wait   bool   `xor:"action" help:"Wait until the task has ended."`
	Cancel bool   `xor:"action" help:"Cancel the task."`
}

func (c *taskCommand) Run(s *session) error {
	var job *client.Job
	var err error
	switch {
	case c.Cancel:
		job, err = s.client.CancelTask(s.ctx, c.Job)
	case c.Wait:
		job, err = awaitTask(s, c.Job)
	default:
		job, err = s.client.Job(s.ctx, c.Job)
	}
	if err != nil {
		return err
	}
	if job.Narrowed {
		return fault.New(fault.Forbidden, "a token with a key does not see the tasks of job %s", c.Job)
	}
	if job.Task == nil {
		return fault.New(fault.NotFound, "job %s has had no task", c.Job)
	}
	return printOne(s.format, taskLayout, job.Task)
}
