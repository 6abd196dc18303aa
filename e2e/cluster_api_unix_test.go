//go:build unix

package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// On a healthy cluster, each of these is answered at the first try as a single server would.
func TestClusterAnswersAsASingleServer(t *testing.T) {
	const origin = "https://app.example.com"
	c := startNodes(t, "--cors-origin", origin, "--max-request-bytes", "1000000")
	a, b := c.servers[0], c.servers[1]
	c.must("PUT "+visits, visitsSpec)
	a.write("POST "+visits+"/events", visitsFeed)

	for _, s := range c.servers {
		// A query that cannot be read.
		s.expect(http.StatusBadRequest, "POST "+visits+"/events?dry_run=true;", `{"id": "dry", "time": 1, "user": "ada"}`)
		s.expect(http.StatusBadRequest, "GET "+visits+"/results?key=100%", "")
		// A client that asks before it sends.
		s.transport.ExpectContinueTimeout = time.Minute
		s.expect(http.StatusRequestEntityTooLarge, "POST "+visits+"/events", strings.Repeat(" ", 8<<20), "Expect: 100-continue")
		s.expect(http.StatusConflict, "PUT "+visits+"/import", strings.Repeat(" ", 8<<20), "Expect: 100-continue")
		answer, err := s.RoundTrip(s.request("POST "+visits+"/events?dry_run=true", visitsFeed, "Expect: 100-continue", "Origin: "+origin))
		check(t, err)
		check(t, answer.Body.Close())
		for name, want := range map[string]string{"Access-Control-Allow-Origin": origin, "X-Content-Type-Options": "nosniff", "Vary": "Origin"} {
			equal(t, name, strings.Join(answer.Header.Values(name), ", "), want)
		}
	}
	equal(t, "the version", c.progress(visits).Version, 1)
	for _, s := range c.servers {
		otherSpec := `{"retention": "1000d",` + strings.TrimSpace(visitsSpec)[1:]
		contains(t, "the refusal", s.expect(http.StatusConflict, "PUT "+visits, otherSpec), `"differences":["retention"]`)
	}

	c.await("one node serves the job, and the others say that they do not", func() bool {
		var scraped string
		for _, s := range c.servers {
			scraped += s.get("/metrics")
		}
		const series = `errata_job_served{job="visits"} `
		return strings.Count(scraped, series+"1") == 1 && strings.Count(scraped, series+"0") == 2
	})

	// A name that another node has just taken, or given up.
	const target, fork = "/v1/jobs/target", `{"name": "target"}`
	for _, s := range c.servers {
		s.expect(http.StatusCreated, "PUT "+target, visitsSpec)
		contains(t, "the refusal", a.expect(http.StatusConflict, "POST "+visits+"/fork", fork), "is not a fork")
		s.expect(http.StatusNoContent, "DELETE "+target, "")
		a.expect(http.StatusCreated, "POST "+visits+"/fork", fork)
		s.expect(http.StatusNoContent, "DELETE "+target, "")
	}
	a.expect(http.StatusCreated, "POST "+visits+"/fork", fork)

	var both sync.WaitGroup
	statuses := make([]int, 2)
	for node := range statuses {
		both.Go(func() { statuses[node], _ = c.try(node, time.Minute, "PUT "+minutes, "{"+minutesSettings+"}") })
	}
	both.Wait()
	equal(t, "two nodes that make one job", fmt.Sprint(slices.Sorted(slices.Values(statuses))), "[200 201]")

	c.awaitSpread(visits, target, minutes)
	contains(t, "the fork, once it has moved", a.expect(http.StatusOK, "POST "+visits+"/fork", fork), `"name":"target"`)

	// A lag of 0 means that a write has been taken.
	feed, _ := trialFeed(20)
	b.expect(http.StatusCreated, "PUT "+hours, hoursSpec)
	for _, batch := range feed {
		written := a.write("POST "+minutes+"/events", batch).Version
		in := decode[struct{ Inputs []struct{ Version, Lag int } }](t, []byte(b.get(hours))).Inputs[0]
		equal(t, "the version taken and the lag", in.Version+in.Lag, written)
	}

	// A fork that cannot read its source's three events.
	const lossy, lossyFork = "/v1/jobs/lossy", `{"name": "lossy", "spec": {"input": {"time": "missing"}}}`
	contains(t, "the new fork", b.expect(http.StatusCreated, "POST "+visits+"/fork", lossyFork), `"lost_changes":3`)

	// The node that takes a fork over compares it with its source again.
	c.servers[c.owner(lossy)].kill()
	c.await("the fork's losses", func() bool { return strings.Contains(c.must("GET "+lossy, ""), `"lost_changes":3`) })
	contains(t, "the fork's warnings", c.must("GET "+lossy, ""), "not a patch")
}

