// Package facts is how the engine learns about what has left its memory without doing any I/O.
//
// The engine's caller hands it a Set of answers. The engine reads the Set through a Lookup,
// which notes every question that the Set does not answer. If there was any, the engine undoes
// its work and returns them all as a *Missing. The caller adds their answers to the Set, and
// calls the engine again. Package resolve is that caller.
//
// A thaw of cold state that the engine had to postpone counts as such a question, though no list
// has it. Its caller answers it with Engine.Thaw.
//
// An answer is about the job as it was before the command, so it stays true from one run to
// the next. It holds only what the engine needs, and shares no memory with the journal.
//
// To add a kind of question:
//
//  1. Declare the question and its answer in this file.
//  2. Give it a map in Set, a list in Questions, and a method of Lookup. The method's
//     stand-in for a missing answer must be one under which the engine changes nothing.
//  3. Answer it in resolve.Answer.
//  4. If usual commands ask it, have the engine ask it in Foresee too.
package facts

import (
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/row"
)

// Set is the answers for one command. The zero Set has none. The engine only reads it.
type Set struct {
	// MayBeKnown has an entry for each line, which is false if the journal surely has no change
	// to the line's ID. If it is nil, the journal may have a change to any ID.
	MayBeKnown []bool
	// IsNew is nil, or has an entry for each line. That is true only if MayBeKnown's is false, no other line
	// has the same ID, and no line at all has an ID of the form that the server assigns.
	IsNew []bool

	Latest     map[Latest]*Record
	SameText   map[SameText]bool
	LastPlace  map[LastPlace]event.Place
	FinalAfter map[FinalAfter]FinalRow
	RunFrom    map[RunFrom]SealedRun
	Expiry     map[Expiry]core.Expiry
	LastBefore map[LastBefore]Version
	VersionOf  map[VersionOf]Version
}

// Questions lists questions by their kind. A list may have repeats.
type Questions struct {
	Latest     []Latest
	SameText   []SameText
	LastPlace  []LastPlace
	FinalAfter []FinalAfter
	RunFrom    []RunFrom
	Expiry     []Expiry
	LastBefore []LastBefore
	VersionOf  []VersionOf
}

// Missing is the error of a call that needs more facts. The engine is as it was before the call.
type Missing struct {
	Questions
	// Lines are the command's lines, which questions refer to by their indexes.
	Lines []event.Line
	// Job is the job that the questions are about.
	Job core.Job
}

// Error describes the failure.
func (*Missing) Error() string { return "the engine needs facts that it was not given" }

// Latest asks for the last change in the journal to the ID of a line. The answer is nil if there is none.
type Latest struct{ Line int }

// Record is what the engine needs to know of a change in the journal.
type Record struct {
	// Header has a key and a time only if the change is a put.
	core.Header
	Seq, Version uint64
	// Rank is set only in a job with revisions.
	Rank  event.Rank
	IsPut bool
	// SameText is whether the change and the line that asked are puts of equal events.
	SameText bool
	// SameReading is whether they also have the same time, key and operands.
	SameReading bool
}

// SameText asks whether a line of the command puts an event that is equal to one in the journal.
type SameText struct {
	Seq  uint64
	Line int
}

// LastPlace asks where in its database's log the last captured change of some kind to an ID
// was made. The answer is the zero place if the journal has no such change.
type LastPlace struct {
	ID   string
	Kind PlaceKind
}

// PlaceKind is a kind of captured change.
type PlaceKind uint8

const (
	// Bounding changes create or delete their row.
	Bounding PlaceKind = iota
	// Logged changes have a position in the log.
	Logged
)

// Includes reports whether a change that was made at a place is of this kind.
func (k PlaceKind) Includes(place event.Place) bool {
	if k == Bounding {
		return place.Bounds()
	}
	return place.Position != ""
}

// FinalAfter asks for the first final row of a key that ends after a time.
type FinalAfter struct {
	Key  row.Key
	Time int64
}

// FinalRow answers FinalAfter.
type FinalRow struct {
	row.Span
	Found bool
}

// RunFrom asks for the first run of a key that has a sealed left event at or after a time,
// in an asof join.
type RunFrom struct {
	Key  row.Key
	Time int64
}

// SealedRun answers RunFrom.
type SealedRun struct {
	Found bool
	// LastLeft is the time of the run's last left event.
	LastLeft int64
	// Right is where the run's right event is. Its Time is instant.None if the run has none.
	Right event.Position
}

// Expiry asks what retention deletes if State.ExpiredThrough moves to a time. The commits up
// to version Floor are among that, whatever windows they could have reached.
type Expiry struct {
	Through int64
	// RowsThrough is where State.RowsExpiredThrough moves to.
	RowsThrough int64
	Floor       uint64
}

// LastBefore asks for the last version after From whose watermark is before a time.
// The answer is From, with no watermark, if there is none.
type LastBefore struct {
	Watermark int64
	From      Version
}

// VersionOf asks for the version that has the line with a sequence number. That version is
// known to be later than After.
type VersionOf struct {
	Seq   uint64
	After uint64
}

// Version is the part of a stored core.State that retention needs.
type Version struct {
	Number, NextSeq uint64
	Watermark       int64
}
