package ledger

import (
	"bytes"
	"context"
	"errors"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/engine/index"
	"github.com/errata-stream/errata/internal/engine/prefetch"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/invariant"
)

// attempt is one pass over the lines of a command, which stages those that pass their checks.
type attempt struct {
	check  checker
	ledger *Ledger
	cmd    *core.Command
	// commit receives the outcomes, the refusals and the inputs' progress.
	commit *core.Commit
	// idHashes has the hash of each ID in the current group of lines.
	idHashes [prefetch.Group]index.Hash
	// sought has those of the IDs that are not surely new.
	sought [prefetch.Group]index.Hash
	// hasSought is whether any ID has been looked for.
	hasSought bool
}

// Stage makes one attempt to stage the lines of a command, and writes their outcomes and their
// effect on the inputs into the commit. Whatever it returns, Keep or Rollback must follow.
// After core.ErrRetry, roll back and call Stage again with isRetry.
//
// A line whose checks miss a fact is left out, and the attempt goes on so as to find the
// questions of the other lines too. The caller must then roll back, and ignore the result.
func (l *Ledger) Stage(ctx context.Context, cmd *core.Command, commit *core.Commit, lookup *facts.Lookup, isRetry bool) error {
	commit.Outcomes = make([]core.Outcome, len(cmd.Lines))
	l.begin(ctx, cmd, lookup, isRetry)
	a := attempt{check: l.newChecker(cmd, &commit.State, lookup), ledger: l, cmd: cmd, commit: commit}
	for i := range cmd.Lines {
		if i%prefetch.Group == 0 {
			a.beginGroup(i)
		}
		if err := a.takeLine(i); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	if i, err := l.next.Finish(); err != nil {
		return a.refuse(i, err)
	}
	return a.checkOutdated()
}

// beginGroup hashes the IDs of the group that starts with a line, and prefetches for that group.
func (a *attempt) beginGroup(first int) {
	lines := a.cmd.Lines[first:]
	group := lines[:min(len(lines), prefetch.Group)]
	for i := len(group); prefetch.Enabled && i < min(len(lines), 2*prefetch.Group); i++ {
		prefetch.Ends(lines[i].ID)
		prefetch.Ends(lines[i].Key)
	}
	sought := a.sought[:0]
	for i := range group {
		a.idHashes[i] = index.HashOf(group[i].ID)
		if !a.check.lookup.IsNew(first + i) {
			a.ledger.events.PrefetchID(a.idHashes[i])
			sought = append(sought, a.idHashes[i])
		}
	}
	if prefetch.Enabled {
		a.ledger.next.Prefetch(group, sought)
	}
}

// takeLine stages or refuses one line. It returns only an error that fails the attempt.
func (a *attempt) takeLine(i int) error {
	outcome, err := a.stageLine(i)
	a.commit.Outcomes[i] = outcome
	if err != nil {
		return a.refuse(i, err)
	}
	if outcome.Changed() && a.cmd.MaxBytes > 0 && a.ledger.Bytes() > a.cmd.MaxBytes {
		return core.ErrMemory
	}
	return a.ledger.next.CheckSize()
}

// refuse lists a refused line, or returns the error that fails the whole attempt.
func (a *attempt) refuse(i int, err error) error {
	refusal, isOfLine := errors.AsType[core.LineError](err)
	if !isOfLine {
		return err
	}
	line, why := &a.cmd.Lines[i], refusal.Fault
	why.Line = int(line.Number)
	why.ID = string(line.Name(a.commit.State.Version))
	if a.cmd.Kind == core.Transaction || why.Code == fault.InvalidEvent && !a.cmd.SkipInvalid {
		return why
	}
	a.commit.Refusals = append(a.commit.Refusals, core.Refusal{Index: i, Err: why})
	return nil
}

// stageLine decides what becomes of a line, and makes its edit if it has one.
func (a *attempt) stageLine(i int) (core.Outcome, error) {
	line := &a.cmd.Lines[i]
	if line.Op == event.Invalid {
		return core.Refused, core.LineError{Fault: line.Err}
	}
	if line.IsCaptured() && a.cmd.Kind != core.Upgrade {
		taken, err := a.check.takesTable(line)
		if err != nil {
			return core.Refused, err
		}
		if !taken {
			return core.Filtered, nil
		}
	}
	if line.Op == event.Filtered {
		a.check.noteFiltered(line)
	}
	if line.ID == nil && line.Op != event.Put {
		return core.Filtered, nil
	}
	id := active.ID{Text: line.ID, Hash: a.idHashes[i%prefetch.Group]}
	if line.ID == nil {
		id = active.IDOf(line.Name(a.commit.State.Version))
	}
	misses := a.check.lookup.Misses()
	old, settled, err := a.find(i, id)
	if settled || err != nil {
		return core.Unchanged, err
	}
	verdict, err := a.check.line(i, id, old)
	if a.check.lookup.Misses() > misses {
		return core.Unchanged, nil // The verdict rests on a stand-in, so nothing may follow from it.
	}
	if err != nil || !verdict.outcome.Changed() {
		return verdict.outcome, err
	}
	if !a.ledger.ready(line, id.Text, old) {
		return core.Unchanged, nil // The thaw that was postponed counts as a missing fact.
	}
	if err := a.tryEdit(i, id, old); err != nil {
		return core.Refused, err
	}
	if verdict.unseals {
		a.commit.SealedSources--
	}
	a.check.noteAccepted(line)
	return verdict.outcome, nil
}

// find returns the active event that the ID of a line names, or 0. If that event is cold, the line is
// settled without it: it only resends the event, or it has to wait for the event's thaw.
func (a *attempt) find(i int, id active.ID) (old active.Ref, settled bool, err error) {
	if hot := a.findHot(i, id); hot != 0 {
		return hot, false, nil
	}
	put := a.check.coldEvent(i, id)
	if put == nil || put.SameReading {
		return 0, put != nil, nil
	}
	old, err = a.ledger.thaw(put)
	return old, old == 0, err
}

// findHot returns the hot event that the ID of a line names, or 0.
func (a *attempt) findHot(i int, id active.ID) active.Ref {
	events := a.ledger.events
	switch {
	case a.check.lookup.IsNew(i):
		if invariant.Enabled {
			invariant.Check(events.Find(id) == 0, "ID index 7", "the ID %q is taken for new, and names an event", id.Text)
		}
		return 0
	case a.hasSought: // The events that have been indexed lazily since have IDs that no other line has.
		return events.FindAgain(id)
	}
	a.hasSought = true
	return events.Find(id)
}

// tryEdit makes and records the edit of a line, unless the next part refuses it.
func (a *attempt) tryEdit(i int, id active.ID, old active.Ref) error {
	l := a.ledger
	if err := l.next.Prepare(i, old, a.insists(i)); err != nil {
		return err
	}
	e := l.store(&a.cmd.Lines[i], i, id, l.job.State.NextSeq+uint64(i), old)
	l.reindex(e, a.check.lookup.IsNew(i))
	if err := l.next.Try(e); err != nil {
		l.reindex(e.Inverse(), false)
		l.free(e.Added)
		return err
	}
	l.record(i, id, e)
	return nil
}

// insists reports whether a line repeats a retraction from upstream that was just refused.
func (a *attempt) insists(i int) bool {
	lines, refusals := a.cmd.Lines, a.commit.Refusals
	if a.cmd.Kind != core.Follow || lines[i].Op == event.Put || len(refusals) == 0 {
		return false
	}
	followsRefusal := refusals[len(refusals)-1].Index == i-1
	return followsRefusal && lines[i-1].Op == event.Retract && bytes.Equal(lines[i-1].ID, lines[i].ID)
}

// checkOutdated fails a commit from upstream that would leave the old version of a row active,
// because the new version was refused as invalid.
func (a *attempt) checkOutdated() error {
	if a.cmd.Kind != core.Follow || a.cmd.Replayed {
		return nil
	}
	var outdated []int
	for _, refusal := range a.commit.Refusals {
		line := &a.cmd.Lines[refusal.Index]
		if line.Op == event.Invalid || refusal.Err.Code != fault.InvalidEvent {
			continue
		}
		if a.ledger.events.Find(active.IDOf(line.ID)) != 0 && !isRetractedTwice(a.cmd.Lines, refusal.Index) {
			outdated = append(outdated, refusal.Index)
		}
	}
	if outdated == nil {
		return nil
	}
	return &core.OutdatedError{Lines: outdated}
}

// isRetractedTwice reports whether the ID of a line already has a retraction and the repeat
// that insists on it. The lines of one ID stand together.
func isRetractedTwice(lines []event.Line, i int) bool {
	retractions := 0
	for _, line := range lines[max(i-2, 0):min(i+3, len(lines))] {
		if line.Op != event.Put && line.Op != event.Invalid && bytes.Equal(line.ID, lines[i].ID) {
			retractions++
		}
	}
	return retractions >= 2
}
