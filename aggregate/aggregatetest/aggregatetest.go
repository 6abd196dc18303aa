// Package aggregatetest checks that an aggregate function obeys the laws on which Errata's exact
// results rest. Call [Check] from a test of each function that you register.
//
// Both functions take sample events, each as a list with one value for each of the definition's
// Args. A value is marshaled with encoding/json and then read as a job would read it, so write an
// exact decimal as a json.Number. The options are those of a spec, or nil.
package aggregatetest

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/errata-stream/errata/aggregate"
)

// Check returns an error that describes the first law that a function breaks, or nil. It tries
// each law on the samples as given, and on seeded random runs and splits of them, so its answer is
// the same every time. Two states count as equal if they give the same result or the same error.
// A panic breaks every law.
//
// For every function:
//   - the same events give the same result, which is valid JSON within the limits;
//   - accumulators do not share state, and do not keep their Args;
//   - AppendResult keeps what dst held, and leaves the state as it is.
//
// For those that have the method or the declaration:
//   - merging parts equals adding the whole, in either association;
//   - merging with the empty state, on either side, changes nothing;
//   - Merge leaves its argument as it is, and shares no changing memory with it;
//   - Remove undoes Add, whenever it returns true;
//   - the order of the events does not matter, if it is Unordered or a Remover;
//   - Reset gives the empty state;
//   - a state that is marshaled and unmarshaled goes on as the original would.
//
// A check is only as good as its samples. Include repeated values, extremes, and enough different
// values to take a sketch through each of its forms.
func Check(definition aggregate.Definition, options json.RawMessage, samples [][]any) error {
	s, err := newSubject(definition, options, samples)
	if err != nil {
		return err
	}
	if len(s.events) == 0 {
		return errors.New("there are no samples that the aggregate takes, so nothing can be checked")
	}
	// Short runs come first, so that a failure is reported with few events.
	const randomRuns, longestRandomRun, wholeRuns = 160, 40, 3
	for seed := range randomRuns + wholeRuns {
		t := &trial{subject: s, random: rand.New(rand.NewPCG(uint64(seed), 0)), run: s.events}
		if seed < randomRuns {
			t.run = t.sample(seed * longestRandomRun / randomRuns)
		}
		if err := t.checkLaws(); err != nil {
			return err
		}
	}
	return nil
}

// Result returns the value of a row that has the samples as its events, in their order. Its
// error is the row's error, or says what is wrong with the definition, options or samples.
func Result(definition aggregate.Definition, options json.RawMessage, samples [][]any) (json.RawMessage, error) {
	s, err := newSubject(definition, options, samples)
	if err != nil {
		return nil, err
	}
	guarded := s.newGuarded()
	s.add(guarded, s.events...)
	return guarded.AppendResult(nil)
}

// checkLaws tries every law on the trial's run.
func (t *trial) checkLaws() error {
	for _, l := range laws {
		if err := t.check(l); err != nil {
			return fmt.Errorf("%s breaks the law that %s: %w; the events are %s", t.name, l.text, err, describe(t.run))
		}
	}
	return nil
}

// check tries one law, and returns a panic as an error.
func (t *trial) check(l law) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it panicked, as it also does if it keeps an Args for later: %v", cause)
		}
	}()
	return l.check(t)
}
