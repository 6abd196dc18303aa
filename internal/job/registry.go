package job

import (
	"errors"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/metrics"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/webhook"
)

var errStopping = fault.New(fault.Unavailable, "the server is stopping: try again once it is back")

// Config is what the jobs of a server share.
type Config struct {
	Log      *slog.Logger
	Metrics  *metrics.Metrics
	Webhooks webhook.Client
	// MaxMemory is the bytes for all jobs' active state, or 0 for no limit.
	MaxMemory int64
	Faults    store.Faults
	Cluster   Cluster // or nil

	active *atomic.Int64 // what counts against MaxMemory
}

// Registry is the jobs of one data folder.
type Registry struct {
	folder *store.Folder
	config Config
	ready  <-chan struct{}

	// changing is held to create, delete or close jobs. That takes disk time, which
	// lookups do not wait for.
	changing sync.Mutex
	closed   bool

	mu   sync.RWMutex
	jobs map[string]*Job
}

// Open locks a data folder and starts to recover its jobs. Use the registry once it
// is Ready.
func Open(path string, config Config) (*Registry, error) {
	config.active = new(atomic.Int64)
	config.Metrics.WatchMemory(config.active.Load, config.MaxMemory)
	config.Metrics.WatchDisk(path)
	if config.Cluster != nil {
		return openNode(path, config)
	}
	folder, err := store.OpenFolder(path, config.Faults)
	if err != nil {
		return nil, err
	}
	files, err := folder.List()
	if err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	ready := make(chan struct{})
	r := &Registry{folder: folder, config: config, ready: ready, jobs: map[string]*Job{}}
	go func() {
		defer close(ready)
		r.add(files...)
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

// add starts jobs. One that fails to load stays listed, out of service.
func (r *Registry) add(files ...store.File) {
	started := map[*Job]*hold{}
	_ = eachInParallel(files, func(file store.File) error {
		j, h := start(file, &r.config)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.jobs[file.Job], started[j] = j, h
		return nil
	})
	for j := range started {
		j.resumeFork(r.source(j.fork.origin.Job))
		j.startChains(r.source, isClosed(r.ready))
	}
	for _, h := range started {
		h.release()
	}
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
	if j == nil && r.elsewhere(name) {
		return nil, ErrMoved
	} else if j == nil {
		return nil, unknownJob(name)
	} else if err := j.failure(); err != nil {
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

// Delete stops a job and removes its file.
func (r *Registry) Delete(name string) error {
	r.changing.Lock()
	defer r.changing.Unlock()
	j := r.find(name)
	switch {
	case r.closed:
		return errStopping
	case j == nil && !r.elsewhere(name):
		return unknownJob(name)
	}
	if err := r.checkUnread(name); err != nil {
		return err
	} else if r.config.Cluster != nil {
		return r.config.Cluster.Unregister(name)
	}
	return r.remove(j)
}

func (r *Registry) remove(j *Job) error {
	name := j.Name()
	r.mu.Lock()
	delete(r.jobs, name)
	r.mu.Unlock()
	_ = j.close(unknownJob(name), false) // the file goes anyway
	if err := r.folder.Remove(j.file); err != nil {
		r.add(j.file)
		return storageFault(err)
	}
	r.config.Log.Info("job deleted", "job", name)
	return nil
}

// Close takes a last checkpoint of each job, stops it and unlocks the folder.
func (r *Registry) Close() error {
	if r.config.Cluster != nil {
		r.config.Cluster.Leave()
	} else {
		<-r.ready
	}
	r.changing.Lock()
	defer r.changing.Unlock()
	if r.closed {
		return nil
	}
	r.closed = true
	for _, j := range r.List() {
		// Forks and chains go on after the restart.
		if source := r.find(j.fork.origin.Job); source != nil && j.checkNotReplaying() != nil {
			source.holds.add()
		}
		for i := 0; j.Spec() != nil && i < len(j.Spec().Inputs); i++ {
			if upstream := r.find(j.Spec().Inputs[i].From); upstream != nil {
				upstream.holds.add().version.Store(j.head.Load().Input(i).Cursor)
			}
		}
		j.stopTasks()
	}
	err := eachInParallel(r.List(), func(j *Job) error { return j.close(errStopping, true) })
	return errors.Join(err, r.folder.Close())
}
