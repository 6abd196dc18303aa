package engine

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// MaxChangedRows is how many rows the lines of one command may change.
const MaxChangedRows = 5_000_000

// judge decides on the lines of one command, and stages those that it accepts.
type judge struct {
	*Engine
	cmd       *Command
	commit    *Commit
	past      History
	revised   bool // some input has revisions
	unsealing bool // the current line changes a sealed event, as only an asof join allows
	witnesses *witnesses

	landings       map[*event.Line]error // see judgeOldPuts
	births, logged lastPlaces            // of captured changes: creates and deletes, and those that have a position
	known          []bool                // for each line: may the History have its ID?
	hints          [warmRun]hint         // of the current run of lines
}

// refusal is the judge's verdict on a line, as against a failure of the History.
type refusal struct{ err *fault.Error }

func (r refusal) Error() string { return r.err.Error() }

func (j *judge) run() error {
	lines, c := j.cmd.Lines, j.commit
	c.Outcomes = make([]Outcome, len(lines))
	j.edits = slices.Grow(j.edits, len(lines))[:len(lines)]
	j.known = j.past.MayKnow(lines)
	j.births.isOfKind, j.logged.isOfKind = event.Place.Bounds, isInLog
	if j.join != nil {
		j.join.begin(j.cmd.MaxBytes)
	} else if j.cmd.Kind == Transaction {
		j.judgeOldPuts()
	}
	for i := range lines {
		if i%warmRun == 0 {
			j.warmLines(lines[i:], &j.hints)
		}
		var err error
		c.Outcomes[i], err = j.line(i)
		if err != nil {
			err = j.refuse(i, err)
		} else {
			err = j.checkSize()
		}
		err = cmp.Or(err, j.cancelled())
		if err != nil {
			return err
		}
	}
	if j.join != nil {
		if err := j.checkDeferred(); err != nil {
			return err
		}
	}
	if j.cmd.Kind == Transaction && j.join != nil {
		if i, err := j.checkPairs(0); err != nil {
			return j.refuse(i, err)
		}
	} else if j.cmd.Kind == Transaction {
		for i, d := range j.edits {
			if err := j.checkAfter(d); err != nil {
				return j.refuse(i, err)
			}
		}
	}
	return nil
}

// checkSize fails a command that has changed more rows or pairs than it may.
func (j *judge) checkSize() error {
	switch changed := max(len(j.touched), j.pairsChanged()); {
	case j.join != nil && j.join.overflowed:
		return ErrMemory
	case j.cmd.Kind == Upgrade: // which changes no more rows than are in memory
	case changed > MaxChangedRows:
		return fault.New(fault.TooLarge, "the request changes more than the limit of 5,000,000 rows or pairs: send it in parts")
	case j.cmd.MaxRows > 0 && changed > j.cmd.MaxRows:
		return fault.New(fault.TooLarge, "the request changes more than the %d rows or pairs that there is memory for: "+
			"send it in parts, or raise --max-memory", j.cmd.MaxRows)
	}
	return nil
}

// judgeOldPuts judges where the puts from before the expiry time land, before anything
// is staged. Such a put must be inside a live session, and a transaction's other
// changes, which come in no order, must not decide that.
func (j *judge) judgeOldPuts() {
	for i := range j.cmd.Lines {
		if l := &j.cmd.Lines[i]; l.Op == event.Put && l.Time < j.state.ExpiredThrough {
			if j.landings == nil {
				j.landings = map[*event.Line]error{}
			}
			j.landings[l] = j.checkFinal(l.Name(j.commit.State.Version), l.Key, l.Time, "would be in")
		}
	}
}

// refuse lists a refused line, or returns the error that fails the whole command.
func (j *judge) refuse(i int, err error) error {
	r, refused := errors.AsType[refusal](err)
	if !refused {
		return err
	}
	l := &j.cmd.Lines[i]
	r.err.Line, r.err.ID = int(l.Number), string(l.Name(j.commit.State.Version))
	if j.cmd.Kind == Transaction || r.err.Code == fault.InvalidEvent && !j.cmd.SkipInvalid {
		return r.err
	}
	j.commit.Refusals = append(j.commit.Refusals, Refusal{Index: i, Err: r.err})
	return nil
}

