//go:build unix

package resolve_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/resolve"
	"github.com/errata-stream/errata/internal/spec"
)

const (
	benchBatches    = 400
	benchBatchLines = 1000
	benchKeys       = 50_000
)

// filterOnly is a Source that has only ID filters, which give one answer for every line.
type filterOnly struct {
	resolve.Source
	known bool
}

func (f filterOnly) MayKnow(lines []event.Line) (known, isNew []bool) {
	return slices.Repeat([]bool{f.known}, len(lines)), slices.Repeat([]bool{!f.known}, len(lines))
}

func (f filterOnly) view(read func(resolve.Source) error) error { return read(f) }

// workload is a job and the commands to give it.
type workload struct {
	spec *spec.Spec
	plan *agg.Plan
}

func newWorkload(b *testing.B, text string) workload {
	job, err := spec.Parse([]byte(text))
	if err != nil {
		b.Fatal(err)
	}
	return workload{job, agg.NewPlan(job)}
}

// batches returns commands that take turns among the job's inputs. Event number n is at n
// milliseconds, and has a key that depends on n alone.
func (w workload) batches(b *testing.B, numberOf func(line int) int, value int) []*engine.Command {
	schema := event.NewSchema(w.spec, w.plan.Columns())
	var commands []*engine.Command
	for batch := range benchBatches {
		var body []byte
		for i := range benchBatchLines {
			n := numberOf(batch*benchBatchLines + i)
			key := rand.NewPCG(uint64(n), 0).Uint64() % benchKeys
			body = fmt.Appendf(body, `{"id":"e%d","k":"k%d","time":%d,"v":%d}`+"\n", n, key, n, value+i)
		}
		read, err := schema.NewReader().Input(batch%len(w.spec.Inputs)).ReadBatch(body, false)
		if err != nil {
			b.Fatal(err)
		}
		commands = append(commands, &engine.Command{Lines: read.Lines, Now: time.Now().UnixMilli()})
	}
	return commands
}

func applyAll(b *testing.B, e *engine.Engine, commands []*engine.Command, source filterOnly) {
	for _, cmd := range commands {
		commit, err := resolve.Apply(b.Context(), e, cmd, source.view)
		if err != nil {
			b.Fatal(err)
		}
		if len(commit.Refusals) > 0 {
			b.Fatal(commit.Refusals[0].Err)
		}
	}
}

func userTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano())
}

// BenchmarkApply measures resolving and applying lines that are already parsed. Its figure
// is cpu-ns/line: the user CPU time, which other work on the machine disturbs least.
//
// To see what prefetching gains, run it again with -tags noprefetch.
func BenchmarkApply(b *testing.B) {
	const (
		input    = `{"key":"k","time_unit":"ms"}`
		moving   = `{"key":"k","time_unit":"ms","watermark":{"delay":"1s"}}`
		sum      = `"aggregates":{"sum":{"fn":"sum","field":"v"}}`
		tumbling = `"window":{"type":"tumbling","size":"1m"}`
		sliding  = `"window":{"type":"sliding","size":"2m","slide":"30s"}`
		session  = `"window":{"type":"session","gap":"30s"}`
		join     = `"inputs":{"l":` + input + `,"r":` + input + `},"join":{"type":"asof","left":"l","right":"r"},` +
			`"aggregates":{"sum":{"fn":"sum","field":"r.v"}}`
	)
	for _, tc := range []struct {
		name, spec string
		corrects   bool
	}{
		{"inserts", `{"input":` + moving + `,"emit":"fired",` + tumbling + `,` + sum + `}`, false},
		{"inserts-emitted", `{"input":` + input + `,"emit":"all",` + tumbling + `,` + sum + `}`, false},
		{"sliding", `{"input":` + moving + `,"emit":"fired",` + sliding + `,` + sum + `}`, false},
		{"sessions", `{"input":` + moving + `,"emit":"fired",` + session + `,` + sum + `}`, false},
		{"corrections", `{"input":` + input + `,"emit":"fired",` + tumbling + `,` + sum + `}`, true},
		{"corrections-emitted", `{"input":` + input + `,"emit":"all",` + tumbling + `,` + sum + `}`, true},
		{"join", `{` + join + `,"emit":"fired",` + tumbling + `}`, false},
	} {
		b.Run(tc.name, func(b *testing.B) {
			w := newWorkload(b, tc.spec)
			var loaded []*engine.Command
			measured := w.batches(b, func(line int) int { return line }, 1)
			if tc.corrects {
				shuffled := rand.New(rand.NewPCG(1, 0)).Perm(benchBatches * benchBatchLines)
				loaded = measured
				measured = w.batches(b, func(line int) int { return shuffled[line] }, 5000)
			}
			var spent time.Duration
			for b.Loop() {
				b.StopTimer()
				e := engine.New(w.spec, w.plan, nil)
				applyAll(b, e, loaded, filterOnly{})
				runtime.GC()
				b.StartTimer()
				start := userTime(b)
				applyAll(b, e, measured, filterOnly{known: tc.corrects})
				spent += userTime(b) - start
			}
			b.ReportMetric(float64(spent)/float64(b.N*benchBatches*benchBatchLines), "cpu-ns/line")
		})
	}
}
