package writer

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/spec"
)

// minIdleStep bounds the commits of an idle job whose rows end close together.
const minIdleStep = 50 * time.Millisecond

// idleClock knows which inputs are idle, and where the watermark should then be. It lives in
// memory and restarts with each load, so time out of service is not idleness.
type idleClock struct {
	// lastEvents has the time of each input's last event. Any goroutine may read it.
	lastEvents atomic.Pointer[[]time.Time]
	// caughtUp has, by their names, the inputs whose sources have nothing more to read, each with the
	// time.Time since which that is so. Only the writer uses the other fields.
	caughtUp sync.Map
	// base is the highest watermark that an input allows, and baseAt is when a write set it. Once
	// all inputs are idle, the watermark goes on from there at the pace of the clock.
	base   int64
	baseAt time.Time
	// steppedAt is when the job last moved its watermark of its own accord.
	steppedAt time.Time
}

// HighestAllowed returns the highest watermark that any input allows, or instant.None.
func HighestAllowed(job *spec.Spec, s *engine.State) int64 {
	highest := s.Watermark
	for i := range job.Inputs {
		highest = max(highest, s.Allows(job, i))
	}
	return highest
}

// restart counts every input as having had an event just now.
func (c *idleClock) restart(job *spec.Spec, s *engine.State) {
	c.lastEvents.Store(new(slices.Repeat([]time.Time{time.Now()}, len(job.Inputs))))
	c.setBase(HighestAllowed(job, s))
}

// setCaughtUp reports whether an input has just caught up.
func (c *idleClock) setCaughtUp(input string, isCaughtUp bool) bool {
	if !isCaughtUp {
		c.caughtUp.Delete(input)
		return false
	}
	_, was := c.caughtUp.LoadOrStore(input, time.Now())
	return !was
}

// quietFor returns how long an input has had nothing to give, in milliseconds.
func (c *idleClock) quietFor(in *spec.Input, lastEvent time.Time) int64 {
	quiet := time.Since(lastEvent)
	if in.Source == nil {
		return quiet.Milliseconds()
	}
	since, isCaughtUp := c.caughtUp.Load(in.Name)
	if !isCaughtUp {
		return 0
	}
	return min(quiet, time.Since(since.(time.Time))).Milliseconds()
}

func (c *idleClock) setBase(watermark int64) {
	c.base = watermark
	c.baseAt = time.Now()
}

// note records a committed command and the state after it.
func (c *idleClock) note(job *spec.Spec, cmd *engine.Command, s *engine.State) {
	base := HighestAllowed(job, s)
	switch {
	case cmd.Replayed:
		c.restart(job, s)
	case len(cmd.Lines) > 0:
		c.noteEvents(cmd)
		c.setBase(base)
	case cmd.Kind == engine.Step:
		c.steppedAt = time.Now()
	case base > c.base:
		c.setBase(base)
	}
}

func (c *idleClock) noteEvents(cmd *engine.Command) {
	lines := cmd.Lines
	if cmd.Kind != engine.Transaction { // All the lines of a batch are of one input.
		lines = lines[:1]
	}
	now := time.Now()
	lastEvents := slices.Clone(*c.lastEvents.Load())
	for i := range lines {
		lastEvents[lines[i].Input] = now
	}
	c.lastEvents.Store(&lastEvents)
}

// idleness is which inputs are idle at one moment. Its times are in milliseconds.
type idleness struct {
	inputs engine.InputSet
	// allFor is how long all of those inputs have been idle.
	allFor int64
	// nextIn is how long it will be until one more is idle.
	nextIn int64
}

func (c *idleClock) read(job *spec.Spec) idleness {
	idle := idleness{allFor: instant.Never, nextIn: maxSleep.Milliseconds()}
	lastEvents := *c.lastEvents.Load()
	for i, last := range lastEvents[:min(len(lastEvents), len(job.Inputs))] { // A migration may have come between the two.
		auto := job.Inputs[i].Watermark
		if auto == nil || auto.Idle == spec.Off {
			continue
		}
		idleFor := c.quietFor(&job.Inputs[i], last) - auto.Idle
		if idleFor < 0 {
			idle.nextIn = min(idle.nextIn, -idleFor)
			continue
		}
		idle.inputs |= engine.SetOf(i)
		idle.allFor = min(idle.allFor, idleFor)
	}
	return idle
}

// nextStep returns the watermark that idle inputs allow, and how long it is until moving there
// would change a row's phase. A wait of 0 means that the step is due now.
func (c *idleClock) nextStep(job *spec.Spec, e *engine.Engine) (to int64, wait time.Duration) {
	idle := c.read(job)
	waitMillis := idle.nextIn
	if idle.inputs == 0 || c.base == instant.None {
		return instant.None, time.Duration(waitMillis) * time.Millisecond
	}
	state := e.Status().State
	due := e.NextPhaseChange()
	if slowest := state.Slowest(job, idle.inputs); slowest >= 0 {
		to = state.Allows(job, slowest)
	} else {
		to = c.base + min(idle.allFor, time.Since(c.baseAt).Milliseconds())
		waitMillis = min(due, to+waitMillis) - to
	}
	if to < due {
		return to, time.Duration(waitMillis) * time.Millisecond
	}
	return to, max(minIdleStep-time.Since(c.steppedAt), 0)
}
