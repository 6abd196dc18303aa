package cluster

// Ownership
//
// One node at a time, the owner, runs a job. Three things in NATS decide which:
//
//   - The leases say which nodes are alive. They are only a hint, because a node can freeze at
//     any moment, and go on later without knowing that its lease has expired.
//   - The job's entry in the catalog names the owner. It is changed by compare-and-set, so each
//     revision names one owner. That revision is the owner's epoch. A node's copy of the catalog
//     can be behind, so two nodes can each believe that they are named.
//   - The job's stream settles the matter. Each append names the message before it, and fails if
//     that is no longer the last. A new owner reads the stream to its end and appends a claim,
//     after which every append of the previous owner fails: that owner is fenced. Reads append
//     too (commitLog.Confirm), so a fenced owner can neither write nor answer from old state.
//
// Each node has a localJob for every job in the catalog, and calls its reconcile method ten times
// a second. A job changes owners in one of two ways:
//
//   - In a failover, the owner's lease is gone. The job's successor, which has been following
//     the stream, names itself in the entry. If it does not do so in time, any node may.
//   - In a handover, the owner is leaving, or the job's preferred owner has caught up and asks for
//     it. The owner lets requests drain, stops the job, and then names the other node.
//
// Either way, the node that is named reads the new entry, claims the stream and starts the job.
//
// Invariants, which invariants.go checks:
//
//  1. In a node's copy of the catalog, the revision of a job's entry only rises.
//  2. A node has a commit log for a job only under an entry that names it as the owner, and the
//     commit log's epoch is that entry's revision.
//  3. A job's file writes through the node's commit log while there is one, and through no other.
//  4. A node routes requests to its own instance of a job only while it has a commit log, and
//     only under that commit log's epoch.
//  5. Along a stream the epoch never falls, and it changes only at a claim. So an owner appends
//     nothing before its own claim, and nothing after a later owner's.
//  6. Only a claim can interrupt the parts of a transaction. So a transaction has all its parts
//     from one owner, or it never counts.

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/errata-stream/errata/internal/invariant"
	"github.com/errata-stream/errata/internal/writer"
)

const (
	// followEvery is how often a node that keeps a copy of a job reads the job's stream.
	followEvery = 500 * time.Millisecond
	// failPause is the wait after a failure to start or to follow a job.
	failPause = time.Second
	// successorPriority is how long only the successor may take over a job whose owner is gone.
	successorPriority = 2 * time.Second
	// settleTime is how long a new job stays where it was made, so that the request that
	// made it can be answered from it.
	settleTime = 3 * time.Second
	// drainTime is how long a handover waits for the requests that the job already has.
	drainTime = time.Second
	// cursorEvery is how often an owner reports how far its job has read other jobs, which lets
	// their retention go on.
	cursorEvery = 5 * time.Second
)

// localJob is this node's role in one job of the cluster: it owns the job, keeps a copy of it, or
// does neither.
type localJob struct {
	node *Node
	// name and stream identify the job. They never change, so they may be read without the lock.
	name, stream string

	// servingEpoch is the owner's epoch while the job takes requests here, and 0 otherwise. It is
	// written under mu, and routing reads it without.
	servingEpoch atomic.Uint64
	// requests counts the requests that were routed to the job here and are not yet answered.
	requests atomic.Int64
	// failure is why the last attempt to start or to follow the job failed, or nil. It is written
	// under mu, and routing reads it without.
	failure atomic.Pointer[error]

	// mu guards the fields below. It is held for the whole of a reconcile or a handover, which
	// may include a download. Unless their comments say otherwise, the methods need it held.
	mu sync.Mutex
	// entry is the catalog's entry as reconcile last acted on it.
	entry    entry
	follower *follower
	// commitLog is nil unless this node owns the job. While it exists, only it uses the follower.
	commitLog *commitLog
	// createdAt is when this node made the job. It is zero if another node did.
	createdAt time.Time
	// ownerGoneAt is when this node first saw that the entry's owner was gone, or zero.
	ownerGoneAt time.Time
	// notBefore is the earliest time for the next piece of periodic work, or for the next attempt
	// after a failure. A failover does not wait for it.
	notBefore time.Time
	// reportedCursors has, for each job that this one reads, the version last put in the catalog.
	reportedCursors map[string]uint64
}

