package rewrite

import (
	"bytes"
	"slices"
	"strings"

	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
)

// Criteria is what a request asks to erase. A line must meet all that it has.
type Criteria struct {
	// Key is the first parts of a key.
	Key []string `json:"key,omitempty"`
	// IDs are as the job names its events.
	IDs   []string `json:"ids,omitempty"`
	Where string   `json:"where,omitempty"`
}

// Check refuses criteria that do not fit a job.
func (c *Criteria) Check(job *spec.Spec) error {
	_, err := c.condition(job)
	switch {
	case len(c.Key) == 0 && len(c.IDs) == 0 && c.Where == "":
		return fault.New(fault.InvalidRequest, "an erasure needs key, ids or where: to erase everything, delete the job")
	case len(c.Key) > 0 && job.Join != nil && job.Join.Regroups:
		return fault.InField(fault.InvalidRequest, "key", "could be that of the inputs or that of the join's rows: use where")
	case len(c.Key) > len(job.KeyFields()):
		return fault.InField(fault.InvalidRequest, "key", "has %d parts, and the job's key has %d, %q", len(c.Key), len(job.KeyFields()), job.KeyFields())
	}
	return err
}

func (c *Criteria) condition(job *spec.Spec) (*expr.Program, error) {
	if c.Where == "" {
		return nil, nil
	}
	where, err := job.Condition(c.Where)
	for i := 0; i < len(job.Inputs) && err == nil; i++ {
		err = job.Inputs[i].CheckWholeEvent("where", where.Fields)
	}
	return where, err
}

// Order returns the order, without its stamp, for a job with some specs.
func (c *Criteria) Order(specs journal.Specs) (Order, error) {
	where, err := c.condition(specs.Latest().Spec)
	m := &criteriaMatcher{Criteria: c, specs: specs, key: row.KeyOf(c.Key...), where: where, ids: map[string]bool{}, selectors: map[[2]int]*event.Selector{}}
	for _, id := range c.IDs {
		m.ids[id] = true
	}
	order := Order{Match: m.matches, IsByID: len(c.Key) == 0 && c.Where == ""}
	if len(c.IDs) == 0 && c.Where == "" {
		order.WholeKey = &m.key
	}
	return order, err
}

type criteriaMatcher struct {
	*Criteria
	specs journal.Specs
	key   row.Key
	where *expr.Program
	ids   map[string]bool
	// selectors are by era and input.
	selectors map[[2]int]*event.Selector
}

func (m *criteriaMatcher) matches(line store.Line, sent *event.Line, isRefused bool) (bool, error) {
	selector := m.selectorOf(line)
	if !selector.Load(line.Stored) {
		return m.mayBeAbout(line.Raw, m.specs.Latest().Spec.Named()), nil
	}
	if len(m.ids) > 0 && !m.ids[string(sent.ID)] || !selector.HasKey(m.key) {
		return false, nil
	}
	if m.where != nil && line.Form == event.ByID { // It has no fields, and goes if its event does.
		return false, nil
	}
	passes, why := selector.Passes()
	switch {
	case why == nil:
		return passes, nil
	case isRefused: // It cannot be shown not to match.
		return true, nil
	case sent.Op == event.Retract:
		return false, nil
	}
	return false, fault.InField(fault.InvalidRequest, "where", "on event %s, %s", fault.Quote(sent.ID), why.Detail)
}

// mayBeAbout reports whether a line that is no JSON object has the text of the key and of one of the IDs.
// Those start with their inputs' names if the inputs are named.
func (m *criteriaMatcher) mayBeAbout(text []byte, isNamed bool) bool {
	lacks := func(part string) bool { return !bytes.Contains(text, []byte(part)) }
	hasID := func(id string) bool {
		if isNamed {
			_, id, _ = strings.Cut(id, ":")
		}
		return !lacks(id)
	}
	return !slices.ContainsFunc(m.Key, lacks) && (len(m.IDs) == 0 || slices.ContainsFunc(m.IDs, hasID))
}

// selectorOf returns the selector of the current spec for a line or, if its input is gone, that of its own era.
func (m *criteriaMatcher) selectorOf(line store.Line) *event.Selector {
	place := [2]int{m.specs.Era, int(m.specs.Lineage.InEra(m.specs.Era, line).Input)}
	if place[1] == store.NoInput {
		place = [2]int{m.specs.Lineage.EraOfLine(line.Seq), int(line.Input)}
	}
	if m.selectors[place] == nil {
		m.selectors[place] = event.NewSelector(m.specs.InEra(place[0]).Latest().Spec, place[1], m.where, nil)
	}
	return m.selectors[place]
}
