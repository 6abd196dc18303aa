// Package job runs jobs: one writer each, group commit, recovery, reads, and all
// that needs a clock.
package job

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/metrics"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
)

// Job is one running job. Its methods are safe for concurrent use.
type Job struct {
	file    store.File
	config  *Config
	log     *slog.Logger
	metrics *metrics.Job

	// Set by the first load. They stay nil in a job whose file never opened, and
	// the Registry hands out no such job.
	incarnation string
	spec        atomic.Pointer[spec.Spec] // and by Patch and upgrades
	eras        atomic.Pointer[eras]      // and by upgrades

	head atomic.Pointer[head]

	// mu guards the engine, which is ahead of the disk while a group syncs. Readers
	// go through locked, which waits for that.
	mu     sync.Mutex
	engine *engine.Engine

	queue           chan *request
	nudge           chan struct{}
	stop            chan struct{}
	stopped         chan struct{}
	loaded          chan struct{} // closed once the first load has ended, well or not
	writer          writerState
	past            pastEngine
	listings        listings
	audience        audience
	fork            forkState
	holds           holds
	damaged, unsure atomic.Bool                 // its file is; its journal has to be opened again
	shortAt         atomic.Int64                // one more than Config.active when a write was refused for it, until one inserts
	exports         atomic.Int32                // under way, during which retention frees nothing
	spoiled         atomic.Pointer[fault.Error] // why the job is out of service until a restart

	// work ends soon after the job is told to stop, and with it whatever keeps the lock.
	work    context.Context
	endWork context.CancelFunc

	// Chains and sinks run as tasks, until running ends.
	running      context.Context
	endTasks     context.CancelFunc
	tasks        taskGroup
	links        atomic.Pointer[[]*link] // by input; nil for one that is not from a job
	sinks        atomic.Pointer[[]*sink]
	cursorsMoved atomic.Bool
}

// head is the job as of its latest durable version.
type head struct {
	engine.Status
	store      *store.Store
	err        error         // why the job is out of service, if it is
	superseded chan struct{} // closed when there is a newer head
}

func newJob(file store.File, config *Config) *Job {
	j := &Job{
		file: file, config: config, log: config.Log.With("job", file.Job),
		queue: make(chan *request, maxQueuedWrites), stop: make(chan struct{}), stopped: make(chan struct{}),
		nudge: make(chan struct{}, 1), loaded: make(chan struct{}), fork: forkState{ended: make(chan struct{})},
	}
	j.running, j.endTasks = context.WithCancel(context.Background())
	j.work, j.endWork = context.WithCancel(context.Background())
	j.head.Store(&head{err: errRecovering, superseded: make(chan struct{})})
	j.tasks.job = j
	return j
}

var errRecovering = fault.New(fault.Unavailable, "the job is still being recovered: wait for /readyz")

// open reads a job's settings, which is quick. Call start with the store, which is nil if that failed.
func open(file store.File, config *Config) (*Job, *store.Store) {
	j := newJob(file, config)
	var outcomes []string
	for outcome := range engine.Outcomes {
		outcomes = append(outcomes, outcome.String())
	}
	s := j.openFile()
	j.metrics = config.Metrics.AddJob(file.Job, outcomes, j.gauges)
	return j, s
}

// start recovers and upgrades the job, has startTasks start what reads other jobs, and
// leaves the writer running.
func (j *Job) start(s *store.Store, startTasks func()) {
	defer close(j.loaded)
	j.mu.Lock()
	defer j.mu.Unlock()
	if s != nil {
		j.recoverInto(s)
	}
	if j.failure() == nil {
		j.writer.upgrader.runIfDue(j)
	}
	if j.running.Err() == nil {
		startTasks()
	}
	if j.Spec() == nil {
		close(j.stopped)
	} else {
		go j.run()
	}
}

// Name returns the job's name.
func (j *Job) Name() string { return j.file.Job }

// Incarnation tells this job from others that had or will have its name.
func (j *Job) Incarnation() string { return j.incarnation }

// EventID names a version of this incarnation of the job.
func (j *Job) EventID(version uint64) string {
	return strconv.FormatUint(version, 10) + "@" + j.incarnation
}

