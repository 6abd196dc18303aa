package function

import (
	"bytes"
	"encoding"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/internal/fault"
)

// Guard stands between the engine and a user's accumulator. It has all the optional methods,
// whichever of them the user's has, and none of them panics.
//
// When the user's code panics, or cannot merge or remove, the guard drops its state and is
// broken. A broken guard ignores all changes until it is reset, and breaks any guard that it is
// merged into. How it broke depends on the job's history, so that must not show in a row. Before
// it takes a row's result, the engine therefore resets a broken guard and adds the row's events
// in order. If it breaks again, that failure depends only on those events, and is the row's error.
type Guard struct {
	function *registered
	create   func() aggregate.Accumulator
	// state is the user's accumulator. It is nil until it is needed, and while the guard is broken.
	state aggregate.Accumulator
	// failure is why the guard is broken, or nil.
	failure error
}

// Limits on a result. They are those on the value of an expression, which may have to read it.
const (
	maxResultBytes = 1 << 20
	maxResultDepth = 64
)

var errNeedsEvents = errors.New("the state has to be computed again from its events")

// Broken reports whether the guard has lost its state, and must be reset and given its events again.
func (g *Guard) Broken() bool { return g.failure != nil }

// dropIfBroken is deferred around a call of the user's code, to run after the panic is recovered.
func (g *Guard) dropIfBroken() {
	if g.Broken() {
		g.state = nil
	}
}

// start creates the state if there is none yet, and reports whether there is one now.
func (g *Guard) start() bool {
	if g.state == nil && !g.Broken() {
		g.createState()
	}
	return g.state != nil
}

func (g *Guard) createState() {
	defer g.function.recoverInto(&g.failure, "New")
	g.state = g.create()
	if g.state == nil {
		g.failure = fmt.Errorf("%s returned nil from New", g.function.name)
	}
}

// Reset returns to the state of no events, and mends a broken guard.
func (g *Guard) Reset() {
	g.failure = nil
	resetter, canReset := g.state.(aggregate.Resetter)
	g.state = nil
	if canReset {
		// After a panic there is no state, which is as good as one that was reset.
		defer g.function.recoverInto(new(error), "Reset")
		resetter.Reset()
		g.state = resetter
	}
}

// Add appends an event.
func (g *Guard) Add(args aggregate.Args) {
	if !g.start() {
		return
	}
	defer g.dropIfBroken()
	defer g.function.recoverInto(&g.failure, "Add")
	g.state.Add(args)
}

// Merge appends the run of another Guard.
func (g *Guard) Merge(later aggregate.Accumulator) {
	other := later.(*Guard)
	otherIsEmpty := other.state == nil && !other.Broken()
	if otherIsEmpty || !g.start() {
		return
	}
	defer g.dropIfBroken()
	defer g.function.recoverInto(&g.failure, "Merge")
	merger, canMerge := g.state.(aggregate.Merger)
	if !canMerge || other.Broken() {
		g.failure = errNeedsEvents
		return
	}
	merger.Merge(other.state)
}

// Remove takes an event out. It returns false if the guard is broken afterwards.
func (g *Guard) Remove(args aggregate.Args) (removed bool) {
	if g.Broken() {
		return false
	}
	defer g.dropIfBroken()
	defer g.function.recoverInto(&g.failure, "Remove")
	remover, canRemove := g.state.(aggregate.Remover)
	if !canRemove || !remover.Remove(args) {
		g.failure = errNeedsEvents
		return false
	}
	return true
}

var errNotMarshaled = errors.New("the state cannot be marshaled")

// MarshalBinary fails if the guard is broken, or if the user's accumulator does not marshal.
func (g *Guard) MarshalBinary() (data []byte, err error) {
	if !g.start() {
		return nil, errNotMarshaled
	}
	marshaler, marshals := g.state.(encoding.BinaryMarshaler)
	_, unmarshals := g.state.(encoding.BinaryUnmarshaler)
	if !marshals || !unmarshals {
		return nil, errNotMarshaled
	}
	defer g.function.recoverInto(&err, "MarshalBinary")
	return marshaler.MarshalBinary()
}

// UnmarshalBinary gives the guard a new accumulator with that state. If that fails, it breaks the
// guard and returns nil.
func (g *Guard) UnmarshalBinary(data []byte) error {
	g.state = nil
	if !g.start() {
		return nil
	}
	defer g.dropIfBroken()
	defer g.function.recoverInto(&g.failure, "UnmarshalBinary")
	unmarshaler, unmarshals := g.state.(encoding.BinaryUnmarshaler)
	if !unmarshals || unmarshaler.UnmarshalBinary(bytes.Clone(data)) != nil {
		g.failure = errNeedsEvents
	}
	return nil
}

// Abandon breaks a guard that has been given only some of its row's events, unless one of those has.
func (g *Guard) Abandon() {
	if !g.Broken() {
		g.failure = plainError(g.function.name + " failed to unmarshal or merge the states of events that are on disk")
		g.state = nil
	}
}

// Bytes estimates the memory of the state.
func (g *Guard) Bytes() (size int64) {
	if g.state == nil {
		return 0
	}
	size = max(int64(g.function.definition.StateBytes), smallStateBytes)
	if grower, grows := g.state.(aggregate.Grower); grows {
		// An estimate cannot change a row, so after a panic the declared size stands.
		defer g.function.recoverInto(new(error), "Bytes")
		size = max(grower.Bytes(), 0)
	}
	return size
}

// AppendResult appends the user's result, checked and on one line.
func (g *Guard) AppendResult(dst []byte) ([]byte, error) {
	result, err := g.result()
	if g.Broken() {
		return dst, g.failure
	}
	if err != nil {
		return dst, err
	}
	with, err := AppendChecked(dst, result)
	if err != nil {
		return dst, plainError(fmt.Sprintf("%s gave a result that %v", g.function.name, err))
	}
	return with, nil
}

// result returns what the user's AppendResult does. That is given no buffer of the engine's,
// so it can neither keep one nor write over the values of other aggregates.
func (g *Guard) result() ([]byte, error) {
	if !g.start() {
		return nil, g.failure
	}
	defer g.dropIfBroken()
	defer g.function.recoverInto(&g.failure, "AppendResult")
	result, err := g.state.AppendResult(nil)
	if err != nil {
		return nil, plainError(err.Error())
	}
	return result, nil
}

// AppendChecked appends a user's result without its spaces and line breaks. It refuses one that is
// not valid JSON or is over the limits, with an error that completes "the result ...".
func AppendChecked(dst, result []byte) ([]byte, error) {
	if len(result) > maxResultBytes {
		return dst, errors.New("is over the limit of 1 MiB")
	}
	with, err := jsontext.AppendFormat(dst, result, jsontext.PreserveRawStrings(true))
	if err != nil {
		return dst, fmt.Errorf("is not valid JSON: %s", fault.Quote(result))
	}
	if isTooDeep(result) {
		return dst, errors.New("is over the limit of 64 levels")
	}
	return with, nil
}

// isTooDeep reports whether valid JSON has more than maxResultDepth levels.
func isTooDeep(value []byte) bool {
	if len(value) <= 2*maxResultDepth {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value))
	for decoder.StackDepth() <= maxResultDepth {
		if _, err := decoder.ReadToken(); err != nil {
			return false
		}
	}
	return true
}
