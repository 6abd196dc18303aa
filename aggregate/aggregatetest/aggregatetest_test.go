package aggregatetest_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/aggregate/aggregatetest"
)

// tally counts the events of each text. It has every optional method, and obeys every law.
// Each of the other types here replaces a method with one that has a likely mistake.
type tally struct{ counts map[string]int }

type hasTally interface{ inner() *tally }

func (t *tally) inner() *tally                     { return t }
func (t *tally) Reset()                            { clear(t.counts) }
func (t *tally) Add(args aggregate.Args)           { t.adjust(args.Text(0), 1) }
func (t *tally) MarshalBinary() ([]byte, error)    { return json.Marshal(t.counts) }
func (t *tally) UnmarshalBinary(data []byte) error { return json.Unmarshal(data, &t.counts) }

func (t *tally) adjust(text string, by int) {
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[text] += by
	if t.counts[text] == 0 {
		delete(t.counts, text)
	}
}

func (t *tally) Remove(args aggregate.Args) bool {
	t.adjust(args.Text(0), -1)
	return true
}

func (t *tally) Merge(later aggregate.Accumulator) {
	for text, count := range later.(hasTally).inner().counts {
		t.adjust(text, count)
	}
}

func (t *tally) AppendResult(dst []byte) ([]byte, error) {
	return strconv.AppendQuote(dst, fmt.Sprint(t.counts)), nil
}

type givesNaN struct{ tally }

func (*givesNaN) AppendResult(dst []byte) ([]byte, error) {
	return strconv.AppendFloat(dst, math.NaN(), 'g', -1, 64), nil
}

type ignoresDst struct{ tally }

func (t *ignoresDst) AppendResult([]byte) ([]byte, error) { return t.tally.AppendResult(nil) }

type inMapOrder struct{ tally }

func (t *inMapOrder) AppendResult(dst []byte) ([]byte, error) {
	return strconv.AppendQuote(dst, fmt.Sprint(slices.Collect(maps.Keys(t.counts)))), nil
}

type drainsOnResult struct{ tally }

func (t *drainsOnResult) AppendResult(dst []byte) ([]byte, error) {
	defer t.Reset()
	return t.tally.AppendResult(dst)
}

type neverResets struct{ tally }

func (*neverResets) Reset() {}

type overwritesOnMerge struct{ tally }

func (t *overwritesOnMerge) Merge(later aggregate.Accumulator) {
	for text, count := range later.(hasTally).inner().counts {
		t.adjust(text, count-t.counts[text])
	}
}

type replacesOnMerge struct{ tally }

func (t *replacesOnMerge) Merge(later aggregate.Accumulator) {
	t.counts = maps.Clone(later.(hasTally).inner().counts)
}

type drainsOnMerge struct{ tally }

func (t *drainsOnMerge) Merge(later aggregate.Accumulator) {
	t.tally.Merge(later)
	later.(hasTally).inner().Reset()
}

type borrowsOnMerge struct{ tally }

func (t *borrowsOnMerge) Merge(later aggregate.Accumulator) {
	if t.counts == nil {
		t.counts = later.(hasTally).inner().counts
		return
	}
	t.tally.Merge(later)
}

// forgetsWhenMerged cannot be merged into another once it has taken in a second part.
type forgetsWhenMerged struct {
	tally
	merged bool
}

func (t *forgetsWhenMerged) Merge(later aggregate.Accumulator) {
	if !later.(*forgetsWhenMerged).merged {
		t.tally.Merge(later)
	}
	t.merged = true
}

type removesAll struct{ tally }

func (t *removesAll) Remove(args aggregate.Args) bool {
	delete(t.counts, args.Text(0))
	return true
}

type declinesToRemove struct{ tally }

func (t *declinesToRemove) Remove(aggregate.Args) bool {
	t.Reset()
	return false
}

type restoresNothing struct{ tally }

func (*restoresNothing) UnmarshalBinary([]byte) error { return nil }

type panicsOnAdd struct{ tally }

func (*panicsOnAdd) Add(aggregate.Args) { panic("no") }

type alwaysFails struct{ tally }

func (*alwaysFails) AppendResult([]byte) ([]byte, error) { return nil, errors.New("no value") }

// latest is the last text. It depends on order, and has no optional methods.
type latest struct{ text string }

func (l *latest) Add(args aggregate.Args) { l.text = args.Text(0) }
func (l *latest) AppendResult(dst []byte) ([]byte, error) {
	return strconv.AppendQuote(dst, l.text), nil
}

