package writer

import (
	"math"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/store"
)

// A step of cold work is this large at the least. It grows with the lines that have been written
// since the last, so that the work keeps up with them, and it is larger while no request comes.
const (
	stepBytes, stepBytesPerLine     = 512 << 10, 256
	stepMembers, stepMembersPerLine = 4096, 2
	quietStepFactor                 = 8
	// spillStepEvents is the size of a part of a spill. Such parts are worth taking only while fewer than
	// maxLinesPerSpillStep come between two of them, since each line may undo as much as 25 events' work.
	spillStepEvents      = 50_000
	maxLinesPerSpillStep = 1000
	// maxSealedRows is how many rows a commit may seal by itself, in about the time of a step.
	maxSealedRows = 256
	// quietTime is how long after a write or a read the job counts as quiet.
	quietTime = 100 * time.Millisecond
)

// coldWork is what a job leaves to be done between writes: sealing the backlog, merging the files of
// cold state, and storing what those and the spills have queued. It is done in steps of bounded size, each
// a group of its own, so that a write waits for only one unless it needs their result.
type coldWork struct {
	job *loaded
	// last is the group of the last step, or nil. due is whether that step left more to do.
	last *group
	due  bool
	// lines counts those that have been written since then, and busyAt is when the last write or read came.
	lines  int
	busyAt time.Time
	// lastWriteLines counts those of the last write, and linesSinceSpillStep those since the last part
	// of a spill. isSpilling is whether that spill has yet to be completed.
	lastWriteLines, linesSinceSpillStep int
	isSpilling                          bool
}

// beforeWrite comes before each write. While all is hot, it takes the step of sealing that there was no
// time for since the last. That step is in the write's own group, and so needs no fsync.
func (c *coldWork) beforeWrite() error {
	if c.hasHotBacklog() && c.lines > 0 {
		sealed, err := c.sealSome(stepMembers + stepMembersPerLine*c.lines)
		if err != nil {
			return err
		}
		c.lines = 0
		c.job.pipeline.openGroup().update.AppendSealed(sealed)
	}
	return c.spillIfDue()
}

// sealSome works off about so many members of the backlog. Small rows cost more than their members do, so
// it then goes on until it has also kept up with the lines that were written since the last step.
func (c *coldWork) sealSome(members int) (sealed []engine.Sealed, _ error) {
	backlog := &c.job.engine.Cold
	owed := stepMembersPerLine * c.lines
	for ; members > 0 && backlog.HasBacklog(); members = owed {
		some, err := backlog.SealSome(max(members, stepMembers))
		if err != nil {
			return nil, err
		}
		for i := range some {
			owed -= len(some[i].Events)
		}
		sealed = append(sealed, some...)
	}
	return sealed, nil
}

func (c *coldWork) hasHotBacklog() bool {
	e := c.job.engine
	return !e.Cold.InUse() && e.Cold.HasBacklog()
}

// wrote follows each write.
func (c *coldWork) wrote(lines int) {
	c.lines += lines
	c.lastWriteLines = lines
	c.linesSinceSpillStep += lines
	c.busyAt = time.Now()
}

// ready returns a channel that is closed when the next step is due, or nil if none is known to be.
func (c *coldWork) ready() <-chan struct{} {
	switch {
	case c.last != nil:
		return c.last.done
	case c.due:
		return alreadyClosed
	}
	return nil
}

var alreadyClosed = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// stepIfDue takes a step, unless the last is still on its way to the disk.
func (c *coldWork) stepIfDue() error {
	if c.last != nil && !isClosed(c.last.done) {
		return nil
	}
	return c.step()
}

// step takes one step, if there is anything to do.
func (c *coldWork) step() (err error) {
	e := c.job.engine
	bytes := stepBytes + stepBytesPerLine*c.lines
	members := stepMembers + stepMembersPerLine*c.lines
	if time.Since(c.busyAt) > quietTime {
		bytes *= quietStepFactor
		members *= quietStepFactor
	}
	c.last = nil

	var sealed []engine.Sealed
	if e.Cold.HasBacklog() {
		sealed, err = c.sealSome(members)
		c.job.checkpoint.outdated = true
	}
	c.lines = 0
	// Merging gets what the queue leaves of the step. It must not wait for an empty queue, which
	// a job that spills with each write never has.
	e.Area.Files.Collect()
	room := bytes - int(e.Area.Files.Bytes())
	if err == nil && room > 0 {
		c.due, err = e.Tidy(room)
	}
	if err != nil {
		return err
	}
	c.due = c.due || e.Cold.HasBacklog()
	batch := e.Area.Files.NextBatch(bytes)
	if batch != nil || len(sealed) > 0 {
		c.last = c.job.pipeline.chore(func(u *store.Update) {
			u.AppendSealed(sealed)
			u.WriteCold(batch)
		}, c.recounter())
	}
	return c.spillIfDue()
}

// recounter returns the function that shows readers how many events a step has left active, or nil if no step
// changes that. In a job with each, an event stays active until its last item is worked off.
func (c *coldWork) recounter() func() {
	if !c.job.spec.HasEach() {
		return nil
	}
	status := c.job.engine.Status()
	life := c.job.pipeline.persister.triage.life
	return func() { life.publish(status) }
}

// stepUntil takes steps, with no write between them, until a test passes.
func (c *coldWork) stepUntil(passes func() bool) error {
	for !passes() {
		if err := c.last.wait(); err != nil {
			return err
		}
		c.busyAt = time.Time{}
		if err := c.step(); err != nil {
			return err
		}
	}
	return nil
}

// drain works off the whole backlog.
func (c *coldWork) drain() error { return c.seal(math.MaxInt) }

// seal works off the backlog, in at most so many steps.
func (c *coldWork) seal(steps int) error {
	return c.stepUntil(func() bool {
		steps--
		return steps < 0 || !c.job.engine.Cold.HasBacklog()
	})
}

// spillIfDue spills, or takes a step towards that, if the budget asks for it.
func (c *coldWork) spillIfDue() error {
	if !c.job.engine.IsDue() || !c.prepareSpill() {
		return nil
	}
	return c.spill()
}

// prepareSpill does a part of a spill, so that no write waits for all of it. It returns true in place
// of that if the rest is short, or if writes come too fast for the parts to get ahead.
func (c *coldWork) prepareSpill() (ready bool) {
	lines := c.lastWriteLines
	if c.isSpilling {
		lines = c.linesSinceSpillStep
	}
	isBusy := lines > maxLinesPerSpillStep && time.Since(c.busyAt) < quietTime
	c.linesSinceSpillStep = 0
	c.isSpilling = !isBusy && c.job.engine.SpillSome(spillStepEvents)
	c.due = true
	c.job.checkpoint.outdated = true
	return !c.isSpilling
}

// spill makes the job's hot state cold.
func (c *coldWork) spill() error {
	// Writes may outrun the steps, and what is queued must not grow with each spill.
	if c.job.engine.Area.Files.Bytes() > stepBytes {
		if err := c.sendAll().wait(); err != nil {
			return err
		}
	}
	c.job.pipeline.closeGroup() // The persister can work meanwhile.
	c.job.checkpoint.outdated = true
	c.due = true
	c.isSpilling = false
	return c.job.engine.Spill()
}

// sendAll sends all that is queued to the disk. It returns the group of the last step, which may be nil.
func (c *coldWork) sendAll() *group {
	files := c.job.engine.Area.Files
	for !files.IsSettled() {
		batch := files.NextBatch(quietStepFactor * stepBytes)
		c.last = c.job.pipeline.chore(func(u *store.Update) { u.WriteCold(batch) }, nil)
	}
	return c.last
}