// Spec returns the job's spec.
func (j *Job) Spec() *spec.Spec { return j.spec.Load() }

// NewReader returns a reader for the events of one request.
func (j *Job) NewReader() *event.Reader { return j.eras.Load().latest().schema.NewReader() }

func (j *Job) publish(h *head) {
	h.superseded = make(chan struct{})
	close(j.head.Swap(h).superseded)
}

// load opens the file and recovers the engine, or takes the job out of service.
func (j *Job) load() {
	if s := j.openFile(); s != nil {
		j.recoverInto(s)
	}
}

// openFile returns the job's store, or takes the job out of service and returns nil.
func (j *Job) openFile() *store.Store {
	began := time.Now()
	s, err := store.Open(j.file)
	if err == nil {
		if err = j.adopt(s); err != nil {
			err = errors.Join(err, s.Close())
		}
	}
	j.writer.loadedAt, j.writer.loadTook = time.Now(), time.Since(began)
	if err != nil {
		j.withdraw(j.outOfService(err))
		return nil
	}
	return s
}

// recoverInto puts the job in service with a store that it has opened, or else out of service.
func (j *Job) recoverInto(s *store.Store) {
	began := time.Now()
	cursors, err := j.recoverFrom(s)
	j.writer.loadedAt = time.Now()
	j.writer.loadTook += time.Since(began)
	if err != nil {
		err = errors.Join(err, s.Close())
		if j.work.Err() != nil {
			j.withdraw(errStopping)
		} else {
			j.withdraw(j.outOfService(err))
		}
		return
	}
	j.account()
	status := j.engine.Status()
	j.writer.idle.restart(j.Spec(), &status.State)
	j.publish(&head{Status: status, store: s})
	if j.running.Err() == nil {
		j.runSinks(cursors)
		j.cursorsMoved.Store(len(j.Spec().Sinks) > 0) // storing them may be what failed
	}
	j.log.Info("job loaded", "version", status.Version, "active_events", status.ActiveEvents, "took", j.writer.loadTook)
}

// stopPatience is how long a job that is told to stop may go on with what it is doing.
const stopPatience = time.Second

// stopTasks ends the job's chains and sinks.
func (j *Job) stopTasks() {
	time.AfterFunc(stopPatience, j.endWork)
	j.mu.Lock() // which runSinks has
	j.endTasks()
	j.mu.Unlock()
	j.tasks.Wait()
}

// close stops the writer and closes the file. From then on every call gives reason.
func (j *Job) close(reason error, checkpoint bool) error {
	j.stopTasks()
	close(j.stop)
	<-j.stopped
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.catchUp(); checkpoint && j.failure() == nil {
		// These only save work after the next start, and a failure is logged.
		_ = j.finish(j.storeCursors())
	}
	if checkpoint && j.failure() == nil {
		_ = j.finish(j.checkpoint(false))
	}
	s := j.head.Load().store
	j.withdraw(reason)
	j.metrics.Remove()
	if s == nil {
		return nil
	}
	return s.Close()
}

// view reads the job's file. The reader may hold more than is durable, so read must
// keep within a version that a head has shown.
func (j *Job) view(read func(*journal) error) error {
	for {
		h := j.head.Load()
		if h.err != nil {
			return h.err
		}
		switch err := h.store.View(func(r *store.Reader) error { return read(j.newJournal(r)) }); {
		case errors.Is(err, store.ErrClosed): // it is being loaded again
			<-h.superseded
		case errors.Is(err, store.ErrTrimmed):
			return fault.New(fault.CursorExpired, "retention deleted part of what was being read: start again from the latest version")
		case errors.Is(err, store.ErrDamaged):
			return j.spoil(err)
		default:
			return err
		}
	}
}

// whileWorking returns a context that also ends with the job's work.
func (j *Job) whileWorking(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(j.work, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// locked runs read on the engine, between writes.
func (j *Job) locked(read func(*engine.Engine) error) (err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	defer j.survive(&err)
	j.catchUp()
	if err := j.failure(); err != nil {
		return err
	}
	return read(j.engine)
}
