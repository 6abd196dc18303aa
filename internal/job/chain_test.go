package job

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/writer"
)

const sumOfV = `"aggregates":{"v":{"fn":"sum","field":"v"}}`

// tens is a job of 10 s sums, with more settings that each end in a comma.
func tens(settings string) string {
	return `{` + settings + `"input":{"key":"k","time_unit":"s"},"window":{"type":"tumbling","size":"10s"},` + sumOfV + `}`
}

// rollUp sums another job's rows by key.
func rollUp(from, size, settings string) string {
	return fmt.Sprintf(`{%s"input":{"from":%q,"key":"key.0"},"window":{"type":"tumbling","size":%q},%s}`, settings, from, size, sumOfV)
}

func TestChainTakesOneCommitForEach(t *testing.T) {
	d := newFolder(t)
	up, down := d.newJob("up", tens(`"lateness":"5s",`)), d.newJob("down", rollUp("up", "1m", ""))
	up.post(reading("a", "x", 1, 5), reading("b", "x", 59, 3), reading("c", "y", 60, 1))
	down.settlesAt(`x@0 open 2 {"v":8}`, `y@60 open 1 {"v":1}`)
	up.post(reading("a", "x", 1, 6), retraction("c"))
	up.post(reading("a", "x", 1, 6))
	up.advance(64_000)
	down.settlesAt(`x@0 open 2 {"v":9}`)
	equal(t, "the watermark", down.status().Watermark, 59_000)
	up.post(reading("b", "x", 59, 4))
	up.advance(65_000)
	down.settlesAt(`x@0 final 2 {"v":10}`)

	entries, _, err := down.Reader().Changelog(read.After(0))
	check(t, err)
	var changes []int
	for _, e := range entries {
		changes = append(changes, len(e.Changes))
	}
	equal(t, "the changes of each version", changes, []int{2, 2, 0, 0, 1, 1})
	equal(t, "the cause", entries[4].Changes[0].Cause, []string{`["x","1970-01-01T00:00:50.000Z","1970-01-01T00:01:00.000Z"]`})
	d.restart()
	s := d.job("down").caughtUp()
	equal(t, "the version, cursor and refusals", []uint64{s.Version, s.Inputs[0].Cursor, s.RefusedEvents}, []uint64{6, 6, 0})
}

func TestChainFromEachKindOfJob(t *testing.T) {
	const input = `"input":{"key":"k","time_unit":"s"},"lateness":"20s"`
	for name, tc := range map[string]struct{ up, midway, end string }{
		"emit all":   {tens(`"lateness":"20s",`), `x@0 open 3 {"v":13}`, `x@0 final 3 {"v":13}`},
		"emit fired": {tens(`"lateness":"20s","emit":"fired",`), `x@0 open 2 {"v":5}`, `x@0 final 3 {"v":13}`},
		"emit final": {tens(`"lateness":"20s","emit":"final",`), `x@0 open 1 {"v":1}`, `x@0 final 3 {"v":13}`},
		"sessions":   {`{` + input + `,"window":{"type":"session","gap":"15s"},` + sumOfV + `}`, `x@0 open 2 {"v":13}`, `x@0 final 2 {"v":13}`},
		"no window":  {`{` + input + `}`, `x@0 open 4 {"v":13}`, `x@0 final 4 {"v":13}`},
	} {
		t.Run(name, func(t *testing.T) {
			d := newFolder(t)
			up, down := d.newJob("up", tc.up), d.newJob("down", rollUp("up", "1m", ""))
			up.post(reading("a", "x", 1, 1), reading("b", "x", 12, 2), reading("twin", "x", 12, 1), reading("c", "x", 25, 4), reading("d", "x", 35, 8))
			up.advance(30_000)
			up.post(reading("b", "x", 12, 3), retraction("c"))
			down.settlesAt(tc.midway)
			up.advance(80_000)
			down.settlesAt(tc.end)
			equal(t, "refused", down.status().RefusedEvents+up.status().RefusedEvents, 0)
		})
	}
}

