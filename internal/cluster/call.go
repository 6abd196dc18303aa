package cluster

import (
	"bytes"
	"context"
	"crypto/subtle"
	"encoding/gob"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/errata-stream/errata/internal/connect/upstream"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/job"
)

// CallPath is where nodes call each other. It is no part of the API: a caller needs the
// secret in the node's lease, and so access to NATS.
const CallPath = "/cluster/v1/call"

const (
	secretHeader = "Errata-Node-Secret"
	// maxRequestBytes leaves room for a question that includes a spec.
	maxRequestBytes = 4 << 20
	// describeTimeout is how long a node waits for another to describe its jobs.
	describeTimeout = 2 * time.Second
	// askAttempts is how often Ask tries a job that is moving. The pauses add up to two seconds.
	askAttempts = int(2 * time.Second / retryPause)
)

// request is the body of a call between nodes, which sets Question, HandOver, Describe or DropCopy. It
// travels as gob, so its field names are part of the protocol.
type request struct {
	// Question is for a job that runs on the called node.
	Question *upstream.Question
	// HandOver names a job that the called node should hand to the peer whose ID is To.
	HandOver, To string
	// Describe asks for a description of every job that runs on the called node.
	Describe bool
	// DropCopy names the stream of a job whose file the called node should delete, if that is outdated.
	DropCopy string
}

// reply is the body of the response to a request. Its field names are part of the protocol too.
type reply struct {
	Answer *upstream.Answer
	// Described has the description of each job that runs on the called node, by name.
	Described map[string][]byte
	// Failing has the jobs that do not start on the called node, and so are not worth waiting for.
	Failing map[string]bool
	Err     *fault.Error
	// Moving means that the job in the question does not run on the called node, or not yet.
	Moving bool
}

// call sends a request to a peer, and returns its reply or the error that the reply carries.
func (n *Node) call(ctx context.Context, to peer, r request) (reply, error) {
	var body bytes.Buffer
	if err := gob.NewEncoder(&body).Encode(r); err != nil {
		return reply{}, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL+CallPath, &body)
	if err != nil {
		return reply{}, err
	}
	post.Header.Set(secretHeader, to.Secret)
	result, err := exchange(n.config.Transport, post)
	if err != nil {
		return result, unavailable("the node %s does not answer (%v)", to.URL, err)
	}
	if result.Err != nil {
		return result, result.Err
	}
	return result, nil
}

// exchange sends a call's HTTP request, and decodes the response.
func exchange(transport http.RoundTripper, post *http.Request) (reply, error) {
	response, err := transport.RoundTrip(post)
	if err != nil {
		return reply{}, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return reply{}, errors.New(response.Status)
	}
	var result reply
	err = gob.NewDecoder(response.Body).Decode(&result)
	return result, err
}

// Handler serves CallPath. describe returns this node's jobs by name, as the API lists them.
func (n *Node) Handler(describe func() map[string][]byte) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get(secretHeader)), []byte(n.membership.self.Secret)) != 1 {
			http.Error(w, "this route is for the cluster's nodes", http.StatusForbidden)
			return
		}
		var asked request
		if err := gob.NewDecoder(io.LimitReader(r.Body, maxRequestBytes)).Decode(&asked); err != nil {
			http.Error(w, "the call cannot be read", http.StatusBadRequest)
			return
		}
		// The HTTP server notices that a caller has gone only once the body is read to its end.
		_, _ = io.Copy(io.Discard, r.Body)
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		unwatch := context.AfterFunc(n.running, cancel)
		defer unwatch()

		var result reply
		var err error
		switch {
		case asked.Question != nil:
			result, err = n.answer(ctx, *asked.Question)
		case asked.Describe:
			result.Described = n.describeRunning(describe)
			result.Failing = n.failingJobs()
		case asked.DropCopy != "":
			if j := n.local.find(asked.DropCopy); j != nil {
				err = j.dropCopy(ctx)
			}
		default:
			n.handOver(asked.HandOver, asked.To)
		}
		if err != nil {
			result = reply{Err: fault.From(err)}
		}
		_ = gob.NewEncoder(w).Encode(result) // If this fails, the caller sees a reply that breaks off.
	})
}

