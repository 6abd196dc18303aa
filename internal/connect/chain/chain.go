// Package chain makes one job's rows the events of another. The reading job gets one commit
// for each commit of its upstream job, and its cursor is the upstream version. After a migration or an
// erasure upstream it gets one commit that takes it to a snapshot.
package chain

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/connect/upstream"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/rewrite"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/writer"
)

// Source is the connect.Source of an input that reads another job.
type Source struct {
	from  upstream.Job
	job   *writer.Writer
	erase Eraser
	pin   *writer.Pin
	// joinedLate is whether the reading job was made after retention had cut the upstream one.
	joinedLate bool
	// answered is the upstream job's version, as of its last changes.
	answered atomic.Uint64
}

// Eraser carries out an erasure in the reading job, and returns once that is done.
type Eraser func(context.Context, rewrite.Order) error

// New returns the source of an input of a job, and pins the upstream job's history. isNew is whether the
// reading job has just been created. Any other may have been reading since the first commit.
func New(from upstream.Job, job *writer.Writer, erase Eraser, isNew bool) *Source {
	s := &Source{from: from, job: job, erase: erase, pin: from.Pin()}
	s.joinedLate = isNew && from.Local != nil && from.Local.Head().Floor > 0
	return s
}

func (s *Source) String() string { return "job " + s.from.Name }

// Read implements connect.Source. It returns after the upstream job's next few commits.
func (s *Source) Read(ctx context.Context, in *connect.Intake) error {
	at := writer.Cursor{Input: in.Input, Position: in.Start.Cursor}
	// An upstream job that has nothing new keeps the question waiting, so nothing else would end a failure.
	if in.IsFailing() && s.Measure(ctx) == nil && s.latest() == at.Position {
		in.NoteHealthy()
	}
	writes, err := s.writesAfter(ctx, at, connect.NewGroupReader(ctx, s.job, in.Settings))
	for _, w := range writes {
		// An upstream job whose watermark has gone back may change what it had let become final here.
		w.Restate = w.Restate || w.To < in.Start.Watermark
		in.Commit(w)
	}
	err = cmp.Or(err, in.Flush())
	if err != nil && len(writes) > 0 && fault.From(err).Code == fault.TooLarge {
		return fault.New(fault.TooLarge, "the next commit of %s changes more than the limit of 5,000,000 rows or pairs here, "+
			"and is not skipped: make this job anew with fewer windows or matches for each row", s)
	}
	return err
}

// writesAfter waits for the commits after a cursor, and returns at least one of them as a write, unless it
// has moved the cursor in another way.
func (s *Source) writesAfter(ctx context.Context, at writer.Cursor, events *connect.GroupReader) ([]*writer.Write, error) {
	s.pin.MoveTo(at.Position)
	answer, err := s.from.Ask(ctx, upstream.Question{For: upstream.AskChanges, After: at.Position, Late: s.joinedLate})
	if err != nil {
		return nil, err
	}
	s.answered.Store(answer.Version)
	writes, err := events.ReadEach(len(answer.Commits), func(i int) *writer.Write {
		commit := &answer.Commits[i]
		for i := range commit.Changes {
			const boundsBytes = 64
			events.Announce(len(commit.Changes[i].Key) + len(commit.Changes[i].After.Values) + boundsBytes)
		}
		command := engine.Command{
			Kind: engine.Follow, Lines: events.Input(at.Input).ReadChanges(commit.Changes), SkipInvalid: true,
			Inputs: engine.SetOf(at.Input), Cursor: commit.Version,
			// A migration to a longer lateness opens rows there again that are final here.
			Restate: commit.Stamp.Restated || answer.Lateness == spec.Forever || s.job.Spec().Restate,
		}
		// The upstream job's lateness is taken off, so that nothing which can still change there is final here.
		// If that lateness is Forever, this job either has no final rows or restates them.
		command.To = commit.Watermark
		if commit.Watermark != instant.None && answer.Lateness != spec.Forever {
			command.To -= answer.Lateness
		}
		return &writer.Write{Command: command, Reason: commit.Stamp.Reason}
	})
	if err != nil || !answer.Commits[0].Snapshot || at.Position == 0 {
		return writes, err
	}
	return s.followSnapshot(ctx, at, answer, writes[0])
}

// followSnapshot takes an input that has events to a snapshot, which is given as the write of all its rows.
func (s *Source) followSnapshot(ctx context.Context, at writer.Cursor, answer *upstream.Answer, write *writer.Write) ([]*writer.Write, error) {
	original, err := s.job.OpenOriginal(ctx)
	if err != nil {
		return nil, err
	}
	defer original.Close()
	if !write.Under.ReadsAs(original.Specs) {
		return nil, writer.ErrChanged
	}
	c := newComparison(original, at.Input, write.Lines, answer)
	if answer.Erasure.Version > at.Position {
		c.upstream = &upstreamHistory{job: s.from, floor: answer.Floor, reader: original.NewReader().Input(at.Input)}
	}
	if err := c.readJournal(ctx); err != nil {
		return nil, err
	}
	write.Lines = c.difference()
	write.Restate = true
	if !c.hasErased {
		return []*writer.Write{write}, nil
	}
	match := func(line store.Line, _ *event.Line, _ bool) (bool, error) { return c.erased.Has(line.Seq), nil }
	return nil, s.erase(ctx, rewrite.Order{Match: match, Stamp: answer.Erasure.Stamp, Follow: write})
}

// latest returns the upstream job's version as far as it is known. It is exact on a single server.
func (s *Source) latest() uint64 {
	if s.from.Local != nil {
		return s.from.Local.Head().Version
	}
	return s.answered.Load()
}

// Measure implements connect.Source.
func (s *Source) Measure(ctx context.Context) error {
	answer, err := s.from.Ask(ctx, upstream.Question{For: upstream.AskVersion})
	if err == nil {
		s.answered.Store(answer.Version)
	}
	return err
}

// Backlog implements connect.Source. It counts commits.
func (s *Source) Backlog(at engine.InputState) []uint64 {
	return []uint64{connect.Distance(at.Cursor, s.latest())}
}

// Drop implements connect.Source. A chain makes nothing upstream.
func (s *Source) Drop(context.Context) error { return nil }

// Release implements connect.Source.
func (s *Source) Release() { s.pin.Release() }
