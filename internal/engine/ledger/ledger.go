// Package ledger is the first part of the engine. It owns the active events and their IDs,
// and decides what becomes of each line of a command: whether it inserts, replaces or retracts
// an event, changes nothing, or is refused. It knows nothing of windows, pairs or rows. It asks
// the next part about those, and passes each accepted edit on to it.
//
// A command is staged in place. Every event that it removes stays stored until Keep, so that
// Rollback can put the event back.
//
// Only hot events are found by ID in memory. But the ledger has the sequence number of every active
// event, hot or cold. So an ID names a cold event if the journal's last change to it is one of those,
// and that change has the key and the time under which the next part thaws the event.
package ledger

import (
	"context"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/cold"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/engine/reuse"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/engine/window"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/seqset"
)

// Ledger holds one job's active events.
type Ledger struct {
	job   *core.Job
	next  Members
	order event.Order
	// writable is the times whose windows have bounds that can be written as times.
	writable row.Span

	// events has the hot events.
	events *active.Set
	// seqs has the sequence number of each active event and of each in the backlog, and count is how many.
	seqs   seqset.Set
	count  int64
	access *cold.Access
	times  *cold.Times

	// The remaining fields are about the command in progress. Keep and Rollback reset them.

	// edits has an entry for each line. That of a line which changed nothing is zero.
	edits     []edit
	retracted retractions
	// unfreed are the events that would have been freed if the next part had not been deferring its work.
	unfreed []active.Ref
}

// edit is what one line of the command in progress did.
type edit struct {
	core.Edit
	// origin is the active event that the line's ID had before the command, or 0.
	origin active.Ref
	// superseded is set when a later line changes the same ID.
	superseded bool
}

// New returns a ledger that keeps its hot events in an empty set. Nothing else may change the set,
// but for the next part when it thaws events or puts them back.
func New(job *core.Job, events *active.Set, next Members, access *cold.Access) *Ledger {
	return &Ledger{
		job: job, next: next, events: events, access: access, times: cold.NewTimes(access),
		order: event.OrderOf(job.Spec), writable: window.NewBounds(job.Spec).Writable(),
	}
}

// Bytes estimates the memory of the hot events, and of all that the later parts make of them.
func (l *Ledger) Bytes() int64 { return l.events.Footprint() + l.next.Bytes() }

// IndexBytes estimates the memory that no spill frees.
func (l *Ledger) IndexBytes() int64 { return l.seqs.Bytes() + l.times.Bytes() }

// Active returns the number of active events.
func (l *Ledger) Active() int64 { return l.count - l.next.Backlog() }

// Seqs returns the sequence numbers of the active events, and of those in the backlog. The caller must
// not change the set.
func (l *Ledger) Seqs() *seqset.Set { return &l.seqs }

// Times returns the index that lists the active events while any state is cold.
func (l *Ledger) Times() *cold.Times { return l.times }

// ListTimes comes before the first event is made cold.
func (l *Ledger) ListTimes() {
	for ev := range l.events.All() {
		l.times.Add(ev)
	}
}

// listTime lists an event that is kept, unless all is hot. ref may be 0.
func (l *Ledger) listTime(ref active.Ref) {
	if ref != 0 && l.access.InUse {
		l.times.Add(l.events.Get(ref))
	}
}

// Evict frees a hot event that the next part has made cold. Call Shrink after the last.
func (l *Ledger) Evict(entry *timeline.Entry) { l.events.Retire(entry.Ref, entry.Hash) }

// EvictAll frees all the hot events, after the next part has made them cold.
func (l *Ledger) EvictAll(sizes cold.Sizes) {
	l.times.Flush(&l.seqs, sizes)
	l.events.Clear()
}

// Resume takes over the sequence numbers of events that are all cold.
func (l *Ledger) Resume(seqs seqset.Set) {
	l.seqs = seqs
	l.count = int64(seqs.CountIn(0, math.MaxUint64))
}

// ready reports whether all is hot that a line's edit needs. Its ID names the hot event old, or none.
func (l *Ledger) ready(line *event.Line, id []byte, old active.Ref) bool {
	if !l.access.InUse {
		return true
	}
	canRemove := old == 0 || l.next.ReadyToRemove(l.events.Get(old))
	canAdd := line.Op != event.Put || l.next.Ready(core.HeaderOf(line, id), cold.NotCold)
	return canRemove && canAdd
}

// errLost means that the cold store and the journal do not agree.
var errLost = fmt.Errorf("%w: an active event is not in the cold store", codec.ErrDamaged)

