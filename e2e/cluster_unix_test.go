//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/errata-stream/errata/internal/cluster/natstest"
	"github.com/errata-stream/errata/internal/longtest"
)

// trial is a cluster under load: sales go to a job with a sink, another job rolls it up,
// readers follow both through every node, and clients compete for the register.
type trial struct {
	*history
	receiver *flakyReceiver
	sent     atomic.Int64 // batches that were acknowledged
	writing  context.Context
	writers  sync.WaitGroup
}

const (
	trialBatches = 400
	trialPause   = 100 * time.Millisecond
)

func trialFeed(batches int) ([]string, map[int]sale) {
	return salesFeed(rand.New(rand.NewPCG(7, 8)), batches)
}

// advance returns once both kinds of writer have got on.
func (tr *trial) advance() {
	tr.t.Helper()
	sent, written := tr.sent.Load(), tr.written.Load()
	tr.await("writes go on", func() bool {
		return tr.sent.Load() >= min(sent+3, trialBatches) && tr.written.Load() >= written+3
	})
}

func (tr *trial) sell() {
	feed, _ := trialFeed(trialBatches)
	for n := 0; n < len(feed) && tr.writing.Err() == nil; n++ {
		// The batch before is sent again, to whichever node owns the job by now.
		for _, n := range []int{n, max(0, n-1)} {
			status, text := tr.insist("POST "+minutes+"/events", feed[n], fmt.Sprint("Idempotency-Key: ", n))
			var got receipt
			if status != http.StatusOK || json.Unmarshal([]byte(text), &got) != nil || got.Version != n+1 {
				tr.t.Errorf("batch %d was answered %d %.300s", n+1, status, text)
				return
			}
		}
		tr.sent.Add(1)
		time.Sleep(trialPause)
	}
}

// runTrial lets faults happen, and then holds the cluster to all that its clients were told.
func runTrial(t *testing.T, faults func(*trial)) {
	t.Parallel()
	verifier, err := standardwebhooks.NewWebhook(sinkSecret)
	check(t, err)
	tr := &trial{receiver: &flakyReceiver{t: t, verifier: verifier, random: rand.New(rand.NewPCG(3, 4)), bodies: map[string]string{}}}
	hook := httptest.NewServer(tr.receiver)
	t.Cleanup(hook.Close)
	tr.history = &history{nodes: startNodes(t, "--allow-sink-host", hook.Listener.Addr().String()), began: time.Now()}
	tr.must("PUT "+minutes, "{"+minutesSettings+", "+sinksTo(hook.URL)+"}")
	tr.must("PUT "+hours, hoursSpec)
	tr.must("PUT "+register, registerSpec)
	tr.awaitSpread(minutes, hours, register)

	type reader struct {
		job      string
		version  atomic.Int64
		recorded *stream
	}
	var readers []*reader
	var reading sync.WaitGroup
	defer reading.Wait()
	defer tr.writers.Wait()
	following, stopReading := context.WithCancel(t.Context())
	defer stopReading()
	var stopWriting context.CancelFunc
	tr.writing, stopWriting = context.WithCancel(t.Context())
	defer stopWriting()
	tr.writers.Go(tr.sell)
	for node := range tr.clients {
		for _, job := range []string{minutes, hours} {
			r := &reader{job: job}
			readers = append(readers, r)
			reading.Go(func() { r.recorded = tr.record(following, job, node, func(v int) { r.version.Store(int64(v)) }) })
		}
		tr.writers.Go(func() {
			for known := 0; tr.writing.Err() == nil; time.Sleep(trialPause / 4) {
				tr.turn(node, &known)
			}
		})
	}

	tr.advance()
	faults(tr)
	tr.advance()
	stopWriting()
	tr.writers.Wait()

	versions := int(tr.sent.Load())
	tr.await("the chain, the sink and the readers catch up", func() bool {
		return tr.progress(hours).Version >= versions && tr.receiver.commits() >= versions &&
			!slices.ContainsFunc(readers, func(r *reader) bool { return int(r.version.Load()) < versions })
	})
	stopReading()
	reading.Wait()
	_, sales := trialFeed(versions)
	byMinute, byHour := batchAnswer(sales)
	for job, want := range map[string][]row{minutes: byMinute, hours: byHour} {
		equal(t, "the version of "+job, tr.progress(job).Version, versions)
		sameRows(t, job, withoutPhases(tr.rows(job)), want)
	}
	for _, r := range readers {
		var view replica
		view.follow(r.recorded, versions)
		sameRows(t, "a reader's view of "+r.job, view.sorted(), tr.rows(r.job))
	}
	sameRows(t, "the receiver's table", tr.receiver.built().sorted(), tr.rows(minutes))
	tr.check()
}

// Each job is on a node of its own, so that losing each owner in turn loses each node.
func TestClusterSurvivesKilledOwners(t *testing.T) {
	runTrial(t, func(tr *trial) {
		for _, job := range []string{minutes, hours, register}[:longtest.Size(1, 3)] {
			owner := tr.owner(job)
			tr.servers[owner].kill()
			tr.advance()
			equal(t, "the dead node owns "+job, tr.owner(job) == owner, false)
			tr.start(owner)
			tr.awaitSpread(minutes, hours, register)
		}
	})
}

