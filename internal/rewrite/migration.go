package rewrite

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/engine/window"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/stamp"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/writer"
)

// Migration rewrites a job's file for another spec. The file keeps all the job's history, and gains an era
// whose events are each ID's last put, filtered ones included.
type Migration struct {
	draft
	stamp stamp.Stamp
	// old and next are the two specs.
	old, next *spec.Spec
	fold      *fold
	expiry    *expiry
	// keptRows counts the rows that have been copied because they have outlasted their events.
	keptRows uint64
}

// Target is where a migration leads.
type Target struct {
	Spec *spec.Spec
	// Stamp is that of the migration's commit, but for its time.
	Stamp stamp.Stamp
	// Fork, unless it is nil, has the migration make a new job, and leave the original as it is.
	Fork *Fork
}

// Fork is a job that starts as a migrated copy of another.
type Fork struct {
	File store.File
	// Meta lacks the spec, the rules and the lineage.
	Meta store.Meta
}

// BeginMigration returns a migration that has taken nothing yet. The target's spec must have passed
// CheckKeepsEvents. Discard must follow, also after an error.
func BeginMigration(original *writer.Original, target Target, progress Progress) (*Migration, error) {
	old, next := original.Spec, target.Spec
	m := &Migration{stamp: target.Stamp, old: old, next: next}
	m.draft = draft{original: original, progress: progress, steps: m}
	m.expiry = newExpiry(original, next, target.Fork != nil)
	if err := m.expiry.checkKeptRows(); err != nil {
		return m, err
	}

	file, meta := original.Job.File(), original.Meta
	if target.Fork != nil {
		file, meta = target.Fork.File, target.Fork.Meta
	}
	meta.Spec = next.Source
	meta.Rules = next.Rules
	meta.Lineage = original.Meta.Lineage.Clone()
	meta.Lineage.Migrations = append(meta.Lineage.Migrations, m.pendingRecord())
	if err := m.begin(file, meta); err != nil {
		return m, err
	}
	m.fold = newFold(&m.draft, m.expiry)
	return m, m.file.CopyCheckpoints(original.State.Version)
}

// pendingRecord returns the migration's record while its version is not known, so that every line is an earlier one.
func (m *Migration) pendingRecord() store.Migration {
	record := store.Migration{
		Version: math.MaxUint64, NextSeq: math.MaxUint64, KeptRows: m.KeepsRows(),
		EarlierSpec: m.old.WithoutSinks(), EarlierRules: m.old.Rules,
	}
	for _, in := range m.old.Inputs {
		number := slices.Index(m.next.InputNames(), in.Name)
		if number < 0 {
			number = store.NoInput
		}
		record.Inputs = append(record.Inputs, uint8(number))
	}
	return record
}

// KeepsOldRows reports whether the rows that have outlasted their events stay.
func (m *Migration) KeepsOldRows() bool { return m.expiry.sameRows }

// KeepsRows reports whether the migration is sure to leave every row as it is. Rows that were final under
// earlier rules may differ when they are computed again.
func (m *Migration) KeepsRows() bool {
	return m.expiry.sameRows && len(m.old.Rules) == 1 && m.old.Rules.Latest().SameAs(m.next.Rules.Latest())
}

func (m *Migration) take(ctx context.Context, records []journal.Record) error {
	changes, noted := m.fold.read(records)
	err := m.file.Update(func(u *store.Update) {
		for _, record := range records {
			u.AppendLines(record.Lines)
			if record.Commit != nil {
				u.AppendCommit(record.Commit, record.Refusals)
			}
		}
		u.PaceMerges(noted)
	})
	if err != nil {
		return err
	}
	return m.fold.redo(ctx, changes, m.unlockedState())
}

// unlockedState returns the walk's state for the new engine, which locks no row that has not expired.
func (m *Migration) unlockedState() engine.State {
	state := engine.Initial
	state.Version = m.walk.State.Version
	state.NextSeq = m.walk.State.NextSeq
	state.Watermark = m.walk.State.Watermark
	state.Highest = m.highest()
	if m.expiry.keepsLevels && state.Version >= m.original.Specs.Lineage.FirstVersion(m.original.Specs.Era) {
		// An event that has expired stays in its key's level, even if its ID is used again.
		state.ExpiredThrough = m.walk.State.ExpiredThrough
		state.SealedThrough = state.ExpiredThrough
	}
	state.RestatableAfter = state.ExpiredThrough
	return state
}

// highest returns the highest time of the new engine's events. It may be beyond that of every input, since
// a filtered event that was too far ahead moves no watermark when it is adopted either.
func (m *Migration) highest() int64 { return max(m.walk.State.Highest, m.fold.latest) }

