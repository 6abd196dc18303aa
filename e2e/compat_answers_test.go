package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"testing"
)

// jsonValue is what decodeExactly returns: an object, a list, a text, a json.Number, a boolean or nil.
type jsonValue = any

type jsonObject = map[string]jsonValue

// decodeExactly keeps all the digits of numbers.
func decodeExactly(text []byte) (value jsonValue, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

// upgrade describes the commits without changes that a job got when it was opened.
type upgrade struct {
	stored int // the job's last version in the fixture
	added  int // the number of commits after it
}

func (u upgrade) wrote(version int) bool { return version > u.stored && version <= u.stored+u.added }

// released returns the number that the release gave to a version.
func (u upgrade) released(version int) int {
	if version <= u.stored {
		return version
	}
	return max(u.stored, version-u.added)
}

// upgrades has the upgrade of each job, by name.
type upgrades map[string]upgrade

// difference describes the first place at which a job's answer departs from the release's,
// or returns "". The answer may have more fields, and may show the commits of the upgrade.
func (u upgrades) difference(job string, released, answer []byte) string {
	want, err := decodeExactly(released)
	if err != nil {
		return fmt.Sprintf("the release's answer is not JSON: %v", err)
	}
	got, err := decodeExactly(answer)
	if err != nil {
		return fmt.Sprintf("the answer is not JSON: %.300s", answer)
	}
	return u.compare(job, "$", want, got)
}

func (u upgrades) compare(job, path string, want, got jsonValue) string {
	wantObject, wantsObject := want.(jsonObject)
	gotObject, isObject := got.(jsonObject)
	if wantsObject && isObject {
		return u.compareObjects(job, path, wantObject, gotObject)
	}
	wantList, wantsList := want.([]jsonValue)
	gotList, isList := got.([]jsonValue)
	if wantsList && isList {
		return u.compareLists(job, path, wantList, gotList)
	}
	return compareExactly(path, want, got)
}

func (u upgrades) compareObjects(job, path string, want, got jsonObject) string {
	if upstream, isChainedInput := want["from"].(string); isChainedInput {
		job = upstream // The input's version is one of that job.
	}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		fieldPath := path + "." + name
		value, present := got[name]
		var difference string
		switch {
		case !present:
			difference = fmt.Sprintf("%s is missing, and the release gave %s", fieldPath, abridged(want[name]))
		case name == "values" || name == "event": // The fields of these are the user's, so none may be added.
			difference = compareExactly(fieldPath, want[name], value)
		case name == "version":
			difference = compareExactly(fieldPath, want[name], u[job].renumbered(value))
		case name == "commits":
			difference = u.compare(job, fieldPath, want[name], u[job].withoutOwnCommits(value))
		default:
			difference = u.compare(job, fieldPath, want[name], value)
		}
		if difference != "" {
			return difference
		}
	}
	return ""
}

func (u upgrades) compareLists(job, path string, want, got []jsonValue) string {
	shared := min(len(want), len(got))
	for i := range shared {
		difference := u.compare(job, fmt.Sprintf("%s[%d]", path, i), want[i], got[i])
		if difference != "" {
			return difference
		}
	}
	if len(got) < len(want) {
		return fmt.Sprintf("%s[%d] is missing, and the release gave %s", path, shared, abridged(want[shared]))
	}
	if len(got) > len(want) {
		return fmt.Sprintf("%s[%d] is %s, and the release's list ended before it", path, shared, abridged(got[shared]))
	}
	return ""
}

func compareExactly(path string, want, got jsonValue) string {
	if reflect.DeepEqual(want, got) {
		return ""
	}
	return fmt.Sprintf("%s is %s, and the release gave %s", path, abridged(got), abridged(want))
}

func abridged(value jsonValue) string {
	text, _ := json.Marshal(value) // The value was decoded from JSON.
	return fmt.Sprintf("%.600s", text)
}

func asVersion(value jsonValue) (version int, ok bool) {
	number, _ := value.(json.Number)
	version, err := strconv.Atoi(number.String())
	return version, err == nil
}

func (u upgrade) renumbered(value jsonValue) jsonValue {
	version, ok := asVersion(value)
	if !ok {
		return value
	}
	return json.Number(strconv.Itoa(u.released(version)))
}

// withoutOwnCommits drops the upgrade's commits from a list, unless they have changes.
func (u upgrade) withoutOwnCommits(value jsonValue) jsonValue {
	commits, isList := value.([]jsonValue)
	if !isList {
		return value
	}
	return slices.DeleteFunc(commits, func(item jsonValue) bool {
		commit, _ := item.(jsonObject)
		version, _ := asVersion(commit["version"])
		changes, _ := commit["changes"].([]jsonValue)
		return u.wrote(version) && len(changes) == 0
	})
}

func TestReleaseAnswersAreComparedStrictly(t *testing.T) {
	opened := upgrades{"job": {stored: 5, added: 1}, "source": {stored: 9, added: 2}}
	const changelog = `{"commits":[{"version":5,"changes":[]},{"version":6,"changes":[1]}]}`
	for _, c := range []struct{ released, answer, difference string }{
		{`{"a":[{"b":1}]}`, `{"a":[{"b":1,"c":2}],"d":3}`, ""},
		{`{"a":[{"b":1}]}`, `{"a":[{"b":2}]}`, "$.a[0].b is 2, and the release gave 1"},
		{`{"a":null}`, `{}`, "$.a is missing, and the release gave null"},
		{`{"a":[]}`, `{"a":null}`, "$.a is null, and the release gave []"},
		{`[1,2]`, `[1]`, "$[1] is missing, and the release gave 2"},
		{`[1]`, `[1,2]`, "$[1] is 2, and the release's list ended before it"},
		{`10000000000000001`, `10000000000000000`, "$ is 10000000000000000, and the release gave 10000000000000001"},
		{`{"values":{}}`, `{"values":{"a":1}}`, `$.values is {"a":1}, and the release gave {}`},
		{`{"version":5}`, `{"version":6}`, ""},
		{`{"version":4}`, `{"version":5}`, "$.version is 5, and the release gave 4"},
		{`{"from":"source","version":10}`, `{"from":"source","version":12}`, ""},
		{changelog, `{"commits":[{"version":5,"changes":[]},{"version":6,"changes":[]},{"version":7,"changes":[1]}]}`, ""},
		{
			changelog, `{"commits":[{"version":5,"changes":[]},{"version":6,"changes":[2]},{"version":7,"changes":[1]}]}`,
			"$.commits[1].changes[0] is 2, and the release gave 1",
		},
	} {
		equal(t, c.answer+" against "+c.released, opened.difference("job", []byte(c.released), []byte(c.answer)), c.difference)
	}
}
