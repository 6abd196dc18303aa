// Package resolve is the first stage of a write. It reads from storage the facts that the engine
// needs for a command, and has the engine thaw the cold state that it needs, so that Apply does no I/O.
//
// The engine names the facts that it can foresee, and is then run. If it still lacks one, it undoes
// its work and returns its questions, and is run again with the answers. Usually there is one run.
// No read transaction is open during a run.
package resolve

import (
	"context"
	"errors"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/row"
)

// Past is a line of the journal, with its ID filled in.
type Past struct {
	event.Line
	Seq, Version uint64
}

// Record returns what the engine needs of the line to find its event. It shares the line's memory.
func (p *Past) Record() *facts.Record {
	return &facts.Record{Header: core.HeaderOf(&p.Line, p.ID), Seq: p.Seq, Version: p.Version, IsPut: p.Op == event.Put}
}

// Source reads what has left the engine's memory. It reflects every earlier commit.
type Source interface {
	// Line returns a line of the journal.
	Line(seq uint64) (Past, error)
	// MayKnow gives false for the lines whose IDs Latest surely has nothing for.
	// That is nearly all, and asking for all at once is much the quicker.
	// It also gives facts.Set.IsNew.
	MayKnow(lines []event.Line) (known, isNew []bool)
	// Latest returns the line that last changed what is known of an ID, or nil. A
	// retraction that gave no revision has that of the line before it.
	Latest(id []byte) (*Past, error)
	// Changes visits the lines that changed what is known of an ID, latest first.
	Changes(id []byte, visit func(*Past) (more bool)) error
	// Expiry returns what expires beyond a state's own.
	Expiry(from *engine.State, to facts.Expiry) (engine.Expiry, error)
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

// Applier is the part of an engine.Engine that Apply uses.
type Applier interface {
	Foresee(ctx context.Context, cmd *engine.Command, known *facts.Set, exhaustive bool) error
	Thaw(ctx context.Context, cmd *engine.Command) error
	Apply(ctx context.Context, cmd *engine.Command, known *facts.Set) (*engine.Commit, error)
	Seal(commit *engine.Commit) error
}

// Apply has the engine apply a command. After an error the engine is as it was, unless that is a
// failure to read its cold state.
func Apply(ctx context.Context, e Applier, cmd *engine.Command, view View) (commit *engine.Commit, _ error) {
	r := &resolver{ctx: ctx, view: view}
	err := view(func(source Source) error {
		r.known.MayBeKnown, r.known.IsNew = source.MayKnow(cmd.Lines)
		return nil
	})
	if err != nil {
		return nil, err
	}
	runs := 0
	err = r.untilAnswered(func() (err error) {
		// Each line's answer could bring the next line to a new question, and so cost a run. If a
		// second run has not been enough, the engine is asked for all that it could need.
		exhaustive := runs >= 2
		if runs == 0 || exhaustive {
			err = e.Foresee(ctx, cmd, &r.known, exhaustive)
		} else {
			err = e.Thaw(ctx, cmd)
		}
		if err != nil {
			return err
		}
		runs++
		commit, err = e.Apply(ctx, cmd, &r.known)
		return err
	})
	if err != nil || cmd.DryRun {
		return commit, err
	}
	return commit, e.Seal(commit)
}

// Probe returns why a new event with that key and time would be refused, or nil.
func Probe(e *engine.Engine, input int, key row.Key, t, now int64, view View) (refusal *fault.Error, _ error) {
	r := &resolver{ctx: context.Background(), view: view}
	err := r.untilAnswered(func() (err error) {
		refusal, err = e.Probe(input, key, t, now, &r.known)
		return err
	})
	return refusal, err
}

// Retains reports whether retention still keeps a line of the journal.
func Retains(e *engine.Engine, l *Past, view View) (retained bool, _ error) {
	r := &resolver{ctx: context.Background(), view: view}
	change := l.Record()
	err := r.untilAnswered(func() (err error) {
		retained, err = e.Retains(change, &r.known)
		return err
	})
	return retained, err
}

// Rerun has the engine repeat a stored commit, and returns the commit's effect.
func Rerun(e *engine.Engine, lines []event.Line, outcomes []engine.Outcome, state engine.State, view View) (commit *engine.Commit, _ error) {
	r := &resolver{ctx: context.Background(), view: view}
	err := r.untilAnswered(func() (err error) {
		commit, err = e.Rerun(lines, outcomes, state, &r.known)
		return err
	})
	return commit, err
}

// TakeOver has a new engine take over from its predecessor. See engine.Engine.TakeOver.
func TakeOver(ctx context.Context, e, from *engine.Engine, state engine.State, view View) (commit *engine.Commit, differs bool, _ error) {
	r := &resolver{ctx: ctx, view: view}
	err := r.untilAnswered(func() (err error) {
		commit, differs, err = e.TakeOver(ctx, from, state, &r.known)
		return err
	})
	return commit, differs, err
}

// resolver gathers the facts for one call of the engine.
type resolver struct {
	ctx   context.Context
	view  View
	known facts.Set
}

// untilAnswered repeats a call for as long as it fails for lack of facts, and reads those in between.
func (r *resolver) untilAnswered(call func() error) error {
	for {
		err := call()
		missing, isMissing := errors.AsType[*facts.Missing](err)
		if !isMissing {
			return err
		}
		err = r.view(func(source Source) error { return Answer(r.ctx, source, missing, &r.known) })
		if err != nil {
			return err
		}
	}
}