// thaw returns the event of a put that is active, or 0 if it is cold and the thaw failed or was postponed.
func (l *Ledger) thaw(put *facts.Record) (active.Ref, error) {
	if !l.next.Ready(put.Header, put.Seq) {
		return 0, nil
	}
	ref := l.events.Find(active.IDOf(put.ID))
	if ref == 0 {
		return 0, errLost
	}
	return ref, nil
}

// Recall makes the event of a change in the journal hot, within a Read, if it is an active put.
func (l *Ledger) Recall(change *facts.Record) {
	if change.IsPut && l.seqs.Has(change.Seq) {
		_, err := l.thaw(change)
		l.access.Fail(err)
	}
}

// store returns the edit that a line makes, and stores its event if it is a put. The line's
// ID names the active event old, or none. The edit has no effect until it is applied.
func (l *Ledger) store(line *event.Line, index int, id active.ID, seq uint64, old active.Ref) core.Edit {
	e := core.Edit{Removed: old}
	if line.Op == event.Put {
		key := l.next.KeyNumber(line, index, id.Text)
		e.Added = l.events.Store(id, key, line.Time, l.order.Nanos(line.Nanos), seq, line.Operands)
	}
	return e
}

// reindex makes an edit to the ledger's own indexes of the active events. With isNew, no other line
// names the added event, so its entry in the ID table can wait until an ID is looked for.
func (l *Ledger) reindex(e core.Edit, isNew bool) {
	if e.Removed != 0 {
		removed := l.events.Get(e.Removed)
		l.seqs.Remove(removed.Seq())
		l.count--
		l.events.Unindex(e.Removed, removed.Hash())
	}
	if e.Added != 0 {
		added := l.events.Get(e.Added)
		l.seqs.Add(added.Seq())
		l.count++
		if isNew {
			l.events.IndexLazily(e.Added, added.Hash())
		} else {
			l.events.Index(e.Added, added.Hash())
		}
	}
}

// apply makes an edit without any check, here and in the later parts.
func (l *Ledger) apply(e core.Edit) {
	l.reindex(e, false)
	l.next.Apply(e)
}

// free frees an event that is no longer active, as soon as the next part has no use for it. ref may be 0.
func (l *Ledger) free(ref active.Ref) {
	switch {
	case ref == 0:
	case l.next.IsDeferring():
		l.unfreed = append(l.unfreed, ref)
	default:
		l.events.Free(ref)
	}
}

// record notes the edit of a line, and links it to the command's previous edit of the same ID.
func (l *Ledger) record(index int, id active.ID, e core.Edit) {
	var previous int
	var hasPrevious bool
	if e.Removed != 0 {
		previous, hasPrevious = l.lineOf(l.events.Get(e.Removed))
	} else {
		previous, hasPrevious = l.retracted.find(id)
	}
	origin := e.Removed
	if hasPrevious {
		l.edits[previous].superseded = true
		origin = l.edits[previous].origin
	}
	if e.Added == 0 {
		l.retracted.note(id, index)
	}
	l.edits[index] = edit{Edit: e, origin: origin}
}

// lineOf returns the index of the line that put an event, if the command in progress did.
func (l *Ledger) lineOf(ev active.Event) (index int, staged bool) {
	return int(ev.Seq() - l.job.State.NextSeq), l.job.IsStaged(ev.Seq())
}

// begin starts an attempt at a command.
func (l *Ledger) begin(ctx context.Context, cmd *core.Command, lookup *facts.Lookup, isRetry bool) {
	l.edits = slices.Grow(l.edits, len(cmd.Lines))[:len(cmd.Lines)]
	l.next.Begin(ctx, cmd, lookup, isRetry)
}

// Redo carries out a line that was accepted before, with no check and no way to undo it.
// The line must have its ID, and the event which that names must be hot. It is for use within a
// Read. Call Keep after the last such line.
func (l *Ledger) Redo(line *event.Line, seq uint64) {
	id := active.IDOf(line.ID)
	old := l.events.Find(id)
	if !l.ready(line, id.Text, old) {
		return
	}
	e := l.store(line, 0, id, seq, old)
	l.apply(e)
	l.listTime(e.Added)
	l.free(e.Removed)
}

// Restage is Stage for a stored commit, whose outcomes are known and so need no check. The
// lines that changed anything must be as Redo takes them.
func (l *Ledger) Restage(lines []event.Line, outcomes []core.Outcome, lookup *facts.Lookup) {
	l.begin(context.Background(), &core.Command{Lines: lines}, lookup, false)
	for i := range lines {
		if !outcomes[i].Changed() {
			continue
		}
		id := active.IDOf(lines[i].ID)
		old := l.events.Find(id)
		if !l.ready(&lines[i], id.Text, old) {
			break
		}
		e := l.store(&lines[i], i, id, l.job.State.NextSeq+uint64(i), old)
		l.apply(e)
		l.record(i, id, e)
	}
	l.next.Flush()
}

