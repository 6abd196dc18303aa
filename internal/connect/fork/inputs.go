package fork

import (
	"cmp"
	"slices"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/spec"
)

// inputMatch is a fork's number for each input of its source.
type inputMatch []int

// CheckInputs refuses the spec of a fork that could not replay its source's inputs.
func CheckInputs(source, fork *spec.Spec) error {
	_, err := matchInputs(source, fork)
	return cmp.Or(err, source.CheckKeepsSources(fork))
}

func matchInputs(source, fork *spec.Spec) (match inputMatch, err error) {
	for _, in := range source.Inputs {
		i := slices.Index(fork.InputNames(), in.Name)
		switch {
		case i < 0 && in.Name == "":
			return nil, fault.InField(fault.InvalidSpec, "inputs", "a fork replays its source's one input, so it must say input")
		case i < 0:
			return nil, fault.InField(fault.InvalidSpec, "inputs", "a fork replays every input of its source, and lacks %s", fault.Quote(in.Name))
		case fork.Inputs[i].From != in.From:
			return nil, fault.InField(fault.InvalidSpec, in.Path("from"), "must be as in the source, whose events the fork replays")
		}
		match = append(match, i)
	}
	return match, nil
}

// set returns a set of the source's inputs in the fork's numbers.
func (m inputMatch) set(source engine.InputSet) (own engine.InputSet) {
	for from, to := range m {
		if source.Has(from) {
			own |= engine.SetOf(to)
		}
	}
	return own
}

// states returns a source's inputs in the fork's order, up to the last of them.
func (m inputMatch) states(source *engine.State) []engine.InputState {
	states := slices.Repeat([]engine.InputState{engine.Initial.Input(0)}, slices.Max(m)+1)
	for from, to := range m {
		// The clock caps an automatic watermark, which must not pass the source's.
		states[to] = source.Input(from)
		states[to].Highest = min(states[to].Highest, time.Now().UnixMilli())
	}
	return states
}
