package rows

import (
	"context"
	"slices"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/engine/cold"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/engine/keytable"
	"github.com/errata-stream/errata/internal/engine/prefetch"
	"github.com/errata-stream/errata/internal/engine/reuse"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/engine/window"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/invariant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// Table is the rows of one job that are not locked, and their members by key.
type Table struct {
	job    *core.Job
	bounds window.Bounds
	// members is where the hot members are stored. The part before this one owns them.
	members active.View
	keys    keyTable
	layouts layouts
	edit    editor
	values  *values
	pools   pools
	phases  phases
	differ  differ
	finals  finals
	// leveler is nil unless the job has levels, and carrier unless it has carried rows.
	leveler *leveler
	carrier *carrier

	access   *cold.Access
	coldKeys coldKeys
	coldRows coldRows
	spiller  spiller
}

// New returns an empty table of the members in a set, which come in that order. The table adds
// members to the set only when it thaws them.
func New(job *core.Job, plan *agg.Plan, members *active.Set, order event.Order, access *cold.Access) *Table {
	source := timeline.NewSource(members.View(), plan, order)
	t := &Table{
		job: job, bounds: window.NewBounds(job.Spec), members: members.View(), keys: keytable.New[key](),
		phases: phases{job: job}, access: access, coldRows: newColdRows(job, access),
	}
	t.values = newValues(job, plan, source, new(meter), new(keptLevels))
	t.pools = pools{values: t.values}
	t.edit = editor{job: job, source: source, values: t.values}
	t.layouts = layouts{job: job, edit: &t.edit}
	if grid := window.NewGridOf(job.Spec, spec.KeyCalendar{}); grid != nil {
		t.layouts.common = &gridLayout{job: job, edit: &t.edit, grid: grid}
	} else {
		t.layouts.common = &sessionLayout{job: job, edit: &t.edit, pools: &t.pools, keys: &t.keys, sessions: window.NewSessions(job.Spec)}
		t.edit.filesByStart = true
	}
	if job.Spec.Window.IsByKey() {
		t.layouts.byCalendar = map[spec.KeyCalendar]*gridLayout{}
	}
	common := t.layouts.common
	t.differ = differ{workers: []*values{t.values}, edit: &t.edit, phases: &t.phases, keys: &t.keys, layout: common}
	t.coldKeys = coldKeys{
		job: job, access: access, thawer: cold.Thawer{Access: access, Members: members, Source: source},
		keys: &t.keys, layouts: &t.layouts, edit: &t.edit, phases: &t.phases, rows: &t.coldRows, ordered: plan.Ordered, hasLevels: plan.HasLevels(),
	}
	if job.Spec.Window.Carry != 0 {
		t.carrier = &carrier{
			job: job, edit: &t.edit, layouts: &t.layouts, coldKeys: &t.coldKeys,
			alarms: map[row.Key]*alarm{}, pending: map[row.Key]row.Span{}, carriedTo: instant.None,
		}
	}
	if plan.HasLevels() {
		t.leveler = &leveler{edit: &t.edit, values: t.values, coldKeys: &t.coldKeys, carrier: t.carrier, staleAfter: map[*key]int64{}}
	}
	t.finals = finals{
		source: source, layouts: &t.layouts, leveler: t.leveler, coldKeys: &t.coldKeys, coldRows: &t.coldRows,
		overlaps: job.Spec.Window.Overlaps(), last: row.EndOf(instant.None),
	}
	t.spiller = spiller{table: t, freezer: cold.Freezer{
		Access: access, Members: t.members, Source: source, Partials: t.values.partials,
		Traits: cold.Traits{Connects: common.connects, Ordered: plan.Ordered, InUseFrom: common.inUseFrom, MergesArchives: plan.HasLevels()},
	}}
	return t
}

// LoadLevels gives a table that has no members the levels of a checkpoint.
func (t *Table) LoadLevels(levels []core.KeptLevels) {
	for _, kept := range levels {
		t.values.kept.put(kept)
		if t.carrier != nil {
			t.carrier.waitFor(kept.Key, t.layouts.gridOf(kept.Key).First(kept.Through))
		}
	}
}

// LevelBytes estimates the memory that levels take beside Bytes, and that no spill frees.
func (t *Table) LevelBytes() int64 {
	if t.carrier == nil {
		return t.values.kept.bytes
	}
	return t.values.kept.bytes + t.carrier.bytes()
}

// LimitCarrying limits how many carried rows are made at once beside one for each key, or with 0 ends that.
// It returns an error if the limit before was passed, and rows are then missing until a rollback.
func (t *Table) LimitCarrying(maxRows int) (err error) {
	if c := t.carrier; c != nil {
		err = c.err
		c.err = nil
		c.maxRows = maxRows
	}
	return err
}

// Within makes the table give up on slow aggregates once a context has ended, until leave is
// called. Results may then be wrong, so the caller must check the context before it uses any.
func (t *Table) Within(ctx context.Context) (leave func()) {
	t.edit.source.Context = ctx
	return func() { t.edit.source.Context = context.Background() }
}

// Limit makes the table stop computing results once they and the rows' states take so many bytes,
// or with 0 never. It reports whether the limit before was reached, and if so results may be wrong.
func (t *Table) Limit(maxBytes int64) (overflowed bool) {
	t.values.meter.maxBytes = maxBytes
	return t.values.meter.overflowed.Swap(false)
}

// Bytes estimates the table's memory, without that of the stored members.
func (t *Table) Bytes() int64 {
	const rowBytes = 220 // This is a row, with its share of its key's list and of the schedule.
	const nameBytes = 64
	rows := t.edit.filed * (rowBytes + t.values.usualResultBytes())
	rows += int64(len(t.finals.unsealed)) * nameBytes
	return t.keys.Bytes() + t.coldKeys.bytes + rows + t.values.meter.bytes.Load() + t.edit.past.bytes +
		timeline.LargeStateBytes(t.values.plan, t.members.Len())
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

// Ready reports whether all is hot that adding or removing a member of a key at a time needs. That
// includes the member itself, if its sequence number is given in place of cold.NotCold. Within a Read it
// thaws what is lacking, and otherwise it postpones that. It stays true until the next spill.
func (t *Table) Ready(name []byte, time int64, seq uint64) bool {
	return !t.access.InUse || t.coldKeys.ready(name, time, seq)
}

// ReadyAt is Ready for removing a hot member, which has a key of that number.
func (t *Table) ReadyAt(number uint32, time int64) bool {
	k := t.keys.At(number)
	return !t.access.InUse || t.coldKeys.isReady(k, time, cold.NotCold) || t.coldKeys.ready([]byte(k.Name), time, cold.NotCold)
}

// Add adds a stored member to its rows.
func (t *Table) Add(ref active.Ref) {
	k, entry := t.beforeChange(ref)
	t.layouts.of(k.Name).add(k, entry)
}

// Remove undoes Add. The member must still be stored.
func (t *Table) Remove(ref active.Ref) {
	k, entry := t.beforeChange(ref)
	t.layouts.of(k.Name).remove(k, entry)
}

// beforeChange returns the key and the entry of a member that is about to be added or removed.
func (t *Table) beforeChange(ref active.Ref) (*key, timeline.Entry) {
	member := t.members.Get(ref)
	k, entry := t.keys.At(member.Key()), timeline.EntryOf(ref, member)
	if t.leveler != nil {
		t.leveler.beforeChange(k, entry)
	}
	return k, entry
}

// Touched returns how many rows the command in progress has touched.
func (t *Table) Touched() int { return len(t.edit.notes) }

// FinalAt returns a final window that a member of a key at a time is in, or would be in.
// It is for times before the horizon, since the windows of others all end after the horizon.
func (t *Table) FinalAt(name []byte, time int64, lookup *facts.Lookup) (w row.Span, found bool) {
	t.readyForSessions(name, time)
	return t.layouts.ofName(name).finalAt(name, time, lookup)
}

// BornFinal returns a row that would be final from the start, and that adding or removing a
// member of a key at a time has just made.
func (t *Table) BornFinal(number uint32, time int64) (w row.Span, found bool) {
	if time >= t.job.LateThrough() {
		return row.Span{}, false
	}
	return t.layouts.common.bornFinal(t.keys.At(number), time)
}

// Retains reports whether a member from before State.ExpiredThrough is in a row that has not expired.
func (t *Table) Retains(name []byte, time int64, lookup *facts.Lookup) bool {
	t.readyForSessions(name, time)
	return t.layouts.ofName(name).retains(name, time, lookup)
}

// readyForSessions comes before a look at the session around a time. A thaw that is postponed
// counts as a missing fact, so the caller will not use what it finds.
func (t *Table) readyForSessions(name []byte, time int64) {
	if t.edit.filesByStart {
		t.Ready(name, time, cold.NotCold)
	}
}

// ReadyFor reports whether the cold rows that a state changes have been read, as Ready does for a
// member. It must come after the last Ready, and before Changes and Advance.
func (t *Table) ReadyFor(next *core.State, withChanges bool) bool {
	if withChanges && t.carrier != nil && !t.carrier.ready(next.Watermark, t.job.LockedThrough()) {
		return false
	}
	return t.coldRows.prepare(next, withChanges)
}

// Changes returns the net difference that the command in progress and the next state make to the
// emitted rows, and the commit's LockedLater.
func (t *Table) Changes(next *core.State, causes Causes) (changes core.Changes, lockedLater *core.Changes) {
	t.finishEdits(next.Watermark, t.job.LockedThrough())
	if t.carrier != nil && t.carrier.err != nil {
		return changes, nil
	}
	t.phases.takeDue(next, t.edit.touch)
	changes = core.Changes{Hot: t.differ.changes(next.Watermark, causes), Cold: t.coldRows.crossing.changes}
	if t.job.LocksLater(next) {
		lockedLater = &core.Changes{Hot: t.lockedBy(next), Cold: t.coldRows.crossing.locked}
	}
	return changes, lockedLater
}

// finishEdits comes before the touched rows are computed or settled. No carried row is made that ends by a time.
func (t *Table) finishEdits(watermark, locked int64) {
	t.pools.divide()
	if t.leveler != nil {
		t.leveler.forgetStale()
	}
	if t.carrier != nil {
		t.carrier.carry(watermark, locked)
	}
}

// lockedBy returns an insert of each touched row that a state locks, in the order of rows.
func (t *Table) lockedBy(next *core.State) (inserts []row.Change) {
	for _, n := range t.edit.notes {
		if t.phases.isLocked(n.row, next) {
			inserts = append(inserts, row.Change{Identity: n.row.identity(), After: t.values.image(n.row, row.Final)})
		}
	}
	slices.SortFunc(inserts, func(a, b row.Change) int { return a.Compare(b.Identity) })
	return inserts
}

// Settle ends a command. It gives every row the phase that it has in a state, and takes the
// locked ones out of the table. Their members stay until Advance.
func (t *Table) Settle(s *core.State) {
	t.finishEdits(s.Watermark, s.LockedThrough(t.job.Spec.Lateness))
	t.phases.takeDue(s, t.edit.touch)
	notes := t.edit.notes
	sorted := len(t.finals.unsealed)
	for i := range notes {
		if i%prefetch.Group == 0 {
			prefetchSettling(notes[i:min(i+prefetch.Group, len(notes))])
		}
		t.settleRow(&notes[i], s)
	}
	t.edit.notes = reuse.Emptied(notes)
	if t.carrier != nil {
		t.carrier.end()
	}
	// The rows that were locked earlier also end earlier.
	sortRows(t.finals.unsealed[sorted:], func(f *finalRow) rowName { return f.rowName })
}

func (t *Table) settleRow(n *note, s *core.State) {
	r := n.row
	phase := t.phases.at(r, s.Watermark)
	isLocked := t.phases.isLocked(r, s)
	isNew := n.before.Phase == row.Absent || n.span != r.Span
	if isNew && phase != row.Absent && t.edit.past.wants(r.End) {
		t.edit.past.save(r.identity(), row.Image{})
	}
	switch {
	case phase < t.job.Spec.Emit:
		r.merged = nil
	case !isLocked && !r.reported: // This is a recovery, which reports no changes.
		t.values.refreshCount(r)
	}
	hasExactCount := r.reported || !t.values.lazy
	r.touched = false
	r.reported = false
	if phase != row.Absent && !isLocked {
		t.phases.set(r, phase, s.Watermark)
		if invariant.Enabled {
			t.checkCount(r)
		}
		return
	}
	t.phases.set(r, row.Absent, s.Watermark)
	if r.key.states != nil {
		t.values.shared.release(r.key, r.Span)
	}
	if r.carried { // It is locked, and has no members to seal.
		t.edit.unfile(r)
		isLocked = false
	}
	if isLocked {
		t.finals.add(r, hasExactCount)
		t.edit.unfile(r)
	} else if t.coldKeys.unloaded == 0 { // Otherwise an empty key stays, as a note that the store does not have it.
		t.coldKeys.dropIfEmpty(r.key)
	}
}

func (t *Table) checkCount(r *liveRow) {
	count := t.values.trueCount(r)
	mayBeLow := t.values.lazy && r.phase < t.job.Spec.Emit
	invariant.Check(r.count == count || mayBeLow && 0 < r.count && r.count < count,
		"lazy rows 3", "the %s row %s of key %q counts %d of %d members", r.phase, r.Span, r.key.Name, r.count, count)
}

// Advance follows Settle and ReadyFor, and takes the cold rows to a state. Members that the state
// seals leave the table at once if all is hot and they are few, and otherwise join the backlog. It lists the former
// by row, and shows them to release in the same order, so that their owner can free them. It
// counts those of both that do not expire at once.
func (t *Table) Advance(next *core.State, release func([]timeline.Entry)) (sealed []core.Sealed, retained int64) {
	crossed := t.coldRows.advance()
	if t.access.InUse || t.finals.mustDefer(next.SealedThrough) {
		t.finals.backlog += crossed.sealed
		return nil, crossed.retained + t.finals.addToBacklog(next)
	}
	sealed = t.finals.sealAll(next.SealedThrough, release)
	t.keys.Shrink()
	for i := range sealed {
		if sealed[i].Row.End > next.ExpiredThrough {
			retained += int64(len(sealed[i].Events))
		}
	}
	return sealed, retained
}

// LimitSealing makes Advance leave the members for the backlog if it would seal more than so many rows,
// or with 0 only if any state is cold.
func (t *Table) LimitSealing(rows int) { t.finals.maxAtOnce = rows }

// Backlog returns how many sealed members are still in the table, and a time that is no later than
// the end of any of their rows. That time is instant.Never if SealSome has nothing to do.
func (t *Table) Backlog() (members, from int64) { return t.finals.backlog, t.finals.backlogFrom() }

// SealSome takes about so many members of the backlog out, as Advance does, within a Read.
func (t *Table) SealSome(members int, release func([]timeline.Entry)) []core.Sealed {
	sealed := t.finals.step(members, release)
	t.keys.Shrink()
	return sealed
}

// IsInsideRow reports whether SealSome has taken some of a row's members, and has yet to take the rest.
func (t *Table) IsInsideRow() bool { return t.finals.offset > 0 }

// NextPhaseChange returns the lowest watermark that may make a row or change its phase, or instant.Never.
func (t *Table) NextPhaseChange() int64 {
	next := min(t.phases.nextChange(), t.coldRows.nextChange())
	if t.carrier != nil {
		return min(next, t.carrier.nextStart())
	}
	return next
}

// Spill makes all members and rows cold, between commands. The owner of the members must then free
// them. Keys that were used lately stay loaded, up to so many bytes.
func (t *Table) Spill(sizes cold.Sizes, keepBytes int64) {
	t.spiller.freezer.Sizes = sizes
	t.spiller.freezer.Evict = nil
	t.spiller.spillAll(keepBytes)
	if t.edit.past.bytes > keepBytes { // The readers of earlier versions have to do without.
		t.edit.past.clear()
	}
}

// SpillSome makes some keys' members and rows cold, which takes about as long as so many members do, and
// shows the members to evict. It returns false in place of that once Spill would take no longer.
func (t *Table) SpillSome(sizes cold.Sizes, work int, evict func(*timeline.Entry)) (worked bool) {
	t.spiller.freezer.Sizes = sizes
	t.spiller.freezer.Evict = evict
	return t.spiller.spillSome(work)
}

// HasCold reports whether the table has cold state, or a backlog.
func (t *Table) HasCold() bool {
	return t.coldKeys.stored > 0 || !t.coldRows.isEmpty() || t.finals.inBacklog > 0
}

// AppendHeader appends what a checkpoint keeps of a table that has just been spilled.
func (t *Table) AppendHeader(dst []byte) []byte {
	for _, number := range t.numbers() {
		dst = codec.AppendInt(dst, *number)
	}
	if t.carrier != nil {
		return t.carrier.appendAlarms(dst)
	}
	return dst
}

func (t *Table) numbers() []*int64 {
	return append(t.coldRows.numbers(), &t.coldKeys.stored, &t.finals.backlog)
}

// Resume takes a new table to what AppendHeader wrote.
func (t *Table) Resume(in *codec.Decoder) {
	for _, number := range t.numbers() {
		*number = in.Int()
	}
	t.coldKeys.unloaded = t.coldKeys.stored
	if t.carrier != nil {
		t.carrier.decodeAlarms(in)
	}
}
