package agg_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/num"
	"github.com/errata-stream/errata/internal/spec"
)

// randomRun returns NDJSON whose values are mostly of one kind, and now and then of any other.
func randomRun(r *rand.Rand) []byte {
	kinds := []func() string{
		func() string { return fmt.Sprint(r.IntN(200) - 100) },
		func() string { return fmt.Sprintf("%d.%02d", r.IntN(200)-100, r.IntN(100)) },
		func() string { return fmt.Sprintf("%de%d", r.IntN(200)-100, r.IntN(40)-20) },
		func() string { return fmt.Sprint(1<<52 - r.IntN(3)) },
		func() string { return fmt.Sprint(r.Int64() - 1<<62) },
		func() string { return "123456789012345678901234567890" },
		func() string { return "null" },
	}
	usual := kinds[r.IntN(len(kinds))]
	events := []int{1, 5, 30, num.MaxSummarized}[r.IntN(4)]
	var body strings.Builder
	for range events {
		value := usual
		if r.IntN(events) == 0 {
			value = kinds[r.IntN(len(kinds))]
		}
		fmt.Fprintf(&body, `{"time":1,"v":%s,"n":%d}`+"\n", value(), r.IntN(9))
	}
	return []byte(body.String())
}

// This tries every built-in function that needs only a field, so none can take summaries by mistake.
func TestSummariesEqualAddingEachEvent(t *testing.T) {
	summarized := 0
	for _, name := range function.BuiltinNames() {
		for _, where := range []string{"", `,"where":"n != 3"`} {
			job, err := spec.Parse([]byte(`{"window":{"type":"tumbling","size":"1s"},"aggregates":{"` + name + `":{"fn":"` + name + `","field":"v"` + where + `}}}`))
			if err != nil {
				continue
			}
			plan := agg.NewPlan(job)
			for seed := range uint64(seeds) {
				summarized += checkSummaries(t, job, plan, seed)
			}
		}
	}
	if summarized < seeds {
		t.Errorf("only %d runs were summarized", summarized)
	}
}

// checkSummaries adds two random runs in both ways, and returns how many of them could be summarized.
func checkSummaries(t *testing.T, job *spec.Spec, plan *agg.Plan, seed uint64) (summarized int) {
	summarizer := plan.NewSummarizer()
	if summarizer == nil || len(plan.Groups[agg.Merged]) == 0 {
		return 0
	}
	tr := trial{Rand: rand.New(rand.NewPCG(seed, 0)), plan: plan}
	sets := plan.NewSets()
	for range 2 {
		batch, err := event.NewSchema(job, plan.Columns()).NewReader().Input(0).ReadBatch(randomRun(tr.Rand), false)
		if err != nil {
			t.Fatal(err)
		}
		summarizer.Reset()
		for _, line := range batch.Lines {
			if !summarizer.Add(line.Operands) {
				return summarized
			}
			tr.events = append(tr.events, unpack(plan, line))
		}
		summarizer.AppendTo(sets[agg.Merged])
		summarized++
		tr.expect(t, fmt.Sprintf("%s with seed %d", job.Aggregates[0].Name, seed), &sets, tr.events)
	}
	return summarized
}

func unpack(plan *agg.Plan, line event.Line) operands {
	unpacked := make([]event.Operand, len(plan.Columns()))
	event.UnpackOperands(unpacked, plan.Columns(), line.Operands)
	return &unpacked
}
