package spec_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/spec"
)

func TestDifferencesNameSettingsByMeaning(t *testing.T) {
	const (
		hourly = `"window":{"type":"tumbling","size":"1h"}`
		sides  = `"inputs":{"a":{"key":"k"},"b":{"key":"k"}}`
	)
	var specs []*spec.Spec
	for _, tc := range []struct{ ours, theirs, want string }{
		{hourly, `"window":{"size":"60m","type":"tumbling","offset":"0s"},"emit":"all","input":{"watermark":{}}`, ""},
		{`"input":{"key":"k"}`, `"input":{"key":["k"]},"lateness":"1s"`, "lateness"},
		{hourly, `"window":{"type":"tumbling","size":"2h"},"timezone":"Asia/Tokyo"`, "timezone window.size"},
		{hourly, `"window":{"type":"session","gap":"1h"}`, "window.gap window.size window.type"},
		{hourly, `"window":null`, "window"},
		{``, `"input":{"key":"k","time":"time"}`, "input.key"},
		{``, `"input":{"id":null}`, "input.id"},
		{``, `"input":{"format":"cloudevents"}`, "input.format"},
		{``, `"input":{"watermark":{"delay":"1s"}}`, "input.watermark"},
		{`"input":{"map":{"a":1,"a.b":{"c":1}}}`, `"input":{"map":{"a":1,"a.b":{"c":2}}}`, "input.map.a.b"},
		{`"input":{"map":{"a":1,"a.b":2}}`, `"input":{"map":{"a":1}}`, "input.map.a.b"},
		{`"input":{"key":"k"}`, sides, "input inputs"},
		{sides + `,"join":{"left":"a","right":"b"}`, sides + `,"join":{"left":"a","right":"b","key":[]}`, "join.key"},
		{
			hourly + `,"aggregates":{"n":{"fn":"count"},"v":{"fn":"sum","field":"x"}}`,
			hourly + `,"aggregates":{"v":{"fn":"sum","field":"y"},"n":{"fn":"count"},"top.1":{"fn":"max","field":"x"}}`,
			"aggregates.top.1 aggregates.v.field",
		},
		{
			`"sinks":[{"url":"http://a","secret":"one"}]`,
			`"sinks":[{"url":"http://a","secret":"two"},{"url":"http://b"}]`,
			"sinks.0.secret sinks.1",
		},
	} {
		ours, theirs := parseSettings(t, tc.ours), parseSettings(t, tc.theirs)
		got := strings.Join(ours.Differences(theirs), " ")
		if got != tc.want {
			t.Errorf("{%s} and {%s} differ in %q, want %q", tc.ours, tc.theirs, got, tc.want)
		}
		specs = append(specs, ours, theirs)
	}
	for _, a := range specs {
		for _, b := range specs {
			paths := a.Differences(b)
			if a.Equal(b) != (len(paths) == 0) || !slices.Equal(paths, b.Differences(a)) {
				t.Errorf("%s and %s: Equal is %v, and the differences are %q and %q", a.Source, b.Source, a.Equal(b), paths, b.Differences(a))
			}
		}
	}
}

func parseSettings(t *testing.T, settings string) *spec.Spec {
	t.Helper()
	s, err := spec.Parse([]byte("{" + settings + "}"))
	if err != nil {
		t.Fatal(err)
	}
	return s
}
