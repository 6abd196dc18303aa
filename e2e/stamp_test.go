package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"
)

// stamped is anything that has a commit's version and stamp.
type stamped struct {
	Version        int
	At, By, Reason json.RawMessage
}

func (s stamped) String() string { return fmt.Sprintf("%d %s %s %s", s.Version, s.At, s.By, s.Reason) }

// stampsIn returns the stamps in an answer that has one list of them, each on a line.
func stampsIn(t *testing.T, answer string) string {
	lists := decode[struct{ Commits, Changes, History, Refused []stamped }](t, []byte(answer))
	return stampLines(append(append(append(lists.Commits, lists.Changes...), lists.History...), lists.Refused...)...)
}

func stampLines(stamps ...stamped) (lines string) {
	for _, s := range stamps {
		lines += s.String() + "\n"
	}
	return lines
}

const stampSpec = `"input": {"key": "k"}, "window": {"type": "tumbling", "size": "10s"}`

func TestStampsGoWhereverVersionsDo(t *testing.T) {
	t.Parallel()
	const job, admin, writer = "/v1/jobs/j", "Authorization: Bearer a", "Authorization: Bearer w"
	const reason = "ticket \"812\"\n\nevent: reset, é"
	deliveries := make(chan []byte, 10)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // A body that is cut short fails the test when it is decoded.
		deliveries <- body
	}))
	t.Cleanup(hook.Close)
	data := t.TempDir()
	flags := []string{"--token", "a", "--write-token", "w", "--allow-sink-host", hook.Listener.Addr().String()}
	s := startServer(t, data, flags...)
	get := func(path string) string { return s.expect(http.StatusOK, "GET "+path, "", admin) }
	s.expect(http.StatusCreated, "PUT "+job, "{"+stampSpec+", "+sinksTo(hook.URL)+"}", admin)

	began := time.Now().Truncate(time.Millisecond)
	s.write("POST "+job+"/events", `{"id":"a","k":"x","time":1}`, writer)
	s.write("POST "+job+"/transactions?reason="+url.QueryEscape(reason), `{"changes":[{"op":"put","event":{"id":"a","k":"x","time":2}}]}`, admin)
	s.write("DELETE "+job+"/events/a?reason=withdrawn", "", writer)
	s.write("POST "+job+"/watermark?reason=closed", `{"to":10}`, writer)
	s.write("POST "+job+"/forget?reason=sealed", `{"to":10}`, writer)
	s.write("POST "+job+"/events?reason=late", `{"id":"b","k":"x","time":1}`, writer)
	commits := decode[struct{ Commits []stamped }](t, []byte(get(job+"/changelog?format=json"))).Commits
	for i, want := range []string{
		`"write" null`, `"admin" "ticket \"812\"\n\nevent: reset, é"`, `"write" "withdrawn"`, `"write" "closed"`, `"write" "sealed"`, `"write" "late"`,
	} {
		equal(t, "who and why", fmt.Sprintf("%s %s", commits[i].By, commits[i].Reason), want)
		at := decode[time.Time](t, commits[i].At)
		equal(t, fmt.Sprint("the time ", at), !at.Before(began) && !at.After(time.Now()), true)
	}
	equal(t, "the first delivery", decode[stamped](t, <-deliveries).String(), commits[0].String())
	equal(t, "the second", decode[stamped](t, <-deliveries).String(), commits[1].String())

	s.kill()
	s = startServer(t, data, flags...)
	s.expect(http.StatusCreated, "PUT /v1/jobs/copy/import", get(job+"/export"), admin)
	s.expect(http.StatusCreated, "POST "+job+"/fork", `{"name":"fork"}`, admin)
	for !strings.Contains(get("/v1/jobs/fork"), `"state":"done"`) {
		time.Sleep(time.Millisecond)
	}
	for _, path := range []string{job, "/v1/jobs/copy", "/v1/jobs/fork"} {
		equal(t, "the pages of "+path, stampsIn(t, get(path+"/changelog?format=json")), stampLines(commits...))
		equal(t, "the row's history", stampsIn(t, get(path+"/history")), stampLines(commits[:3]...))
		equal(t, "the event's history", stampsIn(t, get(path+"/events/a/history")), stampLines(commits[:3]...))
		equal(t, "the refused list", stampsIn(t, get(path+"/refused")), stampLines(commits[5]))
	}
	for _, query := range []string{"", "?key=x"} {
		stream := s.subscribe(job+"/changelog"+query, admin)
		for _, want := range commits {
			equal(t, "the stream", nextMarker(stream).String(), want.String())
		}
	}
	equal(t, "a snapshot", nextMarker(s.subscribe(job+"/changelog?snapshot=true", admin)).String(), "6 null null null")

	bare := get(job + "/export?audit=false")
	equal(t, "an export without stamps", strings.Contains(bare, "withdrawn") || strings.Contains(bare, "admin"), false)
	s.expect(http.StatusCreated, "PUT /v1/jobs/bare/import", bare, admin)
	equal(t, "its import", stampsIn(t, get("/v1/jobs/bare/refused")), "6 null null null\n")
	contains(t, "as_of_time there", s.expect(http.StatusGone, "GET /v1/jobs/bare/results?as_of_time=2100-01-01", "", admin), "are not known")
}

