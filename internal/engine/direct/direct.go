// Package direct stands between the ledger and the rows in a job that has no join. It makes each
// event a member of rows as it is, so it stores nothing of its own. Package join is its counterpart.
package direct

import (
	"context"
	"iter"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/cold"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/engine/index"
	"github.com/errata-stream/errata/internal/engine/prefetch"
	"github.com/errata-stream/errata/internal/engine/rows"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// Members implements ledger.Members and the engine's own interface, which describe its methods.
type Members struct {
	job    *core.Job
	events active.View
	table  *rows.Table

	// guesses has a guess at the key of each line in the group that was last prefetched.
	guesses [prefetch.Group]uint32
	// key is the memory of the last result of keyOf.
	key []byte

	// The remaining fields are about the attempt in progress.

	cmd *core.Command
	// line is the index of the prepared line.
	line int
	// oldPuts has the outcome of CheckPut for a transaction's puts from before State.ExpiredThrough.
	oldPuts map[int]error
	// behind has a transaction's added and removed events from before the horizon.
	behind []lineEvent
}

// lineEvent is an event that a line added or removed.
type lineEvent struct {
	line int
	ref  active.Ref
}

// New returns the part that passes the ledger's events on to a table of those events.
func New(job *core.Job, events active.View, table *rows.Table) *Members {
	return &Members{job: job, events: events, table: table}
}

// keyOf returns the key of a put's rows, until the next call. With no window that key includes
// the event's ID, so that each event is a row.
func (m *Members) keyOf(key, id []byte) []byte {
	if m.job.Spec.Window.Type != spec.NoWindow {
		return key
	}
	m.key = append(m.key[:0], key...)
	m.key = row.AppendID(m.key, id)
	return m.key
}

func (m *Members) KeyNumber(put *event.Line, index int, id []byte) uint32 {
	return m.table.KeyNumber(m.keyOf(put.Key, id), m.guesses[index%prefetch.Group])
}

func (m *Members) KeyOf(ev active.Event) row.Key { return m.table.KeyName(ev.Key()) }

func (m *Members) HasKeyOf(ev active.Event, put *event.Line) bool {
	return string(m.KeyOf(ev)) == string(m.keyOf(put.Key, ev.ID()))
}

func (m *Members) Prefetch(lines []event.Line, idHashes []index.Hash) {
	rows.PrefetchAdds(m.table, lines, &m.guesses)
	replaced := make([]active.Ref, 0, prefetch.Group)
	for _, hash := range idHashes {
		if old := m.events.Guess(hash); old != 0 {
			m.events.Prefetch(old)
			replaced = append(replaced, old)
		}
	}
	rows.PrefetchRemovals(m.table, replaced)
}

func (m *Members) Ready(ev core.Header, seq uint64) bool {
	return m.table.Ready(m.keyOf(ev.Key, ev.ID), ev.Time, seq)
}

func (m *Members) ReadyToRemove(ev active.Event) bool { return m.table.ReadyAt(ev.Key(), ev.Time()) }

func (m *Members) Backlog() int64 {
	members, _ := m.table.Backlog()
	return members
}

func (m *Members) HasWindows(uint8) bool { return true }

func (m *Members) LateBefore() int64 { return m.job.LateThrough() }

func (m *Members) CheckPut(index int, put core.Header, lookup *facts.Lookup) error {
	if err, checked := m.oldPuts[index]; checked {
		return err
	}
	return m.checkFinal(put, core.WouldBeIn, lookup)
}

func (m *Members) CheckRemoval(ev core.Header, lookup *facts.Lookup) error {
	// An event in the backlog is refused in the words for a sealed one, whose key does not include its ID.
	if m.job.Spec.Window.Type == spec.NoWindow && ev.Time < m.job.State.SealedThrough {
		ev.Key = ev.Key[:len(ev.Key)-len(m.keyOf(nil, ev.ID))]
	}
	return m.checkFinal(ev, core.IsIn, lookup)
}

// CheckSealed refuses every change, since a sealed event's rows are all final.
func (m *Members) CheckSealed(ev core.Header, lookup *facts.Lookup) error {
	w, _ := m.table.FinalAt(ev.Key, ev.Time, lookup)
	return m.job.Late(ev.ID, core.IsIn, row.Key(ev.Key), w)
}

func (m *Members) checkFinal(ev core.Header, relation core.Relation, lookup *facts.Lookup) error {
	if w, final := m.table.FinalAt(ev.Key, ev.Time, lookup); final {
		return m.job.Late(ev.ID, relation, row.Key(ev.Key), w)
	}
	return nil
}

func (m *Members) Retains(ev core.Header, lookup *facts.Lookup) bool {
	return m.table.Retains(ev.Key, ev.Time, lookup)
}

func (m *Members) AsksBefore() int64 {
	if m.job.Spec.Window.Type == spec.Session {
		return m.job.LateThrough()
	}
	return instant.None // The windows of a grid follow from a time alone.
}

func (m *Members) Foresee(ev core.Header, lookup *facts.Lookup) {
	m.table.FinalAt(ev.Key, ev.Time, lookup)
}

func (m *Members) Begin(_ context.Context, cmd *core.Command, lookup *facts.Lookup, _ bool) {
	m.cmd = cmd
	if cmd.Kind == core.Transaction {
		m.checkOldPuts(lookup)
	}
}

// checkOldPuts checks a transaction's puts from before the expiry time, before anything is staged.
// Such a put must be inside a live session, and the transaction's other changes, which come in no
// order, must not decide whether it is.
func (m *Members) checkOldPuts(lookup *facts.Lookup) {
	for i := range m.cmd.Lines {
		line := &m.cmd.Lines[i]
		if line.Op != event.Put || line.Time >= m.job.State.ExpiredThrough {
			continue
		}
		if m.oldPuts == nil {
			m.oldPuts = map[int]error{}
		}
		m.oldPuts[i] = m.checkFinal(core.HeaderOf(line, line.Name(m.job.NextVersion())), core.WouldBeIn, lookup)
	}
}

func (m *Members) Prepare(index int, _ active.Ref, _ bool) error {
	m.line = index
	return nil
}

func (m *Members) Try(e core.Edit) error {
	m.Apply(e)
	horizon := m.job.LateThrough()
	for _, ref := range [...]active.Ref{e.Added, e.Removed} {
		if ref == 0 || m.events.Get(ref).Time() >= horizon {
			continue
		}
		if m.cmd.Kind == core.Transaction { // A later line may mend what this one did.
			m.behind = append(m.behind, lineEvent{m.line, ref})
			continue
		}
		if err := m.checkBornFinal(ref); err != nil {
			m.Apply(e.Inverse())
			return err
		}
	}
	return nil
}

// checkBornFinal refuses a change to an event that has left a row which is final from the start.
func (m *Members) checkBornFinal(ref active.Ref) error {
	ev := m.events.Get(ref)
	if w, born := m.table.BornFinal(ev.Key(), ev.Time()); born {
		return m.job.Late(ev.ID(), core.WouldCreate, m.KeyOf(ev), w)
	}
	return nil
}

func (m *Members) CheckSize() error { return m.cmd.CheckSize(m.table.Touched()) }

func (m *Members) Finish() (index int, err error) {
	for _, changed := range m.behind {
		if err := m.checkBornFinal(changed.ref); err != nil {
			return changed.line, err
		}
	}
	return 0, nil
}

func (m *Members) Apply(e core.Edit) {
	if e.Removed != 0 {
		m.table.Remove(e.Removed)
	}
	if e.Added != 0 {
		m.table.Add(e.Added)
	}
}

// No work is ever put off here, so these three have nothing to do.

func (m *Members) Abort()            {}
func (m *Members) IsDeferring() bool { return false }
func (m *Members) Flush()            {}

func (m *Members) End() {
	m.cmd = nil
	m.oldPuts = nil
	m.behind = nil
}

func (m *Members) Bytes() int64 { return m.table.Bytes() }

// Marks marks each event that the command changed on the whole, where it was and where it is.
func (m *Members) Marks(edits iter.Seq[core.NetEdit], wanted core.WantedMarks) []core.Mark {
	marks := wanted.Spare
	for e := range edits {
		for _, ref := range [...]active.Ref{e.Before, e.After} {
			if ref == 0 || e.Restored {
				continue
			}
			if ev := m.events.Get(ref); ev.Time() < wanted.Before && wanted.ForKey(ev.Key()) {
				marks = append(marks, core.Mark{Time: ev.Time(), Key: ev.Key(), Event: ref})
			}
		}
	}
	return marks
}

func (m *Members) Seal(commit *core.Commit, release func([]timeline.Entry)) (counted int64) {
	commit.Sealed, counted = m.table.Advance(&commit.State, release)
	return counted
}

func (m *Members) SealSome(members int, release func([]timeline.Entry)) []core.Sealed {
	return m.table.SealSome(members, release)
}

func (m *Members) SpillSome(sizes cold.Sizes, work int, evict func(*timeline.Entry)) (worked bool) {
	return m.table.SpillSome(sizes, work, evict)
}

func (m *Members) Spill(sizes cold.Sizes, keepBytes int64) { m.table.Spill(sizes, keepBytes) }
func (m *Members) HasCold() bool                           { return m.table.HasCold() }
func (m *Members) AppendHeader(dst []byte) []byte          { return m.table.AppendHeader(dst) }
func (m *Members) Resume(in *codec.Decoder)                { m.table.Resume(in) }

func (m *Members) CountExpired(expiry core.Expiry) uint64 { return expiry.Events }

func (m *Members) Locate(member *cold.Member) core.Pair {
	return core.Pair{Left: core.Member{Time: member.Time, Seq: member.Seq}, Right: core.Unmatched}
}
