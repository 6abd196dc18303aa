// Package upgrade works out how a job takes the server's edition and zone rules. It stores
// nothing but cold state, which counts only once a checkpoint names it. The job's writer stores the
// result, in one transaction.
//
// An upgrade keeps three promises:
//
//  1. Final rows stay as stored. A calendar keeps its bounds up to the first window that is
//     not final, and an event that would move into or out of a final row stays where it is.
//  2. Every change has the right before-image, since it is the difference between the rows
//     of an engine under the old rules and those of one under the new.
//  3. The journal can still be replayed, since the job keeps its old rules. A stored line
//     never reads differently: an event that the new rules read otherwise is put again.
//
// If no row and no event changes, the upgrade takes no version.
package upgrade

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/resolve"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/spill"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/zone"
)

// Due returns the rules that a job should take, if the server has later ones than the job. It
// never goes back to older zone rules, which another node or an earlier start may have lacked.
func Due(current rules.Rules, edition rules.Edition, zones *zone.Database) (next rules.Rules, due bool) {
	next = rules.FromStart(edition, current.Zone)
	offered, err := zones.Find(current.Zone.Name)
	if err == nil && offered.Supersedes(current.Zone) {
		next.Zone = offered
	}
	next.KeyZones = current.KeyZones
	if current.KeyZones != nil && current.KeyZones.Version.Before(zones.Version) {
		next.KeyZones = zones
	}
	return next, !next.SameAs(current)
}

// Job is what an upgrade reads of a job, all of whose commits must be durable.
type Job struct {
	// Spec has every patch.
	Spec  *spec.Spec
	Specs journal.Specs
	// Base is where the job's era starts, or else its journal.
	Base *store.Checkpoint
	View journal.View
}

// attempt is one attempt to give a job new rules.
type attempt struct {
	job Job
	// specs are the job's, and last the one under the new rules.
	specs journal.Specs
	// old is the job's engine, and from is its checkpoint.
	old  *spill.Engine
	from *store.Checkpoint
	ties map[engine.Tie]bool
}

// Run builds an engine under the next rules beside a job's own, which must have no backlog, and works
// out what it changes. No update of the job's store may be pending. The caller closes one of the two.
func Run(ctx context.Context, job Job, old *spill.Engine, next rules.Rules) (*Result, error) {
	u, err := begin(job, old, next)
	if err != nil {
		return nil, err
	}
	if old.IsLarge() { // The job must not need the memory of two engines.
		if err := errors.Join(old.Spill(), old.Sync()); err != nil {
			return nil, err
		}
	}
	return u.finish(ctx)
}

// begin works out the job's new history of rules.
func begin(job Job, old *spill.Engine, next rules.Rules) (*attempt, error) {
	from, err := journal.CheckpointOf(old.Engine)
	if err != nil {
		return nil, err
	}
	u := &attempt{job: job, old: old, from: from}
	state := &u.from.State
	next.After = state.Version
	next.FirstSeq = state.NextSeq
	next.SealedThrough = state.SealedThrough
	if job.Spec.Window.Unit != "" {
		next.CalendarFrom = settledThrough(job.Spec, state)
	}
	upgraded, err := job.Spec.Under(job.Spec.Rules.With(next))
	if err != nil {
		return nil, err
	}
	u.specs = job.Specs.With(journal.Compile(upgraded))
	if next.Edition != job.Spec.Rules.Latest().Edition {
		u.ties, err = old.SealedTies()
	}
	return u, err
}

// settledThrough returns the time up to which a job's calendar must keep its bounds. The final
// rows of an upstream job keep theirs, and must stay in the windows that they are in.
func settledThrough(s *spec.Spec, state *engine.State) int64 {
	through := state.Horizon(s.Lateness)
	for i, in := range s.Inputs {
		if in.From != "" {
			through = max(through, state.Input(i).Watermark)
		}
	}
	return through
}

// Result is an upgrade that has yet to be stored.
type Result struct {
	Engine *spill.Engine
	Specs  journal.Specs

	// The rest is the upgrade's commit. Record is nil if the upgrade takes no version.
	Record *store.Commit
	Lines  []event.Line
	Chunks []store.Chunk
	Effect *engine.Commit
}

// AddTo puts the new rules, and the commit if there is one, in an update of the job's store.
func (r *Result) AddTo(u *store.Update) {
	u.PutRules(r.Specs.History())
	if r.Record != nil {
		u.Append(r.Record, r.Lines, func() []store.Chunk { return r.Chunks }, r.Effect)
	}
}