func (j *judge) line(i int) (Outcome, error) {
	l := &j.cmd.Lines[i]
	if l.Op == event.Invalid {
		return Refused, refusal{l.Err}
	}
	if l.IsCaptured() && j.cmd.Kind != Upgrade {
		leftOut, err := j.checkTable(l)
		if err != nil {
			return Refused, err
		}
		if leftOut {
			return Filtered, nil
		}
	}
	if l.Op == event.Filtered && l.Time != instant.None && j.checkFuture(l, nil) == nil {
		j.reach(l)
	}
	hint := j.hints[i%warmRun]
	id := active.ID{Text: l.ID, Hash: hint.idHash}
	if l.ID == nil && l.Op != event.Put {
		return Filtered, nil
	}
	if l.ID == nil {
		id = active.IDOf(l.Name(j.commit.State.Version))
	}
	old := j.events.Find(id)
	j.unsealing = false
	outcome, err := j.checkOld(l, id, old, j.known[i])
	if err == nil && outcome.Changed() && l.Op == event.Put {
		err = j.checkNew(l, id.Text)
	}
	if err != nil {
		return j.unlessResent(l, old, err)
	}
	if !outcome.Changed() {
		return outcome, nil
	}
	if outcome == Inserted && j.cmd.MaxBytes > 0 && j.Bytes() > j.cmd.MaxBytes {
		return Refused, ErrMemory
	}
	if j.join != nil {
		if err := j.prepareJoin(i, old); err != nil {
			return Refused, err
		}
	}
	logged := j.pairsChanged()
	d := j.perform(l, id, j.state.NextSeq+uint64(i), old, hint.key)
	if j.join != nil {
		err = j.checkLinePairs(i, logged, d)
	} else if j.cmd.Kind != Transaction {
		err = j.checkAfter(d)
		if err != nil {
			j.undo(d)
		}
	}
	if err != nil {
		return Refused, err
	}
	if j.unsealing {
		j.commit.SealedSources--
	}
	j.record(i, id, d)
	if l.IsCaptured() {
		j.noteCapture(l)
	}
	if l.Op == event.Put {
		j.reach(l)
	}
	return outcome, nil
}

// unlessResent returns the outcome of a line that failed a check. An event that an upgrade
// could not move keeps its old reading, so a resend of it reads differently, and is
// told from a change only by its text.
func (j *judge) unlessResent(l *event.Line, old active.Ref, refused error) (Outcome, error) {
	if old == 0 || l.Op != event.Put || j.cmd.Kind == Upgrade || j.events.Get(old).Seq() >= j.spec.Rules.Latest().FirstSeq {
		return Refused, refused
	}
	stored, err := j.past.Line(j.events.Get(old).Seq())
	if err != nil {
		return Refused, err
	}
	if event.Equal(stored.Raw, l.Raw) {
		return Unchanged, nil
	}
	return Refused, refused
}

// reach notes the time of a line.
func (j *judge) reach(l *event.Line) {
	next := &j.commit.State
	next.Highest, next.Inputs[l.Input].Highest = max(next.Highest, l.Time), max(next.Inputs[l.Input].Highest, l.Time)
}

// stale reports whether a line's rank loses to that of an event or, if it is not alive,
// of a retraction.
func (j *judge) stale(l *event.Line, stored []byte, alive bool) (bool, error) {
	if !j.revised || j.cmd.Kind == Upgrade {
		return false, nil
	}
	mine, theirs := event.RankOf(l.Operands), event.RankOf(stored)
	if l.IsCaptured() {
		return j.staleCapture(l, mine, theirs, alive)
	}
	return mine.Loses(l.Op == event.Retract, theirs, alive), nil
}

// checkOld judges a line against the event that has its ID, and returns what would
// become of the line.
func (j *judge) checkOld(l *event.Line, id active.ID, old active.Ref, known bool) (Outcome, error) {
	if old == 0 {
		return j.checkInactive(l, id, known)
	}
	ev, outcome := j.events.Get(old), Retracted
	stale, err := j.stale(l, ev.Operands(), true)
	if stale || err != nil {
		return Unchanged, err
	}
	if l.Op == event.Put {
		if same, err := j.same(j.cmd, j.past, ev, l); same || err != nil {
			return Unchanged, err
		}
		outcome = Replaced
	}
	if j.join != nil {
		return outcome, j.checkReach(l.Input, j.keyName(ev), ev.Position())
	}
	if ev.Time() >= j.horizon() {
		return outcome, nil
	}
	return outcome, j.checkFinal(ev.ID(), []byte(j.keyOf(ev).name), ev.Time(), "is in")
}

// latest returns the last word on an ID that names no active event, or nil: a sealed
// event or a retraction.
func (j *judge) latest(id active.ID, known bool) (*event.Line, error) {
	if i, justRetracted := j.retracted.find(id); justRetracted {
		l := j.cmd.Lines[i]
		if l.Operands == nil && j.edits[i].removed != 0 {
			l.Operands = j.events.Get(j.edits[i].removed).Operands()
		} else if l.Operands == nil && j.revised { // it took back a sealed event
			sealed, err := j.past.Latest(id.Text)
			if sealed == nil || err != nil {
				return &l, err
			}
			l.Operands = sealed.Operands
		}
		return &l, nil
	}
	if !known {
		return nil, nil
	}
	l, err := j.past.Latest(id.Text)
	if l == nil || err != nil {
		return nil, err
	}
	if kept, err := j.Retains(l, j.past); !kept {
		return nil, err
	}
	return &l.Line, nil
}

