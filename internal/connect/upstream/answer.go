package upstream

import (
	"context"
	"math"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/narrow"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/writer"
)

// An answer's commands are submitted together, so they must leave room in the reader's queue.
const (
	maxCommands     = writer.MaxQueuedWrites / 2
	maxCommandLines = writer.MaxGroupLines / 2
)

// Answerer answers the questions that are put to one job.
type Answerer struct {
	Job     *writer.Writer
	Readers *read.Readers
	// IsBusy reports whether the job has a long task running.
	IsBusy func() bool
	// ParseSpec reads the spec of a new job.
	ParseSpec func([]byte) (*spec.Spec, error)
}

// Answer answers a question, once the job has been recovered.
func (a Answerer) Answer(ctx context.Context, q Question) (answer *Answer, err error) {
	select {
	case <-a.Job.Recovered():
	case <-ctx.Done():
		return nil, fault.New(fault.Unavailable, "job %s is still being recovered", a.Job.Name())
	}
	if err := a.Job.Head().Err; err != nil {
		return nil, err
	}
	if q.Incarnation != "" && q.Incarnation != a.Job.Incarnation() {
		return nil, fault.New(fault.UnknownJob, "its source has been deleted, and another job has the name %s", a.Job.Name())
	}
	answer = &Answer{Lateness: a.Job.Spec().Lateness}
	switch q.For {
	case AskSpec:
		answer.Spec = a.Readers.At(versionOrLatest(q.Through)).Spec().Shown
	case AskChanges:
		var reader *read.Reader
		answer.Commits, reader, err = a.Readers.CommitsAfter(ctx, q.After, q.Late)
		if err == nil {
			err = answer.Commits[0].Load()
			a.describeCommits(answer, reader)
		}
	case AskHistory:
		reader := a.Readers.Latest()
		answer.Commits, err = reader.WholeCommits(q.After)
		a.describeCommits(answer, reader)
	case AskReader:
		answer.Spec = a.Job.Spec().Shown
		answer.Reader = a.asReaderOf(q.Source)
	case AskOutline:
		answer.Outline, err = narrow.OutlineOf(a.Job, q.KeyParts)
	case AskCommands:
		answer.Commands, err = a.commandsAfter(q.After, q.Through)
	case AskCarried:
		answer.Commands, err = a.carried(ctx, q.Through)
	case AskVersion:
		err = a.Job.Confirm()
	case AskSame:
		err = a.checkSame(q.Spec, q.Origin)
	}
	answer.Version = a.Job.Head().Version
	return answer, err
}

func versionOrLatest(version uint64) *uint64 {
	if version == 0 {
		return nil
	}
	return &version
}

// describeCommits completes an answer with commits that a reader has read.
func (a Answerer) describeCommits(answer *Answer, reader *read.Reader) {
	dropCauses(answer.Commits)
	answer.Lateness = reader.Spec().Lateness
	head := a.Job.Head()
	answer.Floor = head.Floor
	answer.RowsExpiredThrough = head.RowsExpiredThrough
	if erasures := reader.Lineage().Erasures; len(erasures) > 0 {
		answer.Erasure = erasures[len(erasures)-1]
	}
}

func (a Answerer) asReaderOf(source string) Reader {
	head, settings := a.Job.Snapshot()
	job := settings.Spec
	// The task that follows an erasure moves the cursor before it ends, so that is read first.
	r := Reader{Cursor: math.MaxUint64, Horizon: head.Horizon(job.Lateness), IsBusy: a.IsBusy()}
	for i, in := range job.Inputs {
		if in.From == source {
			r.Cursor = min(r.Cursor, head.Input(i).Cursor)
		}
	}
	return r
}

// dropCauses leaves out what a chain has no use for, and what may be far larger than the rest once
// it is sent to another node.
func dropCauses(commits []read.Commit) {
	for _, commit := range commits {
		for i := range commit.Changes {
			commit.Changes[i].Cause = nil
		}
	}
}

func (a Answerer) commandsAfter(version, through uint64) (commands []Command, err error) {
	lines := 0
	err = a.Job.View(func(j *journal.Reader) error {
		return j.Store.Commits(version+1, func(c *store.Commit) (bool, error) {
			command, err := commandOf(j.Store, c)
			if err != nil {
				return false, err
			}
			commands = append(commands, command)
			lines += 1 + len(command.Lines)
			return lines < maxCommandLines && len(commands) < maxCommands && c.State.Version < through, nil
		})
	})
	if err == nil && len(commands) == 0 {
		return nil, store.ErrTrimmed
	}
	return commands, err
}

func commandOf(r *store.Reader, c *store.Commit) (Command, error) {
	command := Command{Commit: *c}
	if c.Kind == engine.Upgrade { // A fork reads every line under its own rules, and needs only the version.
		command.Kind = engine.Step
		command.Outcomes = nil
	}
	outcomes := command.Outcomes
	command.Outcomes = nil
	for i, outcome := range outcomes {
		if outcome == engine.Erased {
			continue
		}
		line, err := r.SentLine(c.FirstSeq() + uint64(i))
		if err != nil {
			return command, err
		}
		command.Lines = append(command.Lines, line)
		command.Outcomes = append(command.Outcomes, outcome)
	}
	return command, nil
}

// carried returns the one command that brings a new job to a version of this one.
func (a Answerer) carried(ctx context.Context, version uint64) ([]Command, error) {
	checkpoint, err := a.Readers.Latest().CheckpointAt(ctx, version)
	if err != nil {
		return nil, err
	}
	state := checkpoint.State
	now := min(state.Highest, time.Now().UnixMilli())
	command := Command{Commit: store.Commit{Kind: engine.Carry, To: state.Watermark, Now: now, State: state}}
	err = journal.Each(a.Job.View, checkpoint.Active.From(0), func(j *journal.Reader, seq uint64) error {
		line, err := j.Store.SentLine(seq)
		command.Lines = append(command.Lines, line)
		return err
	})
	if err != nil {
		return nil, err
	}
	return []Command{command}, nil
}

// checkSame returns why the job is not the one that a request would have made. origin is that of
// a fork, or else the zero one.
func (a Answerer) checkSame(text []byte, origin store.Origin) error {
	wanted, err := a.ParseSpec(text)
	if err != nil {
		return err
	}
	return CheckSame(a.Job, wanted, origin)
}

// CheckSame returns why a job is not the one that a spec and an origin would make.
func CheckSame(job *writer.Writer, wanted *spec.Spec, origin store.Origin) error {
	if !job.Spec().Equal(wanted) {
		differences := job.Spec().Differences(wanted)
		err := fault.New(fault.JobExists,
			"job %s exists with another spec, which differs in %s: choose another name, or delete the job and its data first",
			job.Name(), fault.QuoteList(differences))
		err.Differences = differences
		return err
	}
	if origin.Job != "" && job.Origin().Incarnation != origin.Incarnation {
		return fault.New(fault.JobExists, "job %s exists, and is not a fork of %s: choose another name", job.Name(), origin.Job)
	}
	return nil
}
