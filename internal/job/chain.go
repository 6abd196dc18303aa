package job

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/spec"
)

// An input from another job gets one commit for each of that job's. The version that it
// has reached is part of its state, so the two are stored together or not at all.

const (
	chainRetryPause    = time.Second
	maxChainRetryPause = time.Minute
)

// link feeds one input from its upstream job.
type link struct {
	upstream source
	latest   atomic.Uint64 // its version, at its last answer
	late     bool          // see commitsAfter
	err      atomic.Pointer[error]
}

// upstreamVersion is exact on a single server.
func (l *link) upstreamVersion() uint64 {
	if l.upstream.local != nil {
		return l.upstream.local.head.Load().Version
	}
	return l.latest.Load()
}

// startChains starts to follow the upstream jobs, which find gives by name. A job that
// was not just created may have been reading them since their first commit.
func (j *Job) startChains(find func(name string) source, created bool) {
	if j.Spec() == nil {
		return
	}
	links := make([]*link, len(j.Spec().Inputs))
	for i, in := range j.Spec().Inputs {
		if in.From == "" {
			continue
		}
		l := &link{upstream: find(in.From)}
		h := l.upstream.hold()
		links[i], l.late = l, created && l.upstream.local != nil && l.upstream.local.Floor() > 0
		j.tasks.Go(func() {
			defer h.release()
			j.follow(j.running, i, l, h)
		})
	}
	j.links.Store(&links)
}

func (j *Job) follow(ctx context.Context, input int, l *link, h *hold) {
	select {
	case <-j.fork.ended:
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		began := time.Now()
		err := j.followOnce(ctx, input, l, h)
		if err == nil || ctx.Err() != nil {
			l.err.Store(nil)
			continue
		} else if l.err.Swap(&err) == nil {
			j.log.Warn("reading an upstream job failed", "from", l.upstream.name, "error", err)
		}
		wait := chainRetryPause
		if fault.From(err).Code == fault.TooLarge { // each attempt keeps the job's lock for long
			wait = min(wait+10*time.Since(began), maxChainRetryPause)
		}
		pause(ctx, wait)
	}
}

// followOnce takes the next few commits.
func (j *Job) followOnce(ctx context.Context, input int, l *link, h *hold) error {
	own := j.head.Load()
	if own.err != nil {
		return own.err
	} else if err := j.checkNotReplaying(); err != nil {
		return err
	}
	cursor := own.Input(input).Cursor
	h.version.Store(cursor)
	if l.err.Load() != nil { // a job that is only quiet is no failure
		if answer, err := l.upstream.ask(ctx, Question{For: AskSpec}); err == nil && answer.Version == cursor {
			l.err.Store(nil)
		}
	}
	answer, err := l.upstream.ask(ctx, Question{For: AskChanges, After: cursor, Late: l.late})
	if err != nil {
		return err
	}
	l.latest.Store(answer.Version)
	reader := newGroupReader(ctx, j)
	group, err := reader.readEach(len(answer.Commits), func(i int) *request {
		c := &answer.Commits[i]
		cmd := engine.Command{
			Kind: engine.Follow, Lines: reader.Input(input).ReadChanges(c.Changes), SkipInvalid: true,
			Inputs: engine.SetOf(input), Cursor: c.Version, To: instant.None,
		}
		if c.Watermark != instant.None { // so that nothing which can still change upstream is final here
			cmd.To = c.Watermark - answer.Lateness
		}
		r := newRequest(j.work, &Write{Command: cmd})
		r.follows = &cursorCheck{input, cursor}
		cursor = c.Version
		return r
	})
	if err != nil {
		return err
	}
	err = j.submitAll(group)
	if err != nil && fault.From(err).Code == fault.TooLarge {
		return fault.New(fault.TooLarge, "the next commit of job %s changes more than the limit of 5,000,000 rows or pairs here, "+
			"and is not skipped: make this job anew with fewer windows or matches for each row", l.upstream.name)
	}
	return err
}

// cursorCheck refuses a commit from upstream unless it is the next, as it is not after
// one before it has failed.
type cursorCheck struct {
	input int
	after uint64
}

func (c *cursorCheck) check(s *engine.State) error {
	if c != nil && s.Input(c.input).Cursor != c.after {
		return fault.New(fault.Unavailable, "an earlier commit from upstream was not stored")
	}
	return nil
}

// checkUpstreams refuses a new job's input from a job that is missing, or that reads it.
func (r *Registry) checkUpstreams(name string, s *spec.Spec) error {
	if len(upstreamsOf(s)) == 0 {
		return nil
	}
	graph, err := r.upstreams()
	for i := 0; i < len(s.Inputs) && err == nil; i++ {
		in := &s.Inputs[i]
		switch _, exists := graph[in.From]; {
		case in.From == "":
		case reads(graph, in.From, name):
			return fault.InField(fault.InvalidSpec, in.Path("from"), "makes a cycle: job %s would read its own rows", name)
		case !exists:
			return fault.InField(fault.InvalidSpec, in.Path("from"), "there is no job %s: create it first", fault.Quote(in.From))
		}
	}
	return err
}

// upstreams returns the jobs that each job has an input from.
func (r *Registry) upstreams() (map[string][]string, error) {
	if r.config.Cluster != nil {
		return r.config.Cluster.Upstreams()
	}
	graph := map[string][]string{}
	for _, j := range r.List() {
		graph[j.Name()] = upstreamsOf(j.Spec())
	}
	return graph, nil
}

// reads reports whether a job is another, or gets its events from it by any chain.
func reads(graph map[string][]string, reader, source string) bool {
	seen := map[string]bool{}
	for next := []string{reader}; len(next) > 0; next = next[1:] {
		if next[0] == source {
			return true
		} else if !seen[next[0]] {
			seen[next[0]], next = true, append(next, graph[next[0]]...)
		}
	}
	return false
}

// upstreamsOf takes nil for the spec of a job that never opened.
func upstreamsOf(s *spec.Spec) (names []string) {
	if s != nil {
		for _, in := range s.Inputs {
			if in.From != "" {
				names = append(names, in.From)
			}
		}
	}
	return names
}

// holdUpstreams keeps what a fork of a job will have to read, until the fork has holds
// of its own.
func (r *Registry) holdUpstreams(j *Job) (release func()) {
	var held []*hold
	for _, name := range upstreamsOf(j.Spec()) {
		if upstream := r.find(name); upstream != nil {
			held = append(held, upstream.holds.add())
		}
	}
	return func() {
		for _, h := range held {
			h.release()
		}
	}
}

// checkUnread refuses to delete a job that another has an input from.
func (r *Registry) checkUnread(name string) error {
	graph, err := r.upstreams()
	var readers []string
	for _, reader := range slices.Sorted(maps.Keys(graph)) {
		if slices.Contains(graph[reader], name) {
			readers = append(readers, reader)
		}
	}
	if len(readers) > 0 {
		return fault.New(fault.JobInUse, "job %s is an input of %s: delete the jobs that read it first", name, strings.Join(readers, ", "))
	}
	return err
}
