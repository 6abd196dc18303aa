package job

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
)

// Limits on a query.
const (
	maxQueryGroups = 100_000
	// maxQueryBytes bounds, by an estimate, the events that are held to be sorted
	// and the values that counted aggregates keep.
	maxQueryBytes = 1 << 30
)

// Query is any aggregates over the events of a span.
type Query struct {
	Span       row.Span
	Key        row.Key // a prefix of the job's key
	GroupBy    []string
	Aggregates []spec.Aggregate
}

// Group is a query's result for one value of the fields that it groups by.
type Group struct {
	Key   row.Key
	Count int64
	row.Result
}

// Query answers from the events of the latest version, sealed ones too. Writes wait
// only while it notes which events are active.
func (j *Job) Query(ctx context.Context, q *Query) (version uint64, groups []Group, err error) {
	var state engine.State
	var seqs store.SeqSet
	err = j.locked(func(e *engine.Engine) error {
		state = e.Status().State
		seqs.AddAll(e.ActiveIn(q.Key, q.Span))
		return nil
	})
	scan := store.NewSealedScan(&state, q.Key, q.Span, j.Spec().Window.Type != spec.Session)
	for err == nil && !scan.Done() {
		if err = ctx.Err(); err == nil {
			err = j.view(func(h *journal) error { return scan.Step(h.store, &seqs) })
		}
	}
	if err != nil {
		return 0, nil, err
	}
	t := j.newTally(q)
	for group := range inGroups(seqs.From(0), linesPerView) {
		if err := ctx.Err(); err != nil {
			return 0, nil, err
		} else if err := j.view(func(h *journal) error { return t.read(h.store, group) }); err != nil {
			return 0, nil, err
		}
	}
	return state.Version, t.finish(), nil
}

// tally is a query in progress. Events reach it in journal order, so if order matters
// they are held and sorted first.
type tally struct {
	plan     *agg.Plan
	reader   *event.Reader
	operands []event.Operand
	groups   map[row.Key]*tallyGroup
	bytes    int
}

type tallyGroup struct {
	sets  agg.Sets
	count int64
	held  []heldEvent
}

type heldEvent struct {
	engine.Position
	operands []byte
}

func (j *Job) newTally(q *Query) *tally {
	regrouped := *j.Spec()
	regrouped.Input.Key, regrouped.Input.Where, regrouped.Input.Revision = q.GroupBy, nil, ""
	plan := agg.NewQueryPlan(q.Aggregates)
	return &tally{
		plan: plan, reader: event.NewSchema(&regrouped, plan.Columns()).NewReader(),
		operands: make([]event.Operand, len(plan.Columns())), groups: map[row.Key]*tallyGroup{},
	}
}

func (t *tally) read(r *store.Reader, seqs []uint64) error {
	for _, seq := range seqs {
		stored, err := r.Line(seq)
		if err != nil {
			return err
		}
		l := t.reader.Reread(stored.Form, stored.Number, stored.Raw)
		if l.Err != nil {
			return &fault.Error{Code: fault.InvalidRequest, Field: l.Err.Field, ID: l.Err.ID, Detail: "the query cannot read event " +
				fault.Quote(l.Err.ID) + ": " + l.Err.Detail + "; an aggregate's where can leave such events out"}
		} else if err := t.add(&l, stored.Version); err != nil {
			return err
		}
	}
	return nil
}

func (t *tally) add(l *event.Line, version uint64) error {
	const heldOverhead, countedOverhead = 64, 48
	g := t.groups[row.Key(l.Key)]
	if g == nil {
		if len(t.groups) == maxQueryGroups {
			return fault.New(fault.TooLarge, "the query has more than the limit of 100,000 groups: narrow it, or group by less")
		}
		g = &tallyGroup{sets: t.plan.NewSets()}
		t.groups[row.Key(l.Key)] = g
	}
	if g.count++; t.plan.Ordered {
		g.held = append(g.held, heldEvent{engine.Position{Time: l.Time, ID: bytes.Clone(l.Name(version))}, l.Operands})
		t.bytes += heldOverhead + len(l.ID) + len(l.Operands)
	} else {
		t.fold(g, l.Operands)
	}
	if counted := len(t.plan.Groups[agg.Counted]); counted > 0 {
		t.bytes += counted*countedOverhead + len(l.Operands)
	}
	if t.bytes > maxQueryBytes {
		return fault.New(fault.TooLarge, "the query could hold more than the limit of 1 GiB: ask for a shorter range or one key")
	}
	return nil
}

func (t *tally) fold(g *tallyGroup, packed []byte) {
	event.UnpackOperands(t.operands, t.plan.Columns(), packed)
	t.plan.Add(&g.sets, &t.operands)
}

func (t *tally) finish() []Group {
	var groups []Group
	var scratch []byte
	for _, key := range slices.Sorted(maps.Keys(t.groups)) {
		g := t.groups[key]
		slices.SortFunc(g.held, func(a, b heldEvent) int { return a.Compare(b.Position) })
		for _, e := range g.held {
			t.fold(g, e.operands)
		}
		groups = append(groups, Group{key, g.count, t.plan.Result(&g.sets, &scratch)})
		delete(t.groups, key)
	}
	return groups
}
