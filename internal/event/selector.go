package event

import (
	"bytes"
	"slices"

	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// Selector runs the expressions of an amendment or an erasure on the stored lines of one input. They see
// an event with its mapped fields, whether or not it is valid. It is for one goroutine.
type Selector struct {
	fields *fieldReader
	member *memberReader
	notes  notes
	// where is nil if all events pass.
	where *expression
	set   []assignment
	// hasAmended is whether Amend has changed a line.
	hasAmended bool
}

type assignment struct {
	field string
	value expression
	// isKnown is whether a line that was amended already had the field.
	isKnown bool
}

// NewSelector returns a selector for an input of a job. where may be nil.
func NewSelector(job *spec.Spec, input int, where *expr.Program, set []spec.Mapping) *Selector {
	schema := newInputSchema(job, input, nil)
	schema.limits = expr.Strict
	schema.watched = nil
	s := new(Selector)
	if where != nil {
		s.where = new(schema.expression(where, "where"))
	}
	for _, m := range set {
		s.set = append(s.set, assignment{field: m.Name, value: schema.expression(m.Value, "set."+m.Name)})
	}
	s.fields = newFieldReader(schema, new(meter))
	s.member = newMemberReader(s.fields)
	s.notes.unseen = slices.Clone(schema.watched)
	return s
}

// Load makes a line the one that the other methods are about. It returns false if that is no JSON object.
func (s *Selector) Load(line Stored) bool {
	r := s.fields
	r.raw = line.Sent()
	clear(r.mapped)
	if line.Form == Malformed {
		return false
	}
	if _, err := r.readObject(r.raw); err != nil || r.raw[0] != '{' {
		return false
	}
	s.notes.put(r)
	return true
}

// HasKey reports whether the key of the line, or of one of its items, starts with some parts.
func (s *Selector) HasKey(prefix row.Key) bool {
	r := s.fields
	defer r.useItem(nil)
	items, _ := r.listItems() // An event whose items cannot be listed may still have the key.
	return slices.ContainsFunc(append(items, nil), func(item []byte) bool {
		r.useItem(item)
		s.member.scratch = s.member.scratch[:0]
		_ = s.member.appendKey() // The parts before one that cannot be read still count.
		return bytes.HasPrefix(s.member.scratch, []byte(prefix))
	})
}

// Passes reports whether the line passes the where.
func (s *Selector) Passes() (bool, *fault.Error) {
	if s.where == nil {
		return true, nil
	}
	return s.fields.test(s.where)
}

// Amend returns the line with its fields set. All the values are computed from the line as it was.
func (s *Selector) Amend(line Stored) (Stored, *fault.Error) {
	r := s.fields
	text := r.raw
	for i := range s.set {
		e := &s.set[i].value
		value, err := e.program.EvalWith(&expr.Meter{Limits: r.limits}, r.fieldsOf(e))
		var encoded []byte
		if err == nil {
			encoded, err = expr.AppendJSON(nil, value)
		}
		if err != nil {
			return line, e.failed(err)
		}
		var hadField bool
		text, hadField = withField(text, s.set[i].field, encoded)
		s.set[i].isKnown = s.set[i].isKnown || hadField
	}
	s.hasAmended = true
	origin := line.Raw[:len(line.Raw)-len(r.raw)]
	line.Raw = slices.Concat(origin, text)
	return line, nil
}

// Warnings names the fields that the expressions read or set, and that no line had.
func (s *Selector) Warnings() []string {
	list := s.notes.warnings(s.fields.inputSchema)
	for _, a := range s.set {
		if s.hasAmended && !a.isKnown {
			list = append(list, "none of the events has the field "+fault.Quote(a.field)+", so set adds it")
		}
	}
	return list
}

// withField returns a valid JSON object in which a dotted name reaches a value. It keeps the order of the
// properties. A new field goes into the deepest object that its name reaches. It reports whether the field was there.
func withField(object []byte, name string, value []byte) (_ []byte, hadField bool) {
	property, inside := name, ""
	properties := fieldsOf(object)
	for outer, rest := range splits(name) {
		if old := properties[outer]; old != nil && (rest == "" || old[0] == '{') {
			property, inside = outer, rest
			break
		}
	}
	hadField = properties[property] != nil
	if inside != "" {
		value, hadField = withField(properties[property], inside, value)
	}
	text := []byte{'{'}
	add := func(name string, value []byte) {
		if len(text) > 1 {
			text = append(text, ',')
		}
		text = append(row.AppendText(text, name), ':')
		text = append(text, value...)
	}
	for name, old := range entries(object) {
		if string(name) == property {
			old = value
		}
		add(string(name), old)
	}
	if properties[property] == nil {
		add(property, value)
	}
	return append(text, '}'), hadField
}
