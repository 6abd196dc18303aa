package conformance

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errata-stream/errata/internal/conformance/wire"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/resolve"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/seqset"
	"github.com/errata-stream/errata/internal/spec"
)

// bareEngine is the engine with no store or server around it.
type bareEngine struct {
	t      *testing.T
	spec   *spec.Spec
	plan   *agg.Plan
	reader *event.Reader
	engine *engine.Engine
	store  *memoryStore
	past   *memory
	// chance decides when the engine spills. It is nil if the engine never does.
	chance *rand.Rand
}

func openEngine(t *testing.T, text string) *bareEngine {
	s, err := spec.Parse([]byte(text))
	check(t, err)
	plan := agg.NewPlan(s)
	b := &bareEngine{
		t: t, spec: s, plan: plan, reader: event.NewSchema(s, plan.Columns()).NewReader(), store: newMemoryStore(t),
		past: &memory{latest: map[string]*resolve.Past{}, runs: map[row.Key][]engine.Run{}, replaced: map[uint64]uint64{}},
	}
	b.engine = engine.New(s, plan, b.store)
	return b
}

func (b *bareEngine) input(name string) int { return slices.Index(b.spec.InputNames(), name) }

func (b *bareEngine) command(w wire.Write) (*engine.Command, error) {
	cmd := &engine.Command{To: int64(w.To), Now: time.Now().UnixMilli(), DryRun: w.DryRun, SkipInvalid: w.SkipInvalid, Restate: w.Restate}
	reader, body := event.NewSchema(b.spec, b.plan.Columns()).NewReader(), []byte(requestBody(w))
	switch w.Kind {
	case wire.Batch:
		batch, err := reader.Input(b.input(w.Input)).ReadBatch(body, w.SkipInvalid)
		cmd.Kind, cmd.Lines = engine.Batch, batch.Lines
		return cmd, err
	case wire.Transaction:
		tx, err := reader.ReadTransaction(body, "")
		cmd.Kind, cmd.Lines = engine.Transaction, tx.Lines
		return cmd, err
	case wire.Watermark:
		cmd.Kind = engine.Advance
		if w.Input != "" {
			cmd.Inputs = engine.SetOf(b.input(w.Input))
		}
	case wire.Forget:
		cmd.Kind = engine.Forget
	}
	return cmd, nil
}

func problemOf(err error) *wire.Problem {
	f := fault.From(err)
	p := &wire.Problem{Code: string(f.Code), ID: f.ID}
	if f.Final != nil {
		p.Window = &wire.Window{Key: f.Final.Key, Start: wire.Time(f.Final.Start), End: wire.Time(f.Final.End)}
	}
	return p
}

func (b *bareEngine) Write(w wire.Write) (wire.Receipt, *wire.Problem) {
	cmd, err := b.command(w)
	if err != nil {
		return wire.Receipt{}, problemOf(err)
	}
	b.chill()
	defer b.chill()
	if b.chance != nil {
		cmd.MaxSealedRows = b.chance.IntN(3)
	}
	c, err := b.apply(b.t.Context(), cmd)
	if err != nil {
		return wire.Receipt{}, problemOf(err)
	}
	if !w.DryRun {
		b.past.record(cmd.Lines, c)
	}
	var n [engine.Outcomes]int
	for _, outcome := range c.Outcomes {
		n[outcome.Counted()]++
	}
	r := wire.Receipt{
		Version: c.State.Version, Watermark: wire.Time(c.State.Watermark), Inserted: n[engine.Inserted],
		Replaced: n[engine.Replaced], Retracted: n[engine.Retracted], Unchanged: n[engine.Unchanged],
		Filtered: n[engine.Filtered], Refused: n[engine.Refused], Restated: c.Restated,
	}
	for _, refusal := range c.Refusals[:min(len(c.Refusals), wire.MaxReceiptRefusals)] {
		r.Refusals = append(r.Refusals, wire.Refusal{Line: refusal.Err.Line, ID: refusal.Err.ID, Code: string(refusal.Err.Code)})
	}
	for _, change := range c.Changes.List() {
		r.Changes = append(r.Changes, decode[wire.Change](b.t, change.AppendJSON(nil)))
	}
	return r, nil
}

