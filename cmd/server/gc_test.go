package main

import (
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"

	"github.com/errata-stream/errata"
)

// BenchmarkCollector corrects the events of a job that has three million, with the server's pace
// of collections and with Go's own. It reports the largest that the heap became.
func BenchmarkCollector(b *testing.B) {
	const batches, batchLines = 600, 5000
	db, err := errata.Open(b.Context(), b.TempDir(), errata.Options{})
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = db.Close() }()
	job, _, err := db.CreateJob(b.Context(), "job", errata.Spec{
		Input:      errata.InputSpec{Key: []string{"k"}, TimeUnit: "ms"},
		Window:     errata.WindowSpec{Type: "calendar", Unit: "day"},
		Emit:       "final",
		Aggregates: errata.AggregateSpecs{{Name: "sum", Fn: "sum", Field: "v"}},
	})
	if err != nil {
		b.Fatal(err)
	}
	value := 0
	putAll := func(b *testing.B, afterBatch func()) {
		value++
		for batch := range batches {
			var body []byte
			for n := batch * batchLines; n < (batch+1)*batchLines; n++ {
				body = fmt.Appendf(body, `{"id":"e%d","k":"k%d","time":%d,"v":%d}`+"\n", n, n%1000, n, value)
			}
			if _, err := job.Send(b.Context(), errata.Batch{Body: body}, errata.WriteOptions{}); err != nil {
				b.Fatal(err)
			}
			afterBatch()
		}
	}
	putAll(b, func() {})

	defer debug.SetGCPercent(debug.SetGCPercent(100))
	run := func(name string, percent func() int) {
		b.Run(name, func(b *testing.B) {
			runtime.GC()
			heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
			var peak uint64
			for b.Loop() {
				putAll(b, func() {
					debug.SetGCPercent(percent())
					metrics.Read(heap)
					peak = max(peak, heap[0].Value.Uint64())
				})
			}
			b.ReportMetric(float64(peak>>20), "peak-MiB")
		})
	}
	run("paced", func() int { return gcPercent(math.MaxInt64) })
	run("default", func() int { return 100 })
}
