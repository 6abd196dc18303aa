package cluster

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/metrics"
	"github.com/errata-stream/errata/internal/spec"
)

// testNode is a node and its registry, with an empty disk.
type testNode struct {
	*Node
	t        *testing.T
	metrics  *metrics.Metrics
	registry *job.Registry
}

// noPeers fails every call to another node, so that no job is handed over on request.
type noPeers struct{}

func (noPeers) RoundTrip(*http.Request) (*http.Response, error) { return nil, errors.ErrUnsupported }

func startNode(t *testing.T, settings NATS) *testNode {
	logger := slog.New(slog.DiscardHandler)
	node, err := Dial(Config{NATS: settings, URL: "http://" + rand.Text(), Transport: noPeers{}, Log: logger})
	check(t, err)
	n := &testNode{Node: node, t: t, metrics: metrics.New()}
	n.metrics.WatchCluster(node.Running)
	registry, err := job.Open(t.TempDir(), job.Config{Log: logger, Metrics: n.metrics, Cluster: node})
	check(t, err)
	n.registry = registry
	t.Cleanup(func() { check(t, registry.Close()) })
	await(t, "the node joins", func() bool {
		select {
		case <-registry.Ready():
			return true
		default:
			return false
		}
	})
	return n
}

func (n *testNode) awaitServed(name string, want int) {
	n.t.Helper()
	line := fmt.Sprintf("errata_job_served{job=%q} %d\n", name, want)
	await(n.t, "the metrics have "+line, func() bool {
		scrape := httptest.NewRecorder()
		n.metrics.Handler().ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		return strings.Contains(scrape.Body.String(), line)
	})
}

func (n *testNode) create(name string) {
	n.t.Helper()
	s, invalid := spec.Parse([]byte(`{"window": {"type": "tumbling", "size": "1h"}}`))
	if invalid != nil {
		n.t.Fatal(invalid)
	}
	_, _, err := n.registry.Create(name, s)
	check(n.t, err)
}

// largeJob leaves a job in NATS that has no owner, and a checkpoint of several chunks.
func largeJob(t *testing.T, settings NATS) {
	n := startNode(t, settings)
	n.create("large")
	e, _ := n.catalog.find("large")
	j := n.localJob(e)
	j.mu.Lock()
	large := content{}
	for i := range uint64(1000) {
		large[strings.Repeat(rand.Text(), 120)] = i
	}
	err := errors.Join(put(j.commitLog.store, large), j.commitLog.takeCheckpoint())
	j.mu.Unlock()
	check(t, err)
	n.Leave()
}

func TestNodes(t *testing.T) {
	t.Parallel()
	servers := startNATS(t)
	// stuckNode returns a node whose NATS server froze while it downloaded the job "large".
	stuckNode := func(t *testing.T) *testNode {
		name := rand.Text()
		largeJob(t, NATS{URLs: servers.URLs(), Name: name})
		p := startProxy(t, servers)
		p.freezeAfter(2 << 20)
		n := startNode(t, NATS{URLs: p.url, Name: name})
		await(t, "the download freezes", p.isFrozen)
		return n
	}

	t.Run("a job comes back after its download froze", func(t *testing.T) {
		stuckNode(t).awaitServed("large", 1)
	})

	t.Run("a node leaves while its download is frozen", func(t *testing.T) {
		n := stuckNode(t)
		n.Leave()
		n.awaitServed("large", 0)
		if n.Ready() == nil {
			t.Error("a node that has left is ready")
		}
	})

	t.Run("a job that cannot start shows, and holds no other up", func(t *testing.T) {
		settings := NATS{URLs: servers.URLs(), Name: rand.Text()}
		largeJob(t, settings)
		b := dialBus(t, settings)
		for _, name := range listObjects(t, b).names {
			check(t, b.objects.delete(t.Context(), name))
		}
		n := startNode(t, settings)
		e, _ := n.catalog.find("large")
		j := n.localJob(e)
		await(t, "its start fails", func() bool { return j.failure.Load() != nil })

		j.mu.Lock() // This stands for a reconcile that never ends.
		defer j.mu.Unlock()
		n.awaitServed("large", 0)
		check(t, errors.Join(n.Ready(), n.Sync("large")))
		n.create("other")
		n.awaitServed("other", 1)
		check(t, n.registry.Delete("other"))
	})
}

func TestANodeThatIsCutOffIsNotReadyAndRunsNothing(t *testing.T) {
	e := entry{Name: "job", Stream: "stream", revision: 1}
	n := &Node{staying: t.Context(), membership: newMembership(nil, peer{}), catalog: newCatalog(nil)}
	n.catalog.entries[entryKey(e.Name)] = e
	n.local.add(&localJob{stream: e.Stream}).servingEpoch.Store(e.revision)
	for age, want := range map[time.Duration]bool{0: true, cutOffAfter + time.Second: false} {
		n.membership.noteAcknowledged(time.Now().Add(-age))
		if ready, running := n.Ready() == nil, n.Running()[e.Name]; ready != want || running != want {
			t.Errorf("%v after its last renewal, ready is %v and running is %v", age, ready, running)
		}
	}
}
