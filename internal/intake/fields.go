package intake

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/spec"
)

// use is what a job does with a field. Of several, the highest counts.
type use uint8

const (
	unused use = iota
	asText
	asTimeArgument // perhaps, in an expression; only Fields.timed records it
	asTime
	asValue  // kept or put in order, whatever it is; a table's numbers are read as numbers
	asNumber // or in some way that a number would do for
)

// Fields is what a job takes from one input's events.
type Fields struct {
	// Decimal is the input's, unless the caller knows better.
	Decimal spec.Decimal

	input    *spec.Input
	zone     *time.Location
	uses     map[string]use
	roles    map[string]role
	outer    map[string]bool // the fields that a dotted name in uses reaches into
	computed map[string]bool // the fields that are read as times or numbers, and not merely kept or compared
	timed    map[string]bool // the fields of expressions that call a time function
	whole    bool            // whether rows or expressions take the event with all its fields
}

// TakesTables reports whether the input's format allows a table. Any other takes only JSON.
func (f Fields) TakesTables() bool { return f.input.Format == spec.Plain }

// FieldsOf collects the fields that a spec names of one of its inputs.
func FieldsOf(job *spec.Spec, input int) Fields {
	in := &job.Inputs[input]
	f := Fields{
		Decimal: in.Decimal, input: in, zone: job.Zone, whole: job.Window.Type == spec.NoWindow,
		uses: map[string]use{}, roles: rolesOf(job, input),
		outer: map[string]bool{}, computed: map[string]bool{}, timed: map[string]bool{},
	}
	note := func(u use, names ...string) {
		for _, name := range names {
			if name != "" {
				f.note(u, name)
			}
		}
	}
	note(asText, slices.Concat(in.ID, in.Key, []string{"_op"})...)
	note(asTime, in.Time)
	note(asValue, in.Revision)
	noteExpressions(note, in.Map, in.Where)
	if job.Join != nil {
		noteOwn := note
		note = func(u use, names ...string) {
			for _, name := range names {
				if side, field := job.SideOf(name); side == input {
					noteOwn(u, field)
					f.whole = f.whole || field == ""
				}
			}
		}
		note(asText, job.Join.Key...)
		noteExpressions(note, job.Join.Map, job.Join.Where)
	}
	for _, a := range job.Aggregates {
		for _, field := range a.Fields {
			switch field.Kind {
			case aggregate.Number:
				note(asNumber, field.Name)
			case aggregate.JSON:
				note(asValue, field.Name)
			default:
				note(asText, field.Name)
			}
		}
		noteExpressions(note, nil, a.Where, a.Step)
	}
	// A mapping that overrides a field is all that reads it as it was sent.
	for _, m := range in.Map {
		if f.uses[m.Name] > asText && !readsAsNumber(in, m.Name) {
			f.uses[m.Name], f.computed[m.Name] = asText, false
		}
	}
	return f
}

func (f Fields) note(u use, name string) {
	if u == asTimeArgument {
		f.timed[name] = true
		return
	}
	f.uses[name] = max(f.uses[name], u)
	f.computed[name] = f.computed[name] || u == asTime || u == asNumber
	for i, c := range name {
		if c == '.' {
			f.outer[name[:i]] = true
		}
	}
}

// timeCall finds a call of a function that reads its argument as a time.
var timeCall = regexp.MustCompile(`\b(date|unix|unixMilli|year|month|day|hour|minute|second|weekday|format)\s*\(`)

func noteExpressions(note func(use, ...string), mappings []spec.Mapping, programs ...*expr.Program) {
	for _, m := range mappings {
		programs = append(programs, m.Value)
	}
	for _, p := range programs {
		if p != nil {
			note(asText, p.Fields...)
			note(asNumber, p.Computed...)
		}
		if p != nil && timeCall.MatchString(p.Source) {
			note(asTimeArgument, p.Fields...)
		}
	}
}

func readsAsNumber(in *spec.Input, name string) (reads bool) {
	noteExpressions(func(u use, names ...string) { reads = reads || u == asNumber && slices.Contains(names, name) }, in.Map, in.Where)
	return reads
}

// reaches reports whether the job uses a field, or one inside it.
func (f Fields) reaches(field string) bool { return f.uses[field] != unused || f.outer[field] }

// mayReadAsTime reports whether the job could take a field's text for a time.
func (f Fields) mayReadAsTime(field string) bool { return f.computed[field] || f.timed[field] }

// overrides reports whether the input's map sets a field.
func (f Fields) overrides(field string) bool {
	return slices.ContainsFunc(f.input.Map, func(m spec.Mapping) bool { return m.Name == field })
}

// dependsOn reports whether the value that is sent for a field can show in the job's rows.
func (f Fields) dependsOn(field string) bool {
	if !f.overrides(field) {
		return f.whole || f.reaches(field)
	}
	// Only the input's own expressions see a field before the map overrides it.
	within := func(name string) bool { return name == field || strings.HasPrefix(name, field+".") }
	read := false
	noteExpressions(func(_ use, names ...string) { read = read || slices.ContainsFunc(names, within) }, f.input.Map, f.input.Where)
	return read
}

// guessesUnit reports whether a field is the time, and a number there would be read by its size.
func (f Fields) guessesUnit(field string) bool {
	return field == f.input.Time && f.input.TimeUnit == instant.Auto && f.input.TimeFormat == nil && !f.overrides(field)
}
