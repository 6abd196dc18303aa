//go:build unix

package e2e

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/errata-stream/errata/internal/cluster/natstest"
)

// nodes is three servers on three NATS servers. Each keeps its address over restarts.
type nodes struct {
	t       *testing.T
	nats    *natstest.Cluster
	args    []string
	dir     string
	clients [3]*client
	servers [3]*server
}

func startNodes(t *testing.T, args ...string) *nodes {
	t.Helper()
	c := startNATS(t, args...)
	check(t, c.nats.AwaitJetStream(t.Context()))
	return c.startAll()
}

// startNATS returns a cluster whose nodes have yet to start, with those arguments.
func startNATS(t *testing.T, args ...string) *nodes {
	t.Helper()
	c := &nodes{t: t, args: args, dir: t.TempDir()}
	_, err := build() // before any lease depends on the machine being responsive
	check(t, err)
	c.nats, err = natstest.Start(c.dir)
	check(t, err)
	t.Cleanup(c.nats.Stop)
	return c
}

// startAll starts the nodes, and returns once they are ready.
func (c *nodes) startAll() *nodes {
	addresses, err := natstest.FreeAddresses(len(c.clients))
	check(c.t, err)
	for i, address := range addresses {
		c.clients[i] = newClient(c.t, "http://"+address)
		c.start(i)
	}
	for _, s := range c.servers {
		s.awaitReady()
	}
	return c
}

func (c *nodes) data(i int) string { return filepath.Join(c.dir, string(rune('a'+i))) }

func (c *nodes) start(i int) {
	c.servers[i] = start(c.t, serverCommand(c.t, append(slices.Clip(c.args), "--nats", c.nats.URLs(), "--data", c.data(i),
		"--listen", strings.TrimPrefix(c.clients[i].url, "http://"), "--log-format", "json")...))
}

func (c *nodes) wipe(i int) { check(c.t, os.RemoveAll(c.data(i))) }

// try asks one node once. The status is 0 if it gave no answer in time.
func (c *nodes) try(node int, within time.Duration, line, body string, headers ...string) (status int, text string) {
	ctx, cancel := context.WithTimeout(c.t.Context(), within)
	defer cancel()
	answer, err := c.clients[node].RoundTrip(c.clients[node].request(line, body, headers...).WithContext(ctx))
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = answer.Body.Close() }()
	read, _ := io.ReadAll(answer.Body) // from memory
	return answer.StatusCode, string(read)
}

// insist asks nodes at random, as through a load balancer, until one does not say to try again.
func (c *nodes) insist(line, body string, headers ...string) (status int, text string) {
	within := 2 * time.Second // a node may be frozen
	if len(headers) == 0 && !strings.HasPrefix(line, "GET") {
		within = time.Minute // a repeat would be answered otherwise
	}
	for began := time.Now(); ; within += time.Second {
		status, text = c.try(rand.IntN(len(c.clients)), within, line, body, headers...)
		if status != 0 && status != http.StatusServiceUnavailable || time.Since(began) > time.Minute || c.t.Context().Err() != nil {
			return status, text
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// must is insist for an answer that has to be a success.
func (c *nodes) must(line, body string, headers ...string) string {
	c.t.Helper()
	status, text := c.insist(line, body, headers...)
	equal(c.t, line+" succeeded, with "+text[:min(len(text), 500)], status/100, 2)
	return text
}

func (c *nodes) rows(job string) []row {
	c.t.Helper()
	page := decode[struct {
		Rows []row
		Next string
	}](c.t, []byte(c.must("GET "+job+"/results?limit=10000", "")))
	equal(c.t, "the next page", page.Next, "")
	return page.Rows
}

func (c *nodes) progress(job string) progress {
	return decode[progress](c.t, []byte(c.must("GET "+job, "")))
}

func (c *nodes) owner(job string) int {
	c.t.Helper()
	url := decode[struct{ Node string }](c.t, []byte(c.must("GET "+job, ""))).Node
	return slices.IndexFunc(c.clients[:], func(c *client) bool { return c.url == url })
}

// awaitSpread returns once each node owns as many of the jobs as the others.
func (c *nodes) awaitSpread(jobs ...string) {
	c.t.Helper()
	c.await("the jobs spread evenly", func() bool {
		var owned [3]int
		for _, job := range jobs {
			owned[c.owner(job)]++
		}
		return slices.Max(owned[:])-slices.Min(owned[:]) <= 1
	})
}

func (c *nodes) await(what string, done func() bool) {
	c.t.Helper()
	for began := time.Now(); !done(); time.Sleep(20 * time.Millisecond) {
		if c.t.Failed() || time.Since(began) > time.Minute {
			c.t.Fatalf("waited in vain until %s", what)
		}
	}
}

// jetStream looks at NATS as an operator would.
func (c *nodes) jetStream() jetstream.JetStream {
	conn, err := nats.Connect(c.nats.URLs())
	check(c.t, err)
	c.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	check(c.t, err)
	return js
}

// streams returns those of the jobs.
func (c *nodes) streams() (list []*jetstream.StreamInfo) {
	lister := c.jetStream().ListStreams(c.t.Context())
	for info := range lister.Info() {
		if strings.HasPrefix(info.Config.Name, "errata_job_") {
			list = append(list, info)
		}
	}
	check(c.t, lister.Err())
	return list
}

// record keeps a changelog's whole commits until ctx ends, from node after node, and
// resumes each time as a browser does. It sends the versions that it has reached.
func (c *nodes) record(ctx context.Context, job string, first int, reached func(version int)) *stream {
	var kept bytes.Buffer
	for node, lastID := first, ""; ctx.Err() == nil; node = (node + 1) % len(c.clients) {
		attempt, cancel := context.WithCancel(ctx)
		silent := time.AfterFunc(3*time.Second, cancel) // a frozen node says nothing
		request := c.clients[node].request("GET "+job+"/changelog", "").WithContext(attempt)
		if lastID != "" {
			request.Header.Set("Last-Event-ID", lastID)
		}
		if answer, err := c.clients[node].RoundTrip(request); err == nil {
			var pending []byte
			var id string
			var marker struct{ Version int }
			for lines, commit := bufio.NewReader(answer.Body), false; answer.StatusCode == http.StatusOK; {
				line, err := lines.ReadBytes('\n')
				if err != nil {
					break
				}
				silent.Reset(3 * time.Second)
				pending = append(pending, line...)
				switch field, value, _ := strings.Cut(strings.TrimSuffix(string(line), "\n"), ": "); {
				case field == "event":
					commit = value != "change" // so that a reset is kept too, and fails the test
				case field == "id":
					id = value
				case field == "data" && commit:
					_ = json.Unmarshal([]byte(value), &marker) // it is checked when it is replayed
				case field == "" && value == "" && commit:
					kept.Write(pending)
					pending, lastID, commit = nil, id, false
					reached(marker.Version)
				}
			}
			_ = answer.Body.Close()
		}
		silent.Stop()
		cancel()
		time.Sleep(20 * time.Millisecond)
	}
	return &stream{c.clients[first], bufio.NewReader(&kept)}
}
