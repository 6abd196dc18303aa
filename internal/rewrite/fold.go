package rewrite

import (
	"cmp"
	"context"
	"slices"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/engine/window"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/seqset"
	"github.com/errata-stream/errata/internal/spill"
	"github.com/errata-stream/errata/internal/store"
)

// fold gives a migration's engine the lines of the journal, as the new spec reads them.
type fold struct {
	draft  *draft
	expiry *expiry
	engine *spill.Engine
	sent   *journal.SentParser
	next   *journal.LineParser
	// writable is the times that the new spec has windows for.
	writable row.Span
	// adopts is whether the new spec may take lines that the old one has filtered out.
	adopts bool
	// highest has the highest time of each of the new spec's inputs.
	highest []int64
	// latest is the highest time of any item.
	latest int64
	// unreadable has the last puts that the new spec cannot read. A later line of the same ID takes one out.
	unreadable      seqset.Set
	unreadableCount int
	pairs           engine.UnreadablePairs
}

// change is a line for the engine, with its ID.
type change struct {
	event.Line
	seq uint64
}

func newFold(d *draft, expiry *expiry) *fold {
	next := d.specs.Latest()
	f := &fold{
		draft: d, expiry: expiry, engine: d.area.NewEngine(next.Spec, next.Plan),
		sent: d.specs.SentParser(), next: d.specs.Parser(), writable: window.NewBounds(next.Spec).Writable(),
		highest: slices.Repeat([]int64{instant.None}, len(next.Spec.Inputs)), latest: instant.None,
	}
	f.engine.TrackUnreadablePairs(&f.pairs)
	if expiry.keepsLevels {
		f.engine.LoadLevels(d.original.Base.StartOf(journal.LastVersion).Levels)
	}
	old := d.original.Spec
	for i := range old.Inputs {
		f.adopts = f.adopts || old.Changes(next.Spec, "timezone", old.Inputs[i].Path("where"), old.Inputs[i].Path("each"))
	}
	return f
}

// read returns the changes that some records make, and adds their lines to the ID index. It also marks
// in their commits the lines that it adopts, and returns how many entries the index has gained.
func (f *fold) read(records []journal.Record) (changes []change, noted int) {
	for r := range records {
		record := &records[r]
		var adopted []int
		for i, line := range record.Lines {
			if !record.IsIndexed(i) && !f.adopts {
				continue
			}
			sent := f.sent.Parse(line)
			if !counts(record, i, &sent, f.sent.InputOf(line)) {
				continue
			}
			if !record.IsIndexed(i) {
				adopted = append(adopted, i)
			}
			f.draft.file.NoteID(sent.ID, line.Seq)
			noted++
			if line := f.draft.specs.Lineage.InEra(f.draft.specs.Era, line); line.Input != store.NoInput {
				changes = append(changes, f.changeOf(line, &sent))
			}
		}
		if adopted != nil {
			record.Commit.Adopted = slices.Sorted(slices.Values(append(adopted, record.Commit.Adopted...)))
		}
	}
	return changes, noted
}

// changeOf reads a line under the new spec, given how it was read when it was sent.
func (f *fold) changeOf(line store.Line, sent *event.Line) change {
	c := change{Line: f.parse(line), seq: line.Seq}
	c.ID = sent.ID
	if sent.Op == event.Retract {
		c.Op = event.Retract
		return c
	}
	f.expiry.note(sent, &c.Line)
	if c.Op == event.Put {
		f.highest[c.Input] = max(f.highest[c.Input], c.Time)
		f.latest = max(f.latest, c.LastTime())
	}
	if f.expiry.skips(sent, &c.Line) {
		c.Op = event.Filtered
	}
	return c
}

// parse reads a line under the new spec. One whose windows could not be written is invalid.
func (f *fold) parse(line store.Line) event.Line {
	l := f.next.Parse(line)
	join := f.draft.specs.Latest().Spec.Join
	hasWindows := join == nil || join.Left == int(l.Input)
	if l.Op == event.Put && hasWindows && (!f.writable.Holds(l.Time) || !f.writable.Holds(l.LastTime())) {
		l.Op = event.Invalid
		l.Err = fault.New(fault.InvalidEvent, "%s would be in a window outside the years 0001 to 9999", instant.Format(l.Time))
	}
	return l
}

// redo gives the engine some changes, whose lines are in the new file, and then a state.
func (f *fold) redo(ctx context.Context, changes []change, state engine.State) error {
	const changesPerCheck = 1024
	for some := range slices.Chunk(changes, changesPerCheck) {
		err := f.draft.view(func(j *journal.Reader) error {
			for i := range some {
				if err := f.redoOne(j, &some[i]); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
		if err == nil && f.engine.IsFull() {
			err = f.reach(f.engine.Status().State)
		}
		if err != nil {
			return err
		}
	}
	return cmp.Or(f.reach(state), f.engine.Drain(ctx, nil))
}

func (f *fold) redoOne(j *journal.Reader, c *change) error {
	if f.engine.MayBeCold(c.ID) || f.unreadableCount > 0 {
		before, err := j.ChangeBefore(c.ID, c.seq)
		if before != nil && err == nil {
			err = f.engine.Recall(before.Record())
		}
		if err != nil {
			return err
		}
		if before != nil && f.unreadable.Has(before.Seq) {
			f.unreadable.Remove(before.Seq)
			f.unreadableCount--
		}
	}
	if c.Op == event.Invalid {
		f.unreadable.Add(c.seq)
		f.unreadableCount++
		c.Op = event.Retract
	}
	return f.engine.Redo(&c.Line, c.seq)
}

func (f *fold) reach(state engine.State) error {
	if err := f.engine.ReachWithinLimits(state); err != nil {
		return err
	}
	return f.engine.Fit()
}

// check returns why the new spec cannot read the current events, or nil.
func (f *fold) check() error {
	const remedy = "Correct or erase those, or leave them out with a where"
	if err := f.pairs.Err(); err != nil {
		return fault.New(fault.InvalidEvent, "under the new spec, %v. %s", err, remedy)
	}
	for seq := range f.unreadable.From(0) {
		return f.draft.view(func(j *journal.Reader) error {
			line, err := j.Store.Line(seq)
			if err != nil {
				return err
			}
			sent, err := j.Sent(seq)
			why := f.parse(line).Err
			refusal := fault.New(fault.InvalidEvent, "the new spec cannot read %d event(s), such as %s: %s: %s. %s",
				f.unreadableCount, fault.Quote(sent.ID), cmp.Or(why.Field, "the event"), why.Detail, remedy)
			refusal.ID = string(sent.ID)
			return cmp.Or(err, error(refusal))
		})
	}
	return nil
}
