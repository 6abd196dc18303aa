package spec

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/fault"
)

// KeepSinks returns the text of a spec that is to replace this one. If the text has no sinks, or has
// them as they are shown, the result has this spec's own, with their secrets.
func (s *Spec) KeepSinks(text []byte) ([]byte, error) {
	source, err := compactObject(text)
	if err != nil {
		return nil, err
	}
	own := membersOf(s.Source)["sinks"]
	given := membersOf(source)["sinks"]
	if own == nil || given != nil && !sameJSON(given, membersOf(s.Shown)["sinks"]) {
		return source, nil
	}
	return mergePatch("", source, fmt.Appendf(nil, `{"sinks":%s}`, own)), nil
}

func sameJSON(a, b jsontext.Value) bool {
	a, b = a.Clone(), b.Clone()
	return a.Canonicalize() == nil && b.Canonicalize() == nil && bytes.Equal(a, b)
}

// CheckMigration refuses a spec that cannot take this one's place.
func (s *Spec) CheckMigration(next *Spec) error {
	return cmp.Or(s.CheckKeepsEvents(next), s.checkSecretsStay(next))
}

// CheckKeepsEvents refuses a spec that cannot take over this one's events.
func (s *Spec) CheckKeepsEvents(next *Spec) error {
	if s.Named() != next.Named() {
		return fault.InField(fault.InvalidSpec, "inputs", "a job cannot go between input and inputs, since an input's name is part of its events' IDs")
	}
	for i := range next.Inputs {
		in := &next.Inputs[i]
		old := s.InputNamed(in.Name)
		if old == nil && in.From != "" || old != nil && old.From != in.From {
			return errChainChanges(in)
		}
		if old == nil {
			continue
		}
		for _, setting := range [...]string{"id", "revision"} {
			if s.changesField(next, old, setting) {
				return fault.InField(fault.InvalidSpec, in.Path(setting),
					"cannot change, nor can a map of its field, since the stored events keep their IDs and revisions: use a fork that replays history")
			}
		}
	}
	for i := range s.Inputs {
		if old := &s.Inputs[i]; old.From != "" && next.InputNamed(old.Name) == nil {
			return errChainChanges(old)
		}
	}
	return s.CheckKeepsSources(next)
}

func errChainChanges(in *Input) error {
	return fault.InField(fault.InvalidSpec, in.Path("from"), "an input from a job cannot be added, removed or changed: "+
		"create a new job, which catches up from the jobs that it reads")
}

// changesField reports whether an input's "id", "revision", "time" or "key" is read from another field in the
// next spec, or from one that is mapped in another way.
func (s *Spec) changesField(next *Spec, old *Input, setting string) bool {
	in := next.InputNamed(old.Name)
	fieldsOf := func(in *Input) []string {
		return map[string][]string{"id": in.ID, "revision": {in.Revision}, "time": {in.Time}, "key": in.Key}[setting]
	}
	if !slices.Equal(fieldsOf(old), fieldsOf(in)) || setting == "id" && old.IDMode != in.IDMode {
		return true
	}
	return slices.ContainsFunc(slices.Concat(old.Map, in.Map), func(m Mapping) bool {
		return overlapsAny(m.Name, fieldsOf(in)) && s.Changes(next, in.Path("map."+m.Name))
	})
}

// ChangesTimes reports whether the events of an input, which both specs have, may have other times in the next.
func (s *Spec) ChangesTimes(next *Spec, old *Input) bool {
	return s.changesField(next, old, "time") || s.Changes(next, "timezone", old.Path("time_unit"), old.Path("time_format"), old.Path("each"))
}

// ChangesGroups reports whether the next spec may pass other events of an input, which both have, or give
// them other keys.
func (s *Spec) ChangesGroups(next *Spec, old *Input) bool {
	return s.changesField(next, old, "key") || s.Changes(next, old.Path("where"), old.Path("each"))
}

// KeepsWindows reports whether the next spec puts every event in the same windows of the same key, if it passes it.
func (s *Spec) KeepsWindows(next *Spec) bool {
	moves := func(in Input) bool {
		return next.InputNamed(in.Name) != nil && (s.ChangesTimes(next, &in) || s.changesField(next, &in, "key"))
	}
	isSame := func(path string) bool { return !strings.HasPrefix(path, "window") || path == "window.carry" }
	return !slices.ContainsFunc(s.Inputs, moves) && !s.Changes(next, "join") && len(slices.DeleteFunc(s.rowChanges(next), isSame)) == 0
}

// KeepsLevels reports whether the next spec has the same levels, in the same order and of the same events.
func (s *Spec) KeepsLevels(next *Spec) bool {
	sameLevel := func(a, b Aggregate) bool { return a.Name == b.Name && !s.Changes(next, "aggregates."+a.Name) }
	return s.HasLevels() && slices.EqualFunc(s.Levels(), next.Levels(), sameLevel) && s.KeepsWindows(next) && !s.Changes(next, "input", "inputs")
}

// Changes reports whether the next spec differs in a setting that has one of some paths, or is below one.
func (s *Spec) Changes(next *Spec, paths ...string) bool {
	return slices.ContainsFunc(s.rowChanges(next), func(changed string) bool {
		return slices.ContainsFunc(paths, func(path string) bool { return changed == path || strings.HasPrefix(changed, path+".") })
	})
}

// InputNamed returns the input that has a name, or nil.
func (s *Spec) InputNamed(name string) *Input {
	if i := slices.Index(s.InputNames(), name); i >= 0 {
		return &s.Inputs[i]
	}
	return nil
}

// Condition compiles the "where" of a request, over the fields of the job's events.
func (s *Spec) Condition(source string) (*expr.Program, error) {
	program, err := expr.Compile(source, expr.Scope{Fields: true, Condition: true, Times: s.Times()})
	if err != nil {
		return nil, fault.InField(fault.InvalidRequest, "where", "%v", err)
	}
	return program, nil
}

// IsReadOnly reports whether an amendment may not set a field: the ID, the revision, what those are mapped
// from, and any mapped field.
func (in *Input) IsReadOnly(field string) bool {
	identifying := append([]string{in.Revision}, in.ID...)
	fixed := append([]string{"_op"}, identifying...)
	for _, m := range in.Map {
		fixed = append(fixed, m.Name)
		if overlapsAny(m.Name, identifying) {
			fixed = append(fixed, m.Value.Fields...)
		}
	}
	return overlapsAny(field, fixed)
}

// overlapsAny reports whether a dotted name is one of some others, reaches into one, or holds one.
func overlapsAny(name string, others []string) bool {
	return slices.ContainsFunc(others, func(other string) bool {
		_, reaches := within(name, other)
		_, holds := within(other, name)
		return reaches || holds
	})
}
