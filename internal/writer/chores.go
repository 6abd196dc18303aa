package writer

import (
	"errors"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/upgrade"
)

const (
	// checkpointAge is how long after the last checkpoint a job with few writes gets the next.
	checkpointAge = time.Minute
	// cursorAge is how long deliveries go unrecorded, and so what a crash can repeat.
	cursorAge = 250 * time.Millisecond
	// failurePause is how long chores are put off after a failure, or a bad disk would be tried without end.
	failurePause = 30 * time.Second
	// upgradePause is how long a job keeps its rules after it was found unable to take the new ones.
	upgradePause = time.Hour
)

// chores is the writer's work that no request asks for. Each chore does its work if that is due,
// and returns how long it is until it next may be, unless a write comes first.
type chores struct {
	loop *loop
	// cursorsAt is when the sinks' cursors were last stored.
	cursorsAt time.Time
	// upgradeAt is the earliest time for the next attempt at an upgrade.
	upgradeAt time.Time
	// upgraded is whether the job has the server's rules, which do not change while it runs.
	upgraded bool
}

func (c *chores) run() time.Duration {
	wait := maxSleep
	for _, chore := range [...]func() time.Duration{c.upgradeIfDue, c.stepIfDue, c.lockIfDue, c.storeCursorsIfDue, c.checkpointIfDue, c.coldStepIfDue} {
		if c.loop.checkWritable() != nil {
			return ReloadPause
		}
		wait = min(wait, chore())
	}
	return wait
}

// failed handles the failure, if any, of a chore that used the engine's cold state. It returns what a
// client that waited for the chore is told.
func (c *chores) failed(err error) error {
	if err == nil {
		return nil
	}
	c.loop.failedAt = time.Now()
	return c.loop.w.triage.writeFailed(err)
}

// mayStore reports whether the chores are not being put off after a failure.
func (c *chores) mayStore() bool {
	return time.Since(c.loop.failedAt) >= failurePause && time.Now().After(c.loop.fullUntil)
}

func (c *chores) coldStepIfDue() time.Duration {
	if !c.mayStore() {
		return ReloadPause
	}
	if len(c.loop.w.queue) > 0 && c.loop.job.cold.hasHotBacklog() { // The next write takes the step along.
		return maxSleep
	}
	_ = c.failed(c.loop.job.cold.stepIfDue()) // The job is loaded again.
	return maxSleep
}

// stepForRead works off some of the backlog for a read that waits for it.
func (c *chores) stepForRead() error {
	if err := c.loop.checkWritable(); err != nil {
		return err
	}
	return c.failed(c.loop.job.cold.step())
}

// stepIfDue moves the watermark past idle inputs, if that changes a row's phase.
func (c *chores) stepIfDue() time.Duration {
	w, job := c.loop.w, c.loop.job
	if w.CheckReplayed() != nil {
		return maxSleep
	}
	to, wait := w.idle.nextStep(job.spec, job.engine.Engine)
	if wait > 0 {
		return wait
	}
	if len(w.queue) == 0 { // A write that is waiting may be from an input that looks idle.
		c.loop.step(to)
	}
	return minIdleStep
}

// lockIfDue makes a commit that locks some of the final rows which a rewrite has left unlocked. Each
// write does so too.
func (c *chores) lockIfDue() time.Duration {
	l := c.loop
	status := l.job.engine.Status()
	if !l.job.hasRowsToLock() || status.FinalRows == status.LockedRows || l.w.CheckReplayed() != nil {
		return maxSleep
	}
	if !c.mayStore() {
		return ReloadPause
	}
	if !l.job.engine.Cold.HasBacklog() { // Otherwise the steps of sealing bring the next turn.
		l.step(status.Watermark)
		return 0
	}
	return maxSleep
}

func (c *chores) storeCursorsIfDue() time.Duration {
	if !c.loop.w.cursorsMoved.Load() {
		return maxSleep
	}
	wait := max(cursorAge-time.Since(c.cursorsAt), failurePause-time.Since(c.loop.failedAt))
	if wait > 0 {
		return wait
	}
	c.storeCursors()
	return maxSleep
}

// storeCursors sends the sinks' cursors to the disk, if they have moved.
func (c *chores) storeCursors() {
	l := c.loop
	moved := l.w.cursorsMoved.Swap(false)
	if !moved {
		return
	}
	c.cursorsAt = time.Now()
	cursors, stored := l.sinks.Cursors(l.job.spec)
	l.job.pipeline.chore(func(u *store.Update) { u.PutCursors(cursors) }, stored)
}

func (c *chores) checkpointIfDue() time.Duration {
	job := c.loop.job
	if job.isCheckpointed() {
		return maxSleep
	}
	if wait := failurePause - time.Since(c.loop.failedAt); wait > 0 {
		return wait
	}
	wait := checkpointAge - time.Since(job.checkpoint.at)
	busy := wait > 0
	distance := journal.Distance(&job.checkpoint.state, new(job.engine.Status().State))
	due := journal.DueDistance(job.spec, job.engine)
	if busy && distance < due {
		return wait
	}
	// The steps of sealing soon reach a place for a checkpoint, unless writes keep adding to the backlog.
	if !job.engine.Cold.CanCheckpoint() && distance < 2*due {
		return maxSleep
	}
	hasCold := job.engine.IsResumable()
	if hasCold && !job.cold.prepareSpill() {
		return 0
	}
	// Cold state that is still queued is stored in steps, even if the job is not busy.
	spread := busy || hasCold && (job.engine.HotEvents() > 0 || !job.engine.Area.Files.IsSettled())
	_ = c.checkpoint(spread) // After a failure the job is loaded again.
	return checkpointAge
}

