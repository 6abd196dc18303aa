package cluster

import (
	"context"
	"net/http"
	"time"
)

// routeTimeout is how long a request waits for its job to have an owner that runs it.
const routeTimeout = 8 * time.Second

// Route returns the URL of the node that should get a request for a job. It returns "" for this
// node, which also answers for a job that does not exist. It waits out a failover.
//
// The returned context ends when no answer is to be expected from that node. The caller must end
// ctx once the request is answered: a handover of the job waits for that, for up to drainTime.
func (n *Node) Route(ctx context.Context, name string) (url string, answerable context.Context, err error) {
	at, err := n.locate(ctx, name)
	if !at.found || at.owner.ID == n.membership.self.ID {
		return "", at.answerable, err
	}
	return at.owner.URL, at.answerable, err
}

// Resync reads the catalog's latest changes. Call it before routing a request that another node
// has forwarded, because that node may know of a move that this one has not read yet.
func (n *Node) Resync(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	n.catalog.tryRefresh(ctx)
}

// location is where a job runs.
type location struct {
	// found is false if the job does not exist.
	found bool
	owner peer
	// answerable ends when no answer is to be expected from the owner.
	answerable context.Context
}

// locate waits until a job has a live owner and, if that is this node, until the job runs. A job
// that runs here counts the caller as a request until ctx ends, so the caller must end ctx.
func (n *Node) locate(ctx context.Context, name string) (location, error) {
	began := time.Now()
	// Bad news from the local copy of the catalog is believed only after one barrier.
	synced := false
	for {
		e, found := n.catalog.find(name)
		if !found && !synced {
			synced = true
			if err := n.catalog.barrier(ctx); err != nil {
				return location{}, unavailable("NATS cannot be reached")
			}
			continue
		}
		if !found {
			return location{answerable: ctx}, nil
		}
		owner, live := n.membership.view().find(e.Owner)
		if live && owner.ID != n.membership.self.ID {
			return location{found: true, owner: owner, answerable: n.untilReplaced(ctx, e)}, nil
		}
		j := n.localJob(e)
		if live && j.beginRequest(ctx, e) {
			return location{found: true, owner: owner, answerable: ctx}, nil
		}
		if failure := j.failure.Load(); live && failure != nil {
			if synced {
				return location{}, unavailable("job %s did not start (%v)", name, *failure)
			}
			// The job may have failed to start because it was deleted.
			synced = true
			_ = n.catalog.barrier(ctx)
			continue
		}
		if time.Since(began) > routeTimeout || n.isLeaving() || !sleep(ctx, retryPause/2) {
			return location{}, unavailable("job %s is moving to another node", name)
		}
	}
}

// untilReplaced returns a context that ends when an entry's owner has lost both the job and its
// lease. That frees a request from an owner that has frozen. An owner that is still alive answers
// the request itself, even if the request is what deleted the job.
func (n *Node) untilReplaced(ctx context.Context, e entry) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(n.catalog.whileUnchanged(ctx, e), func() {
		defer cancel()
		for ctx.Err() == nil {
			if _, live := n.membership.view().find(e.Owner); !live {
				return
			}
			sleep(ctx, pollEvery)
		}
	})
	return ctx
}

// URL returns where the other nodes reach this one.
func (n *Node) URL() string { return n.config.URL }

// RoundTrip sends a request to another node.
func (n *Node) RoundTrip(r *http.Request) (*http.Response, error) {
	return n.config.Transport.RoundTrip(r)
}
