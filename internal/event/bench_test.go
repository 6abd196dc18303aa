package event_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/spec"
)

// BenchmarkReadBatch reads a batch of flat events. With -cpu 1,2 it shows what reading in pieces gains.
func BenchmarkReadBatch(b *testing.B) {
	const lines = 10_000
	random := rand.New(rand.NewPCG(1, 0))
	var body []byte
	for i := range lines {
		body = fmt.Appendf(body, `{"id":"e%d","key":"k%d","time":%d,"value":%d}`+"\n", i, random.IntN(10_000), 1_700_000_000_000+i, random.IntN(1000))
	}
	for name, where := range map[string]string{"plain": "", "where": `"where": "key != 'k7'",`} {
		b.Run(name, func(b *testing.B) {
			job, err := spec.Parse([]byte(`{"input": {` + where + `"id": "id", "key": "key"}, "window": {"type": "tumbling", "size": "1m"},
				"aggregates": {"sum": {"fn": "sum", "field": "value"}}}`))
			if err != nil {
				b.Fatal(err)
			}
			schema := event.NewSchema(job, agg.NewPlan(job).Columns())
			var batch event.Batch
			for b.Loop() {
				reader := schema.NewReader().Limit(func(event.Growth) error { return nil }).Input(0)
				reader.Lines = batch.Lines
				batch, err = reader.ReadBatch(body, false)
				if err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*lines), "ns/line")
		})
	}
}
