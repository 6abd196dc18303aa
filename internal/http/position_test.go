package http_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/http/gen"
)

func TestEveryPageAndListingHasAPosition(t *testing.T) {
	c := newClient(t)
	start := get[gen.ChangelogPage](c, "/changelog?format=json").Position
	incarnation, atZero := strings.CutPrefix(start, "0@")
	equal(t, start, atZero && incarnation != "", true)
	c.post("/events", put("a", "x", 1, 1))
	c.post("/events", put("b", "y", 1, 2))

	first := get[gen.ChangelogPage](c, "/changelog?format=json&limit=1&after="+start)
	equal(t, "the first page", first.Position, "1@"+incarnation)
	equal(t, "its next", *first.Next, first.Position)
	for _, after := range []string{first.Position, "2@" + incarnation, "2"} {
		last := get[gen.ChangelogPage](c, "/changelog?format=json&key=none&after="+after)
		equal(t, "the page after "+after, last.Position, "2@"+incarnation)
		equal(t, "its next", last.Next, nil)
	}

	for _, format := range []string{"json", "csv", "ndjson"} {
		for asOf, want := range map[string]string{"": "2@", "&as_of=1": "1@", "&as_of=0": "0@"} {
			path := "/results?format=" + format + asOf
			equal(t, path, c.do("GET", path, "").Header().Get("Errata-Position"), want+incarnation)
		}
	}
	page := get[gen.Results](c, "/results?limit=1")
	c.post("/events", put("c", "z", 1, 3))
	equal(t, "the results", page.Position, "2@"+incarnation)
	equal(t, "their second page", get[gen.Results](c, "/results?cursor="+*page.Next).Position, page.Position)
	equal(t, "the status", c.do("GET", "", "").Header().Get("Errata-Position"), "3@"+incarnation)
}

func TestAPollingReaderNoticesARestore(t *testing.T) {
	c := newClient(t)
	c.post("/events", put("a", "x", 1, 1))
	backup := c.do("GET", "/export", "").Body.String()
	c.post("/events", put("lost", "x", 1, 10))
	polled := get[gen.ChangelogPage](c, "/changelog?format=json").Position
	listed := get[gen.Results](c, "/results").Position

	equal(t, "the deletion", c.do("DELETE", "", "").Code, http.StatusNoContent)
	equal(t, "the import", c.do("PUT", "/import", backup).Code, http.StatusCreated)
	equal(t, "a version that is used again", c.post("/events", put("b", "x", 1, 100)).Version, 2)
	for _, position := range []string{polled, listed} {
		c.expect(c.do("GET", "/changelog?format=json&after="+position, ""), problem{http.StatusGone, 0, "cursor_expired", "after"})
	}

	again := get[gen.Results](c, "/results").Position
	equal(t, "the page after new results", string(get[gen.ChangelogPage](c, "/changelog?format=json&after="+again).Commits), "[]")
}
