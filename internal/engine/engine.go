// Package engine is the Apply stage of a write: a command and some facts go in, and a commit
// comes out. It reads no clock, and no result depends on how many cores it has. Apply does no I/O, and the other methods
// do none but to read the cold.Store that the engine was given.
//
// It is a line of parts, each of which sees only the next:
//
//	ledger  ->  direct, each or join  ->  rows
//
// The ledger owns the active events, and decides what becomes of each line. The middle part makes
// members of events: the events themselves, their items or their pairs. The rows group members into windows.
// This package connects the three, and adds what concerns a job as a whole: its watermark and its
// retention. Package facts says how the parts learn of the journal, and package cold how they keep
// state on disk.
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

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/engine/cold"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/direct"
	"github.com/errata-stream/errata/internal/engine/each"
	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/engine/join"
	"github.com/errata-stream/errata/internal/engine/ledger"
	"github.com/errata-stream/errata/internal/engine/rows"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/engine/window"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/spec"
)

// members is the middle part, as this package sees it.
type members interface {
	ledger.Members
	// Marks returns where the events that the staged command changed have an effect on rows.
	Marks(edits iter.Seq[core.NetEdit], wanted core.WantedMarks) []core.Mark
	// Seal takes out what the commit's state says is sealed, or adds it to the backlog, and lists the
	// former in the commit. It gives the events to release, some at a time. It returns what the commit
	// adds to State.SealedEvents, and CountExpired what an expiry takes from that.
	Seal(commit *Commit, release func([]timeline.Entry)) (counted int64)
	CountExpired(expiry Expiry) uint64
	// SealSome takes out and lists about so many members of the backlog.
	SealSome(members int, release func([]timeline.Entry)) []Sealed
	// Spill, SpillSome, HasCold, AppendHeader and Resume are those of rows.Table, for this part and the next together.
	Spill(sizes cold.Sizes, keepBytes int64)
	SpillSome(sizes cold.Sizes, work int, evict func(*timeline.Entry)) (worked bool)
	HasCold() bool
	AppendHeader(dst []byte) []byte
	Resume(in *codec.Decoder)
	// Locate returns the places in the journal of a member's events.
	Locate(member *cold.Member) Pair
}

