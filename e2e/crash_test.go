package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errata-stream/errata/internal/longtest"
)

var kills = flag.Int("kills", 12, "how often each test of kills does so")

const (
	killsPerFolder = 25
	crashSettings  = `"input":{"key":"k","time_unit":"ms","watermark":{"delay":"1s"}},"lateness":"2s",` +
		`"aggregates":{"total":{"fn":"sum","field":"v"},"top":{"fn":"max","field":"v"}}`
)

var crashSpecs = map[string]string{
	"/v1/jobs/kept":     `{"window":{"type":"tumbling","size":"2s"},` + crashSettings + `}`,
	"/v1/jobs/retained": `{"window":{"type":"session","gap":"400ms"},"retention":"5s",` + crashSettings + `}`,
}

// crashBatch returns the nth batch: new events, corrections, and a few that are late.
func crashBatch(seed, n int) string {
	const lines = 120
	random := rand.New(rand.NewPCG(uint64(seed), uint64(n)))
	var body strings.Builder
	for i := range lines {
		id, kind := n*lines+i, random.IntN(20)
		if kind < 3 {
			id -= random.IntN(8 * lines)
		}
		if kind == 0 {
			fmt.Fprintf(&body, `{"_op":"retract","id":"e%d"}`+"\n", id)
		} else {
			fmt.Fprintf(&body, `{"id":"e%d","k":%d,"time":%d,"v":%d}`+"\n", id, random.IntN(80), 400*n-random.IntN(1500), random.IntN(1000))
		}
	}
	return body.String()
}

// crashRun is the clients of one data folder. Each runs until its server is killed.
type crashRun struct {
	*server
	t        *testing.T
	seed     int
	progress map[string]*crashProgress // by job
	backup   string                    // the export that was last sent to be imported
	finished struct{ forks, imports, checkpoints int }
}

type crashProgress struct{ acknowledged, seen int }

// try returns the answer, and false if the server is gone.
func (r *crashRun) try(line, body string, headers ...string) (text string, ok bool) {
	answer, err := r.RoundTrip(r.request(line, body, headers...))
	if err != nil {
		return "", false
	}
	defer func() { _ = answer.Body.Close() }()
	read, err := io.ReadAll(answer.Body)
	if answer.StatusCode >= http.StatusMultipleChoices {
		r.t.Errorf("%s: %d %s", line, answer.StatusCode, read)
		return "", false
	}
	return string(read), err == nil
}

func (r *crashRun) writeNext(job string) bool {
	p := r.progress[job]
	text, ok := r.try("POST "+job+"/events", crashBatch(r.seed, p.acknowledged), fmt.Sprint("Idempotency-Key: ", p.acknowledged))
	var got receipt
	if ok && (json.Unmarshal([]byte(text), &got) != nil || got.Version != p.acknowledged+1) {
		r.t.Errorf("batch %d of %s was answered %.200s", p.acknowledged+1, job, text)
		return false
	}
	if ok {
		p.acknowledged++
	}
	return ok
}

// watch notes the latest version that a subscriber is shown.
func (r *crashRun) watch(job string) bool {
	answer, err := r.RoundTrip(r.request("GET "+job+"/changelog?snapshot=true&key=0", ""))
	if err != nil {
		return false
	}
	defer func() { _ = answer.Body.Close() }()
	for lines := bufio.NewScanner(answer.Body); lines.Scan(); {
		if id, ok := bytes.CutPrefix(lines.Bytes(), []byte("id: ")); ok && bytes.Contains(id, []byte("@")) {
			_, _ = fmt.Sscanf(string(id), "%d@", &r.progress[job].seen)
		}
	}
	return false
}

func (r *crashRun) checkpoint() bool {
	time.Sleep(15 * time.Millisecond)
	_, ok := r.try("POST /v1/jobs/retained/checkpoint", "")
	if ok {
		r.finished.checkpoints++
	}
	return ok
}

func (r *crashRun) fork() bool {
	_, _ = r.try("POST /v1/jobs/kept/fork", `{"name":"fork"}`)
	return false // it is compared after the restart
}

func (r *crashRun) copy() bool {
	if export, ok := r.try("GET /v1/jobs/retained/export", ""); ok {
		r.backup = export
		_, _ = r.try("PUT /v1/jobs/copy/import", export)
	}
	return false
}

