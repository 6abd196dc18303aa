package aggregatetest

import (
	"bytes"
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/internal/function"
)

// law is one rule. Its check returns nil if the function lacks the methods that it is about.
type law struct {
	// text completes "breaks the law that".
	text  string
	check func(*trial) error
}

// laws is in an order in which each law relies only on those before it.
var laws = []law{
	{"a result is valid JSON, appended to dst", (*trial).resultIsValid},
	{"the same events give the same result", (*trial).resultIsRepeatable},
	{"AppendResult leaves the state as it is", (*trial).resultLeavesState},
	{"Reset gives the empty state", (*trial).resetEmpties},
	{"the order of the events does not matter", (*trial).orderIsIgnored},
	{"merging with the empty state changes nothing", (*trial).emptyIsIdentity},
	{"merging parts equals adding the whole", (*trial).mergeEqualsAdd},
	{"Merge is associative", (*trial).mergeAssociates},
	{"Merge neither changes its argument nor shares memory with it", (*trial).mergeLeavesArgument},
	{"Remove undoes Add", (*trial).removeUndoesAdd},
	{"a marshaled state can be restored", (*trial).marshalRoundTrips},
}

// trial is one run of events, and the source of the choices that the laws make about it.
type trial struct {
	*subject
	random *rand.Rand
	run    []sample
}

// sample returns some of the subject's events at random, with repeats.
func (t *trial) sample(count int) []sample {
	events := make([]sample, count)
	for i := range events {
		events[i] = t.events[t.random.IntN(len(t.events))]
	}
	return events
}

// split cuts a run at random. Either part may be empty.
func (t *trial) split(run []sample) (earlier, later []sample) {
	cut := t.random.IntN(len(run) + 1)
	return run[:cut], run[cut:]
}

// outcome returns a state's result or its error, as text.
func outcome(state aggregate.Accumulator) string {
	result, err := state.AppendResult(nil)
	if err != nil {
		return "the error " + err.Error()
	}
	return string(result)
}

// expect returns an error unless a state gives what adding some events to a new one does.
func (t *trial) expect(what string, state aggregate.Accumulator, events []sample) error {
	got := outcome(state)
	want := outcome(t.added(events))
	if got != want {
		return fmt.Errorf("%s gives %.200s instead of %.200s", what, got, want)
	}
	return nil
}

// expectToGoOn is expect, both now and after a few more events are added. The second finds
// damage to a part of the state that the result does not show.
func (t *trial) expectToGoOn(what string, state aggregate.Accumulator, events []sample) error {
	if err := t.expect(what, state, events); err != nil {
		return err
	}
	more := t.sample(3)
	t.add(state, more...)
	return t.expect(what+", once "+describe(more)+" is added,", state, slices.Concat(events, more))
}

func (t *trial) resultIsValid() error {
	const prefix = "prefix"
	appended, err := t.added(t.run).AppendResult([]byte(prefix))
	if err != nil {
		return nil // An error is a lawful outcome.
	}
	result, kept := bytes.CutPrefix(appended, []byte(prefix))
	if !kept {
		return errors.New("AppendResult did not keep what dst held")
	}
	if _, err := function.AppendChecked(nil, result); err != nil {
		return fmt.Errorf("the result %w", err)
	}
	return nil
}

func (t *trial) resultIsRepeatable() error {
	state := t.added(t.run)
	before := outcome(state)
	again := outcome(t.added(t.run))
	if again != before {
		return fmt.Errorf("one accumulator gives %.200s and the next %.200s", before, again)
	}
	// These two are compared without a result in between, which is the next law's concern.
	state = t.added(t.run)
	t.added(t.sample(3))
	if after := outcome(state); after != before {
		return fmt.Errorf("it gives %.200s instead of %.200s once another accumulator has been used", after, before)
	}
	return nil
}

func (t *trial) resultLeavesState() error {
	earlier, later := t.split(t.run)
	state := t.added(earlier)
	outcome(state)
	t.add(state, later...)
	outcome(state)
	return t.expect("a state whose result was taken before", state, t.run)
}

func (t *trial) resetEmpties() error {
	state, resets := t.added(t.run).(aggregate.Resetter)
	if !resets {
		return nil
	}
	state.Reset()
	return t.expectToGoOn("a state that was reset", state, nil)
}

func (t *trial) orderIsIgnored() error {
	_, removes := t.create().(aggregate.Remover)
	if !t.unordered && !removes {
		return nil
	}
	shuffled := slices.Clone(t.run)
	t.random.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
	return t.expect("the order "+describe(shuffled), t.added(shuffled), t.run)
}

