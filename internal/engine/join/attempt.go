package join

import (
	"context"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/engine/rows"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/spec"
)

// attempt passes a command's edits to the pairer, and refuses those that leave an unreadable pair,
// or a session that is final from the start. A batch is checked after each line, or after each
// flush while its pairing is deferred. A transaction is checked only at its end.
type attempt struct {
	job    *core.Job
	sides  *sides
	pairer *pairer
	table  *rows.Table

	cmd *core.Command
	// insists is as Prepare was told of the current line. Such a line may leave unreadable pairs,
	// which stay out of the rows until they can be read.
	insists bool
	// learnt is kept from one attempt at a command to the next.
	learnt witnesses
}

func (a *attempt) Begin(ctx context.Context, cmd *core.Command, _ *facts.Lookup, isRetry bool) {
	if !isRetry {
		a.learnt = witnesses{}
	}
	a.cmd = cmd
	a.pairer.begin(ctx, cmd.MaxBytes)
}

// Prepare decides whether the line must be paired at once. If so, all the lines before it must be too.
func (a *attempt) Prepare(index int, old active.Ref, insists bool) error {
	atOnce := insists || a.learnt.neverDefer || a.learnt.checkBehindHorizon && a.isBehindHorizon(index, old)
	if atOnce {
		if err := a.flushAndCheck(); err != nil {
			return err
		}
	}
	a.insists = insists
	a.pairer.line = int32(index)
	a.pairer.deferral.forbidden = atOnce
	return nil
}

// isBehindHorizon reports whether a line adds or removes an event from before the horizon.
func (a *attempt) isBehindHorizon(index int, old active.Ref) bool {
	line := &a.cmd.Lines[index]
	horizon := a.job.LateThrough()
	return line.Op == event.Put && line.Time < horizon || old != 0 && a.sides.events.Get(old).Time() < horizon
}

func (a *attempt) Try(e core.Edit) (err error) {
	logged := len(a.pairer.log)
	a.pairer.apply(e)
	switch {
	case a.cmd.Kind == core.Transaction:
		return nil
	case a.IsDeferring():
		return a.probe(e)
	case a.insists:
		_, err = a.checkSessions(a.pairer.log[logged:])
	default:
		_, err = a.checkPairs(a.pairer.log[logged:])
	}
	if err != nil {
		a.pairer.undoAtOnce(e, logged)
	}
	return err
}

// probe undoes and refuses a deferred edit if one of a few of its pairs cannot be read.
func (a *attempt) probe(e core.Edit) error {
	p := prober{sides: a.sides, pairs: a.pairer.pairs, learnt: &a.learnt}
	failed := p.findUnreadable(e)
	if failed.unreadable == nil {
		return nil
	}
	a.pairer.apply(e.Inverse())
	return a.refuseUnreadable(failed)
}

func (a *attempt) CheckSize() error {
	if a.pairer.overflowed {
		return core.ErrMemory
	}
	return a.cmd.CheckSize(max(a.table.Touched(), len(a.pairer.log)))
}

func (a *attempt) Finish() (index int, err error) {
	if err := a.flushAndCheck(); err != nil {
		return 0, err
	}
	if a.cmd.Kind == core.Transaction {
		return a.checkPairs(a.pairer.log)
	}
	return 0, nil
}

// flushAndCheck makes the pairs that were deferred. If they show that some line of a batch should
// have been refused, it learns how to find that line, and asks for another attempt.
func (a *attempt) flushAndCheck() error {
	logged := len(a.pairer.log)
	a.pairer.flush()
	if a.cmd.Kind == core.Transaction {
		return a.CheckSize()
	}
	changes := a.pairer.log[logged:]
	if unreadable := lastingUnreadable(changes); len(unreadable) > 0 {
		a.learnt.learnUnreadable(a.sides, unreadable)
		return core.ErrRetry
	}
	if _, err := a.checkSessions(changes); err != nil {
		a.learnt.learnFinalSession()
		return core.ErrRetry
	}
	return a.CheckSize()
}

// checkPairs makes both checks on some changes, and returns the index of the line to blame.
func (a *attempt) checkPairs(changes []pairChange) (index int, err error) {
	if unreadable := lastingUnreadable(changes); len(unreadable) > 0 {
		return int(unreadable[0].line), a.refuseUnreadable(unreadable[0])
	}
	return a.checkSessions(changes)
}

// checkSessions refuses changes that leave a session which is final from the start.
func (a *attempt) checkSessions(changes []pairChange) (index int, err error) {
	if a.job.Spec.Window.Type != spec.Session {
		return 0, nil
	}
	for _, c := range changes {
		if c.rowKey == 0 {
			continue
		}
		if w, born := a.table.BornFinal(c.rowKey, a.sides.events.Get(c.left).Time()); born {
			id := a.cmd.Lines[c.line].Name(a.job.NextVersion())
			return int(c.line), a.job.Late(id, core.WouldCreate, a.table.KeyName(c.rowKey), w)
		}
	}
	return 0, nil
}

func (a *attempt) refuseUnreadable(c pairChange) error {
	right := "no right event"
	if c.right != 0 {
		right = fault.Quote(a.sides.events.Get(c.right).ID())
	}
	why := *c.unreadable
	why.Detail += ", in the pair of " + fault.Quote(a.sides.events.Get(c.left).ID()) + " and " + right
	return core.LineError{Fault: &why}
}

func (a *attempt) Abort() {
	a.pairer.logging = false
	a.pairer.deferral.forbidden = false
}

func (a *attempt) Apply(e core.Edit) { a.pairer.apply(e) }
func (a *attempt) IsDeferring() bool { return a.pairer.deferral.begun }
func (a *attempt) Flush()            { a.pairer.flush() }

func (a *attempt) End() {
	a.pairer.end()
	a.cmd = nil
}
