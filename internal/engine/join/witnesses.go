package join

import (
	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/row"
)

// A batch refuses the line that makes a pair which cannot be read. While pairing is deferred, a
// line's pairs are not made, so only a few of them are read, as probes: the first, which finds an
// event that is bad by itself, and those of the witnesses.
//
// If the flush still finds an unreadable pair, its left event becomes a witness, and the batch is
// staged again. So no unreadable pair lasts, and a line is refused only for a pair that it made.

// witnesses is what the failed attempts at one command have learnt. It names events by their IDs,
// since the Refs of a command's own events differ between attempts.
type witnesses struct {
	// byRight has the left events that failed with one right event. Those that then failed with
	// another too are in byKey, and are probed with every right event of their key.
	byRight map[rightName][]string
	byKey   map[row.Key][]string
	// failures counts the attempts that each witness has failed in.
	failures map[string]int
	// checkBehindHorizon is set once some line has left a session that is final from the start.
	// Only lines from before the horizon can, so those are not deferred any more.
	checkBehindHorizon bool
	// neverDefer is set once nothing less can tell which line is to blame.
	neverDefer bool
}

// rightName names a right event of a key or, with no ID, the lack of one.
type rightName struct {
	key row.Key
	id  string
}

func nameOfRight(s *sides, k *key, right active.Ref) rightName {
	return rightName{key: k.Name, id: string(s.half(right).id)}
}

// learnUnreadable takes one witness from the unreadable pairs of each right event.
func (w *witnesses) learnUnreadable(s *sides, unreadable []pairChange) {
	if w.failures == nil {
		w.byRight = map[rightName][]string{}
		w.byKey = map[row.Key][]string{}
		w.failures = map[string]int{}
	}
	taken := map[rightName]bool{}
	for _, c := range unreadable {
		left := s.events.Get(c.left)
		right := nameOfRight(s, s.keyOf(left), c.right)
		if taken[right] {
			continue
		}
		taken[right] = true
		id := string(left.ID())
		w.failures[id]++
		switch w.failures[id] {
		case 1:
			w.byRight[right] = append(w.byRight[right], id)
		case 2:
			w.byKey[right.key] = append(w.byKey[right.key], id)
		default:
			w.neverDefer = true
		}
	}
}

// learnFinalSession follows an attempt that left a session which is final from the start.
func (w *witnesses) learnFinalSession() {
	if w.checkBehindHorizon {
		w.neverDefer = true
	}
	w.checkBehindHorizon = true
}

// prober reads some of the pairs that a deferred edit will make. Each of its methods returns the
// first unreadable pair that it finds, or else a pairChange whose unreadable is nil.
type prober struct {
	sides  *sides
	pairs  *pairs
	learnt *witnesses
}

func (p prober) findUnreadable(e core.Edit) (failed pairChange) {
	for _, ref := range [...]active.Ref{e.Added, e.Removed} {
		if ref == 0 {
			continue
		}
		switch ev := p.sides.events.Get(ref); {
		case isRight(ev):
			failed = p.probeMoved(ref, ref == e.Added)
		case ref == e.Added:
			failed = p.read(p.sides.keyOf(ev), ref, p.sides.partnerOf(ref))
		}
		if failed.unreadable != nil {
			break
		}
	}
	return failed
}

// probeMoved probes the left events that a right one has taken, or has left to the one before it.
func (p prober) probeMoved(right active.Ref, added bool) (failed pairChange) {
	s := p.sides
	ev := s.events.Get(right)
	k := s.keyOf(ev)
	_, first := k.lefts.AroundMoment(s.source, timeline.Moment{Time: ev.Time(), Nanos: ev.Nanos()})
	if first.Ref == 0 || !k.matchable {
		return failed
	}
	partner := s.latestRight(k, first).Ref
	isLater := partner != 0 && s.compare(partner, right) > 0
	if isLater || added && partner != right { // No left event has moved.
		return failed
	}
	failed = p.read(k, first.Ref, partner)
	if failed.unreadable == nil {
		failed = p.probeWitnesses(k, p.learnt.byRight[nameOfRight(s, k, partner)], partner)
	}
	if failed.unreadable == nil {
		failed = p.probeWitnesses(k, p.learnt.byKey[k.Name], partner)
	}
	return failed
}

// probeWitnesses probes those of some witnesses that are now paired with a right event.
func (p prober) probeWitnesses(k *key, ids []string, right active.Ref) (failed pairChange) {
	s := p.sides
	for _, id := range ids {
		left := s.events.Find(active.IDOf([]byte(id)))
		if left == 0 || s.keyOf(s.events.Get(left)) != k || s.partnerOf(left) != right {
			continue
		}
		failed = p.read(k, left, right)
		if failed.unreadable != nil {
			break
		}
	}
	return failed
}

// read reads a pair without making it.
func (p prober) read(k *key, left, right active.Ref) pairChange {
	_, unreadable := p.pairs.read(k.Name, p.sides.half(left), p.sides.half(right))
	return pairChange{left: left, right: right, made: true, unreadable: unreadable}
}
