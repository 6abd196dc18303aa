package job

import (
	"context"
	"math"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/store"
)

// Cluster decides which jobs run on this server, and reaches those that do not. It calls
// the registry's Adopt, Release, Progress and Answer.
type Cluster interface {
	// Join starts the node, which closes ready once it knows the jobs.
	Join(r *Registry, cache *store.Folder, ready chan struct{})
	// URL returns where the other nodes reach this one.
	URL() string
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
	// Ask puts a question to a job, on whichever node it runs.
	Ask(context.Context, Question) (*Answer, error)
	// Held returns the lowest of the versions that other jobs' Progress has given for one.
	Held(name string) uint64
}

// ErrMoved is from a job that has stopped running on this node.
var ErrMoved = fault.New(fault.Unavailable, "the job is moving to another node: try again shortly")

// ErrElsewhere means that the job that was to be made exists as it was asked for, on another node.
var ErrElsewhere = fault.New(fault.Unavailable, "the job exists, on another node: read its status")

func openNode(path string, config Config) (*Registry, error) {
	folder, err := store.OpenCacheFolder(path)
	if err != nil {
		return nil, err
	}
	ready := make(chan struct{})
	r := &Registry{folder: folder, config: config, listed: ready, ready: ready, jobs: map[string]*Job{}}
	config.Cluster.Join(r, folder, ready)
	return r, nil
}

// elsewhere reports whether a job is the cluster's, and does not run here.
func (r *Registry) elsewhere(name string) bool {
	return r.config.Cluster != nil && r.find(name) == nil && r.config.Cluster.Has(name)
}

// sync brings elsewhere up to now, for a name that a request was not routed by.
func (r *Registry) sync(name string) error {
	if r.config.Cluster == nil {
		return nil
	}
	return r.config.Cluster.Sync(name)
}

// Adopt runs a job from a file that has a shared journal. After an error, call Release.
func (r *Registry) Adopt(file store.File) error {
	if old := r.find(file.Job); old != nil { // of the same name, and deleted
		r.Release(old.file, false)
	}
	r.add(file)
	if j := r.find(file.Job); j != nil {
		return j.failure()
	}
	return ErrMoved
}

// Release stops running a job, if it does. In good order, it first takes a checkpoint.
func (r *Registry) Release(file store.File, inOrder bool) {
	r.mu.Lock()
	j := r.jobs[file.Job]
	running := j != nil && j.file.Path == file.Path
	if running {
		delete(r.jobs, file.Job)
	}
	r.mu.Unlock()
	if running {
		_ = j.close(ErrMoved, inOrder) // the file is only a cache
	}
}

// Condition is whether an adopted job can go on with its file.
type Condition uint8

// The conditions.
const (
	Running Condition = iota
	Damaged           // its file must be made anew
	Stopped
)

// Progress returns how far a job has read each job that it reads, and its condition.
func (r *Registry) Progress(file store.File) (map[string]uint64, Condition) {
	j := r.find(file.Job)
	switch {
	case j == nil:
		return nil, Stopped
	case j.damaged.Load():
		return nil, Damaged
	}
	h, progress := j.head.Load(), map[string]uint64{}
	if h.err != nil {
		return nil, Running // it is loaded again by itself
	}
	note := func(source string, version uint64) {
		if had, ok := progress[source]; source != "" && (!ok || version < had) {
			progress[source] = version
		}
	}
	if j.checkNotReplaying() == nil {
		note(j.fork.origin.Job, math.MaxUint64)
	}
	for i, in := range j.Spec().Inputs {
		note(in.From, h.Input(i).Cursor)
	}
	return progress, Running
}

// held returns the version after which some reader still needs the journal.
func (j *Job) held() uint64 {
	if j.config.Cluster == nil {
		return j.holds.lowest()
	}
	return min(j.holds.lowest(), j.config.Cluster.Held(j.Name()))
}

// Confirm returns nil if what is read of the job from now on is not stale: no other node
// had taken it over.
func (j *Job) Confirm() error {
	err := j.file.Confirm()
	if err == nil {
		return nil
	}
	j.unsure.Store(true)
	j.wake()
	return fault.New(fault.Unavailable, "this node cannot make sure that it still owns job %s (%v): try again shortly", j.Name(), err)
}

// Node returns the URL of the node that runs the job, or "" on a single server.
func (j *Job) Node() string {
	if j.config.Cluster == nil {
		return ""
	}
	return j.config.Cluster.URL()
}
