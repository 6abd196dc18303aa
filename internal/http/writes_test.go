package http_test

import (
	"bytes"
	"compress/gzip"
	"net/http"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/errata-stream/errata/internal/bubble"
	"github.com/errata-stream/errata/internal/http/gen"
)

func gzipped(t *testing.T, text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write([]byte(text))
	check(t, err)
	check(t, w.Close())
	return out.String()
}

func zstded(t *testing.T, text string) string {
	w, err := zstd.NewWriter(nil)
	check(t, err)
	return string(w.EncodeAll([]byte(text), nil))
}

func TestBodyForms(t *testing.T) {
	a, b := put("a", "x", 1, 2), put("b", "x", 2, 3)
	for name, form := range map[string]struct{ body, encoding string }{
		"object":          {body: put("a", "x", 1, 5)},
		"array":           {body: " [" + a + "," + b + "]\n"},
		"NDJSON":          {body: a + "\n" + strings.TrimSpace(b)},
		"CRLF":            {body: strings.ReplaceAll(a+b, "\n", "\r\n")},
		"BOM":             {body: "\ufeff" + a + b},
		"indented":        {body: strings.NewReplacer("{", "{\n  ", ",", ",\n  ", "}", "\n}").Replace(a + b)},
		"gzip":            {gzipped(t, a+b), "gzip"},
		"gzip members":    {gzipped(t, a) + gzipped(t, b), "gzip"},
		"gzip unlabelled": {body: gzipped(t, a+b)},
		"zstd":            {zstded(t, a+b), "zstd"},
		"at the limit":    {body: a + b + strings.Repeat(" ", requestLimit-len(a+b))},
	} {
		t.Run(name, func(t *testing.T) {
			c := newClient(t)
			c.post("/events", form.body, "Content-Encoding", form.encoding, "Content-Type", "application/x-www-form-urlencoded")
			equal(t, "sums", get[results](c, "/results").sums(), "[5]")
		})
	}
}

func TestBadRequestsAreNamedAndChangeNothing(t *testing.T) {
	c, good := newClient(t), put("a", "x", 1, 2)
	huge, zipped := good+strings.Repeat(" ", requestLimit), gzipped(t, good)
	for _, bad := range []struct {
		path, body string
		want       problem
	}{
		{"/events", "", problem{400, 0, "invalid_request", ""}},
		{"/events", good + "\n" + `{"id":"b","time":"noon"}`, problem{400, 3, "invalid_event", "time"}},
		{"/events", "[" + good + `,{"time":1,"v":"many"}]`, problem{400, 2, "invalid_event", "v"}},
		{"/events", good + `{"time":1,"k":[]}`, problem{400, 2, "invalid_event", "k"}},
		{"/events", good + `{"time":1,"v":tru}`, problem{400, 2, "invalid_event", "v"}},
		{"/events", good + `{"time":1,"time":2}`, problem{400, 2, "invalid_event", "time"}},
		{"/events", "[" + good, problem{400, 2, "invalid_event", ""}},
		{"/events", good + put("~1-1", "x", 1, 1), problem{400, 2, "invalid_event", "id"}},
		{"/events", huge, problem{413, 0, "too_large", ""}},
		{"/events", gzipped(t, huge), problem{413, 0, "too_large", ""}},
		{"/events", zstded(t, huge), problem{413, 0, "too_large", ""}},
		{"/events", zipped[:len(zipped)-4], problem{400, 0, "invalid_request", ""}},
		{"/events?dryrun=true", good, problem{400, 0, "invalid_request", "dryrun"}},
		{"/events?dry_run=maybe", good, problem{400, 0, "invalid_request", "dry_run"}},
		{"/events?dry_run", good, problem{400, 0, "invalid_request", "dry_run"}},
		{"/events?on_invalid=drop", good, problem{400, 0, "invalid_request", "on_invalid"}},
		{"/transactions", `{"changes":[],"if_version":3}`, problem{409, 0, "version_mismatch", "if_version"}},
		{"/transactions", `{"changes":[{"op":"put","event":` + good + `},{"op":"retract","id":"a"}]}`, problem{400, 2, "invalid_request", ""}},
		{"/watermark", `{"to":null}`, problem{400, 0, "invalid_request", "to"}},
		{"/watermark", `{"too":1}`, problem{400, 0, "invalid_request", "too"}},
		{"/results", "", problem{405, 0, "method_not_allowed", ""}},
		{"x/events", good, problem{404, 0, "unknown_job", ""}},
	} {
		t.Run(bad.path, func(t *testing.T) {
			client{t, c.handler}.expect(c.do("POST", bad.path, bad.body), bad.want)
		})
	}
	equal(t, "version", get[gen.Job](c, "").Version, 0)
}

func TestSkippedLinesGoToTheRefusedList(t *testing.T) {
	c := newClient(t)
	receipt := c.post("/events?on_invalid=skip", "{oops\xff\n"+put("a", "x", 1, 2)+`{"id":"b"}`+"\n"+strings.Repeat("7\n", 150))
	equal(t, "inserted", receipt.Inserted, 1)
	equal(t, "refused", receipt.Refused, 152)
	equal(t, "refusals in the receipt", len(receipt.Refusals), 100)
	page := get[gen.RefusedList](c, "/refused?limit=2")
	equal(t, "malformed line", string(page.Refused[0].Event), "\"{oops\ufffd\"")
	equal(t, "invalid event", string(page.Refused[1].Event), `{"id":"b"}`)
	equal(t, "its line", page.Refused[1].Line, 3)
	equal(t, "the rest", len(get[gen.RefusedList](c, "/refused?cursor="+*page.Next).Refused), 150)
}

func TestDryRunLeavesNoTrace(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		c := newClient(t)
		dry := c.post("/events?dry_run=true", put("a", "x", 1, 2), "Idempotency-Key", "k")
		equal(t, "sums", get[results](c, "/results").sums(), "[]")
		equal(t, "duplicate", c.post("/events", put("a", "x", 1, 2), "Idempotency-Key", "k").Duplicate, false)
		equal(t, "changelog", string(get[gen.ChangelogPage](c, "/changelog?format=json").Commits),
			`[{"version":1,"watermark":null,`+bubbleStamp+`,"changes":`+string(*dry.Changes)+`}]`)
	})
}

func TestIdempotencyKey(t *testing.T) {
	c, body := newClient(t), `{"time":1,"v":2}`
	c.post("/events", body, "Idempotency-Key", `"a,b"`)
	again := c.post("/events", gzipped(t, body), "Idempotency-Key", "a,b")
	equal(t, "duplicate", again.Duplicate, true)
	equal(t, "inserted", again.Inserted, 1)
	c.expect(c.do("POST", "/events", `{"time":2}`, "Idempotency-Key", "a,b"), problem{Status: 422, Code: "idempotency_conflict"})
	equal(t, "a refused transaction", c.do("DELETE", "/events/none", "", "Idempotency-Key", "free").Code, http.StatusConflict)
	equal(t, "next version", c.post("/events", body, "Idempotency-Key", "free").Version, 2)
}
