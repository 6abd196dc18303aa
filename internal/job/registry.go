package job

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/errata-stream/errata/internal/auth"
	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/connect/upstream"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/rewrite"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/store/tokenfile"
	"github.com/errata-stream/errata/internal/writer"
)

// Registry is the jobs of one data folder. It creates, finds and deletes them by name.
type Registry struct {
	folder *store.Folder
	config *Config
	jobs   *directory
	// listed is closed once every job is known, and ready once each has been recovered.
	listed, ready chan struct{}

	// changing is shared by those that create or delete a job, and Close has it alone. Those
	// changes take disk time, which lookups do not wait for.
	changing sync.RWMutex
	closed   bool
	names    nameLocks
	// cleanups remove what deleted jobs have left upstream.
	cleanups *connect.Tasks

	tokens *auth.Tokens
	// tokenFile is nil in a cluster.
	tokenFile *tokenfile.File
}

// Open locks a data folder and starts to recover its jobs. Use the registry once they are Listed.
func Open(path string, given Config) (*Registry, error) {
	config := given.withDefaults()
	folder, err := openFolder(path, config)
	if err != nil {
		return nil, err
	}
	config.Metrics.WatchDisk(path)
	return newRegistry(folder, config)
}

// OpenInMemory returns an empty registry whose jobs touch no file.
func OpenInMemory(given Config) (*Registry, error) {
	return newRegistry(store.NewMemoryFolder(), given.withDefaults())
}

func newRegistry(folder *store.Folder, config *Config) (*Registry, error) {
	config.Metrics.WatchMemory(config.memory.Used, config.MaxMemory)
	config.Metrics.ShowZoneRules(string(config.Zones.Version))
	r := &Registry{
		folder: folder, config: config, jobs: &directory{config: config, jobs: map[string]*Job{}},
		listed: make(chan struct{}), ready: make(chan struct{}), cleanups: connect.NewTasks(func(work func()) { work() }),
	}
	if config.Cluster != nil {
		r.listed = r.ready
		r.tokens = auth.NewTokens(config.Cluster.TokenStore())
		config.Cluster.Join(&Host{jobs: r.jobs}, folder, r.ready)
		return r, nil
	}
	files, err := folder.List()
	if err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	r.tokenFile = tokenfile.Open(folder.TokenFile(), config.Log)
	r.tokens = auth.NewTokens(r.tokenFile)
	go func() {
		opened := r.jobs.open(files)
		close(r.listed)
		r.jobs.start(opened, false)
		close(r.ready)
	}()
	return r, nil
}

func openFolder(path string, config *Config) (*store.Folder, error) {
	if config.Cluster != nil {
		return store.OpenCacheFolder(path)
	}
	return store.OpenFolder(path, config.Faults)
}

// Close takes a last checkpoint of each job, stops it and unlocks the folder.
func (r *Registry) Close() error {
	if r.config.Cluster != nil {
		r.config.Cluster.Leave()
	} else {
		<-r.listed
	}
	r.changing.Lock()
	defer r.changing.Unlock()
	if r.closed {
		return nil
	}
	r.closed = true
	jobs := r.jobs.list()
	for _, j := range jobs { // Each job may take a moment to stop, so all begin at once.
		j.writer.PrepareToStop()
	}
	for _, j := range jobs { // No job must see the one that it reads stop under it.
		j.tasks.Stop()
	}
	err := eachInParallel(jobs, func(j *Job) error { return j.stop(writer.ErrStopping, true) })
	for _, j := range jobs {
		j.releaseSources()
	}
	r.cleanups.Stop()
	if r.tokenFile != nil {
		err = errors.Join(err, r.tokenFile.Close())
	}
	return errors.Join(err, r.folder.Close())
}

// Config returns what the jobs share.
func (r *Registry) Config() *Config { return r.config }

// Tokens returns the issued tokens.
func (r *Registry) Tokens() *auth.Tokens { return r.tokens }

// Outlines returns what tokens with a key need to know of the jobs.
func (r *Registry) Outlines() Outlines { return Outlines{r.jobs} }

// Listed is closed once every job is known. Those that are still being recovered are unavailable.
func (r *Registry) Listed() <-chan struct{} { return r.listed }

// Ready is closed once every job has been recovered.
func (r *Registry) Ready() <-chan struct{} { return r.ready }

