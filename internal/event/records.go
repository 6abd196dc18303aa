package event

import (
	"github.com/errata-stream/errata/internal/intake"
)

// ReadBody is ReadBatch for a body in any form.
func (r *InputReader) ReadBody(body *intake.Body, skipInvalid bool) (Batch, error) {
	if body.Records == nil {
		batch, err := r.ReadBatch(body.Plain, skipInvalid)
		batch.Warnings = append(batch.Warnings, body.Warnings...)
		return batch, err
	}
	lines := r.Lines[:0]
	for record, err := range body.Records {
		if err != nil {
			return Batch{}, err
		}
		r.meter.Text += int64(len(record.Text))
		lines = append(lines, Line{Number: record.Line, Raw: record.Text})
		l := &lines[len(lines)-1]
		if record.Err == nil {
			if _, err := r.readObject(l.Raw); err != nil {
				record.Err = malformed(err)
			}
		}
		if record.Err == nil {
			l.setOrigin(record.Origin)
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

// setOrigin makes the line that of a captured change, unless the origin is nil.
func (l *Line) setOrigin(origin *intake.Origin) {
	if origin == nil {
		return
	}
	const usualOriginBytes = 64
	stored := append(origin.AppendLine(make([]byte, 0, usualOriginBytes+len(l.Raw))), l.Raw...)
	l.Form, l.Raw, l.capture = Captured, stored[len(stored)-len(l.Raw):], &capture{origin, stored}
}
