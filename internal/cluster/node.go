// Package cluster spreads jobs over several servers, with NATS JetStream for replication
// and consensus. docs/cluster.md has the design and its guarantees.
package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/store"
)

var errBehind = errors.New("a NATS server is behind")

func unavailable(format string, args ...any) error {
	return fault.New(fault.Unavailable, format+": try again shortly", args...)
}

// Config is how a node joins its cluster.
type Config struct {
	NATS
	URL       string            // at which the other nodes reach this one
	Transport http.RoundTripper // by which it reaches them
	Log       *slog.Logger
}

// Node is this server's part in a cluster. It is the job.Cluster of its registry.
type Node struct {
	*bus
	config   Config
	registry *job.Registry
	folder   *store.Folder
	members  members
	jobs     catalog
	joined   chan struct{}

	running context.Context
	stop    context.CancelFunc
	tasks   sync.WaitGroup

	mu      sync.Mutex
	seats   map[string]*seat // by stream
	leaving bool
}

// Dial starts to connect to NATS. Give the node to a registry, which has it join.
func Dial(config Config) (*Node, error) {
	b, err := connect(config.NATS, config.Log)
	if err != nil {
		return nil, err
	}
	n := &Node{
		bus: b, config: config, seats: map[string]*seat{},
		members: members{
			self: member{ID: rand.Text(), URL: config.URL, Secret: rand.Text()}, byID: map[string]member{}, left: map[string]time.Time{},
		},
		jobs: catalog{entries: map[string]entry{}, cursors: map[string]uint64{}, changed: make(chan struct{})},
	}
	n.running, n.stop = context.WithCancel(context.Background())
	return n, nil
}

// Join runs the node in the background, and closes joined once it knows the jobs.
func (n *Node) Join(registry *job.Registry, folder *store.Folder, joined chan struct{}) {
	n.registry, n.folder, n.joined = registry, folder, joined
	n.tasks.Go(func() {
		for warned := time.Now(); ; sleep(n.running, renewEvery) {
			err := n.prepare(n.running)
			if err == nil {
				err = errors.Join(n.barrier(n.running), n.leases.poll(n.running, n.members.note))
			}
			if err == nil {
				break
			}
			if n.running.Err() != nil {
				return
			} else if time.Since(warned) > 5*time.Second {
				n.logger.Warn("waiting for NATS", "error", err)
				warned = time.Now()
			}
		}
		n.dropStrayFiles()
		n.tasks.Go(func() { n.keepLease(n.running) })
		n.logger.Info("joined the cluster", "cluster", n.name, "url", n.config.URL)
		close(n.joined)
		for ok := true; ok; ok = sleep(n.running, pollEvery) {
			_, _ = n.refresh(n.running, 0) // then it acts on what it knew, which the streams make safe
			n.tend()
		}
	})
}

// dropStrayFiles deletes the caches of jobs that were deleted while the node was away.
func (n *Node) dropStrayFiles() {
	files, _ := n.folder.List() // they only take room
	for _, file := range files {
		if e, _, _ := n.jobs.find(file.Job); n.folder.File(e.Name, e.File).Path != file.Path {
			file.Discard()
		}
	}
}

// Leave hands the node's jobs to others, and gives its lease up.
func (n *Node) Leave() {
	n.mu.Lock()
	left := n.leaving
	n.leaving = true
	n.mu.Unlock()
	if left {
		return
	}
	giveUp := time.AfterFunc(leaveTimeout, n.stop)
	defer giveUp.Stop()
	var handovers sync.WaitGroup
	for _, s := range n.allSeats() {
		handovers.Go(func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.journal != nil {
				n.handOver(s, heir(s.entry, n.members.roll().live))
			}
		})
	}
	handovers.Wait()
	n.stop()
	n.tasks.Wait()
	select {
	case <-n.joined:
		ctx, cancel := context.WithTimeout(context.Background(), attemptTimeout)
		defer cancel()
		_ = n.leases.Delete(ctx, n.members.self.ID) // else it runs out
	default:
	}
	n.conn.Close()
}

// leaveTimeout is less than what container runtimes wait, with the requests' own time.
const leaveTimeout = 3 * time.Second
