package engine

import (
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/spec"
)

// Allows returns how far an input lets the job's watermark go, or instant.None.
func (s *State) Allows(job *spec.Spec, input int) int64 {
	watermark := s.Input(input).Watermark
	if job.Join != nil && job.Join.Right == input && watermark != instant.None {
		return watermark - job.Join.After // a left event waits that long for its matches
	}
	return watermark
}

// Slowest returns the input that holds the watermark back, or -1 if all are idle.
func (s *State) Slowest(job *spec.Spec, idle InputSet) int {
	slowest := -1
	for i := range job.Inputs {
		if !idle.Has(i) && (slowest < 0 || s.Allows(job, i) < s.Allows(job, slowest)) {
			slowest = i
		}
	}
	return slowest
}

// raise returns a watermark that has moved up to a time, as far as times can be written.
func raise(watermark, to int64) int64 {
	if to < instant.Min {
		return watermark
	}
	return max(watermark, min(to, instant.Max))
}

// moveWatermarks works out the next state's watermarks, once its lines are staged.
func (e *Engine) moveWatermarks(cmd *Command, next *State) error {
	idle := cmd.Idle
	for i := range cmd.Lines {
		idle &^= SetOf(int(cmd.Lines[i].Input))
	}
	switch cmd.Kind {
	case Step:
		next.Watermark = raise(next.Watermark, cmd.To)
		return nil
	case Carry: // or the commands that follow would find the source's final windows open
		next.Watermark = max(next.Watermark, cmd.To)
		for i, carried := range cmd.Carried {
			carried.Highest = max(carried.Highest, next.Inputs[i].Highest)
			next.Inputs[i], next.Highest = carried, max(next.Highest, carried.Highest)
		}
	case Advance, Forget, Follow:
		moved, err := e.advance(cmd, next)
		idle &^= moved
		if err != nil {
			return err
		}
	}
	for i := range next.Inputs {
		if in, auto := &next.Inputs[i], e.spec.Inputs[i].Watermark; auto != nil && in.Highest != instant.None && cmd.Kind != Advance && cmd.Kind != Forget {
			in.Watermark = raise(in.Watermark, min(in.Highest, cmd.Now)-auto.Delay)
		}
	}
	if slowest := next.Slowest(e.spec, idle); slowest >= 0 {
		next.Watermark = raise(next.Watermark, next.Allows(e.spec, slowest))
	}
	return nil
}

// advance moves the inputs that a command names, and returns them. It refuses a time
// that is behind them all.
func (e *Engine) advance(cmd *Command, next *State) (moved InputSet, err error) {
	lowest := instant.Never
	for i := range next.Inputs {
		if in := &next.Inputs[i]; cmd.Inputs.Has(i) || cmd.Inputs == 0 && e.spec.Inputs[i].From == "" {
			moved, lowest = moved|SetOf(i), min(lowest, max(in.Watermark, next.Watermark))
			in.Watermark, in.Cursor = raise(in.Watermark, cmd.To), cmd.Cursor
		}
	}
	switch {
	case cmd.Kind == Follow || cmd.Replayed:
	case moved == 0 && cmd.Kind == Advance:
		err = fault.New(fault.InvalidRequest, "the job takes its watermark from job %s: advance that one", e.spec.Inputs[0].From)
	case moved != 0 && cmd.To < lowest:
		whose := "the watermark"
		if lowest > next.Watermark {
			whose = "the input's own watermark"
		}
		err = fault.InField(fault.WatermarkRegression, "to", "%s is before %s, %s, which only moves forward",
			instant.Format(cmd.To), whose, instant.Format(lowest))
	}
	return moved, err
}
