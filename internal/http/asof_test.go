package http_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// withSpec replaces the client's job.
func withSpec(t *testing.T, spec string) client {
	c := newClient(t)
	equal(t, "deleting the job", c.do("DELETE", "", "").Code, http.StatusNoContent)
	if w := c.do("PUT", "", spec); w.Code != http.StatusCreated {
		t.Fatal(w.Body)
	}
	return c
}

// A batch of right events is paired as a whole, and must give what its lines give one by one.
func TestRightEventsAfterManyLeftOnes(t *testing.T) {
	const spec = `{"inputs":{"l":{"key":"k"},"r":{"key":"k"}},"join":{"type":"asof","left":"l","right":"r","map":{"v":"r.v * 1"}},
		"window":{"type":"tumbling","size":"100s"},"aggregates":{"sum":{"fn":"sum","field":"v"}}}`
	var lefts strings.Builder
	for i := range 300 {
		lefts.WriteString(put(fmt.Sprint(i), "a", i, 0))
	}
	good := []string{
		put("a", "a", 10, 1), put("x", "other", 10, 9), put("c", "a", 150, 2), put("b", "a", 150, 3), put("d", "a", 50, 4),
		put("c", "a", 250, 5), put("e", "a", 270, 6), `{"_op":"retract","id":"e"}` + "\n", put("f", "a", 280, 7), put("g", "a", 290, 8),
	}
	const bad = `{"id":"z","k":"a","time":295,"v":"fog"}` + "\n"
	for _, lines := range [][]string{good, append(good, bad), append([]string{bad}, good...)} {
		whole, single := withSpec(t, spec), withSpec(t, spec)
		whole.post("/events?input=l", lefts.String())
		single.post("/events?input=l", lefts.String())
		before, body := whole.do("GET", "/results", "").Body.String(), strings.Join(lines, "")
		whole.post("/events?input=r&on_invalid=skip&dry_run=true", body)
		whole.expect(whole.do("POST", "/events?input=r", strings.Join(good, "")+bad), problem{400, len(good) + 1, "invalid_event", "join.map.v"})
		equal(t, "the rows after a dry run and a failure", whole.do("GET", "/results", "").Body.String(), before)
		equal(t, "the refused lines", whole.post("/events?input=r&on_invalid=skip", body).Refused, len(lines)-len(good))
		for _, line := range lines {
			single.post("/events?input=r&on_invalid=skip", line)
		}
		equal(t, "the sums", get[results](whole, "/results").sums(), "[240 350 450]")
		equal(t, "the sums line by line", get[results](single, "/results").sums(), "[240 350 450]")
	}
}