func TestChainKeepsLargeCommitsWhole(t *testing.T) {
	d := newFolder(t)
	up := d.newJob("up", tens(""))
	rows := up.fillUnevenly()
	down := d.newJob("down", `{"input":{"from":"up"},"window":{"type":"tumbling","size":"1h"}}`)
	down.settlesAt(fmt.Sprintf("@0 open %d {}", rows))
	equal(t, "the version", down.status().Version, up.status().Version)
}

func TestCorrectionCascadesThroughThreeJobs(t *testing.T) {
	d := newFolder(t)
	up, minutes := d.newJob("up", tens(`"lateness":"1m",`)), d.newJob("minutes", rollUp("up", "1m", `"lateness":"1s",`))
	hours := d.newJob("hours", rollUp("minutes", "1h", ""))
	up.post(reading("a", "x", 1, 1), reading("b", "x", 11, 2), reading("c", "x", 3599, 4), reading("d", "x", 3600, 8))
	up.post(reading("a", "y", 1, 1), retraction("d"))
	up.advance(3_660_000)
	minutes.caughtUp()
	hours.settlesAt(`x@0 open 2 {"v":6}`, `y@0 open 1 {"v":1}`)
	up.advance(3_661_000)
	minutes.caughtUp()
	hours.settlesAt(`x@0 final 2 {"v":6}`, `y@0 final 1 {"v":1}`)
}

func TestFieldsOfAChainedEvent(t *testing.T) {
	d := newFolder(t)
	up, down := d.newJob("up", `{"input":{"key":["k","l"],"time_unit":"s"}}`), d.newJob("down", `{"inputs":{"rows":{"from":"up"}}}`)
	up.post(`{"id":"a","k":"x","l":"y","time":1,"count":7,"end":"soon"}`)
	down.settlesAt(`@1 open 1 {"_input":"rows","count":1,"end":"1970-01-01T00:00:01.001Z","id":"a","k":"x","key.0":"x","key.1":"y",` +
		`"l":"y","start":"1970-01-01T00:00:01.000Z","time":1,"values.count":7,"values.end":"soon"}`)
	_, err := down.Reader().Event(t.Context(), `rows:["x","y","1970-01-01T00:00:01.000Z","1970-01-01T00:00:01.001Z","a"]`)
	check(t, err)

	for length := 950; length < 970; length++ { // around where a row's identity is too long for an ID
		up.post(reading(fmt.Sprint(length), strings.Repeat("k", length), 2, 1))
	}
	equal(t, "events", down.caughtUp().ActiveEvents, 21)
}

func TestChainedRowsThatAreFilteredOrInvalid(t *testing.T) {
	d := newFolder(t)
	up := d.newJob("up", `{"input":{"key":"k","time_unit":"s"}}`)
	down := d.newJob("down", `{"input":{"from":"up","where":"k != 'test'"},"window":{"type":"tumbling","size":"1m"},`+sumOfV+`}`)
	up.post(reading("a", "x", 1, 1), reading("b", "x", 2, 2), reading("c", "test", 3, 4))
	up.post(retraction("c"))
	down.settlesAt(`@0 open 2 {"v":3}`)
	equal(t, "refused, after a filtered row went", down.status().RefusedEvents, 0)

	up.post(reading("b", "x", 2, "many"))
	down.settlesAt(`@0 open 1 {"v":1}`)
	up.post(retraction("b"))
	equal(t, "refused, after an invalid row came and went", down.caughtUp().RefusedEvents, 1)
}

