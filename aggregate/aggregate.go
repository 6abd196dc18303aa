// Package aggregate is the contract between Errata and an aggregate function. The built-in
// functions implement it, and so do your own.
//
// A function is a [Definition], which you register in the options of package errata. A spec
// then names it together with its version:
//
//	"aggregates": {"users": {"fn": "hll@1", "field": "user"}}
//
// # Upkeep
//
// An [Accumulator] needs only to add an event and give a result. Errata keeps the result exact
// when events come late, or are corrected or retracted. What that costs follows from the optional
// interfaces that the accumulator implements. The first rule that fits applies:
//
//  1. Merged: a [Merger] that is not a [Grower]. Partial states are kept in a tree over a key's
//     events, and a change costs O(log n) merges. It does not need to remove.
//  2. Counted: a [Remover]. Each row has one state, and a change costs one Add or Remove. When
//     sessions merge, their states are merged if they can be, and otherwise added up again.
//  3. Folded: any other. No state is kept, and a change adds all the row's events again.
//
// # Laws
//
// A result must depend on nothing but the row's events and their order: not on a clock, on
// chance, on the order of a Go map, or on how the events were divided among Add and Merge. Errata
// computes rows again after a restart, and expects what it got before. Sums of float64 break
// this law once they are merged or removed, since their rounding depends on the order.
// Package aggregatetest checks the laws.
//
// # Failures
//
// If creating an accumulator, Add or AppendResult panics, the row's value is null and its errors
// say why, as they do for an error or for invalid JSON from AppendResult. The job goes on, and the
// error ends when the event that caused it is corrected or retracted.
//
// Whether Merge, Remove and Reset are called depends on a job's history, which must not show in
// its rows. So after one of them panics, the state is dropped and the row's events are added to a
// new one, which gives the value or the error. The first panic of each method is logged.
//
// # Marshaling
//
// An accumulator may implement both [encoding.BinaryMarshaler] and [encoding.BinaryUnmarshaler].
// If a Merged one does, its partial states are stored with the events that move to disk, and a row
// changes without those events being read. Otherwise all of a row's events come back into memory
// whenever it changes. UnmarshalBinary is called on a new accumulator, and must read what any program
// has marshaled under the same name and version. If it fails, or Merge then panics, that is the row's error.
package aggregate

import "encoding/json"

// Definition describes an aggregate function. Set either New or Configure.
type Definition struct {
	// Name is up to 64 lower-case letters, digits and underscores, and starts with a letter.
	Name string
	// Version counts from 1. A job uses one version for its whole life, so whenever the function
	// would give another result for the same events, register it under a new version.
	Version int

	// Args says how each of the function's fields is read. A spec names one in "field", and
	// several in "fields". An event is skipped if any of them is missing, null or "".
	Args []Kind

	// New returns the state of no events. It always returns the same type, and may be called
	// from several goroutines at once.
	New func() Accumulator
	// Configure takes the place of New in a function that has options. It is called whenever a
	// spec is read, with the spec's "options" or with nil, and returns what New would be.
	// Its error refuses the spec.
	Configure func(options json.RawMessage) (func() Accumulator, error)

	// Unordered declares that the order of the events does not matter, which a [Remover] implies.
	// A large row can then take a new event in one Add.
	Unordered bool
	// StateBytes is about how much memory a full state takes, if that is bounded but more than
	// 256 bytes, as in a sketch. Errata then keeps fewer states, and counts them against its
	// limit of memory. A state that has no bound is a [Grower] instead.
	StateBytes int
}

// Accumulator is a function's state over a run of events. One goroutine uses it at a time.
type Accumulator interface {
	// Add appends an event to the run. Events come in the order of their times, unless the
	// function is unordered.
	Add(args Args)
	// AppendResult appends the run's value to dst as JSON, of at most 1 MiB and 64 levels, and
	// leaves the state as it is. The run may be empty. An error becomes the row's error.
	AppendResult(dst []byte) ([]byte, error)
}

// Merger is an Accumulator that can join two runs.
type Merger interface {
	Accumulator
	// Merge appends the run of later, which has the same type and options. It must not change
	// later, nor keep memory that later may change.
	Merge(later Accumulator)
}

// Remover is an Accumulator that can take any event out of its run, and so has no use for order.
type Remover interface {
	Accumulator
	// Remove undoes the Add of an event. It returns false if it cannot, as when a maximum loses
	// its highest value. The state is then discarded and computed again.
	Remove(args Args) bool
}

// Grower is an Accumulator whose memory grows with its run, as an exact set's does.
type Grower interface {
	Accumulator
	// Bytes estimates the state's memory. It is called after each change, so it should be quick.
	Bytes() int64
}

// Resetter is an Accumulator that can be used again, which saves creating another.
type Resetter interface {
	Accumulator
	// Reset returns to the state of no events.
	Reset()
}
