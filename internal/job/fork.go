package job

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"sync/atomic"
	"time"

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
	Done bool
	Err  error // why the replay has stopped
}

// forkState is fixed after the job's first load, but for err.
type forkState struct {
	origin store.Origin
	err    atomic.Pointer[error]
	ended  chan struct{}
}

// Replayed is closed once a fork's replay is done or has stopped.
func (j *Job) Replayed() <-chan struct{} { return j.fork.ended }

func (j *Job) forkStatus(version uint64) *Fork {
	if j.fork.origin.Job == "" {
		return nil
	}
	f := &Fork{Origin: j.fork.origin, Done: version >= j.fork.origin.Through}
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

// resumeFork finishes the replay of a job that is a fork, in the background. The
// source may be nil.
func (j *Job) resumeFork(source *Job) {
	if j.Spec() == nil || j.checkNotReplaying() == nil {
		close(j.fork.ended)
		return
	}
	err := errors.New("its source has been deleted, or did not open")
	var h *hold
	if source != nil && source.incarnation == j.fork.origin.Incarnation {
		h, err = source.holds.add(), nil
	}
	j.tasks.Go(func() {
		defer close(j.fork.ended)
		if err == nil {
			defer h.release()
			err = j.replayPatiently(source)
		}
		if err != nil {
			j.log.Warn("the fork's replay stopped", "error", err)
			j.fork.err.Store(new(fmt.Errorf("the replay stopped: %w. A restart resumes it; or delete the job and fork again", err)))
		}
	})
}

// replayPatiently waits out a full disk, a lack of memory and a failed commit.
func (j *Job) replayPatiently(source *Job) error {
	for {
		err := j.replayFrom(source)
		if err == nil || j.running.Err() != nil || j.spoiled.Load() != nil || source.running.Err() != nil || source.spoiled.Load() != nil {
			return err
		} else if code := fault.From(err).Code; code != fault.Overloaded && code != fault.StorageFull && code != fault.Unavailable {
			return err
		}
		j.fork.err.Store(new(fmt.Errorf("the replay is waiting: %w", err)))
		pause(j.running, reloadPause)
		j.fork.err.Store(nil)
	}
}

func (j *Job) replayFrom(source *Job) error {
	origin := j.fork.origin
	inputs, err := matchInputs(source.Spec(), j.Spec())
	if err = cmp.Or(err, j.locked(func(*engine.Engine) error { return nil })); err != nil { // so the head is the latest
		return err
	} else if j.head.Load().Version < origin.Floor {
		if err := j.carryOver(source, inputs); err != nil {
			return err
		}
	}
	reader := j.NewReader()
	for version := j.head.Load().Version; version < origin.Through; {
		if j.running.Err() != nil {
			return errStopping
		}
		var group []*request
		err := source.view(func(h *journal) error {
			lines := 0
			return h.store.Commits(version+1, func(c *store.Commit) (bool, error) {
				r, err := replayOf(h.store, reader, inputs, c)
				group, lines, version = append(group, r), lines+1+len(c.Outcomes), c.State.Version
				return lines < maxGroupLines/2 && len(group) < maxQueuedWrites/2 && version < origin.Through, err
			})
		})
		if err != nil {
			return err
		} else if len(group) == 0 {
			return store.ErrTrimmed
		} else if err := j.submitAll(group); err != nil {
			return err
		}
	}
	return nil
}

// replayOf returns the request that makes a commit again.
func replayOf(r *store.Reader, reader *event.Reader, inputs inputMatch, c *store.Commit) (*request, error) {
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
	var stored []store.Line
	for seq := c.FirstSeq(); seq < c.State.NextSeq; seq++ {
		l, err := r.Line(seq)
		if err != nil {
			return nil, err
		}
		stored = append(stored, l)
	}
	return newReplay(w, reader, inputs, stored), nil
}

// newReplay gives a write its lines. Those that were first sent in earlier versions
// keep those versions, and so their assigned IDs.
func newReplay(w *Write, reader *event.Reader, inputs inputMatch, stored []store.Line) *request {
	w.Replayed = true
	r := &request{Write: w, done: make(chan struct{})}
	var chunks []store.Chunk
	r.packed = func() []store.Chunk { return chunks }
	start := 0
	for i, s := range stored {
		s.Input = uint8(inputs[s.Input])
		l := reader.Reread(s.Stored)
		if w.Kind == engine.Carry {
			l.ID = l.Name(s.Version)
		}
		w.Lines = append(w.Lines, l)
		if i+1 == len(stored) || stored[i+1].Version != s.Version {
			chunks = append(chunks, store.PackCarriedLines(w.Lines[start:], s.Version)...)
			start = i + 1
		}
	}
	return r
}

// carryOver starts the fork of a job that retention has cut: the events that were
// active at the cut make one commit, under the version of the cut.
func (j *Job) carryOver(source *Job, inputs inputMatch) error {
	floor := j.fork.origin.Floor
	e, err := source.engineAt(floor)
	if err != nil {
		return err
	}
	var seqs store.SeqSet
	seqs.AddAll(e.ActiveSeqs())
	var stored []store.Line
	for group := range inGroups(seqs.From(0), linesPerView) {
		err := source.view(func(h *journal) error {
			for _, seq := range group {
				l, err := h.store.Line(seq)
				if err != nil {
					return err
				}
				stored = append(stored, l)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	start := engine.Initial
	start.Version, start.Floor = floor-1, floor-1
	err = j.locked(func(own *engine.Engine) error {
		own.Reach(start)
		return j.update(func(tx *store.Writer) error { return tx.PutBase(&store.Checkpoint{State: start}) })
	})
	if err != nil {
		return err
	}
	cut := e.Status().State
	w := &Write{IfVersion: &start.Version, Command: engine.Command{
		Kind: engine.Carry, To: cut.Watermark, Now: min(cut.Highest, time.Now().UnixMilli()), Carried: inputs.states(&cut), SkipInvalid: true,
	}}
	return j.submitAll([]*request{newReplay(w, j.NewReader(), inputs, stored)})
}
