package agg_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/spec"
)

const seeds = 100

var mergeable = map[string]string{
	"count":             `"count"`,
	"count field":       `"count","field":"v"`,
	"sum":               `"sum","field":"v"`,
	"min":               `"min","field":"v"`,
	"max":               `"max","field":"v"`,
	"avg":               `"avg","field":"v"`,
	"variance":          `"variance","field":"v"`,
	"stddev":            `"stddev","field":"v"`,
	"first":             `"first","field":"v"`,
	"last":              `"last","field":"v"`,
	"custom":            `"custom","init":"''","step":"concat(acc, n)","merge":"concat(a, b)","finish":"[acc, len(acc)]"`,
	"custom that fails": `"custom","init":"0","step":"acc + 840 / n","merge":"a + b"`,
}

// removable holds the Counted aggregates, which can also be merged.
var removable = map[string]string{
	"distinct":       `"distinct","field":"v"`,
	"top_k":          `"top_k","field":"n","k":3`,
	"weighted top_k": `"top_k","field":"n","k":3,"weight":"v"`,
	"quantile":       `"quantile","field":"v","q":0.7`,
}

type operands = *[]event.Operand

// trial is one aggregate and some random events.
type trial struct {
	*rand.Rand
	plan   *agg.Plan
	events []operands
}

func newTrial(t *testing.T, job *spec.Spec, seed uint64) trial {
	tr := trial{Rand: rand.New(rand.NewPCG(seed, 0)), plan: agg.NewPlan(job)}
	values := []string{`0`, `1`, `1.0`, `"1"`, `-1`, `0.1`, `0.2`, `1e16`, `1e-20`, `9223372036854775807`, `null`, `""`}
	var body strings.Builder
	for range 1 + tr.IntN(30) {
		fmt.Fprintf(&body, `{"time":1,"v":%s,"n":%d}`+"\n", values[tr.IntN(len(values))], tr.IntN(9))
	}
	batch, err := event.NewSchema(job, tr.plan.Columns()).NewReader().Input(0).ReadBatch([]byte(body.String()), false)
	if err != nil {
		t.Fatal(err)
	}
	for _, l := range batch.Lines {
		tr.events = append(tr.events, unpack(tr.plan, l))
	}
	return tr
}

// added returns the state that adding some events one by one gives.
func (tr trial) added(events []operands) *agg.Sets {
	sets := tr.plan.NewSets()
	for _, e := range events {
		tr.plan.Add(&sets, e)
	}
	return &sets
}

// expect holds a state to that of adding some events one by one.
func (tr trial) expect(t *testing.T, what string, sets *agg.Sets, events []operands) {
	t.Helper()
	got, want := tr.plan.Result(sets, function.Frame{}, nil, new([]byte)), tr.plan.Result(tr.added(events), function.Frame{}, nil, new([]byte))
	if !slices.Equal(got.Values, want.Values) || !slices.Equal(got.Errors, want.Errors) {
		t.Errorf("%s: got %s %s, want %s %s", what, got.Values, got.Errors, want.Values, want.Errors)
	}
}

// merged builds the state of some events from a random tree of parts, some empty.
func (tr trial) merged(t *testing.T, events []operands) *agg.Sets {
	if len(events) == 0 || tr.IntN(4) == 0 {
		return tr.added(events)
	}
	cut := tr.IntN(len(events) + 1)
	earlier, later := tr.merged(t, events[:cut]), tr.merged(t, events[cut:])
	for upkeep, set := range earlier {
		set.Merge(later[upkeep])
	}
	tr.expect(t, "the later part, after a merge", later, events[cut:])
	for _, set := range later {
		set.Reset()
	}
	tr.expect(t, "a part that is reset", later, nil)
	return earlier
}

// eachTrial runs a test on seeded trials of each aggregate, with and without a where.
func eachTrial(t *testing.T, aggregates map[string]string, test func(*testing.T, trial)) {
	for name, settings := range aggregates {
		for suffix, where := range map[string]string{"": "", "+where": `,"where":"n != 3"`} {
			t.Run(name+suffix, func(t *testing.T) {
				job, err := spec.Parse([]byte(`{"window":{"type":"tumbling","size":"1s"},"aggregates":{"a":{"fn":` + settings + where + `}}}`))
				if err != nil {
					t.Fatal(err)
				}
				for seed := range uint64(seeds) {
					test(t, newTrial(t, job, seed))
					if t.Failed() {
						t.Fatalf("with seed %d", seed)
					}
				}
			})
		}
	}
}

func TestMergingPartsEqualsAddingAll(t *testing.T) {
	test := func(t *testing.T, tr trial) { tr.expect(t, "the merged parts", tr.merged(t, tr.events), tr.events) }
	eachTrial(t, mergeable, test)
	eachTrial(t, removable, test)
}

func TestRemoveUndoesAdd(t *testing.T) {
	eachTrial(t, removable, func(t *testing.T, tr trial) {
		sets := tr.merged(t, tr.events)
		for left := tr.events; len(left) > 0; {
			i := tr.IntN(len(left))
			tr.plan.Groups[agg.Counted].Remove(sets[agg.Counted], left[i])
			left = slices.Delete(left, i, i+1)
			tr.expect(t, "after a removal", sets, left)
		}
	})
}
