package writer

import (
	"cmp"
	"errors"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/invariant"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/monitor"
	"github.com/errata-stream/errata/internal/store"
)

const (
	// ReloadPause is how long a job that is unavailable waits between attempts to load it.
	ReloadPause = time.Second
	// After the disk was found full, writes are refused for this many times as long as the job
	// took to load, which is how long the next attempt would hold up its reads.
	fullPauseLoads = 4
	maxSleep       = time.Hour
)

// loop is the writer's goroutine, and the state that only that goroutine touches.
type loop struct {
	w       *Writer
	monitor monitor.Job
	sinks   Sinks
	// job is nil while the job is out of service.
	job    *loaded
	chores chores
	// hasWritten is whether a write has been taken since the chores last ran.
	hasWritten bool

	// loadedAt is when a load last ended, well or not.
	loadedAt time.Time
	// failedAt is when the job was last loaded again because a write had failed.
	failedAt time.Time
	// fullUntil is the time until which writes are refused, since the disk was full.
	fullUntil time.Time
	// loadMetFullDisk has the next load store nothing, so that the job can still be read.
	loadMetFullDisk bool
}

// call is a function that some other goroutine has the writer run between two writes.
type call struct {
	run func(*loop) error
	// drain has the writer first wait until the disk has all that the engine has.
	drain bool

	// The writer sets the rest, and the caller reads it once done is closed.
	err error
	// after is the group whose outcome decides whether what run saw will last. It may be nil.
	after *group
	// version is the one that run left the engine at.
	version uint64
	done    chan struct{}
}

// run recovers the job from its opened file, which is nil if that did not open, and then serves
// until the job is stopped.
func (l *loop) run(opened *loaded) {
	defer close(l.w.stopped)
	l.guard(func() {
		if opened != nil {
			l.recover(opened)
		}
		l.chores.upgradeIfDue()
	})
	close(l.w.recovered)

	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		var ready <-chan struct{}
		if l.job != nil {
			ready = l.job.pipeline.ready()
		}
		if l.job != nil && l.job.pipeline.open == nil && l.chores.mayStore() {
			ready = l.job.cold.ready()
		}
		select {
		case r := <-l.w.queue:
			l.write(r)
		case c := <-l.w.calls:
			l.call(c)
		case order := <-l.w.stop:
			l.stop(order)
			return
		case <-ready:
		case <-timer.C:
		case <-l.w.wake:
		case <-l.w.life.changed:
		}
		l.guard(func() { timer.Reset(l.upkeep()) })
	}
}

func (l *loop) guard(work func()) {
	_ = l.w.triage.guard(func() error { // The job's condition has the error.
		work()
		return nil
	})
}

// upkeep does what is due after any event, and returns how long the rest can wait.
func (l *loop) upkeep() time.Duration {
	if l.followLife() != nil {
		if l.w.life.head().Condition == Unavailable {
			return ReloadPause - time.Since(l.loadedAt)
		}
		return maxSleep
	}
	l.job.pipeline.closeIfDue(len(l.w.queue) > 0)
	if l.job.pipeline.open != nil { // The chores have their turn when the group closes.
		return maxSleep
	}
	if len(l.w.queue) > 0 && !l.hasWritten { // A write waits for one round of chores at the most.
		return 0
	}
	l.hasWritten = false
	if len(l.w.queue) == 0 {
		l.job.engine.Prepare()
	}
	return l.chores.run()
}

// write takes one write through Resolve and Apply, and leaves it in the open group.
func (l *loop) write(r *request) {
	l.hasWritten = true
	if err := l.checkWritable(); err != nil {
		r.fail(err)
		return
	}
	a := applier{request: r, job: l.job, name: l.w.Name(), limit: l.w.MemoryLimit(), shortage: &l.w.shortage, idle: &l.w.idle}
	// A panic costs only this write, since the job is loaded again without it.
	if _, err := catchPanic(a.run); err != nil {
		r.fail(l.w.triage.writeFailed(err))
		return
	}
	l.job.pipeline.add(r)
}

// step commits a watermark that no request asked for. The request has its answer once its group has.
func (l *loop) step(to int64) *request {
	r := newRequest(l.w.work, &Write{Command: engine.Command{Kind: engine.Step, To: to}})
	l.write(r)
	if l.job != nil {
		l.job.pipeline.closeGroup()
	}
	return r
}

// checkWritable returns why nothing can be stored now, or nil.
func (l *loop) checkWritable() error {
	if err := l.followLife(); err != nil {
		return err
	}
	if time.Now().Before(l.fullUntil) {
		return errDiskFull
	}
	return nil
}

func (l *loop) call(c *call) {
	defer close(c.done)
	if c.drain && l.job != nil {
		_ = l.job.pipeline.drain() // A failure changes the job's condition.
	}
	c.err = l.followLife()
	if c.err != nil {
		return
	}
	// The call may take long, and the persister can work meanwhile.
	l.job.pipeline.closeIfDue(false)
	l.job.cold.busyAt = time.Now()
	c.err = l.w.triage.guard(func() error { return c.run(l) })
	if l.job != nil {
		c.after = l.job.pipeline.newest()
		c.version = l.job.pipeline.version
	}
}

// followLife does what the job's condition asks of the writer. It returns nil if the job is then
// loaded and in service, and else the reason.
func (l *loop) followLife() error {
	for {
		head := l.w.life.head()
		switch {
		case head.Condition == Serving:
			return nil
		case head.Condition == Reloading:
			l.guard(l.reload)
		case head.Condition == Unavailable && time.Since(l.loadedAt) >= ReloadPause:
			l.guard(l.load)
		default:
			if l.job != nil {
				l.job.pipeline.abandon(head.Err)
				_ = l.unload()
			}
			return head.Err
		}
	}
}

