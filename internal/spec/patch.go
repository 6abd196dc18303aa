package spec

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/row"
)

// changeable matches the settings that cannot change a row.
var changeable = regexp.MustCompile(`^(retention|row_retention|restate|sinks\..*|(input|inputs\..*)\.(table|source\.restate|watermark\.(idle|max_future|max_jump)))$`)

// onlyResemblesChangeable matches a source's table and the mapped fields whose paths end as those of changeable settings do.
var onlyResemblesChangeable = regexp.MustCompile(`\.(source\.table|map\.(table|source\.restate))$`)

// idSetting matches the path of an input's id.
var idSetting = regexp.MustCompile(`^(input|inputs\..+)\.id$`)

// Patch returns the spec after a JSON merge patch (RFC 7396). It refuses a change
// to a setting that rows depend on.
func (s *Spec) Patch(text []byte) (*Spec, error) {
	patch, err := compactObject(text)
	if err != nil {
		return nil, err
	}
	patched, err := ParseUnder(mergePatch("", s.Source, patch), s.Rules, s.functions)
	if err != nil {
		return nil, err
	}
	if err := s.checkRowsStay(patched); err != nil {
		return nil, err
	}
	if err := s.checkSecretsStay(patched); err != nil {
		return nil, err
	}
	return patched, nil
}

// checkRowsStay refuses a patched spec that differs in a setting that is not changeable.
func (s *Spec) checkRowsStay(patched *Spec) error {
	if paths := s.rowChanges(patched); len(paths) > 0 {
		return fault.InField(fault.InvalidSpec, paths[0], "cannot be changed by PATCH, since results depend on it: migrate or fork the job instead. "+
			"PATCH takes retention, row_retention, restate, sinks, an input's table, a source's restate, and a watermark's idle, max_future and max_jump")
	}
	return nil
}

// GivesSameRows reports whether another spec differs only in what Patch can change.
func (s *Spec) GivesSameRows(other *Spec) bool { return len(s.rowChanges(other)) == 0 }

// rowChanges returns the sorted paths of the settings that differ in another spec, and that are not changeable.
func (s *Spec) rowChanges(other *Spec) (paths []string) {
	both := maps.Clone(s.meaning)
	maps.Copy(both, other.meaning)
	for _, path := range slices.Sorted(maps.Keys(both)) {
		mayChange := changeable.MatchString(path) && !onlyResemblesChangeable.MatchString(path)
		if s.meaning[path] != other.meaning[path] && !mayChange {
			paths = append(paths, path)
		}
	}
	return paths
}

// checkSecretsStay refuses a patched spec in which a sink has lost its secret. Secrets are never
// shown, so a client that sends back the list of sinks would otherwise drop them unawares.
func (s *Spec) checkSecretsStay(patched *Spec) error {
	for i, sink := range patched.Sinks {
		hadSecret := slices.ContainsFunc(s.Sinks, func(old Sink) bool { return old.Secret != nil && old.ID() == sink.ID() })
		if hadSecret && sink.Secret == nil {
			return fault.InField(fault.InvalidSpec, fmt.Sprintf("sinks.%d.secret", i),
				"is required, since this sink has one: a patch replaces the whole list, so give its secrets again")
		}
	}
	return nil
}

// PatchTo returns the JSON merge patch that makes this spec's text into another's. It has all of the other's sinks.
func (s *Spec) PatchTo(other *Spec) []byte {
	return mergeDifference(s.WithoutSinks(), other.WithSinks())
}

// mergeDifference returns the merge patch from one value of a spec to another.
func mergeDifference(from, to jsontext.Value) jsontext.Value {
	if from.Kind() != '{' || to.Kind() != '{' {
		return to
	}
	old, wanted := membersOf(from), membersOf(to)
	patch := map[string]jsontext.Value{}
	for name := range old {
		patch[name] = jsontext.Value("null")
	}
	for name, value := range wanted {
		patch[name] = mergeDifference(old[name], value)
		if bytes.Equal(old[name], value) {
			delete(patch, name)
		}
	}
	text, _ := json.Marshal(patch, json.Deterministic(true)) // The values are valid JSON.
	return text
}

// mergePatch applies a JSON merge patch to the value at a path of a spec. It keeps the order of the
// target's members, and puts new ones after them.
func mergePatch(path string, target, patch jsontext.Value) jsontext.Value {
	if patch.Kind() != '{' {
		return patch
	}
	old := new(document).parse(path, target)
	changes := new(document).parse(path, patch)
	merged := []byte{'{'}
	for _, name := range changes.names {
		if old.values[name] == nil {
			old.names = append(old.names, name)
		}
	}
	for _, name := range old.names {
		value, change := old.values[name], changes.values[name]
		// A null removes a setting, except an input's id, where null is a value: the server assigns IDs.
		if change.Kind() == 'n' && !idSetting.MatchString(old.pathOf(name)) {
			continue
		}
		if change != nil {
			value = mergePatch(old.pathOf(name), value, change)
		}
		if len(merged) > 1 {
			merged = append(merged, ',')
		}
		merged = row.AppendText(merged, name)
		merged = append(merged, ':')
		merged = append(merged, value...)
	}
	return append(merged, '}')
}
