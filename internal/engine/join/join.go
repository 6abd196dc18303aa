package join

import (
	"iter"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/engine/cold"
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
	cold   *coldSides
	pairs  *pairs
	pairer *pairer
	table  *rows.Table
}

// New returns the join of the ledger's events, and the table of rows that its pairs are members of.
// The join changes the set only to thaw events, and to put those back that it thawed for sealing.
func New(job *core.Job, plan *agg.Plan, events *active.Set, access *cold.Access) (*Join, *rows.Table) {
	order := event.OrderOf(job.Spec)
	stored := active.NewSet()
	j := &Join{job: job, bounds: window.NewBounds(job.Spec), table: rows.New(job, plan, stored, order.OfPairs(), access)}
	j.sides = newSides(job.Spec.Join, events.View(), order)
	j.cold = &coldSides{
		sides: j.sides, access: access, firstDue: instant.Never,
		thawer: cold.Thawer{Access: access, Members: events, Source: j.source},
		freezer: cold.Freezer{
			Access: access, Members: events.View(), Source: j.source, Partials: new(agg.Plan).NewPartials(), Sizes: cold.DefaultSizes,
			Traits: cold.Traits{Ordered: true, InUseFrom: func(latest int64) int64 { return latest }},
		},
	}
	if job.Spec.Window.Type != spec.NoWindow {
		j.cold.grid = window.NewGrid(job.Spec)
	}
	j.pairs = &pairs{
		stored: stored, table: j.table, access: access, reader: event.NewSchema(job.Spec, plan.Columns()).NewReader(),
		isOwnRow: job.Spec.Window.Type == spec.NoWindow,
	}
	j.pairer = &pairer{job: job, sides: j.sides, cold: j.cold, pairs: j.pairs}
	j.checker = &checker{job: job, bounds: j.bounds, sides: j.sides, cold: j.cold, table: j.table}
	j.attempt = &attempt{job: job, sides: j.sides, pairer: j.pairer, table: j.table}
	return j, j.table
}

func (j *Join) Bytes() int64 { return j.keys.Bytes() + j.cold.bytes + j.pairs.bytes() }

func (j *Join) Ready(ev core.Header, _ uint64) bool {
	return j.cold.readyToEdit(ev.Key, ev.Time, j.isRightInput(ev.Input))
}

func (j *Join) ReadyToRemove(ev active.Event) bool {
	return j.cold.readyToEdit([]byte(j.KeyOf(ev)), ev.Time(), isRight(ev))
}

// Backlog is 0, since only pairs wait to be sealed.
func (j *Join) Backlog() int64 { return 0 }

func (j *Join) SpillSome(sizes cold.Sizes, work int, evict func(*timeline.Entry)) (worked bool) {
	stored := j.pairs.stored
	pairsWorked := j.table.SpillSome(sizes, work/2, func(pair *timeline.Entry) { stored.Retire(pair.Ref, pair.Hash) })
	stored.Shrink()
	return j.cold.spillSome(sizes, work/2, evict) || pairsWorked
}

func (j *Join) Spill(sizes cold.Sizes, keepBytes int64) {
	j.table.Spill(sizes, keepBytes)
	j.pairs.stored.Clear()
	j.cold.spillAll(sizes)
}

func (j *Join) HasCold() bool { return j.cold.stored+j.cold.directories > 0 || j.table.HasCold() }

func (j *Join) AppendHeader(dst []byte) []byte {
	dst = j.table.AppendHeader(dst)
	dst = codec.AppendInt(dst, j.cold.stored)
	return codec.AppendInt(dst, j.cold.firstDue)
}

func (j *Join) Resume(in *codec.Decoder) {
	j.table.Resume(in)
	j.cold.stored = in.Int()
	j.cold.firstDue = in.Int()
}

func (j *Join) Marks(edits iter.Seq[core.NetEdit], wanted core.WantedMarks) []core.Mark {
	return newMarker(j.job, j.events, edits, wanted).marksOf(j.pairer.log)
}

// Seal seals the pairs with their rows, and the events by the rules in seal.go. It counts events, and
// not their pairs. They count until their commit expires.
func (j *Join) Seal(commit *core.Commit, release func([]timeline.Entry)) (counted int64) {
	commit.Sealed = j.pairs.seal(func(release func([]timeline.Entry)) []core.Sealed {
		sealed, _ := j.table.Advance(&commit.State, release)
		return sealed
	})
	if through := commit.State.SealedThrough; through != instant.None {
		s := sealer{sides: j.sides, cold: j.cold, commit: commit, keptFrom: j.bounds.KeptFrom(through), release: release}
		s.run()
	}
	return commit.SealedSources
}

func (j *Join) SealSome(members int, _ func([]timeline.Entry)) []core.Sealed {
	return j.pairs.seal(func(release func([]timeline.Entry)) []core.Sealed { return j.table.SealSome(members, release) })
}

func (j *Join) CountExpired(expiry core.Expiry) uint64 { return uint64(expiry.Sources) }

func (j *Join) Locate(member *cold.Member) core.Pair {
	return core.Pair{Left: core.Member{Time: member.Time, Seq: member.Seq}, Right: rightOf(member.Operands)}
}

// OrphanPairs returns the pairs whose left events are sealed, in sessions that go on. Unlike
// other pairs, they do not follow from the active events. They are in no particular order. There
// must be no backlog.
func (j *Join) OrphanPairs() (orphans []core.Pair, err error) {
	sealed := j.job.State.SealedThrough
	if j.job.Spec.Window.Type != spec.Session || sealed == instant.None {
		return nil, nil
	}
	err = j.table.Reader().WalkMembers("", row.Span{Start: instant.None, End: j.bounds.KeptFrom(sealed)}, func(member *cold.Member) {
		orphans = append(orphans, j.Locate(member))
	})
	return orphans, err
}

// WalkEvents visits the active events within a span, in no particular order. It thaws none.
func (j *Join) WalkEvents(span row.Span, visit func(key row.Key, isRight bool, ev *cold.Member)) error {
	for ev := range j.events.All() {
		if span.Holds(ev.Time()) {
			visit(j.KeyOf(ev), isRight(ev), new(cold.MemberOf(ev)))
		}
	}
	return j.cold.access.Read(func() { j.cold.walk(span, visit) })
}

// RedoPair brings back one of the OrphanPairs. The lines have their IDs, and right may be nil.
// It is for use within a Read.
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
func (j *Join) SealedTies() (map[core.Tie]bool, error) {
	sealed := j.job.State.SealedThrough
	if j.job.Spec.Join.Type != spec.AsOf || sealed == instant.None {
		return nil, nil
	}
	ties := map[core.Tie]bool{}
	err := j.WalkEvents(row.Span{Start: instant.None, End: j.bounds.KeptFrom(sealed)}, func(key row.Key, isRight bool, ev *cold.Member) {
		if isRight && !key.HasEmptyPart() {
			ties[core.Tie{Key: key, Time: ev.Time}] = true
		}
	})
	return ties, err
}
