package cluster

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/errata-stream/errata/internal/job"
)

const (
	followEvery = 500 * time.Millisecond
	failPause   = time.Second
	// heirsTurn is how long a job's heir alone may take it over.
	heirsTurn = 2 * time.Second
	// settleTime is how long a new job stays where it was made, so that the request that
	// made it can be answered from it.
	settleTime = 3 * time.Second
	// drainTime is how long a job that is handed over waits for the requests that it has.
	drainTime = time.Second
	// cursorEvery is how often a reader tells how far it is, which lets retention go on.
	cursorEvery = 5 * time.Second
)

// seat is what this node has of one job: it owns it, keeps a copy of it, or neither.
type seat struct {
	// serving is the entry's revision while the job runs here, else 0.
	serving atomic.Uint64
	// guests is the requests that were routed here, and are yet to be answered.
	guests atomic.Int64

	mu       sync.Mutex // held for each step, which may be long
	entry    entry
	follower *follower
	journal  *journal  // while it is owned
	made     time.Time // if it was made here
	orphaned time.Time
	next     time.Time // no step that can wait comes before this
	cursors  map[string]uint64
	failure  atomic.Pointer[error] // of the last attempt to start it
}

func (n *Node) newSeat(e entry) *seat {
	f := &follower{log: log{bus: n.bus, name: e.Stream}, file: n.folder.File(e.Name, e.File)}
	return &seat{entry: e, follower: f, cursors: map[string]uint64{}}
}

func (n *Node) seatOf(e entry) *seat {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.seats[e.Stream] == nil {
		n.seats[e.Stream] = n.newSeat(e)
	}
	return n.seats[e.Stream]
}

func (n *Node) allSeats() []*seat {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Collect(maps.Values(n.seats))
}

// tend starts a step for each job that has none under way.
func (n *Node) tend() {
	roll, jobs := n.members.roll(), n.jobs.all()
	home := map[*seat]member{}
	for i, m := range homes(jobs, roll.live) {
		home[n.seatOf(jobs[i])] = m
	}
	for _, s := range n.allSeats() {
		if s.mu.TryLock() {
			n.tasks.Go(func() {
				defer s.mu.Unlock()
				n.step(s, roll, home[s])
			})
		}
	}
}

func (n *Node) step(s *seat, roll roll, home member) {
	self := n.members.self.ID
	e, found, _ := n.jobs.find(s.entry.Name)
	if !found || e.Stream != s.entry.Stream {
		n.vacate(s)
		return
	}
	if e.revision != s.entry.revision {
		n.release(s, false)
		s.entry, s.orphaned, s.next = e, time.Time{}, time.Time{}
		s.failure.Store(nil)
	}
	switch due := time.Now().After(s.next); {
	case n.isLeaving():
	case s.journal != nil:
		n.tendOwned(s, due)
	case e.Owner == self && due:
		_ = n.start(s) // logged
	case e.Owner != self && roll.gone(e.Owner):
		if s.orphaned.IsZero() {
			s.orphaned = time.Now()
		}
		if heir(e, roll.live).ID == self || time.Since(s.orphaned) > heirsTurn {
			n.transfer(s, self)
		}
	case e.Owner != self && due && (home.ID == self || heir(e, roll.live).ID == self):
		n.follow(s, roll, home.ID == self)
	}
}

// follow brings this node's copy up to date and, if the job belongs here, asks for it.
func (n *Node) follow(s *seat, roll roll, wanted bool) {
	s.next = time.Now().Add(followEvery)
	// Deleting the job and leaving both wait for this step, so both end it.
	following, stop := context.WithCancel(n.staying)
	defer stop()
	following = n.whileListed(following, s.entry)
	err := s.follower.catchUp(following)
	if following.Err() != nil {
		return
	}
	if err != nil {
		n.fail(s, "following a job failed", err)
	} else if owner, live := roll.find(s.entry.Owner); wanted && live && roll.sure {
		ctx, cancel := context.WithTimeout(following, appendTimeout)
		defer cancel()
		_, _ = n.call(ctx, owner, request{HandOver: s.entry.Name, To: n.members.self.ID}) // it is asked again
	}
}

func (n *Node) fail(s *seat, message string, err error) {
	s.next = time.Now().Add(failPause)
	if n.isLeaving() {
		return
	}
	if last := s.failure.Swap(&err); last == nil || (*last).Error() != err.Error() {
		n.logger.Warn(message, "job", s.entry.Name, "error", err)
	}
}

// transfer names another owner, if no node has done so first.
func (n *Node) transfer(s *seat, owner string) {
	e := s.entry
	e.Owner = owner
	ctx, cancel := context.WithTimeout(n.running, attemptTimeout)
	defer cancel()
	if revision, err := n.catalog.Update(ctx, entryKey(e.Name), e.encode(), e.revision); err == nil {
		_ = n.reach(ctx, revision) // or the next poll does
	}
}

// own gives a seat its journal, which stops as soon as the catalog names another owner.
func (n *Node) own(s *seat) {
	owning, disown := context.WithCancel(n.running)
	s.journal = &journal{follower: s.follower, epoch: s.entry.revision, owning: n.whileOwned(owning, s.entry), disown: disown}
	s.follower.file.Shared = s.journal
}

func (n *Node) start(s *seat) error {
	n.own(s)
	// A node that leaves has no use for a job that it is still downloading.
	unwatch := context.AfterFunc(n.staying, s.journal.disown)
	defer unwatch()
	if err := n.registry.Adopt(s.follower.file); err != nil {
		n.release(s, false)
		n.fail(s, "starting a job failed", err)
		return err
	}
	s.failure.Store(nil)
	s.serving.Store(s.entry.revision)
	return nil
}

// release stops a job that runs here. In good order, it first stores what saves work later.
func (n *Node) release(s *seat, inOrder bool) {
	if s.journal == nil {
		return
	}
	s.serving.Store(0)
	if !inOrder {
		s.journal.disown()
	}
	n.registry.Release(s.follower.file, inOrder)
	s.journal.close()
	s.journal, s.follower.file.Shared = nil, nil
}

// handOver gives a job to another member or, with none, leaves it to whichever comes.
func (n *Node) handOver(s *seat, to member) {
	s.serving.Store(0)
	for began := time.Now(); s.guests.Load() > 0 && time.Since(began) < drainTime; {
		time.Sleep(time.Millisecond)
	}
	n.release(s, true)
	if to.ID != "" {
		n.transfer(s, to.ID)
		n.logger.Info("handed a job over", "job", s.entry.Name, "to", to.URL)
	}
}

// vacate forgets a job that has been deleted.
func (n *Node) vacate(s *seat) {
	n.release(s, false)
	s.follower.file.Discard()
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.seats, s.entry.Stream)
}

// tendOwned rebuilds a cache that is damaged, and tells the jobs that this one reads how
// far it has come.
func (n *Node) tendOwned(s *seat, due bool) {
	if !due {
		return
	}
	s.next = time.Now().Add(cursorEvery)
	progress, condition := n.registry.Progress(s.follower.file)
	if condition != job.Running {
		n.release(s, false)
		if condition == job.Damaged {
			s.follower.file.Discard()
			s.follower.known = false
		}
		s.next = time.Time{}
		return
	}
	ctx, cancel := context.WithTimeout(n.running, attemptTimeout)
	defer cancel()
	for source, version := range progress {
		if s.cursors[source] == version {
			continue
		}
		if _, err := n.catalog.PutString(ctx, cursorKey(s.entry, source), strconv.FormatUint(version, 10)); err == nil {
			s.cursors[source] = version
		}
	}
}
