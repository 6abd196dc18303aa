// Package event reads events: it splits a request into lines, and takes from
// each the ID, time, key and operands that its job computes with.
package event

import (
	"strconv"

	"github.com/errata-stream/errata/internal/fault"
)

// Limits on one event.
const (
	MaxBytes    = 1 << 20
	MaxNesting  = 64
	MaxIDBytes  = 1024
	MaxKeyBytes = 1024
)

// Op is what a line asks for.
type Op uint8

// The operations.
const (
	Put Op = iota
	Retract
	Filtered // a put that the input's where leaves out: it retracts, if there is anything to
	Invalid  // nothing: Line.Err says why
)

// Form says how to read a line's raw text again. The values are stored.
type Form uint8

// The forms.
const (
	AsSent    Form = iota // a JSON value: an event, or a retraction marked by "_op"
	ByID                  // {"id": ID}: a retraction from a transaction
	Malformed             // not JSON, or not an event in the form that it was sent in
	Captured              // the line of an Origin, and then as AsSent
)

// Line is one change, read and checked. Its slices are never modified.
type Line struct {
	Raw      []byte
	ID       []byte // "input:id" if the input has a name; nil in a put that the server is to assign one
	Key      []byte // an encoded row.Key
	Operands []byte // see UnpackOperands; if the line is not a put, at most its revision
	Time     int64  // in a Filtered line, instant.None if it has none
	Err      *fault.Error
	Nanos    int32 // see instant.Reading
	Number   int32 // from 1, and rising within a request
	Op       Op
	Form     Form
	Input    uint8 // its number in the spec

	capture *capture     // or nil
	schema  *inputSchema // that it was read under, or nil if it is not an event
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
	stored []byte // the text of the form Captured
}

// Stored returns what is kept of the line.
func (l *Line) Stored() Stored {
	s := Stored{l.Raw, l.Number, l.Form, l.Input}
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
	id := append(make([]byte, 0, 24), l.prefix()...)
	id = strconv.AppendUint(append(id, '~'), version, 10)
	return strconv.AppendInt(append(id, '-'), int64(l.Number), 10)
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
