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
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/metrics"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/webhook"
	"github.com/errata-stream/errata/internal/zone"
)

var errStopping = fault.New(fault.Unavailable, "the server is stopping: try again once it is back")

// Config is what the jobs of a server share.
type Config struct {
	Log      *slog.Logger
	Metrics  *metrics.Metrics
	Webhooks webhook.Client
	// MaxMemory is the bytes for all jobs' active state, or 0 for no limit.
	MaxMemory int64
	Zones     *zone.Database // or nil for the embedded rules
	Faults    store.Faults
	Cluster   Cluster // or nil
	// Functions holds the registered aggregates that specs may name. It is nil if there are none.
	Functions *function.Registry

	active  *atomic.Int64 // what counts against MaxMemory
	edition rules.Edition // that jobs take: rules.Current, unless a test makes old data
}

// ParseSpec reads the spec of a new job.
func (c *Config) ParseSpec(text []byte) (*spec.Spec, error) {
	return spec.ParseNew(text, c.edition, c.Zones, c.Functions)
}

// Registry is the jobs of one data folder.
type Registry struct {
	folder *store.Folder
	config Config
	// listed is closed once every job is known, and ready once each has been recovered.
	listed, ready <-chan struct{}

	// open is shared by those that create or delete a job, and Close has it alone. They take
	// disk time, which lookups do not wait for.
	open   sync.RWMutex
	closed bool
	names  nameLocks

	mu   sync.RWMutex
	jobs map[string]*Job
}

// Open locks a data folder and starts to recover its jobs. Use the registry once they
// are Listed.
func Open(path string, config Config) (*Registry, error) {
	config.active = new(atomic.Int64)
	config.Zones = cmp.Or(config.Zones, zone.Embedded())
	config.edition = cmp.Or(config.edition, rules.Current)
	config.Metrics.WatchMemory(config.active.Load, config.MaxMemory)
	config.Metrics.WatchDisk(path)
	config.Metrics.ShowZoneRules(string(config.Zones.Version))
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
	listed, ready := make(chan struct{}), make(chan struct{})
	r := &Registry{folder: folder, config: config, listed: listed, ready: ready, jobs: map[string]*Job{}}
	go func() {
		defer close(ready)
		opened := r.list(files)
		close(listed)
		r.start(opened, false)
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

// openedJob is a job that has yet to be recovered. Its hold keeps retention from trimming
// it before the jobs that read it have holds of their own.
type openedJob struct {
	*Job
	store *store.Store
	hold  *hold
}

// list opens jobs, and makes them known. One that fails to open is listed too, out of service.
func (r *Registry) list(files []store.File) (opened []openedJob) {
	_ = eachInParallel(files, func(file store.File) error {
		j, s := open(file, &r.config)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.jobs[file.Job] = j
		opened = append(opened, openedJob{j, s, j.holds.add()})
		return nil
	})
	return opened
}

// start recovers jobs all at once, so that each is in service as soon as it can be.
func (r *Registry) start(opened []openedJob, created bool) {
	var starting sync.WaitGroup
	for _, j := range opened {
		starting.Go(func() {
			j.start(j.store, func() {
				j.resumeFork(r.source(j.fork.origin.Job))
				j.startChains(r.source, created)
			})
		})
	}
	starting.Wait()
	for _, j := range opened {
		j.hold.release()
	}
}

// add starts one more job.
func (r *Registry) add(file store.File) { r.start(r.list([]store.File{file}), isClosed(r.listed)) }

// change runs do with a job's name to itself, while the jobs that it reads stay.
func (r *Registry) change(name string, reads []string, do func() error) error {
	r.open.RLock()
	defer r.open.RUnlock()
	if r.closed {
		return errStopping
	}
	defer r.names.lock(name, reads)()
	return do()
}

// Config returns what the jobs share.
func (r *Registry) Config() *Config { return &r.config }

// Listed is closed once every job is known. Those that are still being recovered are unavailable.
func (r *Registry) Listed() <-chan struct{} { return r.listed }

// Recovered is closed once the job of a name, if it is listed, is no longer being recovered.
func (r *Registry) Recovered(name string) <-chan struct{} {
	if j := r.find(name); j != nil {
		return j.loaded
	}
	return r.listed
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
	return r.change(name, nil, func() error { return r.delete(name) })
}

func (r *Registry) delete(name string) error {
	j := r.find(name)
	if j == nil && !r.elsewhere(name) {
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
		<-r.listed
	}
	r.open.Lock()
	defer r.open.Unlock()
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
		time.AfterFunc(stopPatience, j.endWork) // for all at once, since each may take that long
	}
	for _, j := range r.List() {
		j.stopTasks()
	}
	err := eachInParallel(r.List(), func(j *Job) error { return j.close(errStopping, true) })
	return errors.Join(err, r.folder.Close())
}
