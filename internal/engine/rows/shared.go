package rows

import (
	"cmp"
	"slices"

	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// The state of a Counted aggregate grows with its members, and where windows overlap a member is in
// many rows. So on a grid such a state does not belong to a row. It belongs to a span of a key's
// timeline, and is brought to a row's span when the row's result is needed: the slices of time that the
// two do not share are removed or added. One state so serves all of a key's rows, and a new member is
// added to only that one.
//
// That is a poor bargain if a key's slices are large, and many commits each change a little of many
// rows. So a key keeps count of the work that a state for each row would have saved. Whenever that has
// come to the cost of making such a state, a row gets one.
//
// Invariants:
//
//  1. A state has exactly those of its key's members that are in its span.
//  2. No member in the span of a moving state is cold. Nor is any in the span of a hot row, unless
//     that row has a fixed state.

const (
	// A row of fewer than minKeptMembers is computed from its members each time. So is one of fewer than
	// largeRowMembers the first time, unless windows overlap.
	minKeptMembers  = 12
	largeRowMembers = 4096

	// A row's own state would cost about as much as moving freeMoves members for each result, and
	// freeMovesPerEdit more for each member that the row has gained or lost.
	freeMoves, freeMovesPerEdit = 16, 8
	// A row gets its own state once its key's debt is debtPerMember times the row's count.
	debtPerMember = 8
)

// spanState is the state of the Counted aggregates over a span of one key's timeline.
type spanState struct {
	row.Span
	set agg.Set
	// weight is what the state last added to the table's memory.
	weight int64
}

// keyStates is the states of one key.
type keyStates struct {
	// fixed has the states that stay with the rows of their spans, in the order of their ends.
	fixed []*spanState
	// moving is the state that the other rows share, or nil.
	moving *spanState
	// debt is how many more members have been moved than were free.
	debt int64
}

// find returns the place of the fixed state that has a row's span, or where it would be.
func (k *keyStates) find(w row.Span) (at int, found bool) {
	return slices.BinarySearchFunc(k.fixed, w.End, func(s *spanState, end int64) int { return cmp.Compare(s.End, end) })
}

// sharedStates keeps the states of all keys.
type sharedStates struct {
	group  agg.Group
	source *timeline.Source
	meter  *meter
	// overlap is how many windows a member can be in.
	overlap int64
	// scratch is the state of a row that needs none kept.
	scratch agg.Set
}

func newSharedStates(w spec.Window, group agg.Group, source *timeline.Source, m *meter) *sharedStates {
	return &sharedStates{group: group, source: source, meter: m, overlap: w.WindowsPerEvent(), scratch: group.NewSet()}
}

// add follows the adding of a member to a key's timeline, and remove its removal.
func (s *sharedStates) add(k *key, member timeline.Entry)    { s.follow(k, &member, s.addTo) }
func (s *sharedStates) remove(k *key, member timeline.Entry) { s.follow(k, &member, s.removeFrom) }

func (s *sharedStates) addTo(set agg.Set, member *timeline.Entry) {
	s.group.Add(set, s.source.Operands(member))
}

func (s *sharedStates) removeFrom(set agg.Set, member *timeline.Entry) {
	s.group.Remove(set, s.source.Operands(member))
}

func (s *sharedStates) follow(k *key, member *timeline.Entry, edit func(agg.Set, *timeline.Entry)) {
	editIfHolds := func(state *spanState) (holds bool) {
		if state == nil || !state.Holds(member.Time) {
			return false
		}
		edit(state.set, member)
		s.reweigh(state)
		return true
	}
	editIfHolds(k.states.moving)
	first, _ := k.states.find(row.Span{End: member.Time + 1})
	for _, state := range k.states.fixed[first:] {
		if !editIfHolds(state) { // On a grid, a window that ends later does not start earlier.
			return
		}
	}
}

func (s *sharedStates) reweigh(state *spanState) { s.meter.reweigh(&state.weight, state.set.Bytes()) }

// of returns the state of a row, until the next call. The row's count must be exact.
func (s *sharedStates) of(r *liveRow) agg.Set {
	k := r.key
	if k.states != nil {
		if at, found := k.states.find(r.Span); found {
			return k.states.fixed[at].set
		}
	}
	isFirst := r.computedCount == 0
	switch {
	case r.count < minKeptMembers || s.overlap == 1 && isFirst && r.count < largeRowMembers:
		s.scratch.Reset()
		s.each(k, r.Span, s.scratch, s.addTo)
		return s.scratch
	case s.overlap == 1 || k.states != nil && k.states.debt >= debtPerMember*r.count:
		set := s.group.NewSet()
		s.each(k, r.Span, set, s.addTo)
		s.fix(k, r.Span, set)
		k.states.debt -= r.count
		return set
	}
	if k.states == nil {
		k.states = new(keyStates)
	}
	if k.states.moving == nil {
		k.states.moving = &spanState{set: s.group.NewSet()}
	}
	moved := s.move(k, r.Span, r.count)
	edits := max(r.count-r.computedCount, r.computedCount-r.count)
	k.states.debt += moved - freeMoves - freeMovesPerEdit*edits
	k.states.debt = max(k.states.debt, -debtPerMember*r.count)
	return k.states.moving.set
}

// fix keeps a state for the row that has its span.
func (s *sharedStates) fix(k *key, w row.Span, set agg.Set) {
	if k.states == nil {
		k.states = new(keyStates)
	}
	state := &spanState{Span: w, set: set}
	at, _ := k.states.find(w)
	k.states.fixed = slices.Insert(k.states.fixed, at, state)
	s.reweigh(state)
}

// move brings a key's moving state to a span that has so many members. It returns how many it added and removed.
func (s *sharedStates) move(k *key, to row.Span, members int64) (moved int64) {
	state := k.states.moving
	from := state.Span
	state.Span = to
	defer s.reweigh(state)

	leaving := [...]row.Span{{Start: from.Start, End: to.Start}, {Start: to.End, End: from.End}}
	entering := [...]row.Span{{Start: to.Start, End: from.Start}, {Start: from.End, End: to.End}}
	for i := range leaving {
		moved += s.count(k, leaving[i]) + s.count(k, entering[i])
	}
	if !from.Overlaps(to) || moved >= members {
		state.set.Reset()
		s.each(k, to, state.set, s.addTo)
		return members
	}
	for i := range leaving {
		s.each(k, leaving[i], state.set, s.removeFrom)
		s.each(k, entering[i], state.set, s.addTo)
	}
	return moved
}

// count counts the hot members in a span, which may end before it starts.
func (s *sharedStates) count(k *key, span row.Span) int64 {
	if span.Start >= span.End {
		return 0
	}
	return int64(k.members.Count(s.source, span))
}

// each edits a set with each hot member in a span, which may end before it starts.
func (s *sharedStates) each(k *key, span row.Span, set agg.Set, edit func(agg.Set, *timeline.Entry)) {
	if span.Start >= span.End {
		return
	}
	k.members.Runs(s.source, span, func(run []timeline.Entry) {
		for i := range run {
			edit(set, &run[i])
		}
	})
}

// isWorthStoring reports whether a row's state should go cold with it. If it does not, the row's members
// must be thawed with the row. That is the cheaper way if many rows share them.
func (s *sharedStates) isWorthStoring(r *liveRow, set agg.Set) bool {
	const memberBytes = 256
	return s.overlap == 1 || set.Bytes()*s.overlap <= r.count*memberBytes
}

// release follows the end of a row, which is empty or locked.
func (s *sharedStates) release(k *key, w row.Span) {
	at, found := k.states.find(w)
	if !found {
		return
	}
	s.meter.reweigh(&k.states.fixed[at].weight, 0)
	k.states.fixed = slices.Delete(k.states.fixed, at, at+1)
	if len(k.states.fixed) == 0 && k.states.moving == nil {
		k.states = nil
	}
}

// trim comes before a key's members leave that are earlier than a time. Their rows have been released.
func (s *sharedStates) trim(k *key, before int64) {
	state := k.states.moving
	switch {
	case state == nil || state.Start >= before:
	case state.End <= before:
		s.meter.reweigh(&state.weight, 0)
		k.states.moving = nil
	default:
		rest := row.Span{Start: before, End: state.End}
		s.move(k, rest, s.count(k, rest))
	}
}

// releaseAll frees a key's states.
func (s *sharedStates) releaseAll(k *key) {
	for _, state := range append(k.states.fixed, k.states.moving) {
		if state != nil {
			s.meter.reweigh(&state.weight, 0)
		}
	}
	k.states = nil
}
