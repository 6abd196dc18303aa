package cluster

import (
	"context"
	"net/http"
	"time"
)

// routeTimeout is how long a request waits for its job to have an owner that runs it.
const routeTimeout = 8 * time.Second

// Route returns the URL of the node that a request for a job should go to, or "" for this
// one, which also answers for a job that does not exist. It waits out a failover. hope
// ends when no answer is to be expected from that node. A job that is here is not handed
// over in good order until ctx ends, or for drainTime.
func (n *Node) Route(ctx context.Context, name string) (url string, hope context.Context, err error) {
	owner, found, hope, err := n.locate(ctx, name)
	if !found || owner.ID == n.members.self.ID {
		return "", hope, err
	}
	return owner.URL, hope, err
}

// Resync reads the catalog up to now, for a request that another node thought was for this one.
func (n *Node) Resync(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	_, _ = n.refresh(ctx, 0) // then the request goes by what the node knew
}

// locate takes a context that the caller ends.
func (n *Node) locate(ctx context.Context, name string) (owner member, found bool, hope context.Context, err error) {
	for began, asked := time.Now(), false; ; {
		e, found, _ := n.jobs.find(name)
		if !found && !asked {
			asked = true
			if n.barrier(ctx) != nil {
				return member{}, false, nil, unavailable("NATS cannot be reached")
			}
			continue
		}
		if !found {
			return member{}, false, ctx, nil
		}
		owner, live := n.members.roll().find(e.Owner)
		if owner.ID != n.members.self.ID && live {
			return owner, true, n.untilReplaced(ctx, e), nil
		}
		s := n.seatOf(e)
		if live && s.admit(ctx, e) {
			return owner, true, ctx, nil
		}
		if failure := s.failure.Load(); live && failure != nil {
			if !asked { // it may have failed because it was deleted
				asked = true
				_ = n.barrier(ctx)
				continue
			}
			return member{}, false, nil, unavailable("job %s did not start (%v)", name, *failure)
		}
		if time.Since(began) > routeTimeout || n.isLeaving() || !sleep(ctx, retryPause/2) {
			return member{}, false, nil, unavailable("job %s is moving to another node", name)
		}
	}
}

// admit counts a guest until ctx ends, if the job runs here.
func (s *seat) admit(ctx context.Context, e entry) bool {
	s.guests.Add(1)
	if s.serving.Load() != e.revision {
		s.guests.Add(-1)
		return false
	}
	context.AfterFunc(ctx, func() { s.guests.Add(-1) })
	return true
}

// untilReplaced returns a context that ends when an owner has lost both its job and its
// lease, which frees a request from one that has frozen. An owner that is alive answers for
// itself, also when the request is what deleted the job.
func (n *Node) untilReplaced(ctx context.Context, e entry) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(n.whileOwned(ctx, e), func() {
		defer cancel()
		for ok := ctx.Err() == nil; ok; ok = sleep(ctx, pollEvery) {
			if _, live := n.members.roll().find(e.Owner); !live {
				return
			}
		}
	})
	return ctx
}

// whileOwned returns a context that ends when an entry is no longer the catalog's.
func (n *Node) whileOwned(ctx context.Context, e entry) context.Context {
	return n.whileEntry(ctx, e.Name, func(now entry) bool { return now.revision == e.revision })
}

// whileListed returns a context that ends when a job is deleted.
func (n *Node) whileListed(ctx context.Context, e entry) context.Context {
	return n.whileEntry(ctx, e.Name, func(now entry) bool { return now.Stream == e.Stream })
}

// whileEntry returns a context that ends when a condition on a job's entry stops holding.
func (n *Node) whileEntry(ctx context.Context, name string, holds func(entry) bool) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for now, _, changed := n.jobs.find(name); holds(now); now, _, changed = n.jobs.find(name) {
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx
}

// URL returns where the other nodes reach this one.
func (n *Node) URL() string { return n.config.URL }

// RoundTrip sends a request to another node.
func (n *Node) RoundTrip(r *http.Request) (*http.Response, error) {
	return n.config.Transport.RoundTrip(r)
}
