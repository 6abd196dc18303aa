package read

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/writer"
)

const maxQueryGroups = 100_000

// tally is a query in progress. Events reach it in journal order, so if an aggregate depends on
// the order of events, they are kept until the end and sorted first.
type tally struct {
	query *Query
	plan  *agg.Plan
	// keyParts is -1 unless the members are items. Their keys then start with that many parts of the job's own.
	keyParts int
	// aggregates is the number of the query's aggregates.
	aggregates int
	joined     bool
	order      event.Order
	lines      *journal.LineParser
	// operands is memory for one event's operands.
	operands []event.Operand
	groups   map[row.Key]*tallyGroup
	// bytes is an estimate of what the groups hold.
	bytes int
	limit queryLimit
}

// tallyGroup is the state of one Group.
type tallyGroup struct {
	sets     agg.Sets
	count    int64
	unsorted []unsortedEvent
}

type unsortedEvent struct {
	engine.Position
	operands []byte
}

func newTally(job writer.Era, q *Query) *tally {
	specs := job.Specs()
	plan := agg.NewQueryPlan(q.Aggregates)
	t := &tally{
		query: q, keyParts: -1, plan: plan, aggregates: len(q.Aggregates), joined: job.Spec().Join != nil, order: event.OrderOf(job.Spec()),
		operands: make([]event.Operand, len(plan.Columns())), groups: map[row.Key]*tallyGroup{}, limit: queryLimitOf(job),
	}
	if job.Spec().HasEach() {
		t.keyParts = len(job.Spec().KeyFields())
	}
	if t.joined || t.keyParts >= 0 {
		t.order = t.order.OfPairs()
	}
	t.lines = journal.NewLineParser(specs.History(), func(rules int) *event.Schema {
		return event.NewSchema(regroup(specs.ByRules[rules].Spec, q), plan.Columns())
	})
	return t
}

// regroup returns a spec that reads a job's events with a query's groups as their keys.
func regroup(job *spec.Spec, q *Query) *spec.Spec {
	regrouped := *job
	regrouped.Limits = expr.Strict // The query's own expressions are new, however old the events are.
	regrouped.Window.Calendar = spec.CalendarSettings{}
	regrouped.Inputs = slices.Clone(regrouped.Inputs)
	for i := range regrouped.Inputs {
		in := &regrouped.Inputs[i]
		if !job.HasEach() {
			in.Key = nil
		}
		in.Key = slices.Concat(in.Key, q.GroupBy)
		in.Where = nil
		in.Revision = ""
		if regrouped.Join != nil {
			in.Key = nil
		}
	}
	if regrouped.Join != nil {
		join := *regrouped.Join
		join.Regroups = true
		join.Key = q.GroupBy
		join.Where = nil
		regrouped.Join = &join
	}
	return &regrouped
}

// read adds some members to their groups.
func (t *tally) read(ctx context.Context, r *store.Reader, members []engine.Pair) error {
	if t.keyParts >= 0 {
		return t.readItems(ctx, r, members)
	}
	for _, m := range members {
		if err := ctx.Err(); err != nil {
			return err
		}
		l, err := t.line(r, m.Left.Seq)
		if err == nil && t.joined {
			l, err = t.pair(r, l, m.Right)
		}
		if err == nil {
			err = t.add(&l)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readItems is read for members that each stand for an event's items at one time.
func (t *tally) readItems(ctx context.Context, r *store.Reader, members []engine.Pair) error {
	for len(members) > 0 {
		seq := members[0].Left.Seq
		times := map[int64]bool{}
		for ; len(members) > 0 && members[0].Left.Seq == seq; members = members[1:] {
			times[members[0].Left.Time] = true
		}
		l, err := t.line(r, seq)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		for i, item := range l.Items() {
			group := row.Key(item.Key)
			if !times[item.Time] || !group.HasPrefix(t.query.Key) {
				continue
			}
			for range t.keyParts {
				_, group = group.Cut()
			}
			id := row.KeyOf(string(l.ID), strconv.Itoa(i))
			if err := t.add(&event.Line{ID: []byte(id), Key: []byte(group), Time: item.Time, Nanos: item.Nanos, Operands: item.Operands}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *tally) line(r *store.Reader, seq uint64) (event.Line, error) {
	stored, err := r.Line(seq)
	if err != nil {
		return event.Line{}, err
	}
	l := t.lines.Parse(stored)
	if l.Err != nil {
		return l, unreadable(l.Err, l.Err.ID)
	}
	return l, nil
}

// pair joins a left event with a right member. The ID of the line that it returns orders it among the pairs.
func (t *tally) pair(r *store.Reader, left event.Line, m engine.Member) (_ event.Line, err error) {
	var right event.Line
	id := row.AppendPart(nil, left.ID)
	if m != engine.Unmatched {
		right, err = t.line(r, m.Seq)
		if err != nil {
			return right, err
		}
		id = row.AppendPart(id, right.ID)
	}
	l, failure := t.lines.Latest().Pair(nil, instant.Reading{Time: left.Time, Nanos: left.Nanos}, left.Operands, right.Operands)
	if failure != nil {
		return l, unreadable(failure, string(left.ID))
	}
	l.ID = id
	l.Time = left.Time
	l.Nanos = left.Nanos
	l.Operands = bytes.Clone(l.Operands)
	return l, nil
}

func unreadable(why *fault.Error, id string) error {
	return &fault.Error{Code: fault.InvalidRequest, Field: why.Field, ID: id, Detail: "the query cannot read event " +
		fault.Quote(id) + ": " + why.Detail + "; an aggregate's where can leave such events out"}
}

func (t *tally) add(l *event.Line) error {
	const unsortedOverhead, countedOverhead, groupOverhead, aggregateOverhead = 64, 48, 200, 80
	g := t.groups[row.Key(l.Key)]
	if g == nil {
		if len(t.groups) == maxQueryGroups {
			return fault.New(fault.TooLarge, "the query has more than the limit of 100,000 groups: narrow it, or group by less")
		}
		g = &tallyGroup{sets: t.plan.NewSets()}
		t.groups[row.Key(l.Key)] = g
		t.bytes += len(l.Key) + groupOverhead + aggregateOverhead*t.aggregates
	}
	g.count++
	if t.plan.Ordered {
		g.unsorted = append(g.unsorted, unsortedEvent{engine.Position{Time: l.Time, Nanos: l.Nanos, ID: bytes.Clone(l.ID)}, l.Operands})
		t.bytes += unsortedOverhead + len(l.ID) + len(l.Operands)
	} else {
		t.fold(g, l.Operands)
	}
	if counted := len(t.plan.Groups[agg.Counted]); counted > 0 {
		t.bytes += counted*countedOverhead + len(l.Operands)
	}
	return t.limit.check(t.bytes)
}

func (t *tally) fold(g *tallyGroup, packed []byte) {
	event.UnpackOperands(t.operands, t.plan.Columns(), packed)
	t.plan.Add(&g.sets, &t.operands)
}

func (t *tally) finish(ctx context.Context) ([]Group, error) {
	var groups []Group
	var scratch []byte
	for _, key := range slices.Sorted(maps.Keys(t.groups)) {
		g := t.groups[key]
		slices.SortFunc(g.unsorted, func(a, b unsortedEvent) int { return t.order.Compare(a.Position, b.Position) })
		for _, e := range g.unsorted {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			t.fold(g, e.operands)
		}
		frame := function.Frame{Span: t.query.Span, Count: g.count}
		groups = append(groups, Group{key, g.count, t.plan.Result(&g.sets, frame, nil, &scratch)})
		delete(t.groups, key)
	}
	return groups, nil
}
