package task

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/engine/window"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// chainCheck finds out whether a migration would break one input that reads the job.
type chainCheck struct {
	// name, job, input and horizon are the reading job's.
	name    string
	job     *spec.Spec
	input   int
	horizon int64
	schema  *event.Schema
	reader  *event.InputReader
	// grid is nil if the reading job has sessions, or a calendar for each key.
	grid      window.Grid
	old, next *spec.Spec
	// changed counts the rows that the input would be given anew.
	changed int
}

func newChainCheck(name string, job *spec.Spec, input int, horizon int64, old, next *spec.Spec) *chainCheck {
	schema := journal.Compile(job).Schema
	return &chainCheck{
		name: name, job: job, input: input, horizon: horizon, schema: schema, reader: schema.NewReader().Input(input),
		grid: window.NewGrid(job), old: old, next: next,
	}
}

func (c *chainCheck) breaks(format string, args ...any) error {
	return fault.New(fault.JobInUse, "job %s reads this one, and would break: %s", c.name, fmt.Sprintf(format, args...))
}

const restateRemedy = `PATCH it with "restate": true first`

// isLate reports whether the reading job would refuse a change to an event at a time.
func (c *chainCheck) isLate(t int64) bool {
	if c.job.Restate || t >= c.horizon {
		return false
	}
	return c.grid == nil || c.job.Join != nil || c.grid.First(t).End <= c.horizon
}

// specs checks what shows without the rows. watermark is that of the job which is migrated.
func (c *chainCheck) specs(watermark int64) error {
	for _, field := range event.RowFields(c.old) {
		if slices.Contains(c.schema.Properties(c.input), field) && !slices.Contains(event.RowFields(c.next), field) {
			return c.breaks("it reads the field %s, which the rows would no longer have. Migrate it first", fault.Quote(field))
		}
	}
	switch {
	case c.next.Lateness <= c.old.Lateness || c.job.Restate || c.job.Lateness == spec.Forever:
	case c.next.Lateness == spec.Forever, watermark != instant.None && c.isLate(watermark-c.next.Lateness):
		return c.breaks("the longer lateness would let rows change that are final there. %s", restateRemedy)
	}
	return nil
}

// row checks one row, as it is and as it would be.
func (c *chainCheck) row(change row.Change) error {
	before := c.read(change.Identity, change.Before, c.old)
	after := c.read(change.Identity, change.After, c.next)
	if !bytes.Equal(before.Raw, after.Raw) {
		c.changed++
	}
	isSame := before.Op != event.Put && after.Op != event.Put ||
		before.Op == after.Op && bytes.Equal(before.Key, after.Key) && bytes.Equal(before.Operands, after.Operands)
	switch {
	case c.changed > engine.MaxChangedRows:
		return c.breaks("it would get more than the limit of 5,000,000 changes in one commit. Delete it, and create it again afterwards")
	case after.Op == event.Invalid && before.Op != event.Invalid:
		return c.breaks("it could not read the row of %s in %s: %v", fault.QuoteList(change.Key.Parts()), change.Span, after.Err)
	case !isSame && c.isLate(change.End-1):
		return c.breaks("the row of %s in %s would change, and is in a final row there. %s", fault.QuoteList(change.Key.Parts()), change.Span, restateRemedy)
	}
	return nil
}

// read returns the event of a row under a spec of its job. It is a retraction if the row is not emitted.
func (c *chainCheck) read(id row.Identity, image row.Image, job *spec.Spec) event.Line {
	if image.Phase < job.Emit {
		return event.Line{Op: event.Retract}
	}
	return c.reader.ReadChanges([]row.Change{{Identity: id, After: image}})[0]
}
