package spec

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// KeyMeaning returns a text that is the same for two specs only if they make a row's key of the same fields, which
// they compute in the same way. Tokens store it, so what it gives for a spec must never change.
func (s *Spec) KeyMeaning() string { return s.keyMeaning }

func (s *Spec) hashKeyMeaning() string {
	regroups := s.Join != nil && s.Join.Regroups
	var parts []string
	for _, in := range s.Inputs {
		var each string
		if in.Each != nil {
			each = in.Each.Source
		}
		part := fmt.Sprintf("%q %q %q %q %q", in.Name, in.From, in.Key, each, definitions(in.Map, in.Key))
		if regroups {
			part += fmt.Sprintf(" %q", definitions(in.Map, s.fieldsOfJoinKey(in.Name)))
		}
		parts = append(parts, part)
	}
	if regroups {
		parts = append(parts, fmt.Sprintf("join %q %q", s.Join.Key, definitions(s.Join.Map, s.Join.Key)))
	}
	hash := sha256.Sum256([]byte(strings.Join(parts, "\n")))
	return fmt.Sprintf("%x", hash[:16])
}

// definitions returns the names and the expressions of the mappings that set some fields.
func definitions(mappings []Mapping, fields []string) (list []string) {
	for _, m := range mappings {
		if overlapsAny(m.Name, fields) || slices.Contains(fields, "") {
			list = append(list, m.Name, m.Value.Source)
		}
	}
	return list
}

// fieldsOfJoinKey returns the fields of an input that the key of a join which regroups is made of. "" is its whole event.
func (s *Spec) fieldsOfJoinKey(input string) (fields []string) {
	used := slices.Clone(s.Join.Key)
	for _, m := range s.Join.Map {
		if overlapsAny(m.Name, s.Join.Key) {
			used = append(used, m.Value.Fields...)
		}
	}
	for _, name := range used {
		if side, field := s.SideOf(name); side >= 0 && s.Inputs[side].Name == input {
			fields = append(fields, field)
		}
	}
	return fields
}

// Belonging says how the events of a row stand to the first parts of that row's key.
type Belonging uint8

// The kinds of belonging.
const (
	// Wholly means that each of the events has those parts, and counts under no others.
	Wholly Belonging = iota
	// ByItem means that an event may have other items, which count under other keys.
	ByItem
	// Regrouped means that a join gives its pairs a key of their own, so that either event may count under any other too.
	Regrouped
)

// BelongingTo returns how events stand to so many parts of a row's key, which must have them.
func (s *Spec) BelongingTo(parts int) Belonging {
	if s.Join != nil && s.Join.Regroups {
		for i, name := range s.Join.Key[:parts] {
			side, field := s.SideOf(name)
			isPairedOn := side >= 0 && i < len(s.Inputs[side].Key) && s.Inputs[side].Key[i] == field
			mayBeMissing := side == s.Join.Right && s.Join.Type != Inner
			if !isPairedOn || mayBeMissing || definitions(s.Join.Map, []string{name}) != nil {
				return Regrouped
			}
		}
	}
	for _, in := range s.Inputs {
		if in.CheckWholeEvent("key", in.Key[:parts]) != nil {
			return ByItem
		}
	}
	return Wholly
}
