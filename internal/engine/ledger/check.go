package ledger

import (
	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/spec"
)

// checker decides what would become of the lines of one command. It changes no event.
// docs/semantics.md states the rules that it follows.
type checker struct {
	ledger *Ledger
	job    *core.Job
	cmd    *core.Command
	lookup *facts.Lookup
	// next is the state that the command leads to. The checker notes the accepted lines in it.
	next *core.State
	// ranked is whether lines are ordered by their revisions, and not only by their arrival.
	ranked bool
	// lateBefore is Checks.LateBefore, which does not move during a command.
	lateBefore int64
	// places has the last place of each kind among the captured changes that were accepted so far.
	places map[facts.LastPlace]event.Place
	// key is the memory of the key in the last result of headerOf.
	key []byte
}

func (l *Ledger) newChecker(cmd *core.Command, next *core.State, lookup *facts.Lookup) checker {
	return checker{
		ledger: l, job: l.job, cmd: cmd, lookup: lookup, next: next,
		ranked:     l.job.Spec.Revised() && cmd.Kind != core.Upgrade && !cmd.Amends,
		lateBefore: l.next.LateBefore(),
	}
}

// verdict is what would become of a line.
type verdict struct {
	outcome core.Outcome
	// unseals is whether the line replaces or retracts a sealed event, as only an asof join allows.
	unseals bool
}

// line returns the verdict on the line at index i, whose ID names the active event old, or none.
// With an error, the outcome is core.Refused.
func (c *checker) line(i int, id active.ID, old active.Ref) (v verdict, err error) {
	line := &c.cmd.Lines[i]
	if old != 0 {
		v.outcome, err = c.againstActive(i, c.ledger.events.Get(old))
	} else {
		v, err = c.againstInactive(i, id)
	}
	if err == nil && v.outcome.Changed() && line.Op == event.Put {
		err = c.checkPut(i, id.Text)
	}
	switch {
	case err == nil:
		return v, nil
	case old != 0 && c.isResendFromBeforeUpgrade(i, c.ledger.events.Get(old)):
		return verdict{outcome: core.Unchanged}, nil
	case old != 0 && c.mayBeResendOfSealed(i, c.ledger.events.Get(old)):
		return verdict{outcome: core.Refused}, core.ErrBacklog
	}
	return verdict{outcome: core.Refused}, err
}

// mayBeResendOfSealed reports whether a line that failed a check would be unchanged if the event that
// it names were sealed, as one in the backlog is. A sealed event is compared only by its text.
func (c *checker) mayBeResendOfSealed(i int, ev active.Event) bool {
	if c.cmd.Lines[i].Op != event.Put || c.job.IsStaged(ev.Seq()) {
		return false
	}
	return c.ledger.next.Backlog() > 0 && c.lookup.SameText(ev.Seq(), i)
}

// coldEvent returns the put of the cold event that a line's ID names, or nil. The ID names no hot event.
func (c *checker) coldEvent(i int, id active.ID) *facts.Record {
	l := c.ledger
	if !l.access.InUse || c.cmd.Lines[i].ID == nil {
		return nil
	}
	if _, justRetracted := l.retracted.find(id); justRetracted {
		return nil
	}
	if last := c.lookup.Latest(i); last != nil && last.IsPut && l.seqs.Has(last.Seq) {
		return last
	}
	return nil
}

// isResendFromBeforeUpgrade reports whether a line that failed a check only resends an active
// event. An event that an upgrade could not move keeps its old reading, so a resend of it reads
// differently, and is told from a change only by its text.
func (c *checker) isResendFromBeforeUpgrade(i int, ev active.Event) bool {
	if c.cmd.Lines[i].Op != event.Put || c.cmd.Kind == core.Upgrade {
		return false
	}
	return ev.Seq() < c.job.Spec.Rules.Latest().FirstSeq && c.lookup.SameText(ev.Seq(), i)
}

// againstActive checks a line against the active event that has its ID.
func (c *checker) againstActive(i int, ev active.Event) (core.Outcome, error) {
	line := &c.cmd.Lines[i]
	if c.ranked && c.isStale(i, event.RankOf(ev.Operands()), true) || c.ignoresRepeat(line) {
		return core.Unchanged, nil
	}
	if line.Op == event.Put && c.ledger.equals(ev, c.cmd.Lines, i, c.lookup) {
		return core.Unchanged, nil
	}
	if ev.Time() >= c.lateBefore {
		return removalBy(line), nil
	}
	return removalBy(line), c.ledger.next.CheckRemoval(c.headerOf(ev, line.Input), c.lookup)
}

