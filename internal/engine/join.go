package engine

import (
	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// joiner stands between a join's events and its rows. It keeps each key's events of
// both sides in time order, and the rows' members equal to their pairs.
type joiner struct {
	*spec.Join
	engine  *Engine
	source  *timeline.Source
	keys    keyTable[joinKey, *joinKey]
	emptied []*joinKey // during the command in progress
	// A key may have an event to seal once the left events at its timer's time are sealed.
	timers timers[joinKey, *joinKey]

	logging bool // a command is in progress, and not a Redo
	log     []pairChange
	line    int32 // of the command, that the changes in hand are logged under
	scratch []byte
	// maxBytes is what the pairs may take during the command in progress, or 0 for no limit.
	// Once they have passed it no more are made, and the command must fail.
	maxBytes   int64
	overflowed bool
	unpaired   []active.Ref // see noteUnpaired

	deferral deferral
}

// joinKey exists for as long as its key has an active event.
type joinKey struct {
	keyLabel
	alarm[joinKey]
	matchable     bool // no part of it is empty
	lefts, rights timeline.Tree
}

func (k *joinKey) begin() { k.matchable = !k.name.HasEmptyPart() }

func newJoiner(e *Engine) *joiner {
	return &joiner{Join: e.spec.Join, engine: e, source: timeline.NewSource(e.events, new(agg.Plan), e.order), keys: newKeyTable[joinKey]()}
}

func (j *joiner) isRight(input uint8) bool { return int(input) == j.Right }

// number returns what the event of a line refers to its key by. The lowest bit is
// set on the right side.
func (j *joiner) number(l *event.Line) uint32 {
	k := j.keys.findOrAdd(l.Key)
	if j.isRight(l.Input) {
		return k.number<<1 | 1
	}
	return k.number << 1
}

func onRight(ev active.Event) bool { return ev.Key()&1 == 1 }

func (j *joiner) keyOf(ev active.Event) *joinKey { return j.keys.byNumber[ev.Key()>>1] }

func (j *joiner) dropIfEmpty(k *joinKey) {
	if k.lefts.Len()+k.rights.Len() == 0 {
		j.timers.cancel(k)
		j.keys.drop(k)
	}
}

// pairSlackBytes is how much a command may add to the pairs at the limit of memory, where
// replacements and retractions must still work.
const pairSlackBytes = 64 << 20

// begin starts a command that is judged, with the limit of its Command.MaxBytes.
func (j *joiner) begin(maxBytes int64) {
	j.logging, j.maxBytes = true, 0
	if maxBytes > 0 {
		j.maxBytes = max(maxBytes, j.engine.members.Bytes()+pairSlackBytes)
	}
}

// givesUp reports whether the command in progress is bound to be rolled back, so that it need make no more pairs.
func (j *joiner) givesUp() bool {
	if !j.logging {
		return false
	}
	j.overflowed = j.overflowed || j.maxBytes > 0 && j.engine.members.Bytes() > j.maxBytes
	return j.overflowed || j.engine.cancelled() != nil
}

// settle ends a command.
func (j *joiner) settle() {
	for _, k := range j.emptied {
		j.dropIfEmpty(k)
	}
	j.emptied, j.log, j.logging = reuse(j.emptied), reuse(j.log), false
	j.deferral, j.overflowed = deferral{}, false
}

// change adds an event to the join or removes it, and pairs accordingly unless that is deferred.
func (j *joiner) change(ref active.Ref, added bool) {
	if j.deferral.begun {
		j.file(ref, added)
		j.deferral.changes = append(j.deferral.changes, deferredChange{ref, j.line, added})
		return
	}
	if !added {
		j.file(ref, false)
	}
	ev := j.engine.events.Get(ref)
	if onRight(ev) {
		j.pairRight(j.keyOf(ev), timeline.EntryOf(ref, ev), added)
	} else {
		j.pairLeft(j.keyOf(ev), timeline.EntryOf(ref, ev), added)
	}
	if added {
		j.file(ref, true)
	}
}

// file puts an event into the tree of its key and side, or takes it out.
func (j *joiner) file(ref active.Ref, added bool) {
	ev := j.engine.events.Get(ref)
	k, entry := j.keyOf(ev), timeline.EntryOf(ref, ev)
	tree, due := &k.lefts, entry.Time
	if onRight(ev) {
		tree, due = &k.rights, j.rightDue(k, entry.Time)
	}
	if added {
		tree.Insert(j.source, entry)
		j.timers.ringBy(k, due)
		return
	}
	tree.Remove(j.source, entry)
	if k.lefts.Len()+k.rights.Len() == 0 {
		j.emptied = append(j.emptied, k)
	}
}

// latestRight returns what an asof join pairs a left event with. It has no Ref for none.
func (j *joiner) latestRight(k *joinKey, left timeline.Entry) (latest timeline.Entry) {
	if k.matchable {
		justAfter := j.source.MomentOf(left)
		justAfter.Nanos++
		latest, _ = k.rights.AroundMoment(j.source, justAfter)
	}
	return latest
}

// pairLeft makes, or unmakes, the pairs of a left event.
func (j *joiner) pairLeft(k *joinKey, left timeline.Entry, made bool) {
	if j.Type == spec.AsOf {
		j.set(k, left.Ref, j.latestRight(k, left).Ref, made)
		return
	}
	matched := false
	if k.matchable {
		for right := range k.rights.In(j.source, row.Span{Start: left.Time - j.Before, End: left.Time + j.After + 1}) {
			j.set(k, left.Ref, right.Ref, made)
			matched = true
		}
	}
	if !matched && j.Type == spec.Left {
		j.set(k, left.Ref, 0, made)
	}
}

// pairRight makes, or unmakes, the pairs of a right event that is not among its key's,
// and does the opposite to the pairs that they stand in place of.
func (j *joiner) pairRight(k *joinKey, right timeline.Entry, made bool) {
	if !k.matchable || k.lefts.Len() == 0 {
		return
	}
	earlier, later := k.rights.Beside(j.source, right)
	if j.Type == spec.AsOf {
		for left := range k.lefts.Between(j.source, j.source.MomentOf(right), j.source.MomentOf(later)) {
			j.set(k, left.Ref, right.Ref, made)
			j.set(k, left.Ref, earlier.Ref, !made)
			j.deferral.overdraft++
		}
		return
	}
	for left := range k.lefts.In(j.source, row.Span{Start: right.Time - j.After, End: right.Time + j.Before + 1}) {
		j.set(k, left.Ref, right.Ref, made)
		if j.Type == spec.Left && earlier.Time < left.Time-j.Before && later.Time > left.Time+j.After {
			j.set(k, left.Ref, 0, !made)
		}
	}
}
