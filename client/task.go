package client

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/errata-stream/errata/client/internal/gen"
)

// TaskState says whether a task has ended, and how.
type TaskState string

// The states of a task. One that has failed or was cancelled has changed nothing.
const (
	TaskRunning TaskState = "running"
	TaskDone    TaskState = "done"
	TaskFailed  TaskState = "failed"
)

// Task is how a migration or an erasure stands.
type Task struct {
	// Kind is "migrate" or "erase".
	Kind  string    `json:"kind"`
	State TaskState `json:"state"`
	// Done and Total measure the work. Total grows while writes come.
	Done  uint64 `json:"done"`
	Total uint64 `json:"total"`
	// Detail says what the task has done, what it waits for or why it has failed.
	Detail string `json:"detail"`
}

// TaskError is a task that has failed.
type TaskError struct{ Task }

// Error returns the task's detail.
func (e *TaskError) Error() string { return "the task (" + e.Kind + ") failed: " + e.Detail }

// TaskOptions adjusts the start of a task.
type TaskOptions struct {
	// Reason says why. It is kept in the [Stamp] of the task's commit, and an erasure needs it.
	Reason string
}

// MigrationRecord is the commit of a migration.
type MigrationRecord struct {
	Version uint64 `json:"version"`
	Stamp
	// EarlierSpec is the spec of the versions before it.
	EarlierSpec json.RawMessage `json:"earlier_spec"`
}

// ErasureRecord is all that remains of an erasure.
type ErasureRecord struct {
	Version uint64 `json:"version"`
	Stamp
	// Events counts the events that it removed.
	Events uint64 `json:"events"`
}

// Migrate starts a task that gives a job another spec, and computes all its rows again. If the spec has no sinks,
// the job keeps its own. See [Client.WaitForTask].
func (c *Client) Migrate(ctx context.Context, job string, spec json.RawMessage, options TaskOptions) (*Job, error) {
	return c.startTask(ctx, job, c.migration(job, spec, &gen.MigrateJobParams{Reason: optional(options.Reason)}))
}

func (c *Client) migration(job string, spec json.RawMessage, params *gen.MigrateJobParams) request {
	body := slices.Concat([]byte(`{"spec":`), spec, []byte(`}`))
	return func(ctx context.Context) (*http.Response, error) {
		return c.api.MigrateJobWithBody(ctx, job, params, jsonType, bytes.NewReader(body))
	}
}

// MigrationPreview is what a migration would do.
type MigrationPreview struct {
	// Differences lists the dotted paths of the settings that would change.
	Differences []string `json:"differences"`
	// Version is the one whose rows were compared.
	Version uint64        `json:"version"`
	Rows    RowDifference `json:"rows"`
	// Changes has the first 100 changes.
	Changes []Change `json:"changes"`
}

// RowDifference counts rows by what would become of them.
type RowDifference struct {
	Inserted  uint64 `json:"inserted"`
	Updated   uint64 `json:"updated"`
	Deleted   uint64 `json:"deleted"`
	Unchanged uint64 `json:"unchanged"`
}

// PreviewMigration does the work of [Client.Migrate] and changes nothing. Only the context limits how long it takes.
func (c *Client) PreviewMigration(ctx context.Context, job string, spec json.RawMessage) (*MigrationPreview, error) {
	return decode[MigrationPreview](c.fetchPatiently(ctx, c.migration(job, spec, &gen.MigrateJobParams{DryRun: new(true)})))
}

// Erasure selects events to erase. It needs at least one field, and an event must meet all that it has.
type Erasure struct {
	// Key is the first parts of the inputs' key.
	Key   []string `json:"key,omitempty"`
	IDs   []string `json:"ids,omitempty"`
	Where string   `json:"where,omitempty"`
}

// Erase starts a task that removes events from all rows and all history, here and in the jobs that read this
// one. It cannot be undone. See [Client.WaitForTask].
func (c *Client) Erase(ctx context.Context, job string, erasure Erasure, options TaskOptions) (*Job, error) {
	return c.startTask(ctx, job, c.erasure(job, erasure, &gen.EraseEventsParams{Reason: optional(options.Reason)}))
}

func (c *Client) erasure(job string, erasure Erasure, params *gen.EraseEventsParams) request {
	body, _ := json.Marshal(erasure) // Plain data always encodes.
	return func(ctx context.Context) (*http.Response, error) {
		return c.api.EraseEventsWithBody(ctx, job, params, jsonType, bytes.NewReader(body))
	}
}

// PreviewErasure returns how many events [Client.Erase] would remove. Only the context limits how long it takes.
func (c *Client) PreviewErasure(ctx context.Context, job string, erasure Erasure) (events uint64, _ error) {
	preview, err := decode[gen.ErasurePreview](c.fetchPatiently(ctx, c.erasure(job, erasure, &gen.EraseEventsParams{DryRun: new(true)})))
	if err != nil {
		return 0, err
	}
	return preview.Events, nil
}

// startTask sends the request for a task. A task that a retry finds running may be that of an earlier attempt or
// someone else's. So it then waits, and starts its own, since either kind of task can be done twice.
func (c *Client) startTask(ctx context.Context, job string, send request) (*Job, error) {
	attempts := 0
	for {
		started, err := decodeJob(c.fetch(ctx, func(ctx context.Context) (*http.Response, error) {
			attempts++
			return send(ctx)
		}))
		if attempts == 1 || CodeOf(err) != CodeTaskRunning {
			return started, err
		}
		if _, err := c.poll(ctx, job, hasNoTaskRunning); err != nil {
			return nil, err
		}
	}
}

func hasNoTaskRunning(job *Job) bool { return job.Task == nil || job.Task.State != TaskRunning }

// WaitForTask returns a job once its last task has ended, and a [*TaskError] too if that has failed. progress, unless
// it is nil, is shown how the task stands meanwhile.
func (c *Client) WaitForTask(ctx context.Context, name string, progress func(Task)) (*Job, error) {
	job, err := c.poll(ctx, name, func(job *Job) bool {
		if job.Task != nil && progress != nil {
			progress(*job.Task)
		}
		return hasNoTaskRunning(job)
	})
	if err == nil && job.Task != nil && job.Task.State == TaskFailed {
		err = &TaskError{*job.Task}
	}
	return job, err
}

// CancelTask ends the task that is running, and returns the job. With none, the error has [CodeNotFound].
func (c *Client) CancelTask(ctx context.Context, job string) (*Job, error) {
	return decodeJob(c.fetch(ctx, func(ctx context.Context) (*http.Response, error) { return c.api.CancelTask(ctx, job) }))
}

// poll reads a job until it passes a test, less often as time goes on.
func (c *Client) poll(ctx context.Context, name string, passes func(*Job) bool) (*Job, error) {
	const firstPause, maxPause = 10 * time.Millisecond, 500 * time.Millisecond
	for pause := firstPause; ; pause = min(2*pause, maxPause) {
		job, err := c.Job(ctx, name)
		if err != nil || passes(job) {
			return job, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
