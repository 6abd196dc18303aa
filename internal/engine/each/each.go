// Package each stands between the ledger and the rows in a job whose events count once for each item of a
// list. It makes the items the members of rows. Packages direct and join are its counterparts.
//
// Invariants:
//
//  1. An event is active until all its items are sealed. So an engine that is built from the active events
//     has some items again that were sealed before, and seals them again with its first state.
//  2. An event is never cold. A spill drops it, and the journal's line has all that it takes to store it again.
package each

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/engine/cold"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/engine/index"
	"github.com/errata-stream/errata/internal/engine/rows"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// Members implements ledger.Members and the engine's own interface, which describe its methods.
type Members struct {
	*checker // This implements ledger.Checks.

	events *active.Set
	table  *rows.Table
	// dropped counts the active events that are not in memory.
	dropped int64
	// unsealed has, by their sequence numbers, how many items are left of the events that have some sealed.
	unsealed map[uint64]int

	// The remaining fields are about the attempt in progress.

	cmd *core.Command
	// line is the index of the prepared line.
	line int
	// edits has a transaction's edits, by the indexes of their lines.
	edits map[int]core.Edit
}

// New returns the part that makes items of the ledger's events, and the table of rows that those are members of.
// It changes the set only to store events again that a spill has dropped.
func New(job *core.Job, plan *agg.Plan, events *active.Set, access *cold.Access) (*Members, *rows.Table) {
	stored := active.NewSet()
	order := event.OrderOf(job.Spec)
	table := rows.New(job, plan, stored, order.OfPairs(), access)
	own := &items{stored: stored, table: table, order: order, isOwnRow: job.Spec.Window.Type == spec.NoWindow}
	return &Members{checker: &checker{job: job, items: own}, events: events, table: table, unsealed: map[uint64]int{}}, table
}

// The keys of an event are among its operands, so it has none of its own.

func (m *Members) KeyNumber(*event.Line, int, []byte) uint32 { return 0 }
func (m *Members) KeyOf(active.Event) row.Key                { return "" }
func (m *Members) HasKeyOf(active.Event, *event.Line) bool   { return true }
func (m *Members) Prefetch([]event.Line, []index.Hash)       {}

func (m *Members) Ready(ev core.Header, seq uint64) bool {
	if !m.items.ready(ev.ID, ev.Operands, seq) {
		return false
	}
	if id := active.IDOf(ev.ID); seq != cold.NotCold && m.events.Find(id) == 0 {
		m.events.Index(m.events.Store(id, 0, ev.Time, m.items.order.Nanos(ev.Nanos), seq, ev.Operands), id.Hash)
		m.dropped--
	}
	return true
}

func (m *Members) ReadyToRemove(ev active.Event) bool {
	return m.items.ready(ev.ID(), ev.Operands(), ev.Seq())
}

// Backlog is 0, since only items wait to be sealed.
func (m *Members) Backlog() int64 { return 0 }

func (m *Members) Begin(_ context.Context, cmd *core.Command, lookup *facts.Lookup, _ bool) {
	m.cmd = cmd
	if cmd.Kind == core.Transaction {
		m.edits = map[int]core.Edit{}
		m.checkOldPuts(cmd.Lines, lookup)
	}
}

func (m *Members) Prepare(index int, _ active.Ref, _ bool) error {
	m.line = index
	return nil
}

func (m *Members) Try(e core.Edit) error {
	m.Apply(e)
	if m.cmd.Kind == core.Transaction { // A later line may mend what this one did.
		m.edits[m.line] = e
		return nil
	}
	err := m.checkEdit(e)
	if err != nil {
		m.Apply(e.Inverse())
	}
	return err
}

func (m *Members) checkEdit(e core.Edit) error {
	for _, ref := range [...]active.Ref{e.Added, e.Removed} {
		if ref == 0 {
			continue
		}
		if err := m.checkBornFinal(m.events.Get(ref)); err != nil {
			return err
		}
	}
	return nil
}

func (m *Members) CheckSize() error { return m.cmd.CheckSize(m.table.Touched()) }

func (m *Members) Finish() (index int, err error) {
	for _, line := range slices.Sorted(maps.Keys(m.edits)) {
		if err := m.checkEdit(m.edits[line]); err != nil {
			return line, err
		}
	}
	return 0, nil
}

