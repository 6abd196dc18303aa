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
		lines = append(lines, Line{})
		l := &lines[len(lines)-1]
		r.ReadRecord(l, &record)
		if err := r.checkLine(l, len(lines)-1, skipInvalid); err != nil {
			return Batch{}, err
		}
	}
	return Batch{Lines: lines, Warnings: r.warnings()}, nil
}

// ReadRecord fills in an empty line from a record. A bad record makes it Invalid.
func (r *InputReader) ReadRecord(l *Line, record *Record) {
	r.meter.Text += int64(len(record.Text))
	l.Number = record.Line
	l.Raw = record.Text
	why := record.Err
	if why == nil {
		value, err := r.fields.readObject(l.Raw)
		if err != nil {
			why = malformed(err)
		} else if len(value) < len(l.Raw) {
			why = fault.New(fault.InvalidEvent, "more text follows the event: put each event on a line of its own")
		}
	}
	if why != nil {
		l.Form = Malformed
		l.Input = r.line.number
		l.fail(why)
		return
	}
	l.setOrigin(record.Origin)
	r.line.interpret(l)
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
