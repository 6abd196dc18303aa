package job

import (
	"errors"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/metrics"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
)

var errStopping = fault.New(fault.Unavailable, "the server is stopping: try again once it is back")

// Registry is the jobs of one data folder.
type Registry struct {
	folder  *store.Folder
	log     *slog.Logger
	metrics *metrics.Metrics
	ready   chan struct{}

	// changing is held to create, delete or close jobs. That takes disk time, which
	// lookups do not wait for.
	changing sync.Mutex
	closed   bool

	mu   sync.RWMutex
	jobs map[string]*Job
}

// Open locks a data folder and starts to recover its jobs. Use the registry once it
// is Ready.
func Open(path string, log *slog.Logger, m *metrics.Metrics) (*Registry, error) {
	folder, err := store.OpenFolder(path)
	if err != nil {
		return nil, err
	}
	files, err := folder.List()
	if err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	r := &Registry{folder: folder, log: log, metrics: m, ready: make(chan struct{}), jobs: map[string]*Job{}}
	go func() {
		defer close(r.ready)
		_ = eachInParallel(files, func(file store.File) error {
			// A job that fails to load stays listed, out of service. Each is pinned
			// until it is known which forks still need it.
			r.add(file, 1)
			return nil
		})
		for _, j := range r.List() {
			j.resumeFork(r.find(j.fork.origin.Job))
		}
		for _, j := range r.List() {
			j.pins.Add(-1)
		}
	}()
	return r, nil
}

func eachInParallel[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}

func (r *Registry) add(file store.File, pins int32) {
	j := start(file, r.log, r.metrics, pins)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.jobs[file.Job] = j
}

// Ready is closed once the jobs are recovered.
func (r *Registry) Ready() <-chan struct{} { return r.ready }

func (r *Registry) find(name string) *Job {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.jobs[name]
}

func unknownJob(name string) error {
	return fault.New(fault.UnknownJob, "there is no job %s: GET /v1/jobs lists the jobs, and PUT creates one", fault.Quote(name))
}

// Get returns a job that is in service.
func (r *Registry) Get(name string) (*Job, error) {
	j := r.find(name)
	if j == nil {
		return nil, unknownJob(name)
	} else if err := j.head.Load().err; err != nil {
		return nil, err
	}
	return j, nil
}

// List returns all jobs by name. Of one that is out of service, only Name and Status
// may be called.
func (r *Registry) List() []*Job {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.SortedFunc(maps.Values(r.jobs), func(a, b *Job) int { return strings.Compare(a.Name(), b.Name()) })
}

// Create makes a job, or returns the one of that name if its spec is equal.
func (r *Registry) Create(name string, s *spec.Spec) (j *Job, created bool, err error) {
	return r.create(name, s, nil)
}

// Fork makes a job that replays the source's commits so far, in the background. It
// returns the job of that name if that is a fork of the source with an equal spec.
func (r *Registry) Fork(source *Job, name string, s *spec.Spec) (j *Job, created bool, err error) {
	if err := source.checkNotReplaying(); err != nil {
		return nil, false, err
	}
	source.pins.Add(1)
	defer source.pins.Add(-1)
	return r.create(name, s, source)
}

func (r *Registry) create(name string, s *spec.Spec, source *Job) (j *Job, created bool, err error) {
	if err := spec.CheckName(name); err != nil {
		return nil, false, err
	}
	r.changing.Lock()
	defer r.changing.Unlock()
	if r.closed {
		return nil, false, errStopping
	}
	var origin store.Origin
	if source != nil {
		status, err := source.Status()
		if err != nil {
			return nil, false, err
		}
		origin = store.Origin{Job: source.Name(), Incarnation: source.incarnation, Floor: status.Floor, Through: status.Version}
	}
	if created = r.find(name) == nil; created {
		file, err := r.folder.Create(name, s.Source, origin)
		if err != nil {
			r.log.Error("creating a job failed", "job", name, "error", err)
			return nil, false, storageFault(err)
		}
		r.add(file, 0)
		r.find(name).resumeFork(source)
	}
	if j, err = r.Get(name); err == nil && !j.Spec().Equal(s) {
		return nil, false, fault.New(fault.JobExists,
			"job %s exists with another spec: choose another name, or delete the job and its data first", name)
	} else if err == nil && source != nil && j.fork.origin.Incarnation != source.incarnation {
		return nil, false, fault.New(fault.JobExists, "job %s exists, and is not a fork of %s: choose another name", name, source.Name())
	}
	return j, created, err
}

// Delete stops a job and removes its file.
func (r *Registry) Delete(name string) error {
	r.changing.Lock()
	defer r.changing.Unlock()
	j := r.find(name)
	if r.closed {
		return errStopping
	} else if j == nil {
		return unknownJob(name)
	}
	r.mu.Lock()
	delete(r.jobs, name)
	r.mu.Unlock()
	_ = j.close(unknownJob(name), false) // the file goes anyway
	if err := r.folder.Remove(j.file); err != nil {
		r.add(j.file, 0)
		r.find(name).resumeFork(r.find(j.fork.origin.Job))
		return storageFault(err)
	}
	r.log.Info("job deleted", "job", name)
	return nil
}

// Close takes a last checkpoint of each job, stops it and unlocks the folder.
func (r *Registry) Close() error {
	<-r.ready
	r.changing.Lock()
	defer r.changing.Unlock()
	if r.closed {
		return nil
	}
	r.closed = true
	for _, j := range r.List() {
		if source := r.find(j.fork.origin.Job); source != nil && j.checkNotReplaying() != nil {
			source.pins.Add(1) // the replay goes on after the restart
		}
	}
	err := eachInParallel(r.List(), func(j *Job) error { return j.close(errStopping, true) })
	return errors.Join(err, r.folder.Close())
}
