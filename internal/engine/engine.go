// Package engine is the Apply stage of a write: a command and some facts go in, and a commit
// comes out. It does no I/O, reads no clock and starts no goroutine.
//
// It is a line of parts, each of which sees only the next:
//
//	ledger  ->  direct or join  ->  rows
//
// The ledger owns the active events, and decides what becomes of each line. The middle part makes
// members of events: the events themselves, or their pairs. The rows group members into windows.
// This package connects the three, and adds what concerns a job as a whole: its watermark and its
// retention. Package facts says how the parts learn of what has left memory.
//
// A command is staged in place, and is undone by the opposite edits. That serves transactions
// that are refused, dry runs, commands that are cancelled, and those that lack a fact. Nothing is
// copied or scanned, so a command costs what it changes.
package engine

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/direct"
	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/engine/join"
	"github.com/errata-stream/errata/internal/engine/ledger"
	"github.com/errata-stream/errata/internal/engine/rows"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/engine/window"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// members is the middle part, as this package sees it.
type members interface {
	ledger.Members
	// Marks returns where the events that the staged command changed have an effect on rows.
	Marks(edits iter.Seq[core.NetEdit], wanted core.WantedMarks) []core.Mark
	// Seal takes out of memory what the commit's state says is sealed, and lists it in the commit.
	// It gives the events to release, some at a time.
	Seal(commit *Commit, release func([]timeline.Entry))
	// CountSealed returns what a commit adds to State.SealedEvents, and CountExpired what an
	// expiry takes from it.
	CountSealed(commit *Commit) uint64
	CountExpired(expiry Expiry) uint64
	// Locate returns the places in the journal of a member's events.
	Locate(member active.Event) Pair
}

// Engine holds one job's active events and the rows that are not final. It is not safe for
// concurrent use, even to read.
//
// A method that takes a facts.Set may fail with a *facts.Missing, and then has changed nothing.
// Package resolve finds the answers and calls it again.
type Engine struct {
	Reader

	job       *core.Job
	ledger    *ledger.Ledger
	members   members
	table     *rows.Table
	retention retention
	// join is the middle part if that is a join, and is nil otherwise.
	join *join.Join
	// blank makes the lines of probes.
	blank *event.Reader
}

// New returns the engine of a job that has no commits. The lines that it is given must be read
// with the plan's columns.
func New(s *spec.Spec, plan *agg.Plan) *Engine {
	job := &core.Job{Spec: s, State: Initial}
	events := active.NewSet()
	e := &Engine{job: job, blank: event.NewSchema(s, plan.Columns()).NewReader()}
	if s.Join != nil {
		e.join, e.table = join.New(job, plan, events.View())
		e.members = e.join
	} else {
		e.table = rows.New(job, plan, events.View(), event.OrderOf(s))
		e.members = direct.New(job, events.View(), e.table)
	}
	e.ledger = ledger.New(job, events, e.members)
	e.retention = retention{job: job, bounds: window.NewBounds(s), active: e.ledger.Seqs(), members: e.members}
	e.Reader = Reader{
		Reader: e.table.Reader(), job: job, order: event.OrderOf(s), events: events.View(),
		ledger: e.ledger, members: e.members, join: e.join,
	}
	return e
}

// SetSpec takes a spec that Patch made of the engine's.
func (e *Engine) SetSpec(patched *spec.Spec) { e.job.Spec = patched }

// NextPhaseChange returns the lowest watermark that would change a row's phase, or instant.Never.
func (e *Engine) NextPhaseChange() int64 { return e.table.NextPhaseChange() }

// Expires reports whether a commit at a watermark would move State.ExpiredThrough.
func (e *Engine) Expires(watermark int64) bool { return e.retention.expires(watermark) }

// Foresee asks for the facts that Apply is likely to need for a command, and changes nothing.
// It costs far less than an Apply that fails. With exhaustive, it also asks for all that the
// command's lines could come to need by their effects on each other.
func (e *Engine) Foresee(cmd *Command, known *facts.Set, exhaustive bool) error {
	lookup := facts.NewLookup(known)
	lookup.Exhaustive = exhaustive
	e.ledger.Foresee(cmd, lookup)
	if e.job.Spec.Retention != spec.Off && lookup.Misses() == 0 {
		next := e.nextState(cmd)
		e.ledger.ForeseeTimes(cmd, &next, lookup)
		if err := moveWatermarks(e.job.Spec, cmd, &next); err == nil {
			e.retention.advance(&next, cmd.Now, lookup)
		}
	}
	return lookup.Err(e.job, cmd.Lines)
}

// Apply runs a command, or gives up with the context's error. After an error or a dry run the
// engine is as it was.
func (e *Engine) Apply(ctx context.Context, cmd *Command, known *facts.Set) (*Commit, error) {
	leave := e.table.Within(ctx)
	defer leave()
	lookup := facts.NewLookup(known)
	commit, err := e.stage(ctx, cmd, lookup)
	if err == nil && lookup.Misses() == 0 {
		err = e.complete(cmd, commit, lookup)
	}
	// An error may rest on the stand-in for a missing fact, so the missing facts come first.
	err = cmp.Or(ctx.Err(), lookup.Err(e.job, cmd.Lines), err)
	if err != nil {
		e.rollback()
		return nil, err
	}
	if cmd.DryRun {
		e.rollback()
		return commit, nil
	}
	next := &commit.State
	if cmd.Kind == Forget || !e.job.Spec.ManualSeal {
		next.SealedThrough = next.Horizon(e.job.Spec.Lateness)
	}
	next.SealedThrough = max(next.SealedThrough, next.ExpiredThrough)
	e.keep(next.Watermark)
	e.seal(commit)
	e.retention.count(commit)
	e.job.State = commit.State
	return commit, nil
}

