package job

import (
	"strings"
	"testing"
	"time"

	"github.com/errata-stream/errata/internal/bubble"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/writer"
)

const (
	inputA = iota
	inputB

	idlingInput = `{"key":"k","time_unit":"ms","watermark":{"delay":"0s","idle":"1m"}}`
	twoIdling   = `"inputs":{"a":` + idlingInput + `,"b":` + idlingInput + `},"window":{"type":"tumbling","size":"10s"}`
)

func (f *fixture) postNamed(input int, line string) *writer.Receipt {
	batch, err := f.Settings().NewReader().Input(input).ReadBatch([]byte(line), false)
	check(f.t, err)
	return f.submit(&writer.Write{Command: engine.Command{Kind: engine.Batch, Lines: batch.Lines}})
}

func (f *fixture) expectWaitingFor(start string) {
	f.t.Helper()
	if got := f.status().WaitingFor; !strings.HasPrefix(got, start) {
		f.t.Fatalf("the job waits for %q, want %q", got, start)
	}
}

func TestStalledInput(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		f := newFixture(t, "{"+twoIdling+"}")
		f.postNamed(inputB, put("b", "x", 4000))
		time.Sleep(30 * time.Second)
		f.postNamed(inputA, put("a", "x", 30_000))
		f.expectAfter(30*time.Second-time.Millisecond, 2, 4000)
		f.expectWaitingFor("input b,")
		f.expectAfter(time.Millisecond, 3, 30_000)
		f.expectWaitingFor("input a,")

		f.crash()
		receipt := f.postNamed(inputB, put("x", "x", 6000))
		equal(t, "refused", len(receipt.Refusals), 1)
		equal(t, "code", receipt.Refusals[0].Code, fault.Late)
		equal(t, "watermark", receipt.Watermark, 30_000)
	})
}

func TestInputThatWakesHoldsTheWatermarkAgain(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		f := newFixture(t, "{"+twoIdling+"}")
		time.Sleep(time.Minute)
		equal(t, "with b idle from the start", f.postNamed(inputA, put("a", "x", 30_000)).Watermark, 30_000)
		equal(t, "with b behind", f.postNamed(inputB, put("b", "x", 33_000)).Watermark, 30_000)
		equal(t, "with a ahead", f.postNamed(inputA, put("c", "x", 50_000)).Watermark, 33_000)
		f.expectWaitingFor("input b,")
	})
}

func TestAllInputsIdle(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		f := newFixture(t, "{"+twoIdling+"}")
		f.postNamed(inputB, put("b", "x", 31_000))
		f.postNamed(inputA, put("a", "x", 34_000))
		f.expectAfter(66*time.Second-time.Millisecond, 2, 31_000)
		f.expectWaitingFor("the clock")
		f.expectAfter(time.Millisecond, 3, 40_000)
		f.expectAfter(time.Hour, 3, 40_000)
	})
}

func TestIdleLeftInputStillWaitsForMatches(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		f := newFixture(t, "{"+twoIdling+`,"join":{"type":"left","left":"a","right":"b","after":"5s"}}`)
		f.postNamed(inputA, put("l", "x", 9000))
		time.Sleep(time.Minute)
		equal(t, "watermark", f.postNamed(inputB, put("r", "x", 14_000)).Watermark, 9000)
		equal(t, "watermark", f.postNamed(inputB, put("s", "x", 15_000)).Watermark, 10_000)
		equal(t, "pairs", f.rows(nil)[0].Count, 1)
	})
}