// ignoresRepeat reports whether a line leaves the event that has its ID as it is, whatever the line says.
func (c *checker) ignoresRepeat(line *event.Line) bool {
	isBatch := c.cmd.Kind == core.Batch || c.cmd.Kind == core.Follow
	return c.job.Spec.Inputs[line.Input].IgnoresRepeats && isBatch && line.Op != event.Retract
}

// removalBy returns the outcome of a line that removes the event which has its ID.
func removalBy(line *event.Line) core.Outcome {
	if line.Op == event.Put {
		return core.Replaced
	}
	return core.Retracted
}

// headerOf returns the header of an active event of an input. It is valid until the next call.
func (c *checker) headerOf(ev active.Event, input uint8) core.Header {
	c.key = append(c.key[:0], c.ledger.next.KeyOf(ev)...)
	return core.Header{Position: ev.Position(), Key: c.key, Operands: ev.Operands(), Input: input}
}

// againstInactive checks a line whose ID names no active event against the last change to
// that ID, which may have put an event that is now sealed, or may be a retraction.
func (c *checker) againstInactive(i int, id active.ID) (verdict, error) {
	line := &c.cmd.Lines[i]
	if line.ID == nil {
		return verdict{outcome: core.Inserted}, nil
	}
	stale := false
	if at, justRetracted := c.ledger.retracted.find(id); justRetracted {
		stale = c.ranked && c.isStale(i, c.rankOfRetraction(at), false)
	} else if last := c.lookup.Latest(i); last != nil && c.ledger.Retains(last, c.lookup) {
		if last.IsPut {
			return c.againstSealed(i, last)
		}
		stale = c.ranked && c.isStale(i, last.Rank, false)
	}
	outcome, err := c.withoutEvent(line, stale)
	return verdict{outcome: outcome}, err
}

// rankOfRetraction returns the rank that the retraction at an index of the command left behind.
// One that has no revision leaves that of the event that it removed.
func (c *checker) rankOfRetraction(at int) event.Rank {
	if operands := c.cmd.Lines[at].Operands; operands != nil {
		return event.RankOf(operands)
	}
	if removed := c.ledger.edits[at].Removed; removed != 0 {
		return event.RankOf(c.ledger.events.Get(removed).Operands())
	}
	if sealed := c.lookup.Latest(at); sealed != nil {
		return sealed.Rank
	}
	return event.Rank{}
}

// withoutEvent returns the outcome of a line whose ID no event has. The line is stale if
// it loses to the revision that a retraction left behind.
func (c *checker) withoutEvent(line *event.Line, stale bool) (core.Outcome, error) {
	hasRevision := line.Operands != nil
	switch {
	case line.Op == event.Filtered && hasRevision && !stale:
		return core.Noted, nil
	case line.Op == event.Filtered:
		return core.Filtered, nil
	case stale:
		return core.Unchanged, nil
	case line.Op == event.Retract && hasRevision:
		return core.Retracted, nil
	case line.Op == event.Retract && c.cmd.Kind == core.Follow: // The row was filtered or invalid when it came.
		return core.Filtered, nil
	case line.Op == event.Retract:
		return core.Refused, core.LineError{Fault: fault.New(fault.UnknownEvent,
			"there is no event %s to retract: it was never accepted, or is already retracted", fault.Quote(line.ID))}
	case line.LooksAssigned() && c.cmd.Kind != core.Carry:
		return core.Refused, core.LineError{Fault: fault.InField(fault.InvalidEvent, c.job.Spec.Inputs[line.Input].ID[0],
			"%s has the form of the IDs that the server assigns, and no event has it: choose another", fault.Quote(line.ID))}
	}
	return core.Inserted, nil
}

// againstSealed checks a line against the sealed event that has its ID.
func (c *checker) againstSealed(i int, sealed *facts.Record) (verdict, error) {
	if c.ranked && c.isStale(i, sealed.Rank, true) || sealed.SameText || c.ignoresRepeat(&c.cmd.Lines[i]) {
		return verdict{outcome: core.Unchanged}, nil
	}
	return verdict{outcome: removalBy(&c.cmd.Lines[i]), unseals: true}, c.ledger.next.CheckSealed(sealed.Header, c.lookup)
}

