package e2e

import (
	"fmt"
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/longtest"
)

const (
	mebibyte      = 1 << 20
	usualCapBytes = 1024 * mebibyte
)

// startCapped is startServer under a cap on memory, on Linux: past it the server dies.
// Like every process here, it has patience as its cap on time.
func startCapped(t *testing.T, capBytes int64, data string, args ...string) *server {
	t.Helper()
	cmd := serverCommand(t, append(args, "--listen", "127.0.0.1:0", "--data", data, "--log-format", "json")...)
	if runtime.GOOS == "linux" {
		cmd = command(t, "/bin/sh", append([]string{"-c", fmt.Sprintf(`ulimit -d %d && exec "$0" "$@"`, capBytes>>10)}, cmd.Args...)...)
	}
	cmd.Env = []string{"GOMAXPROCS=4"} // the stacks of threads count too
	return start(t, cmd)
}

// numbered joins n texts, each with its number for the format's one verb.
func numbered(format, separator string, n int) string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(texts, separator)
}

// padded puts a filler in place of the "_" of a text, to make it n bytes long.
func padded(text, filler string, n int) string {
	return strings.Replace(text, "_", strings.Repeat(filler, n-len(text)+1), 1)
}

func TestLimitsOfARequestAndItsEvents(t *testing.T) {
	t.Parallel()
	s := startCapped(t, usualCapBytes, t.TempDir())
	s.createJob(visits, visitsSpec)
	field := func(format, filler string) func(int) string {
		return func(n int) string { return `{"time": 1, ` + fmt.Sprintf(format, strings.Repeat(filler, n)) + "}" }
	}
	for _, limit := range []struct {
		at, status int
		named      string
		body       func(n int) string
	}{
		{64 * mebibyte, 413, "64 MiB", func(n int) string { return padded(`{"time": 1}_`, " ", n) }},
		{mebibyte, 400, "1 MiB", func(n int) string { return padded(`{"time": 1, "x": "_"}`, "x", n) }},
		{64, 400, "64 levels", func(n int) string {
			return `{"time": 1, "x": ` + strings.Repeat("[", n-1) + strings.Repeat("]", n-1) + "}"
		}},
		{1024, 400, "1024", field(`"id": "%s"`, "x")},
		{1024, 400, "1024", field(`"user": "%s"`, "x")},
		{60, 400, "60", field(`"amount": %s`, "7")},
		{400, 400, "400", func(n int) string { return fmt.Sprintf(`{"time": 1, "amount": 1e%d}`, n) }},
		{400, 400, "400", func(n int) string { return fmt.Sprintf(`{"time": 1, "amount": 1e-%d}`, n) }},
	} {
		equal(t, "at "+limit.named, s.write("POST "+visits+"/events", limit.body(limit.at)).Inserted, 1)
		refusal := s.expect(limit.status, "POST "+visits+"/events", limit.body(limit.at+1))
		contains(t, "the refusal", decode[struct{ Detail string }](t, []byte(refusal)).Detail, limit.named)
	}
}

func TestLimitsOfASpec(t *testing.T) {
	t.Parallel()
	s := startCapped(t, usualCapBytes, t.TempDir())
	for i, limit := range []struct {
		at    int
		named string
		spec  func(n int) string
	}{
		{3600, "3600", func(n int) string {
			return fmt.Sprintf(`{"window": {"type": "sliding", "size": "%ds", "slide": "1s"}}`, n)
		}},
		{100, "100", func(n int) string {
			return `{"window": {"type": "tumbling", "size": "1s"}, "aggregates": {` + numbered(`"a%d": {"fn": "count"}`, ",", n) + "}}"
		}},
		{32, "32", func(n int) string { return `{"inputs": {` + numbered(`"i%d": {}`, ",", n) + "}}" }},
		{4096, "4 KiB", func(n int) string { return `{"input": {"where": "` + padded("a != '_'", "x", n) + `"}}` }},
		{64, "64", func(n int) string { return `{"inputs": {"` + strings.Repeat("x", n) + `": {}}}` }},
	} {
		path := fmt.Sprint("/v1/jobs/j", i)
		contains(t, "the refusal", s.expect(http.StatusBadRequest, "PUT "+path, limit.spec(limit.at+1)), limit.named)
		s.createJob(path, limit.spec(limit.at))
	}
	s.write("POST /v1/jobs/j0/events", `{"time": 1}`)
	equal(t, "the windows of one event", len(s.rows("/v1/jobs/j0")), 3600)
	s.createJob("/v1/jobs/"+strings.Repeat("x", 64), "{}")
	for _, name := range []string{strings.Repeat("x", 65), "-x", "x%20y"} {
		contains(t, "the refusal", s.expect(http.StatusBadRequest, "PUT /v1/jobs/"+name, "{}"), "64")
	}
}

