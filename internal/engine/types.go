package engine

import (
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/join"
	"github.com/errata-stream/errata/internal/engine/rows"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// These are the values that go into an engine and come out of it. Package core describes them.
// They are declared there so that the engine's parts can use them without importing this package.
type (
	Command         = core.Command
	Kind            = core.Kind
	InputSet        = core.InputSet
	State           = core.State
	InputState      = core.InputState
	SourceState     = core.SourceState
	Partition       = core.Partition
	Commit          = core.Commit
	Changes         = core.Changes
	Outcome         = core.Outcome
	Refusal         = core.Refusal
	Sealed          = core.Sealed
	Member          = core.Member
	Pair            = core.Pair
	Pairing         = core.Pairing
	Run             = core.Run
	Tie             = core.Tie
	KeptLevels      = core.KeptLevels
	Expiry          = core.Expiry
	OutdatedError   = core.OutdatedError
	Position        = event.Position
	Page            = rows.Page
	UnreadablePairs = join.UnreadablePairs
)

// These are the kinds of command.
const (
	Batch       = core.Batch
	Transaction = core.Transaction
	Advance     = core.Advance
	Forget      = core.Forget
	Step        = core.Step
	Carry       = core.Carry
	Follow      = core.Follow
	Upgrade     = core.Upgrade
)

// These are the outcomes of a line.
const (
	Inserted  = core.Inserted
	Replaced  = core.Replaced
	Retracted = core.Retracted
	Unchanged = core.Unchanged
	Filtered  = core.Filtered
	Refused   = core.Refused
	Outcomes  = core.Outcomes
	Noted     = core.Noted
	Erased    = core.Erased
)

// MembersPerGroup is how many sealed members of a row are stored together.
const MembersPerGroup = core.MembersPerGroup

// MaxChangedRows is how many rows or pairs the lines of one command may change.
const MaxChangedRows = core.MaxChangedRows

var (
	// Initial is the state of a new job.
	Initial = core.Initial
	// Unmatched stands for the right event of a pair that has none.
	Unmatched = core.Unmatched
	// ErrBacklog fails a command that must wait until Cold.SealSome has worked the backlog off.
	ErrBacklog = core.ErrBacklog
	// Everything is the page of all rows.
	Everything = rows.Everything
	// ErrMemory refuses a command that needs more than its Command.MaxBytes.
	ErrMemory = core.ErrMemory
)

// SetOf returns the set of one input.
func SetOf(input int) InputSet { return core.SetOf(input) }

// PhaseOf returns the phase that a row with an end and a count has at a watermark.
func PhaseOf(job *spec.Spec, end, count, watermark int64) row.Phase {
	return rows.PhaseOf(job, end, count, watermark)
}
