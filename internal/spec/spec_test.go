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
		{`{"window":{"type":"cumulating","size":"1h"}}`, "window.step"},
		{`{"window":{"type":"cumulating","size":"1h","step":"7m"}}`, "window.step"},
		{`{"window":{"type":"cumulating","size":"2h","step":"1s"}}`, "window.step"},
		{`{"window":{"type":"calendar"}}`, "window.unit"},
		{`{"window":{"type":"calendar","unit":"minute"}}`, "window.unit"},
		{`{"window":{"type":"calendar","unit":"day","every":0}}`, "window.every"},
		{`{"window":{"type":"calendar","unit":"day","every":2,"slide":3}}`, "window.slide"},
		{`{"window":{"type":"calendar","unit":"month","anchor":"2025-02-30"}}`, "window.anchor"},
		{`{"input":{"key":"k"},"window":{"type":"calendar","unit":"month","anchor_field":"since"}}`, "window.anchor_field"},
		{`{"input":{"key":"k"},"window":{"type":"calendar","unit":"day","timezone_field":"zone"}}`, "window.timezone_field"},
		{`{"window":{"type":"tumbling","size":"1h","carry":true}}`, "window.carry"},
		{`{"window":{"type":"session","gap":"1h","carry":true},"aggregates":{"a":{"fn":"peak","field":"v"}}}`, "window.carry"},
		{`{"window":{"type":"tumbling","size":"1h"},"aggregates":{"a":{"fn":"increase","field":"v","delta":true}}}`, "aggregates.a.delta"},
		{`{"window":{"type":"tumbling","size":"1h"},"aggregates":{"a":{"fn":"quantile","field":"v","q":1,"method":"x"}}}`, "aggregates.a.method"},
		{`{"input":{"revision":"rev","on_repeat":"ignore"}}`, "input.on_repeat"},
		{`{"window":{"type":"calendar","unit":"day","offset":"1h"}}`, "window.offset"},
		{`{"window":{"type":"session","gap":"1s","cut":"fortnight"}}`, "window.cut"},
		{`{"window":{"type":"session","gap":"1s","cut":"0s"}}`, "window.cut"},
		{`{"window":{"type":"tumbling","size":"1s","cut":"day"}}`, "window.cut"},
		{`{"aggregates":{"n":{"fn":"count"}}}`, "aggregates"},
		{with(`"retention":"-1s"`), "retention"},
		{with(`"input":{"id":null,"revision":"r"}`), "input.revision"},
		{with(`"input":{"where":"v +"}`), "input.where"},
		{with(`"input":{"where":"v + 1"}`), "input.where"},
		{with(`"input":{"map":{"x":"now()"}}`), "input.map.x"},
		{with(`"input":{"map":{"x":null}}`), "input.map.x"},
		{with(`"input":{"map":{"_op":"v"}}`), "input.map"},
		{with(`"aggregates":{"s":{"fn":"top_k","field":"v"}}`), "aggregates.s.k"},
		{with(`"aggregates":{"s":{"fn":"top_k","field":"v","k":10001}}`), "aggregates.s.k"},
		{with(`"aggregates":{"s":{"fn":"sum","field":"v","weight":"w"}}`), "aggregates.s.weight"},
		{with(`"aggregates":{"s":{"fn":"quantile","field":"v"}}`), "aggregates.s.q"},
		{with(`"aggregates":{"s":{"fn":"quantile","field":"v","q":1.01}}`), "aggregates.s.q"},
		{with(`"aggregates":{"s":{"fn":"count","where":"("}}`), "aggregates.s.where"},
		{with(`"aggregates":{"s":{"fn":"custom","init":"0"}}`), "aggregates.s.step"},
		{with(`"aggregates":{"s":{"fn":"custom","init":"v","step":"acc"}}`), "aggregates.s.init"},
		{with(`"aggregates":{"s":{"fn":"custom","init":"0","step":"acc","merge":"acc"}}`), "aggregates.s.merge"},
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
		{`"retention":"1d"`, `"retention":"24h"`, true},
		{`"retention":"0s"`, `"emit":"all"`, false},
		{`"input":{"revision":"r"}`, `"input":{}`, false},
		{`"input":{"where":"v > 1"}`, `"input":{"where":"v > 2"}`, false},
		{`"input":{"map":{"a":"1","b":"2"}}`, `"input":{"map":{"b":"2","a":"1"}}`, true},
		{`"input":{"map":{"a":"1"}}`, `"input":{"map":{"a":"2"}}`, false},
		{`"aggregates":{"p":{"fn":"quantile","field":"v","q":0.5}}`, `"aggregates":{"p":{"fn":"quantile","field":"v","q":5.0e-1}}`, true},
		{`"aggregates":{"p":{"fn":"quantile","field":"v","q":0.5}}`, `"aggregates":{"p":{"fn":"quantile","field":"v","q":0.9}}`, false},
		{`"aggregates":{"p":{"fn":"top_k","field":"v","k":1}}`, `"aggregates":{"p":{"fn":"top_k","field":"v","k":2}}`, false},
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

func TestCalendarSlideIsShownAsText(t *testing.T) {
	const shown = `{"window":{"type":"calendar","slide":"2","unit":"day","every":7}}`
	written, err := spec.Parse([]byte(strings.Replace(shown, `"2"`, "2", 1)))
	if err != nil || string(written.Shown) != shown {
		t.Fatalf("got %+v (%v), want it shown as %s", written, err, shown)
	}
	again, err := spec.Parse(written.Shown)
	if err != nil || again.Window.Calendar.Slide != 2 || len(written.Differences(again)) > 0 {
		t.Errorf("what is shown reads as %+v (%v), want the same spec", again, err)
	}
}
