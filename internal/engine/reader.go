package engine

import (
	"context"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/cold"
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
	access  *cold.Access
	order   event.Order
	events  active.View
	ledger  *ledger.Ledger
	members members
	table   *rows.Table
	join    *join.Join // It is nil if the job has no join.
}

// Status is the state, and how many events and rows can still change.
type Status struct {
	State
	ActiveEvents          uint64
	OpenRows, ClosingRows uint64
	// FinalRows includes the State's LockedRows.
	FinalRows uint64
	// SealedEvents is the State's, or 0 while that has wrapped below zero. It does in an asof
	// join, where the commit that sealed an event expires before the one that took it back.
	SealedEvents uint64
}

// Status returns the status as of the last command.
func (r *Reader) Status() Status {
	return Status{
		State:        r.job.State,
		ActiveEvents: uint64(r.ledger.Active()),
		OpenRows:     r.Count(row.Open),
		ClosingRows:  r.Count(row.Closing),
		FinalRows:    r.Count(row.Final) + r.job.State.LockedRows,
		SealedEvents: uint64(max(int64(r.job.State.SealedEvents), 0)),
	}
}

// AllRows yields the rows after one that are not locked. No command may come meanwhile.
func (r *Reader) AllRows(ctx context.Context, after row.Identity) row.Pages {
	return func(yield func([]row.Row, error) bool) {
		page := Everything
		page.After = after
		page.Limit = 1 << 16 // Each page looks at all the hot rows, so the pages are large.
		for {
			rows, err := r.LiveRows(ctx, page)
			if !yield(rows, err) || len(rows) < page.Limit {
				return
			}
			page.After = rows[len(rows)-1].Identity
		}
	}
}

// Rules returns the job's history of rules, up to those that the engine runs under.
func (r *Reader) Rules() rules.History { return r.job.Spec.Rules }

// Bytes estimates the memory of the hot state.
func (r *Reader) Bytes() int64 { return r.ledger.Bytes() }

// IndexBytes estimates the memory that the engine takes beside Bytes, and that no spill frees.
func (r *Reader) IndexBytes() int64 { return r.ledger.IndexBytes() + r.table.LevelBytes() }

// HotEvents returns how many events are in memory.
func (r *Reader) HotEvents() int { return r.events.Len() }

// MayBeCold reports whether an ID may name an active event that is cold.
func (r *Reader) MayBeCold(id []byte) bool {
	return r.access.InUse && r.events.Find(active.IDOf(id)) == 0
}

// Digest returns a sum of the hashes of all members and of a join's events, whether hot or cold. It
// leaves out the events that are not in a set.
func (r *Reader) Digest(among *seqset.Set) (sum uint64, _ error) {
	var text []byte
	add := func(m *cold.Member) {
		text = codec.AppendInt(text[:0], m.Time)
		text = codec.AppendInt(text, int64(m.Nanos))
		text = codec.AppendUint(text, m.Seq)
		text = codec.AppendBytes(text, m.ID)
		sum += xxh3.Hash(codec.AppendBytes(text, m.Operands))
	}
	err := r.WalkMembers("", row.Always, func(m *cold.Member) {
		if r.join != nil || among.Has(m.Seq) {
			add(m)
		}
	})
	if err == nil && r.join != nil {
		err = r.join.WalkEvents(row.Always, func(_ row.Key, _ bool, ev *cold.Member) { add(ev) })
	}
	return sum, err
}

// The methods below take the members in the backlog for active ones. Cold.BacklogHas tells when that matters.

// IsActive reports whether the line with a sequence number put an event that is active.
func (r *Reader) IsActive(seq uint64) bool { return r.ledger.Seqs().Has(seq) }

// ActiveSeqs returns a copy of the sequence numbers of the active events.
func (r *Reader) ActiveSeqs() *seqset.Set { return new(r.ledger.Seqs().Clone()) }

// ActiveEvents returns active events in the order of time, among which are the first count after a
// position. While all is hot it looks at every event, since no index has them in this order.
func (r *Reader) ActiveEvents(after Position, count int) (members []Member, _ error) {
	if r.access.InUse {
		first := cold.Earliest{From: after.Time, Count: count}
		err := r.access.Read(func() { r.ledger.Times().Visit(after.Time, first.Bound, r.ledger.Seqs(), first.Offer) })
		return first.Selected(), err
	}
	for _, ev := range r.firstHot(after, count) {
		members = append(members, Member{Time: ev.Time(), Seq: ev.Seq()})
	}
	return members, nil
}

// firstHot returns the first hot events after a position.
func (r *Reader) firstHot(after Position, count int) (first []active.Event) {
	var bound active.Event // Once it is set, nothing after it can be among the first.
	sortAndTrim := func() {
		slices.SortFunc(first, func(a, b active.Event) int { return r.order.Compare(a.Position(), b.Position()) })
		if len(first) >= count {
			first = first[:count]
			bound = first[count-1]
		}
	}
	for ev := range r.events.All() {
		at := ev.Position()
		if bound != nil && r.order.Compare(at, bound.Position()) >= 0 || r.order.Compare(at, after) <= 0 {
			continue
		}
		first = append(first, ev)
		if len(first) == 2*count {
			sortAndTrim()
		}
	}
	sortAndTrim()
	return first
}

// Members returns the first active events of a row that come after a position, in a job with no join.
func (r *Reader) Members(id row.Identity, after Position, limit int) (members []Member, err error) {
	err = r.VisitMembers(id.Key, row.Span{Start: max(id.Start, after.Time), End: id.End}, limit, func(ev active.Event) bool {
		if r.order.Compare(ev.Position(), after) > 0 {
			members = append(members, Member{Time: ev.Time(), Seq: ev.Seq()})
		}
		return len(members) < limit
	})
	return members, err
}

// Pairs returns the active pairs of a row, in no particular order.
func (r *Reader) Pairs(id row.Identity) (pairs []Pair, err error) {
	err = r.WalkMembersOf(id.Key, id.Span, func(member *cold.Member) { pairs = append(pairs, r.members.Locate(member)) })
	return pairs, err
}

// ActiveIn visits the active members within a span whose keys start with a prefix, in no
// particular order. Without a join, each has only a Left.
func (r *Reader) ActiveIn(prefix row.Key, span row.Span, visit func(Pair)) error {
	// The index of times is far quicker to read than the members, but it has no keys, pairs or items.
	if r.access.InUse && prefix == "" && r.join == nil && !r.job.Spec.HasEach() {
		last := func() int64 { return span.End - 1 }
		return r.access.Read(func() {
			r.ledger.Times().Visit(span.Start, last, r.ledger.Seqs(), func(m Member) { visit(Pair{Left: m, Right: Unmatched}) })
		})
	}
	return r.WalkMembers(prefix, span, func(member *cold.Member) { visit(r.members.Locate(member)) })
}

// OrphanPairs returns what a checkpoint needs beside the active events. See join.Join.OrphanPairs.
func (r *Reader) OrphanPairs() ([]Pair, error) {
	if r.join == nil {
		return nil, nil
	}
	return r.join.OrphanPairs()
}

// SealedTies returns the ties whose sealed events an upgrade must look at. See join.Join.SealedTies.
func (r *Reader) SealedTies() (map[Tie]bool, error) {
	if r.join == nil {
		return nil, nil
	}
	return r.join.SealedTies()
}
