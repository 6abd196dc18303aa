package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	minutes = "/v1/jobs/minutes"
	hours   = "/v1/jobs/hours"

	minutesSettings = `"input": {"key": ["shop"], "watermark": {"delay": "5m"}}, "lateness": "1h",
		"window": {"type": "tumbling", "size": "1m"}, "aggregates": {"total": {"fn": "sum", "field": "amount"}}`
	hoursSpec = `{"input": {"from": "minutes", "key": ["key.0"]}, "window": {"type": "tumbling", "size": "1h"},
		"aggregates": {"total": {"fn": "sum", "field": "total"}, "sales": {"fn": "sum", "field": "count"}, "best": {"fn": "max", "field": "total"}}}`
)

type sale struct {
	shop   string
	time   time.Time
	amount int
}

// salesFeed returns batches of three minutes each, in which a third of the lines move,
// correct or retract a recent sale, and the sales that are left in the end.
func salesFeed(random *rand.Rand, batches int) (feed []string, sales map[int]sale) {
	const lines = 150
	sales = map[int]sale{}
	for n := range batches {
		var batch strings.Builder
		now := time.Date(2024, 1, 1, 0, 3*n, 0, 0, time.UTC)
		for line := range lines {
			id := n*lines + line
			if random.IntN(3) == 0 {
				id = max(0, id-random.IntN(10*lines))
			}
			if _, known := sales[id]; known && random.IntN(2) == 0 {
				delete(sales, id)
				fmt.Fprintf(&batch, `{"_op": "retract", "id": %d}`+"\n", id)
				continue
			}
			s := sale{fmt.Sprint("shop-", random.IntN(20)), now.Add(-time.Duration(random.IntN(600)) * time.Second), random.IntN(1000)}
			sales[id] = s
			fmt.Fprintf(&batch, `{"id": %d, "shop": %q, "time": %d, "amount": %d}`+"\n", id, s.shop, s.time.Unix(), s.amount)
		}
		feed = append(feed, batch.String())
	}
	return feed, sales
}

// batchAnswer is the rows of both jobs, without their phases.
func batchAnswer(sales map[int]sale) (byMinute, byHour []row) {
	type group struct {
		shop  string
		start time.Time
	}
	type sums struct{ rows, sales, total, best int }
	ofMinute, ofHour := map[group]sums{}, map[group]sums{}
	for _, s := range sales {
		g := group{s.shop, s.time.Truncate(time.Minute)}
		ofMinute[g] = sums{sales: ofMinute[g].sales + 1, total: ofMinute[g].total + s.amount}
	}
	minuteRows, hourRows := table{}, table{}
	for g, m := range ofMinute {
		minuteRows.add(g.shop, g.start, g.start.Add(time.Minute), m.sales, map[string]json.Number{"total": number(m.total)})
		g.start = g.start.Truncate(time.Hour)
		h := ofHour[g]
		ofHour[g] = sums{h.rows + 1, h.sales + m.sales, h.total + m.total, max(h.best, m.total)}
	}
	for g, h := range ofHour {
		hourRows.add(g.shop, g.start, g.start.Add(time.Hour), h.rows,
			map[string]json.Number{"total": number(h.total), "sales": number(h.sales), "best": number(h.best)})
	}
	return minuteRows.sorted(), hourRows.sorted()
}

// progress is the part of a job's status that is about chains and sinks.
type progress struct {
	Version       int
	RefusedEvents int `json:"refused_events"`
	Watermark     string
	WaitingFor    string `json:"waiting_for"`
	Inputs, Sinks []follower
	Task          struct{ State, Detail string }
}

type sourceStatus struct {
	URL, State string
	Partitions []struct {
		Offset, Lag int
		Idle        bool
	}
}

type follower struct {
	Version, Lag int
	URL          string
	Failing      bool
	Paused       bool
	LastError    string `json:"last_error"`
	Source       *sourceStatus
}

func (p progress) caughtUp() bool {
	return !slices.ContainsFunc(slices.Concat(p.Inputs, p.Sinks), func(f follower) bool { return f.Lag > 0 })
}

// awaitTask returns how a job's task has ended, as its state and its detail.
func (c *client) awaitTask(job string) string {
	c.t.Helper()
	task := c.await(job, func(p progress) bool { return p.Task.State != "running" }).Task
	return task.State + ": " + task.Detail
}

// await polls a job's status. A server that never gets there is ended after its patience.
func (c *client) await(job string, done func(progress) bool) progress {
	c.t.Helper()
	for ; ; time.Sleep(2 * time.Millisecond) {
		if p := decode[progress](c.t, []byte(c.get(job))); done(p) {
			return p
		}
	}
}