// reload drops the engine, which may be ahead of the disk, and loads the job again.
func (l *loop) reload() {
	storeFailure := l.unload()
	if l.w.life.head().Condition != Reloading { // The last groups may have met damage.
		return
	}
	l.load()
	if storeFailure == nil {
		return
	}
	l.failedAt = time.Now()
	if store.IsFull(storeFailure) && l.job != nil {
		l.fullUntil = time.Now().Add(fullPauseLoads * l.job.took)
	}
}

// unload answers every group, drops the engine and closes the file. It returns the error of a
// transaction that failed, if one did.
func (l *loop) unload() (storeFailure error) {
	job := l.job
	if job == nil {
		return nil
	}
	l.job = nil
	storeFailure = job.pipeline.stop()
	if invariant.Enabled {
		newest := job.pipeline.newest()
		invariant.Check(newest == nil || isClosed(newest.done), "pipeline 5", "the job is unloaded with a group unanswered")
	}
	l.w.closeErr = job.close()
	if l.w.closeErr != nil {
		l.w.triage.logFailure("closing the job's file failed", l.w.closeErr)
	}
	return storeFailure
}

// load opens the file and recovers the job, or takes it out of service.
func (l *loop) load() {
	opened, err := openFile(l.w.file, l.w.config.Functions)
	if err != nil {
		l.loadedAt = time.Now()
		_ = l.w.triage.outOfService(err)
		return
	}
	l.recover(opened)
}

// recover puts the job in service with a file that has been opened, or else takes it out of service.
func (l *loop) recover(job *loaded) {
	recovery := journal.Recovery{
		Budget: l.w.config.Memory, Log: l.w.log,
		DropCold: l.w.triage.coldIsDamaged.Load(), DiskIsFull: l.loadMetFullDisk,
	}
	l.loadMetFullDisk = false
	var cursors map[string]uint64
	_, err := catchPanic(func() (err error) {
		cursors, err = job.restore(l.w.work, recovery)
		return err
	})
	l.loadedAt = time.Now()
	if err != nil {
		err = errors.Join(err, job.close())
		if errors.Is(err, store.ErrColdDamaged) && !recovery.DropCold {
			l.w.triage.dropCold(err)
			l.load()
			return
		}
		if store.IsFull(err) && !recovery.DiskIsFull {
			l.loadMetFullDisk = true
			l.failedAt = time.Now()
			l.load()
			return
		}
		if l.w.work.Err() != nil {
			l.w.life.enter(Stopped, ErrStopping)
			return
		}
		_ = l.w.triage.outOfService(err)
		return
	}
	l.serve(job, cursors)
	l.w.log.Info("job loaded", "version", job.pipeline.version, "active_events", job.engine.Status().ActiveEvents, "took", job.took)
}

// serve puts a job in service that has its engine. cursors are those that its file has.
func (l *loop) serve(job *loaded, cursors map[string]uint64) {
	status := job.engine.Status()
	job.pipeline = startPipeline(job.store, status.Version, &l.w.triage, l.monitor)
	l.job = job
	l.w.showSpecs(job)
	l.w.triage.coldIsDamaged.Store(false)
	l.w.house(job.engine)
	l.w.idle.restart(job.spec, &status.State)
	l.w.life.serve(job.store, status)
	l.sinks.Loaded(job.spec, cursors)
	l.w.cursorsMoved.Store(len(job.spec.Sinks) > 0) // Storing them may be what failed.
}

// install puts the job in service with a successor's file and engine.
func (l *loop) install(successor *Successor, cursors map[string]uint64) error {
	l.w.life.enter(Reloading, nil)
	err := successor.Rewrite.Install(func() error { return cmp.Or(l.unload(), l.w.closeErr) })
	if err != nil {
		l.w.triage.logFailure("replacing the job's file failed", err)
		_ = successor.Rewrite.Close() // It may have the job's path by now, which the next load must be able to open.
		return StorageFault(err)
	}
	job := &loaded{store: successor.Rewrite.Store, specs: successor.Specs, spec: successor.Specs.Latest().Spec, engine: successor.Engine}
	job.cold = coldWork{job: job}
	job.checkpoint = lastCheckpoint{state: job.engine.Status().State, at: time.Now(), outdated: true}
	l.serve(job, cursors)
	l.chores.lockIfDue()
	return nil
}

// stopOrder tells the writer to stop.
type stopOrder struct {
	// reason is what every request is told from then on.
	reason     error
	checkpoint bool
}

func (l *loop) stop(order stopOrder) {
	l.guard(func() {
		// These two only save work after the next start, and a failure is logged.
		if order.checkpoint && l.settle() == nil {
			l.chores.storeCursors()
		}
		if order.checkpoint && l.settle() == nil {
			_ = l.chores.checkpoint(false)
		}
		if l.job != nil && l.w.life.head().Err == nil {
			l.job.pipeline.closeGroup()
		}
	})
	if l.job != nil {
		l.job.pipeline.abandon(cmp.Or(l.w.life.head().Err, order.reason))
	}
	// Readers that find the file closed wait for the next Head, which has the reason.
	_ = l.unload()
	l.w.life.enter(Stopped, order.reason)
}

// settle waits until the disk has all that the engine has, and returns why nothing more can be stored, or nil.
func (l *loop) settle() error {
	if l.job != nil && l.w.life.head().Err == nil {
		_ = l.job.pipeline.drain() // A failure changes the job's condition.
	}
	return l.checkWritable()
}
