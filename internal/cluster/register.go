package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"math"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/store"
)

// Register makes a new job's file the cluster's, and runs it here.
func (n *Node) Register(file store.File, upstreams []string, origin string) error {
	ctx := n.running
	e := entry{
		Name: file.Job, Stream: n.name + jobStreamInfix + rand.Text(), File: filepath.Base(file.Path),
		Created: time.Now().UnixNano(), Owner: n.members.self.ID, Upstreams: upstreams, Origin: origin,
	}
	s := n.lockedSeat(e)
	defer s.mu.Unlock()
	l := &s.follower.log
	if err := l.begin(ctx, file.Path); err != nil {
		go func() { _ = l.destroy(ctx) }() // which may take as long again
		return unavailable("the job was not made, since NATS did not store it (%v)", err)
	}
	// The job exists once the catalog has it. After a timeout, the catalog says whether it does.
	err := retry(ctx, func(ctx context.Context) error {
		_, err := n.catalog.Create(ctx, entryKey(e.Name), e.encode())
		if errors.Is(err, jetstream.ErrKeyExists) {
			return nil
		}
		return err
	})
	err = errors.Join(err, n.barrier(ctx))
	if err != nil {
		return unavailable("the job may or may not have been made (%v)", err)
	}
	stored, _, _ := n.jobs.find(e.Name)
	if stored.Stream != e.Stream {
		_ = l.destroy(ctx)
		return fault.New(fault.JobExists, "job %s exists: another node has just made it", e.Name)
	}
	if stored.Owner != e.Owner {
		return unavailable("job %s was made, and has moved to another node", e.Name)
	}
	s.entry = stored
	err = n.start(s) // after a failure, the next step tries again
	s.made = time.Now()
	return err
}

// lockedSeat makes a seat that no step takes before the caller is done with it.
func (n *Node) lockedSeat(e entry) *seat {
	s := n.newSeat(e)
	s.mu.Lock()
	n.mu.Lock()
	defer n.mu.Unlock()
	n.seats[e.Stream] = s
	return s
}

// begin makes the stream of a job, with a file for its first checkpoint.
func (l *log) begin(ctx context.Context, path string) error {
	if err := l.create(ctx); err != nil {
		return err
	}
	payload, err := l.upload(ctx, path, place{})
	if err == nil {
		_, err = l.append(ctx, place{}, checkpoint, 0, payload)
	}
	return err
}

// markForDeletion lets the sweeper finish a deletion that is interrupted.
func (l *log) markForDeletion(ctx context.Context) error {
	return retry(ctx, func(ctx context.Context) error {
		_, err := l.catalog.Put(ctx, deletingPrefix+l.name, []byte{1})
		return err
	})
}

// isMarkedForDeletion may miss a mark that is new.
func (l *log) isMarkedForDeletion(ctx context.Context) (marked bool, err error) {
	err = retry(ctx, func(ctx context.Context) error {
		mark, err := nextOf(ctx, l.catalog.stream, l.catalog.subject(deletingPrefix+l.name), 0)
		marked = mark != nil
		return err
	})
	return marked, err
}

// destroy deletes the stream, its mark for deletion and its checkpoints.
func (l *log) destroy(ctx context.Context) error {
	err := retry(ctx, func(ctx context.Context) error { return l.js.DeleteStream(ctx, l.name) })
	if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	// Deleting the key would leave a tombstone, which every node that joins would read.
	if err := purge(ctx, l.catalog.stream, l.catalog.subject(deletingPrefix+l.name)); err != nil {
		return err
	}
	return l.deleteObjects(ctx, place{seq: math.MaxUint64})
}

// Unregister deletes a job from the cluster, wherever it runs.
func (n *Node) Unregister(name string) error {
	ctx := n.running
	e, found, _ := n.jobs.find(name)
	if !found {
		return unknownJob(name)
	}
	l := &log{bus: n.bus, name: e.Stream}
	if err := l.markForDeletion(ctx); err != nil {
		return unavailable("job %s was not deleted (%v)", name, err)
	}
	if err := n.strike(ctx, e); err != nil {
		return unavailable("job %s may or may not have been deleted (%v)", name, err)
	}
	// Without its stream, not even an owner that has not heard of this can answer for it.
	if err := l.destroy(ctx); err != nil {
		n.logger.Warn("a deleted job's stream or checkpoints stay in NATS until a sweep removes them", "job", name, "stream", e.Stream, "error", err)
	}
	attempt, cancel := context.WithTimeout(ctx, appendTimeout)
	defer cancel()
	for _, source := range append([]string{e.Origin}, e.Upstreams...) {
		if source != "" {
			_ = n.catalog.Delete(attempt, cursorKey(e, source)) // it only takes room
		}
	}
	if err := n.barrier(ctx); err != nil {
		return err
	}
	s := n.seatOf(e)
	s.mu.Lock()
	defer s.mu.Unlock()
	n.vacate(s)
	return nil
}

// strike takes a job out of the catalog, whoever owns it by then. It spares a later job
// of the same name.
func (n *Node) strike(ctx context.Context, e entry) error {
	return retry(ctx, func(ctx context.Context) error {
		now, _, _ := n.jobs.find(e.Name)
		if now.Stream != e.Stream {
			return nil
		}
		err := n.catalog.Delete(ctx, entryKey(e.Name), jetstream.LastRevision(now.revision))
		if err != nil {
			_, _ = n.refresh(ctx, 0) // or the next poll does
		}
		return err
	})
}

// Upstreams returns the jobs that each job of the cluster has an input from.
func (n *Node) Upstreams() (map[string][]string, error) {
	jobs, err := n.currentJobs(n.running)
	if err != nil {
		return nil, err
	}
	graph := map[string][]string{}
	for _, e := range jobs {
		graph[e.Name] = e.Upstreams
	}
	return graph, nil
}

// Sync reads the catalog up to now, and forgets any job of a name that has been deleted.
func (n *Node) Sync(name string) error {
	if err := n.barrier(n.running); err != nil {
		return err
	}
	for _, s := range n.allSeats() {
		// A follower's names never change, so the seat of a job that exists is not waited for.
		if s.follower.file.Job != name {
			continue
		}
		if e, _, _ := n.jobs.find(name); e.Stream == s.follower.name {
			continue
		}
		s.mu.Lock()
		if e, _, _ := n.jobs.find(name); e.Stream != s.follower.name { // it may have been made meanwhile
			n.vacate(s)
		}
		s.mu.Unlock()
	}
	return nil
}

// Has reports whether a job exists, as far as this node knows.
func (n *Node) Has(name string) bool {
	_, found, _ := n.jobs.find(name)
	return found
}

// Held returns the lowest version of a job that jobs on any node have yet to read past.
func (n *Node) Held(name string) uint64 { return n.jobs.held(name) }

func unknownJob(name string) error {
	return fault.New(fault.UnknownJob, "there is no job %s", fault.Quote(name))
}
