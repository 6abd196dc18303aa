// Package usage works out what a job does with each field of an input's events. The formats need
// that to decode a body: a table's cell is read as a number only if the job computes with it.
package usage

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/spec"
)

// Use is what a job does with a field. If it does several things, the highest Use counts.
type Use uint8

// These are the uses, from the lowest.
const (
	Unused Use = iota
	// AsText is for a field that is only compared or counted.
	AsText
	// asTimeArgument is for a field that an expression may pass to a time function. It is only
	// recorded in Fields.timeArguments, and UseOf never returns it.
	asTimeArgument
	// AsTime is for the event's time.
	AsTime
	// AsValue is for a field that is kept or sorted, whatever its type. A table's numbers in it are
	// read as numbers.
	AsValue
	// AsNumber is for a field that is computed with, or used in a way that a number would suit.
	AsNumber
)

// Fields is what a job takes from one input's events.
type Fields struct {
	// Decimal is the decimal mark of tables. It starts as the input's, and a request may override
	// it.
	Decimal spec.Decimal
	Input   *spec.Input
	// Zone is the job's time zone.
	Zone *time.Location
	// Whole is whether rows or expressions take the event with all its fields.
	Whole bool

	uses  map[string]Use
	roles map[string]Role
	// parents has the fields that a dotted name in uses reaches into.
	parents map[string]bool
	// computed has the fields that are read as times or numbers, and not merely kept or compared.
	computed map[string]bool
	// timeArguments has the fields of the expressions that call a time function.
	timeArguments map[string]bool
}

// TakesTables reports whether the input's format allows a table. Every other format takes only
// JSON.
func (f Fields) TakesTables() bool { return f.Input.Format == spec.Plain }

// FieldsOf collects the fields that a spec names, for the input that has the given index.
func FieldsOf(job *spec.Spec, input int) Fields {
	in := &job.Inputs[input]
	f := Fields{
		Decimal:       in.Decimal,
		Input:         in,
		Zone:          job.Zone,
		Whole:         job.Window.Type == spec.NoWindow,
		uses:          map[string]Use{},
		roles:         rolesOf(job, input),
		parents:       map[string]bool{},
		computed:      map[string]bool{},
		timeArguments: map[string]bool{},
	}
	note := func(u Use, names ...string) {
		for _, name := range names {
			if name != "" {
				f.note(u, name)
			}
		}
	}
	note(AsText, slices.Concat(in.ID, in.Key, []string{"_op"})...)
	note(AsTime, in.Time)
	note(AsValue, in.Revision)
	noteExpressions(note, in.Map, in.Where, in.Each)
	if job.Join != nil {
		// From here on the names are those of pairs, of which only this input's side counts.
		noteOwn := note
		note = func(u Use, names ...string) {
			for _, name := range names {
				if side, field := job.SideOf(name); side == input {
					noteOwn(u, field)
					f.Whole = f.Whole || field == ""
				}
			}
		}
		note(AsText, job.Join.Key...)
		noteExpressions(note, job.Join.Map, job.Join.Where)
	}
	for _, a := range job.Aggregates {
		for _, field := range a.Fields {
			switch field.Kind {
			case aggregate.Number:
				note(AsNumber, field.Name)
			case aggregate.JSON, function.Ordinal:
				note(AsValue, field.Name)
			default:
				note(AsText, field.Name)
			}
		}
		noteExpressions(note, nil, a.Where, a.Step)
	}
	// A field that the map overrides is read as it was sent only by the input's own expressions.
	for _, m := range in.Map {
		if f.uses[m.Name] > AsText && !readsAsNumber(in, m.Name) {
			f.uses[m.Name] = AsText
			f.computed[m.Name] = false
		}
	}
	return f
}

// note records one use of a field.
func (f Fields) note(u Use, name string) {
	if u == asTimeArgument {
		f.timeArguments[name] = true
		return
	}
	f.uses[name] = max(f.uses[name], u)
	f.computed[name] = f.computed[name] || u == AsTime || u == AsNumber
	for i, c := range name {
		if c == '.' {
			f.parents[name[:i]] = true
		}
	}
}

// timeCall finds a call of a function that reads its argument as a time.
var timeCall = regexp.MustCompile(`\b(date|unix|unixMilli|year|month|day|hour|minute|second|weekday|format)\s*\(`)

// noteExpressions calls note with the fields that some mappings and programs read. A program may be
// nil.
func noteExpressions(note func(Use, ...string), mappings []spec.Mapping, programs ...*expr.Program) {
	for _, m := range mappings {
		programs = append(programs, m.Value)
	}
	for _, p := range programs {
		if p == nil {
			continue
		}
		note(AsText, p.Fields...)
		note(AsNumber, p.Computed...)
		if timeCall.MatchString(p.Source) {
			note(asTimeArgument, p.Fields...)
		}
	}
}

// readsAsNumber reports whether the input's where or map computes with a field.
func readsAsNumber(in *spec.Input, name string) (reads bool) {
	noteExpressions(func(u Use, names ...string) { reads = reads || u == AsNumber && slices.Contains(names, name) }, in.Map, in.Where, in.Each)
	return reads
}

// Names returns the fields that the job uses, sorted.
func (f Fields) Names() []string { return slices.Sorted(maps.Keys(f.uses)) }

// UseOf returns what the job does with a field.
func (f Fields) UseOf(field string) Use { return f.uses[field] }

// RoleOf returns the roles of a field as it is sent.
func (f Fields) RoleOf(field string) Role { return f.roles[field] }

// Computes reports whether the job reads a field as a time or a number.
func (f Fields) Computes(field string) bool { return f.computed[field] }

// ReachesInto reports whether the job uses a field inside the given one.
func (f Fields) ReachesInto(field string) bool { return f.parents[field] }

// MeansNull reports whether the input lists a cell's text among those that stand for null.
func (f Fields) MeansNull(cell string) bool {
	_, found := slices.BinarySearch(f.Input.Null, cell)
	return found
}

// Reaches reports whether the job uses a field, or one inside it.
func (f Fields) Reaches(field string) bool { return f.uses[field] != Unused || f.parents[field] }

// MayReadAsTime reports whether the job could take a field's text for a time.
func (f Fields) MayReadAsTime(field string) bool { return f.computed[field] || f.timeArguments[field] }

// overrides reports whether the input's map sets a field.
func (f Fields) overrides(field string) bool {
	return slices.ContainsFunc(f.Input.Map, func(m spec.Mapping) bool { return m.Name == field })
}

// DependsOn reports whether the value that is sent for a field can show in the job's rows.
func (f Fields) DependsOn(field string) bool {
	if !f.overrides(field) {
		return f.Whole || f.Reaches(field)
	}
	// Only the input's own expressions see a field before the map overrides it.
	within := func(name string) bool { return name == field || strings.HasPrefix(name, field+".") }
	read := false
	noteExpressions(func(_ Use, names ...string) { read = read || slices.ContainsFunc(names, within) }, f.Input.Map, f.Input.Where, f.Input.Each)
	return read
}

// GuessesUnit reports whether a field is the event's time, and the unit of a number there would be
// guessed from its size.
func (f Fields) GuessesUnit(field string) bool {
	return field == f.Input.Time && f.Input.TimeUnit == instant.Auto && f.Input.TimeFormat == nil && !f.overrides(field)
}
