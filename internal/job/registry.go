package job

import (
	"cmp"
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
	"github.com/errata-stream/errata/internal/spec"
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

// addNew starts a job that has just been made, or else unmakes it.
func (r *Registry) addNew(file store.File, s *spec.Spec, origin store.Origin) error {
	if r.config.Cluster != nil {
		return r.config.Cluster.Register(file, upstreamsOf(s), origin.Job)
	}
	r.add(file)
	j := r.find(file.Job)
	err := j.failure()
	if err == nil {
		return nil
	}
	_ = r.remove(j) // then it stays listed, and says why
	return fault.New(fault.Unavailable, "the job was not made, since it did not start: %v", err)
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
		return nil, errMoved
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
	if _, err := matchInputs(source.Spec(), s); err != nil {
		return nil, false, err
	}
	defer source.holds.add().release()
	defer r.holdUpstreams(source)()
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
	if source != nil && r.elsewhere(name) {
		return nil, false, fault.New(fault.JobExists, "job %s exists, on another node: read its status, or choose another name", name)
	} else if created = r.find(name) == nil && !r.elsewhere(name); created {
		if err := cmp.Or(r.checkUpstreams(name, s), checkSinks(r.config.Webhooks, s, nil)); err != nil {
			return nil, false, err
		}
		file, err := r.folder.Create(name, s.Source, origin)
		if err != nil {
			r.config.Log.Error("creating a job failed", "job", name, "error", err)
			return nil, false, storageFault(err)
		}
		if err := r.addNew(file, s, origin); err != nil {
			return nil, false, err
		}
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
