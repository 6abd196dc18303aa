package job

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/engine/window"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
)

// An upgrade gives a job the server's edition and zone rules, in one transaction. It keeps
// three promises:
//
//  1. Final rows stay as stored. A calendar keeps its bounds up to the first window that is
//     not final, and an event that would move into or out of a final row stays where it is.
//  2. Every change has the right before-image, since it is the difference between the rows
//     of an engine under the old rules and those of one under the new.
//  3. The journal can still be replayed, since the job keeps its old rules. A stored line
//     never reads differently: an event that the new rules read otherwise is put again.
//
// If no row and no event changes, the upgrade takes no version.

// upgradePause is how long a job keeps its rules after an upgrade could not be made.
const upgradePause = time.Hour

// nextRules returns the rules that a job should take, if the server has later ones. It never
// goes back to older zone rules, which another node or an earlier start may have lacked.
func nextRules(current rules.Rules, server *Config) (next rules.Rules, due bool) {
	next = rules.FromStart(server.edition, current.Zone)
	offered, err := server.Zones.Find(current.Zone.Name)
	if err == nil && offered.Supersedes(current.Zone) {
		next.Zone = offered
	}
	return next, next.Edition != current.Edition || next.Zone.Version != current.Zone.Version
}

// upgrader holds what a job's writer knows of upgrades.
type upgrader struct {
	notBefore time.Time
	done      bool // the job has the server's rules, which do not change while it runs
}

// runIfDue upgrades a job under its lock, and returns how long until that may next be due.
func (u *upgrader) runIfDue(j *Job) time.Duration {
	defer j.survive(new(error))
	if u.done || j.checkNotReplaying() != nil { // a fork's versions are its source's until then
		return maxSleep
	}
	if wait := time.Until(u.notBefore); wait > 0 {
		return wait
	}
	j.catchUp()
	next, due := nextRules(j.Spec().Rules.Latest(), j.config)
	if !due || j.failure() != nil {
		u.done = !due
		return reloadPause
	}
	err := (&upgrade{job: j}).run(next)
	if err == nil {
		return reloadPause
	}
	if j.work.Err() != nil {
		j.spoiled.Store(errStopping) // it may have no engine, and there is no time to load one
		return maxSleep
	}
	j.log.Warn("the job keeps its earlier rules for now", "error", err)
	u.notBefore = time.Now().Add(failurePause)
	if errors.Is(err, engine.ErrFinalSession) { // which lasts until the watermark has moved on
		u.notBefore = time.Now().Add(upgradePause)
	}
	if j.engine == nil && j.failure() == nil {
		j.reload()
	}
	return time.Until(u.notBefore)
}

// upgrade is one attempt to give a job new rules.
type upgrade struct {
	job     *Job
	from    *store.Checkpoint // the job as it is
	rebuild rebuilder         // whose last era is the new one
}

// putAgain is a stored line, as the new rules read it.
type putAgain struct {
	event.Line
	stored store.Line
}

func (u *upgrade) run(next rules.Rules) error {
	j, old := u.job, u.job.Spec()
	u.from = checkpointOf(j.engine)
	state := &u.from.State
	next.After, next.FirstSeq, next.SealedThrough = state.Version, state.NextSeq, state.SealedThrough
	next.CalendarFrom = window.SpliceAt(old, next.Zone.Location, settledThrough(old, state))
	upgraded, err := old.Under(old.Rules.With(next))
	if err != nil {
		return err
	}
	u.rebuild = rebuilder{ctx: j.work, view: j.view, eras: append(slices.Clip(*j.eras.Load()), newEra(upgraded))}

	handover, err := j.engine.Handover(j.work)
	if err != nil {
		return err
	}
	var ties map[engine.Tie]bool
	if next.Edition != old.Rules.Latest().Edition {
		ties = j.engine.SealedTies()
	}
	j.engine = nil // so that there are never two
	unsealed, err := u.latestOfTies(ties)
	if err != nil {
		return err
	}
	moved, err := u.movedEvents(unsealed)
	if err != nil {
		return err
	}
	return u.commit(handover, unsealed, moved)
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

// reread reads a stored line under the new rules.
func (u *upgrade) reread(h *journal, reader *event.Reader, seq uint64) (putAgain, error) {
	stored, err := h.store.Line(seq)
	if err != nil {
		return putAgain{}, err
	}
	l := putAgain{reader.Reread(stored.Stored), stored}
	l.ID = l.Name(stored.Version)
	return l, nil
}

func sameReading(a, b *event.Line) bool {
	return a.Op == b.Op && a.Time == b.Time && bytes.Equal(a.ID, b.ID) && bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Operands, b.Operands)
}

