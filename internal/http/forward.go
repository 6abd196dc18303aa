package http

import (
	"context"
	"errors"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/fault"
)

// Cluster is this node's view of the other nodes.
type Cluster interface {
	// URL returns where the other nodes reach this one.
	URL() string
	// Route returns the URL of the node that owns a job, or "" if this node is to answer. The
	// context that it returns ends once no answer is to be expected from that owner. A job that
	// runs here waits a little for ctx to end before it moves to another node.
	Route(ctx context.Context, job string) (owner string, ownerAlive context.Context, err error)
	// Resync has this node learn of a move that another node may already know of.
	Resync(ctx context.Context)
	// Describe returns, for every job's name, what DescribeJobs on its owner says of it. That is
	// nil if the owner did not answer.
	Describe(ctx context.Context) (map[string][]byte, error)
	// Ready returns why a load balancer should send this node no requests, or nil.
	Ready() error
	// RoundTrip sends a request to another node.
	http.RoundTripper
}

const (
	// hopsHeader counts how often a request has been forwarded, which ends a loop at maxHops.
	hopsHeader = "Errata-Hops"
	maxHops    = 3
	// failoverWait is how long a request waits for its job to have an owner that can be reached.
	failoverWait = 8 * time.Second
	// retryPause is the time between two attempts to reach one.
	retryPause = 50 * time.Millisecond
)

// forwarder sends each request for a job to the node that owns the job.
type forwarder struct {
	db      *errata.DB
	cluster Cluster
	running context.Context // It ends when the server begins to stop.
	router  *chi.Mux
	fail    func(http.ResponseWriter, *http.Request, error)
}

// middleware passes on to next only the requests that this node is to answer.
func (f *forwarder) middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		to := findRoute(f.router, r)
		if !strings.HasPrefix(to.pattern, jobRoute) {
			next.ServeHTTP(w, r)
			return
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		if to.pattern == changelogRoute {
			stop := context.AfterFunc(f.running, cancel)
			defer stop()
		}
		here, err := f.route(ctx, w, r, to)
		isStream := to.isStream(r)
		if isStream {
			cancel() // A stream must not delay its job's move. The client goes on at the next owner.
		}
		if here && err == nil {
			next.ServeHTTP(w, r)
			return
		}
		recordRoute(f.router, r)
		switch {
		case err == nil:
		case isStream:
			_ = beginStream(w) // An empty stream has a browser try again.
		default:
			f.fail(w, r, err)
		}
	})
}

// route answers a request by way of the job's owner, or else reports that the job is here. While
// the job has no owner that can be reached, it tries again for some time.
func (f *forwarder) route(ctx context.Context, w http.ResponseWriter, r *http.Request, to route) (here bool, err error) {
	if err := awaitRecovery(ctx, f.db, to.job); err != nil {
		return false, err
	}
	hops, _ := strconv.Atoi(r.Header.Get(hopsHeader))
	// A node that forwarded the request here may know of a move that this one does not.
	mayBeBehind := hops != 0
	deadline := time.Now().Add(failoverWait)
	for {
		owner, ownerAlive, err := f.cluster.Route(ctx, to.job)
		switch {
		case err != nil:
			return false, err
		case owner == "":
			err := f.confirmOwnership(to)
			if err == nil || time.Now().After(deadline) {
				return true, err
			}
		case mayBeBehind:
			f.cluster.Resync(ctx)
			mayBeBehind = false
			continue
		case hops >= maxHops:
			return false, fault.New(fault.Unavailable, "the nodes do not yet agree on who owns the job: try again shortly")
		default:
			sent, err := f.forward(w, r.WithContext(ownerAlive), to, owner, hops+1)
			if sent || time.Now().After(deadline) {
				return false, err
			}
		}
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

// confirmOwnership makes sure that no other node has taken the job over, so that a read is not
// stale. A write needs no such check, since the commit log would refuse its append.
func (f *forwarder) confirmOwnership(to route) error {
	if to.isWrite() {
		return nil
	}
	job, err := f.db.Job(context.Background(), to.job)
	if err != nil {
		return nil // The handler says what is wrong.
	}
	return bridge.Get(job).Confirm()
}

// forward proxies a request to the job's owner. It reports false if the owner could not be
// reached. Nothing of the request has then been read, and it can be sent again.
func (f *forwarder) forward(w http.ResponseWriter, r *http.Request, to route, owner string, hops int) (sent bool, failure error) {
	target, err := url.Parse(owner)
	if err != nil {
		return true, err
	}
	sent = true
	body := uploadOf(r)
	body.anyRate = to.method == http.MethodPut // An import comes at the pace at which its export is made.
	r.Body = io.NopCloser(body)
	// The proxy clears this node's own headers when it passes a "100 Continue" on.
	own := w.Header().Clone()
	proxy := httputil.ReverseProxy{
		Transport: f.cluster, FlushInterval: -1, ErrorLog: discardLog,
		Rewrite: func(p *httputil.ProxyRequest) {
			p.SetURL(target)
			p.Out.URL.RawQuery = p.In.URL.RawQuery // The proxy drops what it cannot parse, which the owner must refuse.
			p.Out.Header.Set(hopsHeader, strconv.Itoa(hops))
			// This node has already checked the site that the request came from.
			p.Out.Header.Del("Origin")
			p.Out.Header.Del("Sec-Fetch-Site")
		},
		ModifyResponse: func(answer *http.Response) error {
			maps.Copy(w.Header(), own)
			for name, values := range own { // What both nodes have set is sent only once.
				answer.Header[name] = slices.DeleteFunc(answer.Header[name], func(v string) bool { return slices.Contains(values, v) })
			}
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			maps.Copy(w.Header(), own)
			sent, failure = explainProxyError(err)
		},
	}
	proxy.ServeHTTP(deadlineWriter{w}, r)
	return sent, failure
}

// explainProxyError returns whether a request that failed may have reached the owner, and what to
// tell the client.
func explainProxyError(err error) (sent bool, failure error) {
	if refused, ok := errors.AsType[*fault.Error](err); ok { // The client's upload failed, and not the owner.
		return true, refused
	}
	op, ok := errors.AsType[*net.OpError](err)
	unreached := ok && op.Op == "dial"
	return !unreached, fault.New(fault.Unavailable, "the node that owns the job did not answer (%v), and the request may or may "+
		"not have taken effect: send it again, with the same Idempotency-Key if it had one", err)
}

// discardLog drops what the proxy logs, which is that a stream broke off. Streams always end so.
var discardLog = log.New(io.Discard, "", 0)
