package spec_test

import (
	"testing"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/spec"
)

func joining(join, more string) string {
	return with(`"inputs":{"l":{"key":"k"},"r":{"key":"k"}},"join":{"left":"l","right":"r"` + join + `}` + more)
}

func TestMistakesInInputsAndJoinsAreNamed(t *testing.T) {
	const sides = `"join":{"left":"l","right":"r"}`
	for _, tc := range [][2]string{
		{`{"inputs":{}}`, "inputs"},
		{`{"inputs":[]}`, "inputs"},
		{`{"input":{},"inputs":{"l":{}}}`, "inputs"},
		{`{"inputs":{"a:b":{}}}`, "inputs"},
		{`{"inputs":{"":{}}}`, "inputs"},
		{`{"inputs":{"l":{"kee":"k"}}}`, "inputs.l.kee"},
		{`{"inputs":{"l":{"key":"k"},"r":{}}}`, "inputs.r.key"},
		{`{"inputs":{"l":{"watermark":{"idle":"1m"}}}}`, "inputs.l.watermark.delay"},
		{`{"inputs":{"l":{"from":"j","time":"t"}}}`, "inputs.l.time"},
		{`{` + sides + `}`, "join"},
		{`{"inputs":{"l":{},"r":{}},` + sides + `}`, "join"},
		{`{"inputs":{"l":{"key":"k"},"r":{"key":"k"},"s":{"key":"k"}},` + sides + `}`, "join"},
		{`{"inputs":{"l":{"key":"k"},"x":{"key":"k"}},` + sides + `}`, "join.right"},
		{`{"inputs":{"l":{"key":"k"},"r":{"key":"k"}},"join":{"right":"r"}}`, "join.left"},
		{`{"inputs":{"l":{"key":"k"},"r":{"key":"k"}},"join":{"left":"r"}}`, "join.right"},
		{`{"inputs":{"l":{"key":"k"},"r":{"key":"k"}},"join":{"left":"l","right":"l"}}`, "join.right"},
		{`{"inputs":{"l":{"key":"k"},"r":{"key":"k"}},"join":"left"}`, "join"},
		{joining(`,"type":"outer"`, ""), "join.type"},
		{joining(`,"on":"k"`, ""), "join.on"},
		{joining(`,"before":"-1s"`, ""), "join.before"},
		{joining(`,"type":"asof","after":"1s"`, ""), "join.after"},
		{joining(`,"where":"l.v >"`, ""), "join.where"},
		{joining(`,"where":"v > 1"`, ""), "join.where"},
		{joining(`,"map":{"m":"l.v"},"where":"m > 1"`, ""), "join.where"},
		{joining(`,"map":{"m":"v"}`, ""), "join.map.m"},
		{joining(`,"key":"k"`, ""), "join.key"},
		{joining("", `,"aggregates":{"s":{"fn":"sum","field":"v"}}`), "aggregates.s"},
		{joining("", `,"aggregates":{"s":{"fn":"count","where":"v > 1"}}`), "aggregates.s"},
		{joining("", `,"aggregates":{"s":{"fn":"custom","init":"0","step":"acc + v"}}`), "aggregates.s"},
	} {
		if _, err := spec.Parse([]byte(tc[0])); err == nil {
			t.Errorf("%s is accepted", tc[0])
		} else if f := fault.From(err); f.Code != fault.InvalidSpec || f.Field != tc[1] {
			t.Errorf("%s: got %s in %q (%v), want a mistake in %q", tc[0], f.Code, f.Field, err, tc[1])
		}
	}
}

func TestJoinsAreEqualByMeaning(t *testing.T) {
	plain, err := spec.Parse([]byte(joining("", "")))
	if err != nil {
		t.Fatal(err)
	}
	for join, want := range map[string]bool{
		`,"type":"inner","before":"0s","after":"0ms"`: true, `,"type":"left"`: false, `,"after":"1s"`: false, `,"key":[]`: false,
	} {
		if other, err := spec.Parse([]byte(joining(join, ""))); err != nil || plain.Equal(other) != want {
			t.Errorf("%s: want equal %t (%v)", join, want, err)
		}
	}
}
