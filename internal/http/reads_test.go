package http_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/http/gen"
)

// fourRows leaves two final rows and two open ones, with the sums 1 to 4.
func fourRows(t *testing.T) client {
	c := newClient(t)
	c.post("/events", put("a", "x", 1, 1)+put("b", "xy", 2, 2)+put("c", "x", 11, 3)+put("d", "=a,\"b", 21, 4))
	c.post("/watermark", `{"to":10}`)
	return c
}

func TestResultsFilters(t *testing.T) {
	c := fourRows(t)
	for query, want := range map[string]string{
		"": "[1 2 3 4]", "key=x": "[1 3]", "key=x&key=": "[1 3]", "key=": "[]", "from=10": "[3 4]", "from=9.999&to=10": "[1 2]",
		"to=1970-01-01T00:00:20Z": "[1 2 3]", "phase=final": "[1 2]", "phase=open": "[3 4]", "phase=closing": "[]",
		"as_of=1&phase=open": "[1 2 3 4]", "as_of=0": "[]",
	} {
		equal(t, query, get[results](c, "/results?"+query).sums(), want)
	}
	for _, query := range []string{"limit=0", "limit=10001", "as_of=3", "as_of=-1", "phase=done", "from=noon", "cursor=x", "format=xml", "key=a&key=b&key=c"} {
		field, _, _ := strings.Cut(query, "=")
		c.expect(c.do("GET", "/results?"+query, ""), problem{400, 0, "invalid_request", field})
	}
}

func TestResultsFormats(t *testing.T) {
	c := fourRows(t)
	const csv = "k,l,start,end,phase,count,sum\n" + `"'=a,""b",,1970-01-01T00:00:20.000Z,1970-01-01T00:00:30.000Z,open,1,4` + "\n"
	equal(t, "format", c.do("GET", "/results?from=20&format=csv", "", "Accept", "application/json").Body.String(), csv)
	equal(t, "Accept", c.do("GET", "/results?from=20", "", "Accept", "application/json;q=0.5, text/csv").Body.String(), csv)
	equal(t, "NDJSON", c.do("GET", "/results?key=xy", "", "Accept", "application/x-ndjson").Body.String(),
		`{"key":["xy",""],"start":"1970-01-01T00:00:00.000Z","end":"1970-01-01T00:00:10.000Z","phase":"final","count":1,"values":{"sum":2}}`+"\n")
}

func TestAllPagesShowOneVersion(t *testing.T) {
	c := fourRows(t)
	var got string
	for cursor, i := "", 0; i == 0 || cursor != ""; i++ {
		page := get[results](c, "/results?limit=1&cursor="+cursor)
		equal(t, "version", page.Version, 2)
		got, cursor = got+page.sums(), page.Next
		c.post("/events", put("c", "x", 11, 100)+put(fmt.Sprint(i), "z", 25, 100))
		c.post("/watermark", `{"to":20}`)
	}
	equal(t, "pages", got, "[1][2][3][4]")
}

func TestAwkwardIDsAndKeys(t *testing.T) {
	for _, text := range []string{"a,b", "a/b", "100%", "%41", "%2F/", "a b+c", "a\nb", "\x00\x01", "é?#&=;", `["x"]`, "..", " "} {
		t.Run(url.QueryEscape(text), func(t *testing.T) {
			c := newClient(t)
			quoted, err := json.Marshal(text)
			check(t, err)
			c.post("/events", fmt.Sprintf(`{"id":%s,"l":%[1]s,"time":1,"v":7}`, quoted))
			key := "?key=&key=" + url.QueryEscape(text)
			equal(t, "sums", get[results](c, "/results"+key).sums(), "[7]")
			equal(t, "member's key", get[gen.EventList](c, "/members"+key+"&start=0&end=10").Events[0].Key[1], text)
			equal(t, "ID", get[gen.Event](c, "/events/"+url.PathEscape(text)).ID, text)
			equal(t, "retracted", decode[gen.Receipt](t, c.do("DELETE", "/events/"+url.PathEscape(text), ""), http.StatusOK).Retracted, 1)
		})
	}
}

func TestMetricsComeAndGoWithTheJob(t *testing.T) {
	c := fourRows(t)
	scrape := func() string {
		w := httptest.NewRecorder()
		c.handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		return w.Body.String()
	}
	c.do("POST", "/checkpoint", "")
	text := scrape()
	for _, series := range []string{
		`events_total{job="j",outcome="inserted"} 4`, `commits_total{job="j"} 2`, `watermark_timestamp_seconds{job="j"} 10`,
		`active_events{job="j"} 2`, `sealed_events{job="j"} 2`, `rows{job="j",phase="final"} 2`, `subscribers{job="j"} 0`,
		`checkpoint_duration_seconds_count{job="j"} 1`,
		`request_duration_seconds_count{code="200",job="j",method="POST",route="/v1/jobs/{job}/events"} 1`,
	} {
		equal(t, series, strings.Contains(text, "\nerrata_"+series+"\n"), true)
	}
	equal(t, "delete", c.do("DELETE", "", "").Code, http.StatusNoContent)
	c.do("GET", "/results", "")
	equal(t, "series left", strings.Count(scrape(), `job="j"`), 0)
}
