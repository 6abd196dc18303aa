package model

import (
	"maps"
	"slices"
)

type join struct {
	Type, Left, Right string
	Before, After     duration
	Where             condition
	Map               map[string]mapping
	// Key is nil to keep the left event's.
	Key []string

	// known caches the results of pair.
	known map[[2]*event]*event
}

// matches returns the right events that a left one is paired with.
func (j *join) matches(left *event, events map[string]*event) (rights []*event) {
	for _, e := range events {
		if e.input != j.Right || !slices.Equal(e.key, left.key) || slices.Contains(e.key, "") || e.time > left.time+j.After.ms() {
			continue
		}
		if j.Type == "asof" && byTime(e, left) <= 0 || j.Type != "asof" && e.time >= left.time-j.Before.ms() {
			rights = append(rights, e)
		}
	}
	if j.Type == "asof" && len(rights) > 0 {
		return []*event{slices.MaxFunc(rights, byTimeAndID)}
	}
	return rights
}

// pairs returns every pair, also those that the join's where leaves out.
func (s *spec) pairs(events map[string]*event) (pairs []*event) {
	for _, left := range events {
		if left.input != s.Join.Left {
			continue
		}
		rights := s.Join.matches(left, events)
		if len(rights) == 0 && s.Join.Type != "inner" {
			rights = []*event{nil}
		}
		for _, right := range rights {
			pairs = append(pairs, s.pair(left, right))
		}
	}
	return pairs
}

func (s *spec) pair(left, right *event) *event {
	j := s.Join
	if p := j.known[[2]*event{left, right}]; p != nil {
		return p
	}
	p := &event{time: left.time, nanos: left.nanos, key: left.key, left: left, right: right, sent: fields{j.Right: {kind: null}}}
	for _, e := range p.sources() {
		maps.Copy(p.sent, e.asSide())
	}
	p.fields, p.filtered = maps.Clone(p.sent), !j.Where.holds(p.sent)
	for name, compute := range j.Map {
		p.fields[name] = compute(p.sent)
		p.unreadable = p.unreadable || p.fields[name].kind == failed
	}
	if j.Key != nil {
		p.key = []string{}
		for _, field := range j.Key {
			p.key = append(p.key, p.fields[field].text)
		}
	}
	for _, a := range s.Aggregates {
		p.unreadable = p.unreadable || !a.accepts(p.fields)
	}
	j.known[[2]*event{left, right}] = p
	return p
}

// asSide returns an event's fields as a pair has them.
func (e *event) asSide() fields {
	side := fields{e.input: {kind: other, text: e.fields.json()}}
	for name, v := range e.fields {
		side[e.input+"."+name] = v
	}
	return side
}

// accepts reports whether an aggregate lets an event in. In a join it refuses only one
// that no pair could be read with.
func (s *spec) accepts(a aggregate, e *event) bool {
	if s.Join == nil {
		return a.accepts(e.fields)
	}
	return a.Where != nil || s.Join.Where != nil || a.accepts(e.asSide())
}
