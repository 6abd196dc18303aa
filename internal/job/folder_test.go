package job

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/metrics"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/webhook"
	"github.com/errata-stream/errata/internal/writer"
)

// folder is several jobs in one data folder.
type folder struct {
	*Registry
	t       *testing.T
	dir     string
	metrics *metrics.Metrics
}

// newFolder takes the hosts that sinks may send to.
func newFolder(t *testing.T, hosts ...string) *folder {
	d := &folder{t: t, dir: t.TempDir()}
	d.open(hosts)
	t.Cleanup(func() { check(t, d.Close()) })
	return d
}

func (d *folder) open(hosts []string) {
	client, err := webhook.NewClient(hosts)
	check(d.t, err)
	d.metrics = metrics.New()
	d.Registry, err = Open(d.dir, Config{Log: slog.New(slog.DiscardHandler), Metrics: d.metrics, Webhooks: client})
	check(d.t, err)
	<-d.Ready()
}

func (d *folder) restart(hosts ...string) {
	check(d.t, d.Close())
	d.open(hosts)
}

func (d *folder) job(name string) *fixture {
	return &fixture{Job: d.jobs.find(name), t: d.t, dir: d.dir, registry: d.Registry}
}

func (d *folder) tryCreate(name, source string) error {
	parsed, err := spec.Parse([]byte(source))
	if err == nil {
		_, _, err = d.Create(name, parsed)
	}
	return err
}

func (d *folder) newJob(name, source string) *fixture {
	d.t.Helper()
	check(d.t, d.tryCreate(name, source))
	return d.job(name)
}

func (d *folder) hasMetrics(lines ...string) {
	d.t.Helper()
	w := httptest.NewRecorder()
	d.metrics.Handler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for _, line := range lines {
		if !strings.Contains(w.Body.String(), "\n"+line) {
			d.t.Fatalf("the metrics lack %s:\n%s", line, w.Body)
		}
	}
}

// refusedFor checks an error's code and field, and some words of its detail.
func refusedFor(t *testing.T, err error, code fault.Code, field, words string) {
	t.Helper()
	if err == nil {
		t.Fatalf("nothing was refused, want %s", words)
	} else if f := fault.From(err); f.Code != code || f.Field != field || !strings.Contains(f.Detail, words) {
		t.Fatalf("got %s in %q: %v; want %s in %q: %s", f.Code, f.Field, err, code, field, words)
	}
}

// until polls the status. The deadline only makes a hang fail with that status.
func (f *fixture) until(done func(Status) bool) Status {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		s := f.status()
		if done(s) {
			return s
		}
		if time.Now().After(deadline) {
			f.t.Fatalf("job %s is stuck at %+v", f.Name(), s)
		}
	}
}

// caughtUp waits until the job's inputs and sinks have no lag.
func (f *fixture) caughtUp() Status {
	f.t.Helper()
	return f.until(func(s Status) bool {
		var lag uint64
		for _, in := range s.Inputs {
			if in.Feed != nil {
				check(f.t, in.Feed.Problem)
				lag += in.Feed.Lag
			}
		}
		for _, sink := range s.Sinks {
			lag += sink.Lag
		}
		return lag == 0
	})
}

// reading is an event with a value, at a time in seconds.
func reading(id, key string, seconds int, value any) string {
	return fmt.Sprintf(`{"id":%q,"k":%q,"time":%d,"v":%#v}`, id, key, seconds, value)
}

func retraction(id string) string { return fmt.Sprintf(`{"_op":"retract","id":%q}`, id) }

func (f *fixture) postTo(input string, lines ...string) {
	i, refused := f.Spec().WritableInput(input)
	equal(f.t, "the input's refusal", refused, nil)
	batch, err := f.Settings().NewReader().Input(i).ReadBatch([]byte(strings.Join(lines, "\n")), false)
	check(f.t, err)
	f.submit(&writer.Write{Command: engine.Command{Kind: engine.Batch, Lines: batch.Lines}})
}

// settlesAt checks the rows, with their starts in seconds, once the job has caught up.
func (f *fixture) settlesAt(want ...string) {
	f.t.Helper()
	f.caughtUp()
	var got []string
	for _, r := range f.rows(nil) {
		got = append(got, fmt.Sprintf("%s@%d %s %d %s", strings.Join(r.Key.Parts(), ","), r.Start/instant.Second, r.Phase, r.Count, r.Values))
	}
	equal(f.t, "the rows of "+f.Name(), got, want)
}

// fillUnevenly makes small commits, so that a changelog read ends between two, and one
// that takes several reads. Each event is a row, and it returns how many.
func (f *fixture) fillUnevenly() (rows int) {
	for commit, size := range append(slices.Repeat([]int{200}, 50), 12_000, 1, 0, 200) {
		var lines []string
		for i := range size {
			lines = append(lines, reading(fmt.Sprint(rows+i), fmt.Sprint(i), commit*10, 1))
		}
		rows += size
		if size > 0 {
			f.post(lines...)
		} else {
			f.advance(int64(commit) * 10_000)
		}
	}
	return rows
}
