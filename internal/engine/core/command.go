// Package core holds the values that the parts of the engine exchange: a command, a job's
// state, a commit, and the errors that refuse a line. It has no behaviour of its own beyond
// those values. Code outside the engine uses them by their aliases in package engine.
package core

import (
	"math/bits"

	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
)

// Kind is a kind of command. The values are stored.
type Kind uint8

const (
	// Batch has lines that are each accepted or refused on their own.
	Batch Kind = iota
	// Transaction has lines that commit together or not at all.
	Transaction
	// Advance moves the watermark at a client's request.
	Advance
	// Forget is an Advance that also seals the events whose rows are all final.
	Forget
	// Step is an Advance that the job makes itself, because it is idle or its retention was shortened.
	Step
	// Carry gives a fork the events that it takes over from its source. It is a Batch without
	// the guards against future times, after which the fork takes Command.To and Command.Carried.
	Carry
	// Follow is a Batch made of one commit of an input's upstream job or of records of its source, after
	// which that input takes Command.To, Command.Cursor and Command.Source.
	Follow
	// Upgrade gives the job new rules. Its lines are the events that those rules read differently.
	Upgrade
)

// Command is one write. The engine never modifies it.
type Command struct {
	Kind  Kind
	Lines []event.Line
	// SkipInvalid makes a batch refuse its invalid lines one by one, and not fail as a whole.
	SkipInvalid bool
	// To is the new watermark, in the kinds of command that move it. With a Source it is the highest time
	// of the slowest partition, which the input's watermark follows as it otherwise does the events.
	To int64
	// Now is the server's clock. It bounds the times of events and the automatic watermark.
	Now int64
	// Restate lets the lines change final rows, if the spec allows that and they are not locked.
	Restate bool
	// Amends marks a Transaction that an amendment made of stored events. Its lines skip the test of
	// revisions, and have their IDs even if those were assigned.
	Amends bool
	// LockThrough, unless it is nil, leaves the final rows that end after it for later commands to lock.
	LockThrough *int64
	// DryRun asks for the commit that the command would make, and leaves the engine as it was.
	DryRun bool
	// MaxRows is how many rows or pairs the lines may change. If it is 0, MaxChangedRows applies.
	MaxRows int
	// MaxBytes is the size past which the command may not make the engine's hot state grow, or 0 for no limit.
	MaxBytes int64
	// MaxSealedRows is how many rows may have their members listed in the commit itself. The members of more
	// are left as a backlog. If it is 0, or the job has a join, only those of cold rows are.
	MaxSealedRows int
	// Inputs are those whose watermarks move to To. The empty set means all that do not follow a job.
	Inputs InputSet
	// Idle are the inputs that have been quiet for so long that they do not hold the watermark back.
	Idle InputSet
	// Replayed marks a command that another job ran first. A watermark that is behind is then no error.
	Replayed bool
	// Cursor is the input's after a Follow.
	Cursor uint64
	// Source is how far the input has then read its source. It is nil if the input reads a job.
	Source *SourceState
	// IsDivisible is whether a Follow has several records, so that it can be made again in parts.
	IsDivisible bool
	// Carried is the state of each input of the source, in a Carry.
	Carried []InputState
}

// MaxChangedRows is how many rows or pairs the lines of one command may change.
const MaxChangedRows = 5_000_000

// CheckSize returns the error that fails the command if it may not change so many rows or pairs.
func (c *Command) CheckSize(changed int) error {
	switch {
	case c.Kind == Upgrade: // An upgrade changes no more rows than are in memory already.
		return nil
	case changed > MaxChangedRows:
		return fault.New(fault.TooLarge, "the request changes more than the limit of 5,000,000 rows or pairs: send it in parts")
	case c.MaxRows > 0 && changed > c.MaxRows:
		return fault.New(fault.TooLarge, "the request changes more than the %d rows or pairs that there is memory for: "+
			"send it in parts, or raise --max-memory", c.MaxRows)
	}
	return nil
}

// InputSet has a bit for each input, by its number in the spec.
type InputSet uint32

// SetOf returns the set of one input.
func SetOf(input int) InputSet { return 1 << input }

// Has reports whether an input is in the set.
func (s InputSet) Has(input int) bool { return s&SetOf(input) != 0 }

// First returns the lowest input of a set that is not empty.
func (s InputSet) First() int { return bits.TrailingZeros32(uint32(s)) }
