package journal

import (
	"cmp"
	"slices"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/spill"
	"github.com/errata-stream/errata/internal/store"
)

const minCheckpointDistance = 1 << 10

// CheckpointOf returns the checkpoint from which a Rebuilder can make an engine again. The engine's
// Cold.CanCheckpoint must be true.
func CheckpointOf(e *engine.Engine) (*store.Checkpoint, error) {
	orphans, err := e.OrphanPairs()
	slices.SortFunc(orphans, ComparePairs)
	return &store.Checkpoint{State: e.Status().State, Active: *e.ActiveSeqs(), Orphans: orphans, Levels: e.KeptLevels()}, err
}

// ComparePairs orders pairs by where their events are in the journal.
func ComparePairs(a, b engine.Pair) int {
	return cmp.Or(cmp.Compare(a.Left.Seq, b.Left.Seq), cmp.Compare(a.Right.Seq, b.Right.Seq))
}

// CheckpointDistance returns how far apart a job's checkpoints should be, as Distance measures.
func CheckpointDistance(job *spec.Spec, s *engine.Status) uint64 {
	distance := uint64(store.CheckpointLines)
	if job.Retention != spec.Off {
		// Retention frees space a checkpoint at a time, so it needs several in what it retains.
		retained := store.Distance(s.Version-s.Floor, s.NextSeq-s.FloorSeq)
		distance = min(distance, max(retained/4, minCheckpointDistance))
	}
	// A checkpoint has a bit for every active event, and recovery reads all those events anyway.
	return max(distance, s.ActiveEvents/4)
}

// DueDistance is CheckpointDistance for an engine's next checkpoint. If recovery resumes from that one,
// the commits after it are all that it reads, so there must be few.
func DueDistance(job *spec.Spec, e *spill.Engine) uint64 {
	distance := CheckpointDistance(job, new(e.Status()))
	if e.IsResumable() {
		return min(distance, 3*store.CheckpointLines)
	}
	return distance
}

// Distance measures the work of replaying the journal from one state to a later one.
func Distance(from, to *engine.State) uint64 {
	return store.Distance(to.Version-from.Version, to.NextSeq-from.NextSeq)
}

// StretchOf names the history between two states, less what has expired by the latest state.
func StretchOf(job *spec.Spec, from, to, latest *engine.State) store.Stretch {
	return store.Stretch{From: from, To: to, Expired: latest.ExpiredThrough, Lateness: job.Lateness, Gap: job.Window.Gap}
}
