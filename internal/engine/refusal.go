package engine

import (
	"bytes"

	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

func (j *judge) late(id []byte, key row.Key, w row.Span, relation string) error {
	err := fault.New(fault.Late, "event %s %s the window %s, which is final: the watermark is %s and the lateness %s. "+
		"To restate it, fork the job with more lateness",
		fault.Quote(id), relation, w, instant.Format(j.state.Watermark), j.spec.LatenessText)
	err.Final = &fault.FinalRow{
		Key: key.Parts(), Start: w.Start, End: w.End, Watermark: j.state.Watermark, Lateness: j.spec.LatenessText,
	}
	return refusal{err}
}

func future(id []byte, t int64, what string, base int64, setting string, limit int64) error {
	return refusal{fault.New(fault.Future, "event %s is at %s, more than %s ahead of %s, %s: "+
		"correct its time, or raise %s",
		fault.Quote(id), instant.Format(t), instant.FormatDuration(limit), what, instant.Format(base), setting)}
}

func (j *judge) outsideYears(l *event.Line) error {
	bound := "end after the year 9999"
	if l.Time < j.inYears.Start {
		bound = "start before the year 0001"
	}
	return refusal{fault.InField(fault.InvalidEvent, j.spec.Inputs[l.Input].Time,
		"%s is in a window that would %s, where no time can be written: correct it, or leave such events out with %s",
		instant.Format(l.Time), bound, j.spec.Inputs[l.Input].Path("where"))}
}

// OutdatedError fails a commit from upstream in which changes to rows are invalid, since
// the rows' old versions would stay. Apply it again with a retraction before each of those lines.
type OutdatedError struct {
	Lines []int // their indexes, rising
}

func (*OutdatedError) Error() string { return "a refused row would leave its old version behind" }

func (e *Engine) checkOutdated(cmd *Command, c *Commit) error {
	if cmd.Kind != Follow || cmd.Replayed {
		return nil
	}
	var lines []int
	for _, r := range c.Refusals {
		l := &cmd.Lines[r.Index]
		if l.Op != event.Invalid && r.Err.Code == fault.InvalidEvent && e.IsActive(l.ID) && !isRetractedTwice(cmd.Lines, r.Index) {
			lines = append(lines, r.Index)
		}
	}
	if lines == nil {
		return nil
	}
	return &OutdatedError{lines}
}

// isRetractedTwice reports whether the ID of a line already has a retraction and the repeat
// that insists on it. The lines of one ID stand together.
func isRetractedTwice(lines []event.Line, i int) bool {
	retractions := 0
	for _, l := range lines[max(i-2, 0):min(i+3, len(lines))] {
		if l.Op != event.Put && l.Op != event.Invalid && bytes.Equal(l.ID, lines[i].ID) {
			retractions++
		}
	}
	return retractions >= 2
}

// Probe returns why a new event with that key and time would be refused, or nil.
func (e *Engine) Probe(input int, key row.Key, t, now int64, past History) (*fault.Error, error) {
	c := &Commit{State: e.state}
	lines := []event.Line{e.reader.Blank(input, []byte(key), t)}
	err := e.stage(&Command{Kind: Batch, Lines: lines, Now: now, SkipInvalid: true}, c, past)
	e.rollback()
	if err != nil || len(c.Refusals) == 0 {
		return nil, err
	}
	if c.Refusals[0].Err.Code == fault.InvalidEvent && e.inYears.Holds(t) { // that is for its lack of fields
		return nil, nil
	}
	return c.Refusals[0].Err, nil
}
