package rows

import (
	"sync/atomic"

	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// valueBytes is the usual size of one aggregate's part of a result.
const valueBytes = 40

// meter measures the memory of a table's states and results. Its methods are safe for concurrent use.
type meter struct {
	// bytes is the memory of all the states, and of results beyond their usual size.
	bytes atomic.Int64
	// maxBytes is what bytes may reach during the command in progress, or 0 for no limit.
	maxBytes int64
	// overflowed is set once a result was not computed for that.
	overflowed atomic.Bool
}

// reweigh changes the weight that something has added to the bytes.
func (m *meter) reweigh(weight *int64, to int64) {
	if *weight != to {
		m.bytes.Add(to - *weight)
		*weight = to
	}
}

// isOver reports whether the limit has been reached during the command in progress.
func (m *meter) isOver() bool {
	if m.maxBytes > 0 && m.bytes.Load() > m.maxBytes {
		m.overflowed.Store(true)
	}
	return m.overflowed.Load()
}

// values keeps the states of rows' aggregates, and computes the rows' results. Clones of it can work on
// different keys at once.
type values struct {
	job    *core.Job
	plan   *agg.Plan
	source *timeline.Source
	meter  *meter
	// lazy is whether a member can be added without a visit to its open rows.
	lazy bool
	// owned is the Counted aggregates if each row has its own state of them, and is empty otherwise.
	// shared is then not nil, unless the plan has none.
	owned  agg.Group
	shared *sharedStates

	// kept is shared with the clones, which only read it.
	kept *keptLevels

	// The rest is memory that result uses again for each row.
	levels   agg.Levels
	earlier  agg.Set
	partials *agg.Partials
	sets     agg.Sets
	scratch  []byte
}

func newValues(job *core.Job, plan *agg.Plan, source *timeline.Source, m *meter, kept *keptLevels) *values {
	v := &values{
		job: job, plan: plan, source: source, meter: m, owned: plan.Groups[agg.Counted],
		partials: plan.NewPartials(), sets: plan.NewSets(), kept: kept,
	}
	if plan.HasLevels() {
		v.earlier = plan.Groups[agg.Merged].NewSet()
	}
	isGrid := job.Spec.Window.Type != spec.Session
	// A user's aggregate may be unable to remove a member, which sharing does all the time.
	if isGrid && len(v.owned) > 0 && !plan.Custom {
		v.shared = newSharedStates(job.Spec.Window, v.owned, source, m)
		v.owned = nil
	}
	v.lazy = isGrid && job.Spec.Emit > row.Open && job.Spec.TriggerCount == 0 && len(v.owned) == 0 && !plan.HasLevels()
	return v
}

func (v *values) clone() *values { return newValues(v.job, v.plan, v.source.Clone(), v.meter, v.kept) }

// trueCount counts a row's members, hot and cold.
func (v *values) trueCount(r *liveRow) int64 {
	return int64(r.key.members.Count(v.source, r.Span)) + r.key.cold.Count(r.Span)
}

// refreshCount makes the count of a hidden row exact.
func (v *values) refreshCount(r *liveRow) {
	if !v.lazy || r.phase >= v.job.Spec.Emit || r.count == 0 {
		return
	}
	count := v.trueCount(r)
	if count != r.count {
		r.count = count
		r.fresh = false
	}
}

// image returns a row as a reader sees it in a phase.
func (v *values) image(r *liveRow, phase row.Phase) row.Image {
	v.refreshCount(r)
	return row.Image{Phase: phase, Count: r.count, Result: v.result(r)}
}

// add adds a member to the states that a row keeps.
func (v *values) add(r *liveRow, member *timeline.Entry) {
	operands := v.source.Operands(member)
	v.owned.Add(r.counted, operands)
	if r.merged != nil {
		v.plan.Groups[agg.Merged].Add(r.merged, operands)
	}
}

// remove undoes add. If the Merged state cannot remove the member, the row stops keeping one.
func (v *values) remove(r *liveRow, member *timeline.Entry) {
	operands := v.source.Operands(member)
	v.owned.Remove(r.counted, operands)
	if r.merged == nil {
		return
	}
	removed := v.plan.Groups[agg.Merged].Remove(r.merged, operands)
	if !removed {
		r.merged = nil
	}
}

// result returns a row's values. If the call in progress gives up, they may be wrong and are not
// cached, and the caller must fail.
func (v *values) result(r *liveRow) row.Result {
	if r.fresh || v.givesUp() {
		return r.result
	}
	sets := v.sets
	sets[agg.Counted] = v.countedState(r)
	sets[agg.Merged] = v.mergedState(r)
	v.foldInOrder(r, sets[agg.Folded])
	if v.plan.NeedsRepair(&sets) && !v.source.GivesUp() {
		v.plan.Repair(&sets, r.key.members.OperandsIn(v.source, r.Span), r.key.cold.Count(r.Span) == 0)
	}
	var before agg.Levels
	if v.plan.HasLevels() {
		before = v.levelsAt(r.key, r.Start)
	}
	r.result = v.plan.Result(&sets, function.Frame{Span: r.Span, Count: r.count}, before, &v.scratch)
	r.computedCount = r.count
	r.fresh = !v.source.GivesUp()
	v.reweigh(r)
	return r.result
}

// countedState returns the state of a row's Counted aggregates, until the next call.
func (v *values) countedState(r *liveRow) agg.Set {
	if v.shared != nil {
		return v.shared.of(r)
	}
	return r.counted
}

// mergedState returns the state of a row's Merged aggregates. A large row that changes after it
// was emitted is likely to change again, so it keeps that state from now on.
func (v *values) mergedState(r *liveRow) agg.Set {
	if r.merged != nil {
		return r.merged
	}
	set := v.sets[agg.Merged]
	if len(set) == 0 {
		return set
	}
	if r.phase >= v.job.Spec.Emit && v.plan.KeepsMerged(r.count) {
		r.merged = v.plan.Groups[agg.Merged].NewSet()
		set = r.merged
	}
	set.Reset()
	v.fold(r.key, r.Span, set)
	return set
}

// levelsAt returns the levels that a key's members leave before a bound of its windows, until the next call.
func (v *values) levelsAt(k *key, bound int64) agg.Levels {
	kept := v.kept.of(k.Name)
	v.levels = v.plan.DecodeLevels(v.levels, kept.State)
	v.plan.Advance(v.levels, v.merged(k, row.Span{Start: kept.Through, End: bound}))
	return v.levels
}

// merged returns the Merged aggregates of a key's members within a span, until the next call. The plan must have levels.
func (v *values) merged(k *key, span row.Span) agg.Set {
	v.earlier.Reset()
	if span.Start < span.End {
		v.fold(k, span, v.earlier)
	}
	return v.earlier
}

// fold appends a key's members within a span to a set of the Merged aggregates. Cold ones come as the partial
// aggregates of their parts.
func (v *values) fold(k *key, span row.Span, set agg.Set) {
	rest := span
	parts := k.cold.Within(span)
	for i := range parts {
		if v.plan.Ordered {
			k.members.Fold(v.source, set, row.Span{Start: rest.Start, End: parts[i].First})
			rest.Start = parts[i].First
		}
		merged := v.partials.MergeInto(set, parts[i].Partial)
		if !merged { // The entry that this came from passed its checksum, so this is a bug.
			panic("rows: invariant cold 4 is broken: a part of a hot row has no partial aggregates")
		}
	}
	k.members.Fold(v.source, set, rest)
}

// givesUp reports whether the call in progress has been cancelled, or is over its limit of memory.
func (v *values) givesUp() bool { return v.meter.isOver() || v.source.GivesUp() }

// foldInOrder makes a set of the Folded aggregates hold all of a row's members.
func (v *values) foldInOrder(r *liveRow, set agg.Set) {
	if len(set) == 0 {
		return
	}
	set.Reset()
	for member := range r.key.members.In(v.source, r.Span) {
		if v.source.GivesUp() {
			return
		}
		v.plan.Groups[agg.Folded].Add(set, v.source.Operands(&member))
	}
}

// usualResultBytes returns the usual size of a row's result.
func (v *values) usualResultBytes() int64 { return valueBytes * int64(len(v.job.Spec.Aggregates)) }

// reweigh follows a change to a row's states or to its result. A pool is weighed when it is divided.
func (v *values) reweigh(r *liveRow) {
	if r.pool != nil {
		return
	}
	weight := r.counted.Bytes()
	if r.exists() {
		weight += max(int64(len(r.result.Values)+len(r.result.Errors))-v.usualResultBytes(), 0)
	}
	if r.merged != nil {
		weight += v.plan.LargeStateBytes
	}
	v.meter.reweigh(&r.weight, weight)
}
