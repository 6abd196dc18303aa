package rewrite

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/resolve"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/stamp"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/writer"
)

// maxPendingChanges is how many changes an erasure keeps in memory before it stores them.
const maxPendingChanges = 1 << 16

// Erasure rewrites a job's file as if some lines had never been sent. It runs each commit again without
// them, so the changelog and the rows of every version are those of the other events.
type Erasure struct {
	draft
	order     Order
	selection *Selection
	redactor  redactor

	// The rest is about the era that is being run again. history has no engine until the lines before the
	// base have been taken.
	era     int
	history journal.Rerunner
	// start is the state that the era starts from.
	start engine.State
	// keptRows counts the rows that have been copied because they have outlasted their events.
	keptRows       uint64
	lastCheckpoint engine.State
	// pending are the commits that have been run again and not yet stored, and pendingChanges counts their changes.
	pending        []rerun
	pendingChanges int
}

// rerun is a commit with its new effect, which is nil for a migration.
type rerun struct {
	*journal.Record
	effect *engine.Commit
}

// Order says what to erase.
type Order struct {
	Match Matcher
	// IsByID is whether Match goes by a line's ID alone.
	IsByID bool
	// WholeKey, unless it is nil, is a prefix of keys whose rows go even if they have outlasted their events.
	WholeKey *row.Key
	// Stamp is that of the erasure's commit, but for its time.
	Stamp stamp.Stamp
	// Follow, unless it is nil, is the command of that commit. It may change any row that has not expired.
	Follow *writer.Write
}

// BeginErasure finds the lines to erase, and returns an erasure that has taken nothing yet. Discard must
// follow, also after an error.
func BeginErasure(ctx context.Context, original *writer.Original, order Order, progress Progress) (*Erasure, error) {
	e := &Erasure{order: order}
	// The journal is gone through twice.
	e.draft = draft{original: original, steps: e, progress: func(done, total uint64) { progress(total+done, 2*total) }}
	var err error
	e.selection, err = Select(ctx, original, order, func(done, total uint64) { progress(done, 2*total) })
	if err != nil {
		return e, err
	}
	e.redactor = redactor{selection: e.selection, specs: original.Specs, parser: original.Specs.SentParser()}
	meta := original.Meta
	meta.Lineage = meta.Lineage.Clone()
	meta.Rules = original.Spec.Rules
	return e, e.begin(original.Job.File(), meta)
}

// Record returns what remains of the erasure, once it has been installed.
func (e *Erasure) Record() store.Erasure {
	return e.specs.Lineage.Erasures[len(e.specs.Lineage.Erasures)-1]
}

func (e *Erasure) take(ctx context.Context, records []journal.Record) error {
	noted := 0
	for i := range records {
		err := e.redactor.redact(&records[i], func(id []byte, seq uint64) {
			e.file.NoteID(id, seq)
			noted++
		})
		if err != nil {
			return err
		}
	}
	err := e.file.Update(func(u *store.Update) {
		for _, record := range records {
			u.AppendLines(record.Lines)
		}
		u.PaceMerges(noted)
	})
	if err != nil || records[0].Commit == nil {
		return err
	}
	for i := range records {
		if err := e.runAgain(ctx, &records[i]); err != nil {
			return err
		}
	}
	if err := e.storePending(); err != nil {
		return err
	}
	return e.checkpointIfDue()
}

// beginEra makes the engine of the base or of an era's start, without the erased events, and stores that checkpoint.
func (e *Erasure) beginEra(ctx context.Context, original *store.Checkpoint) error {
	if e.history.Rebuilder != nil {
		if err := cmp.Or(e.storePending(), e.copyKeptRows()); err != nil {
			return err
		}
		e.history.Engine.Close()
	}
	e.era = e.specs.Lineage.EraOf(original.State.Version)
	e.start = original.State
	e.keptRows = 0
	start := e.redactor.redactCheckpoint(original, e.order.WholeKey)
	if start.State.Version > 0 {
		start.State = e.unlocked(start.State)
	}
	e.lastCheckpoint = start.State
	put := (*store.Update).PutStart
	if original == e.original.Base {
		put = (*store.Update).PutBase
	}
	if err := e.file.Update(func(u *store.Update) { put(u, start) }); err != nil {
		return err
	}
	specs := e.specs.InEra(e.era)
	e.history.Rebuilder = journal.NewRebuilder(ctx, journal.ViewOf(e.file.Store, specs), specs, e.area)
	if err := e.history.Start(start); err != nil {
		return err
	}
	return e.history.Engine.Drain(ctx, nil)
}

// beginIfNew begins the first era, once the lines before the base have been taken.
func (e *Erasure) beginIfNew(ctx context.Context) error {
	if e.history.Rebuilder != nil {
		return nil
	}
	return e.beginEra(ctx, e.original.Base)
}

// unlocked returns a state of the era in which only what has expired is locked or sealed. Without an
// event a session may split, and a line that came later may then reach a part that is already final.
func (e *Erasure) unlocked(state engine.State) engine.State {
	state.RestatableAfter = max(e.start.LockedThrough(e.specs.InEra(e.era).Latest().Spec.Lateness), state.ExpiredThrough)
	state.SealedThrough = max(e.start.SealedThrough, state.ExpiredThrough)
	state.SealedEvents = 0
	state.LockedRows = 0
	return state
}

