package job

import (
	"cmp"
	"context"
	"fmt"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/store"
)

// A fork is sent its source's commands again, each under its own version and with
// its own clock, so the IDs that were assigned come out the same. Its progress is
// just its version, and a restart goes on from there.

// Fork is where a job came from, and how its replay stands.
type Fork struct {
	store.Origin
	Done   bool
	Err    error       // why the replay has stopped
	Review *ForkReview // nil until the replay has ended and has been compared with the source
}

// forkState is fixed after the job's first load, but for err and review.
type forkState struct {
	origin store.Origin
	err    atomic.Pointer[error]
	review atomic.Pointer[ForkReview]
	ended  chan struct{}
}

// Replayed is closed once a fork's replay is done or has stopped, and has had its first review.
func (j *Job) Replayed() <-chan struct{} { return j.fork.ended }

func (j *Job) forkStatus(version uint64) *Fork {
	if j.fork.origin.Job == "" {
		return nil
	}
	f := &Fork{Origin: j.fork.origin, Done: version >= j.fork.origin.Through, Review: j.fork.review.Load()}
	if err := j.fork.err.Load(); err != nil {
		f.Err = *err
	}
	return f
}

func (j *Job) checkNotReplaying() error {
	if j.head.Load().Version >= j.fork.origin.Through {
		return nil
	}
	return fault.New(fault.Unavailable, "job %s takes writes once it has replayed %s: its status shows the progress",
		j.Name(), j.fork.origin.Job)
}

// resumeFork finishes the replay of a job that is a fork, and reviews it, in the background.
func (j *Job) resumeFork(from source) {
	if j.Spec() == nil || j.fork.origin.Job == "" {
		close(j.fork.ended)
		return
	}
	h := from.hold()
	end := sync.OnceFunc(func() {
		h.release()
		close(j.fork.ended)
	})
	j.tasks.Go(func() {
		defer end()
		if j.checkNotReplaying() != nil {
			if err := j.replayPatiently(from); err != nil && j.running.Err() == nil {
				j.log.Warn("the fork's replay stopped", "error", err)
				j.fork.err.Store(new(fmt.Errorf("the replay stopped: %w. A restart resumes it; or delete the job and fork again", err)))
			}
		}
		_ = j.locked(func(*engine.Engine) error { // a fork that an earlier server began has its old rules until now
			j.writer.upgrader.runIfDue(j)
			return nil
		})
		reviewer := forkReviewer{fork: j, source: from}
		reviewer.run(func(review *ForkReview) {
			j.fork.review.Store(review)
			end()
		})
	})
}

// replayPatiently waits out a full disk, a lack of memory, a failed commit and a failover.
func (j *Job) replayPatiently(from source) error {
	for {
		err := j.replayFrom(from)
		if err == nil || j.running.Err() != nil || j.spoiled.Load() != nil {
			return err
		} else if code := fault.From(err).Code; code != fault.Overloaded && code != fault.StorageFull && code != fault.Unavailable {
			return err
		}
		j.fork.err.Store(new(fmt.Errorf("the replay is waiting: %w", err)))
		pause(j.running, reloadPause)
		j.fork.err.Store(nil)
	}
}

func (j *Job) replayFrom(from source) error {
	origin := j.fork.origin
	ask := func(q Question) (*Answer, error) {
		q.Incarnation = origin.Incarnation
		return from.ask(j.running, q)
	}
	answer, err := ask(Question{For: AskSpec})
	if err != nil {
		return err
	}
	theirs, err := j.config.ParseSpec(answer.Spec)
	if err != nil {
		return err
	}
	inputs, err := matchInputs(theirs, j.Spec())
	if err = cmp.Or(err, j.locked(func(*engine.Engine) error { return nil })); err != nil { // so the head is the latest
		return err
	}
	for version := j.head.Load().Version; version < origin.Through && j.running.Err() == nil; version = j.head.Load().Version {
		q := Question{For: AskCommands, After: version, Through: origin.Through}
		if version < origin.Floor {
			q, err = Question{For: AskCarried, Through: origin.Floor}, j.startBefore(origin.Floor)
		}
		if err == nil {
			answer, err = ask(q)
		}
		if err != nil {
			return err
		}
		reader := newGroupReader(j.running, j)
		group, err := reader.readEach(len(answer.Commands), func(i int) *request {
			return replayOf(j.work, reader.Reader, inputs, &answer.Commands[i])
		})
		if err != nil {
			return err
		}
		if err := j.submitAll(group); err != nil {
			return err
		}
	}
	return j.running.Err()
}

// replayOf returns the request that makes a commit again.
func replayOf(ctx context.Context, reader *event.Reader, inputs inputMatch, c *Command) *request {
	w := &Write{
		Command:   engine.Command{Kind: c.Kind, To: c.To, Now: c.Now, SkipInvalid: true, Inputs: inputs.set(c.Inputs), Idle: inputs.set(c.Idle)},
		IfVersion: new(c.State.Version - 1), IdempotencyKey: c.IdempotencyKey, Fingerprint: c.Fingerprint,
	}
	switch c.Kind {
	case engine.Follow:
		w.Cursor = c.State.Input(bits.TrailingZeros32(uint32(c.Inputs))).Cursor
	case engine.Carry:
		w.Carried = inputs.states(&c.State)
	}
	return newReplay(ctx, w, reader, inputs, c.Lines)
}

// newReplay gives a write its lines.
func newReplay(ctx context.Context, w *Write, reader *event.Reader, inputs inputMatch, stored []store.Line) *request {
	w.Replayed = true
	for _, s := range stored {
		s.Input = uint8(inputs[s.Input])
		l := reader.Reread(s.Stored)
		if w.Kind == engine.Carry {
			l.ID = l.Name(s.Version)
		}
		w.Lines = append(w.Lines, l)
	}
	chunks := packAgain(w.Lines, func(i int) uint64 { return stored[i].Version })
	return &request{Write: w, ctx: ctx, done: make(chan struct{}), packed: func() []store.Chunk { return chunks }}
}

// packAgain packs lines that were first sent in earlier versions. They keep those
// versions, and so their assigned IDs.
func packAgain(lines []event.Line, versionOf func(line int) uint64) (chunks []store.Chunk) {
	start := 0
	for i := range lines {
		if i+1 == len(lines) || versionOf(i+1) != versionOf(i) {
			chunks = append(chunks, store.PackCarriedLines(lines[start:i+1], versionOf(i))...)
			start = i + 1
		}
	}
	return chunks
}

// startBefore prepares the fork of a job that retention has cut. The events that were
// active at the cut then make one commit, under the version of the cut.
func (j *Job) startBefore(floor uint64) error {
	start := engine.Initial
	start.Version, start.Floor = floor-1, floor-1
	return j.locked(func(own *engine.Engine) error {
		own.Reach(start)
		return j.update(func(tx *store.Update) error { tx.PutBase(&store.Checkpoint{State: start}); return nil })
	})
}
