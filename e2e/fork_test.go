package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

const fork = "/v1/jobs/fork"

type forkProgress struct {
	State, Detail   string
	Replayed, Total int
}

func TestKilledForkResumes(t *testing.T) {
	t.Parallel()
	const attempts = 10
	for range attempts {
		if killFork(t) {
			return
		}
	}
	t.Fatalf("the replay outran the kill %d times, so nothing shows that it resumes", attempts)
}

// killFork kills a server that is making a fork, and checks the fork after a restart. It
// reports whether the restarted server was seen to go on with the replay.
func killFork(t *testing.T) bool {
	const batches = 100
	data := t.TempDir()
	s := startServer(t, data)
	s.createJob(visits, `{"input": {"key": ["user"], "watermark": {"delay": "1h"}},
		"window": {"type": "tumbling", "size": "1h"}, "aggregates": {"total": {"fn": "sum", "field": "amount"},
			"amounts": {"fn": "distinct", "field": "amount"}}}`)
	for n := range batches {
		s.write("POST "+visits+"/events", overlappingBatch(n))
	}
	atFork := s.get(visits + "/results?format=csv")

	// The answer waits for the replay, so it may never come.
	request, asked := s.request("POST "+visits+"/fork", `{"name": "fork"}`), make(chan struct{})
	go func(c *client) {
		defer close(asked)
		if answer, err := c.RoundTrip(request); err == nil {
			_ = answer.Body.Close()
		}
	}(s.client)
	s.awaitFork(func(p forkProgress) bool { return p.Replayed > 0 })
	s.write("POST "+visits+"/events", overlappingBatch(batches))
	s.kill()
	<-asked

	s = startServer(t, data)
	resumed := s.awaitFork(func(p forkProgress) bool { return p.Replayed > 0 })
	equal(t, "the source's next version", s.write("POST "+visits+"/events", overlappingBatch(batches+1)).Version, batches+2)
	ended := s.awaitFork(func(p forkProgress) bool { return p.State != "replaying" })
	equal(t, "the replay", ended, forkProgress{State: "done", Replayed: batches, Total: batches})
	equal(t, "the fork's rows", s.get(fork+"/results?format=csv"), atFork)

	for n := batches; n < batches+2; n++ {
		s.write("POST "+fork+"/events", overlappingBatch(n))
	}
	sameRows(t, "the fork's rows after the same writes", s.rows(fork), s.rows(visits))
	var fromFork replica
	fromFork.follow(s.subscribe(fork+"/changelog"), batches+2)
	sameRows(t, "the fork's changelog", fromFork.sorted(), s.rows(visits))
	s.kill()
	return resumed.State == "replaying"
}

// overlappingBatch replaces a quarter of the batch before it, and adds new events.
func overlappingBatch(n int) string {
	const lines = 4000
	var batch strings.Builder
	for line := range lines {
		id := n*lines*3/4 + line
		fmt.Fprintf(&batch, `{"id": %d, "time": %d, "user": %d, "amount": %d.1}`+"\n", id, id, id%5, (id+n)%97)
	}
	return batch.String()
}

// awaitFork polls until the fork exists and its progress is as wanted, or it has stopped.
func (s *server) awaitFork(wanted func(forkProgress) bool) forkProgress {
	s.t.Helper()
	for ; ; time.Sleep(time.Millisecond) {
		list := decode[struct {
			Jobs []struct{ Fork *forkProgress }
		}](s.t, []byte(s.expect(http.StatusOK, "GET /v1/jobs", "")))
		for _, job := range list.Jobs {
			if job.Fork != nil && (wanted(*job.Fork) || job.Fork.State == "stopped") {
				return *job.Fork
			}
		}
	}
}
