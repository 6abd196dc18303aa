package journal

import (
	"errors"
	"fmt"
	"slices"

	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/zone"
)

// Compiled is a job's spec as one set of rules reads it, with what follows from it: the plan
// of its aggregates, and the schema that reads its events.
type Compiled struct {
	Spec   *spec.Spec
	Plan   *agg.Plan
	Schema *event.Schema
}

// Compile prepares a spec for use.
func Compile(s *spec.Spec) Compiled {
	plan := agg.NewPlan(s)
	return Compiled{Spec: s, Plan: plan, Schema: event.NewSchema(s, plan.Columns())}
}

// Specs is how one era of a job reads its journal. It is never modified. Its specs may lack later
// patches, on which no row depends.
type Specs struct {
	// ByRules has one Compiled for each set of rules that the era has run under, oldest first. A stored
	// line is always read under the rules that it was committed under, so the old ones stay.
	ByRules []Compiled
	Era     int
	// Lineage is the whole job's.
	Lineage *store.Lineage
	// earlier has the ByRules of each era before the job's current one.
	earlier [][]Compiled
}

// Latest returns the spec that new lines are read with.
func (s Specs) Latest() Compiled { return s.ByRules[len(s.ByRules)-1] }

// History returns the sets of rules, in the same order as ByRules.
func (s Specs) History() rules.History { return s.Latest().Spec.Rules }

// With returns the specs of an era that goes on under more rules.
func (s Specs) With(upgraded Compiled) Specs {
	s.ByRules = append(slices.Clip(s.ByRules), upgraded)
	return s
}

// InEra returns the specs of the same or an earlier era.
func (s Specs) InEra(era int) Specs {
	if era != s.Era {
		s.ByRules = s.earlier[era]
		s.Era = era
	}
	return s
}

// LoadSpecs compiles the specs of a job's file, and returns those of its current era.
func LoadSpecs(meta *store.Meta, functions *function.Registry) (Specs, error) {
	specs := Specs{Era: meta.Lineage.Era(), Lineage: new(meta.Lineage.Clone())}
	for _, m := range meta.Lineage.Migrations {
		byRules, err := compileByRules(m.EarlierSpec, m.EarlierRules, functions)
		if err != nil {
			return Specs{}, err
		}
		specs.earlier = append(specs.earlier, byRules)
	}
	var err error
	specs.ByRules, err = compileByRules(meta.Spec, meta.Rules, functions)
	return specs, err
}

func compileByRules(text []byte, history rules.History, functions *function.Registry) (all []Compiled, _ error) {
	latest, err := ParseStored(text, history, functions)
	if err != nil {
		return nil, unreadableSpec(err)
	}
	for n := 1; n < len(latest.Rules); n++ {
		earlier, err := latest.Under(latest.Rules[:n])
		if err != nil {
			return nil, unreadableSpec(err)
		}
		all = append(all, Compile(earlier))
	}
	return append(all, Compile(latest)), nil
}

// unreadableSpec explains a stored spec that does not parse. Unless it names an aggregate that is
// not registered, a newer server wrote it, since this one stores only specs that it can read.
func unreadableSpec(err error) error {
	if _, unregistered := errors.AsType[*spec.UnregisteredError](err); unregistered {
		return err
	}
	return fmt.Errorf("its spec does not read (%s): %w", err.Error(), store.ErrNewerFormat)
}

// ParseStored reads the spec of a job's file or export. Format 1 has no history, since
// all its jobs ran under the same rules.
func ParseStored(text []byte, history rules.History, functions *function.Registry) (*spec.Spec, error) {
	if history == nil {
		return spec.ParseNew(text, rules.First, zone.OfFormat1(), functions)
	}
	return spec.ParseUnder(text, history, functions)
}
