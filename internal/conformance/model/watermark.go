package model

import (
	"math"
	"slices"
	"time"

	"github.com/errata-stream/errata/internal/conformance/wire"
)

// progress is how far an input has come.
type progress struct {
	// highest goes by each event's own time, and lastItem by that of its latest item.
	watermark, highest, lastItem wire.Time
}

func reach(inputs map[string]progress, e *event) {
	p := inputs[e.input]
	inputs[e.input] = progress{p.watermark, max(p.highest, e.time), max(p.lastItem, slices.MaxFunc(e.parts(), byTime).time)}
}

func (j *Job) highest() wire.Time {
	highest := wire.None
	for _, p := range j.inputs {
		highest = max(highest, p.highest, p.lastItem)
	}
	return highest
}

// advance moves the inputs that a request names. Its time must not be behind them all.
func (j *Job) advance(w wire.Write) *wire.Problem {
	problem := &wire.Problem{Code: "watermark_regression"}
	for name, p := range j.inputs {
		if (w.Input == "" || w.Input == name) && w.To >= p.watermark {
			j.inputs[name] = progress{w.To, p.highest, p.lastItem}
			problem = nil
		}
	}
	return problem
}

// moveWatermarks follows a commit's last line. No input is ever idle, and only events move one by its delay.
func (j *Job) moveWatermarks(hasEvents bool) {
	lowest := wire.Time(math.MaxInt64)
	for name, p := range j.inputs {
		if auto := j.spec.Inputs[name].Watermark; hasEvents && auto != nil && p.highest != wire.None {
			p.watermark = max(p.watermark, min(p.highest, now())-auto.Delay.ms())
			j.inputs[name] = p
		}
		if join := j.spec.Join; join != nil && name == join.Right && p.watermark != wire.None {
			p.watermark -= join.After.ms()
		}
		lowest = min(lowest, p.watermark)
	}
	j.watermark = max(j.watermark, lowest) // A migration may have added an input that is behind.
}

func (j *Job) tooFarAhead(e *event) bool {
	guards, highest := j.spec.Inputs[e.input].Watermark, j.inputs[e.input].highest
	if guards == nil {
		return false
	}
	maxFuture := wire.Time((5 * time.Minute).Milliseconds())
	if guards.MaxFuture != nil {
		maxFuture = guards.MaxFuture.ms()
	}
	return e.time > now()+maxFuture || guards.MaxJump != nil && highest != wire.None && e.time > highest+guards.MaxJump.ms()
}
