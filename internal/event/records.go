package event

import (
	"iter"

	"github.com/errata-stream/errata/internal/fault"
)

// Record is one event of a body that is not plain JSON.
type Record struct {
	// Line is the record's line number in the body as it was sent. It rises from one record to the
	// next.
	Line int32
	// Text is the event as JSON or, if Err is set, the text that was sent.
	Text []byte
	// Err says why the record cannot be read, or is nil.
	Err *fault.Error
	// Origin is nil unless the record is a change that was captured from a database.
	Origin *Origin
}

// ReadRecords is ReadBatch for events that were decoded from a body in another format. An error
// that the sequence yields fails the whole batch.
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
			l.Form = Malformed
			l.Input = r.number
			l.fail(record.Err)
		}
		if err := r.checkLine(l, len(lines)-1, skipInvalid); err != nil {
			return Batch{}, err
		}
	}
	return Batch{Lines: lines, Warnings: r.warnings()}, nil
}

// setOrigin makes the line a captured change. It does nothing if origin is nil.
func (l *Line) setOrigin(origin *Origin) {
	if origin == nil {
		return
	}
	const usualOriginBytes = 64
	stored := make([]byte, 0, usualOriginBytes+len(l.Raw))
	stored = origin.appendLine(stored)
	stored = append(stored, l.Raw...)
	l.Form = Captured
	l.Raw = stored[len(stored)-len(l.Raw):]
	l.capture = &capture{origin, stored}
}