func (b *bareEngine) rows() []row.Row {
	var live []row.Row
	for page := engine.Everything; ; page.After = live[len(live)-1].Identity {
		page.Limit = pageLimit(len(live))
		rows, err := b.engine.LiveRows(b.t.Context(), page)
		check(b.t, err)
		if len(rows) == 0 {
			break
		}
		live = append(live, rows...)
	}
	all, expired := slices.Concat(live, b.past.final), b.engine.Status().ExpiredThrough
	slices.SortFunc(all, func(x, y row.Row) int { return x.Compare(y.Identity) })
	return slices.DeleteFunc(all, func(r row.Row) bool { return r.End <= expired })
}

func (b *bareEngine) Results() (rows []wire.Row) {
	for _, r := range b.rows() {
		rows = append(rows, decode[wire.Row](b.t, r.AppendJSON(nil)))
	}
	return rows
}

func (b *bareEngine) Members(w wire.Window) (members []wire.Member, _ *wire.Problem) {
	// Otherwise the next write would never meet a backlog.
	if b.engine.Cold.HasBacklog() && b.chance.IntN(2) == 0 {
		return b.copyEngine().Members(w)
	}
	b.drain()
	b.checkActiveEvents()
	exists := false
	for _, r := range b.rows() {
		if r.Start == int64(w.Start) && r.End == int64(w.End) && r.Key.HasPrefix(row.KeyOf(w.Key...)) {
			members = append(members, b.membersOf(r.Identity)...)
			exists = true
		}
	}
	if !exists {
		return nil, &wire.Problem{Code: string(fault.NotFound)}
	}
	if b.spec.Join != nil || b.spec.HasEach() || b.spec.Window.Type == spec.NoWindow {
		slices.SortFunc(members, b.inMemberOrder)
		members = slices.CompactFunc(members, func(x, y wire.Member) bool { return b.inMemberOrder(x, y) == 0 })
	}
	return members, nil
}

func (b *bareEngine) inMemberOrder(x, y wire.Member) int {
	position := func(m wire.Member) event.Position {
		input, _, _ := strings.Cut(m.ID, ":")
		l := b.reader.Reread(event.Stored{Raw: m.Event, Input: uint8(max(b.input(input), 0))})
		return event.Position{Time: l.Time, Nanos: l.Nanos, ID: []byte(m.ID)}
	}
	if x.Time != y.Time {
		return cmp.Compare(x.Time, y.Time)
	}
	return event.OrderOf(b.spec).Compare(position(x), position(y))
}

// sourcesOf returns the events of a row's pairs, in any order and with repeats.
func (b *bareEngine) sourcesOf(id row.Identity) (sources []engine.Member) {
	pairs, err := b.engine.Pairs(id)
	check(b.t, err)
	for _, p := range pairs {
		sources = append(sources, p.Left, p.Right)
	}
	for _, s := range b.past.sealed {
		for i, left := range s.Events {
			if s.Row.Key == id.Key && id.Holds(left.Time) {
				sources = append(sources, left)
				sources = append(sources, s.Rights[min(i, len(s.Rights)):min(i+1, len(s.Rights))]...)
			}
		}
	}
	return slices.DeleteFunc(sources, func(m engine.Member) bool { return m == engine.Unmatched })
}

func (b *bareEngine) membersOf(id row.Identity) (members []wire.Member) {
	add := func(seq uint64, sealed bool) {
		l := b.past.journal[seq]
		members = append(members, wire.Member{
			ID: string(l.ID), Time: wire.Time(l.Time), Key: row.Key(l.Key).Parts(), Sealed: sealed, Event: l.Raw,
		})
	}
	if b.spec.Join != nil || b.spec.HasEach() {
		active := slices.Collect(b.engine.ActiveSeqs().From(0))
		for _, m := range b.sourcesOf(id) {
			add(m.Seq, !slices.Contains(active, m.Seq))
		}
		return members
	}
	for _, s := range b.past.sealed {
		for _, m := range s.Events {
			if s.Row.Key == id.Key && id.Holds(m.Time) {
				add(m.Seq, true)
			}
		}
	}
	slices.SortFunc(members, b.inMemberOrder)
	for after := (engine.Position{Time: instant.None}); ; {
		page, err := b.engine.Members(id, after, pageLimit(len(members)))
		check(b.t, err)
		if len(page) == 0 {
			return members
		}
		for _, m := range page {
			add(m.Seq, false)
			after = b.past.journal[m.Seq].Position()
		}
	}
}

func (b *bareEngine) Refused() []wire.Refusal {
	return slices.DeleteFunc(slices.Clone(b.past.refused), func(r wire.Refusal) bool { return r.Version <= b.engine.Status().Floor })
}

