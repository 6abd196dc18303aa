package job

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
)

// replayed returns another job of the folder, once its replay has ended.
func (f *fixture) replayed(name string) *fixture {
	other := &fixture{Job: f.registry.jobs.find(name), t: f.t, dir: f.dir, registry: f.registry}
	<-other.Replayed()
	return other
}

func (f *fixture) forkAs(name, source string) *fixture {
	parsed, err := spec.Parse([]byte(source))
	check(f.t, err)
	_, _, err = f.registry.Fork(context.Background(), f.Job, name, parsed, FromHistory)
	check(f.t, err)
	fork := f.replayed(name)
	check(f.t, fork.status().Fork.Err)
	return fork
}

// stalledFork makes a fork whose replay has not begun, as a restart would find it.
func (f *fixture) stalledFork(name string) *fixture {
	status := f.status()
	file, err := f.registry.folder.Create(name, f.Spec(),
		store.Origin{Job: f.Name(), Incarnation: f.Incarnation(), Floor: status.Floor, Through: status.Version})
	check(f.t, err)
	j := f.registry.jobs.open([]store.File{file})[0]
	j.connectSources(f.registry.jobs.upstream, false)
	j.writer.Start(j.monitor, j.sinks)
	j.runner.Resume()
	return &fixture{Job: j, t: f.t}
}

func TestForkOfATrimmedJobKeepsAssignedIDs(t *testing.T) {
	for _, window := range []string{tumblingWindow, slidingWindow, sessionWindow} {
		for _, rounds := range []int{4, 5, 12} {
			f := newFixture(t, retaining(window))
			f.post(`{"k":"old","time":1}`, `{"k":"far","time":900000}`)
			for i := range rounds {
				f.post(fmt.Sprintf(`{"time":%d}`, i*10_000), `{"k":"far","time":900001}`)
				f.round(i, 2)
			}
			want := f.contents()
			equal(t, "has the early ID", strings.Contains(want, " ~1-2 "), true)
			fork := f.forkAs("fork", retaining(window))
			equal(t, "fork", fork.contents(), want)
			equal(t, "its fork", fork.forkAs("second", retaining(window)).contents(), want)
			kept := f.forkAs("kept", `{"input":{"key":"k","time_unit":"ms"},"window":`+window+`}`)
			equal(t, "fork of a fork with no retention", kept.forkAs("third", retaining(window)).contents(), want)
			f.crash()
			for _, name := range []string{"fork", "second", "third"} {
				fork = f.replayed(name)
				equal(t, name, fork.contents(), want)
				equal(t, "retracted", fork.post(`{"_op":"retract","id":"~1-2"}`).Lines[engine.Retracted], 1)
			}
		}
	}
}

func TestForkResumesAfterARestart(t *testing.T) {
	f := newFixture(t, retaining(tumblingWindow))
	for i := range 8 {
		f.round(i, 2)
	}
	want, fork := f.contents(), f.stalledFork("fork")
	_, err := fork.Submit(t.Context(), fork.batch(put("a", "x", 1)))
	equal(t, "a write", fault.From(err).Code, fault.Unavailable)
	equal(t, "a patch", fault.From(fork.Patch([]byte(`{}`))).Code, fault.Unavailable)
	equal(t, "done", fork.status().Fork.Done, false)
	f.advance(1e6) // all that the fork needs expires, and the last checkpoint must not free it
	check(t, f.registry.Close())
	f.open()
	fork = f.replayed("fork")
	check(t, fork.status().Fork.Err)
	equal(t, "contents", fork.contents(), want)
	equal(t, "inserted", fork.post(put("a", "x", 1e5)).Lines[engine.Inserted], 1)
	equal(t, "the lowest pin", f.lowestPin(), nothingPinned)
}

func TestForkStopsWhenItsSourceIsDeleted(t *testing.T) {
	f := newFixture(t, tumbling)
	f.post(put("a", "x", 1))
	running := f.stalledFork("running")
	check(t, f.registry.Delete("j"))
	running.tasks.Go(running.fork.Run)
	equal(t, "reason", fault.From(f.replayed("running").status().Fork.Err).Code, fault.UnknownJob)
	_, _, err := f.registry.Create("j", f.Spec()) // only its name is the same
	check(t, err)
	check(t, f.registry.Close())
	f.open()
	progress := f.replayed("running").status().Fork
	equal(t, "reason", !progress.Done && strings.Contains(progress.Err.Error(), "source has been deleted"), true)
}

func TestForkListsARefusedTransaction(t *testing.T) {
	f := newFixture(t, strings.Replace(tumbling, "{", `{"lateness":"1m",`, 1))
	f.advance(10_000)
	w := f.batch(put("late", "x", 1), put("fine", "x", 15_000))
	w.Kind = engine.Transaction
	f.submit(w)
	f.post(put("next", "x", 15_000))
	f.forkAs("fork", tumbling)
	f.crash()
	fork := f.replayed("fork")
	refused, _, err := fork.Reader().Refused(t.Context(), read.RefusedFilter{}, 0, 10)
	check(t, err)
	equal(t, "refused", len(refused), 2)
	equal(t, "line", string(refused[1].Raw), put("fine", "x", 15_000))
	equal(t, "version", refused[1].Version, 2)
	equal(t, "active", fork.status().ActiveEvents, 1)
	equal(t, "a fork that allows it", fork.forkAs("second", string(f.Spec().Source)).contents(), f.contents())
}
