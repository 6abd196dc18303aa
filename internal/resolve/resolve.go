// Package resolve is the first stage of a write: it reads from storage what the engine
// needs to know for a command, and has the engine apply the command.
package resolve

import (
	"context"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/row"
)

// Source reads what has left the engine's memory. It reflects every earlier commit.
type Source interface {
	// Line returns a line of the journal.
	Line(seq uint64) (engine.Past, error)
	// MayKnow gives false for the lines whose IDs Latest surely has nothing for.
	// That is nearly all, and asking for all at once is much the quicker.
	MayKnow(lines []event.Line) []bool
	// Latest returns the line that last changed what is known of an ID, or nil. A
	// retraction that gave no revision has that of the line before it.
	Latest(id []byte) (*engine.Past, error)
	// Changes visits the lines that changed what is known of an ID, latest first.
	Changes(id []byte, visit func(*engine.Past) (more bool)) error
	// Expiry returns what expires beyond a state's own, through a time. The commits up to
	// the version floor are among that, whatever they could have reached.
	Expiry(from *engine.State, through int64, floor uint64) (engine.Expiry, error)
	// StateAt returns the state of a version that has not expired.
	StateAt(version uint64) (engine.State, error)
	// FinalAfter returns the first final row of a key that ends after t. For
	// sessions, it still knows those that expired less than a gap ago.
	FinalAfter(key row.Key, t int64) (span row.Span, found bool, err error)
	// RunFrom returns the first Run of a key that has a left event at or after t.
	RunFrom(key row.Key, t int64) (run engine.Run, found bool, err error)
}

// View runs read in one short read transaction. It may be called many times for one command.
type View func(read func(Source) error) error

// Apply has the engine apply a command. After an error the engine is as it was.
func Apply(ctx context.Context, e *engine.Engine, cmd *engine.Command, view View) (commit *engine.Commit, err error) {
	err = view(func(source Source) error {
		commit, err = e.Apply(ctx, cmd, source)
		return err
	})
	return commit, err
}

// Probe returns why a new event with that key and time would be refused, or nil.
func Probe(e *engine.Engine, input int, key row.Key, t, now int64, view View) (refusal *fault.Error, err error) {
	err = view(func(source Source) error {
		refusal, err = e.Probe(input, key, t, now, source)
		return err
	})
	return refusal, err
}

// Retains reports whether retention still keeps a line of the journal.
func Retains(e *engine.Engine, l *engine.Past, view View) (kept bool, err error) {
	err = view(func(source Source) error {
		kept, err = e.Retains(l, source)
		return err
	})
	return kept, err
}

// Rerun has the engine repeat a stored commit, and returns the commit's effect.
func Rerun(e *engine.Engine, lines []event.Line, outcomes []engine.Outcome, state engine.State, view View) (commit *engine.Commit, err error) {
	err = view(func(source Source) error {
		commit, err = e.Rerun(lines, outcomes, state, source)
		return err
	})
	return commit, err
}

// TakeOver has a new engine take over from its predecessor. See engine.Engine.TakeOver.
func TakeOver(ctx context.Context, e *engine.Engine, from *engine.Handover, state engine.State, view View) (commit *engine.Commit, differs bool, err error) {
	err = view(func(source Source) error {
		commit, differs, err = e.TakeOver(ctx, from, state, source)
		return err
	})
	return commit, differs, err
}
