package spec

import (
	"slices"
	"strings"

	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/fault"
)

// JoinType says which right events a left one is paired with.
type JoinType string

// The join types.
const (
	Inner JoinType = "inner"
	Left  JoinType = "left"
	AsOf  JoinType = "asof"
)

// Join pairs the events of two inputs on their keys.
type Join struct {
	Type JoinType
	// Left and Right are indexes into Spec.Inputs.
	Left, Right int
	// Before and After are how much earlier and later than the left event a right one may be.
	// An asof join has neither.
	Before, After int64
	// Where selects the pairs that count. It is nil if all do.
	Where *expr.Program
	Map   []Mapping
	// Regroups is whether the fields in Key make a pair's key. If not, a pair has its left event's.
	Regroups bool
	Key      []string
}

// parseJoin reads the join of a spec whose inputs have been read.
func parseJoin(o *object, s *Spec) *Join {
	if len(s.Inputs) != 2 {
		o.fail("", "pairs exactly two inputs, and the job has %d: name two under inputs", len(s.Inputs))
		return nil
	}
	j := &Join{Type: oneOf(o, "type", Inner, Inner, Left, AsOf)}
	names := s.InputNames()
	j.Left = slices.Index(names, oneOf(o, "left", "", names...))
	j.Right = slices.Index(names, oneOf(o, "right", "", names...))
	if j.Type != AsOf {
		j.Before = o.duration("before", 0, 0)
		j.After = o.duration("after", 0, 0)
	}
	j.Where = o.where()
	j.Map = parseMap(o.child("map"))
	j.Regroups = o.has("key")
	j.Key = o.fields("key")
	recordMeaning(o, "regroups", &j.Regroups)
	o.refuseUnknown("a join of type " + string(j.Type))
	if j.Left == j.Right {
		o.fail("right", "must be the other input: left names this one too")
	} else if len(s.Inputs[0].Key) == 0 {
		o.fail("", "pairs events on their key, and the inputs have none: set %s and %s", s.Inputs[0].Path("key"), s.Inputs[1].Path("key"))
	}
	if j.Where != nil {
		s.checkJoinedFields(o, "where", nil, j.Where.Fields)
	}
	for _, m := range j.Map {
		if m.Value != nil {
			s.checkJoinedFields(o, "map."+m.Name, nil, m.Value.Fields)
		}
	}
	s.checkJoinedFields(o, "key", j.Map, j.Key)
	return j
}

// within returns what is left of a dotted name that is, or reaches into, a field.
func within(name, field string) (rest string, ok bool) {
	if name == field {
		return "", true
	}
	return strings.CutPrefix(name, field+".")
}

// SideOf returns the input that a joined event's field comes from, or -1, and the
// field's name there, which is "" for the whole event.
func (s *Spec) SideOf(name string) (input int, field string) {
	// If the names of both inputs fit, as "a" and "a.b" may, the longer one wins. It sorts later.
	for i, in := range slices.Backward(s.Inputs) {
		if rest, ok := within(name, in.Name); ok {
			return i, rest
		}
	}
	return -1, ""
}

// checkJoinedFields refuses a field that no joined event can have.
func (s *Spec) checkJoinedFields(o *object, setting string, mapped []Mapping, fields []string) {
	for _, name := range fields {
		input, _ := s.SideOf(name)
		isMapped := slices.ContainsFunc(mapped, func(m Mapping) bool {
			_, reaches := within(name, m.Name)
			return reaches
		})
		if name != "" && input < 0 && !isMapped {
			o.fail(setting, "a joined event has no field %s: its fields stand under their input's name, as in %s or %s",
				fault.Quote(name), fault.Quote(s.Inputs[0].Name+"."+name), fault.Quote(s.Inputs[1].Name+"."+name))
		}
	}
}

// checkAggregateFields refuses an aggregate of a join that reads a field that no pair can have.
// The object is the one that has the setting "aggregates".
func (s *Spec) checkAggregateFields(o *object, aggregates []Aggregate) {
	if s.Join == nil {
		return
	}
	for _, a := range aggregates {
		fields := a.FieldNames()
		for _, p := range [...]*expr.Program{a.Where, a.Step} {
			if p != nil {
				fields = append(fields, p.Fields...)
			}
		}
		s.checkJoinedFields(o, "aggregates."+a.Name, s.Join.Map, fields)
	}
}