// checkpoint sends a checkpoint to the disk, which also frees what retention has expired. With
// spread, the store may do the work over the next transactions, so that no write waits for all of it.
func (c *chores) checkpoint(spread bool) error {
	l, job := c.loop, c.loop.job
	if job.isCheckpointed() {
		return nil
	}
	began := time.Now()
	if err := job.cold.stepUntil(job.engine.Cold.CanCheckpoint); err != nil {
		return c.failed(err)
	}
	if job.engine.IsResumable() {
		if err := job.cold.spill(); err != nil {
			return c.failed(err)
		}
	}
	checkpoint, err := journal.CheckpointOf(job.engine.Engine)
	if err != nil {
		return c.failed(err)
	}
	checkpoint.Cold = job.engine.Snapshot()
	if !spread {
		job.cold.sendAll()
	}
	status := job.engine.Status()
	job.checkpoint = lastCheckpoint{state: status.State, at: began, outdated: spread}
	fill := func(u *store.Update) {
		put := u.PutCheckpoint
		if spread {
			put = u.BeginCheckpoint
		}
		put(checkpoint, journal.CheckpointDistance(job.spec, &status))
		c.trim(u, &status.State)
	}
	job.pipeline.chore(fill, func() {
		l.monitor.Checkpointed(time.Since(began))
		l.w.log.Debug("checkpoint", "version", status.Version, "took", time.Since(began))
	})
	return nil
}

// trim frees what has expired and is not pinned.
func (c *chores) trim(u *store.Update, state *engine.State) {
	w := c.loop.w
	pinned, rowsPinned := w.Pins.Lowest()
	if state.ExpiredThrough == instant.None || rowsPinned {
		return
	}
	if w.config.RemotePin != nil {
		pinned = min(pinned, w.config.RemotePin())
	}
	// An expired session is remembered for one more gap, so that no event joins it.
	members := state.ExpiredThrough - c.loop.job.spec.Window.Gap
	u.Trim(min(members, state.RowsExpiredThrough), members, min(state.Floor, pinned))
}

// upgradeIfDue gives the job the server's rules, if it has older ones.
func (c *chores) upgradeIfDue() time.Duration {
	l, w := c.loop, c.loop.w
	if c.upgraded || w.CheckReplayed() != nil { // Until a fork has replayed, its versions are its source's.
		return maxSleep
	}
	if wait := time.Until(c.upgradeAt); wait > 0 {
		return wait
	}
	if l.settle() != nil {
		return ReloadPause
	}
	next, due := upgrade.Due(l.job.spec.Rules.Latest(), w.config.Edition, w.config.Zones)
	if !due {
		c.upgraded = true
		return maxSleep
	}
	err := c.upgrade(next)
	switch {
	case err == nil:
		return ReloadPause
	case w.work.Err() != nil: // There is no time to load the job again.
		w.life.enter(Stopped, ErrStopping)
		return maxSleep
	case errors.Is(err, store.ErrColdDamaged):
		w.triage.dropCold(err)
		c.upgradeAt = time.Now().Add(ReloadPause)
	case errors.Is(err, engine.ErrFinalSession): // This lasts until the watermark has moved on.
		c.upgradeAt = time.Now().Add(upgradePause)
	default:
		c.upgradeAt = time.Now().Add(failurePause)
	}
	w.log.Warn("the job keeps its earlier rules for now", "error", err)
	if !errors.Is(err, engine.ErrFinalSession) { // The engine or the store may have failed halfway.
		w.life.enter(Reloading, nil)
	}
	_ = l.followLife() // The job's condition has the error.
	return time.Until(c.upgradeAt)
}

// upgrade makes one attempt, with nothing in the pipeline.
func (c *chores) upgrade(next rules.Rules) error {
	w, job := c.loop.w, c.loop.job
	if err := job.cold.drain(); err != nil {
		return err
	}
	if err := job.pipeline.drain(); err != nil {
		return err
	}
	old := upgrade.Job{Spec: job.spec, Specs: job.specs, Base: job.store.Base().StartOf(journal.LastVersion), View: w.View}
	result, err := upgrade.Run(w.work, old, job.engine, next)
	if err != nil {
		return err
	}
	if err := job.pipeline.chore(result.AddTo, nil).wait(); err != nil {
		return err
	}

	job.engine.Close()
	job.checkpoint.outdated = job.checkpoint.outdated || result.Engine.Spills > 0
	status := result.Engine.Status()
	job.engine = result.Engine
	job.specs = result.Specs
	job.spec = result.Specs.Latest().Spec
	job.pipeline.version = status.Version
	// Readers need the new rules before they can read the new version's lines.
	w.showSpecs(job)
	w.house(job.engine)
	w.life.publish(status)
	w.log.Info("job upgraded", "version", status.Version, "zone_rules", job.spec.Rules.Latest().Zone.Version,
		"changes", result.Effect.Changes.Len(), "events_put_again", len(result.Lines))
	return c.checkpoint(false) // It spares the next start a second engine.
}
