// Package event reads events: it splits a request into lines, and takes from
// each the ID, time, key and operands that its job computes with.
//
// A Schema is compiled once from a job's spec, and says which fields to take. Each request then
// uses a Reader of its own, which has an InputReader for each of the job's inputs. A line that was
// stored is read again by the same code, so recovery sees what the request saw.
//
// An InputReader finds the events in a body. Its lineReader makes a line of each, with the key and
// the operands that a memberReader encodes. Both get the event's values from a fieldReader.
package event

import (
	"strconv"

	"github.com/errata-stream/errata/internal/fault"
)

// These are the limits on one event.
const (
	MaxBytes    = 1 << 20
	MaxNesting  = 64
	MaxIDBytes  = 1024
	MaxKeyBytes = 1024
)

// Op is what a line asks for.
type Op uint8

// These are the operations.
const (
	// Put adds an event, or replaces the one that has its ID.
	Put Op = iota
	// Retract withdraws the event that has the line's ID.
	Retract
	// Filtered is a put that the input's where leaves out. It retracts the event that has its ID,
	// if there is one.
	Filtered
	// Invalid is a line that asks for nothing. Line.Err says what is wrong with it.
	Invalid
)

// Form says how to read a line's raw text again. The values are stored.
type Form uint8

// These are the forms.
const (
	// AsSent is a JSON value: an event, or a retraction that is marked by "_op".
	AsSent Form = iota
	// ByID is a retraction from a transaction, written as {"id": ID}.
	ByID
	// Malformed is text that is not JSON, or is not an event in the format that it was sent in.
	Malformed
	// Captured is a database's change: one line of text with its Origin, and then text as in
	// AsSent.
	Captured
)

// Line is one change, read and checked. Its slices are never modified.
type Line struct {
	// Raw is the line's text, to be read as Form says. A Captured line's origin is not part of it.
	Raw []byte
	// ID is the event's ID, as "input:id" if the input has a name. It is nil in a put whose ID the
	// server is to assign.
	ID []byte
	// Key is the event's key, as an encoded row.Key.
	Key []byte
	// Operands is what UnpackOperands reads. A line that is not a put has at most its Rank here.
	Operands []byte
	// Time is the event's time in Unix milliseconds. It is instant.None in a Filtered line that has
	// none.
	Time int64
	// Err says why the line is Invalid.
	Err *fault.Error
	// Nanos is the part of the time below a millisecond, as in instant.Reading.
	Nanos int32
	// Number counts from 1, and rises within a request.
	Number int32
	Op     Op
	Form   Form
	// Input is the index of the line's input in the spec.
	Input uint8
	// LacksTime is whether the event has yet to be given the time of its commit, by Reader.WithTime.
	LacksTime bool

	// capture is nil unless the line is a database's change.
	capture *capture
	// schema is what the line was read under. It is nil if the line is not an event.
	schema *inputSchema
}

// Stored is what is kept of a line, which is enough to read it again.
type Stored struct {
	Raw    []byte
	Number int32
	Form   Form
	Input  uint8
}

// Sent returns the line's event, or what was sent in its place.
func (s Stored) Sent() []byte {
	if s.Form == Captured {
		_, event := cutOrigin(s.Raw)
		return event
	}
	return s.Raw
}

// capture is what a line has beside its event if it is a database's change.
type capture struct {
	*Origin
	// stored is the line's whole text in the form Captured.
	stored []byte
}

// Stored returns what is kept of the line.
func (l *Line) Stored() Stored {
	s := Stored{Raw: l.Raw, Number: l.Number, Form: l.Form, Input: l.Input}
	if l.capture != nil {
		s.Raw = l.capture.stored
	}
	return s
}

// IsCaptured reports whether the line is a database's change.
func (l *Line) IsCaptured() bool { return l.capture != nil }

// Table returns the table that a captured change is of, or "".
func (l *Line) Table() string {
	if l.capture == nil {
		return ""
	}
	return l.capture.Table
}

// Name returns the line's ID in the commit of that version: its own, or the one
// assigned to it. Only a line that is Invalid or Filtered can have none.
func (l *Line) Name(version uint64) []byte {
	if l.ID != nil || l.Op != Put {
		return l.ID
	}
	id := make([]byte, 0, 24)
	id = append(id, l.prefix()...)
	id = append(id, '~')
	id = strconv.AppendUint(id, version, 10)
	id = append(id, '-')
	return strconv.AppendInt(id, int64(l.Number), 10)
}

// prefix returns what the IDs of the line's input start with.
func (l *Line) prefix() string {
	if l.schema == nil {
		return ""
	}
	return l.schema.prefix
}

// LooksAssigned reports whether the line's ID has the form of those that the server assigns.
func (l *Line) LooksAssigned() bool {
	_, _, assigned := cutAssigned(l.ID[len(l.prefix()):])
	return assigned
}

// Batch is the lines of one request.
type Batch struct {
	Lines    []Line
	Warnings []string
}

// fail makes the line Invalid, and adds the line's number and ID to the error.
func (l *Line) fail(err *fault.Error) {
	err.Line = int(l.Number)
	err.ID = string(l.ID)
	l.Op = Invalid
	l.Err = err
}

// invalidValue returns the error for a field whose value cannot be used.
func invalidValue(field string, value []byte, why error) *fault.Error {
	return fault.InField(fault.InvalidEvent, field, "%s %v", fault.Quote(literal(value)), why)
}