func TestClusterMovesJobsUnnoticed(t *testing.T) {
	c := startNodes(t)
	jobs := []string{"/v1/jobs/a", "/v1/jobs/b", "/v1/jobs/c"}
	var clients sync.WaitGroup
	defer clients.Wait()
	asking, stop := context.WithCancel(t.Context())
	defer stop()
	for _, job := range jobs {
		c.servers[0].expect(http.StatusCreated, "PUT "+job, visitsSpec)
		for node := range c.servers {
			clients.Go(func() {
				for n := 0; asking.Err() == nil; n++ {
					line := []string{"POST " + job + "/events", "GET " + job + "/results", "GET /v1/jobs"}[n%3]
					body := []string{fmt.Sprintf(`{"id": "%d-%d", "time": 1, "user": "ada"}`, node, n), "", ""}[n%3]
					if status, text := c.try(node, time.Minute, line, body); status != http.StatusOK || strings.Contains(text, "unavailable") {
						t.Errorf("%s: %d %s", line, status, text)
						return
					}
				}
			})
		}
	}
	c.awaitSpread(jobs...)
}

func TestClusterSharesItsTokens(t *testing.T) {
	c := startNodes(t, "--token", adminSecret)
	for _, node := range c.clients {
		node.token = adminSecret
	}
	c.must("PUT "+visits, visitsSpec)
	c.must("POST "+visits+"/events", visitsFeed)
	equal(t, "the tokens at first", c.clients[0].tokenNames(), "")
	var secrets []string
	for i, issuer := range c.clients {
		secret := issuer.issue(fmt.Sprintf(`{"name": "ada.%d", "rights": ["read"], "jobs": ["visits"], "key": ["ada"]}`, i))
		secrets = append(secrets, secret)
		for _, node := range c.clients {
			equal(t, "the rows of a new token", len(node.as(secret).rows(visits)), 1)
			contains(t, "its list", node.as(secret).get("/v1/jobs"), `"narrowed":true`)
		}
	}
	c.clients[1].expect(http.StatusConflict, "POST /v1/tokens", `{"name": "ada.0", "rights": ["read"]}`)

	var streams []*stream
	for _, node := range c.clients {
		streams = append(streams, node.as(secrets[0]).subscribe(visits+"/changelog?after=1"))
	}
	c.clients[2].expect(http.StatusNoContent, "DELETE /v1/tokens/ada.0", "")
	c.clients[2].as(secrets[0]).expect(http.StatusUnauthorized, "GET /v1/tokens/self", "")
	for i, changes := range streams {
		_, _ = io.Copy(io.Discard, changes.lines) // A stream that a node forwards breaks off.
		c.await("a node refuses the token", func() bool {
			status, _ := c.clients[i].as(secrets[0]).answer("GET /v1/tokens/self", "")
			return status == http.StatusUnauthorized
		})
	}

	c.clients[0].issue(`{"name": "brief", "rights": ["read"], "expires_in": "1ms"}`)
	js := c.jetStream()
	c.await("the expired token is removed", func() bool {
		const left = 3 // Two are tokens, and one marks the revocation.
		stream, err := js.Stream(t.Context(), "errata_tokens")
		return err == nil && stream.CachedInfo().State.Msgs == left
	})
	c.servers[0].kill()
	c.wipe(0)
	c.start(0)
	c.servers[0].awaitReady()
	equal(t, "the tokens on a new node", c.clients[0].tokenNames(), "ada.1 ada.2")
}
