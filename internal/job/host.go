package job

import (
	"context"
	"math"

	"github.com/errata-stream/errata/internal/auth"
	"github.com/errata-stream/errata/internal/connect/upstream"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/writer"
)

// Cluster decides which jobs run on this server, and reaches those that do not.
type Cluster interface {
	// Join starts the node, which runs its jobs on the host. It closes ready once it knows the jobs.
	Join(host *Host, cache *store.Folder, ready chan struct{})
	// URL returns where the other nodes reach this one.
	URL() string
	// TokenStore returns where the cluster keeps its issued tokens. It is called once.
	TokenStore() auth.Store
	// Leave releases every job.
	Leave()
	// Register makes a new job's file the cluster's, and has it adopted here.
	Register(file store.File, upstreams []string, origin string) error
	// Unregister deletes a job, wherever it runs.
	Unregister(name string) error
	// Sync brings what this node knows of a name up to now.
	Sync(name string) error
	// Has reports whether a job exists, as far as this node knows.
	Has(name string) bool
	// Upstreams returns the jobs that each job has an input from, as of now.
	Upstreams() (map[string][]string, error)
	// Origins returns the job that each job is a fork of, or "", as far as this node knows.
	Origins() map[string]string
	// Ask puts a question to a job, on whichever node it runs.
	Ask(context.Context, upstream.Question) (*upstream.Answer, error)
	// PinnedVersion returns the lowest of the versions that other jobs' Progress has given for one.
	PinnedVersion(name string) uint64
}

// ErrMoved is from a job that has stopped running on this node.
var ErrMoved = fault.New(fault.Unavailable, "the job is moving to another node: try again shortly")

// ErrElsewhere means that the job that was to be made exists as it was asked for, on another node.
var ErrElsewhere = fault.New(fault.Unavailable, "the job exists, on another node: read its status")

// Host runs the jobs that a Cluster gives this node.
type Host struct{ jobs *directory }

// Adopt runs a job from a file that has a commit log. After an error, call Release.
func (h *Host) Adopt(file store.File) error {
	if deleted := h.jobs.find(file.Job); deleted != nil { // An earlier job had the same name.
		h.jobs.remove(deleted, ErrMoved, false)
	}
	return h.jobs.add(file, false).writer.Head().Err
}

// Release stops running a job, if it does. If it is graceful, it first takes a checkpoint.
func (h *Host) Release(file store.File, graceful bool) {
	j := h.jobs.find(file.Job)
	if j != nil && j.writer.File().Path == file.Path {
		h.jobs.remove(j, ErrMoved, graceful)
	}
}

// Answer answers for a job that runs on this node, or gives ErrMoved.
func (h *Host) Answer(ctx context.Context, q upstream.Question) (*upstream.Answer, error) {
	j := h.jobs.find(q.Job)
	if j == nil {
		return nil, ErrMoved
	}
	return j.answer(ctx, q)
}

// Progress returns an adopted job's condition and, if it is in service, how far it has read each
// job that it reads. A fork is listed as a reader of its source only once it needs nothing more.
func (h *Host) Progress(file store.File) (map[string]uint64, writer.Condition) {
	j := h.jobs.find(file.Job)
	if j == nil {
		return nil, writer.Stopped
	}
	head, settings := j.writer.Snapshot()
	if head.Err != nil {
		return nil, head.Condition
	}
	progress := map[string]uint64{}
	note := func(source string, version uint64) {
		lowest, noted := progress[source]
		if source != "" && (!noted || version < lowest) {
			progress[source] = version
		}
	}
	if j.writer.CheckReplayed() == nil {
		note(j.writer.Origin().Job, math.MaxUint64)
	}
	for i, in := range settings.Spec.Inputs {
		note(in.From, head.Input(i).Cursor)
	}
	return progress, head.Condition
}