// isStale reports whether a line loses to the stored change of its ID, which is an event
// if alive is set and otherwise a retraction. It is only for a ranked checker.
func (c *checker) isStale(i int, stored event.Rank, alive bool) bool {
	line := &c.cmd.Lines[i]
	rank := event.RankOf(line.Operands)
	if line.IsCaptured() {
		return c.isStaleCapture(i, rank, stored, alive)
	}
	return rank.Loses(line.Op == event.Retract, stored, alive)
}

// checkPut refuses a put, which has that ID, for where its event would land.
func (c *checker) checkPut(i int, id []byte) error {
	put := &c.cmd.Lines[i]
	if guard := c.exceededGuard(put); guard != nil {
		return core.LineError{Fault: fault.New(fault.Future,
			"event %s is at %s, more than %s ahead of %s, %s: correct its time, or raise %s",
			fault.Quote(id), instant.Format(put.Time), instant.FormatDuration(guard.limit),
			guard.baseName, instant.Format(guard.base), c.job.Spec.Inputs[put.Input].Path(guard.setting))}
	}
	for _, time := range [...]int64{put.Time, put.LastTime()} {
		if !c.ledger.writable.Holds(time) && c.ledger.next.HasWindows(put.Input) {
			return c.outsideYears(put, time)
		}
	}
	if put.Time >= c.lateBefore {
		return nil
	}
	return c.ledger.next.CheckPut(i, core.HeaderOf(put, id), c.lookup)
}

// guard is a setting of an input that limits how far ahead of some base an event's time may be.
type guard struct {
	setting, baseName string
	base, limit       int64
}

// exceededGuard returns the guard against future times that a line fails, or nil.
func (c *checker) exceededGuard(line *event.Line) *guard {
	limits := c.job.Spec.Inputs[line.Input].Watermark
	if limits == nil || c.cmd.Kind == core.Carry || c.cmd.Kind == core.Upgrade {
		return nil
	}
	if line.Time > c.cmd.Now+limits.MaxFuture {
		return &guard{setting: "watermark.max_future", baseName: "the server's clock", base: c.cmd.Now, limit: limits.MaxFuture}
	}
	highest := c.next.Inputs[line.Input].Highest
	if c.cmd.Kind == core.Transaction { // The order of a transaction's lines means nothing.
		highest = c.job.State.Input(int(line.Input)).Highest
	}
	if limits.MaxJump != spec.Off && highest != instant.None && line.Time > highest+limits.MaxJump {
		return &guard{setting: "watermark.max_jump", baseName: "the highest time so far", base: highest, limit: limits.MaxJump}
	}
	return nil
}

// outsideYears returns the error for a put that has a time in a window whose bounds cannot be written.
func (c *checker) outsideYears(put *event.Line, time int64) error {
	bound := "end after the year 9999"
	if time < c.ledger.writable.Start {
		bound = "start before the year 0001"
	}
	input := &c.job.Spec.Inputs[put.Input]
	return core.LineError{Fault: fault.InField(fault.InvalidEvent, input.Time,
		"%s is in a window that would %s, where no time can be written: correct it, or leave such events out with %s",
		instant.Format(time), bound, input.Path("where"))}
}

// noteAccepted updates the inputs' progress for a line that was staged.
func (c *checker) noteAccepted(line *event.Line) {
	if line.IsCaptured() {
		c.noteCapture(line)
	}
	if line.Op == event.Put {
		c.noteTime(line)
	}
}

// noteFiltered updates the inputs' progress for a line that its input's where leaves out.
// Such a line moves the watermark too, if it has a time that passes the guards.
func (c *checker) noteFiltered(line *event.Line) {
	if line.Time != instant.None && c.exceededGuard(line) == nil {
		c.noteTime(line)
	}
}

// noteTime raises the highest times of the job and of a line's input to that of the line.
func (c *checker) noteTime(line *event.Line) {
	input := &c.next.Inputs[line.Input]
	input.Highest = max(input.Highest, line.Time)
	c.next.Highest = max(c.next.Highest, line.LastTime())
}