// Recovered is closed once the job of a name, if it is listed, is no longer being recovered.
func (r *Registry) Recovered(name string) <-chan struct{} {
	if j := r.jobs.find(name); j != nil {
		return j.writer.Recovered()
	}
	return r.listed
}

// Get returns a job that is in service.
func (r *Registry) Get(name string) (*Job, error) {
	j := r.jobs.find(name)
	if j == nil && r.jobs.isElsewhere(name) {
		return nil, ErrMoved
	}
	if j == nil {
		return nil, unknownJob(name)
	}
	if err := j.writer.Head().Err; err != nil {
		return nil, err
	}
	return j, nil
}

// List returns all jobs by name. Of one that is out of service, only Name and Status may be called.
func (r *Registry) List() []*Job { return r.jobs.list() }

// Create makes a job, or returns the one of that name if its spec is equal. If that runs on
// another node, the error is ErrElsewhere.
func (r *Registry) Create(name string, s *spec.Spec) (j *Job, created bool, err error) {
	return r.create(name, s, store.Origin{}, r.newFile)
}

// Fork makes a job that replays the source's commits so far, in the background, or one that has its current
// events. It returns the job of that name if that is a fork of the source with an equal spec.
func (r *Registry) Fork(ctx context.Context, source *Job, name string, s *spec.Spec, start ForkStart) (j *Job, created bool, err error) {
	if err := cmp.Or(spec.CheckName(name), auth.CheckJobs(ctx, auth.Admin, name)); err != nil {
		return nil, false, err
	}
	// The request came to this node by the source's name, so the node may not have heard of the fork's.
	if r.config.Cluster != nil {
		if err := r.config.Cluster.Sync(name); err != nil {
			return nil, false, err
		}
	}
	// What the fork will read must stay until it has pins of its own.
	for _, from := range upstreamsOf(source.Spec()) {
		pin := r.jobs.upstream(from).Pin()
		defer pin.Release()
	}
	original, err := source.writer.OpenOriginal(ctx)
	if err != nil {
		return nil, false, err
	}
	defer original.Close()
	origin := store.Origin{Job: source.Name(), Incarnation: source.Incarnation(), Floor: original.State.Floor, Through: original.State.Version}
	start, err = start.check(original, s)
	if err != nil {
		return nil, false, err
	}
	if start == FromHistory {
		return r.create(name, s, origin, r.newFile)
	}
	origin.Through++ // The fork's own migration takes a version.
	return r.create(name, s, origin, func(name string, s *spec.Spec, origin store.Origin) (store.File, error) {
		file, meta := r.folder.NewJob(name, origin)
		return file, copyMigrated(ctx, original, s, &rewrite.Fork{File: file, Meta: meta})
	})
}

// fileMaker makes the file of a new job, whole or not at all.
type fileMaker func(name string, s *spec.Spec, origin store.Origin) (store.File, error)

// newFile is the fileMaker of a job that starts empty.
func (r *Registry) newFile(name string, s *spec.Spec, origin store.Origin) (store.File, error) {
	file, err := r.folder.Create(name, s, origin)
	if err != nil {
		r.config.Log.Error("creating a job failed", "job", name, "error", err)
		return file, writer.StorageFault(err)
	}
	return file, nil
}

func (r *Registry) create(name string, s *spec.Spec, origin store.Origin, makeFile fileMaker) (j *Job, created bool, err error) {
	if err := spec.CheckName(name); err != nil {
		return nil, false, err
	}
	err = r.change(name, upstreamsOf(s), func() (err error) {
		created, err = r.createIfMissing(name, s, origin, makeFile)
		return err
	})
	if err != nil {
		return nil, false, err
	}
	if r.jobs.isElsewhere(name) {
		ctx, cancel := context.WithTimeout(context.Background(), upstream.Timeout)
		defer cancel()
		_, err = r.jobs.upstream(name).Ask(ctx, upstream.Question{For: upstream.AskSame, Spec: s.Source, Origin: origin})
		return nil, created, cmp.Or(err, error(ErrElsewhere))
	}
	j, err = r.Get(name)
	if err != nil {
		return nil, created, err
	}
	return j, created, upstream.CheckSame(j.writer, s, origin)
}

