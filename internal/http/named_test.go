package http_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/http/gen"
)

func (c client) mentions(text, part string) {
	c.t.Helper()
	if !strings.Contains(text, part) {
		c.t.Errorf("%s does not say %s", text, part)
	}
}

func TestAdvancingOneInput(t *testing.T) {
	c := newClientWith(t, `{"inputs":{"a":{"time_format":"%d/%m/%Y"},"b":{"time_format":"%m/%d/%Y"}}}`)
	const to = `{"to":"01/02/2024"}`
	c.post("/watermark?input=a", to, "Idempotency-Key", "k")
	equal(t, "a repeat", c.post("/watermark?input=a", to, "Idempotency-Key", "k").Duplicate, true)
	equal(t, "the key for another input", c.do("POST", "/watermark?input=b", to, "Idempotency-Key", "k").Code, http.StatusUnprocessableEntity)
	c.mentions(c.do("POST", "/forget?input=b", to).Body.String(), `"watermark":"2024-01-02T00:00:00.000Z"`)
	c.mentions(c.do("POST", "/watermark?input=a", `{"to":"03/04/2024","input":"b"}`).Body.String(), `"watermark":"2024-02-01T00:00:00.000Z"`)
	c.expect(c.do("POST", "/watermark?input=c", to), problem{Status: 400, Code: "invalid_request", Field: "input"})
}

func TestRegressionSaysWhoseWatermark(t *testing.T) {
	c := newClientWith(t, `{"inputs":{"a":{},"b":{}}}`)
	c.post("/watermark?input=a", `{"to":30}`)
	c.post("/watermark?input=b", `{"to":4}`)
	c.mentions(c.do("POST", "/watermark?input=a", `{"to":10}`).Body.String(), "before the input's own watermark, 1970-01-01T00:00:30")
	c.mentions(c.do("POST", "/watermark", `{"to":3}`).Body.String(), "before the watermark, 1970-01-01T00:00:04")
}

func TestReadingAnEventOfANamedInput(t *testing.T) {
	one := newClientWith(t, `{"inputs":{"a":{}}}`)
	one.post("/events", `{"id":"x","time":1} {"id":"urn:x","time":1}`)
	for path, want := range map[string]string{"x": "a:x", "a:x": "a:x", "x?input=a": "a:x", "urn:x": "a:urn:x"} {
		equal(t, path, get[gen.Event](one, "/events/"+path).ID, want)
	}
	equal(t, "history", len(get[gen.EventHistory](one, "/events/x/history").History), 1)

	two := newClientWith(t, `{"inputs":{"a":{},"b":{}}}`)
	two.post("/events?input=a", `{"id":"x","time":1}`)
	equal(t, "by its name", get[gen.Event](two, "/events/a:x").ID, "a:x")
	two.expect(two.do("GET", "/events/x", ""), problem{Status: 400, Code: "invalid_request", Field: "input"})
}

func TestWarningOfAFieldThatAJoinReads(t *testing.T) {
	c := newClientWith(t, `{"inputs":{"a":{"key":"k"},"b":{"key":"k"}},"window":{"type":"tumbling","size":"10s"},
		"join":{"type":"inner","left":"a","right":"b","key":["b.g"]}}`)
	warnings := c.post("/events?input=b", `{"id":"x","time":1,"k":1}`).Warnings
	equal(t, "warnings", strings.Join(warnings, "; "), `none of the events has the field "g", so the join's pairs lack it`)
}
