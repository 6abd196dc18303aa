package event

import (
	"iter"

	"github.com/errata-stream/errata/internal/fault"
)

// Record is one event of a body that is not plain JSON.
type Record struct {
	Line   int32        // in the body as sent; rising
	Text   []byte       // the event as JSON or, with Err, what was sent
	Err    *fault.Error // why it cannot be read
	Origin *Origin      // if it is a change that was captured from a database
}

// ReadRecords is ReadBatch for events that were made of a body in another form. An error among them fails the batch.
func (r *InputReader) ReadRecords(records iter.Seq2[Record, error], skipInvalid bool) (Batch, error) {
	lines := r.Lines[:0]
	for record, err := range records {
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
	return Batch{Lines: lines, Warnings: r.warnings()}, nil
}

// setOrigin makes the line that of a captured change, unless the origin is nil.
func (l *Line) setOrigin(origin *Origin) {
	if origin == nil {
		return
	}
	const usualOriginBytes = 64
	stored := append(origin.appendLine(make([]byte, 0, usualOriginBytes+len(l.Raw))), l.Raw...)
	l.Form, l.Raw, l.capture = Captured, stored[len(stored)-len(l.Raw):], &capture{origin, stored}
}
