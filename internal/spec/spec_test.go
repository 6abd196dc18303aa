package spec_test

import (
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/spec"
)

func with(settings string) string { return `{"window":{"type":"session","gap":"1m"},` + settings + `}` }

func TestRefusalsNameTheSetting(t *testing.T) {
	for _, tc := range [][2]string{
		{`[]`, ""},
		{with(`"emit":"all","emit":"all"`), ""},
		{`{"window":{"type":"hopping"}}`, "window.type"},
		{`{"window":{"type":"tumbling"}}`, "window.size"},
		{`{"window":{"type":"tumbling","sise":"1s"}}`, "window.sise"},
		{`{"window":{"type":"tumbling","size":"0s"}}`, "window.size"},
		{`{"window":{"type":"tumbling","size":"1s","gap":"1s"}}`, "window.gap"},
		{`{"window":{"type":"sliding","size":"1s","slide":"1001ms"}}`, "window.slide"},
		{`{"window":{"type":"sliding","size":"1h1ms","slide":"1s"}}`, "window.slide"},
		{with(`"latenes":"1s"`), "latenes"},
		{with(`"lateness":5`), "lateness"},
		{with(`"lateness":"-1s"`), "lateness"},
		{with(`"timezone":"Europe"`), "timezone"},
		{with(`"trigger":{"type":"count","count":0}`), "trigger.count"},
		{with(`"trigger":{"count":3}`), "trigger.count"},
		{with(`"input":{"id":[]}`), "input.id"},
		{with(`"input":{"key":["a","a"]}`), "input.key"},
		{with(`"input":{"watermark":{"idle":"1m"}}`), "input.watermark.delay"},
		{with(`"aggregates":{"s":{"fn":"sum"}}`), "aggregates.s.field"},
		{with(`"aggregates":{"s":{"fn":"total"}}`), "aggregates.s.fn"},
	} {
		if _, err := spec.Parse([]byte(tc[0])); err == nil {
			t.Errorf("%s was accepted", tc[0])
		} else if f := fault.From(err); f.Code != fault.InvalidSpec || f.Field != tc[1] {
			t.Errorf("%s: got %s at %q, want %q", tc[0], f.Code, f.Field, tc[1])
		}
	}
}

func TestEqualGoesByMeaning(t *testing.T) {
	const a, b = `"a":{"fn":"count"}`, `"b":{"fn":"sum","field":"v"}`
	for _, tc := range []struct {
		x, y string
		want bool
	}{
		{`"lateness":"60s"`, `"lateness":"1m"`, true},
		{`"emit":"all"`, `"timezone":"UTC","input":{"key":[]}`, true},
		{`"input":{"key":"k"}`, `"input":{"key":["k"]}`, true},
		{`"aggregates":{` + a + "," + b + `}`, `"aggregates":{` + b + "," + a + `}`, true},
		{`"input":{"id":null}`, `"input":{}`, false},
		{`"input":{"id":"id"}`, `"input":{"id":["id"]}`, false},
		{`"input":{"key":["a","b"]}`, `"input":{"key":["b","a"]}`, false},
		{`"timezone":"UTC"`, `"timezone":"Europe/Berlin"`, false},
	} {
		x, errX := spec.Parse([]byte(with(tc.x)))
		y, errY := spec.Parse([]byte(with(tc.y)))
		if errX != nil || errY != nil || x.Equal(y) != tc.want {
			t.Errorf("%s and %s: want equal %v (%v, %v)", tc.x, tc.y, tc.want, errX, errY)
		}
	}
}

func TestCheckName(t *testing.T) {
	for name, want := range map[string]bool{
		"0a_.-Z": true, strings.Repeat("a", 64): true, strings.Repeat("a", 65): false,
		"": false, "..": false, "a/b": false, "a@b": false, "a\n": false,
	} {
		if err := spec.CheckName(name); (err == nil) != want {
			t.Errorf("%q: %v", name, err)
		}
	}
}