// nextState returns the state that a command starts from: the current one, with the command's
// version and sequence numbers, and with inputs of its own.
func (e *Engine) nextState(cmd *Command) State {
	next := e.job.State
	next.Version++
	next.NextSeq += uint64(len(cmd.Lines))
	next.Inputs = make([]InputState, len(e.job.Spec.Inputs))
	for i := range next.Inputs {
		next.Inputs[i] = e.job.State.Input(i)
	}
	return next
}

// stage passes a command's lines through the parts, and returns a commit with their outcomes.
// Whatever it returns, keep or rollback must follow.
func (e *Engine) stage(ctx context.Context, cmd *Command, lookup *facts.Lookup) (*Commit, error) {
	for isRetry := false; ; isRetry = true {
		commit := &Commit{State: e.nextState(cmd)}
		err := e.ledger.Stage(ctx, cmd, commit, lookup, isRetry)
		if !errors.Is(err, core.ErrRetry) || lookup.Misses() > 0 {
			return commit, err
		}
		e.rollback()
	}
}

// complete works out the watermark, the retention and the changes of a staged command.
func (e *Engine) complete(cmd *Command, commit *Commit, lookup *facts.Lookup) error {
	next := &commit.State
	next.RefusedEvents += uint64(len(commit.Refusals))
	if err := moveWatermarks(e.job.Spec, cmd, next); err != nil {
		return err
	}
	e.retention.advance(next, cmd.Now, lookup)
	commit.Changes = e.changes(cmd.Lines, next.Watermark, lookup)
	return nil
}

// changes returns what the staged lines and a watermark do to the emitted rows.
func (e *Engine) changes(lines []event.Line, watermark int64, lookup *facts.Lookup) []row.Change {
	marks := func(wanted core.WantedMarks) []core.Mark {
		return e.members.Marks(e.ledger.NetEdits(lines, lookup), wanted)
	}
	return e.table.Changes(watermark, rows.Causes{Marks: marks, Events: e.events})
}

// rollback ends a staged command by undoing it.
func (e *Engine) rollback() {
	e.ledger.Rollback()
	e.table.Settle(e.job.State.Watermark)
}

// keep ends a staged command by keeping it, and takes the rows to a watermark.
func (e *Engine) keep(watermark int64) {
	e.ledger.Keep()
	e.table.Settle(watermark)
}

// seal takes out of memory what a commit's state says is sealed, and lists it in the commit.
func (e *Engine) seal(commit *Commit) {
	e.members.Seal(commit, e.ledger.Seal)
	e.ledger.Shrink()
}

// Probe returns why a new event with that key and time would be refused, or nil.
func (e *Engine) Probe(input int, key row.Key, t, now int64, known *facts.Set) (*fault.Error, error) {
	cmd := &Command{Kind: Batch, Lines: []event.Line{e.blank.Blank(input, []byte(key), t)}, Now: now, SkipInvalid: true}
	lookup := facts.NewLookup(known)
	commit, err := e.stage(context.Background(), cmd, lookup)
	e.rollback()
	err = cmp.Or(lookup.Err(e.job, cmd.Lines), err)
	if err != nil || len(commit.Refusals) == 0 {
		return nil, err
	}
	refusal := commit.Refusals[0].Err
	if refusal.Code == fault.InvalidEvent && e.retention.bounds.Writable().Holds(t) {
		return nil, nil // The probe is invalid only because it has no fields.
	}
	return refusal, nil
}

// Retains reports whether a change in the journal still counts: a put until its last row expires,
// and a retraction's revision until its commit does.
func (e *Engine) Retains(change *facts.Record, known *facts.Set) (bool, error) {
	lookup := facts.NewLookup(known)
	retained := e.ledger.Retains(change, lookup)
	return retained, lookup.Err(e.job, nil)
}

// Everything in an engine follows from its State and its active events, and in a join from its
// orphan pairs. So a checkpoint is only the places of those in the journal, and does not depend
// on how they are kept in memory. To restore an engine, Redo a checkpoint's events and pairs and
// Reach its state, then do the same for the changes and the state of each later commit.

// Redo carries out a line that was accepted, without any check. The line must have its ID.
func (e *Engine) Redo(line *event.Line, seq uint64) { e.ledger.Redo(line, seq) }

// RedoPair brings back one of a join's OrphanPairs. The lines have their IDs, and right may be nil.
func (e *Engine) RedoPair(p Pair, left, right *event.Line) { e.join.RedoPair(p, left, right) }

// Reach takes the engine to a recorded state, after Redo of the lines that led to it.
func (e *Engine) Reach(state State) { e.reach(&Commit{State: state}) }

func (e *Engine) reach(commit *Commit) {
	e.keep(commit.State.Watermark)
	e.seal(commit)
	e.job.State = commit.State
}

// Rerun is Redo and Reach for a whole commit, and also works out its effect again. The lines that
// changed anything must have their IDs.
func (e *Engine) Rerun(lines []event.Line, outcomes []Outcome, state State, known *facts.Set) (*Commit, error) {
	lookup := facts.NewLookup(known)
	e.ledger.Restage(lines, outcomes, lookup)
	commit := &Commit{State: state, Outcomes: outcomes, Changes: e.changes(lines, state.Watermark, lookup)}
	if err := lookup.Err(e.job, lines); err != nil {
		e.rollback()
		return nil, err
	}
	e.reach(commit)
	return commit, nil
}