// latestOfTies returns the sealed events that the new order makes the latest of their ties.
// Nothing indexes sealed right events by key, so it reads the whole journal.
func (u *upgrade) latestOfTies(ties map[engine.Tie]bool) ([]putAgain, error) {
	if len(ties) == 0 {
		return nil, nil
	}
	era := u.rebuild.eras.latest()
	reader, right := era.schema.NewReader(), uint8(era.spec.Join.Right)
	tied := map[string]putAgain{} // by ID
	err := u.eachChange(func(h *journal, seq uint64) error {
		l, err := h.Line(seq)
		if err != nil || l.Input != right {
			return err
		}
		delete(tied, string(l.ID))
		if l.Op != event.Put || !ties[engine.Tie{Key: row.Key(l.Key), Time: l.Time}] {
			return nil
		}
		again, err := u.reread(h, reader, seq)
		if err == nil && again.Op == event.Put && again.Time == l.Time && bytes.Equal(again.ID, l.ID) && bytes.Equal(again.Key, l.Key) {
			tied[string(l.ID)] = again
		}
		return err
	})
	order, latest := event.OrderOf(era.spec), map[engine.Tie]putAgain{}
	for _, l := range tied {
		tie := engine.Tie{Key: row.Key(l.Key), Time: l.Time}
		if rival, found := latest[tie]; !found || order.Compare(l.Position(), rival.Position()) > 0 {
			latest[tie] = l
		}
	}
	maps.DeleteFunc(latest, func(_ engine.Tie, l putAgain) bool { return u.from.Active.Has(l.stored.Seq) })
	return slices.SortedFunc(maps.Values(latest), func(a, b putAgain) int { return cmp.Compare(a.stored.Seq, b.stored.Seq) }), err
}

// eachChange visits, in order, every line on disk that changed what is known of its ID.
func (u *upgrade) eachChange(visit func(h *journal, seq uint64) error) error {
	base := u.job.head.Load().store.Base()
	if err := u.eachLine(base.Active.From(0), visit); err != nil {
		return err
	}
	for version := base.State.Version; version < u.from.State.Version; {
		var seqs []uint64
		err := u.job.view(func(h *journal) error {
			first := version
			return h.store.Commits(version+1, func(c *store.Commit) (bool, error) {
				for i, outcome := range c.Outcomes {
					if outcome.Changed() {
						seqs = append(seqs, c.FirstSeq()+uint64(i))
					}
				}
				version = c.State.Version
				return store.Distance(version-first, uint64(len(seqs))) < linesPerView, nil
			})
		})
		if err != nil {
			return err
		}
		if err := u.eachLine(slices.Values(seqs), visit); err != nil {
			return err
		}
	}
	return nil
}