func TestClusterSurvivesAFrozenOwner(t *testing.T) {
	longtest.Only(t, "it waits for leases to expire")
	runTrial(t, func(tr *trial) {
		for _, job := range []string{register, minutes} {
			owner := tr.owner(job)
			version := tr.do(owner, time.Minute, registerCall{})
			check(t, tr.servers[owner].process.Signal(syscall.SIGSTOP))
			tr.advance()
			equal(t, "the frozen node owns "+job, tr.owner(job) == owner, false)
			// These wait in its socket, and are the first that it sees on waking.
			var late sync.WaitGroup
			for ahead := range 4 {
				late.Go(func() { tr.do(owner, time.Minute, registerCall{}) })
				late.Go(func() { tr.do(owner, time.Minute, registerCall{version + ahead, int(tr.values.Add(1))}) })
			}
			time.Sleep(100 * time.Millisecond)
			check(t, tr.servers[owner].process.Signal(syscall.SIGCONT))
			late.Wait()
			tr.awaitSpread(minutes, hours, register)
		}
	})
}

func TestClusterSurvivesALostNATSServer(t *testing.T) {
	longtest.Only(t, "it waits for leases to expire")
	runTrial(t, func(tr *trial) {
		leader := tr.streams()[0].Cluster.Leader
		tr.nats.Kill(slices.Index([]string{natstest.Name(0), natstest.Name(1), natstest.Name(2)}, leader))
		tr.advance()
		tr.servers[tr.owner(minutes)].kill() // with only two NATS servers left
	})
}

func TestClusterSurvivesEmptyDisks(t *testing.T) {
	longtest.Only(t, "it waits for leases to expire")
	runTrial(t, func(tr *trial) {
		owner := tr.owner(minutes)
		tr.servers[owner].kill()
		tr.wipe(owner)
		tr.start(owner)
		tr.advance()
		tr.awaitSpread(minutes, hours, register)

		for node, s := range tr.servers {
			s.kill()
			tr.wipe(node)
		}
		for node := range tr.servers {
			tr.start(node)
		}
	})
}

func TestClusterMovesJobsOffANodeThatStops(t *testing.T) {
	runTrial(t, func(tr *trial) {
		owner := tr.owner(minutes)
		check(t, tr.servers[owner].process.Signal(syscall.SIGTERM))
		code, log := tr.servers[owner].wait()
		equal(t, "the exit code", code, 0)
		contains(t, "the log", log, "handed a job over")
		equal(t, "the log shows the password", strings.Contains(log, natstest.Password), false)
		tr.advance()
		tr.start(owner)
		tr.awaitSpread(minutes, hours, register)
	})
}

// bulk returns events that do not compress, and so take several of NATS's messages.
func bulk(random *rand.Rand, batch int) string {
	var body strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&body, `{"id": "%d-%d", "shop": "s%d", "time": %d, "amount": %d, "note": "`, batch, i, i%7, 1704067200+60*batch, i)
		for range 100 {
			fmt.Fprintf(&body, "%x", random.Uint64())
		}
		body.WriteString("\"}\n")
	}
	return body.String()
}

func TestClusterHoldsWhatASingleServerDoes(t *testing.T) { compareWithSingleServer(t) }

func TestClusterHoldsColdState(t *testing.T) {
	longtest.Only(t, "every spill goes through NATS")
	compareWithSingleServer(t, tinyMemory...)
}

func compareWithSingleServer(t *testing.T, flags ...string) {
	c := startNATS(t, flags...).startAll() // These nodes have to wait for NATS to elect a leader.
	single, random := startServer(t, t.TempDir()), rand.New(rand.NewPCG(9, 10))
	single.createJob(minutes, "{"+minutesSettings+"}")
	single.write("POST "+minutes+"/events", bulk(random, 0), "Idempotency-Key: first")
	c.must("PUT "+minutes+"/import", single.get(minutes+"/export"))
	for batch := 1; batch < 4; batch++ {
		body := bulk(random, batch)
		single.write("POST "+minutes+"/events", body, fmt.Sprint("Idempotency-Key: ", batch))
		c.must("POST "+minutes+"/events", body, fmt.Sprint("Idempotency-Key: ", batch))
	}
	for node, s := range c.servers {
		s.kill()
		c.wipe(node)
		c.start(node)
	}
	export := c.must("GET "+minutes+"/export?audit=false", "")
	equal(t, "the cluster's export is the single server's", export == single.get(minutes+"/export?audit=false"), true)
	single.expect(http.StatusCreated, "PUT /v1/jobs/back/import", export)
	sameRows(t, "the job that came back", single.rows("/v1/jobs/back"), c.rows(minutes))

	const fork = "/v1/jobs/fork"
	c.must("POST "+minutes+"/fork", `{"name": "fork"}`)
	c.must("PUT "+hours, hoursSpec)
	c.awaitSpread(minutes, fork, hours)
	c.await("the fork is done", func() bool { return !strings.Contains(c.must("GET "+fork, ""), "replaying") })
	sameRows(t, "the fork", c.rows(fork), c.rows(minutes))
	for node := range c.servers {
		listed := decode[struct{ Jobs []struct{ Name, Node string } }](t, []byte(c.servers[node].get("/v1/jobs"))).Jobs
		equal(t, "the jobs that a node lists", len(listed), 3)
		contains(t, "the refusal", c.servers[node].expect(http.StatusConflict, "DELETE "+minutes, ""), "job_in_use")
	}
	for _, job := range []string{hours, fork, minutes} {
		// By way of a node that learns of the deletion while it waits for the answer.
		c.servers[(c.owner(job)+1)%len(c.servers)].expect(http.StatusNoContent, "DELETE "+job, "")
		for _, s := range c.servers {
			s.expect(http.StatusNotFound, "GET "+job, "")
		}
	}
	equal(t, "the streams that are left", len(c.streams()), 0)
}