// merges reports whether the function's accumulators are Mergers.
func (t *trial) merges() bool {
	_, merges := t.create().(aggregate.Merger)
	return merges
}

// merge merges later into earlier, and returns earlier.
func merge(earlier, later aggregate.Accumulator) aggregate.Accumulator {
	earlier.(aggregate.Merger).Merge(later)
	return earlier
}

func (t *trial) emptyIsIdentity() error {
	if !t.merges() {
		return nil
	}
	return cmp.Or(
		t.expectToGoOn("merging the empty state into the events", merge(t.added(t.run), t.create()), t.run),
		t.expectToGoOn("merging the events into the empty state", merge(t.create(), t.added(t.run)), t.run),
	)
}

func (t *trial) mergeEqualsAdd() error {
	if !t.merges() {
		return nil
	}
	earlier, later := t.split(t.run)
	what := fmt.Sprintf("merging parts of %d and %d events", len(earlier), len(later))
	return t.expectToGoOn(what, merge(t.added(earlier), t.added(later)), t.run)
}

func (t *trial) mergeAssociates() error {
	if !t.merges() {
		return nil
	}
	a, rest := t.split(t.run)
	b, c := t.split(rest)
	sizes := fmt.Sprintf(" with parts of %d, %d and %d events", len(a), len(b), len(c))
	fromLeft := merge(merge(t.added(a), t.added(b)), t.added(c))
	fromRight := merge(t.added(a), merge(t.added(b), t.added(c)))
	return cmp.Or(t.expect("(a b) c"+sizes, fromLeft, t.run), t.expect("a (b c)"+sizes, fromRight, t.run))
}

func (t *trial) mergeLeavesArgument() error {
	if !t.merges() {
		return nil
	}
	earlier, later := t.split(t.run)
	argument := t.added(later)
	merged := merge(t.added(earlier), argument)
	if err := t.expect("the argument, after Merge,", argument, later); err != nil {
		return err
	}
	more := t.sample(3)
	t.add(merged, more...)
	if err := t.expectToGoOn("the argument, after the merged state was added to,", argument, later); err != nil {
		return err
	}
	if resetter, resets := argument.(aggregate.Resetter); resets {
		resetter.Reset()
		t.add(argument, t.sample(3)...)
	}
	return t.expect("the merged state, after the argument was changed,", merged, slices.Concat(t.run, more))
}

func (t *trial) removeUndoesAdd() error {
	// Each removal is compared with a state made anew, so a long run is not emptied.
	const maxRemovals = 40
	state, removes := t.added(t.run).(aggregate.Remover)
	if !removes {
		return nil
	}
	if t.merges() && t.random.IntN(2) == 0 {
		earlier, later := t.split(t.run)
		state = merge(t.added(earlier), t.added(later)).(aggregate.Remover)
	}
	left := slices.Clone(t.run)
	var gone []sample
	for len(left) > 0 && len(gone) < maxRemovals {
		i := t.random.IntN(len(left))
		var removed bool
		t.withArgs(left[i], func(args aggregate.Args) { removed = state.Remove(args) })
		if !removed {
			return nil // A job would discard the state.
		}
		gone = append(gone, left[i])
		left = slices.Delete(left, i, i+1)
		if err := t.expect("removing "+describe(gone), state, left); err != nil {
			return err
		}
	}
	return t.expectToGoOn("removing "+describe(gone), state, left)
}

func (t *trial) marshalRoundTrips() error {
	original, restored := t.added(t.run), t.create()
	marshaler, marshals := original.(encoding.BinaryMarshaler)
	unmarshaler, unmarshals := restored.(encoding.BinaryUnmarshaler)
	if marshals != unmarshals {
		return errors.New("it has only one of MarshalBinary and UnmarshalBinary")
	}
	if !marshals {
		return nil
	}
	data, err := marshaler.MarshalBinary()
	if err != nil {
		return fmt.Errorf("MarshalBinary failed: %w", err)
	}
	if err := unmarshaler.UnmarshalBinary(data); err != nil {
		return fmt.Errorf("UnmarshalBinary failed: %w", err)
	}
	clear(data) // Neither state may depend on the bytes.
	if t.merges() {
		if err := t.expect("the restored state, merged into the empty one,", merge(t.create(), restored), t.run); err != nil {
			return err
		}
	}
	return cmp.Or(t.expectToGoOn("the restored state", restored, t.run), t.expect("the original state", original, t.run))
}