// runAgain works out the effect of a record whose lines are in the new file.
func (e *Erasure) runAgain(ctx context.Context, record *journal.Record) error {
	if err := e.beginIfNew(ctx); err != nil {
		return err
	}
	c := record.Commit
	c.SealedSources = 0
	if e.specs.Lineage.EraOf(c.State.Version) > e.era {
		start := *e.original.Base.StartOf(c.State.Version)
		start.State = c.State
		err := e.beginEra(ctx, &start)
		c.State = e.unlocked(c.State)
		e.pending = append(e.pending, rerun{Record: record})
		return err
	}
	c.State = e.unlocked(c.State)
	effect, err := e.history.Rerun(journal.ViewOf(e.file.Store, e.specs.InEra(e.era)), c)
	if err != nil {
		return err
	}
	c.Changes = effect.Changes.Len()
	e.pending = append(e.pending, rerun{record, effect})
	e.pendingChanges += c.Changes
	if e.pendingChanges >= maxPendingChanges {
		err = e.storePending()
	}
	return cmp.Or(err, e.history.Engine.Drain(ctx, nil), e.history.Engine.Fit())
}

func (e *Erasure) storePending() error {
	pending := e.pending
	e.pending = nil
	e.pendingChanges = 0
	return e.file.Update(func(u *store.Update) {
		for _, r := range pending {
			u.AppendCommit(r.Commit, r.Refusals)
			if r.effect != nil {
				u.AppendChanges(r.effect)
			}
		}
	})
}

func (e *Erasure) checkpointIfDue() error {
	status := e.history.Engine.Status()
	if journal.Distance(&e.lastCheckpoint, &status.State) < journal.CheckpointDistance(e.original.Spec, &status) {
		return nil
	}
	return e.checkpoint()
}

func (e *Erasure) checkpoint() error {
	c, err := journal.CheckpointOf(e.history.Engine.Engine)
	if err != nil {
		return err
	}
	e.lastCheckpoint = c.State
	return e.file.Update(func(u *store.Update) { u.PutCheckpoint(c, 0) })
}

func (e *Erasure) keepUp() error {
	if e.history.Rebuilder == nil {
		return nil
	}
	return e.copyKeptRows()
}

// copyKeptRows goes on copying the era's rows that have outlasted their events.
func (e *Erasure) copyKeptRows() error {
	through := e.history.Engine.Status().ExpiredThrough
	after := e.original.State.RowsExpiredThrough
	if e.order.WholeKey != nil { // Otherwise any row that has expired may have something of an erased event.
		after = rememberedAfter(e.original.Spec, &e.original.State)
	}
	copied, err := e.file.CopyRows(e.era, e.era, after, through, e.order.WholeKey)
	e.keptRows += copied
	return err
}

func (e *Erasure) complete(ctx context.Context) (*writer.Successor, error) {
	if err := e.beginIfNew(ctx); err != nil {
		return nil, err
	}
	if err := cmp.Or(e.history.TakeSilentUpgrades(), e.copyKeptRows()); err != nil {
		return nil, err
	}
	own := e.history.Engine
	state := own.Status().State
	var err error
	state.LockedRows, err = e.countKept(e.keptRows, state.RowsExpiredThrough)
	if err != nil {
		return nil, err
	}
	if _, err := own.Reach(state); err != nil {
		return nil, err
	}
	if err := e.commit(ctx); err != nil {
		return nil, err
	}
	return &writer.Successor{Rewrite: e.file, Engine: own, Specs: e.specs}, nil
}

// commit makes and stores the erasure's own commit.
func (e *Erasure) commit(ctx context.Context) error {
	own := e.history.Engine
	command := engine.Command{Kind: engine.Step, To: own.Status().Watermark}
	if follow := e.order.Follow; follow != nil {
		if !follow.Under.ReadsAs(e.specs) {
			return writer.ErrChanged
		}
		command = follow.Command
	}
	command.Now = time.Now().UnixMilli()
	effect, err := e.applyUnlocked(ctx, &command)
	if err != nil {
		return err
	}
	made := e.order.Stamp
	made.At = command.Now
	lineage := e.specs.Lineage
	lineage.Erasures = append(lineage.Erasures,
		store.Erasure{Version: effect.State.Version, Stamp: made, Events: e.selection.Events(), Lines: e.redactor.erasedLines})
	record := writer.RecordOf(&writer.Write{Command: command, By: made.By, Reason: made.Reason}, effect)
	err = e.file.Update(func(u *store.Update) {
		u.PutLineage(lineage.Clone())
		u.Append(record, command.Lines, func() []store.Chunk { return store.PackLines(command.Lines) }, effect)
	})
	if err != nil {
		return err
	}
	if err := own.Drain(ctx, e.file.CompleteSealed); err != nil {
		return err
	}
	return e.checkpoint()
}

// applyUnlocked applies a command as a job would that lets it restate.
func (e *Erasure) applyUnlocked(ctx context.Context, command *engine.Command) (*engine.Commit, error) {
	own := e.history.Engine
	compiled := e.specs.Latest()
	restating := *compiled.Spec
	restating.Restate = true
	own.SetSpec(&restating)
	defer own.SetSpec(compiled.Spec)
	for {
		effect, err := resolve.Apply(ctx, own, command, journal.View(e.view).Source)
		outdated, isOutdated := errors.AsType[*engine.OutdatedError](err)
		if !isOutdated {
			return effect, err
		}
		command.Lines = compiled.Schema.NewReader().RetractFirst(command.Lines, outdated.Lines)
	}
}