// describeRunning describes the jobs that run here throughout the call. It leaves out a job that
// is arriving or leaving, so that the caller asks again.
func (n *Node) describeRunning(describe func() map[string][]byte) map[string][]byte {
	before := n.Running()
	described := describe()
	after := n.Running()
	maps.DeleteFunc(described, func(name string, _ []byte) bool { return !before[name] || !after[name] })
	return described
}

// dropCopies has every other live node delete its copy of the file of a stream's job, if that is outdated.
// A node that is away does so when it is back.
func (n *Node) dropCopies(ctx context.Context, stream string) error {
	ctx, cancel := context.WithTimeout(ctx, appendTimeout)
	defer cancel()
	for _, to := range n.membership.view().live {
		if to.ID == n.membership.self.ID {
			continue
		}
		if _, err := n.call(ctx, to, request{DropCopy: stream}); err != nil {
			return err
		}
	}
	return nil
}

// handOver serves a peer's request for a job. It does nothing if the job cannot move now.
func (n *Node) handOver(name, peerID string) {
	e, found := n.catalog.find(name)
	to, live := n.membership.view().find(peerID)
	if found && live {
		n.localJob(e).handOverOnRequest(e, to)
	}
}

// answer puts a question to a job on this node.
func (n *Node) answer(ctx context.Context, q upstream.Question) (reply, error) {
	answer, err := n.host.Answer(ctx, q)
	if errors.Is(err, job.ErrMoved) {
		return reply{Moving: true}, nil
	}
	return reply{Answer: answer}, err
}

// Ask puts a question to a job, on whichever node it runs. It waits out a move.
func (n *Node) Ask(ctx context.Context, q upstream.Question) (*upstream.Answer, error) {
	for range askAttempts {
		result, err := n.askOnce(ctx, q)
		if err != nil || !result.Moving {
			return result.Answer, err
		}
		if !sleep(ctx, retryPause) {
			break
		}
	}
	return nil, unavailable("job %s is moving to another node", q.Job)
}

// askOnce puts a question to the job's current owner.
func (n *Node) askOnce(ctx context.Context, q upstream.Question) (reply, error) {
	routing, endRouting := context.WithCancel(ctx)
	defer endRouting()
	at, err := n.locate(routing, q.Job)
	switch {
	case err != nil:
		return reply{}, err
	case !at.found:
		return reply{}, unknownJob(q.Job)
	case at.owner.ID == n.membership.self.ID:
		// A question may wait for ever, so it must not count as a request that delays a handover.
		endRouting()
		return n.answer(ctx, q)
	}
	return n.call(at.answerable, at.owner, request{Question: &q})
}

// Describe returns the name of every job of the cluster, with its owner's description of it. The
// description is nil if the owner gave none. It waits up to routeTimeout for jobs that are moving.
func (n *Node) Describe(ctx context.Context) (map[string][]byte, error) {
	began := time.Now()
	for {
		if err := n.catalog.barrier(ctx); err != nil {
			return nil, err
		}
		described, moving := n.describeOnce(ctx)
		if !moving || time.Since(began) > routeTimeout {
			return described, nil
		}
		sleep(ctx, retryPause)
	}
}

// describeOnce asks every live peer to describe its jobs. moving is whether an owner answered
// without one of its jobs, although that job is not failing.
func (n *Node) describeOnce(ctx context.Context) (described map[string][]byte, moving bool) {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	live := n.membership.view().live
	replies := make([]reply, len(live))
	errs := make([]error, len(live))
	var calls sync.WaitGroup
	for i, m := range live {
		calls.Go(func() { replies[i], errs[i] = n.call(ctx, m, request{Describe: true}) })
	}
	calls.Wait()

	described = map[string][]byte{}
	for _, e := range n.catalog.all() {
		owner := slices.IndexFunc(live, func(m peer) bool { return m.ID == e.Owner })
		if owner < 0 {
			described[e.Name] = nil
			continue
		}
		described[e.Name] = replies[owner].Described[e.Name]
		if errs[owner] == nil && described[e.Name] == nil && !replies[owner].Failing[e.Name] {
			moving = true
		}
	}
	return described, moving
}