func (m *Members) Apply(e core.Edit) {
	if e.Removed != 0 {
		m.items.remove(m.events.Get(e.Removed))
	}
	if e.Added != 0 {
		m.items.add(m.events.Get(e.Added))
	}
}

// No work is ever put off here, so these three have nothing to do.

func (m *Members) Abort()            {}
func (m *Members) IsDeferring() bool { return false }
func (m *Members) Flush()            {}

func (m *Members) End() {
	m.cmd = nil
	m.oldPuts = nil
	m.edits = nil
}

func (m *Members) Bytes() int64 { return m.items.stored.Footprint() + m.table.Bytes() }

// Marks marks each event that the command changed on the whole, wherever its items were and are.
func (m *Members) Marks(edits iter.Seq[core.NetEdit], wanted core.WantedMarks) []core.Mark {
	marks := wanted.Spare
	for e := range edits {
		for _, ref := range [...]active.Ref{e.Before, e.After} {
			if ref == 0 || e.Restored {
				continue
			}
			ev := m.events.Get(ref)
			for i, item := range event.ItemsIn(ev.Operands()) {
				key := m.table.KeyNumber(m.items.rowKeyOf(ev.ID(), i, &item), 0)
				if item.Time < wanted.Before && wanted.ForKey(key) {
					marks = append(marks, core.Mark{Time: item.Time, Key: key, Event: ref})
				}
			}
		}
	}
	return marks
}

// Seal counts items, and not their events.
func (m *Members) Seal(commit *core.Commit, release func([]timeline.Entry)) (counted int64) {
	commit.Sealed, counted = m.table.Advance(&commit.State, m.sealer(release))
	m.items.stored.Shrink()
	return counted
}

func (m *Members) SealSome(members int, release func([]timeline.Entry)) []core.Sealed {
	sealed := m.table.SealSome(members, m.sealer(release))
	m.items.stored.Shrink()
	return sealed
}

// sealer returns the function that frees sealed items, and that gives release the events whose last ones they are.
func (m *Members) sealer(release func([]timeline.Entry)) func([]timeline.Entry) {
	return func(items []timeline.Entry) {
		for _, item := range items {
			id, count := eventOf(m.items.stored.Get(item.Ref))
			m.items.stored.Retire(item.Ref, item.Hash)
			if left := cmp.Or(m.unsealed[item.Seq], count) - 1; left > 0 {
				m.unsealed[item.Seq] = left
				continue
			}
			delete(m.unsealed, item.Seq)
			hashed := active.IDOf(id)
			ev := timeline.Entry{Seq: item.Seq, Ref: m.events.Find(hashed), Hash: hashed.Hash}
			if ev.Ref == 0 {
				m.dropped--
			}
			release([]timeline.Entry{ev})
		}
	}
}

func (m *Members) SpillSome(sizes cold.Sizes, work int, _ func(*timeline.Entry)) (worked bool) {
	stored := m.items.stored
	defer stored.Shrink()
	return m.table.SpillSome(sizes, work, func(item *timeline.Entry) { stored.Retire(item.Ref, item.Hash) })
}

func (m *Members) Spill(sizes cold.Sizes, keepBytes int64) {
	m.table.Spill(sizes, keepBytes)
	m.items.stored.Clear()
	m.dropped += int64(m.events.Len())
}

func (m *Members) HasCold() bool { return m.dropped > 0 || m.table.HasCold() }

func (m *Members) AppendHeader(dst []byte) []byte {
	dst = codec.AppendInt(m.table.AppendHeader(dst), m.dropped)
	dst = codec.AppendLen(dst, len(m.unsealed))
	for _, seq := range slices.Sorted(maps.Keys(m.unsealed)) {
		dst = codec.AppendLen(codec.AppendUint(dst, seq), m.unsealed[seq])
	}
	return dst
}

func (m *Members) Resume(in *codec.Decoder) {
	m.table.Resume(in)
	m.dropped = in.Int()
	for range in.Count() {
		seq := in.Uint()
		m.unsealed[seq] = int(in.Uint())
	}
}

func (m *Members) CountExpired(expiry core.Expiry) uint64 { return expiry.Events }

func (m *Members) Locate(member *cold.Member) core.Pair {
	return core.Pair{Left: core.Member{Time: member.Time, Seq: member.Seq}, Right: core.Unmatched}
}