func (u *upgrade) eachLine(seqs iter.Seq[uint64], visit func(h *journal, seq uint64) error) error {
	for group := range inGroups(seqs, linesPerView) {
		err := u.job.view(func(h *journal) error {
			for _, seq := range group {
				if err := cmp.Or(visit(h, seq), u.job.work.Err()); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// movedEvents returns the active events that new zone rules read differently, such as those
// with a local time, and that can take the new reading without a change to a final row.
func (u *upgrade) movedEvents(unsealed []putAgain) (moved []putAgain, err error) {
	history := u.rebuild.eras.history()
	if history.Latest().Zone.Version == history[len(history)-2].Zone.Version {
		return nil, nil
	}
	reader := u.rebuild.eras.latest().schema.NewReader()
	err = u.eachLine(u.from.Active.From(0), func(h *journal, seq uint64) error {
		l, err := h.Line(seq)
		if err != nil {
			return err
		}
		again, err := u.reread(h, reader, seq)
		if again.Op == event.Filtered {
			again.Line = reader.RetractionOf(&l.Line)
		}
		if err == nil && again.Op != event.Invalid && bytes.Equal(again.ID, l.ID) && !sameReading(&again.Line, &l.Line) {
			moved = append(moved, again)
		}
		return err
	})
	if err != nil || len(moved) == 0 {
		return nil, err
	}
	return u.withoutLate(moved, unsealed)
}

// withoutLate judges moved events as corrections under the new rules, and returns those that pass.
func (u *upgrade) withoutLate(moved, unsealed []putAgain) (accepted []putAgain, err error) {
	if err := u.rebuild.load(u.from, len(u.rebuild.eras)-1, ignoreLine); err != nil {
		return nil, err
	}
	trial := u.rebuild.engine
	for i := range unsealed {
		trial.Redo(&unsealed[i].Line, unsealed[i].stored.Seq)
	}
	trial.Reach(u.from.State)
	err = u.job.view(func(h *journal) error {
		judged, err := trial.Apply(u.job.work, &engine.Command{Kind: engine.Upgrade, Lines: linesOf(moved), SkipInvalid: true, DryRun: true}, h)
		for i := 0; err == nil && i < len(moved); i++ {
			if judged.Outcomes[i].Changed() {
				accepted = append(accepted, moved[i])
			}
		}
		return err
	})
	return accepted, err
}

func linesOf(list []putAgain) []event.Line {
	lines := make([]event.Line, len(list))
	for i := range list {
		lines[i] = list[i].Line
	}
	return lines
}

// commit builds the new engine, stores what it changes with the new rules, and puts it in service.
func (u *upgrade) commit(handover *engine.Handover, unsealed, moved []putAgain) error {
	j, again := u.job, slices.Concat(unsealed, moved)
	lines := linesOf(again)
	record := u.record(lines)
	record.State.SealedEvents -= uint64(len(unsealed))
	if err := u.rebuild.load(u.from, len(u.rebuild.eras)-1, ignoreLine); err != nil {
		return err
	}
	e := u.rebuild.engine
	for i := range lines {
		e.Redo(&lines[i], record.FirstSeq()+uint64(i))
	}
	var effect *engine.Commit
	var differs bool
	err := j.view(func(h *journal) (err error) {
		effect, differs, err = e.TakeOver(j.work, handover, record.State, h)
		return err
	})
	if err != nil {
		return err
	}
	record.State, record.Changes = effect.State, len(effect.Changes)
	record.SealedSources = effect.SealedSources - int64(len(unsealed))

	// Nothing else has the new spec yet, so its history can still be completed.
	upgraded := u.rebuild.eras.latest().spec
	corrects := differs || len(lines) > 0
	upgraded.Rules[len(upgraded.Rules)-1].Corrected = corrects
	err = j.update(func(tx *store.Update) error {
		tx.PutRules(upgraded.Rules)
		if !corrects {
			return nil
		}
		chunks := packAgain(lines, func(i int) uint64 { return again[i].version() })
		tx.Append(record, lines, func() []store.Chunk { return chunks }, effect)
		return nil
	})
	if err != nil {
		return fmt.Errorf("storing the new rules: %w", err)
	}
	if !corrects {
		e.Reach(u.from.State)
	}
	u.putInService(e)
	j.log.Info("job upgraded", "version", e.Status().Version, "zone_rules", upgraded.Rules.Latest().Zone.Version,
		"changes", len(effect.Changes), "events_put_again", len(lines))
	return nil
}

// version returns the version that a line is stored under: that which its ID is made of if
// the ID was assigned, or else 0 for that of its new commit.
func (l *putAgain) version() uint64 {
	if l.Op == event.Put && l.LooksAssigned() {
		return l.stored.Version
	}
	return 0
}

// record returns the journal's record of the upgrade, apart from what the engine makes of it.
func (u *upgrade) record(lines []event.Line) *store.Commit {
	c := &store.Commit{Kind: engine.Upgrade, To: instant.None, Now: time.Now().UnixMilli(), State: u.from.State}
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
		c.State.Highest = max(c.State.Highest, l.Time)
		c.State.Inputs[l.Input].Highest = max(c.State.Inputs[l.Input].Highest, l.Time)
	}
	return c
}

func (u *upgrade) putInService(e *engine.Engine) {
	j := u.job
	j.eras.Store(&u.rebuild.eras)
	j.spec.Store(u.rebuild.eras.latest().spec)
	j.engine = e
	j.account()
	j.publish(&head{Status: e.Status(), store: j.head.Load().store})
	_ = j.finish(j.checkpoint(false)) // it only spares the next start a second engine, and a failure is logged
}
