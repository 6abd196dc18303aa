package cluster

import (
	"crypto/rand"
	"errors"
	"path/filepath"
	"time"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/store"
)

// Register adds a new job to the cluster, from its file, and starts it on this node. upstreams are
// the jobs that it has an input from, and origin is the job that it is a fork of, or "".
func (n *Node) Register(file store.File, upstreams []string, origin string) error {
	ctx := n.running
	e := entry{
		Name:      file.Job,
		Stream:    n.config.Name + jobStreamInfix + rand.Text(),
		File:      filepath.Base(file.Path),
		Created:   time.Now().UnixNano(),
		Owner:     n.membership.self.ID,
		Upstreams: upstreams,
		Origin:    origin,
	}
	// The lock is taken first, or a reconcile would forget the job for not being in the catalog.
	j := newLocalJob(n, e)
	j.mu.Lock()
	defer j.mu.Unlock()
	n.local.add(j)

	stream := &j.follower.jobStream
	if err := stream.createWithCheckpoint(ctx, file.Path); err != nil {
		// NATS may not be answering, so the caller is not kept waiting for the cleanup.
		go func() { _ = stream.destroy(ctx) }()
		return unavailable("the job was not made, since NATS did not store it (%v)", err)
	}
	// The job exists once the catalog has it. After a timeout, the catalog says whether it does.
	createErr := n.catalog.create(ctx, e)
	barrierErr := n.catalog.barrier(ctx)
	if err := errors.Join(createErr, barrierErr); err != nil {
		return unavailable("the job may or may not have been made (%v)", err)
	}
	stored, _ := n.catalog.find(e.Name)
	if stored.Stream != e.Stream {
		_ = stream.destroy(ctx) // If this fails, the sweeper removes the stream.
		return fault.New(fault.JobExists, "job %s exists: another node has just made it", e.Name)
	}
	if stored.Owner != e.Owner {
		return unavailable("job %s was made, and has moved to another node", e.Name)
	}
	j.entry = stored
	err := j.start() // After a failure, a later reconcile tries again.
	j.createdAt = time.Now()
	return err
}

// Unregister deletes a job from the cluster, wherever it runs.
func (n *Node) Unregister(name string) error {
	ctx := n.running
	e, found := n.catalog.find(name)
	if !found {
		return unknownJob(name)
	}
	stream := &jobStream{bus: n.bus, name: e.Stream}
	if err := stream.markForDeletion(ctx); err != nil {
		return unavailable("job %s was not deleted (%v)", name, err)
	}
	if err := n.catalog.remove(ctx, e); err != nil {
		return unavailable("job %s may or may not have been deleted (%v)", name, err)
	}
	// Once the stream is gone, even an owner that has not heard of the deletion cannot answer.
	if err := stream.destroy(ctx); err != nil {
		n.config.Log.Warn("a deleted job's stream or checkpoints stay in NATS until a sweep removes them", "job", name, "stream", e.Stream, "error", err)
	}
	n.catalog.removeCursors(ctx, e)
	if err := n.catalog.barrier(ctx); err != nil {
		return err
	}
	j := n.localJob(e)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.forget()
	return nil
}

// Upstreams returns, for each job of the cluster, the jobs that it has an input from.
func (n *Node) Upstreams() (map[string][]string, error) {
	entries, err := n.catalog.current(n.running)
	if err != nil {
		return nil, err
	}
	graph := map[string][]string{}
	for _, e := range entries {
		graph[e.Name] = e.Upstreams
	}
	return graph, nil
}

// Origins returns the job that each job is a fork of, or "", as far as this node knows.
func (n *Node) Origins() map[string]string {
	origins := map[string]string{}
	for _, e := range n.catalog.all() {
		origins[e.Name] = e.Origin
	}
	return origins
}

// Sync reads the catalog up to now. If a job of the given name has been deleted, Sync also stops
// it here, so that the name can be used again.
func (n *Node) Sync(name string) error {
	if err := n.catalog.barrier(n.running); err != nil {
		return err
	}
	for _, j := range n.local.all() {
		if j.name == name {
			j.forgetIfDeleted()
		}
	}
	return nil
}

// Has reports whether a job exists, as far as this node knows.
func (n *Node) Has(name string) bool {
	_, found := n.catalog.find(name)
	return found
}

// PinnedVersion returns the version at which a job's history is pinned: the lowest that its chained readers
// and forks, on any node, have reached. It returns math.MaxUint64 if the job has none.
func (n *Node) PinnedVersion(name string) uint64 { return n.catalog.pinnedVersion(name) }