func TestChainedInputBesideAPostedOne(t *testing.T) {
	const inputs = `{"inputs":{"rows":{"from":"up","key":"key.0"},"posted":{"key":"k","time_unit":"s"}},"window":{"type":"tumbling","size":"1m"},`
	for name, tc := range map[string]struct{ rest, first, last, alsoHeldBy string }{
		"union": {sumOfV + `}`, `x@0 open 2 {"v":15}`, `x@0 final 2 {"v":16}`, ""},
		"join": {`"join":{"type":"inner","left":"posted","right":"rows","after":"10s","map":{"v":"posted.v * rows.v"}},` + sumOfV + `}`,
			`x@0 open 1 {"v":50}`, `x@0 final 1 {"v":60}`, ". The join's after holds the job's watermark back by 10s more"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newFolder(t)
			up, down := d.newJob("up", tens("")), d.newJob("down", inputs+tc.rest)
			up.post(reading("a", "x", 1, 5))
			down.postTo("posted", reading("a", "x", 2, 10))
			down.advance(100_000)
			down.settlesAt(tc.first)
			equal(t, "waiting for", down.status().WaitingFor, "input rows, which waits for the watermark of job up, less that job's lateness"+tc.alsoHeldBy)
			d.restart()
			up, down = d.job("up"), d.job("down")
			up.post(reading("a", "x", 1, 6))
			up.advance(70_000)
			down.settlesAt(tc.last)
			equal(t, "the version", down.status().Version, 5)
		})
	}
}

// fillRounds puts one event in each of some 10 s windows, and closes each in turn.
func (f *fixture) fillRounds(from, to int) {
	for i := from; i < to; i++ {
		f.takeCheckpoint()
		f.post(reading(fmt.Sprint(i), "x", i*10, 1))
		f.advance(int64(i+1) * 10_000)
	}
}

func (f *fixture) keepsVersion(version uint64) bool {
	_, _, err := f.Reader().Changelog(read.After(version - 1))
	return err == nil
}

func TestLateJobCatchesUp(t *testing.T) {
	// With retention: the row that was open at the cut, the three that are kept, and the one that is open now.
	for _, tc := range []struct {
		retention, want string
		rounds          int
		onDisk          bool
	}{
		{"", `x@0 open 11 {"v":110}`, 10, true},
		{`"retention":"30s",`, `x@0 open 5 {"v":104}`, 10, true},
		{`"retention":"30s",`, `x@0 open 5 {"v":104}`, 40, false},
	} {
		d := newFolder(t)
		up := d.newJob("up", tens(tc.retention))
		up.fillRounds(0, tc.rounds-1)
		up.post(reading("open", "x", tc.rounds*10, 100))
		up.fillRounds(tc.rounds-1, tc.rounds)
		equal(t, "version 1 is on disk", up.keepsVersion(1), tc.onDisk)
		down := d.newJob("down", rollUp("up", "1h", ""))
		down.settlesAt(tc.want)
		equal(t, "the version", down.status().Version, up.status().Version-cmp.Or(up.Reader().Floor(), 1)+1)
	}
}

func TestRetentionWaitsForALaggingReader(t *testing.T) {
	for _, taken := range []int{0, 2} {
		d := newFolder(t)
		up, down := d.newJob("up", tens(`"retention":"10s",`)), d.newJob("down", rollUp("up", "1h", ""))
		up.fillRounds(0, taken)
		down.caughtUp()
		down.tasks.Stop()
		up.fillRounds(taken, 40)
		lagging := down.status()
		equal(t, "the lag", lagging.Inputs[0].Feed.Lag, uint64(80-2*taken))
		equal(t, "waiting for", lagging.WaitingFor, fmt.Sprintf("%d more commits of job up", 80-2*taken))

		d.restart()
		up, down = d.job("up"), d.job("down")
		down.settlesAt(`x@0 open 40 {"v":40}`)
		d.hasMetrics(`errata_input_lag_commits{input="",job="down"} 0`)
		up.fillRounds(40, 41)
		down.caughtUp()
		up.takeCheckpoint()
		equal(t, "what has been read is kept", up.keepsVersion(10), false)
	}
}

func TestForkOfAChainedJobGoesOnFollowing(t *testing.T) {
	d := newFolder(t)
	up, down := d.newJob("up", tens("")), d.newJob("down", rollUp("up", "1m", ""))
	up.fillRounds(0, 7)
	down.caughtUp()
	fork := down.forkAs("fork", rollUp("up", "1h", ""))
	up.fillRounds(7, 9)
	fork.settlesAt(`x@0 open 9 {"v":9}`)
	equal(t, "the version", fork.status().Version, 18)

	_, _, err := d.Fork(context.Background(), down.Job, "posted", up.Spec(), FromHistory)
	refusedFor(t, err, fault.InvalidSpec, "input.from", "as in the source")
}

