package spec

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Differences returns the sorted, dotted paths of the settings that mean something else in
// the other spec. It is empty if the specs are Equal. A part that only one spec has, such as
// an aggregate, is named whole. Paths hold no values, so they can be shown without secrets.
func (s *Spec) Differences(other *Spec) []string {
	c := comparison{ours: s.meaning, theirs: other.meaning}
	paths := c.within("", s.Source, other.Source)
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Written returns the JSON of a setting as it is shown, or nil if the spec leaves it out.
func (s *Spec) Written(path string) []byte { return memberAt(s.Shown, path) }

// memberAt returns what a dotted path reaches in a value, or nil. A name may itself have dots.
func memberAt(value jsontext.Value, path string) []byte {
	for name, member := range membersOf(value) {
		rest, reaches := within(path, name)
		if reaches && rest != "" {
			member = memberAt(member, rest)
		}
		if reaches && member != nil {
			return member
		}
	}
	return nil
}

// comparison holds the meanings of two specs' settings, by path.
type comparison struct {
	ours, theirs map[string]string
}

// within returns the differences among the members of one object or list. It looks only at
// settings that a spec spells out, since a default differs only because one of those does.
func (c comparison) within(prefix string, ours, theirs jsontext.Value) []string {
	ourMembers, theirMembers := membersOf(ours), membersOf(theirs)
	written := maps.Clone(ourMembers)
	maps.Copy(written, theirMembers)
	var paths []string
	for name := range written {
		path := prefix + name
		weHaveParts, theyHaveParts := hasParts(c.ours, path), hasParts(c.theirs, path)
		switch {
		case c.differsAt(path):
			paths = append(paths, path)
		case c.ours[path] != "":
			// The setting is one value, and the same in both.
		case weHaveParts != theyHaveParts:
			paths = append(paths, path)
		case weHaveParts:
			paths = append(paths, c.within(path+".", ourMembers[name], theirMembers[name])...)
		}
	}
	return paths
}

// differsAt reports whether a setting that is one value means something else in the two specs.
func (c comparison) differsAt(path string) bool {
	// An empty join.key and a missing one both have no fields. Only the first regroups the pairs.
	if path == "join.key" && c.differsAt("join.regroups") {
		return true
	}
	return c.ours[path] != c.theirs[path]
}

// hasParts reports whether a spec has any setting below a path.
func hasParts(meaning map[string]string, path string) bool {
	prefix := path + "."
	for setting := range meaning {
		if strings.HasPrefix(setting, prefix) {
			return true
		}
	}
	return false
}

// membersOf returns an object's members by name, or a list's items by number. Other values have none.
func membersOf(value jsontext.Value) map[string]jsontext.Value {
	if value.Kind() != '[' {
		return new(document).parse("", value).values
	}
	var items []jsontext.Value
	_ = json.Unmarshal(value, &items) // The value is part of a spec that was parsed.
	members := map[string]jsontext.Value{}
	for i, item := range items {
		members[strconv.Itoa(i)] = item
	}
	return members
}
