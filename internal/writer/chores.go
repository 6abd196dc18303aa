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
	for _, chore := range [...]func() time.Duration{c.upgradeIfDue, c.stepIfDue, c.storeCursorsIfDue, c.checkpointIfDue} {
		if c.loop.checkWritable() != nil {
			return ReloadPause
		}
		wait = min(wait, chore())
	}
	return wait
}

// stepIfDue moves the watermark past idle inputs, if that changes a row's phase.
func (c *chores) stepIfDue() time.Duration {
	w, job := c.loop.w, c.loop.job
	if w.CheckReplayed() != nil {
		return maxSleep
	}
	to, wait := w.idle.nextStep(job.spec, job.engine)
	if wait > 0 {
		return wait
	}
	if len(w.queue) == 0 { // A write that is waiting may be from an input that looks idle.
		c.loop.step(to)
	}
	return minIdleStep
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
	now := job.engine.Status()
	wait := checkpointAge - time.Since(job.checkpoint.at)
	busy := wait > 0
	if busy && journal.Distance(&job.checkpoint.state, &now.State) < journal.CheckpointDistance(job.spec, &now) {
		return wait
	}
	c.checkpoint(busy)
	return checkpointAge
}

// checkpoint sends a checkpoint to the disk, which also frees what retention has expired. With
// spread, the store may do the work over the next transactions, so that no write waits for all of it.
func (c *chores) checkpoint(spread bool) {
	l, job := c.loop, c.loop.job
	if job.isCheckpointed() {
		return
	}
	status := job.engine.Status()
	began := time.Now()
	job.checkpoint = lastCheckpoint{state: status.State, at: began, spread: spread}
	fill := func(u *store.Update) {
		put := u.PutCheckpoint
		if spread {
			put = u.BeginCheckpoint
		}
		put(journal.CheckpointOf(job.engine), journal.CheckpointDistance(job.spec, &status))
		c.trim(u, &status.State)
	}
	job.pipeline.chore(fill, func() {
		l.monitor.Checkpointed(time.Since(began))
		l.w.log.Debug("checkpoint", "version", status.Version, "took", time.Since(began))
	})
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
	u.Trim(state.ExpiredThrough-c.loop.job.spec.Window.Gap, min(state.Floor, pinned))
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
	case errors.Is(err, engine.ErrFinalSession): // This lasts until the watermark has moved on.
		c.upgradeAt = time.Now().Add(upgradePause)
	default:
		c.upgradeAt = time.Now().Add(failurePause)
	}
	w.log.Warn("the job keeps its earlier rules for now", "error", err)
	if l.job.engine == nil {
		w.life.enter(Reloading, nil)
	}
	_ = l.followLife() // The job's condition has the error.
	return time.Until(c.upgradeAt)
}

// upgrade makes one attempt, with nothing in the pipeline. After an error the job may have no engine.
func (c *chores) upgrade(next rules.Rules) error {
	w, job := c.loop.w, c.loop.job
	old := upgrade.Job{Spec: job.spec, Specs: job.specs, Base: job.store.Base(), View: w.View}
	attempt, err := upgrade.Begin(w.work, old, job.engine, next)
	if err != nil {
		return err
	}
	job.engine = nil // The job must not need the memory of two.
	result, err := attempt.Finish(w.work)
	if err != nil {
		return err
	}
	if err := job.pipeline.chore(result.AddTo, nil).wait(); err != nil {
		return err
	}

	status := result.Engine.Status()
	job.engine = result.Engine
	job.specs = result.Specs
	job.spec = result.Specs.Latest().Spec
	job.pipeline.version = status.Version
	// Readers need the new rules before they can read the new version's lines.
	w.showSpecs(job)
	w.memory.set(job.engine.Bytes())
	w.life.publish(status)
	w.log.Info("job upgraded", "version", status.Version, "zone_rules", job.spec.Rules.Latest().Zone.Version,
		"changes", len(result.Effect.Changes), "events_put_again", len(result.Lines))
	c.checkpoint(false) // It spares the next start a second engine.
	return nil
}