func newLocalJob(n *Node, e entry) *localJob {
	return &localJob{
		node:            n,
		name:            e.Name,
		stream:          e.Stream,
		entry:           e,
		follower:        &follower{jobStream: jobStream{bus: n.bus, name: e.Stream}, file: n.folder.File(e.Name, e.File)},
		reportedCursors: map[string]uint64{},
	}
}

// reconcile takes one step towards the role that the catalog and the leases give this node.
// preferred is the peer that placement would have own the job.
func (j *localJob) reconcile(view peerView, preferred peer) {
	if invariant.Enabled {
		defer j.checkOwnership()
	}
	e, _ := j.node.catalog.find(j.name)
	if e.Stream != j.stream {
		j.forget()
		return
	}
	if e.revision != j.entry.revision {
		j.abort()
		j.entry = e
		j.ownerGoneAt = time.Time{}
		j.notBefore = time.Time{}
		j.failure.Store(nil)
	}
	if j.node.isLeaving() {
		return
	}
	self := j.node.membership.self.ID
	due := time.Now().After(j.notBefore)
	switch {
	case e.Owner != self && view.isGone(e.Owner):
		j.takeOver(view)
	case !due:
	case j.commitLog != nil:
		j.supervise()
	case e.Owner == self:
		_ = j.start() // start logs a failure, and a later reconcile tries again.
	case preferred.ID == self || successor(e, view.live).ID == self:
		j.follow(view, preferred.ID == self)
	default:
		j.notBefore = time.Now().Add(cursorEvery)
		ctx, cancel := context.WithTimeout(j.node.staying, attemptTimeout)
		defer cancel()
		_ = j.follower.discardIfOutdated(ctx) // A later reconcile tries again.
	}
}

// dropCopy deletes this node's copy of the job's file if that is outdated. It takes the lock.
func (j *localJob) dropCopy(ctx context.Context) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.commitLog != nil {
		return unavailable("this node has yet to learn that it no longer owns job %s", j.name)
	}
	return j.follower.discardIfOutdated(ctx)
}

// takeOver tries to name this node as the owner of a job whose owner is gone. The successor goes
// first, because it needs no download.
func (j *localJob) takeOver(view peerView) {
	if j.ownerGoneAt.IsZero() {
		j.ownerGoneAt = time.Now()
	}
	self := j.node.membership.self.ID
	if successor(j.entry, view.live).ID == self || time.Since(j.ownerGoneAt) > successorPriority {
		j.node.catalog.trySetOwner(j.node.running, j.entry, self)
	}
}

// follow brings this node's copy of the job up to date. If this node is the preferred owner, it
// then asks the owner for a handover.
func (j *localJob) follow(view peerView, preferred bool) {
	j.notBefore = time.Now().Add(followEvery)
	// Deleting the job and leaving the cluster both wait for the lock, so both interrupt this.
	ctx, stop := context.WithCancel(j.node.staying)
	defer stop()
	ctx = j.node.catalog.whileListed(ctx, j.entry)
	err := j.follower.catchUp(ctx)
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		j.noteFailure("following a job failed", err)
		return
	}
	owner, live := view.find(j.entry.Owner)
	if !preferred || !live || !view.reliable {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, appendTimeout)
	defer cancel()
	// If the call fails, a later reconcile asks again.
	_, _ = j.node.call(ctx, owner, request{HandOver: j.name, To: j.node.membership.self.ID})
}

// noteFailure delays the next attempt, and logs the error unless it repeats the last one.
func (j *localJob) noteFailure(message string, err error) {
	j.notBefore = time.Now().Add(failPause)
	if j.node.isLeaving() {
		return
	}
	last := j.failure.Swap(&err)
	if last == nil || (*last).Error() != err.Error() {
		j.node.config.Log.Warn(message, "job", j.name, "error", err)
	}
}

// start runs the job on this node, which the entry names as the owner. The job's commit log stops
// by itself as soon as the catalog names another.
func (j *localJob) start() error {
	if invariant.Enabled {
		defer j.checkOwnership()
	}
	owning, stopOwning := context.WithCancel(j.node.running)
	j.commitLog = &commitLog{
		follower:   j.follower,
		epoch:      j.entry.revision,
		owning:     j.node.catalog.whileUnchanged(owning, j.entry),
		stopOwning: stopOwning,
		dropCopies: func(ctx context.Context) error { return j.node.dropCopies(ctx, j.stream) },
	}
	j.follower.file.Shared = j.commitLog
	// A node that leaves has no use for a job that it is still downloading.
	unwatch := context.AfterFunc(j.node.staying, stopOwning)
	defer unwatch()
	if err := j.node.host.Adopt(j.follower.file); err != nil {
		j.abort()
		j.noteFailure("starting a job failed", err)
		return err
	}
	j.failure.Store(nil)
	j.servingEpoch.Store(j.entry.revision)
	return nil
}

