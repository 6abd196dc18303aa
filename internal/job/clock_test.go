package job

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/errata-stream/errata/internal/bubble"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
)

const idling = `{"input":{"key":"k","time_unit":"ms","watermark":{"delay":"0s","idle":"1m"}},
	"window":{"type":"tumbling","size":"10s"},"lateness":"5s"}`

// expectAfter lets time pass and checks where the job is then.
func (f *fixture) expectAfter(wait time.Duration, version uint64, watermark int64) {
	f.t.Helper()
	time.Sleep(wait)
	synctest.Wait()
	equal(f.t, "version", f.status().Version, version)
	equal(f.t, "watermark", f.status().Watermark, watermark)
}

func TestIdleJobStepsOnlyWhenARowChangesPhase(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		f := newFixture(t, idling)
		f.post(put("a", "x", 1000))
		f.expectAfter(69*time.Second-time.Millisecond, 1, 1000)
		f.expectAfter(time.Millisecond, 2, 10_000)
		f.expectAfter(5*time.Second, 3, 15_000)
		f.expectAfter(24*time.Hour, 3, 15_000)
		equal(t, "inserted behind the clock", f.post(put("b", "x", 11_000)).Lines[engine.Inserted], 1)
	})
}

func TestEventEndsIdleness(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		f := newFixture(t, idling)
		f.post(put("a", "x", 1000))
		f.expectAfter(65*time.Second, 1, 1000)
		f.post(put("b", "x", 2000))
		f.expectAfter(67*time.Second, 2, 2000)
		f.expectAfter(time.Second, 3, 10_000)
	})
}

func TestDowntimeIsNotIdleness(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		f := newFixture(t, idling)
		f.post(put("a", "x", 1000))
		check(t, f.registry.Close())
		time.Sleep(24 * time.Hour)
		f.open()
		f.expectAfter(68*time.Second, 1, 1000)
		f.expectAfter(time.Second, 2, 10_000)
	})
}

func TestFutureGuardAndWatermarkCap(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		f := newFixture(t, idling)
		now := time.Now().UnixMilli()
		receipt := f.post(put("edge", "x", now+300_000), put("past the edge", "x", now+300_001))
		equal(t, "refused", len(receipt.Refusals), 1)
		equal(t, "line", receipt.Refusals[0].Line, 2)
		equal(t, "code", receipt.Refusals[0].Code, fault.Future)
		equal(t, "watermark", receipt.Watermark, now)
	})
}
