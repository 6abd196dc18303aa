package job

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/spec"
)

const (
	// minIdleStep bounds the commits of an idle job whose rows end close together.
	minIdleStep = 50 * time.Millisecond
	maxSleep    = time.Hour
)

// idleClock knows which inputs are idle, and where the watermark should then be. It
// lives in memory and restarts with each load, so time out of service is not idleness.
type idleClock struct {
	lastEvents atomic.Pointer[[]time.Time] // by input; read without the job's lock
	lastMove   time.Time                   // when a write last set base
	base       int64                       // the highest watermark that an input allows
	lastStep   time.Time
}

func highestAllowed(job *spec.Spec, s *engine.State) int64 {
	highest := s.Watermark
	for i := range job.Inputs {
		highest = max(highest, s.Allows(job, i))
	}
	return highest
}

func (c *idleClock) restart(job *spec.Spec, s *engine.State) {
	now := time.Now()
	c.lastEvents.Store(new(slices.Repeat([]time.Time{now}, len(job.Inputs))))
	c.lastMove, c.base = now, highestAllowed(job, s)
}

// note records a committed command and the state after it.
func (c *idleClock) note(job *spec.Spec, cmd *engine.Command, s *engine.State) {
	switch base := highestAllowed(job, s); {
	case cmd.Replayed:
		c.restart(job, s)
	case len(cmd.Lines) > 0:
		now, lastEvents := time.Now(), slices.Clone(*c.lastEvents.Load())
		for i := range cmd.Lines {
			if i == 0 || cmd.Kind == engine.Transaction { // a batch is of one input
				lastEvents[cmd.Lines[i].Input] = now
			}
		}
		c.lastEvents.Store(&lastEvents)
		c.lastMove, c.base = now, base
	case cmd.Kind == engine.Step:
		c.lastStep = time.Now()
	case base > c.base:
		c.lastMove, c.base = time.Now(), base
	}
}

// idleness is in milliseconds.
type idleness struct {
	inputs engine.InputSet
	allFor int64 // how long all have been idle, if they are
	nextIn int64 // how long until one more is
}

func (c *idleClock) read(job *spec.Spec) idleness {
	idle := idleness{allFor: instant.Never, nextIn: maxSleep.Milliseconds()}
	for i, last := range *c.lastEvents.Load() {
		auto := job.Inputs[i].Watermark
		if auto == nil || auto.Idle == spec.Off {
			continue
		} else if past := time.Since(last).Milliseconds() - auto.Idle; past >= 0 {
			idle.inputs, idle.allFor = idle.inputs|engine.SetOf(i), min(idle.allFor, past)
		} else {
			idle.nextIn = min(idle.nextIn, -past)
		}
	}
	return idle
}

// followClock moves the watermark past idle inputs if that changes a row's phase, and
// returns how long until it next may.
func (j *Job) followClock() time.Duration {
	if j.head.Load().err != nil || j.checkNotReplaying() != nil {
		return maxSleep
	}
	c, state := &j.writer.idle, j.engine.Status().State
	idle := c.read(j.Spec())
	wait := idle.nextIn
	if idle.inputs == 0 || c.base == instant.None {
		return time.Duration(wait) * time.Millisecond
	}
	to, due := c.base+min(idle.allFor, time.Since(c.lastMove).Milliseconds()), j.engine.NextPhaseChange()
	if slowest := state.Slowest(j.Spec(), idle.inputs); slowest >= 0 {
		to = state.Allows(j.Spec(), slowest)
	} else {
		wait = min(due, to+wait) - to
	}
	if to < due {
		return time.Duration(wait) * time.Millisecond
	}
	// A write that is waiting may be from an input that looks idle.
	if len(j.queue) == 0 && time.Since(c.lastStep) >= minIdleStep {
		_ = j.step(to) // logged
	}
	return minIdleStep
}