func TestChainFromAForkOfACutJob(t *testing.T) {
	d := newFolder(t)
	up := d.newJob("up", tens(`"retention":"30s",`))
	up.fillRounds(0, 20)
	fork := up.forkAs("fork", tens(""))
	rows := len(fork.rows(nil))
	d.newJob("down", rollUp("fork", "1h", "")).settlesAt(fmt.Sprintf(`x@0 open %d {"v":%d}`, rows, rows))
}

func TestChainedJobTakesOnlyForget(t *testing.T) {
	d := newFolder(t)
	up, down := d.newJob("up", tens("")), d.newJob("down", rollUp("up", "1m", `"cleanup":"manual",`))
	up.fillRounds(0, 7)
	equal(t, "active", down.caughtUp().ActiveEvents, 7)
	down.submit(&writer.Write{Command: engine.Command{Kind: engine.Forget, To: instant.Minute * 10}})
	s := down.status()
	equal(t, "active, sealed and the cursor", []uint64{s.ActiveEvents, s.SealedEvents, s.Inputs[0].Cursor}, []uint64{1, 6, 14})
	equal(t, "the watermark", s.Watermark, 70_000)

	_, err := down.Submit(t.Context(), &writer.Write{Command: engine.Command{Kind: engine.Advance, To: 1e6}})
	refusedFor(t, err, fault.InvalidRequest, "", "advance that one")
	up.fillRounds(7, 8)
	down.settlesAt(`x@0 final 6 {"v":6}`, `x@60 open 2 {"v":2}`)
}

func TestChainMistakesAreRefused(t *testing.T) {
	d := newFolder(t)
	d.newJob("up", tens(""))
	d.newJob("down", rollUp("up", "1m", ""))
	for source, want := range map[string][2]string{
		`{"input":{"from":"gone"}}`:                           {"input.from", `no job "gone"`},
		`{"input":{"from":"new"}}`:                            {"input.from", "cycle"},
		`{"inputs":{"a":{},"b":{"from":"new"}}}`:              {"inputs.b.from", "cycle"},
		`{"input":{"from":"up","time":"t"}}`:                  {"input.time", "not a setting"},
		`{"input":{"from":"up","watermark":{"delay":"10s"}}}`: {"input.watermark", "not a setting"},
	} {
		refusedFor(t, d.tryCreate("new", source), fault.InvalidSpec, want[0], want[1])
	}
	refusedFor(t, d.Delete("up"), fault.JobInUse, "", "down")
	check(t, d.Delete("down"))
	check(t, d.Delete("up"))
}

func TestMissingUpstreamIsReported(t *testing.T) {
	d := newFolder(t)
	up := d.newJob("up", tens(""))
	d.newJob("down", rollUp("up", "1m", ""))
	check(t, d.Close())
	check(t, os.Remove(up.writer.File().Path))
	d.open(nil)
	s := d.job("down").until(func(s Status) bool { return s.Inputs[0].Feed.Problem != nil })
	refusedFor(t, s.Inputs[0].Feed.Problem, fault.UnknownJob, "", `"up"`)
	refusedFor(t, d.tryCreate("up", rollUp("down", "1h", "")), fault.InvalidSpec, "input.from", "cycle")
}

func TestChainStopsAtAnUpstreamThatWasReplaced(t *testing.T) {
	d := newFolder(t)
	up := d.newJob("up", tens(""))
	up.fillRounds(0, 1)
	d.newJob("down", rollUp("up", "1m", "")).caughtUp()
	check(t, d.Close())
	check(t, os.Remove(up.writer.File().Path))
	d.open(nil)
	d.newJob("up", tens(""))
	d.restart()
	s := d.job("down").until(func(s Status) bool { return s.Inputs[0].Feed.Problem != nil })
	refusedFor(t, s.Inputs[0].Feed.Problem, fault.CursorExpired, "", "older copy")
}

