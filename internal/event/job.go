package event

import (
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// Schema says what to take from the events of a job. It is safe to share.
type Schema struct {
	job    *spec.Spec
	inputs []*inputSchema
	// pairs is nil unless the job has a join.
	pairs *pairSchema
}

// NewSchema prepares to read the columns from a job's events or, with a join, from
// its pairs.
func NewSchema(job *spec.Spec, columns []Column) *Schema {
	s := &Schema{job: job}
	if job.Join != nil {
		s.pairs = newPairSchema(job, columns)
	}
	for i := range job.Inputs {
		if s.pairs != nil {
			columns = s.pairs.sides[i].columns
		}
		s.inputs = append(s.inputs, newInputSchema(job, i, columns))
	}
	return s
}

// Reader reads lines under one schema. Only one goroutine may use it at a time.
type Reader struct {
	schema *Schema
	// inputs has a reader for each input, and pairs is the reader of a join's pairs. Each is made
	// when it is first used.
	inputs []*InputReader
	pairs  *memberReader
	meter  meter
}

// NewReader returns a reader for one request or one pass over stored lines.
func (s *Schema) NewReader() *Reader {
	return &Reader{schema: s, inputs: make([]*InputReader, len(s.inputs))}
}

// Limit makes the reader call allow after each line and before each expression. The first error
// that allow returns ends the request. Several goroutines may call allow at once. Limit returns r.
func (r *Reader) Limit(allow func(Growth) error) *Reader {
	r.meter.allow = allow
	return r
}

// Input returns the reader of an input, by its number in the spec.
func (r *Reader) Input(number int) *InputReader {
	if r.inputs[number] == nil {
		r.inputs[number] = newInputReader(r.schema.inputs[number], &r.meter)
	}
	return r.inputs[number]
}

// Reread reads a stored line again.
func (r *Reader) Reread(s Stored) Line {
	return r.Input(int(s.Input)).line.reread(s.Form, s.Number, s.Raw)
}

// RetractionOf returns a line that retracts the event of l, which must have an ID.
func (r *Reader) RetractionOf(l *Line) Line {
	raw := row.AppendText([]byte(`{"id":`), l.ID[len(l.prefix()):])
	return r.Reread(Stored{Raw: append(raw, '}'), Number: l.Number, Form: ByID, Input: l.Input})
}

// Bare returns a retraction without any of its fields but the ID and the revision.
func (r *Reader) Bare(retraction *Line) Line {
	if retraction.Form == ByID {
		return *retraction
	}
	input := r.Input(int(retraction.Input)).line
	again := r.Reread(retraction.Stored())
	bare := Line{Number: retraction.Number, Input: retraction.Input}
	id := row.AppendText(nil, again.ID[len(again.prefix()):])
	if input.readRetraction(&bare, id, input.fields.valueOf(&input.revision)) != nil {
		return r.RetractionOf(retraction)
	}
	return bare
}

// Blank returns a put that has a key and a time, but no ID and no fields.
func (r *Reader) Blank(input int, key []byte, time int64) Line {
	s := r.schema.inputs[input]
	blank := Line{Key: key, Time: time, Operands: make([]byte, len(s.columns)), Input: s.number, schema: s}
	if s.hasItems {
		blank.Operands = appendItem(appendOperand(nil, nil), &blank)
	}
	return blank
}

// WithTime returns a line that lacks its time, with a time written into its event.
func (r *Reader) WithTime(l *Line, time int64) Line {
	stored := l.Stored()
	stored.Raw, _ = withField(stored.Raw, r.schema.job.Inputs[l.Input].Time, instant.AppendJSON(nil, time))
	return r.Reread(stored)
}

// Properties returns the top-level properties that an input reads of its events.
func (s *Schema) Properties(input int) []string { return s.inputs[input].names }
