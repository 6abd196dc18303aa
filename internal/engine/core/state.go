package core

import (
	"slices"

	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/spec"
)

// State is all that a job is at one version, apart from its events. Each commit has the next.
// A time that the job does not have yet is instant.None.
type State struct {
	Version uint64
	// NextSeq is the sequence number of the next line. Every line takes one, accepted or not.
	NextSeq   uint64
	Watermark int64
	// Highest is the highest time of any event that was accepted.
	Highest int64
	// SealedThrough says which events are sealed: those whose last window ends by then.
	SealedThrough int64
	// RestatableAfter is the time after which those final rows end that can be restated. It is
	// instant.Never in a job that does not allow that, once it has locked all its final rows.
	RestatableAfter int64
	// SealedEvents and LockedRows count what retention has not deleted.
	SealedEvents uint64
	// RefusedEvents counts every line that was ever refused.
	RefusedEvents uint64
	LockedRows    uint64
	// Inputs has the state of each input, or is empty before the first commit. States share
	// the list, so it is never modified once its commit is made.
	Inputs []InputState

	// Retention has deleted the events whose rows all end by ExpiredThrough, and the commits up to
	// version Floor, which end at FloorSeq.
	ExpiredThrough  int64
	Floor, FloorSeq uint64
	// RowsExpiredThrough is the time by which the rows end that it has deleted. It is ExpiredThrough,
	// unless the job keeps rows longer than their events.
	RowsExpiredThrough int64
	// KeepUntil is the end of the last window that this commit could have reached,
	// events from the future aside. The commit expires with that window.
	KeepUntil int64
}

// InputState is how far one input has come.
type InputState struct {
	// Watermark and Highest are as in State, for this input alone.
	Watermark, Highest int64
	// Cursor is the last version that the input has taken from its upstream job. In an input with a source
	// it counts the commits that were made of that.
	Cursor uint64
	// Source is nil until the input has reached its source.
	Source *SourceState
	// Table is the database table of the first captured change that the input accepted, or "".
	Table string
	// MissedRestatement is the last upstream version that restated rows and had a change refused as late, or 0.
	MissedRestatement uint64
}

// SourceState is how far an input has read a table, a topic or a stream. It is never modified once its commit is made.
type SourceState struct {
	// Origin tells what was read from anything else that has, or will have, its name.
	Origin     string
	Partitions []Partition
	// IsCopying is whether a table's copy is incomplete.
	IsCopying bool
	// Gap says what was found to be missing upstream. It is "" unless that has stopped the source.
	Gap string
}

// Partition is how far one ordered sequence of records has been read. A table and a stream have one.
type Partition struct {
	// Next is where to go on: an offset, a sequence number or a position in a database's log.
	Next uint64
	// Detail completes Next. It is the leader's epoch in Kafka, the last message's time in JetStream, and in
	// PostgreSQL the number of changes that have been taken of the next transaction.
	Detail int64
	// Highest is the highest time of the partition's events.
	Highest int64
}

// Clone returns a copy that may be modified.
func (s *SourceState) Clone() *SourceState {
	clone := *s
	clone.Partitions = slices.Clone(s.Partitions)
	return &clone
}

// Initial is the state of a new job.
var Initial = State{
	Watermark: instant.None, Highest: instant.None, SealedThrough: instant.None,
	ExpiredThrough: instant.None, RowsExpiredThrough: instant.None, KeepUntil: instant.None, RestatableAfter: instant.Never,
}

// Input returns the state of an input.
func (s *State) Input(number int) InputState {
	if number >= len(s.Inputs) {
		return InputState{Watermark: instant.None, Highest: instant.None}
	}
	return s.Inputs[number]
}

// Reached returns a time by which all rows have started, or instant.None.
func (s *State) Reached(job *spec.Spec) int64 {
	if job.Window.Carry != 0 {
		return max(s.Highest, s.Watermark)
	}
	return s.Highest
}

// Horizon returns the time by which final rows end, or instant.None.
func (s *State) Horizon(lateness int64) int64 {
	if s.Watermark == instant.None || lateness == spec.Forever {
		return instant.None
	}
	return s.Watermark - lateness
}

// LockedThrough returns the time by which locked rows end, or instant.None. A final row is locked
// once not even a restatement can change it. It then leaves the engine, and only the file has it.
func (s *State) LockedThrough(lateness int64) int64 {
	return min(s.Horizon(lateness), s.RestatableAfter)
}

// Allows returns how far an input lets the job's watermark go, or instant.None.
func (s *State) Allows(job *spec.Spec, input int) int64 {
	watermark := s.Input(input).Watermark
	if job.Join != nil && job.Join.Right == input && watermark != instant.None {
		return watermark - job.Join.After // A left event waits that long for its matches.
	}
	return watermark
}

// Slowest returns the input that holds the watermark back, or -1 if all are idle.
func (s *State) Slowest(job *spec.Spec, idle InputSet) int {
	slowest := -1
	for i := range job.Inputs {
		if !idle.Has(i) && (slowest < 0 || s.Allows(job, i) < s.Allows(job, slowest)) {
			slowest = i
		}
	}
	return slowest
}

// Job is a job's spec and its state as of the last commit. All the parts of one engine read
// the same Job. Only the engine changes it, and only between commands.
type Job struct {
	Spec  *spec.Spec
	State State
	// IsRestating is whether the command in progress may change the final rows that are not locked.
	IsRestating bool
}

// Horizon returns the time by which final rows end, or instant.None.
func (j *Job) Horizon() int64 { return j.State.Horizon(j.Spec.Lateness) }

// LockedThrough returns the time by which locked rows end, or instant.None.
func (j *Job) LockedThrough() int64 { return j.State.LockedThrough(j.Spec.Lateness) }

// LateThrough returns the time by which those rows end that the command in progress may not change.
func (j *Job) LateThrough() int64 {
	if j.IsRestating {
		return j.LockedThrough()
	}
	return j.Horizon()
}

// LocksLater reports whether the step to a next state may lock other rows than it makes final.
func (j *Job) LocksLater(next *State) bool {
	return j.State.RestatableAfter != instant.Never || next.RestatableAfter != instant.Never
}

// NextVersion returns the version that the command in progress will have.
func (j *Job) NextVersion() uint64 { return j.State.Version + 1 }

// IsStaged reports whether a sequence number is that of a line of the command in progress.
func (j *Job) IsStaged(seq uint64) bool { return seq >= j.State.NextSeq }
