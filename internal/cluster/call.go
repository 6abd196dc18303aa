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
	"sync"
	"time"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/job"
)

// CallPath is where nodes call each other. It is no part of the API: a caller needs the
// secret in the node's lease, and so access to NATS.
const CallPath = "/cluster/v1/call"

const (
	secretHeader    = "Errata-Node-Secret"
	maxRequestBytes = 4 << 20 // a question may have a spec
	describeTimeout = 2 * time.Second
)

// request is one of three.
type request struct {
	Question     *job.Question
	HandOver, To string // a job, and the member that wants it
	Describe     bool
}

type reply struct {
	Answer    *job.Answer
	Described map[string][]byte // by job
	Failing   map[string]bool   // the jobs that do not start there, and so are not worth waiting for
	Err       *fault.Error
	Moving    bool // the job that was asked does not run there, or not yet
}

func (n *Node) call(ctx context.Context, to member, r request) (answer reply, err error) {
	var body bytes.Buffer
	if err := gob.NewEncoder(&body).Encode(r); err != nil {
		return answer, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL+CallPath, &body)
	if err != nil {
		return answer, err
	}
	post.Header.Set(secretHeader, to.Secret)
	response, err := n.config.Transport.RoundTrip(post)
	if err == nil {
		err = errors.New(response.Status)
		if response.StatusCode == http.StatusOK {
			err = gob.NewDecoder(response.Body).Decode(&answer)
		}
		_ = response.Body.Close()
	}
	if err != nil {
		return answer, unavailable("the node %s does not answer (%v)", to.URL, err)
	}
	if answer.Err != nil {
		return answer, answer.Err
	}
	return answer, nil
}

// Handler serves CallPath. describe gives this node's jobs as the API lists them.
func (n *Node) Handler(describe func() map[string][]byte) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var asked request
		if subtle.ConstantTimeCompare([]byte(r.Header.Get(secretHeader)), []byte(n.members.self.Secret)) != 1 {
			http.Error(w, "this route is for the cluster's nodes", http.StatusForbidden)
			return
		}
		if gob.NewDecoder(io.LimitReader(r.Body, maxRequestBytes)).Decode(&asked) != nil {
			http.Error(w, "the call cannot be read", http.StatusBadRequest)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body) // so that the server notices a caller that leaves
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(n.running, cancel)()
		var answer reply
		var err error
		switch {
		case asked.Question != nil:
			answer, err = n.answer(ctx, *asked.Question)
		case asked.Describe:
			answer.Described = n.describeRunning(describe)
			answer.Failing = n.failingJobs()
		default:
			n.yield(asked.HandOver, asked.To)
		}
		if err != nil {
			answer = reply{Err: fault.From(err)}
		}
		_ = gob.NewEncoder(w).Encode(answer) // the caller sees that it broke off
	})
}

// describeRunning leaves out each job that is arriving or leaving, so that the caller asks again.
func (n *Node) describeRunning(describe func() map[string][]byte) map[string][]byte {
	before := n.Running()
	described := describe()
	after := n.Running()
	maps.DeleteFunc(described, func(name string, _ []byte) bool { return !before[name] || !after[name] })
	return described
}

func (n *Node) failingJobs() map[string]bool {
	jobs := n.jobs.all()
	n.mu.Lock()
	defer n.mu.Unlock()
	failing := map[string]bool{}
	for _, e := range jobs {
		if s := n.seats[e.Stream]; s != nil && s.failure.Load() != nil {
			failing[e.Name] = true
		}
	}
	return failing
}

// yield hands a job to the member that it belongs with, which has a copy.
func (n *Node) yield(name, to string) {
	e, found, _ := n.jobs.find(name)
	asker, live := n.members.roll().find(to)
	if !found || !live {
		return
	}
	s := n.seatOf(e)
	if s.serving.Load() != e.revision {
		return // it may be starting, which holds the lock for long
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.journal != nil && s.entry.revision == e.revision && time.Since(s.made) > settleTime {
		n.handOver(s, asker)
	}
}

func (n *Node) answer(ctx context.Context, q job.Question) (reply, error) {
	answer, err := n.registry.Answer(ctx, q)
	if errors.Is(err, job.ErrMoved) {
		return reply{Moving: true}, nil
	}
	return reply{Answer: answer}, err
}

// Ask puts a question to a job, on whichever node it runs. It waits out a move.
func (n *Node) Ask(ctx context.Context, q job.Question) (*job.Answer, error) {
	for range int(describeTimeout / retryPause) {
		if answer, err := n.askOnce(ctx, q); err != nil || !answer.Moving {
			return answer.Answer, err
		}
		if !sleep(ctx, retryPause) {
			break
		}
	}
	return nil, unavailable("job %s is moving to another node", q.Job)
}

func (n *Node) askOnce(ctx context.Context, q job.Question) (reply, error) {
	locating, located := context.WithCancel(ctx)
	defer located()
	owner, found, hope, err := n.locate(locating, q.Job)
	switch {
	case err != nil:
		return reply{}, err
	case !found:
		return reply{}, unknownJob(q.Job)
	case owner.ID == n.members.self.ID:
		located() // a question may wait for good, and must not hold a handover up
		return n.answer(ctx, q)
	}
	return n.call(hope, owner, request{Question: &q})
}

// Describe returns every job's name, with what its owner says of it, or nil.
func (n *Node) Describe(ctx context.Context) (map[string][]byte, error) {
	for began := time.Now(); ; sleep(ctx, retryPause) {
		if err := n.barrier(ctx); err != nil {
			return nil, err
		}
		if described, moving := n.describeOnce(ctx); !moving || time.Since(began) > routeTimeout {
			return described, nil
		}
	}
}

// describeOnce also reports whether an owner answered without one of its jobs.
func (n *Node) describeOnce(ctx context.Context) (described map[string][]byte, moving bool) {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	live := n.members.roll().live
	answers, errs := make([]reply, len(live)), make([]error, len(live))
	var calls sync.WaitGroup
	for i, m := range live {
		calls.Go(func() { answers[i], errs[i] = n.call(ctx, m, request{Describe: true}) }) // then its jobs have no description
	}
	calls.Wait()
	described = map[string][]byte{}
	for _, e := range n.jobs.all() {
		described[e.Name] = nil
		for i, m := range live {
			if m.ID == e.Owner {
				described[e.Name] = answers[i].Described[e.Name]
				moving = moving || errs[i] == nil && described[e.Name] == nil && !answers[i].Failing[e.Name]
			}
		}
	}
	return described, moving
}