func (s *server) awaitReady() *server {
	for ; ; time.Sleep(5 * time.Millisecond) {
		answer, err := s.RoundTrip(s.request("GET /readyz", ""))
		check(s.t, err)
		_ = answer.Body.Close()
		if answer.StatusCode == http.StatusOK {
			return s
		}
	}
}

// sendUntilKilled posts the batches from one on, each under its idempotency key, and kills
// the server when wait returns. It returns the first batch that got no answer.
func (s *server) sendUntilKilled(feed []string, next int, wait func(answered <-chan struct{})) int {
	answered, ended := make(chan struct{}, len(feed)), make(chan struct{})
	go func() {
		defer close(ended)
		defer close(answered)
		for ; next < len(feed); next++ {
			answer, err := s.RoundTrip(s.request("POST "+minutes+"/events", feed[next], fmt.Sprint("Idempotency-Key: ", next)))
			if err != nil {
				return
			}
			_ = answer.Body.Close()
			if answer.StatusCode != http.StatusOK {
				s.t.Errorf("batch %d was answered with %s", next, answer.Status)
			}
			answered <- struct{}{}
		}
	}()
	wait(answered)
	s.kill()
	<-ended
	return next
}

func TestChainSurvivesKills(t *testing.T) {
	t.Parallel()
	random, data := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	feed, sales := salesFeed(random, 80)
	s := startServer(t, data)
	s.createJob(minutes, "{"+minutesSettings+"}")
	s.createJob(hours, hoursSpec)
	kills := 0
	for next := 0; next < len(feed); kills++ {
		next = s.sendUntilKilled(feed, next, func(answered <-chan struct{}) {
			for range 1 + random.IntN(8) {
				<-answered
			}
			time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
		})
		s = startServer(t, data).awaitReady()
	}
	t.Logf("%d kills", kills)

	const late = "/v1/jobs/late"
	s.createJob(late, hoursSpec)
	s.kill()
	s = startServer(t, data).awaitReady()
	s.write("POST "+minutes+"/watermark", `{"to": "2024-01-02"}`)
	byMinute, byHour := batchAnswer(sales)
	sameRows(t, "minutes", withoutPhases(s.rows(minutes)), byMinute)
	for _, job := range []string{hours, late} {
		p := s.await(job, progress.caughtUp)
		equal(t, job+": the version, cursor and refusals", [3]int{p.Version, p.Inputs[0].Version, p.RefusedEvents}, [3]int{len(feed) + 1, len(feed) + 1, 0})
		var consumer replica
		consumer.follow(s.subscribe(job+"/changelog"), p.Version)
		sameRows(t, job+": the changelog", consumer.sorted(), s.rows(job))
		equal(t, job+": a row is not final", slices.ContainsFunc(slices.Collect(maps.Values(consumer.table)), func(r row) bool { return r.Phase != "final" }), false)
		sameRows(t, job, withoutPhases(s.rows(job)), byHour)
	}
}

func TestChainedInputRefusesRequests(t *testing.T) {
	t.Parallel()
	s := startServer(t, t.TempDir())
	s.createJob(minutes, "{"+minutesSettings+"}")
	s.createJob(hours, hoursSpec)
	const both = "/v1/jobs/both"
	s.createJob(both, `{"inputs": {"rows": {"from": "minutes"}, "posted": {}}}`)
	for _, tc := range [][3]string{
		{"POST " + hours + "/events", `{"_id": "a", "end": 1}`, "job minutes"},
		{"POST " + hours + "/transactions", `{"changes": [{"op": "retract", "id": "a"}]}`, "job minutes"},
		{"DELETE " + hours + "/events/a", "", "job minutes"},
		{"POST " + hours + "/watermark", `{"to": 1}`, "job minutes"},
		{"POST " + both + "/events?input=rows", `{"_id": "a", "end": 1}`, "job minutes"},
		{"POST " + both + "/transactions", `{"changes": [{"op": "retract", "input": "rows", "id": "a"}]}`, "job minutes"},
		{"POST " + both + "/watermark", `{"to": 1, "input": "rows"}`, "job minutes"},
		{"POST " + both + "/events?input=typo", `{"time": 1}`, `\"typo\" is not one of`},
	} {
		contains(t, tc[0], s.expect(http.StatusBadRequest, tc[0], tc[1]), tc[2])
	}
	inUse := s.expect(http.StatusConflict, "DELETE "+minutes, "")
	contains(t, "the refusal", inUse, `"job_in_use"`)
	contains(t, "the refusal", inUse, "both, hours")
}
