package http_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/http/gen"
)

type listed struct {
	Version int
	ID      string
	Cause   []string
}

// listAll reads every page of a history or of the refused list.
func listAll(c client, path string) (all []listed) {
	for cursor := ""; ; {
		page := get[struct {
			Changes, Refused []listed
			Next             string
		}](c, path+"&cursor="+cursor)
		all = slices.Concat(all, page.Changes, page.Refused)
		cursor = page.Next
		if cursor == "" {
			return all
		}
	}
}

func TestHistoriesAndRefusalsComeNewestFirst(t *testing.T) {
	c := newClient(t)
	for version := range 40 {
		var lines strings.Builder
		for i := range version % 7 * 3 {
			lines.WriteString(put(fmt.Sprint(version, "-", i), fmt.Sprint("k", i%5), i, version))
		}
		for i := range version % 3 * 500 {
			fmt.Fprintf(&lines, `{"id": "gone-%d-%d", "_op": "retract"}`+"\n", version, i)
		}
		c.post("/events?on_invalid=skip", lines.String()+"{oops\n")
	}
	for _, query := range []string{"limit=4", "limit=1&key=k4", "limit=3&start=10&end=20&as_of=33"} {
		want := listAll(c, "/history?"+query)
		slices.SortStableFunc(want, func(a, b listed) int { return cmp.Compare(b.Version, a.Version) })
		equal(t, query, fmt.Sprint(listAll(c, "/history?newest_first=true&"+query)), fmt.Sprint(want))
	}
	equal(t, "the last version as of 33", listAll(c, "/history?newest_first=true&as_of=33")[0].Version, 33)
	for query, count := range map[string]int{"limit=7000": 19_540, "limit=7&code=invalid_event": 40, "limit=5&search=-499": 26} {
		want := listAll(c, "/refused?"+query)
		equal(t, "the count of "+query, len(want), count)
		slices.Reverse(want)
		equal(t, "whether "+query+" is the same reversed", fmt.Sprint(listAll(c, "/refused?newest_first=true&"+query)) == fmt.Sprint(want), true)
	}
	c.expect(c.do("GET", "/results?newest_first=true&fill=empty", ""), problem{Status: http.StatusBadRequest, Code: "invalid_request", Field: "newest_first"})
}

func TestMaxChangesCutsDryRunsAndCommits(t *testing.T) {
	c := newClient(t)
	var lines strings.Builder
	for i := range 9000 {
		lines.WriteString(put(fmt.Sprint(i), fmt.Sprint("k", i), i%20, 1))
	}
	c.post("/events", lines.String())
	c.post("/events", put("a", "k1", 1, 1))
	page := get[struct {
		Commits []struct {
			Version   int
			Changes   []struct{}
			Truncated bool
		}
	}](c, "/changelog?format=json&max_changes=2")
	equal(t, "the commits", fmt.Sprint(page.Commits), "[{1 [{} {}] true} {2 [{}] false}]")

	receipt := c.post("/watermark?dry_run=true&max_changes=3", `{"to": 10}`)
	var changes []struct{}
	check(t, json.Unmarshal(*receipt.Changes, &changes))
	equal(t, "the changes that are listed, all of them, and the final ones", [3]int{len(changes), *receipt.TotalChanges, *receipt.MadeFinal}, [3]int{3, 4500, 4500})
}

func TestIfUnchangedSinceLooksOnlyAtTheTransactionsEvents(t *testing.T) {
	c := newClient(t)
	c.post("/events", put("a", "k", 1, 1)+put("b", "k", 1, 1)+`{"time": 1, "k": "assigned"}`)
	c.post("/events", put("b", "k", 1, 2))
	c.post("/amend", `{"key": ["assigned"], "set": {"v": 1}}`)
	retract := func(id string, since int) string {
		return fmt.Sprintf(`{"if_unchanged_since": %d, "changes": [{"op": "retract", "id": %q}]}`, since, id)
	}
	mismatch := problem{Status: http.StatusConflict, Code: "version_mismatch", Field: "if_unchanged_since"}
	for _, refused := range []string{retract("b", 1), retract("~1-3", 2), retract("a", 0), retract("a", 9)} {
		c.expect(c.do("POST", "/transactions", refused), mismatch)
	}
	equal(t, "a retraction of an event that has stayed", c.post("/transactions", retract("a", 1), "Idempotency-Key", "k").Retracted, 1)
	equal(t, "its repeat", c.post("/transactions", retract("a", 1), "Idempotency-Key", "k").Duplicate, true)
	c.expect(c.do("POST", "/transactions", retract("a", 1)), mismatch)
}

func TestPreviewFindsTheColumnsOfFilesAsTheyAreSaved(t *testing.T) {
	c := newClient(t)
	columns := func(sample string) string {
		body, err := json.Marshal(map[string][]byte{"sample": []byte(sample)})
		check(t, err)
		w := httptest.NewRecorder()
		c.handler.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/v1/preview", bytes.NewReader(body)))
		return fmt.Sprint(decode[gen.Preview](t, w, http.StatusOK).Columns)
	}
	for _, sample := range []string{
		"day,shop,net\n01.02.2024,Köln,5\n02.02.2024,Bonn,0.5\n",
		"\ufeffday;shop;net\r\n01.02.2024;Köln;5\r\n02.02.2024;Bonn;1.234,5",
		"Takings, by day\n\nday\tshop\tnet\r01.02.2024\tK\xf6ln\t5\r02.02.2024\tBonn, Mitte\t\r",
		"sep=|\nTakings||\nday|shop|net\n01.02.2024|\"Köln\"|5\n",
		"\xff\xfed\x00a\x00y\x00,\x00s\x00h\x00o\x00p\x00,\x00n\x00e\x00t\x00\n\x000\x001\x00.\x000\x002\x00.\x002\x000\x002\x004\x00,\x00K\x00\xf6\x00l\x00n\x00,\x005\x00",
		`{"day": "01.02.2024", "shop": "Köln", "net": 5}` + "\n" + `{"net": null}`,
		`[{"day": "01.02.2024", "shop": "Köln", "net": 5}, {"day": "02.0`,
	} {
		equal(t, sample, columns(sample), "[{01.02.2024 time day} {Köln text shop} {5 number net}]")
	}
}
