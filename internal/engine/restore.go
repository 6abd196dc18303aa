package engine

import (
	"iter"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/row"
)

// Everything in an engine follows from its State and its active events. So a
// checkpoint is the State and the sequence numbers of those events, and it does
// not depend on how they are held in memory.

// ActiveSeqs yields the sequence number of each active event, in no particular order.
func (e *Engine) ActiveSeqs() iter.Seq[uint64] { return e.ActiveIn("", row.Always) }

// Redo carries out a line that was accepted, without judging it. The line must have
// its ID. To restore an engine, Redo a checkpoint's events and Reach its state, then
// do the same for the changes and the state of each later commit.
func (e *Engine) Redo(l *event.Line, seq uint64) {
	id := active.IDOf(l.ID)
	e.free(e.perform(l, id, seq, e.events.Find(id), nil).removed)
}

// Reach takes the engine to a recorded state, after Redo of the lines that led to it.
func (e *Engine) Reach(state State) {
	e.touchDue(state.Watermark)
	e.settle(state.Watermark)
	e.seal(state.SealedThrough)
	e.state = state
}
