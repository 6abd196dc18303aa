package rows

import (
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/row"
)

// valueBytes is the usual size of one aggregate's part of a result.
const valueBytes = 40

// values keeps the states of rows' aggregates, and computes the rows' results.
type values struct {
	job    *core.Job
	plan   *agg.Plan
	source *timeline.Source
	// bytes is the memory of all the rows' states, and of results beyond their usual size.
	bytes int64
	// maxBytes is what bytes may reach during the command in progress, or 0 for no limit.
	// overflowed is set once a result was not computed for that.
	maxBytes   int64
	overflowed bool
	partials   *agg.Partials

	// These two are memory that result uses again for each row.
	sets    agg.Sets
	scratch []byte
}

// add adds a member to the states that a row keeps.
func (v *values) add(r *liveRow, member *timeline.Entry) {
	operands := v.source.Operands(member)
	v.plan.Groups[agg.Counted].Add(r.counted, operands)
	if r.merged != nil {
		v.plan.Groups[agg.Merged].Add(r.merged, operands)
	}
}

// remove undoes add. If the Merged state cannot remove the member, the row stops keeping one.
func (v *values) remove(r *liveRow, member *timeline.Entry) {
	operands := v.source.Operands(member)
	v.plan.Groups[agg.Counted].Remove(r.counted, operands)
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
	sets[agg.Counted] = r.counted
	sets[agg.Merged] = v.mergedState(r)
	v.foldInOrder(r, sets[agg.Folded])
	if v.plan.NeedsRepair(&sets) && !v.source.GivesUp() {
		v.plan.Repair(&sets, r.key.members.OperandsIn(v.source, r.Span), r.key.cold.Count(r.Span) == 0)
	}
	r.result = v.plan.Result(&sets, &v.scratch)
	r.fresh = !v.source.GivesUp()
	v.reweigh(r)
	return r.result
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
	v.fold(r, set)
	return set
}

// fold appends a row's members to a set of the Merged aggregates. Cold ones come as the partial
// aggregates of their parts.
func (v *values) fold(r *liveRow, set agg.Set) {
	rest := r.Span
	parts := r.key.cold.Within(r.Span)
	for i := range parts {
		if v.plan.Ordered {
			r.key.members.Fold(v.source, set, row.Span{Start: rest.Start, End: parts[i].First})
			rest.Start = parts[i].First
		}
		merged := v.partials.MergeInto(set, parts[i].Partial)
		if !merged { // The entry that this came from passed its checksum, so this is a bug.
			panic("rows: invariant cold 4 is broken: a part of a hot row has no partial aggregates")
		}
	}
	r.key.members.Fold(v.source, set, rest)
}

// givesUp reports whether the call in progress has been cancelled, or is over its limit of memory.
func (v *values) givesUp() bool {
	if v.maxBytes > 0 && v.bytes > v.maxBytes {
		v.overflowed = true
	}
	return v.overflowed || v.source.GivesUp()
}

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
	if r.count > 0 {
		weight += max(int64(len(r.result.Values)+len(r.result.Errors))-v.usualResultBytes(), 0)
	}
	if r.merged != nil {
		weight += v.plan.LargeStateBytes
	}
	v.bytes += weight - r.weight
	r.weight = weight
}
