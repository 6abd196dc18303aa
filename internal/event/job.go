package event

import (
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// Schema says what to take from the events of a job. It is safe to share.
type Schema struct {
	job    *spec.Spec
	inputs []*inputSchema
	pairs  *pairSchema // nil without a join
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

// Reader reads under one schema, for one goroutine.
type Reader struct {
	schema *Schema
	inputs []*InputReader // each made on first use, like the next
	pairs  *InputReader
	meter  meter
}

// NewReader returns a reader for one request or one pass over stored lines.
func (s *Schema) NewReader() *Reader {
	return &Reader{schema: s, inputs: make([]*InputReader, len(s.inputs))}
}

// Limit has the reader ask allow, often, whether to go on with its request.
func (r *Reader) Limit(allow func(Growth) error) *Reader {
	r.meter.allow = allow
	return r
}

// Input returns the reader of an input, by its number in the spec.
func (r *Reader) Input(number int) *InputReader {
	if r.inputs[number] == nil {
		r.inputs[number] = r.schema.inputs[number].newReader(&r.meter)
	}
	return r.inputs[number]
}

// Reread reads a stored line again.
func (r *Reader) Reread(s Stored) Line { return r.Input(int(s.Input)).reread(s.Form, s.Number, s.Raw) }

// RetractionOf returns a line that retracts the event of another, which has its ID.
func (r *Reader) RetractionOf(l *Line) Line {
	raw := row.AppendText([]byte(`{"id":`), l.ID[len(l.prefix()):])
	return r.Reread(Stored{Raw: append(raw, '}'), Number: l.Number, Form: ByID, Input: l.Input})
}

// Blank returns a put with no ID and no fields, but for a key and a time.
func (r *Reader) Blank(input int, key []byte, time int64) Line {
	s := r.schema.inputs[input]
	return Line{Key: key, Time: time, Operands: make([]byte, len(s.columns)), Input: s.number, schema: s}
}

// HasRead reports whether the lines of a request were read under the same rules as this schema's.
func (s *Schema) HasRead(lines []Line) bool {
	for i := range lines {
		if l := &lines[i]; l.schema != nil {
			return l.schema.rulesTaken == len(s.job.Rules)
		}
	}
	return true
}
