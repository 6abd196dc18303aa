package job

import (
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

// idleClock knows where the watermark of an idle job should be. It lives in memory
// and restarts with each load, so time out of service is not idleness.
type idleClock struct {
	lastEvent time.Time
	lastMove  time.Time // when a write last set the watermark, to base
	base      int64
	lastStep  time.Time
}

func (c *idleClock) restart(watermark int64) {
	now := time.Now()
	c.lastEvent, c.lastMove, c.base = now, now, watermark
}

// note records a committed command and the watermark after it.
func (c *idleClock) note(cmd *engine.Command, replayed bool, watermark int64) {
	switch {
	case len(cmd.Lines) > 0 || replayed:
		c.restart(watermark)
	case cmd.Kind == engine.Step:
		c.lastStep = time.Now()
	case watermark > c.base:
		c.lastMove, c.base = time.Now(), watermark
	}
}

// reading returns the watermark by the clock. Until the input is idle, that is
// behind the real one by the time that is left.
func (c *idleClock) reading(idleMs int64) int64 {
	return c.base + min(time.Since(c.lastEvent).Milliseconds()-idleMs, time.Since(c.lastMove).Milliseconds())
}

// followClock moves the watermark of an idle job if that changes a row's phase, and
// returns how long until it next may.
func (j *Job) followClock() time.Duration {
	auto, c := j.Spec().Input.Watermark, &j.writer.idle
	if auto == nil || auto.Idle == spec.Off || c.base == instant.None || j.head.Load().err != nil || j.checkNotReplaying() != nil {
		return maxSleep
	}
	to, due := c.reading(auto.Idle), j.engine.NextPhaseChange()
	if to < due {
		return time.Duration(min(due, to+maxSleep.Milliseconds())-to) * time.Millisecond
	}
	// A write that is waiting means that the input is not idle.
	if len(j.queue) == 0 && time.Since(c.lastStep) >= minIdleStep {
		_ = j.step(to) // logged
	}
	return minIdleStep
}