// NetEdits yields what the staged command, which has those lines, does to each ID on the whole.
func (l *Ledger) NetEdits(lines []event.Line, lookup *facts.Lookup) iter.Seq[core.NetEdit] {
	return func(yield func(core.NetEdit) bool) {
		for i, e := range l.edits {
			if e.superseded || e.origin == 0 && e.Added == 0 {
				continue
			}
			net := core.NetEdit{Before: e.origin, After: e.Added}
			// A single line that puts an equal event is unchanged, so it takes several to restore one.
			if e.origin != e.Removed && e.origin != 0 && e.Added != 0 {
				net.Restored = l.equals(l.events.Get(e.origin), lines, i, lookup)
			}
			if !yield(net) {
				return
			}
		}
	}
}

// resembles reports whether a put agrees with an active event in all that memory holds of it.
// Only then can the two be equal.
func (l *Ledger) resembles(ev active.Event, line *event.Line) bool {
	return ev.Time() == line.Time && string(ev.Operands()) == string(line.Operands) && l.next.HasKeyOf(ev, line)
}

// equals reports whether the put at an index of some lines is equal to an active event.
func (l *Ledger) equals(ev active.Event, lines []event.Line, index int, lookup *facts.Lookup) bool {
	if !l.resembles(ev, &lines[index]) {
		return false
	}
	if earlier, staged := l.lineOf(ev); staged {
		return event.Equal(lines[earlier].Raw, lines[index].Raw)
	}
	return lookup.SameText(ev.Seq(), index)
}

// Keep ends the command in progress, or a series of calls of Redo, and keeps its edits.
func (l *Ledger) Keep() {
	for _, e := range l.edits {
		l.listTime(e.Added)
		l.free(e.Removed)
	}
	l.end()
}

// Rollback ends the command in progress, and undoes its edits.
func (l *Ledger) Rollback() {
	l.next.Abort()
	for _, e := range slices.Backward(l.edits) {
		l.apply(e.Inverse())
		l.free(e.Added)
	}
	l.end()
}

// end has the next part finish its work, and forgets the command.
func (l *Ledger) end() {
	l.next.Flush()
	for _, ref := range l.unfreed {
		l.events.Free(ref)
	}
	l.unfreed = nil
	l.edits = reuse.Emptied(l.edits)
	l.retracted = retractions{}
	l.next.End()
}

// Seal takes events out of memory. The later parts must have let go of them. An entry
// has no Ref if its event is not in memory. Call Shrink after the last.
func (l *Ledger) Seal(entries []timeline.Entry) {
	for i := range entries {
		if entries[i].Ref != 0 {
			l.events.Retire(entries[i].Ref, entries[i].Hash)
		}
		l.seqs.Remove(entries[i].Seq)
	}
	l.count -= int64(len(entries))
}

// PrepareSearch does work ahead that the next command is likely to need.
func (l *Ledger) PrepareSearch() { l.events.PrepareSearch() }

// Shrink gives memory back after events were sealed.
func (l *Ledger) Shrink() { l.events.Shrink() }

// ClearAway is Shrink after few enough events that none of the work has to be left to later commands.
func (l *Ledger) ClearAway() { l.events.ClearAway() }

// Retains reports whether a change in the journal still counts. A put counts until its last
// row expires, and the revision of a retraction until its commit does.
func (l *Ledger) Retains(change *facts.Record, lookup *facts.Lookup) bool {
	if !change.IsPut {
		return change.Version > l.job.State.Floor
	}
	isSurelyActive := l.seqs.Has(change.Seq) && l.next.Backlog() == 0
	return change.Time >= l.job.State.ExpiredThrough || isSurelyActive || l.next.Retains(change.Header, lookup)
}

// retractions finds the line of the command in progress that last retracted an ID.
type retractions struct {
	lines map[string]int
	// filter has a bit set for the hash of each ID in lines. Every put of a new ID asks, and
	// the filter spares most of them a search of the map.
	filter [64]uint64
}

func (r *retractions) note(id active.ID, line int) {
	if r.lines == nil {
		r.lines = map[string]int{}
	}
	r.lines[string(id.Text)] = line
	r.filter[id.Hash/64%64] |= 1 << (id.Hash % 64)
}

func (r *retractions) find(id active.ID) (line int, found bool) {
	if r.filter[id.Hash/64%64]&(1<<(id.Hash%64)) != 0 {
		line, found = r.lines[string(id.Text)]
	}
	return line, found
}
