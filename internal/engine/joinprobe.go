package engine

import (
	"errors"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/row"
)

// A batch refuses the line that makes a pair which cannot be read. While pairing is
// deferred, a line's pairs are not made, so the judge reads a few of them as probes: the
// first, which finds an event that is bad by itself, and those of the witnesses.
//
// If an unreadable pair is still found at the end, its left event becomes a witness and
// the batch is judged again. So no unreadable pair lasts, and a line is refused only for
// a pair that it made.

// errJudgeAgain ends an attempt at a command that has learnt something for the next.
var errJudgeAgain = errors.New("the command must be judged again")

// witnesses is what the failed attempts at one command have learnt. It names events by
// their IDs, since the Refs of a command's own events differ between attempts.
type witnesses struct {
	// byRight has the left events that failed with one right event. Those that then failed
	// with another too are in byKey, and are probed with every right event of their key.
	byRight map[rightName][]string
	byKey   map[row.Key][]string
	strikes map[string]int
	// nearHorizon means that some line leaves a session final from birth. Only lines from
	// before the horizon can, so those are not deferred.
	nearHorizon bool
	// eager means that probes cannot tell which line is to blame, so nothing is deferred.
	eager bool
}

// rightName names a right event, or with no ID the lack of one.
type rightName struct {
	key row.Key
	id  string
}

func (j *joiner) nameOfRight(k *joinKey, right active.Ref) rightName {
	return rightName{k.name, string(j.half(right).id)}
}

// learn takes one left event from the unreadable pairs of each right one.
func (w *witnesses) learn(j *joiner, unreadable []pairChange) {
	if w.strikes == nil {
		w.byRight, w.byKey, w.strikes = map[rightName][]string{}, map[row.Key][]string{}, map[string]int{}
	}
	taken := map[rightName]bool{}
	for _, c := range unreadable {
		left := j.engine.events.Get(c.left)
		id, right := string(left.ID()), j.nameOfRight(j.keyOf(left), c.right)
		if taken[right] {
			continue
		}
		taken[right] = true
		w.strikes[id]++
		switch w.strikes[id] {
		case 1:
			w.byRight[right] = append(w.byRight[right], id)
		case 2:
			w.byKey[right.key] = append(w.byKey[right.key], id)
		default:
			w.eager = true
		}
	}
}

// probe returns an unreadable pair that a deferred edit has made, if it finds one.
func (w *witnesses) probe(j *joiner, d edit) (failed pairChange) {
	for _, ref := range [...]active.Ref{d.added, d.removed} {
		if ref == 0 {
			continue
		}
		ev := j.engine.events.Get(ref)
		k, entry := j.keyOf(ev), timeline.EntryOf(ref, ev)
		switch {
		case onRight(ev):
			failed = w.probeFrom(j, k, entry, ref == d.added)
		case ref == d.added:
			failed = j.try(k, ref, j.latestRight(k, entry).Ref)
		}
		if failed.err != nil {
			break
		}
	}
	return failed
}

// probeFrom probes the left events that a right one has taken, or has left to the one before it.
func (w *witnesses) probeFrom(j *joiner, k *joinKey, right timeline.Entry, added bool) (failed pairChange) {
	events, from := j.engine.events, j.source.MomentOf(right)
	_, first := k.lefts.AroundMoment(j.source, from)
	if first.Ref == 0 || !k.matchable {
		return failed
	}
	taker := j.latestRight(k, first)
	isLater := taker.Ref != 0 && j.engine.order.Compare(events.Get(taker.Ref).Position(), events.Get(right.Ref).Position()) > 0
	if isLater || added && taker.Ref != right.Ref { // no left event has moved
		return failed
	}
	failed = j.try(k, first.Ref, taker.Ref)
	for _, ids := range [...][]string{w.byRight[j.nameOfRight(k, taker.Ref)], w.byKey[k.name]} {
		for i := 0; i < len(ids) && failed.err == nil; i++ {
			left := events.Find(active.IDOf([]byte(ids[i])))
			if left != 0 && j.keyOf(events.Get(left)) == k && j.latestRight(k, timeline.EntryOf(left, events.Get(left))).Ref == taker.Ref {
				failed = j.try(k, left, taker.Ref)
			}
		}
	}
	return failed
}

// try reads a pair without making it.
func (j *joiner) try(k *joinKey, left, right active.Ref) pairChange {
	_, err := j.engine.reader.Pair([]byte(k.name), j.half(left).operands, j.half(right).operands)
	return pairChange{left: left, right: right, made: true, err: err}
}
