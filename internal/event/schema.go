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
	// input is nil in the schema of pairs.
	input *spec.Input
	// number is the input's index in the spec.
	number uint8
	// prefix starts each of the input's IDs. It is "" unless inputs have names.
	prefix string
	// label is the JSON value of the field inputField, or nil if events do not get that field.
	label []byte
	// joined is whether the input is a side of a join.
	joined  bool
	idMode  spec.IDMode
	times   instant.Parser
	limits  expr.Limits
	columns []Column
	// names lists the top-level properties that are needed. A property's index here is its slot.
	names    []string
	op, time field
	// revision has no name if the input has no revisions.
	revision field
	id, key  []field
	// operands has one element for each column.
	operands []operand
	// where and each are nil if the input has none. itemSlot is the slot of the current item.
	where, each *expression
	itemSlot    int
	// hasItems is whether the operands of a put are its items.
	hasItems bool
	// byKey is the job if the keys that are read here have their own calendars, and is nil otherwise.
	byKey *spec.Spec
	// maps computes the mapped fields, whose names are in mapNames.
	maps []expression
	// conditions has the distinct wheres of the columns.
	conditions []expression
	watched    []watchedField
	mapNames   []string
	// expressions counts them all.
	expressions int
}

// field is a dotted name, with the routes by which an event could have it, best first.
type field struct {
	name   string
	routes []route
	// directSlot is a shortcut for a field whose only route is an unmapped top-level property: it
	// is that property's slot plus one. It is 0 for any other field.
	directSlot int
}

// route is one way to reach a field: a top-level property, and a name to find inside it.
type route struct {
	// slot indexes inputSchema.names.
	slot int
	// mapping indexes inputSchema.maps if a mapped field overrides the property, and is otherwise
	// -1.
	mapping int
	// inside is the dotted name within the property, or "" for the property itself.
	inside string
	// fixed, unless it is nil, is the field's value whatever the event has.
	fixed []byte
}

// operand says where the value of one column comes from.
type operand struct {
	field field
	// where indexes inputSchema.conditions, or is -1 if the column has no where.
	where int
}

// expression is a program with the fields that it reads. setting is its path in the spec, for
// errors.
type expression struct {
	program *expr.Program
	fields  []field
	setting string
	// index tells it from the schema's other expressions, from 0.
	index int
}

// watchedField is a field to warn about if no event of a request has it.
type watchedField struct {
	field
	// consequence ends the warning: it says what the field's absence leads to.
	consequence string
}

// newInputSchema prepares to read the columns from the input that has the given index in the spec.
func newInputSchema(job *spec.Spec, number int, columns []Column) *inputSchema {
	in := &job.Inputs[number]
	s := &inputSchema{
		input:  in,
		number: uint8(number),
		joined: job.Join != nil,
		idMode: in.IDMode,
		times:  instant.Parser{Unit: in.TimeUnit, Zone: job.Zone, Layout: in.TimeFormat},
		limits: job.Limits,
	}
	if job.Named() {
		s.prefix = in.Name + ":"
	}
	if job.Named() && job.Join == nil {
		s.label = row.AppendText(nil, in.Name)
	}
	s.hasItems = job.HasEach()
	if job.Window.IsByKey() && (job.Join == nil || !job.Join.Regroups && job.Join.Left == number) {
		s.byKey = job
	}
	if in.Each != nil {
		s.each = new(s.expression(in.Each, in.Path("each")))
		s.itemSlot = s.slotOf(spec.ItemField)
	}
	// No map may override the ID or the time of a chained input, so they are looked up before the
	// mapped names are known.
	if in.From != "" {
		s.id = s.fields(in.ID, "")
		s.time = s.field(in.Time, "")
	}
	s.addWhereAndMap(in.Where, in.Map, in.Path(""))
	if in.From == "" {
		s.id = s.fields(in.ID, "")
		s.time = s.field(in.Time, "")
	}
	s.key = s.fields(in.Key, `that part of their key is ""`)
	s.revision = s.field(in.Revision, "")
	s.addColumns(columns, job.Join == nil && len(job.Inputs) > 1)
	s.op = s.field("_op", "")
	return s
}

// addWhereAndMap adds a where, which may be nil, and a map. path is where they stand in the spec.
func (s *inputSchema) addWhereAndMap(where *expr.Program, mappings []spec.Mapping, path string) {
	// The expressions see the event as it was sent, so their fields are looked up before the mapped
	// names are known.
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

// addColumns adds the columns that operands are read for. shared is whether other inputs have the
// same columns. Then it is normal for this input to lack some, and they are not watched.
func (s *inputSchema) addColumns(columns []Column, shared bool) {
	watchedBefore := len(s.watched)
	s.columns = columns
	consequence := "aggregates of it skip them"
	if s.joined {
		consequence = "the join's pairs lack it"
	}
	for _, column := range columns {
		// A missing revision is an error, so it is not watched for a warning.
		f := s.revision
		if column.Kind != Revision {
			f = s.field(column.Field, consequence)
		}
		s.operands = append(s.operands, operand{f, s.condition(column)})
	}
	if shared {
		s.watched = s.watched[:watchedBefore]
	}
}

// expression looks up the fields that a program reads.
func (s *inputSchema) expression(program *expr.Program, setting string) expression {
	s.expressions++
	return expression{program, s.fields(program.Fields, setting+" reads it as nil"), setting, s.expressions - 1}
}

// condition returns the index of a column's where in s.conditions, which it adds if it is new. It
// returns -1 if the column has none.
func (s *inputSchema) condition(c Column) int {
	if c.Where == nil {
		return -1
	}
	i := slices.IndexFunc(s.conditions, func(e expression) bool { return e.program.Source == c.Where.Source })
	if i >= 0 {
		return i
	}
	s.conditions = append(s.conditions, s.expression(c.Where, "aggregates."+c.Owner+".where"))
	return len(s.conditions) - 1
}

func (s *inputSchema) fields(names []string, consequence string) []field {
	list := make([]field, len(names))
	for i, name := range names {
		list[i] = s.field(name, consequence)
	}
	return list
}

// field works out the routes to a dotted name. Unless consequence is "", it also watches the field.
func (s *inputSchema) field(name, consequence string) field {
	f := field{name: name}
	if name == "" {
		return f
	}
	if name == inputField && s.label != nil {
		return field{name: name, routes: []route{{fixed: s.label}}}
	}
	for outer, inside := range splits(name) {
		// A pair has each field of its sides as a property under the whole dotted name, so only a
		// mapped field can be split there.
		if mapping := slices.Index(s.mapNames, outer); s.input != nil || mapping >= 0 {
			f.routes = append(f.routes, route{slot: s.slotOf(outer), mapping: mapping, inside: inside})
		}
	}
	if len(f.routes) == 0 {
		f.routes = []route{{slot: s.slotOf(name), mapping: -1}}
	}
	if len(f.routes) == 1 && f.routes[0].mapping < 0 {
		f.directSlot = f.routes[0].slot + 1
	}
	if consequence != "" && !slices.ContainsFunc(s.watched, func(w watchedField) bool { return w.name == name }) {
		s.watched = append(s.watched, watchedField{f, consequence})
	}
	return f
}

// inputField is the field that names an event's input, in a job where several inputs share the
// windows.
const inputField = "_input"

// slotOf returns the slot of a top-level property, which it adds to s.names if it is new.
func (s *inputSchema) slotOf(name string) int {
	if !slices.Contains(s.names, name) {
		s.names = append(s.names, name)
	}
	return slices.Index(s.names, name)
}
