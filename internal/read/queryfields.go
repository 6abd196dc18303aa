package read

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/writer"
)

// fieldSearch finds the fields of a query that no event has, which is usually a spelling
// mistake. It stops reading once it has seen them all, so it costs a correct query little.
type fieldSearch struct {
	job       writer.Era
	unseen    []usedField
	hadEvents bool
}

// usedField is a field that a query reads, and what follows if no event has it.
type usedField struct {
	name, effect string
}

func newFieldSearch(job writer.Era, q *Query) *fieldSearch {
	s := &fieldSearch{job: job}
	s.use(`that part of each group's key is ""`, q.GroupBy...)
	for _, a := range q.Aggregates {
		owner := "the aggregate " + fault.Quote(a.Name)
		s.use(owner+" has nothing to read", a.FieldNames()...)
		s.useFieldsOf(a.Where, "the where of "+owner)
		s.useFieldsOf(a.Step, "the step of "+owner)
	}
	return s
}

func (s *fieldSearch) use(effect string, names ...string) {
	for _, name := range names {
		known := slices.ContainsFunc(s.unseen, func(f usedField) bool { return f.name == name })
		if name != "" && !known {
			s.unseen = append(s.unseen, usedField{name, effect})
		}
	}
}

func (s *fieldSearch) useFieldsOf(program *expr.Program, setting string) {
	if program != nil {
		s.use(setting+" finds no value", program.Fields...)
	}
}

// read looks for the unseen fields in some of the query's events. It counts them with a
// query of its own, so that mapped, nested and joined fields are found as the user's query finds them.
func (s *fieldSearch) read(ctx context.Context, r *store.Reader, members []engine.Pair) error {
	const eventsPerCount = 512
	s.hadEvents = true
	for part := range slices.Chunk(members, eventsPerCount) {
		if len(s.unseen) == 0 {
			break
		}
		counting := Query{Span: row.Always}
		for _, f := range s.unseen {
			counting.Aggregates = append(counting.Aggregates, spec.Aggregate{Name: f.name, Call: function.Count(f.name)})
		}
		t := newTally(s.job, &counting)
		if err := t.read(ctx, r, part); err != nil {
			return err
		}
		groups, err := t.finish(ctx)
		if err != nil {
			return err
		}
		var counts map[string]int
		if err := json.Unmarshal(groups[0].Values, &counts); err != nil {
			return err
		}
		s.unseen = slices.DeleteFunc(s.unseen, func(f usedField) bool { return counts[f.name] > 0 })
	}
	return nil
}

// warnings names the fields that were not seen. A range without events says nothing about them.
func (s *fieldSearch) warnings() []string {
	if !s.hadEvents {
		return nil
	}
	var list []string
	for _, f := range s.unseen {
		list = append(list, fmt.Sprintf("none of the events in the range has a value in the field %s, so %s: check its spelling",
			fault.Quote(f.name), f.effect))
	}
	return list
}
