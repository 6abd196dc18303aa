package engine

import (
	"context"
	"iter"
	"slices"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// Status is the state, and the size of what is in memory.
type Status struct {
	State
	ActiveEvents          uint64
	OpenRows, ClosingRows uint64
	// SealedEvents is the State's, or 0 while that has wrapped below zero: in an asof join,
	// the commit that sealed an event expires before the one that took it back.
	SealedEvents uint64
}

// Status returns the status as of the last command.
func (e *Engine) Status() Status {
	return Status{
		State: e.state, ActiveEvents: uint64(e.events.Len()),
		OpenRows: e.live[row.Open], ClosingRows: e.live[row.Closing],
		SealedEvents: uint64(max(int64(e.state.SealedEvents), 0)),
	}
}

// LiveRows returns the selected rows that are not final, in no particular order. It
// fails only with the context's error.
func (e *Engine) LiveRows(ctx context.Context, f row.Filter) ([]row.Row, error) {
	defer e.within(ctx)()
	keys := e.keys.byNumber
	if len(f.Key.Parts()) == len(e.spec.KeyFields()) && e.spec.Window.Type != spec.NoWindow {
		keys = []*keyState{e.keys.find([]byte(f.Key))}
	}
	var rows []row.Row
	for _, k := range keys {
		if ctx.Err() != nil {
			break
		}
		if k == nil || !k.name.HasPrefix(f.Key) {
			continue
		}
		for r := range k.rows.all() {
			if r.Start >= f.Span.End {
				break
			}
			if f.Matches(r.identity(), r.phase) {
				e.recountHidden(r)
				image := row.Image{Phase: r.phase, Count: r.count, Result: e.resultOf(r)}
				rows = append(rows, row.Row{Identity: r.identity(), Image: image})
			}
		}
	}
	return rows, ctx.Err()
}

// HasLiveRow reports whether a row exists and is not final.
func (e *Engine) HasLiveRow(id row.Identity) bool {
	if k := e.keys.find([]byte(id.Key)); k != nil {
		r := k.rows.get(e.layout.slot(id.Span))
		return r != nil && r.Span == id.Span
	}
	return false
}

// Position is an event's place in the order of events.
type Position = event.Position

// Members returns the first active events of a key in a span that come after a position.
func (e *Engine) Members(id row.Identity, after Position, limit int) []Member {
	k := e.keys.find([]byte(id.Key))
	if k == nil || after.Time >= id.End {
		return nil
	}
	var members []Member
	for entry := range k.events.In(e.source, row.Span{Start: max(id.Start, after.Time), End: id.End}) {
		if len(members) == limit {
			break
		}
		if ev := e.events.Get(entry.Ref); e.order.Compare(ev.Position(), after) > 0 {
			members = append(members, Member{Time: ev.Time(), Seq: ev.Seq()})
		}
	}
	return members
}

// ActiveEvents returns the first active events that come after a position. It
// looks at them all, since no index has this order across keys.
func (e *Engine) ActiveEvents(after Position, limit int) []Member {
	var first []active.Event
	var bound active.Event // nothing after it can be among the first
	trim := func() {
		slices.SortFunc(first, func(a, b active.Event) int { return e.order.Compare(a.Position(), b.Position()) })
		if len(first) >= limit {
			first, bound = first[:limit], first[limit-1]
		}
	}
	for ev := range e.events.All() {
		if at := ev.Position(); e.order.Compare(at, after) > 0 && (bound == nil || e.order.Compare(at, bound.Position()) < 0) {
			first = append(first, ev)
			if len(first) == 2*limit {
				trim()
			}
		}
	}
	trim()
	members := make([]Member, len(first))
	for i, ev := range first {
		members[i] = Member{Time: ev.Time(), Seq: ev.Seq()}
	}
	return members
}

// IsActive reports whether an event with that ID is in memory.
func (e *Engine) IsActive(id []byte) bool { return e.events.Find(active.IDOf(id)) != 0 }

// IsActiveAt is IsActive for an event at a time, whose ID may have been used again since.
func (e *Engine) IsActiveAt(id []byte, t int64) bool { return e.events.FindAt(active.IDOf(id), t) != 0 }

// ActiveIn yields the active members of rows in a span whose keys
// start with a prefix, in no particular order. Without a join, each is a Left alone.
func (e *Engine) ActiveIn(prefix row.Key, span row.Span) iter.Seq[Pair] {
	return func(yield func(Pair) bool) {
		for ev := range e.members.All() {
			if span.Holds(ev.Time()) && (prefix == "" || e.keyOf(ev).name.HasPrefix(prefix)) && !yield(e.pairOf(ev)) {
				return
			}
		}
	}
}

func (e *Engine) pairOf(member active.Event) Pair {
	p := Pair{Member{member.Time(), member.Seq()}, Unmatched}
	if e.join != nil {
		p.Right = rightOf(member)
	}
	return p
}

// Pairs returns the active pairs of a key in a span.
func (e *Engine) Pairs(id row.Identity) (pairs []Pair) {
	if k := e.keys.find([]byte(id.Key)); k != nil {
		for entry := range k.events.In(e.source, id.Span) {
			pairs = append(pairs, e.pairOf(e.members.Get(entry.Ref)))
		}
	}
	return pairs
}
