package http_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	server "github.com/errata-stream/errata/internal/http"
	"github.com/errata-stream/errata/internal/http/gen"
)

var warnedField = regexp.MustCompile(`in the field "(.*?)"`)

// missingFields returns the fields that a query is warned of.
func (c client) missingFields(query string) string {
	c.t.Helper()
	var fields []string
	for _, warning := range decode[gen.QueryResult](c.t, c.do("POST", "/query", query), http.StatusOK).Warnings {
		fields = append(fields, warnedField.FindStringSubmatch(warning)[1])
	}
	return strings.Join(fields, " ")
}

func clientWithSpec(t *testing.T, spec string) client {
	c := client{t, newHandler(t, server.Config{})}
	equal(t, "creating the job", c.do("PUT", "", spec).Code, http.StatusCreated)
	return c
}

func TestQueryWarnsOfFieldsThatNoEventHas(t *testing.T) {
	c := clientWithSpec(t, `{"input":{"map":{"double":"v * 2"}},"window":{"type":"tumbling","size":"10s"}}`)
	c.post("/events", strings.Repeat(`{"time":1,"v":0,"off":false,"geo":{"city":"Oslo"}}`, 600)+`{"time":25,"v":1,"rare":1}`)
	c.post("/watermark", `{"to":20}`)
	for query, want := range map[string]string{
		`{"group_by":["geo.city","double","rare","off"]}`:                                                 "",
		`{"group_by":["geo.town","rare"],"to":20}`:                                                        "geo.town rare",
		`{"group_by":["typo"],"from":100}`:                                                                "",
		`{"aggregates":{"a":{"fn":"sum","field":"V"},"b":{"fn":"top_k","k":1,"field":"V","weight":"w"}}}`: "V w",
		`{"aggregates":{"a":{"fn":"sum","field":"v","where":"geo.city == 'Rome' && state == 'paid'"}}}`:   "state",
		`{"aggregates":{"a":{"fn":"custom","init":0,"step":"acc + v + (extra ?? 0)"}}}`:                   "extra",
	} {
		equal(t, query, c.missingFields(query), want)
	}
}

func TestQueryWarnsOfFieldsInJoinsAndUnions(t *testing.T) {
	const inputs = `{"inputs":{"a":{"key":"k"},"b":{"key":"k"}},"window":{"type":"tumbling","size":"10s"}`
	for _, tc := range []struct{ spec, query, want string }{
		{inputs + `}`, `{"group_by":["_input","x","y","z"]}`, "z"},
		{inputs + `,"join":{"left":"a","right":"b","map":{"m":"a.x"}}}`, `{"group_by":["a.x","b.y","m","b.x","x"]}`, "b.x x"},
	} {
		c := clientWithSpec(t, tc.spec)
		c.post("/events?input=a", `{"k":1,"time":1,"x":1}`)
		c.post("/events?input=b", `{"k":1,"time":1,"y":1}`)
		equal(t, tc.spec, c.missingFields(tc.query), tc.want)
	}
}

func TestAJobsAnswersHaveItsWarnings(t *testing.T) {
	c := clientWithSpec(t, `{"timezone":"Asia/Tokyo","window":{"type":"tumbling","size":"1d"}}`)
	warnings := strings.Join(get[gen.Job](c, "").Warnings, "\n")
	equal(t, warnings, strings.HasPrefix(warnings, "timezone does not move tumbling windows"), true)

	c.post("/events", `{"id":"a","time":"2024-01-31T01:00:00Z"}`)
	c.post("/watermark", `{"to":"2024-01-31T12:00:00Z"}`)
	c.post("/events", `{"id":"a","time":"2024-01-31T02:00:00Z"}`)
	fork := decode[gen.Job](t, c.do("POST", "/fork", `{"name":"hourly","spec":{"window":{"type":"tumbling","size":"1h"}}}`), http.StatusCreated)
	equal(t, "the state", fork.Fork.State, gen.ForkProgressStateDone)
	equal(t, "the lost changes", *fork.Fork.LostChanges, 1)
	equal(t, "the warnings", len(fork.Warnings), 1)
}