// finish builds the new engine, and works out what it changes.
func (u *attempt) finish(ctx context.Context) (*Result, error) {
	search := search{ctx: ctx, job: u.job, specs: u.specs, from: u.from}
	unsealed, err := search.latestOfTies(u.ties)
	if err != nil {
		return nil, err
	}
	moved, err := search.movedEvents()
	if err != nil {
		return nil, err
	}
	moved, err = u.withoutLate(ctx, moved, unsealed)
	if err != nil {
		return nil, err
	}
	return u.commit(ctx, unsealed, moved)
}

// newEngine returns an engine under the new rules that has the job's events, and then some more lines
// under the sequence numbers that seqOf gives. It does not have its state yet.
func (u *attempt) newEngine(ctx context.Context, lines []event.Line, seqOf func(line int) uint64) (*spill.Engine, error) {
	r := journal.NewRebuilder(ctx, u.job.View, u.specs, u.old.Area)
	err := r.LoadEvents(u.from, len(u.specs.ByRules)-1)
	for i := 0; i < len(lines) && err == nil; i++ {
		err = u.job.View(func(j *journal.Reader) error { return j.Recall(r.Engine.Engine, lines[i].ID, u.from.State.NextSeq) })
		if err == nil {
			err = r.Engine.Redo(&lines[i], seqOf(i))
		}
		if err == nil {
			err = r.Engine.Fit()
		}
	}
	if err != nil {
		r.Engine.Close()
		return nil, err
	}
	return r.Engine, nil
}

// withoutLate tries moved events as corrections under the new rules, and returns those that are accepted.
func (u *attempt) withoutLate(ctx context.Context, moved, unsealed []putAgain) ([]putAgain, error) {
	if len(moved) == 0 {
		return nil, nil
	}
	trial, err := u.newEngine(ctx, linesOf(unsealed), func(i int) uint64 { return unsealed[i].stored.Seq })
	if err != nil {
		return nil, err
	}
	defer trial.Close()
	if _, err := trial.Reach(u.from.State); err != nil {
		return nil, err
	}
	if err := trial.Drain(ctx, nil); err != nil {
		return nil, err
	}
	corrections := &engine.Command{Kind: engine.Upgrade, Lines: linesOf(moved), SkipInvalid: true, DryRun: true}
	tried, err := resolve.Apply(ctx, trial, corrections, u.job.View.Source)
	if err != nil {
		return nil, err
	}
	var accepted []putAgain
	for i, outcome := range tried.Outcomes {
		if outcome.Changed() {
			accepted = append(accepted, moved[i])
		}
	}
	return accepted, nil
}

// commit gives a new engine the events that are put again, and compares its rows with the old ones.
func (u *attempt) commit(ctx context.Context, unsealed, moved []putAgain) (*Result, error) {
	again := slices.Concat(unsealed, moved)
	lines := linesOf(again)
	record := newRecord(u.from.State, lines)
	record.State.SealedEvents -= uint64(len(unsealed))

	e, err := u.newEngine(ctx, lines, func(i int) uint64 { return record.FirstSeq() + uint64(i) })
	if err != nil {
		return nil, err
	}
	effect, rowsDiffer, err := resolve.TakeOver(ctx, e.Engine, u.old.Engine, record.State, u.job.View.Source)
	isSilent := !rowsDiffer && len(lines) == 0
	if err == nil && isSilent {
		_, err = e.Reach(u.from.State)
	}
	if err != nil {
		e.Close()
		return nil, err
	}
	result := &Result{Engine: e, Specs: u.specs, Effect: effect}
	if isSilent {
		return result, nil
	}

	// Nothing else has the new spec yet, so its history can still be completed.
	history := u.specs.History()
	history[len(history)-1].Corrected = true
	record.State = effect.State
	record.Changes = effect.Changes.Len()
	record.SealedSources = effect.SealedSources - int64(len(unsealed))
	result.Record = record
	result.Lines = lines
	result.Chunks = journal.PackAgain(lines, func(i int) uint64 { return again[i].version() })
	return result, nil
}

// newRecord returns the journal's record of an upgrade, apart from what the engine makes of it.
func newRecord(before engine.State, lines []event.Line) *store.Commit {
	c := &store.Commit{Kind: engine.Upgrade, To: instant.None, Now: time.Now().UnixMilli(), State: before}
	c.State.Version++
	c.State.NextSeq += uint64(len(lines))
	c.State.Inputs = slices.Clone(c.State.Inputs)
	for i := range lines {
		l := &lines[i]
		if l.Op != event.Put {
			c.Outcomes = append(c.Outcomes, engine.Retracted)
			continue
		}
		c.Outcomes = append(c.Outcomes, engine.Replaced)
		c.State.Highest = max(c.State.Highest, l.LastTime())
		c.State.Inputs[l.Input].Highest = max(c.State.Inputs[l.Input].Highest, l.Time)
	}
	return c
}
