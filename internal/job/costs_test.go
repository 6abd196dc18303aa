package job

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/resolve"
	"github.com/errata-stream/errata/internal/writer"
)

func TestCorrectingABridgeDoesNotDivideItsSession(t *testing.T) {
	allocations := func(events int) float64 {
		f := newFixture(t, `{"input":{"time_unit":"s"},"window":{"type":"session","gap":"90s"},"aggregates":{"d":{"fn":"distinct","field":"v"}}}`)
		var lines []string
		for i := range events {
			lines = append(lines, reading(fmt.Sprint(i), "", 60*i, i))
		}
		f.post(lines...)
		middle, round := events/2, 0
		count := testing.AllocsPerRun(3, func() {
			round++
			f.post(reading(fmt.Sprint(middle), "", 60*middle+round, -round), retraction("7"), reading("7", "", 60*7, -round))
		})
		equal(t, "the values", string(f.rows(nil)[0].Values), fmt.Sprintf(`{"d":%d}`, events-1))
		return count
	}
	if small, large := allocations(100), allocations(10_000); large > 2*small {
		t.Fatalf("a correction makes %.0f allocations in a small session, and %.0f in a large one", small, large)
	}
}

func TestAStrayEventDoesNotKeepLaterCommits(t *testing.T) {
	for _, window := range []string{tumblingWindow, slidingWindow, sessionWindow} {
		for _, retracted := range []bool{false, true} {
			f := newFixture(t, retaining(window))
			strays := []string{put("stray", "far", 1e9)}
			for i := 0; i < 100 && !retracted; i++ {
				strays = append(strays, put(fmt.Sprint("stray ", i), "far", 1e9))
			}
			f.post(strays...)
			if retracted {
				f.post(retraction("stray"))
			}
			const rounds = 16
			for i := range rounds {
				f.round(i, 200)
			}
			equal(t, "most commits have expired", f.Reader().Floor() > rounds, true)
			equal(t, "they have left the disk", f.keepsVersion(rounds/2), false)
			f.verify()
			_, err := f.Reader().Event(t.Context(), "stray")
			equal(t, "the stray is there", err == nil, !retracted)
		}
	}
}

func TestCommitsOfALoadThatIsAheadOfTheWatermarkAreKept(t *testing.T) {
	f := newFixture(t, retaining(tumblingWindow))
	var lines []string
	for i := range 4000 {
		lines = append(lines, put(fmt.Sprint(i), "x", int64(100*i)))
	}
	f.post(lines...)
	for to := int64(0); to < 400_000; to += 10_000 {
		f.advance(to)
	}
	equal(t, "the floor", f.Reader().Floor(), 0)
}

func TestNoRowOrWatermarkLiesOutsideTheYearsThatCanBeWritten(t *testing.T) {
	for window, times := range map[string][4]string{ // refused, accepted, accepted, refused
		`{"type":"calendar","unit":"week"}`:           {"", "0001-01-01", "9999-12-26 23:59", "9999-12-27"},
		`{"type":"sliding","size":"2d","slide":"1d"}`: {"0001-01-01 23:59", "0001-01-02", "9999-12-29 23:59", "9999-12-30"},
		`{"type":"session","gap":"1h"}`:               {"", "0001-01-01", "9999-12-31 22:59:59.999", "9999-12-31 23:00"},
		`null`:                                        {"", "0001-01-01", "9999-12-31 23:59:59.998", "9999-12-31 23:59:59.999"},
	} {
		f := newFixture(t, `{"window":`+window+`}`)
		f.post(timed("first", times[1], 1), timed("last", times[2], 1))
		for _, at := range []string{times[0], times[3]} {
			if at != "" {
				_, err := f.Submit(t.Context(), f.batch(timed("out", at, 1)))
				refusedFor(t, err, fault.InvalidEvent, "time", "where no time can be written")
			}
		}
	}
	f := newFixture(t, `{"input":{"watermark":{"delay":"1h"}}}`)
	equal(t, "the watermark", f.post(timed("a", "0001-01-01", 1)).Watermark, engine.Initial.Watermark)
}

// countdown is a context that ends once it has been asked some number of times.
type countdown struct {
	context.Context
	left atomic.Int64
}