func (m *Migration) keepUp() error {
	o := m.original
	if err := m.file.CopyChangelog(m.walk.State.Version); err != nil {
		return err
	}
	for era := o.Specs.Lineage.EraOf(o.Base.State.Version); era < o.Specs.Era; era++ {
		if err := m.file.CopyEra(era, instant.Never-1, instant.Never-1); err != nil {
			return err
		}
	}
	state := &m.walk.State
	if state.Version < o.Specs.Lineage.FirstVersion(o.Specs.Era) {
		return nil
	}
	if err := m.file.CopyEra(o.Specs.Era, state.LockedThrough(m.old.Lateness), state.SealedThrough); err != nil || !m.expiry.sameRows {
		return err
	}
	copied, err := m.file.CopyRows(o.Specs.Era, m.specs.Era, rememberedAfter(m.old, &o.State), state.ExpiredThrough, nil)
	m.keptRows += copied
	return err
}

// Check returns why the events so far cannot be migrated, or nil.
func (m *Migration) Check() error {
	return cmp.Or(m.expiry.check(&m.walk.State), m.fold.check())
}

// ExpiredThrough returns the time by which the rows end that have no events, if the job is migrated now.
func (m *Migration) ExpiredThrough() int64 { return m.expiry.through(&m.walk.State) }

// Rows yields the rows that the job would have if it were migrated now, some at a time. It leaves out those
// that have outlasted their events.
func (m *Migration) Rows(ctx context.Context) row.Pages {
	return m.fold.engine.AllRows(ctx, row.EndOf(m.ExpiredThrough()))
}

func (m *Migration) complete(ctx context.Context) (*writer.Successor, error) {
	if err := m.Check(); err != nil {
		return nil, err
	}
	m.stamp.At = time.Now().UnixMilli()
	state, err := m.firstState()
	if err != nil {
		return nil, err
	}
	e := m.fold.engine
	e.TrackUnreadablePairs(nil)
	if _, err := e.Reach(state); err != nil {
		return nil, err
	}
	if err := e.Drain(ctx, nil); err != nil {
		return nil, err
	}
	start, err := journal.CheckpointOf(e.Engine)
	if err != nil {
		return nil, err
	}

	record := &m.specs.Lineage.Migrations[m.specs.Era-1]
	record.Version = state.Version
	record.NextSeq = state.NextSeq
	record.Stamp = m.stamp
	commit := &store.Commit{Kind: engine.Step, To: state.Watermark, Now: m.stamp.At, By: m.stamp.By, Reason: m.stamp.Reason, State: state}
	err = m.file.Update(func(u *store.Update) {
		u.PutLineage(m.specs.Lineage.Clone())
		u.AppendCommit(commit, nil)
		u.PutStart(start)
		u.PutCheckpoint(start, 0)
	})
	return &writer.Successor{Rewrite: m.file, Engine: e, Specs: m.specs}, err
}

// firstState returns the state of the migration's own commit.
func (m *Migration) firstState() (engine.State, error) {
	state := m.walk.State
	state.Version++
	state.ExpiredThrough = m.expiry.through(&m.walk.State)
	state.SealedThrough = state.ExpiredThrough
	state.RestatableAfter = state.ExpiredThrough
	state.SealedEvents = 0
	state.Highest = m.highest()
	state.Inputs = nil
	for i, in := range m.next.Inputs {
		input := engine.Initial.Input(0)
		if number := slices.Index(m.old.InputNames(), in.Name); number >= 0 {
			input = m.walk.State.Input(number)
			if m.old.ChangesTimes(m.next, &m.old.Inputs[number]) {
				input.Highest = m.fold.highest[i]
				input.Source = withoutTimes(input.Source)
			}
		}
		state.Inputs = append(state.Inputs, input)
	}
	if present := max(state.Watermark, min(state.Highest, m.stamp.At)); present != instant.None {
		state.KeepUntil = max(state.KeepUntil, window.NewBounds(m.next).LastEnd(present))
	}
	if !m.expiry.sameRows {
		state.RowsExpiredThrough = state.ExpiredThrough
	}
	var err error
	state.LockedRows, err = m.countKept(m.keptRows, state.RowsExpiredThrough)
	return state, err
}

// withoutTimes returns the state of a source whose partitions' highest times no longer hold. It may be nil.
func withoutTimes(source *engine.SourceState) *engine.SourceState {
	if source == nil {
		return nil
	}
	source = source.Clone()
	for i := range source.Partitions {
		source.Partitions[i].Highest = instant.None
	}
	return source
}

// Publish completes a migration to a Fork at the version that it has reached, and gives the new job its file.
// The job's origin must name the next version.
func (m *Migration) Publish(ctx context.Context) error {
	if err := cmp.Or(m.awaitSealing(ctx), m.keepUp()); err != nil {
		return err
	}
	if _, err := m.complete(ctx); err != nil {
		return err
	}
	return m.file.Publish()
}
