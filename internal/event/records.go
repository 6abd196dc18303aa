package event

import (
	"github.com/errata-stream/errata/internal/intake"
)

// ReadBody is ReadBatch for a body in any form. The events that are made from its
// records can be far larger than it, since each row of a table repeats the header. So
// allow is told their size as it grows, and can end the batch.
func (r *InputReader) ReadBody(body *intake.Body, skipInvalid bool, allow func(bytes int64) error) (Batch, error) {
	if body.Records == nil {
		batch, err := r.ReadBatch(body.Plain, skipInvalid)
		batch.Warnings = append(batch.Warnings, body.Warnings...)
		return batch, err
	}
	lines, size := r.Lines[:0], int64(0)
	for record, err := range body.Records {
		if err != nil {
			return Batch{}, err
		}
		size += int64(len(record.Text))
		if err := allow(size); err != nil {
			return Batch{}, err
		}
		lines = append(lines, Line{Number: record.Line, Raw: record.Text})
		l := &lines[len(lines)-1]
		if record.Err == nil {
			if _, err := r.readObject(l.Raw); err != nil {
				record.Err = malformed(err)
			}
		}
		if record.Err == nil {
			r.interpret(l)
		} else {
			l.Form, l.Input = Malformed, r.number
			l.fail(record.Err)
		}
		if err := r.admit(l, len(lines)-1, skipInvalid); err != nil {
			return Batch{}, err
		}
	}
	return Batch{Lines: lines, Warnings: append(r.warnings(), body.Warnings...)}, nil
}
