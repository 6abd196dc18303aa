package http_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/errata-stream/errata/internal/bubble"
)

// newClientWith gives the job another spec.
func newClientWith(t *testing.T, spec string) client {
	c := newClient(t)
	c.do("DELETE", "", "")
	equal(t, "creating the job", c.do("PUT", "", spec).Code, http.StatusCreated)
	return c
}

// walk reads a list one item a page, and returns one field of each item.
func (c client) walk(path, list, field string) string {
	c.t.Helper()
	var values []string
	for cursor := ""; ; {
		page := get[map[string]json.RawMessage](c, path+"&limit=1&cursor="+cursor)
		var items []map[string]json.RawMessage
		check(c.t, json.Unmarshal(page[list], &items))
		for _, item := range items {
			values = append(values, string(item[field]))
		}
		cursor = strings.Trim(string(page["next"]), `"`)
		if cursor == "" || cursor == "null" {
			return strings.Join(values, " ")
		}
	}
}

func (c client) query(body string) string {
	c.t.Helper()
	return string(decode[struct{ Rows json.RawMessage }](c.t, c.do("POST", "/query", body), http.StatusOK).Rows)
}

func TestQueryMistakes(t *testing.T) {
	c := newClient(t)
	c.post("/events", put("a", "x", 1, 5))
	for body, field := range map[string]string{
		`[]`: "", `{"form":1}`: "form", `{"last":"0s"}`: "last", `{"last":"soon"}`: "last", `{"last":"1m","to":1}`: "last",
		`{"from":"soon"}`: "from", `{"from":2,"to":1}`: "to", `{"key":[1,2,3]}`: "key", `{"group_by":[""]}`: "group_by",
		`{"aggregates":{"s":{"fn":"sum","field":"k"}}}`: "k",
	} {
		c.expect(c.do("POST", "/query", body), problem{Status: 400, Code: "invalid_request", Field: field})
	}
	c.expect(c.do("POST", "/query", `{"aggregates":{"s":{"fn":"sum"}}}`), problem{Status: 400, Code: "invalid_spec", Field: "aggregates.s.field"})
}

func TestQueryOfTheLastMinutes(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		c, now := newClient(t), int(time.Now().Unix())
		c.post("/events", put("old", "x", now-60, 1)+put("a", "x", now-59, 2)+put("b", "y", now, 4)+put("ahead", "y", now+1, 8))
		c.post("/watermark", fmt.Sprintf(`{"to":%d}`, now))
		equal(t, "all", c.query(`{"last":"1m"}`), `[{"count":2,"key":[],"values":{"sum":6}}]`)
		equal(t, "grouped", c.query(`{"last":"1m","key":"x","group_by":"v","aggregates":{"who":{"fn":"last","field":"id"}}}`),
			`[{"count":1,"key":["2"],"values":{"who":"a"}}]`)
	})
}

func TestHistoriesPage(t *testing.T) {
	c := newClient(t)
	c.post("/events", put("a", "x", 1, 1)+put("b", "x", 11, 1)+put("c", "y", 1, 1))
	c.post("/events", put("a", "x", 12, 2))
	c.do("DELETE", "/events/a", "")
	equal(t, "event", c.walk("/events/a/history?", "history", "op"), `"put" "put" "retract"`)
	equal(t, "rows", c.walk("/history?key=x&key=&start=0&end=20", "changes", "version"), "1 1 2 2 3")
	equal(t, "one row", c.walk("/history?key=x&key=&start=0&end=10", "changes", "op"), `"insert" "delete"`)
	c.expect(c.do("GET", "/events/z/history", ""), problem{Status: 404, Code: "not_found"})
}

func TestRowsWithoutAWindow(t *testing.T) {
	c := newClientWith(t, `{"input":{"key":"k","map":{"w":"v * 2"}}}`)
	c.post("/events", `[{"id":"b","k":"x","time":1,"v":1},{"id":"a","k":"x","time":1},{"id":"c","k":"xx","time":1}]`)
	for range 2 { // open, and then final
		equal(t, "rows", c.walk("/results?", "rows", "ids"), `["a"] ["b"] ["c"]`)
		equal(t, "values", c.walk("/results?key=x", "rows", "values"),
			`{"id":"a","k":"x","time":1,"w":null} {"id":"b","k":"x","time":1,"v":1,"w":2}`)
		equal(t, "members", c.walk("/members?key=x&start=1&end=1.001", "events", "id"), `"a" "b"`)
		c.post("/watermark", `{"to":5}`)
	}
	equal(t, "CSV", c.do("GET", "/results?format=csv&key=xx", "").Body.String(), "k,start,end,phase,count,ids,values\n"+
		`xx,1970-01-01T00:00:01.000Z,1970-01-01T00:00:01.001Z,final,1,"[""c""]","{""id"":""c"",""k"":""xx"",""time"":1,""w"":null}"`+"\n")
	c.expect(c.do("GET", "/members?key=x&start=1&end=2", ""), problem{Status: 404, Code: "not_found"})
}

func TestRowSaysWhyAnAggregateFailed(t *testing.T) {
	c := newClientWith(t, `{"window":{"type":"tumbling","size":"10s"},"aggregates":{"r":{"fn":"custom","init":"1","step":"acc / v"}}}`)
	c.post("/events", put("a", "", 1, 0)+put("b", "", 11, 4))
	for range 2 { // open, and then final
		equal(t, "values", c.walk("/results?", "rows", "values"), `{"r":null} {"r":0.25}`)
		equal(t, "errors", strings.Count(c.walk("/results?", "rows", "errors"), "division by zero"), 1)
		equal(t, "query", strings.Contains(c.query(`{}`), "division by zero"), true)
		c.post("/watermark", `{"to":20}`)
	}
}

func TestReadsBehindRetention(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		c := newClient(t)
		c.post("/events", put("a", "x", 1, 1)+put("b", "y", 1, 1))
		cursor := get[results](c, "/results?limit=1").Next
		c.post("/events", put("c", "x", 100, 1))
		c.post("/watermark", `{"to":100}`)
		equal(t, "patch", c.do("PATCH", "", `{"retention":"10s"}`).Code, http.StatusOK)
		for range 2 { // before the space is freed, and after
			for _, path := range []string{"/results?as_of=0", "/changelog?format=json&after=0"} {
				equal(t, path, c.do("GET", path, "").Code, http.StatusGone)
			}
			equal(t, "from the start", c.listen("", "", func() {}), "reset insert 4/1!")
			equal(t, "behind", c.listen("", "0", func() {}), "reset insert 4/1!")
			equal(t, "at the floor", c.listen("after=1", "", func() {}), "insert 2/1 update update 3/2 4/0")
			c.do("POST", "/checkpoint", "")
		}
		c.post("/watermark", `{"to":200}`)
		equal(t, "a cursor", c.do("GET", "/results?cursor="+cursor, "").Code, http.StatusGone)
	})
}