// Engine holds one job's active events and the rows that are not locked. It is not safe for
// concurrent use, even to read.
//
// A method that takes a facts.Set may fail with a *facts.Missing, and then has changed nothing.
// Package resolve finds the answers and calls it again. After a failure to read the cold store,
// drop the engine.
type Engine struct {
	Reader
	// Cold moves the engine's state to its store.
	Cold Cold

	job       *core.Job
	plan      *agg.Plan
	access    *cold.Access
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
// with the plan's columns. store is empty, and may be nil if the engine never spills.
func New(s *spec.Spec, plan *agg.Plan, store cold.Store) *Engine {
	job := &core.Job{Spec: s, State: Initial}
	events := active.NewSet()
	access := cold.NewAccess(store)
	e := &Engine{job: job, plan: plan, access: access, blank: event.NewSchema(s, plan.Columns()).NewReader()}
	switch {
	case s.Join != nil:
		e.join, e.table = join.New(job, plan, events, access)
		e.members = e.join
	case s.HasEach():
		e.members, e.table = each.New(job, plan, events, access)
	default:
		e.table = rows.New(job, plan, events, event.OrderOf(s), access)
		e.members = direct.New(job, events.View(), e.table)
	}
	e.ledger = ledger.New(job, events, e.members, access)
	e.retention = retention{job: job, bounds: window.NewBounds(s), active: e.ledger.Seqs(), members: e.members, table: e.table}
	e.Cold = Cold{
		job: job, access: access, ledger: e.ledger, members: e.members, table: e.table,
		bounds: e.retention.bounds, waitsForBacklog: s.Join != nil || s.HasEach() || s.HasLevels(),
	}
	e.Reader = Reader{
		Reader: e.table.Reader(), job: job, access: access, order: event.OrderOf(s), events: events.View(),
		ledger: e.ledger, members: e.members, table: e.table, join: e.join,
	}
	return e
}

// SetSpec takes a spec that Patch made of the engine's.
func (e *Engine) SetSpec(patched *spec.Spec) { e.job.Spec = patched }

// WholeAggregates returns the names of the aggregates that need all of a row's values in memory while
// the row changes.
func (e *Engine) WholeAggregates() []string { return e.plan.WholeNames() }

// NeedsWholeMilliseconds reports whether a change to an event needs its key's other events of the same
// millisecond in memory, since their order matters.
func (e *Engine) NeedsWholeMilliseconds() bool { return e.plan.Ordered || e.join != nil }

// NextPhaseChange returns the lowest watermark that would change a row's phase, or instant.Never.
func (e *Engine) NextPhaseChange() int64 { return e.table.NextPhaseChange() }

// Expires reports whether a commit at a watermark would move State.ExpiredThrough.
func (e *Engine) Expires(watermark int64) bool { return e.retention.expires(watermark) }

// TrackUnreadablePairs has a join note, from now on, the pairs that it leaves out because it cannot
// read them. With nil it stops. Redo does not refuse such a pair, as Apply does.
func (e *Engine) TrackUnreadablePairs(pairs *UnreadablePairs) {
	if e.join != nil {
		e.join.Track(pairs)
	}
}

// Prepare does work ahead that the next command is likely to need. It is for when none is waiting.
func (e *Engine) Prepare() { e.ledger.PrepareSearch() }

// Foresee asks for the facts that Apply is likely to need for a command, and thaws the cold state
// that it is. It costs far less than an Apply that fails. With exhaustive, it also asks for all that
// the command's lines could come to need by their effects on each other.
func (e *Engine) Foresee(ctx context.Context, cmd *Command, known *facts.Set, exhaustive bool) error {
	defer e.takeRightsOf(cmd)()
	lookup := facts.NewLookup(known, e.access)
	lookup.Exhaustive = exhaustive
	var backlog error
	err := e.readFor(ctx, cmd, func() {
		e.ledger.Foresee(cmd, lookup)
		if lookup.Misses() == 0 && (e.job.Spec.Retention != spec.Off || e.access.InUse) {
			backlog = e.foreseeState(cmd, lookup)
		}
	})
	return cmp.Or(err, backlog, lookup.Err(e.job, cmd.Lines))
}

// takeRightsOf tells the parts whether a command may restate, until end is called.
func (e *Engine) takeRightsOf(cmd *Command) (end func()) {
	e.job.IsRestating = cmd.Restate && e.job.Spec.Restate
	return func() { e.job.IsRestating = false }
}

// foreseeState guesses the state that a command leads to, and reads what that would expire and the
// cold rows that it would change.
func (e *Engine) foreseeState(cmd *Command, lookup *facts.Lookup) error {
	next := e.nextState(cmd)
	e.ledger.ForeseeTimes(cmd, &next, lookup)
	if moveWatermarks(e.job.Spec, cmd, &next) != nil {
		return nil // Apply refuses the command.
	}
	if err := e.retention.advance(&next, cmd.Now, lookup); err != nil || lookup.Misses() > 0 {
		return err
	}
	// By then Apply has named the true state, whose rows a guess must not replace.
	if !lookup.Exhaustive {
		e.lockAndSeal(cmd, &next)
		e.table.ReadyFor(&next, true)
	}
	return nil
}

// Thaw does the thaws that the last Apply of a command had to postpone.
func (e *Engine) Thaw(ctx context.Context, cmd *Command) error { return e.readFor(ctx, cmd, func() {}) }

// readFor is cold.Access.Read for a command, which it gives up for if that is cancelled or over its limit.
func (e *Engine) readFor(ctx context.Context, cmd *Command, work func()) error {
	e.access.Check = func() error {
		if cmd.MaxBytes > 0 && e.Bytes() > cmd.MaxBytes {
			return ErrMemory
		}
		return ctx.Err()
	}
	defer func() { e.access.Check = nil }()
	return e.access.Read(work)
}

// Apply runs a command, or gives up with the context's error. After an error or a dry run the
// engine is as it was. Otherwise Seal must follow.
func (e *Engine) Apply(ctx context.Context, cmd *Command, known *facts.Set) (*Commit, error) {
	if e.Cold.HasExpiredBacklog() {
		return nil, ErrBacklog
	}
	defer e.takeRightsOf(cmd)()
	leave := e.table.Within(ctx)
	defer leave()
	e.access.Forget()
	e.table.Limit(cmd.MaxBytes)
	lookup := facts.NewLookup(known, e.access)
	commit, err := e.stage(ctx, cmd, lookup)
	if err == nil && lookup.Misses() == 0 {
		err = e.complete(cmd, commit, lookup)
	}
	overflowed := e.table.Limit(0)
	if overflowed {
		err = ErrMemory
	}
	// An error may rest on the stand-in for a missing fact, so the missing facts come first.
	err = cmp.Or(ctx.Err(), lookup.Err(e.job, cmd.Lines), err)
	if err != nil {
		e.rollback()
		return nil, err
	}
	if cmd.DryRun {
		e.rollback()
		commit.State.SealedThrough = e.job.State.SealedThrough
		return commit, nil
	}
	e.keep(&commit.State)
	// The limit lasts until Seal. A job takes none if a backlog holds its checkpoints up.
	if !e.Cold.waitsForBacklog {
		e.table.LimitSealing(cmd.MaxSealedRows)
	}
	return commit, nil
}

// Seal completes the commit that Apply has just made. It takes out what the commit seals, as far as
// that is not left for the backlog, and lists and counts it in the commit.
func (e *Engine) Seal(commit *Commit) error {
	return e.access.Read(func() {
		counted := e.seal(commit)
		e.table.LimitSealing(0)
		countLockedRows(commit)
		commit.State.SealedEvents += uint64(counted)
		e.job.State = commit.State
	})
}

// lockAndSeal says which rows the next state locks and which events it seals, given its watermark and its retention.
func (e *Engine) lockAndSeal(cmd *Command, next *State) {
	locked := max(e.job.LockedThrough(), next.ExpiredThrough) // What is locked stays so.
	switch {
	case e.job.Spec.Restate:
		next.RestatableAfter = locked
	case cmd.LockThrough != nil:
		next.RestatableAfter = max(locked, *cmd.LockThrough)
	default:
		next.RestatableAfter = instant.Never
	}
	if cmd.Kind == Forget || !e.job.Spec.ManualSeal {
		next.SealedThrough = next.LockedThrough(e.job.Spec.Lateness)
	}
	next.SealedThrough = max(next.SealedThrough, next.ExpiredThrough)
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
	if err := e.retention.advance(next, cmd.Now, lookup); err != nil || lookup.Misses() > 0 {
		return err
	}
	e.lockAndSeal(cmd, next)
	noteMissedRestatement(cmd, commit)
	if e.table.ReadyFor(next, true) {
		_ = e.table.LimitCarrying(cmp.Or(cmd.MaxRows, MaxChangedRows)) // There was no limit before.
		e.listChanges(commit, cmd.Lines, lookup)
		commit.Restated = e.job.IsRestating && restates(commit.Changes.Hot, e.job.Horizon())
	}
	return e.table.LimitCarrying(0)
}

// listChanges gives a commit what its staged lines and its state do to the rows.
func (e *Engine) listChanges(commit *Commit, lines []event.Line, lookup *facts.Lookup) {
	marks := func(wanted core.WantedMarks) []core.Mark {
		return e.members.Marks(e.ledger.NetEdits(lines, lookup), wanted)
	}
	commit.Changes, commit.LockedLater = e.table.Changes(&commit.State, rows.Causes{Marks: marks, Events: e.events})
}

// rollback ends a staged command by undoing it.
func (e *Engine) rollback() {
	e.ledger.Rollback()
	e.table.Settle(&e.job.State)
}

// keep ends a staged command by keeping it, and takes the rows to a state.
func (e *Engine) keep(next *State) {
	e.ledger.Keep()
	e.table.Settle(next)
}

// seal takes the engine to a commit's state, within a Read, and returns what members.Seal counts. The
// table must be ready for that state.
func (e *Engine) seal(commit *Commit) (counted int64) {
	// What the first edition stored must be given again, byte for byte, when it is verified.
	commit.SharesCauses = e.job.Spec.Window.Overlaps() && e.job.Spec.Rules.Latest().Edition > rules.First
	counted = e.members.Seal(commit, e.ledger.Seal)
	e.ledger.Shrink()
	e.job.State = commit.State
	e.Cold.leaveIfEmpty()
	return counted
}

// Probe returns why a new event with that key and time would be refused, or nil.
func (e *Engine) Probe(input int, key row.Key, t, now int64, known *facts.Set) (*fault.Error, error) {
	cmd := &Command{Kind: Batch, Lines: []event.Line{e.blank.Blank(input, []byte(key), t)}, Now: now, SkipInvalid: true}
	lookup := facts.NewLookup(known, e.access)
	var commit *Commit
	var err error
	readErr := e.access.Read(func() {
		commit, err = e.stage(context.Background(), cmd, lookup)
		e.rollback()
	})
	err = cmp.Or(readErr, lookup.Err(e.job, cmd.Lines), err)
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
func (e *Engine) Retains(change *facts.Record, known *facts.Set) (retained bool, _ error) {
	lookup := facts.NewLookup(known, e.access)
	err := e.access.Read(func() { retained = e.ledger.Retains(change, lookup) })
	return retained, cmp.Or(err, lookup.Err(e.job, nil))
}

// Everything in an engine follows from its State and its active events, from its kept levels, and in a
// join from its orphan pairs. So a checkpoint is only the places of those in the journal, and does not depend
// on how they are kept. To restore an engine, Redo a checkpoint's events and pairs and Reach its
// state, then do the same for the changes and the state of each later commit. Cold.Resume is a
// quicker way to the same checkpoint.

// LoadLevels gives a new engine the kept levels of a checkpoint.
func (e *Engine) LoadLevels(levels []KeptLevels) { e.table.LoadLevels(levels) }

// ReachWithinLimits is Reach for a state that no commit has had under this spec. It fails, and the engine must be
// dropped, if that makes more carried rows than a command may.
func (e *Engine) ReachWithinLimits(state State) error {
	_ = e.table.LimitCarrying(MaxChangedRows) // There was no limit before.
	_, err := e.Reach(state)
	return cmp.Or(e.table.LimitCarrying(0), err)
}

// Recall makes the event of a change in the journal hot, if it is active.
func (e *Engine) Recall(change *facts.Record) error {
	return e.access.Read(func() { e.ledger.Recall(change) })
}

// Redo carries out a line that was accepted, without any check. The line must have its ID. If that
// may name a cold event, Recall must have been given the change before.
func (e *Engine) Redo(line *event.Line, seq uint64) error {
	return e.access.Read(func() { e.ledger.Redo(line, seq) })
}

// RedoPair brings back one of a join's OrphanPairs. The lines have their IDs, and right may be nil.
func (e *Engine) RedoPair(p Pair, left, right *event.Line) error {
	return e.access.Read(func() { e.join.RedoPair(p, left, right) })
}

// Reach takes the engine to a recorded state, after Redo of the lines that led to it. It returns
// the members that this seals, less those that it leaves for the backlog.
func (e *Engine) Reach(state State) ([]Sealed, error) {
	commit := &Commit{State: state}
	err := e.access.Read(func() {
		e.keep(&state)
		if e.table.ReadyFor(&state, false) {
			e.seal(commit)
		}
	})
	return commit.Sealed, err
}

// Rerun is Redo and Reach for a whole commit, and also works out its effect again. The lines that
// changed anything must be as Redo takes them.
func (e *Engine) Rerun(lines []event.Line, outcomes []Outcome, state State, known *facts.Set) (*Commit, error) {
	lookup := facts.NewLookup(known, e.access)
	commit := &Commit{State: state, Outcomes: outcomes}
	err := e.access.Read(func() {
		e.ledger.Restage(lines, outcomes, lookup)
		if e.access.Failed() || !e.table.ReadyFor(&state, true) {
			return
		}
		e.listChanges(commit, lines, lookup)
		if lookup.Misses() > 0 {
			e.rollback()
			return
		}
		e.keep(&state)
		e.seal(commit)
	})
	return commit, cmp.Or(err, lookup.Err(e.job, lines))
}