func nextMarker(s *stream) stamped {
	for {
		e, ok := s.next()
		equal(s.t, "the stream goes on", ok, true)
		if e.name == "commit" {
			return decode[stamped](s.t, e.data)
		}
	}
}

func TestAChainKeepsTheReasonsOfItsSource(t *testing.T) {
	t.Parallel()
	s := startServer(t, t.TempDir())
	s.createJob("/v1/jobs/j", "{"+stampSpec+"}")
	s.createJob("/v1/jobs/chained", `{"input": {"from": "j"}, "window": {"type": "tumbling", "size": "1h"}}`)
	s.write("POST /v1/jobs/j/events?reason=backfill", `{"id":"a","k":"x","time":1}`)
	marker := nextMarker(s.subscribe("/v1/jobs/chained/changelog"))
	equal(t, "who and why", fmt.Sprintf("%s %s", marker.By, marker.Reason), `null "backfill"`)
}

func TestBadReasonsAreRefused(t *testing.T) {
	t.Parallel()
	s := startServer(t, t.TempDir())
	s.createJob("/v1/jobs/j", "{"+stampSpec+"}")
	for reason, want := range map[string]string{strings.Repeat("x", 1025): "the limit is 1024", "%FF": "is not UTF-8"} {
		contains(t, "the problem", s.expect(http.StatusBadRequest, "POST /v1/jobs/j/events?reason="+reason, `{"time":1}`), want)
	}
	equal(t, "the version", s.write("POST /v1/jobs/j/events?reason="+strings.Repeat("x", 1024), `{"time":1}`).Version, 1)
}

func TestAsOfTimeIsTheLastCommitByThen(t *testing.T) {
	t.Parallel()
	const job = "/v1/jobs/j"
	s := startServer(t, t.TempDir())
	s.createJob(job, "{"+stampSpec+`, "retention": "10s"}`)
	for i := range 5 {
		s.write("POST "+job+"/events", fmt.Sprintf(`{"id":"e%d","k":"x","time":1}`, i))
		time.Sleep(2 * time.Millisecond) // Each commit then has a millisecond of its own.
	}
	asOf := func(at time.Time) string { return "as_of_time=" + at.Format(time.RFC3339Nano) }
	versionAt := func(at time.Time) int { return s.version(job + "/results?" + asOf(at)) }
	var at time.Time
	for _, commit := range decode[struct{ Commits []stamped }](t, []byte(s.get(job+"/changelog?format=json"))).Commits {
		at = decode[time.Time](t, commit.At)
		equal(t, "just before", versionAt(at.Add(-time.Millisecond)), commit.Version-1)
		equal(t, "at the commit", versionAt(at), commit.Version)
		members := s.get(job + "/members?key=x&start=0&end=10&" + asOf(at))
		equal(t, "the members", strings.Count(members, `"sealed"`), commit.Version)
	}
	equal(t, "in the future", versionAt(at.Add(time.Hour)), 5)
	contains(t, "both", s.expect(http.StatusBadRequest, "GET "+job+"/results?as_of=1&"+asOf(at), ""), "cannot be given with as_of")
	contains(t, "no time", s.expect(http.StatusBadRequest, "GET "+job+"/results?as_of_time=yesterday", ""), "as_of_time")

	s.write("POST "+job+"/watermark", `{"to":100}`)
	contains(t, "expired", s.expect(http.StatusGone, "GET "+job+"/results?"+asOf(at), ""), "retention has deleted the commits up to version 5")
	equal(t, "what is retained", versionAt(time.Now().UTC()), 6)
}

func TestCLIGivesAndShowsReasons(t *testing.T) {
	c, s := startCLI(t)
	c.exits(0, "send j --reason backfill", cliEvents)
	time.Sleep(2 * time.Millisecond)
	between := time.Now().UTC().Format(time.RFC3339Nano)
	time.Sleep(2 * time.Millisecond)
	c.exits(0, "retract j a --reason duplicate", "")
	c.exits(0, "watermark j 5 --reason tick", "")
	contains(t, "the changelog", s.get("/v1/jobs/j/changelog?format=json"), `"reason":"tick"`)
	for _, line := range []string{"explain j --event a --format table", "explain j --key x --at 1 --format table", "tail j --no-follow"} {
		output := c.output(line)
		contains(t, line, output, "backfill")
		contains(t, line, output, "duplicate")
	}
	equal(t, "the rows then", c.output("results j --format csv --as-of-time "+between), cliHeader+"x,"+cliWindow+",open,2,0.3\n")
	equal(t, "an export", strings.Contains(c.output("export j -"), "backfill"), true)
	equal(t, "one without stamps", strings.Contains(c.output("export j - --no-audit"), "backfill"), false)
}