// checkInactive is checkOld for a line whose ID names no active event.
func (j *judge) checkInactive(l *event.Line, id active.ID, known bool) (Outcome, error) {
	if l.ID == nil {
		return Inserted, nil
	}
	last, err := j.latest(id, known)
	if err != nil {
		return Refused, err
	}
	if last != nil && last.Op == event.Put {
		return j.checkSealed(l, last)
	}
	stale, revised := false, l.Operands != nil
	if last != nil {
		stale, err = j.stale(l, last.Operands, false)
	}
	switch {
	case err != nil:
		return Refused, err
	case l.Op == event.Filtered && revised && !stale:
		return Noted, nil
	case l.Op == event.Filtered:
		return Filtered, nil
	case stale:
		return Unchanged, nil
	case l.Op == event.Retract && revised:
		return Retracted, nil
	case l.Op == event.Retract && j.cmd.Kind == Follow: // of a row that was filtered or invalid
		return Filtered, nil
	case l.Op == event.Retract:
		return Refused, refusal{fault.New(fault.UnknownEvent,
			"there is no event %s to retract: it was never accepted, or is already retracted", fault.Quote(l.ID))}
	case l.LooksAssigned() && j.cmd.Kind != Carry:
		return Refused, refusal{fault.InField(fault.InvalidEvent, j.spec.Inputs[l.Input].ID[0],
			"%s has the form of the IDs that the server assigns, and no event has it: choose another", fault.Quote(l.ID))}
	}
	return Inserted, nil
}

func (j *judge) checkSealed(l, sealed *event.Line) (Outcome, error) {
	if stale, err := j.stale(l, sealed.Operands, true); stale || err != nil {
		return Unchanged, err
	}
	if l.Op == event.Put && event.Equal(sealed.Raw, l.Raw) {
		return Unchanged, nil
	}
	if j.join != nil {
		outcome := Retracted
		j.unsealing = true
		if l.Op == event.Put {
			outcome = Replaced
		}
		return outcome, j.checkReach(l.Input, row.Key(sealed.Key), event.Position{Time: sealed.Time, Nanos: sealed.Nanos, ID: l.ID})
	}
	w, _, err := j.layout.finalAt(sealed.Key, sealed.Time, j.past)
	if err != nil {
		return Refused, err
	}
	return Refused, j.late(l.ID, row.Key(sealed.Key), w, "is in")
}

// same reports whether a put equals an active event. Only if everything held in
// memory agrees is the event's text fetched.
func (e *Engine) same(cmd *Command, past History, ev active.Event, l *event.Line) (bool, error) {
	if ev.Time() != l.Time || string(e.keyName(ev)) != string(e.rowKey(l, ev.ID())) || !bytes.Equal(ev.Operands(), l.Operands) {
		return false, nil
	}
	if i, pending := e.lineOf(ev); pending {
		return event.Equal(cmd.Lines[i].Raw, l.Raw), nil
	}
	stored, err := past.Line(ev.Seq())
	return err == nil && event.Equal(stored.Raw, l.Raw), err
}

func (j *judge) checkFuture(l *event.Line, id []byte) error {
	in := &j.spec.Inputs[l.Input]
	guards, highest := in.Watermark, j.commit.State.Inputs[l.Input].Highest
	if j.cmd.Kind == Transaction { // the order of its changes means nothing
		highest = j.state.Input(int(l.Input)).Highest
	}
	switch {
	case guards == nil || j.cmd.Kind == Carry || j.cmd.Kind == Upgrade:
	case l.Time > j.cmd.Now+guards.MaxFuture:
		return future(id, l.Time, "the server's clock", j.cmd.Now, in.Path("watermark.max_future"), guards.MaxFuture)
	case guards.MaxJump != spec.Off && highest != instant.None && l.Time > highest+guards.MaxJump:
		return future(id, l.Time, "the highest time so far", highest, in.Path("watermark.max_jump"), guards.MaxJump)
	}
	return nil
}

// checkNew judges where a put lands.
func (j *judge) checkNew(l *event.Line, id []byte) error {
	if err := j.checkFuture(l, id); err != nil {
		return err
	}
	if !j.inYears.Holds(l.Time) && (j.join == nil || !j.join.isRight(l.Input)) {
		return j.outsideYears(l)
	}
	if j.join != nil {
		return j.checkReach(l.Input, row.Key(l.Key), event.Position{Time: l.Time, Nanos: l.Nanos, ID: id})
	}
	if l.Time >= j.horizon() { // then its windows all end after the horizon
		return nil
	}
	if err, judged := j.landings[l]; judged {
		return err
	}
	return j.checkFinal(id, l.Key, l.Time, "would be in")
}

func (j *judge) checkFinal(id, key []byte, t int64, relation string) error {
	w, final, err := j.layout.finalAt(key, t, j.past)
	if err != nil || !final {
		return err
	}
	return j.late(id, row.Key(key), w, relation)
}

// checkAfter refuses a staged edit that leaves a row which is final from birth.
func (j *judge) checkAfter(d edit) error {
	if j.horizon() == instant.None {
		return nil
	}
	for _, ref := range [...]active.Ref{d.added, d.removed} {
		if ref == 0 {
			continue
		}
		if ev := j.events.Get(ref); ev.Time() < j.horizon() {
			if w, born := j.layout.bornFinal(j.keyOf(ev), ev.Time()); born {
				return j.late(ev.ID(), j.keyOf(ev).name, w, "would, by this change, create")
			}
		}
	}
	return nil
}
