package intake

import (
	"slices"
	"strings"

	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/spec"
)

// use is what a job does with a field. Of several, the highest counts.
type use uint8

const (
	unused use = iota
	asText
	asTime
	asNumber // or in some way that a number would do for
)

// Fields is what a job takes from one input's events.
type Fields struct {
	// Decimal is the input's, unless the caller knows better.
	Decimal spec.Decimal

	input *spec.Input
	uses  map[string]use
}

// FieldsOf collects the fields that a spec names of one of its inputs.
func FieldsOf(job *spec.Spec, input int) Fields {
	in := &job.Inputs[input]
	f := Fields{Decimal: in.Decimal, input: in, uses: map[string]use{}}
	note := func(u use, names ...string) {
		for _, name := range names {
			if name != "" {
				f.uses[name] = max(f.uses[name], u)
			}
		}
	}
	note(asText, slices.Concat(in.ID, in.Key, []string{"_op"})...)
	note(asTime, in.Time)
	note(asNumber, in.Revision)
	noteExpressions(note, in.Map, in.Where)
	if job.Join != nil {
		noteOwn := note
		note = func(u use, names ...string) {
			for _, name := range names {
				if side, field := job.SideOf(name); side == input {
					noteOwn(u, field)
				}
			}
		}
		note(asText, job.Join.Key...)
		noteExpressions(note, job.Join.Map, job.Join.Where)
	}
	for _, a := range job.Aggregates {
		if a.Fn == spec.Count || a.Fn == spec.Distinct || a.Fn == spec.TopK {
			note(asText, a.Field)
		} else {
			note(asNumber, a.Field)
		}
		note(asNumber, a.Weight)
		noteExpressions(note, nil, a.Where, a.Step)
	}
	// A mapping that overrides a field is all that reads it as it was sent.
	for _, m := range in.Map {
		if f.uses[m.Name] > asText && !readsAsNumber(in, m.Name) {
			f.uses[m.Name] = asText
		}
	}
	return f
}

func noteExpressions(note func(use, ...string), mappings []spec.Mapping, programs ...*expr.Program) {
	for _, m := range mappings {
		programs = append(programs, m.Value)
	}
	for _, p := range programs {
		if p != nil {
			note(asText, p.Fields...)
			note(asNumber, p.Computed...)
		}
	}
}

func readsAsNumber(in *spec.Input, name string) (reads bool) {
	noteExpressions(func(u use, names ...string) { reads = reads || u == asNumber && slices.Contains(names, name) }, in.Map, in.Where)
	return reads
}

// reaches reports whether the job uses a field, or one inside it.
func (f Fields) reaches(field string) bool {
	for name := range f.uses {
		if name == field || strings.HasPrefix(name, field+".") {
			return true
		}
	}
	return false
}

// guessesUnit reports whether a field is the time, and a number there would be read by its size.
func (f Fields) guessesUnit(field string) bool {
	return field == f.input.Time && f.input.TimeUnit == instant.Auto && f.input.TimeFormat == nil &&
		!slices.ContainsFunc(f.input.Map, func(m spec.Mapping) bool { return m.Name == field })
}
