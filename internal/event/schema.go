package event

import (
	"slices"

	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/spec"
)

// Schema says what to take from the events of one input. It is safe to share.
type Schema struct {
	idMode     spec.IDMode
	times      instant.Parser
	columns    []Column
	names      []string // the top-level members that are needed
	op, time   field
	revision   field // has no name if the input has no revisions
	id, key    []field
	operands   []operand // one for each column
	where      *expression
	maps       []expression
	conditions []expression // the columns' different wheres
	watched    []watched
	mapNames   []string
}

// field is a dotted name, and the ways that an event could hold it, best first.
type field struct {
	name   string
	routes []route
	plain  int // if its one route is a member as sent, one more than that member
}

// route is a top-level member, and the name that is left to find inside it.
type route struct {
	member  int // indexes Schema.names
	mapping int // indexes Schema.maps if that overrides the member, else -1
	inside  string
}

type operand struct {
	field field
	where int // indexes Schema.conditions, or is -1
}

// expression is a program, where its fields are, and the setting that holds it.
type expression struct {
	program *expr.Program
	fields  []field
	setting string
}

// watched is a field to warn about if no event of a request has it.
type watched struct {
	field
	effect string
}

// NewSchema prepares to read the events of a job.
func NewSchema(job *spec.Spec, columns []Column) *Schema {
	in := &job.Input
	s := &Schema{idMode: in.IDMode, times: job.Times(), columns: columns}
	// These see the event as sent, so they come before the mapped names are known.
	if in.Where != nil {
		s.where = new(s.expression(in.Where, "input.where"))
	}
	for _, m := range in.Map {
		s.maps = append(s.maps, s.expression(m.Value, "input.map."+m.Name))
	}
	for _, m := range in.Map {
		s.mapNames = append(s.mapNames, m.Name)
	}
	s.id, s.key = s.fields(in.ID, ""), s.fields(in.Key, `that part of their key is ""`)
	s.time, s.revision = s.field(in.Time, ""), s.field(in.Revision, "")
	for _, column := range columns {
		s.operands = append(s.operands, operand{s.field(column.Field, "aggregates of it skip them"), s.condition(column)})
	}
	s.op = s.field("_op", "")
	return s
}

func (s *Schema) expression(program *expr.Program, setting string) expression {
	return expression{program, s.fields(program.Fields, setting+" reads it as nil"), setting}
}

func (s *Schema) condition(c Column) int {
	if c.Where == nil {
		return -1
	}
	i := slices.IndexFunc(s.conditions, func(e expression) bool { return e.program.Source == c.Where.Source })
	if i < 0 {
		i, s.conditions = len(s.conditions), append(s.conditions, s.expression(c.Where, "aggregates."+c.Owner+".where"))
	}
	return i
}

func (s *Schema) fields(names []string, effect string) []field {
	list := make([]field, len(names))
	for i, name := range names {
		list[i] = s.field(name, effect)
	}
	return list
}

// field finds a name, and watches it if its absence has an effect to warn of.
func (s *Schema) field(name, effect string) field {
	f := field{name: name}
	if name == "" {
		return f
	}
	for outer, inside := range splits(name) {
		member := slices.Index(s.names, outer)
		if member < 0 {
			member, s.names = len(s.names), append(s.names, outer)
		}
		f.routes = append(f.routes, route{member, slices.Index(s.mapNames, outer), inside})
	}
	if len(f.routes) == 1 && f.routes[0].mapping < 0 {
		f.plain = f.routes[0].member + 1
	}
	if effect != "" && !slices.ContainsFunc(s.watched, func(w watched) bool { return w.name == name }) {
		s.watched = append(s.watched, watched{f, effect})
	}
	return f
}