// loadAndKill kills the server under all kinds of work, after a random time and a reprieve.
func (r *crashRun) loadAndKill(random *rand.Rand, reprieve time.Duration) {
	var clients sync.WaitGroup
	run := func(after time.Duration, step func() bool) {
		clients.Go(func() {
			for time.Sleep(after); step(); {
			}
		})
	}
	life := time.Duration(10+random.IntN(200)) * time.Millisecond
	for job := range crashSpecs {
		if random.IntN(5) > 0 { // so that there is progress however slow the machine
			r.writeNext(job)
		}
		run(0, func() bool { return r.writeNext(job) })
		run(0, func() bool { return r.watch(job) })
	}
	run(0, r.checkpoint)
	run(time.Duration(random.Int64N(int64(life))), r.fork)
	run(time.Duration(random.Int64N(int64(life))), r.copy)
	time.Sleep(life + reprieve)
	r.kill()
	clients.Wait()
}

func (r *crashRun) finishedEachKind() bool {
	return min(r.finished.forks, r.finished.imports, r.finished.checkpoints) > 0
}

// checkRecovered holds a server that has just started to what its clients were told.
func (r *crashRun) checkRecovered() {
	for job, p := range r.progress {
		if version := r.version(job); version < max(p.acknowledged, p.seen) || version > p.acknowledged+1 {
			r.t.Fatalf("%s is at version %d, after %d were acknowledged and %d seen", job, version, p.acknowledged, p.seen)
		}
	}
	jobs := r.get("/v1/jobs")
	equal(r.t, "a job is out of service in "+jobs, strings.Contains(jobs, `"unavailable"`), false)
	if strings.Contains(jobs, `"name":"copy"`) {
		equal(r.t, "the import is whole", r.get("/v1/jobs/copy/export") == r.backup, true)
		r.expect(http.StatusNoContent, "DELETE /v1/jobs/copy", "")
		r.finished.imports++
	}
	for strings.Contains(jobs, `"name":"fork"`) {
		fork := decode[struct {
			Fork struct {
				State string
				Total int
			}
		}](r.t, []byte(r.get("/v1/jobs/fork"))).Fork
		if fork.State != "replaying" {
			want := r.get(fmt.Sprint("/v1/jobs/kept/results?format=csv&as_of=", fork.Total))
			equal(r.t, "the fork's rows are its source's", r.get("/v1/jobs/fork/results?format=csv") == want, true)
			r.expect(http.StatusNoContent, "DELETE /v1/jobs/fork", "")
			r.finished.forks++
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// TestKillsLoseNothing kills a server during writes, checkpoints, sealing, retention, forks
// and imports. Its jobs must end byte for byte as those of one that was never killed.
func TestKillsLoseNothing(t *testing.T) { killRepeatedly(t) }

// TestKillsLoseNothingThatIsCold does so with a server that spills after each write.
func TestKillsLoseNothingThatIsCold(t *testing.T) {
	longtest.Only(t, "each write takes several transactions")
	killRepeatedly(t, tinyMemory...)
}

// tinyMemory are the flags under which nearly all of a server's state is cold.
var tinyMemory = []string{"--max-memory", "1"}

func killRepeatedly(t *testing.T, flags ...string) {
	for seed := 0; seed*killsPerFolder < *kills; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			data, random, steady := t.TempDir(), rand.New(rand.NewPCG(uint64(seed), 0)), startServer(t, t.TempDir())
			r := &crashRun{server: startServer(t, data, flags...), t: t, seed: seed, progress: map[string]*crashProgress{}}
			for job, spec := range crashSpecs {
				r.createJob(job, spec)
				steady.createJob(job, spec)
				r.progress[job] = new(crashProgress)
			}
			killAndCheck := func(reprieve time.Duration) {
				r.loadAndKill(random, reprieve)
				r.server = startServer(t, data, flags...)
				r.checkRecovered()
			}
			for i := 0; i < min(killsPerFolder, *kills-seed*killsPerFolder) && !t.Failed(); i++ {
				killAndCheck(0)
			}
			// On a slow machine every kill may come too early to leave a fork or an import to check.
			for reprieve := 100 * time.Millisecond; !r.finishedEachKind() && !t.Failed(); reprieve *= 2 {
				equal(t, fmt.Sprintf("there is time left to finish each of %+v", r.finished), reprieve < time.Minute, true)
				killAndCheck(reprieve)
			}
			for job, p := range r.progress {
				equal(t, "the last write", r.writeNext(job), true)
				for n := range p.acknowledged {
					steady.write("POST "+job+"/events", crashBatch(seed, n), fmt.Sprint("Idempotency-Key: ", n))
				}
				equal(t, "the export of "+job+" is that of a steady server", r.get(job+"/export?audit=false") == steady.get(job+"/export?audit=false"), true)
				t.Logf("%s: %d batches", job, p.acknowledged)
			}
			t.Logf("finished: %+v", r.finished)
			r.kill()
			report, err := serverCommand(t, "verify", "--data", data).CombinedOutput()
			equal(t, "verify, which said "+string(report), err, nil)
		})
	}
}