func (c *countdown) Err() error {
	if c.left.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

func TestWorkThatIsCancelledAtAnyPointChangesNothing(t *testing.T) {
	const folds = `"aggregates":{"list":{"fn":"custom","init":"0","step":"acc * 2 + v"},` +
		`"sum":{"fn":"custom","init":"0","step":"acc + v","merge":"a + b"}}`
	for name, settings := range map[string]string{
		"folds":  `"inputs":{"l":{"key":"k","time_unit":"s"},"r":{"key":"k","time_unit":"s"}},"emit":"fired","lateness":"1h"`,
		"a join": `"inputs":{"l":{"key":"k","time_unit":"s"},"r":{"key":"k","time_unit":"s"}},"join":{"type":"asof","left":"l","right":"r","map":{"v":"r.v ?? 0"}}`,
	} {
		source := `{` + settings + `,"window":{"type":"tumbling","size":"1h"},` + folds + `}`
		f, undisturbed := newFixture(t, source), newFixture(t, source)
		var lefts []string
		for i := range 300 {
			lefts = append(lefts, reading(fmt.Sprint(i), "x", i, 1))
		}
		rights := []string{reading("a", "x", 100, 2), reading("b", "x", 200, 3)}
		for _, f := range []*fixture{f, undisturbed} {
			f.postTo("l", lefts...)
			f.advance(map[string]int64{"folds": 3_600_000}[name])
		}
		batch, err := f.Settings().NewReader().Input(1).ReadBatch([]byte(strings.Join(rights, "\n")), false)
		check(t, err)
		check(t, f.writer.Inspect(t.Context(), func(e *engine.Engine, view journal.View) error {
			for asked := int64(0); ; asked += 1 + asked/4 {
				ctx := &countdown{Context: t.Context()}
				ctx.left.Store(asked)
				_, err := e.LiveRows(ctx, engine.Everything)
				if err == nil {
					_, err = resolve.Apply(ctx, e, &engine.Command{Lines: batch.Lines, DryRun: true}, view.Source)
				}
				if !errors.Is(err, context.Canceled) {
					equal(t, "the work was long enough to be cut short", asked > 100, true)
					return err
				}
			}
		}))
		equal(t, "the rows of "+name, f.rows(nil), undisturbed.rows(nil))
		f.postTo("r", rights...)
		undisturbed.postTo("r", rights...)
		equal(t, "the rows of "+name+" after a write", f.rows(nil), undisturbed.rows(nil))
	}
}

// endless is a spec whose fold of a thousand events takes minutes.
const endless = `{"input":{"time_unit":"s"},"window":{"type":"tumbling","size":"1h"},
	"aggregates":{"x":{"fn":"custom","init":0,"step":"let l = split(v, ''); sum(l, sum(l, 7 / (#index + 3)))"}}}`

// stick starts a write that would take minutes, and returns once the writer has it.
func (f *fixture) stick(ctx context.Context) <-chan error {
	var lines []string
	for i := range 1000 {
		lines = append(lines, reading(fmt.Sprint(i), "", i, strings.Repeat("a", 400)))
	}
	write, answer := f.batch(lines...), make(chan error, 1)
	go func() {
		_, err := f.Submit(ctx, write)
		answer <- err
	}()
	f.until(func(Status) bool {
		probe, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		defer cancel()
		return errors.Is(f.writer.Sync(probe), context.DeadlineExceeded)
	})
	return answer
}

func TestAWriteEndsWhenItIsCancelledOrItsJobIsDeleted(t *testing.T) {
	d := newFolder(t)
	stuck := d.newJob("stuck", endless)
	ctx, cancel := context.WithCancel(t.Context())
	answer := stuck.stick(ctx)
	cancel()
	equal(t, "the cancelled write's error", <-answer, error(writer.ErrGivenUp))
	equal(t, "the version of the next write", stuck.post(reading("a", "", 1, "a")).Version, 1)

	answer = stuck.stick(t.Context())
	check(t, d.Delete("stuck"))
	equal(t, "the deleted job's write", fault.From(<-answer).Code, fault.Unavailable)
}

func TestAForkOrAChainThatReadsSlowlyCanBeDeleted(t *testing.T) {
	const slowly = `"map":{"x":"let l = split(v, ''); sum(l, sum(l, 7 / (#index + 3)))"}`
	d := newFolder(t)
	source := d.newJob("source", `{"input":{"time_unit":"s"}}`)
	var lines []string
	for i := range 2000 {
		lines = append(lines, reading(fmt.Sprint(i), "", i, strings.Repeat("a", 400)))
	}
	source.post(lines...)
	d.newJob("chain", `{"input":{"from":"source",`+slowly+`}}`)
	forked, err := d.config.ParseSpec([]byte(`{"input":{"time_unit":"s",` + slowly + `}}`))
	check(t, err)
	_, _, err = d.Fork(context.Background(), source.Job, "fork", forked, FromHistory)
	check(t, err)
	for _, name := range []string{"chain", "fork"} {
		equal(t, "the version of the "+name, d.job(name).status().Version, 0)
		check(t, d.Delete(name))
	}
}

func TestWhatAMapMakesIsBoundedInJoinsChainsAndForks(t *testing.T) {
	const settings = `"window":{"type":"tumbling","size":"1h"},"aggregates":{"x":{"fn":"last","field":"x"}}}`
	var lines []string
	for i := range 300 {
		lines = append(lines, reading(fmt.Sprint(i), "k", 1, strings.Repeat("a", 600)))
	}
	f := newFixtureWith(t, `{"input":{"time_unit":"s"}}`, Config{MaxMemory: 16 << 20})
	f.post(lines...)
	create := func(name, source string, forked bool) *fixture {
		parsed, err := f.registry.config.ParseSpec([]byte(source))
		check(t, err)
		if forked {
			_, _, err = f.registry.Fork(context.Background(), f.Job, name, parsed, FromHistory)
		} else {
			_, _, err = f.registry.Create(name, parsed)
		}
		check(t, err)
		return &fixture{Job: f.registry.jobs.find(name), t: t}
	}

	fork := create("fork", `{"input":{"time_unit":"s","map":{"x":"replace(v, 'a', v)"}},`+settings, true)
	refusedFor(t, fork.until(func(s Status) bool { return s.Fork.Err != nil }).Fork.Err, fault.TooLarge, "", "its map makes")
	chain := create("chain", `{"input":{"from":"j","map":{"x":"replace(v, 'a', v)"}},`+settings, false)
	refusedFor(t, chain.until(func(s Status) bool { return s.Inputs[0].Feed.Problem != nil }).Inputs[0].Feed.Problem, fault.TooLarge, "", "its map makes")

	join := create("join", `{"inputs":{"l":{"key":"k","time_unit":"s"},"r":{"key":"k","time_unit":"s"}},
		"join":{"type":"asof","left":"l","right":"r","map":{"x":"replace(r.v, 'a', r.v)"}},`+settings, false)
	join.postTo("l", lines...)
	before := join.rows(nil)
	right, err := join.Settings().NewReader().Input(1).ReadBatch([]byte(lines[0]), false)
	check(t, err)
	_, err = join.Submit(t.Context(), &writer.Write{Command: engine.Command{Lines: right.Lines}})
	refusedFor(t, err, fault.Overloaded, "", "nothing was written")
	equal(t, "the join's rows", join.rows(nil), before)
}

func TestAJobThatIsSlowToStopHoldsUpNoOther(t *testing.T) {
	d := newFolder(t)
	stuck := d.newJob("stuck", tens(""))
	release := stuck.occupyWriter()
	deleted := make(chan error)
	go func() { deleted <- d.Delete("stuck") }()
	stuck.until(func(Status) bool { return stuck.writer.IsStopping() })
	d.newJob("other", tens(""))
	check(t, d.Delete("other"))
	release()
	check(t, <-deleted)
}

func TestAJobThatIsSlowToRecoverHoldsUpNoOther(t *testing.T) {
	d := newFolder(t)
	d.newJob("slow", tens("")).post(reading("a", "x", 1, 1))
	check(t, d.Close())
	var reads atomic.Int64
	reached, release := make(chan struct{}), make(chan struct{})
	config := *d.config
	config.Faults = func(step string) error {
		if step == "read" && reads.Add(1) == 2 { // the first opens the file
			close(reached)
			<-release
		}
		return nil
	}
	var err error
	d.Registry, err = Open(d.dir, config)
	check(t, err)
	<-reached
	<-d.Listed()
	_, err = d.Get("slow")
	refusedFor(t, err, fault.Unavailable, "", "still being recovered")
	d.newJob("reader", rollUp("slow", "1m", ""))
	d.newJob("other", tens("")).post(reading("a", "x", 1, 1))
	check(t, d.Delete("other"))
	close(release)
	<-d.Ready()
	d.job("reader").settlesAt(`x@0 open 1 {"v":1}`)
}
