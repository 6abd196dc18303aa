package engine

import (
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

// Probe returns why a new event with that key and time would be refused, or nil.
func (e *Engine) Probe(input int, key row.Key, t, now int64, past History) (*fault.Error, error) {
	c := &Commit{State: e.state}
	lines := []event.Line{e.reader.Blank(input, []byte(key), t)}
	err := e.stage(&Command{Kind: Batch, Lines: lines, Now: now, SkipInvalid: true}, c, past)
	e.rollback()
	if err != nil || len(c.Refusals) == 0 || c.Refusals[0].Err.Code == fault.InvalidEvent { // that is for its lack of fields
		return nil, err
	}
	return c.Refusals[0].Err, nil
}
