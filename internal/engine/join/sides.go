package join

import (
	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/engine/index"
	"github.com/errata-stream/errata/internal/engine/keytable"
	"github.com/errata-stream/errata/internal/engine/prefetch"
	"github.com/errata-stream/errata/internal/engine/reuse"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/engine/timers"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// key is the events of both sides that have one key. It exists for as long as it has an event.
type key struct {
	keytable.Label
	timers.Handle[key]
	// matchable is false if a part of the key is empty. Such events match no others.
	matchable     bool
	lefts, rights side
}

// Init implements keytable.Key.
func (k *key) Init() { k.matchable = !k.Name.HasEmptyPart() }

func (k *key) isEmpty() bool {
	return k.lefts.Len()+k.rights.Len() == 0 && k.lefts.cold == nil && k.rights.cold == nil
}

// numberOf returns the number that the events of one of a key's sides are stored under. It is twice
// the key's own, plus 1 on the right side.
func (k *key) numberOf(s *side) uint32 {
	if s == &k.rights {
		return k.Number<<1 | 1
	}
	return k.Number << 1
}

// sides keeps the ledger's active events by key, side and time.
type sides struct {
	spec   *spec.Join
	events active.View
	order  event.Order
	source *timeline.Source
	keys   keytable.Table[key, *key]
	// toSeal schedules each key by a time. Once the left events at that time are sealed, the key
	// may have an event to seal.
	toSeal timers.Queue[key, *key]
	// emptied are the keys that lost their last event during the command in progress.
	emptied []*key
}

func newSides(join *spec.Join, events active.View, order event.Order) *sides {
	source := timeline.NewSource(events, new(agg.Plan), order)
	return &sides{spec: join, events: events, order: order, source: source, keys: keytable.New[key]()}
}

func (s *sides) isRightInput(input uint8) bool { return int(input) == s.spec.Right }

func (s *sides) KeyNumber(put *event.Line, _ int, _ []byte) uint32 {
	k := s.keys.FindOrAdd(put.Key)
	if s.isRightInput(put.Input) {
		return k.numberOf(&k.rights)
	}
	return k.numberOf(&k.lefts)
}

func isRight(ev active.Event) bool { return ev.Key()&1 == 1 }

func (s *sides) keyOf(ev active.Event) *key { return s.keys.At(ev.Key() >> 1) }

func (s *sides) KeyOf(ev active.Event) row.Key { return s.keyOf(ev).Name }

func (s *sides) HasKeyOf(ev active.Event, put *event.Line) bool { return s.keyOf(ev).Is(put.Key) }

func (s *sides) Prefetch(lines []event.Line, _ []index.Hash) {
	var hashes [prefetch.Group]index.Hash
	for i := range lines {
		hashes[i] = index.HashOf(lines[i].Key)
		s.keys.Prefetch(hashes[i])
	}
	keys := make([]*key, 0, prefetch.Group)
	for _, hash := range hashes[:len(lines)] {
		if k := s.keys.At(s.keys.Guess(hash)); k != nil {
			keys = append(keys, k)
		}
	}
	prefetchKeys(keys)
}

func prefetchKeys(keys []*key) {
	for _, k := range keys {
		prefetch.All(k)
	}
	for _, k := range keys {
		k.lefts.Prefetch()
		k.rights.Prefetch()
	}
}

// file puts an event into the timeline of its key and side or, if added is false, takes it out.
func (s *sides) file(ref active.Ref, added bool) {
	ev := s.events.Get(ref)
	k := s.keyOf(ev)
	own := &k.lefts
	due := ev.Time()
	if isRight(ev) {
		own = &k.rights
		due = s.rightDue(k, ev.Time())
	}
	if added {
		own.Insert(s.source, timeline.EntryOf(ref, ev))
		s.toSeal.ScheduleBy(k, due)
		return
	}
	own.Remove(s.source, timeline.EntryOf(ref, ev))
	if k.isEmpty() {
		s.emptied = append(s.emptied, k)
	}
}

// dueOf returns the time by which a key is scheduled in toSeal, or instant.Never.
func (s *sides) dueOf(k *key) int64 {
	return min(k.lefts.first(s.source), s.rightDue(k, k.rights.first(s.source)))
}

// rightDue returns the time of the last left event that a right one at t could match. An asof
// join has no such time.
func (s *sides) rightDue(k *key, t int64) int64 {
	if s.spec.Type == spec.AsOf && k.matchable || t == instant.Never {
		return instant.Never
	}
	return t + s.spec.Before
}

// latestRight returns what an asof join pairs a left event with. The result has no Ref if there is none.
func (s *sides) latestRight(k *key, left timeline.Entry) (latest timeline.Entry) {
	if k.matchable {
		justAfter := s.source.MomentOf(left)
		justAfter.Nanos++
		latest, _ = k.rights.AroundMoment(s.source, justAfter)
	}
	return latest
}

// partnerOf is latestRight for a stored left event.
func (s *sides) partnerOf(left active.Ref) active.Ref {
	ev := s.events.Get(left)
	return s.latestRight(s.keyOf(ev), timeline.EntryOf(left, ev)).Ref
}

// compare orders two stored events.
func (s *sides) compare(a, b active.Ref) int {
	return s.order.Compare(s.events.Get(a).Position(), s.events.Get(b).Position())
}

// half returns a stored event as one half of a pair. ref is 0 for no event.
func (s *sides) half(ref active.Ref) half {
	if ref == 0 {
		return noHalf
	}
	return halfOf(s.events.Get(ref))
}

// dropEmptied ends a command. Until then a key must stay, since undoing an edit may need it. With
// keep it stays until the next spill, as a note that the cold store does not have it.
func (s *sides) dropEmptied(keep bool) {
	for i := 0; i < len(s.emptied) && !keep; i++ {
		s.dropIfEmpty(s.emptied[i])
	}
	s.emptied = reuse.Emptied(s.emptied)
}

func (s *sides) dropIfEmpty(k *key) {
	if k.isEmpty() {
		s.toSeal.Cancel(k)
		s.keys.Drop(k)
	}
}
