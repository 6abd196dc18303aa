package job

import (
	"context"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
)

// Chains and forks read other jobs by questions, which can also cross a network.

// Asking is what a question asks for.
type Asking uint8

// The kinds of question.
const (
	AskSpec     Asking = iota
	AskChanges         // the next few commits after a version, once there are any; see commitsAfter
	AskCommands        // the same, as they were sent, and not beyond another version
	AskCarried         // the state of the version Through, and its active events
	AskVersion         // only that, and never a stale one
	AskSame            // whether the job is what Spec and Origin would make; an error if not
)

// askTimeout is for a question that a request waits for.
const askTimeout = 10 * time.Second

// Question is put to a job.
type Question struct {
	Job, Incarnation string // the second may be "", for whichever has the name
	For              Asking
	After, Through   uint64
	Late             bool
	Spec             []byte
	Origin           store.Origin
}

// Answer has the fields that its question asked for, and always the first two.
type Answer struct {
	Version  uint64
	Lateness int64
	Spec     []byte
	Commits  []WholeCommit
	Commands []Command
}

// Command is a commit and its lines.
type Command struct {
	store.Commit
	Lines []store.Line
}

// source is a job that another reads.
type source struct {
	name    string
	local   *Job    // on a single server; nil if it is missing
	cluster Cluster // else
}

func (r *Registry) source(name string) source {
	if r.config.Cluster != nil {
		return source{name: name, cluster: r.config.Cluster}
	}
	return source{name: name, local: r.find(name)}
}

func (s source) ask(ctx context.Context, q Question) (*Answer, error) {
	if q.Job = s.name; s.cluster != nil {
		return s.cluster.Ask(ctx, q)
	} else if s.local == nil {
		return nil, unknownJob(s.name)
	}
	return s.local.answer(ctx, q)
}

// hold does nothing in a cluster, which asks for a job's Progress instead.
func (s source) hold() *hold {
	if s.local == nil {
		return new(holds).add()
	}
	return s.local.holds.add()
}

// Answer answers for a job that runs on this node, or gives ErrMoved.
func (r *Registry) Answer(ctx context.Context, q Question) (*Answer, error) {
	if j := r.find(q.Job); j != nil {
		return j.answer(ctx, q)
	}
	return nil, ErrMoved
}

func (j *Job) answer(ctx context.Context, q Question) (a *Answer, err error) {
	select {
	case <-j.loaded:
	case <-ctx.Done():
		return nil, fault.New(fault.Unavailable, "job %s is still being recovered", j.Name())
	}
	if err := j.failure(); err != nil {
		return nil, err
	} else if q.Incarnation != "" && q.Incarnation != j.incarnation {
		return nil, fault.New(fault.UnknownJob, "its source has been deleted, and another job has the name %s", j.Name())
	}
	a = &Answer{Lateness: j.Spec().Lateness}
	switch q.For {
	case AskSpec:
		a.Spec = j.Spec().Shown
	case AskChanges:
		a.Commits, err = j.commitsAfter(ctx, q.After, q.Late)
	case AskCommands:
		a.Commands, err = j.commandsAfter(q.After, q.Through)
	case AskCarried:
		a.Commands, err = j.carried(ctx, q.Through)
	case AskVersion:
		err = j.Confirm()
	case AskSame:
		var s *spec.Spec
		if s, err = j.config.ParseSpec(q.Spec); err == nil {
			err = j.checkSame(s, q.Origin)
		}
	}
	a.Version = j.head.Load().Version
	return a, err
}

func (j *Job) commandsAfter(version, through uint64) (commands []Command, err error) {
	lines := 0
	err = j.view(func(h *journal) error {
		return h.store.Commits(version+1, func(c *store.Commit) (bool, error) {
			if c.Kind == engine.Upgrade { // a fork reads every line under its own rules, and needs only the version
				c.Kind, c.Outcomes = engine.Step, nil
			}
			command := Command{Commit: *c}
			for seq := c.FirstSeq(); seq < c.State.NextSeq; seq++ {
				l, err := h.store.Line(seq)
				if err != nil {
					return false, err
				}
				command.Lines = append(command.Lines, l)
			}
			commands, lines = append(commands, command), lines+1+len(c.Outcomes)
			return lines < maxGroupLines/2 && len(commands) < maxQueuedWrites/2 && c.State.Version < through, nil
		})
	})
	if err == nil && len(commands) == 0 {
		err = store.ErrTrimmed
	}
	return commands, err
}

// carried returns the one command that brings a new job to a version of this one.
func (j *Job) carried(ctx context.Context, version uint64) ([]Command, error) {
	e, err := j.engineAt(ctx, version)
	if err != nil {
		return nil, err
	}
	state := e.Status().State
	command := Command{Commit: store.Commit{Kind: engine.Carry, To: state.Watermark, Now: min(state.Highest, time.Now().UnixMilli()), State: state}}
	for group := range inGroups(e.ActiveSeqs().From(0), linesPerView) {
		err := j.view(func(h *journal) error {
			for _, seq := range group {
				l, err := h.store.Line(seq)
				if err != nil {
					return err
				}
				command.Lines = append(command.Lines, l)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return []Command{command}, nil
}
