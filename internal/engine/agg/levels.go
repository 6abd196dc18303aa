package agg

import (
	"slices"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/instant"
)

// Levels has each of a plan's levels at one moment of a key.
type Levels []function.Level

// Encode returns the stored form of the levels.
func (levels Levels) Encode() (state []byte) {
	for _, l := range levels {
		state = l.Append(state)
	}
	return state
}

// Exist reports whether any event has set a level.
func (levels Levels) Exist() bool {
	return slices.ContainsFunc(levels, func(l function.Level) bool { return l.Exists })
}

// HasLevels reports whether a row depends on the events before it.
func (p *Plan) HasLevels() bool { return len(p.levels) > 0 }

// DecodeLevels reads what Encode returned into the memory of spare. The levels that it lacks do not exist.
func (p *Plan) DecodeLevels(spare Levels, state []byte) Levels {
	levels := spare[:0]
	in := codec.NewDecoder(state)
	for range p.levels {
		var l function.Level
		if in.More() {
			l = function.DecodeLevel(in)
		}
		levels = append(levels, l)
	}
	return levels
}

// Advance takes levels past the events of a Merged set.
func (p *Plan) Advance(levels Levels, merged Set) {
	for i, at := range p.levels {
		levels[i] = merged[at].(function.Leveled).Leave(levels[i])
	}
}

// SetsLevel reports whether an event counts in any level.
func (p *Plan) SetsLevel(operands []event.Operand) bool {
	return slices.ContainsFunc(p.levels, func(at int) bool { return p.Groups[Merged][at].takes(operands) })
}

// Supersedes reports whether the later events of a Merged set leave nothing of an event in any level.
func (p *Plan) Supersedes(later Set, operands []event.Operand) bool {
	return !slices.ContainsFunc(p.levels, func(at int) bool {
		leveled := later[at].(function.Leveled)
		return p.Groups[Merged][at].takes(operands) && (leveled.IsDelta() || !leveled.Leave(function.Level{}).Exists)
	})
}

// CarriesBefore returns the time before which a window must start for levels to give it a row without
// events, given the window's carry. That is instant.None if no level is other than 0.
func (p *Plan) CarriesBefore(levels Levels, carry int64) int64 {
	before := instant.Never
	if p.followsLastTime {
		last := len(levels) - 1
		lastTime, _ := levels[last].Value.Floor(0)
		before = lastTime + carry
		levels = levels[:last]
	}
	if !slices.ContainsFunc(levels, func(l function.Level) bool { return l.Value.Sign() != 0 }) {
		return instant.None
	}
	return before
}
