package engine

import (
	"slices"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/seqset"
	"github.com/errata-stream/errata/internal/spec"
)

// Everything in an engine follows from its State and its active events. So a
// checkpoint is the State and the sequence numbers of those events, and it does
// not depend on how they are held in memory.

// ActiveSeqs returns the sequence numbers of the active events.
func (e *Engine) ActiveSeqs() *seqset.Set { return new(e.seqs.Clone()) }

// HeldPairs returns the rest of a join's checkpoint: the pairs whose left events are
// sealed, in sessions that go on. They are in no particular order.
func (e *Engine) HeldPairs() []Pair {
	if e.join == nil || e.spec.Window.Type != spec.Session || e.state.SealedThrough == instant.None {
		return nil
	}
	return slices.Collect(e.ActiveIn("", row.Span{Start: instant.None, End: e.layout.keptFrom(e.state.SealedThrough)}))
}

// RedoPair brings back one of the HeldPairs. The lines have their IDs, and right may be nil.
func (e *Engine) RedoPair(p Pair, left, right *event.Line) {
	l, r := half{left.ID, p.Left, e.order.Nanos(left.Nanos), left.Operands}, half{Member: Unmatched}
	if right != nil {
		r = half{right.ID, p.Right, e.order.Nanos(right.Nanos), right.Operands}
	}
	_, _ = e.join.admit(row.Key(left.Key), l, r) // it was read without fault before
}

// Redo carries out a line that was accepted, without judging it. The line must have
// its ID. To restore an engine, Redo a checkpoint's events and Reach its state, then
// do the same for the changes and the state of each later commit.
func (e *Engine) Redo(l *event.Line, seq uint64) { e.free(e.redo(l, active.IDOf(l.ID), seq).removed) }

func (e *Engine) redo(l *event.Line, id active.ID, seq uint64) edit {
	return e.perform(l, id, seq, e.events.Find(id), nil)
}

// Reach takes the engine to a recorded state, after Redo of the lines that led to it.
func (e *Engine) Reach(state State) {
	e.finishPairs()
	e.touchDue(state.Watermark)
	e.conclude(&Commit{State: state})
	e.state = state
}

// Rerun is Redo and Reach for a whole commit, and also works out its effect again. The
// lines that changed anything must have their IDs.
func (e *Engine) Rerun(lines []event.Line, outcomes []Outcome, state State, past History) (_ *Commit, err error) {
	e.edits = make([]edit, len(lines))
	if e.join != nil {
		e.join.begin(0)
	}
	for i := range lines {
		if id := active.IDOf(lines[i].ID); outcomes[i].Changed() {
			e.record(i, id, e.redo(&lines[i], id, e.state.NextSeq+uint64(i)))
		}
	}
	e.finishPairs()
	c := &Commit{State: state, Outcomes: outcomes}
	c.Changes, err = e.changes(&Command{Lines: lines}, state.Watermark, past)
	e.conclude(c)
	e.state = state
	return c, err
}
