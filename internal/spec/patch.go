package spec

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/row"
)

// changeable matches the settings that cannot change a row.
var changeable = regexp.MustCompile(`^(retention|sinks\..*|(input|inputs\..*)\.(table|watermark\.(idle|max_future|max_jump)))$`)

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
	both := maps.Clone(s.meaning)
	maps.Copy(both, patched.meaning)
	for _, path := range slices.Sorted(maps.Keys(both)) {
		isMapped := strings.HasSuffix(path, ".map.table")
		if s.meaning[path] != patched.meaning[path] && (isMapped || !changeable.MatchString(path)) {
			return nil, fault.InField(fault.InvalidSpec, path, "cannot be changed, since results depend on it: "+
				"fork the job instead. PATCH takes retention, sinks, an input's table, and a watermark's idle, max_future and max_jump")
		}
	}
	for i, sink := range patched.Sinks {
		if sink.Secret == nil && slices.ContainsFunc(s.Sinks, func(old Sink) bool { return old.Secret != nil && *old.URL == *sink.URL }) {
			return nil, fault.InField(fault.InvalidSpec, fmt.Sprintf("sinks.%d.secret", i),
				"is required, since this sink has one: a patch replaces the whole list, so give its secrets again")
		}
	}
	return patched, nil
}

// mergePatch keeps the order of the target's members.
func mergePatch(path string, target, patch jsontext.Value) jsontext.Value {
	if patch.Kind() != '{' {
		return patch
	}
	old, changes := new(document).parse(path, target), new(document).parse(path, patch)
	merged := []byte{'{'}
	for _, name := range changes.names {
		if old.values[name] == nil {
			old.names = append(old.names, name)
		}
	}
	for _, name := range old.names {
		value, change := old.values[name], changes.values[name]
		// Elsewhere null removes a setting, but the ID's null is one.
		if change.Kind() == 'n' && !idSetting.MatchString(old.pathOf(name)) {
			continue
		} else if change != nil {
			value = mergePatch(old.pathOf(name), value, change)
		}
		if len(merged) > 1 {
			merged = append(merged, ',')
		}
		merged = append(append(row.AppendText(merged, name), ':'), value...)
	}
	return append(merged, '}')
}
