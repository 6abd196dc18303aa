package rows

import (
	"context"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/engine/keytable"
	"github.com/errata-stream/errata/internal/engine/prefetch"
	"github.com/errata-stream/errata/internal/engine/reuse"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/engine/window"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/invariant"
	"github.com/errata-stream/errata/internal/row"
)

// Table is the rows of one job that are not final, and their members by key.
type Table struct {
	job *core.Job
	// members is where the members are stored. The part before this one owns them.
	members active.View
	keys    keyTable
	layout  layout
	edit    editor
	values  values
	pools   pools
	phases  phases
	differ  differ
	finals  finals
}

// New returns an empty table of the members in a set, which come in that order.
func New(job *core.Job, plan *agg.Plan, members active.View, order event.Order) *Table {
	source := timeline.NewSource(members, plan, order)
	t := &Table{job: job, members: members, keys: keytable.New[key](), phases: phases{job: job}}
	t.values = values{job: job, plan: plan, source: source, sets: plan.NewSets()}
	t.pools = pools{values: &t.values}
	t.edit = editor{job: job, source: source, values: &t.values, counted: plan.Groups[agg.Counted]}
	if grid := window.NewGrid(job.Spec); grid != nil {
		t.layout = &gridLayout{job: job, edit: &t.edit, grid: grid}
		t.edit.lazy = job.Spec.Emit > row.Open && job.Spec.TriggerCount == 0 && len(t.edit.counted) == 0
	} else {
		t.layout = &sessionLayout{job: job, edit: &t.edit, pools: &t.pools, keys: &t.keys, sessions: window.NewSessions(job.Spec)}
		t.edit.filesByStart = true
	}
	t.differ = differ{edit: &t.edit, phases: &t.phases, keys: &t.keys, layout: t.layout}
	t.finals = finals{source: source, keys: &t.keys, layout: t.layout}
	return t
}

// Within makes the table give up on slow aggregates once a context has ended, until leave is
// called. Results may then be wrong, so the caller must check the context before it uses any.
func (t *Table) Within(ctx context.Context) (leave func()) {
	t.edit.source.Context = ctx
	return func() { t.edit.source.Context = context.Background() }
}

// Bytes estimates the table's memory, without that of the stored members.
func (t *Table) Bytes() int64 {
	const rowBytes = 220 // This is a row, with its share of its key's list and of the schedule.
	rows := t.edit.filed * (rowBytes + t.values.usualResultBytes())
	return t.keys.Bytes() + rows + t.values.bytes + timeline.LargeStateBytes(t.values.plan, t.members.Len())
}

// KeyNumber returns the number under which a member of the key with that name must be stored.
// A new key is kept only if a member is added to it. guess is 0, or a number that is tried first.
func (t *Table) KeyNumber(name []byte, guess uint32) uint32 {
	if k := t.keys.At(guess); k != nil && k.Is(name) {
		return guess
	}
	return t.keys.FindOrAdd(name).Number
}

// KeyName returns the name of a key. A key keeps its number at least until the next Settle.
func (t *Table) KeyName(number uint32) row.Key { return t.keys.At(number).Name }

// Add adds a stored member to its rows.
func (t *Table) Add(ref active.Ref) {
	member := t.members.Get(ref)
	t.layout.add(t.keys.At(member.Key()), timeline.EntryOf(ref, member))
}

// Remove undoes Add. The member must still be stored.
func (t *Table) Remove(ref active.Ref) {
	member := t.members.Get(ref)
	t.layout.remove(t.keys.At(member.Key()), timeline.EntryOf(ref, member))
}

// Touched returns how many rows the command in progress has touched.
func (t *Table) Touched() int { return len(t.edit.notes) }

// FinalAt returns a final window that a member of a key at a time is in, or would be in.
// It is for times before the horizon, since the windows of others all end after the horizon.
func (t *Table) FinalAt(name []byte, time int64, lookup *facts.Lookup) (w row.Span, found bool) {
	return t.layout.finalAt(name, time, lookup)
}

// BornFinal returns a row that would be final from the start, and that adding or removing a
// member of a key at a time has just made.
func (t *Table) BornFinal(number uint32, time int64) (w row.Span, found bool) {
	if time >= t.job.Horizon() {
		return row.Span{}, false
	}
	return t.layout.bornFinal(t.keys.At(number), time)
}

// Retains reports whether a member from before State.ExpiredThrough is in a row that has not expired.
func (t *Table) Retains(name []byte, time int64, lookup *facts.Lookup) bool {
	return t.layout.retains(name, time, lookup)
}

// Changes returns the net difference that the command in progress and a watermark make to the
// emitted rows, in the order of the changelog.
func (t *Table) Changes(watermark int64, causes Causes) []row.Change {
	t.pools.divide()
	t.phases.takeDue(watermark, t.edit.touch)
	return t.differ.changes(watermark, causes)
}

// Settle ends a command. It gives every row the phase that it has at a watermark, and takes the
// final ones out of the table. Their members stay until Seal.
func (t *Table) Settle(watermark int64) {
	t.pools.divide()
	t.phases.takeDue(watermark, t.edit.touch)
	notes := t.edit.notes
	sorted := len(t.finals.unsealed)
	for i := range notes {
		if i%prefetch.Group == 0 {
			prefetchSettling(notes[i:min(i+prefetch.Group, len(notes))])
		}
		t.settleRow(notes[i].row, watermark)
	}
	t.edit.notes = reuse.Emptied(notes)
	// The rows that became final earlier also end earlier.
	sortRows(t.finals.unsealed[sorted:], func(n rowName) rowName { return n })
}

func (t *Table) settleRow(r *liveRow, watermark int64) {
	phase := t.phases.at(r, watermark)
	switch {
	case phase < t.job.Spec.Emit:
		r.merged = nil
	case phase != row.Final && !r.reported: // This is a recovery, which reports no changes.
		t.edit.refreshCount(r)
	}
	r.touched = false
	r.reported = false
	t.phases.set(r, phase)
	switch phase {
	case row.Absent:
		dropIfEmpty(&t.keys, r.key)
	case row.Final:
		t.edit.unfile(r)
		t.finals.unsealed = append(t.finals.unsealed, r.nameIn(r.Span))
	default:
		if invariant.Enabled {
			t.checkCount(r)
		}
	}
}

func (t *Table) checkCount(r *liveRow) {
	count := t.edit.trueCount(r)
	mayBeLow := t.edit.lazy && r.phase < t.job.Spec.Emit
	invariant.Check(r.count == count || mayBeLow && 0 < r.count && r.count < count,
		"lazy rows 3", "the %s row %s of key %q counts %d of %d members", r.phase, r.Span, r.key.Name, r.count, count)
}

// Seal takes out the members whose last window ends by a time, and lists them by row. It shows
// them to release in the same order, some at a time, so that their owner can free them.
func (t *Table) Seal(through int64, release func([]timeline.Entry)) []core.Sealed {
	return t.finals.seal(through, release)
}

// NextPhaseChange returns the lowest watermark that would change a row's phase, or instant.Never.
func (t *Table) NextPhaseChange() int64 { return t.phases.nextChange() }
