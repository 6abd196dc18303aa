package errata

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/rewrite"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/task"
)

// TaskKind is a kind of long task.
type TaskKind string

// The kinds of task.
const (
	TaskMigrate TaskKind = "migrate"
	TaskErase   TaskKind = "erase"
)

// TaskState says whether a task has ended, and how.
type TaskState string

// The states of a task. One that has failed or was cancelled has changed nothing.
const (
	TaskRunning TaskState = "running"
	TaskDone    TaskState = "done"
	TaskFailed  TaskState = "failed"
)

// Task is how a migration or an erasure stands. A job runs one at a time, in the background, and goes on
// with it when the DB is opened again.
type Task struct {
	Kind  TaskKind
	State TaskState
	// Done and Total measure the work. Total grows while writes come.
	Done, Total uint64
	// Detail says what the task has done, what it waits for or why it has failed.
	Detail string
}

func newTask(s *task.Status) *Task {
	if s == nil {
		return nil
	}
	return &Task{Kind: TaskKind(s.Kind), State: TaskState(s.State), Done: s.Done, Total: s.Total, Detail: s.Detail}
}

// TaskOptions says who starts a task and why, as [WriteOptions] does for a write.
type TaskOptions struct{ By, Reason string }

func (j *Job) startTask(ctx context.Context, request task.Request, options TaskOptions) error {
	if err := cmp.Or(checkStampText("by", options.By), checkStampText("reason", options.Reason)); err != nil {
		return err
	}
	request.By = options.By
	request.Reason = options.Reason
	return j.job.Tasks().Start(ctx, request)
}

// Migrate starts a task that gives the job another spec, which is a whole one as for [DB.CreateJob]. If that
// has no sinks, the job keeps its own. All rows are computed again from each ID's last put, and none is late.
// Writes go on meanwhile.
func (j *Job) Migrate(ctx context.Context, spec json.Marshaler, options TaskOptions) error {
	return j.db.do(ctx, func() error {
		text, _, err := readDocument(spec, fault.InvalidSpec, "spec")
		if err != nil {
			return err
		}
		return j.startTask(ctx, task.Request{Spec: text}, options)
	})
}

// MigrationPreview is what a migration would do.
type MigrationPreview struct {
	// Differences lists the dotted paths of the settings that would change.
	Differences []string
	// Version is the one whose rows were compared. The rest count what would become of rows.
	Version                               uint64
	Inserted, Updated, Deleted, Unchanged uint64
	// Changes has the first 100 changes, in the order of rows.
	Changes []Change
}

// PreviewMigration does the work of [Job.Migrate] and changes nothing. It fails as the task would.
func (j *Job) PreviewMigration(ctx context.Context, spec json.Marshaler) (*MigrationPreview, error) {
	return call(ctx, j.db, func() (*MigrationPreview, error) {
		text, _, err := readDocument(spec, fault.InvalidSpec, "spec")
		if err != nil {
			return nil, err
		}
		p, err := j.job.Tasks().Preview(ctx, text)
		if err != nil {
			return nil, err
		}
		preview := &MigrationPreview{
			Differences: p.Differences, Version: p.Version,
			Inserted: p.Inserted, Updated: p.Updated, Deleted: p.Deleted, Unchanged: p.Unchanged,
		}
		for i := range p.Changes {
			preview.Changes = append(preview.Changes, newChange(0, &p.Changes[i]))
		}
		return preview, nil
	})
}

// Erasure selects events to erase. It needs at least one field, and an event must meet all that it has.
type Erasure struct {
	// Key is the first parts of the inputs' key.
	Key []string
	// IDs are as for [Job.Event].
	IDs []string
	// Where sees an event with its mapped fields.
	Where Expression
}

func (e *Erasure) criteria(s *spec.Spec) (*rewrite.Criteria, error) {
	criteria := &rewrite.Criteria{Key: slices.Clone(e.Key), Where: string(e.Where)}
	for _, id := range e.IDs {
		name, err := eventName(s, id)
		if err != nil {
			return nil, err
		}
		criteria.IDs = append(criteria.IDs, name)
	}
	return criteria, nil
}

// Erase starts a task that removes events from all rows, final ones too, and every version of them from the
// job's storage and from the jobs that read it. It needs a Reason, and cannot be undone.
func (j *Job) Erase(ctx context.Context, erasure Erasure, options TaskOptions) error {
	return j.db.do(ctx, func() error {
		if strings.TrimSpace(options.Reason) == "" {
			return badArgument("reason", "is required: say why events are erased, without naming whose they are")
		}
		criteria, err := erasure.criteria(j.job.Spec())
		if err != nil {
			return err
		}
		return j.startTask(ctx, task.Request{Erase: criteria}, options)
	})
}

// PreviewErasure returns how many events [Job.Erase] would remove, and changes nothing.
func (j *Job) PreviewErasure(ctx context.Context, erasure Erasure) (events uint64, _ error) {
	return call(ctx, j.db, func() (uint64, error) {
		criteria, err := erasure.criteria(j.job.Spec())
		if err != nil {
			return 0, err
		}
		return j.job.Tasks().CountErased(ctx, criteria)
	})
}

// WaitForTask waits until the job's last task has ended. If that has failed, it returns the reason.
// [Job.Status] shows the progress meanwhile.
func (j *Job) WaitForTask(ctx context.Context) error {
	return j.db.do(ctx, func() error { return j.job.Tasks().Wait(ctx) })
}

// CancelTask ends the task that is running, or fails with [CodeNotFound]. If the task has already taken
// effect, it only stops waiting for other jobs, and is done.
func (j *Job) CancelTask(ctx context.Context) error {
	return j.db.do(ctx, func() error { return j.job.Tasks().Cancel(ctx) })
}
