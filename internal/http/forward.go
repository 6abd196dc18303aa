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

	"github.com/errata-stream/errata/internal/fault"
)

// Cluster is the other nodes.
type Cluster interface {
	// Route returns the URL of the node that owns a job, or "" if this one is to answer,
	// and a context that ends when no answer is to be expected from that node. A job
	// that is here waits a little for ctx to end before it moves.
	Route(ctx context.Context, job string) (url string, hope context.Context, err error)
	// Resync has the node learn of a move that another may already know of.
	Resync(ctx context.Context)
	// Describe returns every job's name, with what DescribeJobs on its owner says, or nil.
	Describe(ctx context.Context) (map[string][]byte, error)
	// Ready returns why a load balancer should send this node no requests, or nil.
	Ready() error
	http.RoundTripper
}

const (
	hopsHeader = "Errata-Hops"
	maxHops    = 3
	// A request waits this long for an owner that takes connections, which is a failover.
	forwardPatience = 8 * time.Second
	forwardPause    = 50 * time.Millisecond
)

// toOwner sends each request for a job to the node that owns it.
func (s *server) toOwner(router *chi.Mux) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			to := findRoute(router, chi.NewRouteContext(), r)
			streams := to.pattern == changelogRoute && r.URL.Query().Get("format") != "json"
			here, err := true, error(nil)
			if strings.HasPrefix(to.pattern, jobRoute) {
				ctx, cancel := context.WithCancel(r.Context())
				defer cancel()
				if to.pattern == changelogRoute {
					defer context.AfterFunc(s.running, cancel)()
				}
				if here, err = s.route(ctx, w, r, to); streams {
					cancel() // it goes on at the next owner
				}
			}
			if here && err == nil {
				next.ServeHTTP(w, r)
				return
			}
			findRoute(router, chi.RouteContext(r.Context()), r) // for the metrics
			if err != nil && streams {
				_ = (&stream{w: w}).begin() // so that a browser tries again
			} else if err != nil {
				s.fail(w, r, err)
			}
		})
	}
}

// route answers a request by way of another node, unless it is for this one to.
func (s *server) route(ctx context.Context, w http.ResponseWriter, r *http.Request, to route) (here bool, err error) {
	if err := s.awaitJobs(ctx, to.job); err != nil {
		return false, err
	}
	hops, _ := strconv.Atoi(r.Header.Get(hopsHeader))
	for began, synced := time.Now(), hops == 0; ; {
		owner, hope, err := s.Cluster.Route(ctx, to.job)
		switch {
		case err != nil:
			return false, err
		case owner == "":
			// A write is checked by its own append, and a read is not.
			if err = s.confirm(to); err == nil || time.Since(began) > forwardPatience {
				return true, err
			}
		case !synced:
			s.Cluster.Resync(ctx)
			synced = true
			continue
		case hops >= maxHops:
			return false, fault.New(fault.Unavailable, "the nodes do not yet agree on who owns the job: try again shortly")
		default:
			if sent, err := s.forward(w, r.WithContext(hope), to, owner, hops+1); sent || time.Since(began) > forwardPatience {
				return false, err
			}
		}
		select {
		case <-time.After(forwardPause):
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

func (s *server) confirm(to route) error {
	j, err := s.Jobs.Get(to.job)
	if err != nil || to.needs() == writing {
		return nil // the handler says what is wrong
	}
	return j.Confirm()
}

// forward gives false if the owner could not be reached, and nothing of the request was read.
func (s *server) forward(w http.ResponseWriter, r *http.Request, to route, owner string, hops int) (sent bool, failure error) {
	target, err := url.Parse(owner)
	if err != nil {
		return true, err
	}
	sent = true
	body := uploadOf(r)
	body.anyRate = to.method == http.MethodPut
	r.Body = io.NopCloser(body)
	// The proxy clears the headers when it passes a 100 Continue on.
	own := w.Header().Clone()
	proxy := httputil.ReverseProxy{
		Transport: s.Cluster, FlushInterval: -1, ErrorLog: quiet,
		Rewrite: func(p *httputil.ProxyRequest) {
			p.SetURL(target)
			p.Out.URL.RawQuery = p.In.URL.RawQuery // the proxy drops what it cannot parse, which the owner must refuse
			p.Out.Header.Set(hopsHeader, strconv.Itoa(hops))
			// This node has judged the page that sent it, and answers for that.
			p.Out.Header.Del("Origin")
			p.Out.Header.Del("Sec-Fetch-Site")
		},
		ModifyResponse: func(answer *http.Response) error {
			maps.Copy(w.Header(), own)
			for name, values := range own {
				answer.Header[name] = slices.DeleteFunc(answer.Header[name], func(v string) bool { return slices.Contains(values, v) })
			}
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			maps.Copy(w.Header(), own)
			failure = fault.New(fault.Unavailable, "the node that owns the job did not answer (%v), and the request may or may "+
				"not have taken effect: send it again, with the same Idempotency-Key if it had one", err)
			if refused, ok := errors.AsType[*fault.Error](err); ok { // the upload's own
				failure = refused
			} else if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
				sent = false
			}
		},
	}
	proxy.ServeHTTP(patientWriter{w}, r)
	return sent, failure
}

// quiet takes the proxy's word of streams that broke off, which is no news.
var quiet = log.New(io.Discard, "", 0)
