package http_test

import (
	"context"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errata-stream/errata/internal/bubble"
	"github.com/errata-stream/errata/internal/http/gen"
)

var framePattern = regexp.MustCompile(`event: (reset)|"op":"(\w+)"|id: (\d+)@\w+\n.*("changes":\d+).*?(,"snapshot":true)?}\n|: (heartbeat)`)

// bubbleStamp is the stamp of a commit that is made at the start of a bubble, with no token and no reason.
const bubbleStamp = `"at":"2000-01-01T00:00:00.000Z","by":null,"reason":null`

// listen streams the changelog until meanwhile has run, and returns the frames in short.
func (c client) listen(query, lastEventID string, meanwhile func()) string {
	ctx, leave := context.WithCancel(c.t.Context())
	w, done := httptest.NewRecorder(), make(chan struct{})
	r := newRequest("GET", "/changelog?"+query, "")
	if lastEventID != "" {
		r.Header.Set("Last-Event-ID", lastEventID)
	}
	go func() {
		defer close(done)
		c.handler.ServeHTTP(w, r.WithContext(ctx))
	}()
	synctest.Wait()
	meanwhile()
	synctest.Wait()
	leave()
	<-done
	equal(c.t, "content type", w.Header().Get("Content-Type"), "text/event-stream")
	equal(c.t, "starts with retry", strings.HasPrefix(w.Body.String(), "retry: 1000\n\n"), true)
	var frames []string
	for _, match := range framePattern.FindAllStringSubmatch(w.Body.String(), -1) {
		frames = append(frames, strings.NewReplacer(`"changes":`, "/", `,"snapshot":true`, "!").Replace(strings.Join(match[1:], "")))
	}
	return strings.Join(frames, " ")
}

// A commit is written version/changes, with "!" for a snapshot.
func TestStreamStartsWhereAskedAndFollows(t *testing.T) {
	const snapshot = "insert insert 2/2! update 3/1"
	for _, tc := range []struct{ query, lastEventID, want string }{
		{"", "", "insert 1/1 insert 2/1 update 3/1"},
		{"after=1", "", "insert 2/1 update 3/1"},
		{"after=0&snapshot=true", "2", "update 3/1"},
		{"snapshot=true", "", snapshot},
		{"after=9", "", "reset " + snapshot},
		{"", "1@another", "reset " + snapshot},
		{"", "nonsense", "reset " + snapshot},
		{"key=y", "", "1/0 insert 2/1 3/0"},
		{"key=x&snapshot=true", "", "insert 2/1! update 3/1"},
	} {
		bubble.Test(t, func(t *testing.T) {
			c := newClient(t)
			c.post("/events", put("a", "x", 1, 1))
			c.post("/events", put("b", "y", 1, 1))
			got := c.listen(tc.query, tc.lastEventID, func() { c.post("/events", put("a", "x", 1, 2)) })
			equal(t, tc.query+" "+tc.lastEventID, got, tc.want)
		})
	}
}

func TestStreamHeartbeat(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		equal(t, "frames", newClient(t).listen("", "", func() { time.Sleep(44 * time.Second) }), "heartbeat heartbeat")
	})
}

func TestChangelogPagesAndTheirCursors(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		c := fourRows(t)
		first := get[gen.ChangelogPage](c, "/changelog?format=json&limit=1&key=none")
		equal(t, "first page", string(first.Commits),
			`[{"version":1,"watermark":null,`+bubbleStamp+`,"changes":[]}]`)
		path := "/changelog?format=json&cursor=" + *first.Next
		second := get[gen.ChangelogPage](c, path)
		equal(t, "updates", strings.Count(string(second.Commits), `"op":"update"`), 2)
		equal(t, "next", second.Next, nil)
		equal(t, "resumed stream", c.listen("", *first.Next, func() { c.do("DELETE", "", "") }), "update update 2/2")
		c.do("PUT", "", jobSpec)
		c.post("/events", put("a", "x", 1, 1))
		c.expect(c.do("GET", path, ""), problem{410, 0, "cursor_expired", "cursor"})
	})
}

// Streams that keep up share pieces, and a large commit takes several.
func TestManyStreamsCountALargeCommit(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		c := newClient(t)
		var body strings.Builder
		for i := range 8000 {
			body.WriteString(put(strconv.Itoa(i), "xy"[i%2:][:1], i*10, 1))
		}
		var streams sync.WaitGroup
		for _, query := range []string{"", "", "key=x", "key=y"} {
			streams.Go(func() {
				w := httptest.NewRecorder()
				c.handler.ServeHTTP(w, newRequest("GET", "/changelog?"+query, ""))
				want := 8000
				if query != "" {
					want /= 2
				}
				equal(t, "changes", strings.Count(w.Body.String(), "event: change\n"), want)
				equal(t, "marker", strings.HasSuffix(w.Body.String(), `"changes":`+strconv.Itoa(want)+","+bubbleStamp+"}\n\n"), true)
			})
		}
		c.post("/events", body.String())
		synctest.Wait()
		c.do("DELETE", "", "")
		streams.Wait()
	})
}
