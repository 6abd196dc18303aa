package agg_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/spec"
)

// benchmarkLines returns the plan of some aggregates, and a full leaf of events.
func benchmarkLines(b *testing.B, aggregates string) (*agg.Plan, []event.Line) {
	job, err := spec.Parse([]byte(`{"window":{"type":"tumbling","size":"1s"},"aggregates":{` + aggregates + `}}`))
	if err != nil {
		b.Fatal(err)
	}
	var body strings.Builder
	for i := range 64 {
		fmt.Fprintf(&body, `{"time":1,"v":%d}`+"\n", i*37%101)
	}
	plan := agg.NewPlan(job)
	batch, err := event.NewSchema(job, plan.Columns()).NewReader().Input(0).ReadBatch([]byte(body.String()), false)
	if err != nil {
		b.Fatal(err)
	}
	return plan, batch.Lines
}

// benchmarkPlan is benchmarkLines with the events' operands unpacked.
func benchmarkPlan(b *testing.B, aggregates string) (_ *agg.Plan, events [][]event.Operand) {
	plan, lines := benchmarkLines(b, aggregates)
	for _, line := range lines {
		events = append(events, *unpack(plan, line))
	}
	return plan, events
}

func BenchmarkSummarizer(b *testing.B) {
	plan, lines := benchmarkLines(b, `"n":{"fn":"count"},"sum":{"fn":"sum","field":"v"},`+
		`"min":{"fn":"min","field":"v"},"max":{"fn":"max","field":"v"}`)
	group := plan.Groups[agg.Merged]
	set := group.NewSet()
	b.Run("plain", func(b *testing.B) {
		unpacked := make([]event.Operand, len(plan.Columns()))
		for b.Loop() {
			set.Reset()
			for i := range lines {
				event.UnpackOperands(unpacked, plan.Columns(), lines[i].Operands)
				group.Add(set, &unpacked)
			}
		}
	})
	b.Run("tuned", func(b *testing.B) {
		summarizer := plan.NewSummarizer()
		for b.Loop() {
			set.Reset()
			summarizer.Reset()
			for i := range lines {
				summarizer.Add(lines[i].Operands)
			}
			summarizer.AppendTo(set)
		}
	})
}

// BenchmarkMerged measures each thing that the engine does with the usual aggregates.
func BenchmarkMerged(b *testing.B) {
	plan, events := benchmarkPlan(b, `"n":{"fn":"count"},"sum":{"fn":"sum","field":"v"},`+
		`"max":{"fn":"max","field":"v"},"avg":{"fn":"avg","field":"v"}`)
	group := plan.Groups[agg.Merged]
	sets, part := plan.NewSets(), group.NewSet()
	set := sets[agg.Merged]
	for i := range events {
		group.Add(part, &events[i])
	}
	b.Run("add a leaf", func(b *testing.B) {
		for b.Loop() {
			set.Reset()
			for i := range events {
				group.Add(set, &events[i])
			}
		}
	})
	b.Run("merge a node", func(b *testing.B) {
		for b.Loop() {
			set.Reset()
			for range 32 {
				set.Merge(part)
			}
		}
	})
	b.Run("result", func(b *testing.B) {
		var scratch []byte
		set.Reset()
		set.Merge(part)
		for b.Loop() {
			plan.Result(&sets, function.Frame{}, nil, &scratch)
		}
	})
}

// BenchmarkCounted measures adding a leaf of events to a row's own state, and removing them.
func BenchmarkCounted(b *testing.B) {
	plan, events := benchmarkPlan(b, `"n":{"fn":"distinct","field":"v"},"q":{"fn":"quantile","field":"v","q":0.5}`)
	group := plan.Groups[agg.Counted]
	set := group.NewSet()
	for b.Loop() {
		for i := range events {
			group.Add(set, &events[i])
		}
		for i := range events {
			group.Remove(set, &events[i])
		}
	}
}
