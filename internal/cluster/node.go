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
	// staying ends as soon as the node starts to leave, and running once it has handed its jobs over.
	staying      context.Context
	startLeaving context.CancelFunc
	left         sync.Once

	mu    sync.Mutex
	seats map[string]*seat // by stream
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
			self: member{ID: rand.Text(), URL: config.URL, Secret: rand.Text(), Sweeps: true},
			byID: map[string]member{}, left: map[string]time.Time{},
		},
		jobs: catalog{
			polling: make(chan struct{}, 1), entries: map[string]entry{}, cursors: map[string]uint64{}, changed: make(chan struct{}),
		},
	}
	n.running, n.stop = context.WithCancel(context.Background())
	n.staying, n.startLeaving = context.WithCancel(n.running)
	return n, nil
}

// Join runs the node in the background, and closes joined once it knows the jobs.
func (n *Node) Join(registry *job.Registry, folder *store.Folder, joined chan struct{}) {
	n.registry, n.folder, n.joined = registry, folder, joined
	n.tasks.Go(func() {
		readLeases := func(ctx context.Context) error { return n.leases.poll(ctx, n.members.note) }
		for _, step := range []func(context.Context) error{n.prepare, n.barrier, readLeases} {
			if !n.awaitNATS(step) {
				return
			}
		}
		n.members.noteAcknowledged(time.Now())
		n.dropStrayFiles()
		n.tasks.Go(func() { n.keepLease(n.running) })
		n.tasks.Go(func() { n.keepSweeping(n.staying) })
		n.logger.Info("joined the cluster", "cluster", n.name, "url", n.config.URL)
		close(n.joined)
		for ok := true; ok; ok = sleep(n.running, pollEvery) {
			_, _ = n.refresh(n.running, 0) // then it acts on what it knew, which the streams make safe
			n.tend()
		}
	})
}

// awaitNATS repeats a step of joining until it succeeds. It gives false if the node leaves first.
func (n *Node) awaitNATS(step func(context.Context) error) bool {
	warned := time.Now()
	for {
		err := step(n.staying)
		if err == nil {
			return true
		}
		if !sleep(n.staying, renewEvery) {
			return false
		}
		if time.Since(warned) > 5*time.Second {
			n.logger.Warn("waiting for NATS", "error", err)
			warned = time.Now()
		}
	}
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
func (n *Node) Leave() { n.left.Do(n.leave) }

func (n *Node) isLeaving() bool { return n.staying.Err() != nil }

func (n *Node) leave() {
	n.startLeaving()
	giveUp := time.AfterFunc(handOverTimeout, n.stop)
	defer giveUp.Stop()
	hangUp := time.AfterFunc(leaveTimeout, n.hangUp)
	defer hangUp.Stop()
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
	n.close()
}

const (
	// handOverTimeout is how long a node that leaves tries to hand its jobs over.
	handOverTimeout = 3 * time.Second
	// leaveTimeout ends its last call to NATS. With the requests' own time, it is less than
	// what container runtimes wait.
	leaveTimeout = 4 * time.Second
)
