package engine

import (
	"iter"
	"slices"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/join"
	"github.com/errata-stream/errata/internal/engine/ledger"
	"github.com/errata-stream/errata/internal/engine/rows"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/seqset"
)

// Reader is the part of an Engine that reads its state between commands.
type Reader struct {
	rows.Reader

	job     *core.Job
	order   event.Order
	events  active.View
	ledger  *ledger.Ledger
	members members
	join    *join.Join // It is nil if the job has no join.
}

// Status is the state, and the size of what is in memory.
type Status struct {
	State
	ActiveEvents          uint64
	OpenRows, ClosingRows uint64
	// SealedEvents is the State's, or 0 while that has wrapped below zero. It does in an asof
	// join, where the commit that sealed an event expires before the one that took it back.
	SealedEvents uint64
}

// Status returns the status as of the last command.
func (r *Reader) Status() Status {
	return Status{
		State:        r.job.State,
		ActiveEvents: uint64(r.events.Len()),
		OpenRows:     r.Count(row.Open),
		ClosingRows:  r.Count(row.Closing),
		SealedEvents: uint64(max(int64(r.job.State.SealedEvents), 0)),
	}
}

// Rules returns the job's history of rules, up to those that the engine runs under.
func (r *Reader) Rules() rules.History { return r.job.Spec.Rules }

// Bytes estimates the memory of the active state.
func (r *Reader) Bytes() int64 { return r.ledger.Bytes() }

// IsActive reports whether an event with that ID is in memory.
func (r *Reader) IsActive(id []byte) bool { return r.events.Find(active.IDOf(id)) != 0 }

// IsActiveAt is IsActive for an event at a time, whose ID may have been used again since.
func (r *Reader) IsActiveAt(id []byte, t int64) bool { return r.events.FindAt(active.IDOf(id), t) != 0 }

// ActiveSeqs returns a copy of the sequence numbers of the active events.
func (r *Reader) ActiveSeqs() *seqset.Set { return new(r.ledger.Seqs().Clone()) }

// ActiveEvents returns the first active events that come after a position. It looks at them all,
// since no index has this order across keys.
func (r *Reader) ActiveEvents(after Position, limit int) []Member {
	var first []active.Event
	var bound active.Event // Once it is set, nothing after it can be among the first.
	sortAndTrim := func() {
		slices.SortFunc(first, func(a, b active.Event) int { return r.order.Compare(a.Position(), b.Position()) })
		if len(first) >= limit {
			first = first[:limit]
			bound = first[limit-1]
		}
	}
	for ev := range r.events.All() {
		at := ev.Position()
		if r.order.Compare(at, after) <= 0 || bound != nil && r.order.Compare(at, bound.Position()) >= 0 {
			continue
		}
		first = append(first, ev)
		if len(first) == 2*limit {
			sortAndTrim()
		}
	}
	sortAndTrim()
	members := make([]Member, len(first))
	for i, ev := range first {
		members[i] = Member{Time: ev.Time(), Seq: ev.Seq()}
	}
	return members
}

// Members returns the first active events of a row that come after a position, in a job with no join.
func (r *Reader) Members(id row.Identity, after Position, limit int) (members []Member) {
	if after.Time >= id.End {
		return nil
	}
	for ev := range r.MembersOf(id.Key, row.Span{Start: max(id.Start, after.Time), End: id.End}) {
		if len(members) == limit {
			break
		}
		if r.order.Compare(ev.Position(), after) > 0 {
			members = append(members, Member{Time: ev.Time(), Seq: ev.Seq()})
		}
	}
	return members
}

// Pairs returns the active pairs of a row, in a join.
func (r *Reader) Pairs(id row.Identity) (pairs []Pair) {
	for member := range r.MembersOf(id.Key, id.Span) {
		pairs = append(pairs, r.members.Locate(member))
	}
	return pairs
}

// ActiveIn yields the active members within a span whose keys start with a prefix, in no
// particular order. Without a join, each has only a Left.
func (r *Reader) ActiveIn(prefix row.Key, span row.Span) iter.Seq[Pair] {
	return func(yield func(Pair) bool) {
		for member := range r.MembersUnder(prefix, span) {
			if !yield(r.members.Locate(member)) {
				return
			}
		}
	}
}

// OrphanPairs returns what a checkpoint needs beside the active events. See join.Join.OrphanPairs.
func (r *Reader) OrphanPairs() []Pair {
	if r.join == nil {
		return nil
	}
	return r.join.OrphanPairs()
}

// SealedTies returns the ties whose sealed events an upgrade must look at. See join.Join.SealedTies.
func (r *Reader) SealedTies() map[Tie]bool {
	if r.join == nil {
		return nil
	}
	return r.join.SealedTies()
}
