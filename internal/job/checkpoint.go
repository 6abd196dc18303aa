package job

import (
	"cmp"
	"slices"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
)

const (
	// A job with few writes gets a checkpoint this long after the last one.
	checkpointAge         = time.Minute
	minCheckpointDistance = 1 << 10
)

// checkpointDistance returns how far apart checkpoints should be. Retention frees
// space a checkpoint at a time, so there they are a share of what is retained.
func (j *Job) checkpointDistance(s *engine.Status) uint64 {
	distance := uint64(store.CheckpointLines)
	if j.Spec().Retention != spec.Off {
		retained := store.Distance(s.Version-s.Floor, s.NextSeq-s.FloorSeq)
		distance = min(distance, max(retained/4, minCheckpointDistance))
	}
	return max(distance, s.ActiveEvents/4) // each has a bit for every active event, and recovery reads them all anyway
}

// checkpointIfDue returns how long until one next may be, without more writes.
func (j *Job) checkpointIfDue() time.Duration {
	now, then := j.engine.Status(), &j.writer.checkpointed
	if j.isCheckpointed() {
		return maxSleep
	} else if left := failurePause - time.Since(j.writer.failedAt); left > 0 { // or a bad disk would be tried without end
		return left
	}
	left := checkpointAge - time.Since(j.writer.checkpointedAt)
	if left > 0 && store.Distance(now.Version-then.Version, now.NextSeq-then.NextSeq) < j.checkpointDistance(&now) {
		return left
	}
	j.checkpoint(left > 0) // a failure is logged, and it is tried again
	return checkpointAge
}

// Checkpoint takes a checkpoint now and returns its version.
func (j *Job) Checkpoint() (version uint64, err error) {
	err = j.locked(func(e *engine.Engine) error {
		version = e.Status().Version
		return j.finish(j.checkpoint(false))
	})
	return version, err
}

func (j *Job) isCheckpointed() bool {
	return j.engine.Status().Version == j.writer.checkpointed.Version && !j.writer.onlyBegun
}

// checkpoint begins one, and also frees what retention has deleted. A busy job spreads it
// over its next writes.
func (j *Job) checkpoint(busy bool) *group {
	g, status := new(group), j.engine.Status()
	if j.isCheckpointed() {
		return g
	}
	j.begin(g, func(tx *store.Update) error {
		j.writer.checkpointed, j.writer.checkpointedAt = status.State, time.Now() // a failure loads both anew
		put := tx.PutCheckpoint
		if j.writer.onlyBegun = busy; busy {
			put = tx.BeginCheckpoint
		}
		put(checkpointOf(j.engine), j.checkpointDistance(&status))
		if status.ExpiredThrough != instant.None && j.exports.Load() == 0 {
			// An expired session is remembered for one more gap, so that no event joins it.
			tx.Trim(status.ExpiredThrough-j.Spec().Window.Gap, min(status.Floor, j.held()))
		}
		return nil
	}, func() {
		j.metrics.Checkpointed(time.Since(g.began))
		j.log.Debug("checkpoint", "version", status.Version, "took", time.Since(g.began))
	})
	return g
}

func checkpointOf(e *engine.Engine) *store.Checkpoint {
	c := &store.Checkpoint{State: e.Status().State, Active: *e.ActiveSeqs(), Held: e.HeldPairs()}
	slices.SortFunc(c.Held, inJournalOrder)
	return c
}

func inJournalOrder(a, b engine.Pair) int {
	return cmp.Or(cmp.Compare(a.Left.Seq, b.Left.Seq), cmp.Compare(a.Right.Seq, b.Right.Seq))
}
