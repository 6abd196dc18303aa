package spec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/num"
)

// Aggregate is one named value of each row.
type Aggregate struct {
	Name string
	// Where selects the events that count. It is nil if all do.
	Where *expr.Program
	// Call is the function, bound to its settings.
	function.Call
}

// FieldNames lists the fields that the function takes as its arguments. It leaves out those that
// only the expressions in Where and Step read.
func (a *Aggregate) FieldNames() []string {
	var names []string
	for _, field := range a.Fields {
		if field.Kind != function.EventTime {
			names = append(names, field.Name)
		}
	}
	return names
}

// Levels returns the aggregates whose values depend on the events before a row.
func (s *Spec) Levels() []Aggregate {
	return slices.DeleteFunc(slices.Clone(s.Aggregates), func(a Aggregate) bool { return !a.IsLevel })
}

// HasLevels reports whether there are any Levels.
func (s *Spec) HasLevels() bool {
	return slices.ContainsFunc(s.Aggregates, func(a Aggregate) bool { return a.IsLevel })
}

// UnregisteredError refuses a spec that names a registered function that this program lacks.
// It wraps the *fault.Error that a client is given.
type UnregisteredError struct {
	// Function is the name and version, such as "hll@1".
	Function string
	fault    *fault.Error
}

func (e *UnregisteredError) Error() string { return e.fault.Error() }
func (e *UnregisteredError) Unwrap() error { return e.fault }

// ParseAggregates reads a valid JSON value as aggregates over this job's events.
func (s *Spec) ParseAggregates(value jsontext.Value) ([]Aggregate, error) {
	d := &document{meaning: map[string]string{}, times: s.Times()}
	list := parseAggregates(d.parse("aggregates", value), s.functions)
	s.checkAggregateFields(d.parse("", nil), list)
	if d.mistake != nil {
		return nil, d.mistake
	}
	return list, nil
}

// parseAggregates reads the object that holds aggregates by name.
func parseAggregates(o *object, functions *function.Registry) []Aggregate {
	if len(o.names) > MaxAggregates {
		o.fail("", "has %d entries, and the limit is %d", len(o.names), MaxAggregates)
		return nil
	}
	var list []Aggregate
	for _, name := range o.names {
		if name == "" {
			o.fail("", "has an entry with an empty name")
		}
		list = append(list, parseAggregate(name, o.child(name), functions))
	}
	return list
}

// parseAggregate reads the settings that all functions share, and has the function read its own.
func parseAggregate(name string, o *object, functions *function.Registry) Aggregate {
	a := Aggregate{Name: name}
	fn := o.text("fn", "")
	found, exists := functions.Find(fn)
	if !exists {
		refuseFunction(o, fn, functions.Names())
		return a
	}
	settings := &functionSettings{object: o}
	a.Call = found.Bind(settings)
	a.Where = o.where()
	o.refuseUnknown(fn)
	o.require(fn, settings.required...)
	return a
}

// refuseFunction records that an aggregate's fn is missing or unknown.
func refuseFunction(o *object, fn string, registered []string) {
	if !function.IsVersioned(fn) {
		o.failChoice("fn", fn, slices.Concat(function.BuiltinNames(), registered))
		return
	}
	available := "this server has no registered aggregates"
	if len(registered) > 0 {
		available = "the registered aggregates are " + strings.Join(registered, ", ")
	}
	refusal := fault.InField(fault.InvalidSpec, o.pathOf("fn"), "%s is not registered: %s", fault.Quote(fn), available)
	o.record(&UnregisteredError{Function: fn, fault: refusal})
}

// functionSettings is the function.Settings of one aggregate's object.
type functionSettings struct {
	object *object
	// required collects the names given to Require. They are checked after the unknown settings.
	required []string
}

func (s *functionSettings) Text(name string) string     { return s.object.text(name, "") }
func (s *functionSettings) Fields(name string) []string { return s.object.fields(name) }
func (s *functionSettings) Positive(name string) int64  { return s.object.positive(name) }
func (s *functionSettings) Require(names ...string)     { s.required = append(s.required, names...) }

func (s *functionSettings) Flag(name string) bool { return s.object.flag(name) }

func (s *functionSettings) Duration(name string, fallback int64) int64 {
	return s.object.duration(name, fallback, 1)
}

func (s *functionSettings) OneOf(name string, choices ...string) string {
	return oneOf(s.object, name, choices[0], choices...)
}

func (s *functionSettings) Expression(name string, scope expr.Scope) *expr.Program {
	return s.object.expression(name, scope)
}

func (s *functionSettings) Refuse(name, format string, args ...any) {
	s.object.fail(name, "%s", fmt.Sprintf(format, args...))
}

func (s *functionSettings) Fraction(name string) num.Decimal {
	value := s.object.take(name)
	q, err := num.Parse(value)
	if value != nil && (err != nil || q.Sign() < 0 || q.Cmp(num.Int(1)) > 0) {
		s.object.fail(name, "must be a number from 0 to 1")
	}
	recordMeaning(s.object, name, new(q.String()))
	return q
}

func (s *functionSettings) JSON(name string) []byte {
	value := s.object.take(name)
	if value == nil {
		return nil
	}
	// The order of an object's members is no part of the meaning. The value is valid, so this cannot fail.
	sorted, _ := jsontext.AppendFormat(nil, value, jsontext.ReorderRawObjects(true))
	recordMeaning(s.object, name, new(string(sorted)))
	return sorted
}
