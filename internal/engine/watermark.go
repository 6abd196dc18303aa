package engine

import (
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/spec"
)

// moveWatermarks works out the next state's watermarks, once a command's lines are noted in it.
// Each input has its own, and the job's follows the slowest input that is not idle.
func moveWatermarks(job *spec.Spec, cmd *Command, next *State) error {
	idle := cmd.Idle
	for i := 0; i < len(cmd.Lines) && idle != 0; i++ {
		idle &^= SetOf(int(cmd.Lines[i].Input))
	}
	switch cmd.Kind {
	case Step:
		next.Watermark = raise(next.Watermark, cmd.To)
		return nil
	case Carry:
		carry(cmd, next)
	case Follow:
		idle &^= cmd.Inputs
		follow(job, cmd, next)
	case Advance, Forget:
		moved, err := advance(job, cmd, next)
		if err != nil {
			return err
		}
		idle &^= moved
	}
	if cmd.Kind != Advance && cmd.Kind != Forget {
		followEvents(job, cmd.Now, next)
	}
	if slowest := next.Slowest(job, idle); slowest >= 0 {
		next.Watermark = raise(next.Watermark, next.Allows(job, slowest))
	}
	return nil
}

// raise returns a watermark that has moved up to a time, as far as times can be written.
func raise(watermark, to int64) int64 {
	if to < instant.Min {
		return watermark
	}
	return max(watermark, min(to, instant.Max))
}

// carry gives a fork the watermarks of its source. Otherwise the commands that follow would find
// the source's final windows open.
func carry(cmd *Command, next *State) {
	next.Watermark = max(next.Watermark, cmd.To)
	for i, carried := range cmd.Carried {
		carried.Highest = max(carried.Highest, next.Inputs[i].Highest)
		next.Inputs[i] = carried
		next.Highest = max(next.Highest, carried.Highest)
	}
}

// followEvents moves the automatic watermark of each input that has no source after its highest time.
func followEvents(job *spec.Spec, now int64, next *State) {
	for i := range next.Inputs {
		if in := &job.Inputs[i]; in.Source == nil {
			next.Inputs[i].Watermark = raise(next.Inputs[i].Watermark, in.WatermarkAt(next.Inputs[i].Highest, now))
		}
	}
}

// follow gives an input the cursor and the watermark that a command brings from upstream.
func follow(job *spec.Spec, cmd *Command, next *State) {
	number := cmd.Inputs.First()
	to := cmd.To
	if cmd.Source != nil {
		to = job.Inputs[number].WatermarkAt(cmd.To, cmd.Now)
	}
	input := &next.Inputs[number]
	input.Watermark = raise(input.Watermark, to)
	input.Cursor = cmd.Cursor
	input.Source = cmd.Source
}

// advance moves the inputs that a command names, and returns them. It refuses a time that is
// behind them all.
func advance(job *spec.Spec, cmd *Command, next *State) (moved InputSet, _ error) {
	lowest := instant.Never
	for i := range next.Inputs {
		isNamed := cmd.Inputs.Has(i) || cmd.Inputs == 0 && job.Inputs[i].From == ""
		if !isNamed {
			continue
		}
		input := &next.Inputs[i]
		if job.Inputs[i].ReadsTable() && !cmd.Replayed && (input.Source == nil || input.Source.IsCopying) {
			return 0, fault.New(fault.Unavailable, "the watermark stays until the %s has been copied, so that no row is late: "+
				"the job's status shows the progress", job.Inputs[i].Source)
		}
		moved |= SetOf(i)
		lowest = min(lowest, max(input.Watermark, next.Watermark))
		input.Watermark = raise(input.Watermark, cmd.To)
	}
	switch {
	case cmd.Replayed:
		return moved, nil
	case moved == 0 && cmd.Kind == Advance:
		return 0, fault.New(fault.InvalidRequest, "the job takes its watermark from job %s: advance that one", job.Inputs[0].From)
	case moved != 0 && cmd.To < lowest:
		whose := "the watermark"
		if lowest > next.Watermark {
			whose = "the input's own watermark"
		}
		return 0, fault.InField(fault.WatermarkRegression, "to", "%s is before %s, %s, which only moves forward",
			instant.Format(cmd.To), whose, instant.Format(lowest))
	}
	return moved, nil
}
