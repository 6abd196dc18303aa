package join

import (
	"context"
	"slices"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/reuse"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/invariant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// pairer applies edits to the sides, and keeps the pairs equal to those of the events.
type pairer struct {
	// unreadable is nil unless such pairs are being tracked.
	unreadable *UnreadablePairs
	job        *core.Job
	sides      *sides
	cold       *coldSides
	pairs      *pairs

	// The remaining fields are about the command in progress, and end resets them.

	// logging is set while a command is staged. It is not while one is undone, or in a recovery.
	// Only then are changes to pairs logged, and only then may pairing give up.
	logging bool
	log     []pairChange
	// line is the index of the line that changes are now logged under.
	line     int32
	deferral deferral

	// ctx is the command's, and maxBytes is what the pairs and their rows may take, or 0 for no limit.
	ctx      context.Context
	maxBytes int64
	// overflowed is set once the pairs have passed maxBytes, and gaveUp once a pair was not made.
	overflowed, gaveUp bool
	// unpaired are the left events from before the command whose pairs an asof join gave up on.
	// A rollback that is deferred makes only the net changes, and so may pass over them.
	unpaired []active.Ref
}

// begin starts a command that has a limit of memory, or 0 for none.
func (p *pairer) begin(ctx context.Context, maxBytes int64) {
	p.logging = true
	p.ctx = ctx
	p.maxBytes = maxBytes
}

// end forgets a command that has been kept or undone, and flushed.
func (p *pairer) end() {
	p.logging = false
	for _, left := range p.unpaired {
		right := p.sides.partnerOf(left)
		if p.pairs.find(p.sides.half(left), p.sides.half(right)) == 0 {
			p.set(p.sides.keyOf(p.sides.events.Get(left)), left, right, true)
		}
	}
	p.sides.dropEmptied(p.cold.stored > 0)
	*p = pairer{job: p.job, sides: p.sides, cold: p.cold, pairs: p.pairs, log: reuse.Emptied(p.log)}
}

// apply makes an edit. It is paired either whole and at once, or not until flush.
func (p *pairer) apply(e core.Edit) {
	if p.sides.spec.Type == spec.AsOf {
		p.deferral.beginIfCostly(p.sides, e)
	}
	if e.Removed != 0 {
		p.change(e.Removed, false)
	}
	if e.Added != 0 {
		p.change(e.Added, true)
	}
}

// undoAtOnce undoes an edit that was paired at once, and cuts the log back to where it was before.
func (p *pairer) undoAtOnce(e core.Edit, logged int) {
	p.deferral.forbidden = true
	p.logging = false // The undoing must not give up halfway.
	p.apply(e.Inverse())
	p.logging = true
	p.log = p.log[:logged]
}

// change adds an event or, if added is false, removes it.
func (p *pairer) change(ref active.Ref, added bool) {
	ev := p.sides.events.Get(ref)
	if p.deferral.begun {
		p.sides.file(ref, added)
		p.deferral.changes = append(p.deferral.changes, deferredChange{ref: ref, seq: ev.Seq(), line: p.line, added: added})
		return
	}
	// An event is paired while it is not in its timeline, so that it is not its own neighbour.
	if !added {
		p.sides.file(ref, false)
	}
	if isRight(ev) {
		p.pairRight(p.sides.keyOf(ev), timeline.EntryOf(ref, ev), added)
	} else {
		p.pairLeft(p.sides.keyOf(ev), timeline.EntryOf(ref, ev), added)
	}
	if added {
		p.sides.file(ref, true)
	}
}

// flush does the pairing that was deferred. It takes the timelines back to where deferring began,
// and makes the net changes again in a better order.
func (p *pairer) flush() {
	changes := p.deferral.finish(p.sides)
	for _, c := range slices.Backward(changes) {
		p.sides.file(c.ref, !c.added)
	}
	for _, c := range changes {
		p.line = c.line
		p.change(c.ref, c.added)
	}
}

// pairLeft makes the pairs of a left event or, if made is false, unmakes them.
func (p *pairer) pairLeft(k *key, left timeline.Entry, made bool) {
	join := p.sides.spec
	if join.Type == spec.AsOf {
		p.set(k, left.Ref, p.sides.latestRight(k, left).Ref, made)
		return
	}
	matched := false
	if k.matchable {
		reach := row.Span{Start: left.Time - join.Before, End: left.Time + join.After + 1}
		for right := range k.rights.In(p.sides.source, reach) {
			p.set(k, left.Ref, right.Ref, made)
			matched = true
		}
	}
	if !matched && join.Type == spec.Left {
		p.set(k, left.Ref, 0, made)
	}
}

// pairRight is pairLeft for a right event. It also does the opposite to the pairs that those
// stand in place of: in an asof join with the right event before, and in a left join with none.
func (p *pairer) pairRight(k *key, right timeline.Entry, made bool) {
	if !k.matchable || k.lefts.Len() == 0 {
		return
	}
	join, source := p.sides.spec, p.sides.source
	earlier, later := k.rights.Beside(source, right)
	if join.Type == spec.AsOf {
		for left := range k.lefts.Between(source, source.MomentOf(right), source.MomentOf(later)) {
			p.set(k, left.Ref, right.Ref, made)
			p.set(k, left.Ref, earlier.Ref, !made)
			p.deferral.debt++
		}
		return
	}
	reach := row.Span{Start: right.Time - join.After, End: right.Time + join.Before + 1}
	for left := range k.lefts.In(source, reach) {
		p.set(k, left.Ref, right.Ref, made)
		hasNoOtherMatch := earlier.Time < left.Time-join.Before && later.Time > left.Time+join.After
		if join.Type == spec.Left && hasNoOtherMatch {
			p.set(k, left.Ref, 0, !made)
		}
	}
}

// set makes or unmakes one pair. right is 0 for no event.
func (p *pairer) set(k *key, left, right active.Ref, made bool) {
	if invariant.Enabled {
		invariant.Check(!p.deferral.begun, "join 4", "a pair of key %q changes while pairing is deferred", k.Name)
	}
	if made && p.mustGiveUp() {
		p.giveUpOn(left)
		return
	}
	change := pairChange{left: left, right: right, line: p.line, made: made}
	if made {
		change.rowKey, change.unreadable = p.pairs.add(k.Name, p.sides.half(left), p.sides.half(right))
	} else {
		change.rowKey = p.pairs.remove(k.Name, p.sides.half(left), p.sides.half(right))
	}
	if invariant.Enabled && !made && change.rowKey == 0 && !p.gaveUp && !p.cold.access.InUse {
		joined, unreadable := p.pairs.read(k.Name, p.sides.half(left), p.sides.half(right))
		invariant.Check(unreadable != nil || joined.Op == event.Filtered, "join 2", "a pair of %q was not stored", p.sides.half(left).id)
	}
	if p.unreadable != nil && change.rowKey == 0 {
		if _, why := p.pairs.read(k.Name, p.sides.half(left), p.sides.half(right)); why != nil {
			p.unreadable.note(p.sides.half(left), p.sides.half(right), why, made)
		}
	}
	if p.logging {
		p.log = append(p.log, change)
	}
}

// mustGiveUp reports whether the command in progress is bound to be undone, so that it need make no more pairs.
func (p *pairer) mustGiveUp() bool {
	if !p.logging {
		return false
	}
	if p.maxBytes > 0 && p.pairs.bytes() > p.maxBytes {
		p.overflowed = true
	}
	return p.overflowed || p.ctx.Err() != nil
}

func (p *pairer) giveUpOn(left active.Ref) {
	p.gaveUp = true
	if p.sides.spec.Type == spec.AsOf && !p.job.IsStaged(p.sides.events.Get(left).Seq()) {
		p.unpaired = append(p.unpaired, left)
	}
}
