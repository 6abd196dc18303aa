package job

import (
	"fmt"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/row"
)

const (
	tumblingWindow = `{"type":"tumbling","size":"10s"}`
	slidingWindow  = `{"type":"sliding","size":"20s","slide":"10s"}`
	sessionWindow  = `{"type":"session","gap":"5s"}`
)

func retaining(window string) string {
	return `{"input":{"key":"k","time_unit":"ms"},"retention":"30s","window":` + window + `}`
}

func (f *fixture) takeCheckpoint() {
	_, err := f.Checkpoint()
	check(f.t, err)
}

// round fills the i-th ten seconds with n events, closes them and takes a checkpoint.
func (f *fixture) round(i, n int) {
	var lines []string
	for e := range n {
		lines = append(lines, put(fmt.Sprint(i, "-", e), fmt.Sprint(e%50), int64(i*10_000+e)))
	}
	w := f.batch(append(lines, put("late", "x", -1e6))...)
	w.IdempotencyKey = fmt.Sprintf("%0200d", i)
	f.submit(w)
	f.advance(int64(i+1) * 10_000)
	f.takeCheckpoint()
}

// contents is every row with its members.
func (f *fixture) contents() (text string) {
	for _, r := range f.rows(nil) {
		page, err := f.Reader().Members(f.t.Context(), r.Identity, nil, engine.Position{Time: instant.None}, 1000)
		check(f.t, err)
		equal(f.t, "members", int64(len(page.Events)), r.Count)
		text += string(r.AppendJSON(nil))
		for _, e := range page.Events {
			text += " " + e.ID
		}
	}
	return text
}

func TestFileStopsGrowing(t *testing.T) {
	for name, tc := range map[string]struct {
		window string
		extra  func(round int) []string
	}{
		"tumbling": {window: tumblingWindow},
		"sliding":  {window: slidingWindow},
		"endless session": {sessionWindow, func(i int) (lines []string) {
			for ms := i * 10_000; ms < (i+1)*10_000; ms += 4000 {
				lines = append(lines, put(fmt.Sprint(ms), "endless", int64(ms)))
			}
			return lines
		}},
		"far future": {sessionWindow, func(int) []string { return []string{put("far", "x", 1e14)} }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, retaining(tc.window))
			var early int64
			first := int(time.Now().Unix() / 10) // the clock tells what is far in the future
			for i := first; i < first+160; i++ {
				if tc.extra != nil {
					f.post(tc.extra(i)...)
				}
				f.round(i, 500)
				if i == first+40 {
					early = f.writer.File().Bytes()
				}
			}
			// Four times the writes. The slack is for free pages and the events that stay active.
			if late := f.writer.File().Bytes(); late > early+early/2 {
				t.Fatalf("the file grew from %d to %d bytes", early, late)
			}
			want := f.contents()
			f.crash()
			equal(t, "contents", f.contents(), want)
		})
	}
}

func TestRecoveryAfterTrimming(t *testing.T) {
	for _, window := range []string{tumblingWindow, slidingWindow, sessionWindow} {
		f := newFixture(t, retaining(window))
		for i := range 20 {
			f.round(i, 3)
		}
		f.post(put("tail", "x", 205_000))
		want, status := f.contents(), f.status()
		equal(t, "sealed", status.SealedEvents, 9)
		equal(t, "final rows", status.FinalRows, 9)
		equal(t, "the changelog has lost a prefix", status.Floor > 20, true)
		for _, restart := range []func(){f.crash, func() { check(t, f.registry.Close()); f.open() }} {
			restart()
			equal(t, "status", f.status(), status)
			equal(t, "contents", f.contents(), want)
		}
		got := f.post(put("18-0", "0", 180_000), put("18-1", "1", 215_000), put("revived", "0", 3),
			put("0-0", "0", 215_000), put("15-0", "0", 215_000))
		equal(t, "outcomes", got.Lines, [engine.Outcomes]int{engine.Unchanged: 1, engine.Refused: 2, engine.Inserted: 2})
		history, _, err := f.Reader().EventHistory(t.Context(), "15-0", 0, 10)
		check(t, err)
		equal(t, "history of a reused ID", len(history), 1)
		_, err = f.Reader().Event(t.Context(), "15-1")
		equal(t, "an expired event", fault.From(err).Code, fault.NotFound)

		for i, want := range map[int]bool{0: false, 19: true} {
			w := f.batch(put("again", "x", 215_000))
			w.IdempotencyKey = fmt.Sprintf("%0200d", i)
			equal(t, "duplicate", f.submit(w).Duplicate, want)
		}
		for version := status.Floor; version <= status.Version; version++ {
			f.rows(&version)
		}
		_, err = f.Reader().Results(t.Context(), row.All, new(status.Floor-1))
		equal(t, "as_of", fault.From(err).Code, fault.CursorExpired)
		_, _, err = f.Reader().Changelog(read.After(0))
		equal(t, "changelog", fault.From(err).Code, fault.CursorExpired)
	}
}