// supervise does an owner's periodic work. It stops a job that has failed, so that the next
// reconcile starts it again, and otherwise reports how far the job has read other jobs.
func (j *localJob) supervise() {
	j.notBefore = time.Now().Add(cursorEvery)
	progress, condition := j.node.host.Progress(j.follower.file)
	if condition == writer.Damaged || condition == writer.Stopped {
		j.abort()
		if condition == writer.Damaged {
			// The file is only a cache, so the next start downloads it again.
			j.follower.file.Discard()
			j.follower.upToDate = false
		}
		j.notBefore = time.Time{}
		return
	}
	ctx, cancel := context.WithTimeout(j.node.running, attemptTimeout)
	defer cancel()
	for source, version := range progress {
		if j.reportedCursors[source] == version {
			continue
		}
		if err := j.node.catalog.putCursor(ctx, j.entry, source, version); err == nil {
			j.reportedCursors[source] = version
		}
	}
}

// abort stops the job at once, if it runs here. Appends that are under way are interrupted.
func (j *localJob) abort() { j.stop(false) }

// stop stops the job, if it runs here. In a graceful stop the job may still append, and first
// stores what saves the next owner work.
func (j *localJob) stop(graceful bool) {
	if j.commitLog == nil {
		return
	}
	j.servingEpoch.Store(0)
	if !graceful {
		j.commitLog.stopOwning()
	}
	j.node.host.Release(j.follower.file, graceful)
	j.commitLog.close()
	j.commitLog = nil
	j.follower.file.Shared = nil
}

// handOver stops the job gracefully and names another peer as its owner. Given the zero peer,
// it leaves the entry as it is, for whichever node joins next to take over.
func (j *localJob) handOver(to peer) {
	if invariant.Enabled {
		defer j.checkOwnership()
	}
	j.servingEpoch.Store(0)
	began := time.Now()
	for j.requests.Load() > 0 && time.Since(began) < drainTime {
		time.Sleep(time.Millisecond)
	}
	j.stop(true)
	if to.ID != "" {
		j.node.catalog.trySetOwner(j.node.running, j.entry, to.ID)
		j.node.config.Log.Info("handed a job over", "job", j.name, "to", to.URL)
	}
}

// handOverToSuccessor hands the job over if it runs here. It takes the lock.
func (j *localJob) handOverToSuccessor() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.commitLog != nil {
		j.handOver(successor(j.entry, j.node.membership.view().live))
	}
}

// handOverOnRequest hands the job to a peer that has asked for it, if the job runs here under
// the entry e and is not new. It takes the lock.
func (j *localJob) handOverOnRequest(e entry, to peer) {
	if !j.isServing(e) {
		return // The job may be starting, and then the lock would be long in coming.
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.commitLog != nil && j.entry.revision == e.revision && time.Since(j.createdAt) > settleTime {
		j.handOver(to)
	}
}

// forget stops a job that has been deleted, and drops its file and this node's state for it.
func (j *localJob) forget() {
	j.abort()
	j.follower.file.Discard()
	j.node.local.remove(j.stream)
}

// forgetIfDeleted forgets the job if the catalog no longer lists it. It takes the lock only then,
// so it does not wait for a job that exists.
func (j *localJob) forgetIfDeleted() {
	if e, _ := j.node.catalog.find(j.name); e.Stream == j.stream {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	// Register holds the lock while it creates the entry, so the job may be listed by now.
	if e, _ := j.node.catalog.find(j.name); e.Stream != j.stream {
		j.forget()
	}
}

// isServing reports whether the job takes requests here under the entry e. It needs no lock.
func (j *localJob) isServing(e entry) bool { return j.servingEpoch.Load() == e.revision }

// beginRequest reports whether the job takes requests here under the entry e. If so, it counts
// one request until ctx ends. It needs no lock.
func (j *localJob) beginRequest(ctx context.Context, e entry) bool {
	// The request is counted before the check, and handOver does the two in the opposite order.
	// So either the handover waits for the request, or the request sees the handover.
	j.requests.Add(1)
	if !j.isServing(e) {
		j.requests.Add(-1)
		return false
	}
	context.AfterFunc(ctx, func() { j.requests.Add(-1) })
	return true
}
