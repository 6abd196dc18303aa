package errata

import (
	"context"
	"encoding/json"
	"io"

	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/narrow"
	"github.com/errata-stream/errata/internal/read"
)

// Job is one job of a [DB]. It stands for that job and not for its name: once the job is
// deleted its methods fail, even if another job takes the name. It needs no closing.
type Job struct {
	db  *DB
	job *job.Job
	// scope is what the job's reads show. It is all of the job, unless a server has looked that up for a token with a key.
	scope narrow.Scope

	jobSlot
}

func newJob(db *DB, running *job.Job) *Job {
	j := &Job{db: db, job: running}
	bridge.Set[bridge.Job[Filter]](&j.jobSlot, serverJob{j})
	return j
}

// Name returns the job's name.
func (j *Job) Name() string { return j.job.Name() }

// Status returns the job's spec, and how it stands at its latest version.
func (j *Job) Status(ctx context.Context) (*Status, error) {
	return call(ctx, j.db, func() (*Status, error) {
		status, err := j.job.FreshStatus(ctx)
		if err != nil {
			return nil, err
		}
		return newStatus(j.job, &status), nil
	})
}

// Patch changes the job's spec by a JSON merge patch (RFC 7396), which is a [json.RawMessage]
// or a [Spec] that has only what is to change. It refuses to change a setting that rows depend
// on. [Job.Migrate] is for those.
//
// To set Restate in a job that has final rows takes a migration, which Patch starts and waits a while for.
// [Job.WaitForTask] waits for the rest.
func (j *Job) Patch(ctx context.Context, patch json.Marshaler) error {
	return j.db.do(ctx, func() error {
		text, _, err := readDocument(patch, fault.InvalidSpec, "patch")
		if err != nil {
			return err
		}
		return j.job.Patch(text)
	})
}

// ForkStart says what a fork is made of.
type ForkStart string

// The starts of a fork.
const (
	// FromHistory replays the source's writes, each of which the fork judges anew.
	FromHistory ForkStart = "history"
	// FromCurrent copies the source, and migrates the copy. See [Job.Migrate].
	FromCurrent ForkStart = "current"
)

// ForkOptions adjusts [Job.Fork]. The zero value is ready to use.
type ForkOptions struct {
	// Spec is a whole one, as for [DB.CreateJob]. By default it is the source's without its sinks.
	Spec json.Marshaler
	// Start is by default FromHistory, or FromCurrent if the source has been migrated or has levels and expired events.
	Start ForkStart
}

// Fork creates a job of this one's writes so far, under another spec. If the name is that of such a fork
// already, Fork returns it, and created is false.
//
// A replay runs in the background, and the fork takes writes once it has ended. See [Job.WaitForReplay].
// A fork [FromCurrent] is complete when the call returns.
func (j *Job) Fork(ctx context.Context, name string, options ForkOptions) (_ *Job, created bool, _ error) {
	made, err := call(ctx, j.db, func() (fork *job.Job, err error) {
		spec := options.Spec
		if isAbsent(spec) {
			spec = bridge.Text(j.job.Spec().WithoutSinks())
		}
		parsed, err := j.db.parseSpec(ctx, spec)
		if err != nil {
			return nil, err
		}
		fork, created, err = j.db.jobs.Fork(ctx, j.job, name, parsed, job.ForkStart(options.Start))
		return fork, err
	})
	if err != nil {
		return nil, created, err
	}
	return newJob(j.db, made), created, nil
}

// WaitForReplay waits until a fork's replay has ended. If the replay stopped short, it returns
// the reason. For a job that is no fork it returns at once.
func (j *Job) WaitForReplay(ctx context.Context) error {
	return j.db.do(ctx, func() error {
		select {
		case <-j.job.Replayed():
		case <-ctx.Done():
			return ctx.Err()
		}
		status, err := j.job.Status()
		if err != nil || status.Fork == nil || status.Fork.Done {
			return err
		}
		if status.Fork.Err != nil {
			return status.Fork.Err
		}
		return fault.New(fault.Unavailable, "job %s was stopped before its replay had ended", j.Name())
	})
}

// Checkpoint stores the job's state, and returns its version. That only makes the next [Open]
// quicker, and jobs take checkpoints by themselves.
func (j *Job) Checkpoint(ctx context.Context) (version uint64, _ error) {
	return call(ctx, j.db, j.job.Checkpoint)
}

// ExportOptions adjusts [Job.Export]. The zero value is ready to use.
type ExportOptions struct {
	// WithoutStamps leaves out each commit's [Stamp], so that the same writes give the same bytes.
	WithoutStamps bool
	// WithSinks keeps the job's sinks, with their secrets and the places that they have reached.
	WithSinks bool
}

// Export writes the whole job for [DB.Import]. Writes to the job go on
// meanwhile. After an error w may hold a part of the export, which Import refuses.
func (j *Job) Export(ctx context.Context, w io.Writer, options ExportOptions) error {
	export := read.ExportOptions{WithoutStamps: options.WithoutStamps}
	if options.WithSinks {
		export.SinkCursors = j.job.SinkCursors()
	}
	if told, ok := w.(bridge.ExportWriter); ok {
		export.Begin = told.BeginExport
	}
	return j.db.do(ctx, func() error { return j.job.Reader().Export(ctx, contextWriter{ctx, w}, export) })
}

// contextWriter is a writer that fails once its context has ended.
type contextWriter struct {
	ctx context.Context
	to  io.Writer
}

func (w contextWriter) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.to.Write(p)
}
