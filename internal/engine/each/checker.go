package each

import (
	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// checker refuses to add or remove an event if it would refuse that for one of the event's items. An event's
// own time is that of its earliest item, so one that is not behind the horizon needs no check.
type checker struct {
	job   *core.Job
	items *items
	// oldPuts has the outcome of CheckPut for a transaction's puts from before State.ExpiredThrough.
	oldPuts map[int]error
}

func (c *checker) HasWindows(uint8) bool { return true }
func (c *checker) LateBefore() int64     { return c.job.LateThrough() }

func (c *checker) AsksBefore() int64 {
	if c.job.Spec.Window.Type == spec.Session {
		return c.job.LateThrough()
	}
	return instant.None
}

func (c *checker) CheckPut(index int, put core.Header, lookup *facts.Lookup) error {
	if err, checked := c.oldPuts[index]; checked {
		return err
	}
	return c.checkFinal(put, core.WouldBeIn, lookup)
}

func (c *checker) CheckRemoval(ev core.Header, lookup *facts.Lookup) error {
	return c.checkFinal(ev, core.IsIn, lookup)
}

// CheckSealed refuses every change, since a sealed event's rows are all final.
func (c *checker) CheckSealed(ev core.Header, lookup *facts.Lookup) error {
	w, _ := c.items.table.FinalAt(ev.Key, ev.Time, lookup)
	return c.job.Late(ev.ID, core.IsIn, row.Key(ev.Key), w)
}

func (c *checker) Foresee(ev core.Header, lookup *facts.Lookup) {
	_ = c.checkFinal(ev, core.IsIn, lookup)
}

// checkFinal looks at every item, so that it asks for all its facts at once.
func (c *checker) checkFinal(ev core.Header, relation core.Relation, lookup *facts.Lookup) (err error) {
	for _, item := range event.ItemsIn(ev.Operands) {
		if item.Time >= c.job.LateThrough() {
			continue
		}
		if w, isFinal := c.items.table.FinalAt(item.Key, item.Time, lookup); isFinal && err == nil {
			err = c.job.Late(ev.ID, relation, row.Key(item.Key), w)
		}
	}
	return err
}

func (c *checker) Retains(ev core.Header, lookup *facts.Lookup) (isRetained bool) {
	for _, item := range event.ItemsIn(ev.Operands) {
		if item.Time >= c.job.State.ExpiredThrough {
			return true
		}
		isRetained = c.items.table.Retains(item.Key, item.Time, lookup) || isRetained
	}
	return isRetained
}

// checkOldPuts checks a transaction's puts from before the expiry time, before anything is staged. Their
// items must be inside live sessions, and the transaction's other changes must not decide whether they are.
func (c *checker) checkOldPuts(lines []event.Line, lookup *facts.Lookup) {
	c.oldPuts = map[int]error{}
	for i := range lines {
		if line := &lines[i]; line.Op == event.Put && line.Time < c.job.State.ExpiredThrough {
			c.oldPuts[i] = c.checkFinal(core.HeaderOf(line, line.Name(c.job.NextVersion())), core.WouldBeIn, lookup)
		}
	}
}

// checkBornFinal refuses a change to an event that has left a session which is final from the start.
func (c *checker) checkBornFinal(ev active.Event) error {
	if ev.Time() >= c.AsksBefore() {
		return nil
	}
	table := c.items.table
	for _, item := range event.ItemsIn(ev.Operands()) {
		if w, born := table.BornFinal(table.KeyNumber(item.Key, 0), item.Time); born {
			return c.job.Late(ev.ID(), core.WouldCreate, row.Key(item.Key), w)
		}
	}
	return nil
}
