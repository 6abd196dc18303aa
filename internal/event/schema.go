package event

import (
	"slices"

	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/spec"
)

// Schema says what to take from the events of one input. It is safe to share.
type Schema struct {
	idMode   spec.IDMode
	times    instant.Parser
	columns  []Column
	names    []string // the top-level members that are needed
	op, time field
	id, key  []field
	operands []field // one for each column
}

// field is a dotted name, and the ways that an event could hold it, best first.
type field struct {
	name   string
	routes []route
}

// route is a top-level member, and the name that is left to find inside it.
type route struct {
	member int // indexes Schema.names
	inside string
}

// NewSchema prepares to read the events of a job.
func NewSchema(job *spec.Spec, columns []Column) *Schema {
	in := &job.Input
	s := &Schema{idMode: in.IDMode, times: job.Times(), columns: columns}
	s.id, s.key = s.fields(in.ID), s.fields(in.Key)
	s.time = s.field(in.Time)
	for _, column := range columns {
		s.operands = append(s.operands, s.field(column.Field))
	}
	s.op = s.field("_op")
	return s
}

func (s *Schema) fields(names []string) []field {
	list := make([]field, len(names))
	for i, name := range names {
		list[i] = s.field(name)
	}
	return list
}

func (s *Schema) field(name string) field {
	f := field{name: name}
	for outer, inside := range splits(name) {
		member := slices.Index(s.names, outer)
		if member < 0 {
			member, s.names = len(s.names), append(s.names, outer)
		}
		f.routes = append(f.routes, route{member, inside})
	}
	return f
}
