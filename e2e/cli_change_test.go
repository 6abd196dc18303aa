package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

const (
	usageYAML = "input: {key: k}\nwindow: {type: tumbling, size: 10s}\naggregates:\n  sum: {fn: sum, field: v}\n"
	// A folder lists its job before the one that it reads.
	totalsYAML = "input: {from: usage}\nwindow: {type: tumbling, size: 20s}\naggregates:\n  sum: {fn: sum, field: sum}\n"
	usageFeed  = `{"id":"a","k":"x","time":1,"v":1} {"id":"b","k":"y","time":11,"v":2} {"id":"c","k":"x","time":21,"v":4}`
	usageJob   = "/v1/jobs/usage"
	totalsJob  = "/v1/jobs/totals"
)

// applyUsage makes the jobs usage and totals from files, and gives them events of which two are final.
func applyUsage(t *testing.T, s *server) *cli {
	c := newCLI(t, s.url)
	check(t, os.Mkdir(filepath.Join(c.folder, "specs"), 0o700))
	c.file("specs/usage.yaml", usageYAML)
	c.file("specs/totals.yml", totalsYAML)
	c.file("specs/README.md", "Not a spec.")
	equal(t, "the first plan", c.output("apply specs --format csv"), "job,action,setting,from,to\nusage,create,,,\ntotals,create,,,\n")
	s.write("POST "+usageJob+"/events", usageFeed)
	s.write("POST "+usageJob+"/watermark", `{"to":20}`)
	s.await(totalsJob, progress.caughtUp)
	return c
}

func TestCLIAppliesSpecs(t *testing.T) {
	t.Parallel()
	s := startServer(t, t.TempDir())
	c := applyUsage(t, s)
	equal(t, "no difference", c.output("diff specs"), "")

	c.file("specs/usage.yaml", strings.Replace(usageYAML, "key: k", "key: k, map: {v: v * 10}", 1))
	plan, _ := c.exits(5, "diff specs --format csv", "")
	contains(t, "the difference", plan, "usage,migrate,input.map,")
	c.complains(3, "apply specs", "", "add --migrate")
	c.complains(3, "apply specs --migrate", "", `PATCH it with "restate": true first`)
	equal(t, "the rows after a failure", s.sums(usageJob+"/results"), "00 final 1; 10 final 2; 20 open 4; ")

	c.file("specs/totals.yml", totalsYAML+"restate: true\n")
	contains(t, "the last plan", c.output("apply specs --migrate --reason cents --format csv"), "totals,patch,restate,,true\n")
	s.await(totalsJob, progress.caughtUp)
	equal(t, "the chained rows", s.sums(totalsJob+"/results"), "00 final 30; 20 open 40; ")
	equal(t, "no difference at last", c.output("diff specs"), "")
	c.file("specs/totals.yml", "window: {type: weekly}")
	c.complains(3, "diff specs", "", "totals.yml")
}

func TestCLIChangesThePast(t *testing.T) {
	t.Parallel()
	s := startServer(t, t.TempDir())
	c := applyUsage(t, s)
	c.output(`patch totals {"restate":true}`)
	c.output(`patch usage {"restate":true}`)
	c.complains(3, "amend usage --key x --set v=v*2", "", "restate")
	contains(t, "a dry run", c.output("amend usage --key x --set v=v*2 --restate --reason bug --dry-run --format json"), `"sum":8`)
	c.output("amend usage --key x --set v=v*2 --restate --reason bug")
	c.exits(0, "transact usage -", `{"changes": [{"op": "retract", "id": "c"}, {"op": "put", "event": {"id": "d", "k": "y", "time": 22, "v": 16}}]}`)
	equal(t, "the rows", s.sums(usageJob+"/results"), "00 final 2; 10 final 2; 20 open 16; ")

	c.file("wide.yaml", strings.Replace(usageYAML, "10s", "20s", 1))
	c.output("fork usage wide wide.yaml --start current")
	equal(t, "the fork's rows", s.sums("/v1/jobs/wide/results"), "00 final 2; 00 final 2; 20 open 16; ")
	contains(t, "a preview", c.output("migrate usage wide.yaml --dry-run --format csv"), "\n3,0,3,0,restate window.size\n")
	contains(t, "a migration", c.output("migrate usage wide.yaml --format csv"), "migrate,done,")
	equal(t, "a count", c.output("erase usage --key y --dry-run --reason asked --format csv"), "events\n2\n")
	contains(t, "an erasure", c.output("erase usage --key y --reason asked"), "erase there too: wide")
	contains(t, "the task", c.output("task usage --format csv"), "erase,done,")
	c.complains(3, "task usage --cancel", "", "no task running")
	equal(t, "the chained rows", s.sums(totalsJob+"/results"), "00 final 2; ")
}

// deliveries keeps the bodies that a sink sends.
type deliveries struct {
	mu     sync.Mutex
	bodies []string
}

func (d *deliveries) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body) // What is missing shows in the test.
	d.mu.Lock()
	defer d.mu.Unlock()
	d.bodies = append(d.bodies, string(body))
}

// take returns the bodies since the last call.
func (d *deliveries) take() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	bodies := d.bodies
	d.bodies = nil
	return bodies
}

func TestCLIBacksUpAndRestoresAServer(t *testing.T) {
	t.Parallel()
	received := new(deliveries)
	receiver := httptest.NewServer(received)
	t.Cleanup(receiver.Close)
	flags := []string{"--allow-sink-host", "127.0.0.1"}
	s := startServer(t, t.TempDir(), flags...)
	c := applyUsage(t, s)
	s.expect(http.StatusOK, "PATCH "+totalsJob, "{"+sinksTo(receiver.URL)+"}")
	s.await(totalsJob, progress.caughtUp)
	c.output("backup all.zip")
	s.kill()
	received.take()

	s = startServer(t, t.TempDir(), flags...)
	c.env[0] = "ERRATA_URL=" + s.url
	c.complains(3, "restore specs/README.md", "", "not a whole backup")
	c.output("restore all.zip")
	c.complains(3, "restore all.zip", "", "--skip-existing")
	c.output("restore all.zip --skip-existing")
	s.write("POST "+usageJob+"/events", `{"id":"d","k":"x","time":22,"v":8}`)
	s.await(totalsJob, func(p progress) bool { return p.Version == 3 && p.caughtUp() })
	equal(t, "the chained rows", s.sums(totalsJob+"/results"), "00 final 3; 20 open 12; ")
	bodies := received.take()
	equal(t, "the deliveries since the backup", len(bodies), 1)
	contains(t, "the delivery", bodies[0], `"sum":12`)

	s.expect(http.StatusAccepted, "POST "+usageJob+"/erase?reason=asked", `{"key": ["x"]}`)
	s.awaitTask(usageJob)
	s.await(totalsJob, progress.caughtUp)
	contains(t, "the delivery after an erasure", received.take()[0], `"snapshot":true`)
}
