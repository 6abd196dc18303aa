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
	Type          JoinType
	Left, Right   int // in Spec.Inputs
	Before, After int64
	Where         *expr.Program // or nil
	Map           []Mapping
	Regroups      bool // the pairs have Key, and not the left event's
	Key           []string
}

func parseJoin(o *object, s *Spec) *Join {
	if len(s.Inputs) != 2 {
		o.fail("", "pairs exactly two inputs, and the job has %d: name two under inputs", len(s.Inputs))
		return nil
	}
	j := &Join{Type: oneOf(o, "type", Inner, Inner, Left, AsOf)}
	names := s.InputNames()
	j.Left, j.Right = slices.Index(names, oneOf(o, "left", "", names...)), slices.Index(names, oneOf(o, "right", "", names...))
	if j.Type != AsOf {
		j.Before, j.After = o.duration("before", 0, 0), o.duration("after", 0, 0)
	}
	j.Where, j.Map, j.Regroups, j.Key = o.where(), parseMap(o.child("map")), o.take("key") != nil, o.fields("key")
	means(o, "regroups", &j.Regroups)
	o.close("a join of type " + string(j.Type))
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
	// Of two names that both fit, the longer sorts later.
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
		if input, _ := s.SideOf(name); name != "" && input < 0 && !slices.ContainsFunc(mapped, func(m Mapping) bool {
			_, ok := within(name, m.Name)
			return ok
		}) {
			o.fail(setting, "a joined event has no field %s: its fields stand under their input's name, as in %s or %s",
				fault.Quote(name), fault.Quote(s.Inputs[0].Name+"."+name), fault.Quote(s.Inputs[1].Name+"."+name))
		}
	}
}

// checkAggregateFields takes the object that holds the aggregates.
func (s *Spec) checkAggregateFields(o *object, aggregates []Aggregate) {
	for i := 0; i < len(aggregates) && s.Join != nil; i++ {
		a := &aggregates[i]
		fields := a.FieldNames()
		for _, p := range [...]*expr.Program{a.Where, a.Step} {
			if p != nil {
				fields = append(fields, p.Fields...)
			}
		}
		s.checkJoinedFields(o, "aggregates."+a.Name, s.Join.Map, fields)
	}
}
