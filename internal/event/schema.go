package event

import (
	"slices"

	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// inputSchema says what to take from the events of one input, or from a join's pairs.
type inputSchema struct {
	input      *spec.Input // nil for pairs
	number     uint8
	prefix     string // of its IDs
	label      []byte // its _input field, or nil
	joined     bool   // whether it is a side of a join
	idMode     spec.IDMode
	times      instant.Parser
	limits     expr.Limits
	rulesTaken int // how many sets of rules the job had run under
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
	member  int // indexes inputSchema.names
	mapping int // indexes inputSchema.maps if that overrides the member, else -1
	inside  string
	fixed   []byte // if set, the value, whatever the event has
}

type operand struct {
	field field
	where int // indexes inputSchema.conditions, or is -1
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

func newInputSchema(job *spec.Spec, number int, columns []Column) *inputSchema {
	in := &job.Inputs[number]
	s := &inputSchema{input: in, number: uint8(number), idMode: in.IDMode, times: instant.Parser{Unit: in.TimeUnit, Zone: job.Zone, Layout: in.TimeFormat}}
	s.joined, s.limits, s.rulesTaken = job.Join != nil, job.Limits, len(job.Rules)
	if job.Named() {
		s.prefix = in.Name + ":"
	}
	if job.Named() && job.Join == nil {
		s.label = row.AppendText(nil, in.Name)
	}
	if in.From != "" { // which no map can override
		s.id, s.time = s.fields(in.ID, ""), s.field(in.Time, "")
	}
	s.prepare(in.Where, in.Map, in.Path(""))
	if in.From == "" {
		s.id, s.time = s.fields(in.ID, ""), s.field(in.Time, "")
	}
	s.key, s.revision = s.fields(in.Key, `that part of their key is ""`), s.field(in.Revision, "")
	s.take(columns, job.Join == nil && len(job.Inputs) > 1)
	s.op = s.field("_op", "")
	return s
}

// prepare takes a where and a map, which stand under a path of the spec.
func (s *inputSchema) prepare(where *expr.Program, mappings []spec.Mapping, path string) {
	// These see the event as sent, so they come before the mapped names are known.
	if where != nil {
		s.where = new(s.expression(where, path+"where"))
	}
	for _, m := range mappings {
		s.maps = append(s.maps, s.expression(m.Value, path+"map."+m.Name))
	}
	for _, m := range mappings {
		s.mapNames = append(s.mapNames, m.Name)
	}
}

// take takes the columns. Where inputs share them, each may well lack some.
func (s *inputSchema) take(columns []Column, shared bool) {
	watched := len(s.watched)
	s.columns = columns
	effect := "aggregates of it skip them"
	if s.joined {
		effect = "the join's pairs lack it"
	}
	for _, column := range columns {
		f := s.revision // whose absence is an error, and no matter for a warning
		if column.Kind != Revision {
			f = s.field(column.Field, effect)
		}
		s.operands = append(s.operands, operand{f, s.condition(column)})
	}
	if shared {
		s.watched = s.watched[:watched]
	}
}

func (s *inputSchema) expression(program *expr.Program, setting string) expression {
	return expression{program, s.fields(program.Fields, setting+" reads it as nil"), setting}
}

func (s *inputSchema) condition(c Column) int {
	if c.Where == nil {
		return -1
	}
	i := slices.IndexFunc(s.conditions, func(e expression) bool { return e.program.Source == c.Where.Source })
	if i < 0 {
		i, s.conditions = len(s.conditions), append(s.conditions, s.expression(c.Where, "aggregates."+c.Owner+".where"))
	}
	return i
}

func (s *inputSchema) fields(names []string, effect string) []field {
	list := make([]field, len(names))
	for i, name := range names {
		list[i] = s.field(name, effect)
	}
	return list
}

// field finds a name, and watches it if its absence has an effect to warn of.
func (s *inputSchema) field(name, effect string) field {
	f := field{name: name}
	if name == "" {
		return f
	}
	if name == inputField && s.label != nil {
		return field{name: name, routes: []route{{fixed: s.label}}}
	}
	for outer, inside := range splits(name) {
		// A pair has each of its sides' fields as a member, under the whole name.
		if mapping := slices.Index(s.mapNames, outer); s.input != nil || mapping >= 0 {
			f.routes = append(f.routes, route{member: s.member(outer), mapping: mapping, inside: inside})
		}
	}
	if len(f.routes) == 0 {
		f.routes = []route{{member: s.member(name), mapping: -1}}
	}
	if len(f.routes) == 1 && f.routes[0].mapping < 0 {
		f.plain = f.routes[0].member + 1
	}
	if effect != "" && !slices.ContainsFunc(s.watched, func(w watched) bool { return w.name == name }) {
		s.watched = append(s.watched, watched{f, effect})
	}
	return f
}

// inputField holds the name of an event's input, where several share the windows.
const inputField = "_input"

func (s *inputSchema) member(name string) int {
	if !slices.Contains(s.names, name) {
		s.names = append(s.names, name)
	}
	return slices.Index(s.names, name)
}
