// Package engine is a job's state machine: a command goes in and changes come
// out. It does no I/O, reads no clock and starts no goroutine.
//
// A command is staged in place, with an undo list, and each row is noted as it
// was when first touched. The changes are the difference between those notes and
// the rows. So a command costs what it changes.
package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/engine/window"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/seqset"
	"github.com/errata-stream/errata/internal/spec"
)

// Engine holds one job's active events and the rows that are not final. It is
// not safe for concurrent use, even to read.
type Engine struct {
	spec   *spec.Spec
	plan   *agg.Plan
	layout layout
	order  event.Order
	state  State
	// lazy is whether an event can be added without visiting its open rows: they are on
	// a grid, are not emitted, and depend on nothing but their key's timeline.
	lazy bool
	// inYears is the times whose windows have bounds that can be written as times.
	inYears row.Span

	events             *active.Set
	seqs               seqset.Set  // of the events
	members            *active.Set // of the rows: the events, or a join's pairs
	join               *joiner     // or nil
	reader             *event.Reader
	source             *timeline.Source
	keys               keyTable[keyState, *keyState]
	timers             timers[liveRow, *liveRow]
	live               [row.Final]uint64 // rows, by phase
	rows, countedBytes int64             // that are filed, and of their Counted aggregates and large results
	unsealed           []rowName         // the final rows whose events are still in memory, in row order

	// The command in progress.
	edits     []edit
	retracted retractions
	touched   []touched
	pools     []*pool

	scratchDiffs             []difference
	scratchSets              agg.Sets
	scratchBytes, scratchKey []byte
}

// layout is how a kind of window makes rows of events.
type layout interface {
	// add and remove change a key's timeline and its rows. They touch a row
	// before they change anything in it.
	add(k *keyState, entry timeline.Entry)
	remove(k *keyState, entry timeline.Entry)
	// slot returns where a row is filed in keyState.rows.
	slot(w row.Span) int64
	// causes returns the times of the events that can cause a change to a row.
	causes(w row.Span) row.Span
	// sealsBefore returns the time before which a key's events have no window
	// after this one.
	sealsBefore(w row.Span) int64
	// lastEnd returns the end of the last window of a lone event at t.
	lastEnd(t int64) int64
	// firstWithin returns the first time that has no window which starts before another.
	firstWithin(start int64) int64
	// keptFrom returns the first time whose lastEnd is after another.
	keptFrom(through int64) int64
	// retains reports whether an event before State.ExpiredThrough is in a row
	// that ends after it.
	retains(key []byte, t int64, past History) (bool, error)

	// finalAt returns a final window that an event at t, which is before the
	// horizon, is or would be in. It is asked before the change.
	finalAt(key []byte, t int64, past History) (row.Span, bool, error)
	// bornFinal returns a row that adding or removing an event at t has left
	// ending by the horizon. It is asked after the change.
	bornFinal(k *keyState, t int64) (row.Span, bool)
}

// New returns the engine of a job that has no commits. The lines that it is given
// must be read with the plan's columns.
func New(job *spec.Spec, plan *agg.Plan) *Engine {
	e := &Engine{spec: job, plan: plan, state: Initial, order: event.OrderOf(job), events: active.NewSet(), scratchSets: plan.NewSets()}
	e.members, e.reader = e.events, event.NewSchema(job, plan.Columns()).NewReader()
	memberOrder := e.order
	if job.Join != nil {
		e.members, e.join, memberOrder = active.NewSet(), newJoiner(e), e.order.OfPairs()
	}
	e.source = timeline.NewSource(e.members, plan, memberOrder)
	e.keys = newKeyTable[keyState]()
	if grid := window.NewGrid(job); grid != nil {
		e.layout = gridLayout{e, grid}
		e.lazy = job.Emit > row.Open && job.TriggerCount == 0 && len(plan.Groups[agg.Counted]) == 0
	} else {
		e.layout = sessionLayout{e, window.NewSessions(job)}
	}
	e.inYears = row.Span{Start: e.layout.firstWithin(instant.Min), End: e.layout.keptFrom(instant.Max)}
	return e
}

// Rules returns the rules that the engine runs under, as the last of the job's history up to them.
func (e *Engine) Rules() rules.History { return e.spec.Rules }

// SetSpec takes a spec that Patch made of the engine's.
func (e *Engine) SetSpec(patched *spec.Spec) { e.spec = patched }

func (e *Engine) horizon() int64 { return e.state.Horizon(e.spec.Lateness) }

// within makes the engine's work end early if a context does, until leave is called.
func (e *Engine) within(ctx context.Context) (leave func()) {
	e.source.Context = ctx
	return func() { e.source.Context = context.Background() }
}

// cancelled returns the error of the context that the engine is within.
func (e *Engine) cancelled() error { return e.source.Context.Err() }

// Apply runs a command, or gives up with the context's error. After an error or a dry run
// the engine is as it was.
func (e *Engine) Apply(ctx context.Context, cmd *Command, past History) (*Commit, error) {
	defer e.within(ctx)()
	c := &Commit{State: e.state}
	c.State.Version++
	c.State.NextSeq += uint64(len(cmd.Lines))
	err := e.stage(cmd, c, past)
	if err == nil {
		err = e.expire(&c.State, cmd.Now, past)
	}
	if err == nil {
		c.Changes, err = e.changes(cmd, c.State.Watermark, past)
	}
	err = cmp.Or(err, ctx.Err())
	if err != nil {
		e.rollback()
		return nil, err
	}
	if cmd.DryRun {
		e.rollback()
		return c, nil
	}
	if cmd.Kind == Forget || !e.spec.ManualSeal {
		c.State.SealedThrough = c.State.Horizon(e.spec.Lateness)
	}
	c.State.SealedThrough = max(c.State.SealedThrough, c.State.ExpiredThrough)
	e.conclude(c)
	e.count(c)
	e.state = c.State
	return c, nil
}

// conclude keeps the staged command, and seals as the commit's state says.
func (e *Engine) conclude(c *Commit) {
	e.keep(c.State.Watermark)
	c.Sealed = e.seal(c.State.SealedThrough)
	if e.join != nil {
		e.join.seal(c)
	}
}

// stage applies the command's lines and works out the next watermark.
func (e *Engine) stage(cmd *Command, c *Commit, past History) error {
	before := *c
	var learnt witnesses
	attempt := func() error {
		*c = before
		c.State.Inputs = make([]InputState, len(e.spec.Inputs))
		for i := range c.State.Inputs {
			c.State.Inputs[i] = e.state.Input(i)
		}
		j := judge{Engine: e, cmd: cmd, commit: c, past: past, revised: e.spec.Revised(), witnesses: &learnt}
		return j.run()
	}
	err := attempt()
	for errors.Is(err, errJudgeAgain) {
		e.rollback()
		err = attempt()
	}
	if err == nil {
		err = e.checkOutdated(cmd, c)
	}
	if err != nil {
		return err
	}
	c.State.RefusedEvents += uint64(len(c.Refusals))
	return e.moveWatermarks(cmd, &c.State)
}