// startSliding returns a server, and a feed that changes 5,000,000 of its rows.
func startSliding(t *testing.T, capBytes int64, args ...string) (*server, string) {
	t.Helper()
	s := startCapped(t, capBytes, t.TempDir(), args...)
	s.createJob(visits, `{"input": {"key": ["user"]}, "window": {"type": "sliding", "size": "2500s", "slide": "1s"}}`)
	return s, numbered(`{"time": 1, "user": "%d"}`, "\n", 2000)
}

func TestLimitOfChangedRows(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes gigabytes")
	}
	t.Parallel()
	s, feed := startSliding(t, 4*usualCapBytes, "--max-memory", "6GiB")
	contains(t, "the refusal", s.expect(http.StatusRequestEntityTooLarge, "POST "+visits+"/events", feed+`{"time": 2, "user": "0"}`), "5,000,000")
	equal(t, "the version", s.version(visits), 0)
}

func onlyIfHuge(t *testing.T) {
	t.Helper()
	if os.Getenv("ERRATA_TEST_HUGE") == "" {
		t.Skip("it takes up to a minute and several GiB: set ERRATA_TEST_HUGE=1")
	}
}

func TestAsManyChangedRowsAsAllowed(t *testing.T) {
	onlyIfHuge(t)
	s, feed := startSliding(t, 12*usualCapBytes)
	equal(t, "the receipt", s.write("POST "+visits+"/events", feed), receipt{Version: 1, Inserted: 2000})
}

func TestLimitOfLines(t *testing.T) {
	onlyIfHuge(t)
	s := startCapped(t, 4*usualCapBytes, t.TempDir(), "--max-request-bytes", fmt.Sprint(256*mebibyte))
	s.createJob(visits, "{}")
	const put = `{"op":"put","event":{"time":1}}`
	for route, body := range map[string]string{
		"/events":       strings.Repeat(`{"time":1}`+"\n", 5_000_001),
		"/transactions": `{"changes": [` + strings.Repeat(put+",", 5_000_000) + put + "]}",
	} {
		contains(t, "the refusal", s.expect(http.StatusRequestEntityTooLarge, "POST "+visits+route, body), "5,000,000")
	}
}

func TestHugeQuery(t *testing.T) {
	t.Parallel()
	s := startCapped(t, usualCapBytes, t.TempDir())
	s.createJob(visits, visitsSpec)
	s.write("POST "+visits+"/events", numbered(`{"time": 1, "n": %d}`, "\n", 100_000)+`{"time": 2, "n": -1}`)
	query := "POST " + visits + "/query"
	groups := decode[struct{ Rows []struct{} }](t, []byte(s.expect(http.StatusOK, query, `{"to": 2, "group_by": "n"}`)))
	equal(t, "the groups at the limit", len(groups.Rows), 100_000)
	contains(t, "the refusal", s.expect(http.StatusRequestEntityTooLarge, query, `{"group_by": "n"}`), "100,000 groups")
	contains(t, "the refusal", s.expect(http.StatusRequestEntityTooLarge, query, padded("{_}", " ", mebibyte+1)), "1 MiB")
	contains(t, "the refusal", s.expect(http.StatusBadRequest, query, `{"group_by": [`+numbered(`"f%d"`, ",", 101)+"]}"), "100 fields")
	s.get(visits + "/events?limit=10000")
	contains(t, "the refusal", s.expect(http.StatusBadRequest, "GET "+visits+"/events?limit=10001", ""), "10000")
}

func TestManyJobsFit(t *testing.T) {
	t.Parallel()
	jobs := longtest.Size(100, 1000)
	data := t.TempDir()
	s := startCapped(t, usualCapBytes, data)
	for i := range jobs {
		s.createJob(fmt.Sprint(visits, i), visitsSpec)
		s.write(fmt.Sprint("POST ", visits, i, "/events"), fmt.Sprintf(`{"time": 1, "amount": %d}`, i))
	}
	s.kill()
	s = startCapped(t, usualCapBytes, data)
	for i := range jobs {
		contains(t, "the results", s.get(fmt.Sprint(visits, i, "/results")), fmt.Sprintf(`{"total":%d}`, i))
	}
	equal(t, "the jobs that are up", strings.Count(s.get("/metrics"), "\nerrata_job_up{"), jobs)
}