func (r *Registry) createIfMissing(name string, s *spec.Spec, origin store.Origin, makeFile fileMaker) (created bool, err error) {
	if r.jobs.has(name) {
		return false, nil
	}
	if err := cmp.Or(r.jobs.checkInputs(name, s), r.config.services().CheckSources(s), r.config.services().CheckSinks(s, nil)); err != nil {
		return false, err
	}
	file, err := makeFile(name, s, origin)
	if err != nil {
		return false, err
	}
	err = r.startNew(file, s, origin)
	if err != nil && fault.From(err).Code == fault.JobExists { // Another node was first.
		return false, nil
	}
	return err == nil, err
}

// startNew starts a job whose file has just been made, or else deletes that file.
func (r *Registry) startNew(file store.File, s *spec.Spec, origin store.Origin) error {
	if r.config.Cluster != nil {
		return r.config.Cluster.Register(file, upstreamsOf(s), origin.Job)
	}
	j := r.jobs.add(file, true)
	err := j.writer.Head().Err
	if err == nil {
		return nil
	}
	_ = r.remove(j) // If this fails too, the job stays listed, and its status says why.
	return fault.New(fault.Unavailable, "the job was not made, since it did not start: %v", err)
}

// CheckImportName returns what Import would say of a name, so that an export need not be sent in vain.
func (r *Registry) CheckImportName(name string) error {
	if r.jobs.has(name) {
		return fault.New(fault.JobExists, "job %s exists: import under another name, or delete the job and its data first", name)
	}
	return spec.CheckName(name)
}

// Import makes a job of an export, whole or not at all. Any sinks that the export has are left out, unless it is to keep them.
func (r *Registry) Import(ctx context.Context, name string, export io.Reader, keepSinks bool) (*Job, error) {
	if err := spec.CheckName(name); err != nil {
		return nil, err
	}
	im, err := beginImport(export, r.config, keepSinks)
	if err != nil {
		return nil, err
	}
	if err := auth.CheckJobs(ctx, auth.Read, upstreamsOf(im.spec)...); err != nil {
		return nil, err
	}
	// This is checked before the long work, and again once no other change can interfere.
	check := func() error { return cmp.Or(r.CheckImportName(name), r.jobs.checkInputs(name, im.spec)) }
	if err := check(); err != nil {
		return nil, err
	}
	draft, err := r.folder.Draft(name, im.spec, store.Origin{})
	if err != nil {
		return nil, writer.StorageFault(err)
	}
	defer draft.Discard()
	if err := im.fill(ctx, draft); err != nil {
		return nil, importFault(err)
	}
	err = r.change(name, upstreamsOf(im.spec), func() error {
		if err := check(); err != nil {
			return err
		}
		file, err := r.folder.Publish(draft)
		if err != nil {
			return writer.StorageFault(err)
		}
		return r.startNew(file, im.spec, store.Origin{})
	})
	if err != nil {
		return nil, err
	}
	return r.Get(name)
}

// Delete stops a job, and removes its file and what its sources have made upstream.
func (r *Registry) Delete(name string) error {
	var deleted *Job
	err := r.change(name, nil, func() error {
		deleted = r.jobs.find(name)
		if !r.jobs.has(name) {
			return unknownJob(name)
		}
		g, err := r.jobs.graph()
		if err != nil {
			return err
		}
		if err := g.checkUnread(name); err != nil {
			return err
		}
		if r.config.Cluster != nil {
			return r.config.Cluster.Unregister(name)
		}
		return r.remove(deleted)
	})
	if err == nil && deleted != nil {
		for _, feed := range deleted.feeds {
			connect.DropSource(r.cleanups, deleted.writer.Log(), feed.Source)
		}
	}
	return err
}

// remove stops a job of a single server and deletes its file. If the file stays, the job runs again.
func (r *Registry) remove(j *Job) error {
	r.jobs.remove(j, unknownJob(j.Name()), false)
	if err := r.folder.Remove(j.writer.File()); err != nil {
		r.jobs.add(j.writer.File(), false)
		return writer.StorageFault(err)
	}
	r.config.Log.Info("job deleted", "job", j.Name())
	return nil
}

// change runs do with a job's name to itself, while the jobs that it reads stay.
func (r *Registry) change(name string, reads []string, do func() error) error {
	r.changing.RLock()
	defer r.changing.RUnlock()
	if r.closed {
		return writer.ErrStopping
	}
	unlock := r.names.lock(name, reads)
	defer unlock()
	return do()
}
