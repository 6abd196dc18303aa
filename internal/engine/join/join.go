package join

import (
	"iter"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/rows"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/engine/window"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// Join implements ledger.Members and the engine's own interface, which describe its methods.
type Join struct {
	*sides   // This implements ledger.Keys.
	*checker // This implements ledger.Checks.
	*attempt // This implements ledger.Edits.

	job    *core.Job
	bounds window.Bounds
	pairs  *pairs
	pairer *pairer
	table  *rows.Table
}

// New returns the join of the ledger's events, and the table of rows that its pairs are members of.
func New(job *core.Job, plan *agg.Plan, events active.View) (*Join, *rows.Table) {
	order := event.OrderOf(job.Spec)
	stored := active.NewSet()
	j := &Join{job: job, bounds: window.NewBounds(job.Spec), table: rows.New(job, plan, stored.View(), order.OfPairs())}
	j.sides = newSides(job.Spec.Join, events, order)
	j.pairs = &pairs{
		stored: stored, table: j.table, reader: event.NewSchema(job.Spec, plan.Columns()).NewReader(),
		isOwnRow: job.Spec.Window.Type == spec.NoWindow,
	}
	j.pairer = &pairer{job: job, sides: j.sides, pairs: j.pairs}
	j.checker = &checker{job: job, bounds: j.bounds, sides: j.sides, table: j.table}
	j.attempt = &attempt{job: job, sides: j.sides, pairer: j.pairer, table: j.table}
	return j, j.table
}

func (j *Join) Bytes() int64 {
	return j.keys.Bytes() + j.pairs.stored.Footprint() + j.table.Bytes()
}

func (j *Join) Marks(edits iter.Seq[core.NetEdit], wanted core.WantedMarks) []core.Mark {
	return newMarker(j.job, j.events, edits, wanted).marksOf(j.pairer.log)
}

// Seal seals the pairs with their rows, and the events by the rules in seal.go.
func (j *Join) Seal(commit *core.Commit, release func([]timeline.Entry)) {
	through := commit.State.SealedThrough
	commit.Sealed = j.pairs.seal(through)
	if through != instant.None {
		s := sealer{sides: j.sides, commit: commit, keptFrom: j.bounds.KeptFrom(through), release: release}
		s.sealDueKeys()
	}
}

// CountSealed counts events, and not their pairs. They count until their commit expires.
func (j *Join) CountSealed(commit *core.Commit) uint64 { return uint64(commit.SealedSources) }

func (j *Join) CountExpired(expiry core.Expiry) uint64 { return uint64(expiry.Sources) }

func (j *Join) Locate(member active.Event) core.Pair {
	return core.Pair{Left: core.Member{Time: member.Time(), Seq: member.Seq()}, Right: rightOf(member)}
}

// OrphanPairs returns the pairs whose left events are sealed, in sessions that go on. Unlike
// other pairs, they do not follow from the active events. They are in no particular order.
func (j *Join) OrphanPairs() (orphans []core.Pair) {
	sealed := j.job.State.SealedThrough
	if j.job.Spec.Window.Type != spec.Session || sealed == instant.None {
		return nil
	}
	for member := range j.table.Reader().MembersUnder("", row.Span{Start: instant.None, End: j.bounds.KeptFrom(sealed)}) {
		orphans = append(orphans, j.Locate(member))
	}
	return orphans
}

// RedoPair brings back one of the OrphanPairs. The lines have their IDs, and right may be nil.
func (j *Join) RedoPair(p core.Pair, left, right *event.Line) {
	halfOf := func(line *event.Line, at core.Member) half {
		if line == nil {
			return noHalf
		}
		return half{id: line.ID, Member: at, nanos: j.order.Nanos(line.Nanos), operands: line.Operands}
	}
	_, _ = j.pairs.add(row.Key(left.Key), halfOf(left, p.Left), halfOf(right, p.Right)) // The pair could be read before.
}

// SealedTies returns the ties of an asof join that have an active event and may also have sealed
// ones. Under another order, a sealed one can be the latest of its tie, and so be what the left
// events that are not final are paired with.
func (j *Join) SealedTies() map[core.Tie]bool {
	sealed := j.job.State.SealedThrough
	if j.job.Spec.Join.Type != spec.AsOf || sealed == instant.None {
		return nil
	}
	ties := map[core.Tie]bool{}
	keptFrom := j.bounds.KeptFrom(sealed)
	for ev := range j.events.All() {
		if k := j.keyOf(ev); isRight(ev) && k.matchable && ev.Time() < keptFrom {
			ties[core.Tie{Key: k.Name, Time: ev.Time()}] = true
		}
	}
	return ties
}
