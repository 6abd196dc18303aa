package ledger

import (
	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/engine/prefetch"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/instant"
)

// foresight is a pass over the lines of a command that only looks up facts.
type foresight struct {
	check checker
	// asksBefore is Checks.AsksBefore.
	asksBefore int64
}

// Foresee looks up the facts that Stage would need for each line if it were the command's first.
// It is for use within a Read, and also thaws what those lines need. Some answers lead to further
// questions, so call it until it misses none.
//
// Earlier lines seldom change what a line needs. With an exhaustive lookup, Foresee allows for
// that too: an event that a line replaces is either from before the command or put by another
// line, and Foresee then asks about all of those.
func (l *Ledger) Foresee(cmd *core.Command, lookup *facts.Lookup) {
	f := foresight{check: l.newChecker(cmd, nil, lookup), asksBefore: l.next.AsksBefore()}
	if f.asksBefore == instant.None && !l.access.InUse && lookup.AllNew() {
		return
	}
	for first := 0; first < len(cmd.Lines); first += prefetch.Group {
		f.group(first, min(first+prefetch.Group, len(cmd.Lines)))
	}
}

// group foresees the lines from one index until before another.
func (f *foresight) group(first, end int) {
	lines, lookup, events := f.check.cmd.Lines, f.check.lookup, f.check.ledger.events
	// Only the IDs that the journal may have are searched for, so a new event costs next to nothing.
	var ids [prefetch.Group]active.ID
	for i := first; i < end; i++ {
		if lookup.MayBeKnown(i) && lines[i].ID != nil && lines[i].Op != event.Invalid {
			ids[i-first] = active.IDOf(lines[i].ID)
			events.PrefetchID(ids[i-first].Hash)
		}
	}
	for i := 0; prefetch.Enabled && i < end-first; i++ {
		if ids[i].Text == nil {
			continue
		}
		if old := events.Guess(ids[i].Hash); old != 0 {
			events.Prefetch(old)
		}
	}
	l := f.check.ledger
	// After a miss there will be another pass, which has to look at every key anyway.
	thaws := l.access.InUse && lookup.Misses() == 0
	if prefetch.Enabled && thaws {
		l.next.Prefetch(lines[first:end], nil)
	}
	for i := first; i < end; i++ {
		if id := ids[i-first]; id.Text != nil && !f.knownID(i, id) && !lookup.Exhaustive {
			continue
		}
		line := &lines[i]
		if line.Op != event.Put {
			continue
		}
		if line.Time < f.asksBefore {
			l.next.Foresee(core.HeaderOf(line, line.ID), lookup)
		}
		if thaws && l.writable.Holds(line.Time) {
			l.ready(line, line.Name(l.job.NextVersion()), 0)
		}
	}
}

// knownID foresees the checks of a line against the last change to its ID. It reports whether
// the line is likely to pass them and change something, so that its own event will be checked.
func (f *foresight) knownID(i int, id active.ID) (changes bool) {
	c := &f.check
	if c.lookup.Exhaustive && c.ranked && c.cmd.Lines[i].IsCaptured() {
		for _, kind := range placeKinds {
			c.lastPlace(i, kind)
		}
	}
	if old := c.ledger.events.Find(id); old != 0 {
		return f.activeID(i, c.ledger.events.Get(old))
	}
	put := c.coldEvent(i, id)
	if put == nil {
		return f.inactiveID(i)
	}
	if put.SameReading && !c.lookup.Exhaustive {
		return false
	}
	old, err := c.ledger.thaw(put)
	c.ledger.access.Fail(err)
	return old != 0 && f.activeID(i, c.ledger.events.Get(old))
}

// activeID is knownID for a line whose ID names an active event.
func (f *foresight) activeID(i int, ev active.Event) (changes bool) {
	c := &f.check
	line, exhaustive := &c.cmd.Lines[i], c.lookup.Exhaustive
	resembles := line.Op == event.Put && c.ledger.resembles(ev, line)
	mayAsk := resembles || line.IsCaptured() || min(ev.Time(), line.Time) < f.asksBefore
	if !exhaustive && mayAsk && c.ranked && c.isStale(i, event.RankOf(ev.Operands()), true) {
		return false
	}
	if resembles && c.lookup.SameText(ev.Seq(), i) && !exhaustive {
		return false
	}
	if exhaustive {
		c.isResendFromBeforeUpgrade(i, ev)
	}
	if ev.Time() < f.asksBefore {
		c.ledger.next.Foresee(c.headerOf(ev, line.Input), c.lookup)
	}
	if c.ledger.access.InUse {
		c.ledger.next.ReadyToRemove(ev)
	}
	return true
}

// inactiveID is knownID for a line whose ID names no active event.
func (f *foresight) inactiveID(i int) (changes bool) {
	c := &f.check
	misses, exhaustive := c.lookup.Misses(), c.lookup.Exhaustive
	last := c.lookup.Latest(i)
	counts := last != nil && c.ledger.Retains(last, c.lookup)
	if last == nil || !exhaustive && (!counts || c.lookup.Misses() > misses) {
		return c.lookup.Misses() == misses
	}
	if !exhaustive && (c.ranked && c.isStale(i, last.Rank, last.IsPut) || last.SameText) {
		return false
	}
	if last.IsPut && last.Time < f.asksBefore {
		c.ledger.next.Foresee(last.Header, c.lookup)
	}
	return true
}

// ForeseeTimes notes in the next state the highest times that a command's lines would bring
// if only the guards against future times refused any. It changes nothing else.
//
// A guess that is too high could have much history read in vain, while one that is too low costs
// only a second run. So a line whose ID is known is left out, since it may be stale or late.
func (l *Ledger) ForeseeTimes(cmd *core.Command, next *core.State, lookup *facts.Lookup) {
	c := l.newChecker(cmd, next, nil)
	for i := range cmd.Lines {
		switch line := &cmd.Lines[i]; {
		case line.Time <= next.Inputs[line.Input].Highest:
		case line.IsCaptured() && !c.job.Spec.Inputs[line.Input].TakesTable(line.Table()):
		case l.isKnown(line, i, lookup):
		case line.Op == event.Filtered:
			c.noteFiltered(line)
		case line.Op == event.Put && c.exceededGuard(line) == nil:
			c.noteTime(line)
		}
	}
}

// isKnown reports whether the journal has a change to the ID of the line at an index.
func (l *Ledger) isKnown(line *event.Line, i int, lookup *facts.Lookup) bool {
	if line.ID == nil || !lookup.MayBeKnown(i) {
		return false
	}
	return l.events.Find(active.IDOf(line.ID)) != 0 || lookup.Latest(i) != nil
}
