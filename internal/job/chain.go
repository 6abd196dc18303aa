package job

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/spec"
)

// An input from another job gets one commit for each of that job's. The version that it
// has reached is part of its state, so the two are stored together or not at all.

const chainRetryPause = time.Second

// link feeds one input from its upstream job.
type link struct {
	upstream *Job // nil if it is missing
	late     bool // see commitsAfter
	err      atomic.Pointer[error]
}

// startChains starts to follow the upstream jobs, which find gives by name. A job that
// was not just created may have been reading them since their first commit.
func (j *Job) startChains(find func(name string) *Job, created bool) {
	if j.Spec() == nil {
		return
	}
	links := make([]*link, len(j.Spec().Inputs))
	for i, in := range j.Spec().Inputs {
		if in.From == "" {
			continue
		}
		l := &link{upstream: find(in.From)}
		if links[i] = l; l.upstream == nil {
			l.err.Store(new(unknownJob(in.From)))
			continue
		}
		h := l.upstream.holds.add()
		l.late = created && l.upstream.Floor() > 0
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
		err := j.followOnce(ctx, input, l, h)
		if err == nil || ctx.Err() != nil {
			l.err.Store(nil)
			continue
		} else if l.err.Swap(&err) == nil {
			j.log.Warn("reading an upstream job failed", "from", l.upstream.Name(), "error", err)
		}
		pause(ctx, chainRetryPause)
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
	if latest, _, err := l.upstream.Watch(); err == nil && latest == cursor {
		l.err.Store(nil)
	}
	commits, err := l.upstream.commitsAfter(ctx, cursor, l.late)
	if err != nil {
		return err
	}
	reader := j.NewReader().Input(input)
	var group []*request
	for _, c := range commits {
		cmd := engine.Command{
			Kind: engine.Follow, Lines: reader.ReadChanges(c.Changes), SkipInvalid: true,
			Inputs: engine.SetOf(input), Cursor: c.Version, To: instant.None,
		}
		if c.Watermark != instant.None { // so that nothing which can still change upstream is final here
			cmd.To = c.Watermark - l.upstream.Spec().Lateness
		}
		r := newRequest(&Write{Command: cmd})
		r.follows = &cursorCheck{input, cursor}
		group, cursor = append(group, r), c.Version
	}
	return j.submitAll(group)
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
	for _, in := range s.Inputs {
		switch {
		case in.From == "":
		case r.reads(in.From, name):
			return fault.InField(fault.InvalidSpec, in.Path("from"), "makes a cycle: job %s would read its own rows", name)
		case r.find(in.From) == nil:
			return fault.InField(fault.InvalidSpec, in.Path("from"), "there is no job %s: create it first", fault.Quote(in.From))
		}
	}
	return nil
}

// reads reports whether a job is another, or gets its events from it by any chain.
func (r *Registry) reads(reader, source string) bool {
	seen := map[string]bool{}
	for next := []string{reader}; len(next) > 0; next = next[1:] {
		if next[0] == source {
			return true
		} else if j := r.find(next[0]); j != nil && !seen[next[0]] {
			seen[next[0]], next = true, append(next, j.upstreams()...)
		}
	}
	return false
}

func (j *Job) upstreams() (names []string) {
	if s := j.Spec(); s != nil {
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
	for _, name := range j.upstreams() {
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

// Readers names the jobs that have an input from one.
func (r *Registry) Readers(name string) (names []string) {
	for _, j := range r.List() {
		if slices.Contains(j.upstreams(), name) {
			names = append(names, j.Name())
		}
	}
	return names
}