func TestPatch(t *testing.T) {
	f := newFixture(t, tumbling)
	for i := range 10 {
		f.round(i, 1)
	}
	for patch, field := range map[string]string{
		`{"lateness":"1s"}`: "lateness", `{"window":{"size":"5s"}}`: "window.size", `{"input":{"key":null}}`: "input.key",
		`{"input":{"id":null}}`: "input.id", `{"retention":5}`: "retention", `{"retension":"1s"}`: "retension",
		`{"input":{"where":"v > 1"}}`: "input.where", `{"input":{"watermark":{"delay":"1s"}}}`: "input.watermark.delay",
	} {
		err := fault.From(f.Patch([]byte(patch)))
		equal(t, patch, fmt.Sprint(err.Code, err.Field), fmt.Sprint(fault.InvalidSpec, field))
	}
	check(t, f.Patch([]byte(`{"retention":"50s","lateness":"0s"}`)))
	equal(t, "rows", len(f.rows(nil)), 5)
	check(t, f.Patch([]byte(`{"retention":"20s","lateness":null}`)))
	f.crash()
	equal(t, "retention", f.Spec().Retention, 20_000)
	equal(t, "rows", len(f.rows(nil)), 2)
	check(t, f.Patch([]byte(`{"retention":null}`)))
	f.round(10, 1)
	f.crash()
	equal(t, "spec", string(f.Spec().Source), tumbling)
	equal(t, "rows, none of them revived", len(f.rows(nil)), 3)
	equal(t, "final rows", f.status().FinalRows, 3)
}

func TestPatchedGuardActsAtOnce(t *testing.T) {
	f := newFixture(t, `{"input":{"time_unit":"ms","watermark":{"delay":"1s"}}}`)
	f.post(put("a", "x", 1))
	check(t, f.Patch([]byte(`{"input":{"watermark":{"max_jump":"1m"}}}`)))
	equal(t, "refused", f.post(put("b", "x", 1e6)).Lines[engine.Refused], 1)
	check(t, f.Patch([]byte(`{"input":{"watermark":{"max_jump":null}}}`)))
	equal(t, "inserted", f.post(put("b", "x", 1e6)).Lines[engine.Inserted], 1)
}

func TestAJoinForgetsTheExpiredEventOfAnIDThatIsUsedAgain(t *testing.T) {
	f := newFixture(t, historySpecs["asof"])
	f.post(put("e", "x", 1000))
	f.advance(60_000)
	equal(t, "inserted", f.post(put("e", "x", 61_000)).Lines[engine.Inserted], 1)
	history, _, err := f.Reader().EventHistory(t.Context(), "a:e", 0, 10)
	check(t, err)
	equal(t, "history", len(history), 1)
}

func TestTheIDIndexLetsGoOfABurstThatHasExpired(t *testing.T) {
	const burst = 8000
	f := newFixture(t, retaining(tumblingWindow))
	f.round(0, burst)
	for i := 1; i < 30; i++ {
		f.round(i, 3)
	}
	f.verify()
	check(t, f.registry.Close())
	db, err := bolt.Open(f.writer.File().Path, 0o600, nil)
	check(t, err)
	defer func() { check(t, db.Close()) }()
	check(t, db.View(func(tx *bolt.Tx) error {
		if size := tx.Bucket([]byte("ids")).Stats().LeafInuse; size > 4*burst { // an entry has 12 bytes, and the filter shrinks a merge later
			t.Errorf("the index still has %d bytes", size)
		}
		return nil
	}))
}