type onlyMarshals struct{ latest }

func (l *onlyMarshals) MarshalBinary() ([]byte, error) { return []byte(l.text), nil }

type keepsArgs struct{ kept []aggregate.Args }

func (k *keepsArgs) Add(args aggregate.Args) { k.kept = append(k.kept, args) }
func (k *keepsArgs) AppendResult(dst []byte) ([]byte, error) {
	if len(k.kept) == 0 {
		return append(dst, "null"...), nil
	}
	return append(dst, k.kept[0].JSON(0)...), nil
}

// floatSum looks lawful, but its rounding depends on how the events are divided.
type floatSum struct{ total float64 }

func (s *floatSum) Add(args aggregate.Args)           { s.total += args.Float64(0) }
func (s *floatSum) Merge(later aggregate.Accumulator) { s.total += later.(*floatSum).total }
func (s *floatSum) AppendResult(dst []byte) ([]byte, error) {
	return strconv.AppendFloat(dst, s.total, 'g', -1, 64), nil
}

func define[T any, P interface {
	*T
	aggregate.Accumulator
}]() aggregate.Definition {
	create := func() aggregate.Accumulator { return P(new(T)) }
	return aggregate.Definition{Name: "subject", Version: 1, Args: []aggregate.Kind{aggregate.Number}, New: create}
}

var samples = [][]any{{0.1}, {0.2}, {0.3}, {7}, {1e16}, {nil}}

func TestLawfulFunctionsPass(t *testing.T) {
	for _, definition := range []aggregate.Definition{define[tally](), define[latest](), define[declinesToRemove](), define[alwaysFails]()} {
		if err := aggregatetest.Check(definition, nil, samples); err != nil {
			t.Errorf("%T: %v", definition.New(), err)
		}
	}
}

func TestEachBrokenLawIsNamed(t *testing.T) {
	falselyUnordered := define[latest]()
	falselyUnordered.Unordered = true
	shared, singleton := define[latest](), new(latest)
	shared.New = func() aggregate.Accumulator { return singleton }
	for _, c := range []struct {
		definition aggregate.Definition
		want       string
	}{
		{define[givesNaN](), `the result is not valid JSON: "NaN"`},
		{define[ignoresDst](), "did not keep what dst held"},
		{define[inMapOrder](), "breaks the law that"},
		{shared, "the same events give the same result"},
		{define[drainsOnResult](), "AppendResult leaves the state as it is"},
		{define[neverResets](), "Reset gives the empty state"},
		{falselyUnordered, "the order of the events does not matter"},
		{define[replacesOnMerge](), "merging with the empty state changes nothing"},
		{define[overwritesOnMerge](), "merging parts equals adding the whole"},
		{define[floatSum](), "erg"}, // Either law of merging may notice first.
		{define[forgetsWhenMerged](), "Merge is associative"},
		{define[drainsOnMerge](), "the argument, after Merge, gives"},
		{define[borrowsOnMerge](), "nor shares memory with it"},
		{define[removesAll](), "Remove undoes Add"},
		{define[restoresNothing](), "a marshaled state can be restored"},
		{define[onlyMarshals](), "only one of MarshalBinary and UnmarshalBinary"},
		{define[panicsOnAdd](), "it panicked"},
		{define[keepsArgs](), "keeps an Args"},
	} {
		err := aggregatetest.Check(c.definition, nil, samples)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%T: got %v, want %q", c.definition.New(), err, c.want)
		}
	}
}

func TestBadInputIsExplained(t *testing.T) {
	unnamed := define[tally]()
	unnamed.Name = ""
	for _, c := range []struct {
		definition aggregate.Definition
		options    json.RawMessage
		samples    [][]any
		want       string
	}{
		{unnamed, nil, samples, "its Name must be"},
		{define[tally](), json.RawMessage(`{`), samples, "the options are not valid JSON"},
		{define[tally](), json.RawMessage(`1`), samples, "options: is not a setting of subject@1"},
		{define[tally](), nil, [][]any{{nil}, {""}}, "there are no samples"},
		{define[tally](), nil, [][]any{{1}, {1, 2}}, "sample 1: it has 2 values, and the definition has 1 Args"},
		{define[tally](), nil, [][]any{{"one"}}, "is not a number"},
		{define[tally](), nil, [][]any{{math.NaN()}}, "sample 0: json: unsupported value"},
	} {
		err := aggregatetest.Check(c.definition, c.options, c.samples)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
