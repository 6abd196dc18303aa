package job

import (
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/store"
)

const (
	maxQueuedWrites = 4096
	// A group takes no more writes once it has this many lines, which bounds how
	// long its first write waits for its last.
	maxGroupLines = 1 << 15

	reloadPause = 30 * time.Second
)

// writerState is guarded by the job's lock.
type writerState struct {
	checkpointed   engine.State
	checkpointedAt time.Time
	loadedAt       time.Time // when that was last tried
	idle           idleClock
}

// run is the job's one writer.
func (j *Job) run() {
	defer close(j.stopped)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-j.stop:
			return
		case r := <-j.queue:
			j.commit(j.gather(r))
		case <-timer.C:
		case <-j.nudge:
		}
		timer.Reset(j.upkeep())
	}
}

// gather returns a write and those waiting behind it.
func (j *Job) gather(first *request) []*request {
	group := []*request{first}
	for lines := 1 + len(first.Lines); lines < maxGroupLines && len(j.queue) > 0; {
		r := <-j.queue
		group, lines = append(group, r), lines+1+len(r.Lines)
	}
	return group
}

// commit applies a group of writes in one transaction, and only then answers them:
// even a refusal may rest on an earlier write of the group.
func (j *Job) commit(group []*request) {
	j.mu.Lock()
	err := j.commitLocked(group)
	j.mu.Unlock()
	for _, r := range group {
		if err != nil {
			r.receipt, r.err = nil, err
		}
		close(r.done)
	}
}

func (j *Job) commitLocked(group []*request) error {
	began := time.Now()
	err := j.update(func(tx *store.Writer) error {
		past := j.newJournal(&tx.Reader)
		for _, r := range group {
			if err := j.apply(tx, past, r); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	var commits int
	var lines [engine.Outcomes]int
	for _, r := range group {
		if r.committed {
			commits++
			for outcome, n := range r.receipt.Lines {
				lines[outcome] += n
			}
		}
	}
	if commits > 0 {
		j.publish(&head{Status: j.engine.Status(), store: j.head.Load().store})
		j.metrics.Committed(commits, lines[:], time.Since(began))
	}
	return nil
}

// update runs a write transaction, under the job's lock. If it fails, memory may
// be ahead of the disk, so the job is loaded again.
func (j *Job) update(write func(*store.Writer) error) error {
	h := j.head.Load()
	if h.err != nil {
		return h.err
	}
	if err := h.store.Update(write); err != nil {
		j.logFailure("a commit failed; reloading the job", err)
		j.reload()
		return storageFault(err)
	}
	return nil
}

// upkeep does what is due apart from writes, and returns how long the rest can wait.
func (j *Job) upkeep() time.Duration {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.head.Load().err != nil && time.Since(j.writer.loadedAt) >= reloadPause {
		j.reload()
	}
	wait := j.followClock()
	if j.head.Load().err != nil {
		return reloadPause
	}
	return min(wait, j.checkpointIfDue())
}

// step commits a watermark that no request asked for.
func (j *Job) step(to int64) error {
	return j.commitLocked([]*request{{Write: &Write{Command: engine.Command{Kind: engine.Step, To: to}}}})
}
