package agg

import (
	"encoding"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/event"
)

// Marshal returns the stored form of a set, which is not nil even if the set is empty. It returns
// nil if some accumulator cannot be marshaled.
func (s Set) Marshal() []byte {
	data := make([]byte, 0, 8*len(s))
	for _, accumulator := range s {
		marshaler, marshals := accumulator.(encoding.BinaryMarshaler)
		if !marshals {
			return nil
		}
		state, err := marshaler.MarshalBinary()
		if err != nil {
			return nil
		}
		data = codec.AppendBytes(data, state)
	}
	return data
}

// Unmarshal gives a set that has no events the states that Marshal returned.
func (s Set) Unmarshal(data []byte) error {
	in := codec.NewDecoder(data)
	for _, accumulator := range s {
		unmarshaler, unmarshals := accumulator.(encoding.BinaryUnmarshaler)
		if !unmarshals || unmarshaler.UnmarshalBinary(in.Bytes()) != nil {
			in.Fail()
		}
	}
	return in.Err()
}

// Partials works with the marshaled states of a plan's Merged aggregates. It gathers one state at a
// time, from Reset to Marshal.
type Partials struct {
	group Group
	// gathered is that state, and unknown is set if a part of it was not given.
	gathered Set
	unknown  bool
	// given is memory for a state that is being merged.
	given Set
}

// NewPartials returns partials for one goroutine.
func (p *Plan) NewPartials() *Partials {
	group := p.Groups[Merged]
	return &Partials{group: group, gathered: group.NewSet(), given: group.NewSet()}
}

// Reset starts a state of no events.
func (p *Partials) Reset() {
	p.gathered.Reset()
	p.unknown = false
}

// Add appends an event to the state.
func (p *Partials) Add(operands *[]event.Operand) { p.group.Add(p.gathered, operands) }

// Merge appends the events of a marshaled state, which may be nil, to the state.
func (p *Partials) Merge(marshaled []byte) {
	merged := p.MergeInto(p.gathered, marshaled)
	p.unknown = p.unknown || !merged
}

// Marshal returns the state, or nil if it cannot be marshaled.
func (p *Partials) Marshal() []byte {
	if p.unknown {
		return nil
	}
	return p.gathered.Marshal()
}

// MergeInto appends the events of a marshaled state to a set, and reports whether it could.
func (p *Partials) MergeInto(set Set, marshaled []byte) bool {
	p.given.Reset()
	if marshaled == nil || p.given.Unmarshal(marshaled) != nil {
		return false
	}
	set.Merge(p.given)
	return true
}
