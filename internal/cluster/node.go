// Package cluster spreads jobs over several servers, with NATS JetStream for replication
// and consensus. docs/cluster.md has the design and its guarantees.
//
// A Node is made of these parts:
//
//   - bus is the connection to NATS.
//   - membership renews this node's lease, and reads the leases of the others.
//   - catalog is the list of the cluster's jobs, each with its owner.
//   - localJob is this node's role in one job. ownership.go explains how a job changes owners.
//   - commitLog writes an owned job's transactions to its stream, and follower reads them.
//   - tokenStore has the issued tokens.
//   - sweeper removes from NATS what interrupted work has left behind.
package cluster

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/errata-stream/errata/internal/auth"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/store"
)

const (
	// handOverTimeout is how long a node that is leaving tries to hand its jobs over.
	handOverTimeout = 3 * time.Second
	// leaveTimeout is when a node that is leaving closes its connection to NATS. Together with
	// the time that requests get to finish, it is less than container runtimes wait for an exit.
	leaveTimeout = 4 * time.Second
)

// Config says how a node joins its cluster.
type Config struct {
	NATS
	// URL is where the other nodes reach this one.
	URL string
	// Transport sends this node's requests to the other nodes.
	Transport http.RoundTripper
	Log       *slog.Logger
}

// Node is this server's part in a cluster. It is the job.Cluster of its registry.
type Node struct {
	config     Config
	bus        *bus
	membership *membership
	catalog    *catalog
	local      localJobs

	// Join sets these three.
	host   *job.Host
	folder *store.Folder
	joined chan struct{}

	// staying ends as soon as the node starts to leave.
	staying      context.Context
	startLeaving context.CancelFunc
	// running ends later, once the node has handed its jobs over or has given up trying.
	running context.Context
	stop    context.CancelFunc
	// tasks counts the background goroutines, which Leave waits for.
	tasks     sync.WaitGroup
	leaveOnce sync.Once
}

// Dial starts to connect to NATS. Give the node to a registry, which calls Join.
func Dial(config Config) (*Node, error) {
	b, err := connect(config.NATS, config.Log)
	if err != nil {
		return nil, err
	}
	self := peer{ID: rand.Text(), URL: config.URL, Secret: rand.Text(), Sweeps: true}
	n := &Node{config: config, bus: b, membership: newMembership(b, self), catalog: newCatalog(b)}
	n.running, n.stop = context.WithCancel(context.Background())
	n.staying, n.startLeaving = context.WithCancel(n.running)
	return n, nil
}

// Join runs the node in the background, and closes joined once the node has read the catalog.
func (n *Node) Join(host *job.Host, folder *store.Folder, joined chan struct{}) {
	n.host = host
	n.folder = folder
	n.joined = joined
	n.tasks.Go(n.run)
}

// run joins the cluster, and then keeps the node's jobs in line with the catalog until it stops.
func (n *Node) run() {
	for _, step := range []func(context.Context) error{n.bus.openBuckets, n.catalog.barrier, n.membership.poll} {
		if !n.awaitNATS(step) {
			return
		}
	}
	n.membership.noteAcknowledged(time.Now())
	n.discardStrayFiles()
	sweeper := &sweeper{bus: n.bus, listJobs: n.catalog.current}
	n.tasks.Go(func() { n.membership.keepLease(n.running) })
	n.tasks.Go(func() { sweeper.run(n.staying, n.membership) })
	n.config.Log.Info("joined the cluster", "cluster", n.config.Name, "url", n.config.URL)
	close(n.joined)
	every(n.running, pollEvery, func() {
		// Acting on an old catalog is safe, because a job's stream fences a stale owner.
		n.catalog.tryRefresh(n.running)
		n.reconcileAll()
	})
}

// awaitNATS repeats a step of joining until it succeeds. It returns false if the node leaves first.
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
			n.config.Log.Warn("waiting for NATS", "error", err)
			warned = time.Now()
		}
	}
}

// discardStrayFiles deletes the files of jobs that were deleted while the node was away.
func (n *Node) discardStrayFiles() {
	files, _ := n.folder.List() // A stray file that stays only wastes space.
	for _, file := range files {
		e, _ := n.catalog.find(file.Job)
		if n.folder.File(e.Name, e.File).Path != file.Path {
			file.Discard()
		}
	}
}

// reconcileAll starts a reconcile for each job that is not busy with an earlier one.
func (n *Node) reconcileAll() {
	view := n.membership.view()
	entries := n.catalog.all()
	preferred := map[*localJob]peer{}
	for i, m := range preferredOwners(entries, view.live) {
		preferred[n.localJob(entries[i])] = m
	}
	for _, j := range n.local.all() {
		if j.mu.TryLock() {
			n.tasks.Go(func() {
				defer j.mu.Unlock()
				j.reconcile(view, preferred[j])
			})
		}
	}
}

// localJob returns this node's state for the job of an entry, and makes it if there is none.
func (n *Node) localJob(e entry) *localJob {
	if j := n.local.find(e.Stream); j != nil {
		return j
	}
	return n.local.add(newLocalJob(n, e))
}

// TokenStore implements job.Cluster.
func (n *Node) TokenStore() auth.Store { return &tokenStore{bus: n.bus} }

// Leave hands the node's jobs to their successors, and gives up its lease.
func (n *Node) Leave() { n.leaveOnce.Do(n.leave) }

func (n *Node) isLeaving() bool { return n.staying.Err() != nil }

func (n *Node) leave() {
	n.startLeaving()
	giveUp := time.AfterFunc(handOverTimeout, n.stop)
	defer giveUp.Stop()
	disconnect := time.AfterFunc(leaveTimeout, n.bus.disconnect)
	defer disconnect.Stop()

	var handovers sync.WaitGroup
	for _, j := range n.local.all() {
		handovers.Go(j.handOverToSuccessor)
	}
	handovers.Wait()
	n.stop()
	n.tasks.Wait()
	select {
	case <-n.joined:
		n.membership.giveUpLease()
	default:
	}
	n.bus.close()
}

// unavailable returns the error for a request that may succeed if it is sent again.
func unavailable(format string, args ...any) error {
	return fault.New(fault.Unavailable, format+": try again shortly", args...)
}

func unknownJob(name string) error {
	return fault.New(fault.UnknownJob, "there is no job %s", fault.Quote(name))
}