func (b *bareEngine) Status() wire.Status {
	if b.spec.HasEach() { // An event is active until its last item has left the backlog.
		b.drain()
	}
	s := b.engine.Status()
	status := wire.Status{
		Version: s.Version, Watermark: wire.Time(s.Watermark),
		Active: int(s.ActiveEvents), Sealed: int(s.SealedEvents), Refused: int(s.RefusedEvents),
	}
	status.Rows.Open, status.Rows.Closing, status.Rows.Final = int(s.OpenRows), int(s.ClosingRows), int(s.FinalRows)
	return status
}

func (b *bareEngine) Probe(input string, key []string, t wire.Time) wire.Probe {
	refusal, err := resolve.Probe(b.engine, b.input(input), row.KeyOf(key...), int64(t), time.Now().UnixMilli(), b.past.view)
	check(b.t, err)
	s := b.engine.Status()
	p := wire.Probe{WithinLateness: int64(t) >= s.Horizon(b.spec.Lateness)}
	if refusal != nil {
		p.Code = string(refusal.Code)
	}
	return p
}

func (b *bareEngine) Checkpoint() {
	for !b.engine.Cold.CanCheckpoint() {
		b.sealSome(20)
	}
	b.past.cold = nil
	if b.chance != nil && b.chance.IntN(3) > 0 {
		b.spill()
		if b.engine.Cold.InUse() {
			b.past.cold = &coldCheckpoint{store: b.store.clone(), header: b.engine.Cold.Header()}
		}
	}
	orphans, err := b.engine.OrphanPairs()
	check(b.t, err)
	b.past.steps = []step{{slices.Sorted(b.engine.ActiveSeqs().From(0)), orphans, b.engine.KeptLevels(), b.engine.Status().State}}
}

func (b *bareEngine) Restart(crash bool) {
	if !crash {
		b.Checkpoint()
	}
	steps := b.past.steps
	b.store = newMemoryStore(b.t)
	if b.past.cold != nil {
		b.store = b.past.cold.store.clone()
	}
	b.engine = engine.New(b.spec, b.plan, b.store)
	if len(steps) > 0 {
		b.engine.LoadLevels(steps[0].levels)
	}
	if b.past.cold != nil {
		var active seqset.Set
		active.AddAll(slices.Values(steps[0].seqs))
		check(b.t, b.engine.Cold.Resume(steps[0].state, active, b.past.cold.header))
		steps = steps[1:]
	}
	for _, s := range steps {
		b.redo(s)
		b.chill()
	}
}

func (b *bareEngine) redo(s step) {
	if b.engine.Cold.HasExpiredBacklog() {
		b.drain()
	}
	for _, seq := range s.seqs {
		line := &b.past.journal[seq].Line
		if before, found := b.past.replaced[seq]; found && b.engine.MayBeCold(line.ID) {
			check(b.t, b.engine.Recall(b.past.journal[before].Record()))
		}
		check(b.t, b.engine.Redo(line, seq))
		if isCheckpoint := s.state.Version > 1 && b.engine.Status().Version == 0; isCheckpoint {
			b.chill()
		}
	}
	for _, p := range s.held {
		var right *event.Line
		if p.Right != engine.Unmatched {
			right = &b.past.journal[p.Right.Seq].Line
		}
		check(b.t, b.engine.RedoPair(p, &b.past.journal[p.Left.Seq].Line, right))
	}
	sealed, err := b.engine.Reach(s.state)
	check(b.t, err)
	b.past.addSealed(sealed)
}

// copyEngine returns the same job as after a crash, which can change without changing this one.
func (b *bareEngine) copyEngine() *bareEngine {
	other, past := *b, *b.past
	past.sealed = slices.Clone(past.sealed)
	other.past = &past
	other.Restart(true)
	other.drain()
	return &other
}

// apply applies a command. At every other version nothing is foreseen, so that the engine has to
// ask for each fact by undoing its work.
func (b *bareEngine) apply(ctx context.Context, cmd *engine.Command) (*engine.Commit, error) {
	var applier resolve.Applier = b.engine
	if b.engine.Status().Version%2 == 1 {
		applier = unforeseeing{b.engine}
	}
	c, err := resolve.Apply(ctx, applier, cmd, b.past.view)
	if errors.Is(err, engine.ErrBacklog) {
		b.drain()
		return resolve.Apply(ctx, applier, cmd, b.past.view)
	}
	return c, err
}

type unforeseeing struct{ *engine.Engine }

func (u unforeseeing) Foresee(ctx context.Context, cmd *engine.Command, _ *facts.Set, _ bool) error {
	return u.Thaw(ctx, cmd)
}
