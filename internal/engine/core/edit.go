package core

import (
	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/event"
)

// Header is what decides whether an event may be added or removed: its input, its key and
// its place in the order of events.
type Header struct {
	event.Position
	// Key is an encoded row.Key.
	Key []byte
	// Operands have the event's items in a job that has each. In any other they may be missing.
	Operands []byte
	Input    uint8
}

// HeaderOf returns the header of the event that a put adds under an ID.
func HeaderOf(put *event.Line, id []byte) Header {
	h := Header{Position: event.Position{Time: put.Time, Nanos: put.Nanos, ID: id}, Key: put.Key, Input: put.Input}
	if put.HasItems() {
		h.Operands = put.Operands
	}
	return h
}

// Edit is what one line does to the active events. An insertion has only Added, a
// retraction has only Removed, and a replacement has both. The missing one is 0.
type Edit struct {
	Removed, Added active.Ref
}

// Inverse returns the edit that undoes this one.
func (e Edit) Inverse() Edit { return Edit{Removed: e.Added, Added: e.Removed} }

// NetEdit is what all the lines of a command do to one ID, taken together.
type NetEdit struct {
	// Before is the ID's active event before the command, and After is the one after it.
	// Either may be 0.
	Before, After active.Ref
	// Restored is whether the two are equal events, so that the command changes nothing.
	Restored bool
}

// Mark says that a changed event is among the causes of the changes to a key's rows at a time.
type Mark struct {
	Time int64
	// Key is the number of the rows' key.
	Key   uint32
	Event active.Ref
}

// WantedMarks tells which marks could be a cause of some change. Others need not be made.
type WantedMarks struct {
	// Before is later than the time of every such mark.
	Before int64
	// ForKey reports whether the key of that number has a change.
	ForKey func(key uint32) bool
	// Spare is an empty list whose memory the marks may take.
	Spare []Mark
}