const lastPrices = `{"input":{"key":"k","time_unit":"s"},"window":{"type":"tumbling","size":"1s"},"aggregates":{"v":{"fn":"last","field":"v"}}}`

const pricedSales = `{"inputs":{"l":{"key":"k","time_unit":"s"},"r":{"from":"prices","key":"key.0"}},
	"join":{"type":"asof","left":"l","right":"r","map":{"v":"l.v * r.v"}},"window":{"type":"tumbling","size":"1d"},` + sumOfV + `}`

func TestOneBadRowOfALargeCommitIsAllThatAChainRefuses(t *testing.T) {
	const n = 2400
	d := newFolder(t)
	prices, sales := d.newJob("prices", lastPrices), d.newJob("sales", pricedSales)
	var sold, priced []string
	for i := range n {
		sold, priced = append(sold, reading(fmt.Sprint(i), "x", i+1, 1)), append(priced, reading(fmt.Sprint(i), "x", i, 2))
	}
	sales.postTo("l", sold...)
	prices.post(append(priced[:n-1], reading("last", "x", n-1, "n/a"))...)
	sales.settlesAt(fmt.Sprintf(`x@0 open %d {"v":%d}`, n, 2*n))
	equal(t, "refused rows", sales.status().RefusedEvents, 1)
}

func TestChainedJoinRetractsTheOldVersionOfARowThatItRefuses(t *testing.T) {
	d := newFolder(t)
	prices, sales := d.newJob("prices", lastPrices), d.newJob("sales", pricedSales)
	sales.postTo("l", reading("sale", "x", 9, 1))
	prices.post(reading("earlier", "x", 1, 2), reading("later", "x", 5, 3))
	sales.settlesAt(`x@0 open 1 {"v":3}`)
	prices.post(reading("later", "x", 5, "n/a"))
	sales.settlesAt(`x@0 open 1 {"v":2}`)
	prices.post(reading("later", "x", 5, 4))
	sales.settlesAt(`x@0 open 1 {"v":4}`)
	d.restart()
	d.job("sales").settlesAt(`x@0 open 1 {"v":4}`)
}

func TestChainedJoinTakesARetractionThatUncoversABadRow(t *testing.T) {
	for name, change := range map[string]string{"deleted": retraction("good"), "spoilt": reading("good", "x", 5, "n/a")} {
		d := newFolder(t)
		prices, sales := d.newJob("prices", lastPrices), d.newJob("sales", pricedSales)
		prices.post(reading("bad", "x", 1, "n/a"), reading("good", "x", 5, 2))
		sales.caughtUp()
		sales.postTo("l", reading("sale", "x", 9, 12))
		prices.post(change)
		sales.settlesAt()
		equal(t, "a refusal says why, when the row is "+name, sales.status().RefusedEvents > 0, true)
		d.restart()
		d.job("prices").post(reading("bad", "x", 1, 4))
		d.job("sales").settlesAt(`x@0 open 1 {"v":48}`)
	}
}

func TestRowsOfForeverCloseAndStayCorrectableDownAChain(t *testing.T) {
	const forever = `"lateness":"forever",`
	d := newFolder(t)
	up := d.newJob("up", tens(forever))
	down := d.newJob("down", rollUp("up", "1m", forever))
	up.post(reading("a", "x", 1, 5))
	up.advance(instant.Max)
	down.settlesAt(`x@0 closing 1 {"v":5}`)
	equal(t, "the watermark", down.status().Watermark, instant.Max)
	up.post(reading("a", "x", 1, 6), reading("b", "x", 30, 1))
	down.settlesAt(`x@0 closing 2 {"v":7}`)

	for field, text := range map[string]string{"lateness": rollUp("up", "1m", `"lateness":"1000d",`), "retention": tens(forever + `"retention":"1d",`)} {
		parsed, err := d.config.ParseSpec([]byte(text))
		if err == nil {
			_, _, err = d.Create("refused", parsed)
		}
		if err == nil || fault.From(err).Field != field {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
