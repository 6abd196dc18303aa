package engine

import (
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/event"
)

// These are the values that go into an engine and come out of it. Package core describes them.
// They are declared there so that the engine's parts can use them without importing this package.
type (
	Command       = core.Command
	Kind          = core.Kind
	InputSet      = core.InputSet
	State         = core.State
	InputState    = core.InputState
	Commit        = core.Commit
	Outcome       = core.Outcome
	Refusal       = core.Refusal
	Sealed        = core.Sealed
	Member        = core.Member
	Pair          = core.Pair
	Pairing       = core.Pairing
	Run           = core.Run
	Tie           = core.Tie
	Expiry        = core.Expiry
	OutdatedError = core.OutdatedError
	Position      = event.Position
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
)

// MaxChangedRows is how many rows or pairs the lines of one command may change.
const MaxChangedRows = core.MaxChangedRows

var (
	// Initial is the state of a new job.
	Initial = core.Initial
	// Unmatched stands for the right event of a pair that has none.
	Unmatched = core.Unmatched
	// ErrMemory refuses a command that inserts an event beyond its Command.MaxBytes.
	ErrMemory = core.ErrMemory
)

// SetOf returns the set of one input.
func SetOf(input int) InputSet { return core.SetOf(input) }
