package job

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/errata-stream/errata/internal/bubble"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/longtest"
	"github.com/errata-stream/errata/internal/metrics"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/rewrite"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/task"
)

// simulation is a client that repeats each request until it succeeds, as the API tells
// it to, against a store whose nth step fails.
type simulation struct {
	t        *testing.T
	dir      string
	config   Config
	registry *Registry
	steps    atomic.Int64
	failAt   int64
	failures int64 // in a row
	seen     map[uint64]string
}

func (s *simulation) fault(string) error {
	if n := s.steps.Add(1); n >= s.failAt && n < s.failAt+s.failures {
		return []error{syscall.EIO, syscall.ENOSPC}[s.failAt%2]
	}
	return nil
}

func (s *simulation) restart() {
	if s.registry != nil {
		check(s.t, s.registry.Close())
	}
	var err error
	s.config.Log = slog.New(slog.DiscardHandler)
	s.config.Metrics = metrics.New()
	s.config.Faults = s.fault
	s.registry, err = Open(s.dir, s.config)
	check(s.t, err)
	<-s.registry.Ready()
	for _, j := range s.registry.List() {
		if j.Spec() == nil { // it could not be opened, and its error asks for this
			s.restart()
			return
		}
	}
}

func (s *simulation) retry(request func() error) {
	s.t.Helper()
	err := request()
	for attempt := 0; err != nil && attempt < 20; attempt++ {
		time.Sleep(time.Second)
		if strings.Contains(err.Error(), "restart the server") {
			s.restart()
		}
		err = request()
	}
	check(s.t, err)
}

func (s *simulation) on(name string, request func(*Job) error) {
	s.t.Helper()
	s.retry(func() error {
		j, err := s.registry.Get(name)
		if err != nil {
			return err
		}
		defer s.watch(j)
		return request(j)
	})
}

// watch is a reader, whether or not the last request succeeded. What it has seen of a
// version must be what it sees from then on.
func (s *simulation) watch(j *Job) {
	latest, _, err := j.Reader().Watch()
	if err != nil || j.Name() != "j" {
		return
	}
	if _, ahead := s.seen[latest+1]; ahead {
		s.t.Fatalf("version %d has vanished", latest+1)
	}
	entries, _, _ := j.Reader().Changelog(read.After(max(j.Reader().Floor(), latest-min(latest, 2))))
	for _, entry := range entries {
		if before, seen := s.seen[entry.Version]; seen {
			equal(s.t, "a version that was seen", fmt.Sprint(entry), before)
		}
		s.seen[entry.Version] = fmt.Sprint(entry)
	}
}

func (s *simulation) write(from, before int) {
	for n := from; n < before; n++ {
		s.on("j", func(j *Job) error {
			w, err := seededWrite(j, n, 6)
			check(s.t, err)
			receipt, err := j.Submit(s.t.Context(), w)
			if err == nil {
				equal(s.t, "version", receipt.Version, uint64(n+1))
			}
			return err
		})
	}
}

func (s *simulation) export(name string) (export []byte) {
	s.on(name, func(j *Job) (err error) {
		export, err = exportOf(j)
		return err
	})
	return export
}

// ignoring takes an error that says that an earlier attempt did the work.
func ignoring(code fault.Code, err error) error {
	if err != nil && fault.From(err).Code == code {
		return nil
	}
	return err
}

// run returns the exports of a job, its fork and its copy.
func (s *simulation) run() [][]byte {
	parsed, err := spec.Parse([]byte(historySpec(`"window":{"type":"tumbling","size":"1s"},"retention":"1s"`, "v")))
	check(s.t, err)
	s.restart()
	defer func() { check(s.t, s.registry.Close()) }()
	s.retry(func() error { _, _, err := s.registry.Create("j", parsed); return err })
	s.write(0, 4)
	s.on("j", func(j *Job) error { _, err := j.Checkpoint(); return err })
	s.on("j", func(j *Job) error {
		_, _, err := s.registry.Fork(context.Background(), j, "fork", parsed, FromHistory)
		return err
	})
	s.on("fork", func(j *Job) error {
		<-j.Replayed()
		if status, err := j.Status(); err != nil || status.Fork.Done {
			return err
		}
		s.restart()
		return errors.New("the replay stopped")
	})
	s.write(4, 18)
	s.on("j", func(j *Job) error { return j.Patch([]byte(`{"inputs":{"a":{"watermark":{"max_future":"1h"}}}}`)) })
	s.restart()
	backup := s.export("j")
	s.retry(func() error {
		_, err := s.registry.Import(s.t.Context(), "copy", bytes.NewReader(backup), false)
		return ignoring(fault.JobExists, err)
	})
	s.write(18, 20)
	exports := [][]byte{s.export("j"), s.export("fork"), s.export("copy")}
	s.retry(func() error { return ignoring(fault.UnknownJob, s.registry.Delete("fork")) })
	s.restart()
	equal(s.t, "jobs", len(s.registry.List()), 2)
	return exports
}

// TestEveryStorageStepCanFail includes each commit that is written and then reports a failure.
func TestEveryStorageStepCanFail(t *testing.T) { inHotAndCold(t, failEachStep) }

func failEachStep(t *testing.T, config Config) {
	simulate := func(failAt, failures int64) (exports [][]byte, steps int64) {
		bubble.Test(t, func(t *testing.T) {
			s := &simulation{t: t, dir: t.TempDir(), config: config, failAt: failAt, failures: failures, seen: map[uint64]string{}}
			exports, steps = s.run(), s.steps.Load()
		})
		return exports, steps
	}
	want, steps := simulate(0, 0)
	// A cold job has several times the steps, most of which are alike.
	stride := max(1, steps/int64(longtest.Size(25, 300)))
	if config.MaxMemory == 0 {
		stride = 1
	}
	for n := int64(1); n <= steps && !t.Failed(); n += stride {
		if got, _ := simulate(n, 1+n%3); fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("failing step %d of %d changed the outcome", n, steps)
		}
	}
}

// runTask repeats a request for a task until the job's lineage has that many migrations and erasures. A task
// that is reported as failed must have changed nothing.
func (s *simulation) runTask(request task.Request, generation int) {
	s.on("j", func(j *Job) error {
		generationOf := func() int { return j.Settings().Specs.Lineage.Generation() }
		if err := j.writer.Sync(s.t.Context()); err != nil {
			return err
		}
		if !j.Tasks().IsBusy() && generationOf() < generation {
			if err := j.Tasks().Start(s.t.Context(), request); err != nil {
				return err
			}
		}
		err := j.Tasks().Wait(s.t.Context())
		if status := j.Tasks().Status(); status.State == task.Failed && j.writer.Sync(s.t.Context()) == nil {
			equal(s.t, "the generation after "+status.Detail, generationOf(), generation-1)
		}
		return err
	})
	clear(s.seen)
}

// rewrite returns the rows of a job that has been migrated and has had an erasure, between writes.
func (s *simulation) rewrite() (rows string) {
	parsed, err := spec.Parse([]byte(historySpec(`"window":{"type":"session","gap":"1s"}`, "v")))
	check(s.t, err)
	s.restart()
	defer func() { check(s.t, s.registry.Close()) }()
	s.retry(func() error { _, _, err := s.registry.Create("j", parsed); return err })
	write := func(from, before int) {
		for n := from; n < before; n++ {
			s.on("j", func(j *Job) error {
				w, err := seededWrite(j, n, 6)
				check(s.t, err)
				return errorOf(j.Submit(s.t.Context(), w))
			})
		}
	}
	write(0, 10)
	s.runTask(task.Request{Spec: []byte(historySpec(`"window":{"type":"tumbling","size":"1s"}`, "v"))}, 1)
	write(10, 12)
	s.runTask(task.Request{Erase: &rewrite.Criteria{Key: []string{"k1"}}}, 2)
	write(12, 13)
	s.restart()
	s.on("j", func(j *Job) error {
		listing, err := j.Reader().Results(s.t.Context(), row.All, nil)
		if err != nil {
			return err
		}
		rows = ""
		for some, err := range listing.All(s.t.Context()) {
			if err != nil {
				return err
			}
			rows += fmt.Sprint(some)
		}
		return nil
	})
	return rows
}

func errorOf[T any](_ T, err error) error { return err }

func TestEveryStepOfATaskCanFail(t *testing.T) {
	inHotAndCold(t, func(t *testing.T, config Config) {
		simulate := func(failAt, failures int64) (rows string, steps int64) {
			bubble.Test(t, func(t *testing.T) {
				s := &simulation{t: t, dir: t.TempDir(), config: config, failAt: failAt, failures: failures, seen: map[uint64]string{}}
				rows, steps = s.rewrite(), s.steps.Load()
			})
			return rows, steps
		}
		want, steps := simulate(0, 0)
		for n := int64(1); n <= steps && !t.Failed(); n += max(1, steps/int64(longtest.Size(40, 300))) {
			got, _ := simulate(n, 1+n%3)
			equal(t, fmt.Sprintf("the rows after step %d of %d failed", n, steps), got, want)
		}
	})
}

func TestAFullDiskRefusesWritesUntilThereIsRoom(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		var full atomic.Bool
		f := newFixtureWith(t, tumbling, Config{Faults: func(step string) error {
			if step == "commit" && full.Load() {
				return fmt.Errorf("file resize error: %s", syscall.ENOSPC.Error())
			}
			return nil
		}})
		f.post(put("a", "x", 1))
		want := f.everything()
		full.Store(true)
		for range 3 {
			_, err := f.Submit(t.Context(), f.batch(put("b", "x", 2)))
			equal(t, "a write", fault.From(err).Code, fault.StorageFull)
			equal(t, "reads", f.everything(), want)
		}
		full.Store(false)
		time.Sleep(time.Second)
		equal(t, "inserted", f.post(put("b", "x", 2)).Lines[engine.Inserted], 1)
	})
}

func TestAPanicTakesOnlyItsJobOutOfService(t *testing.T) {
	for name, provoke := range map[string]func(*Job){
		"a read": func(j *Job) {
			_ = j.writer.Inspect(t.Context(), func(*engine.Engine, journal.View) error { panic("bug") })
		},
		"a task": func(j *Job) {
			j.tasks.Go(func(context.Context) { panic("bug") })
			j.tasks.Stop()
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, tumbling)
			other, _, err := f.registry.Create("other", f.Spec())
			check(t, err)
			f.post(put("a", "x", 1))
			want := f.everything()
			provoke(f.Job)
			_, err = f.Submit(t.Context(), f.batch(put("b", "x", 2)))
			equal(t, "a write", fault.From(err).Code, fault.Unavailable)
			_, err = other.Submit(t.Context(), f.batch(put("b", "x", 2)))
			check(t, err)
			f.crash()
			equal(t, "after a restart", f.everything(), want)
		})
	}
}

func TestAPanicInAWriteLosesOnlyThatWrite(t *testing.T) {
	f := newFixture(t, tumbling)
	f.post(put("a", "x", 1))
	want, w := f.everything(), f.batch(put("b", "x", 2), put("c", "x", 3))
	w.Lines[1].Input = 9
	_, err := f.Submit(t.Context(), w)
	equal(t, "the write", fault.From(err).Code, fault.Unavailable)
	equal(t, "reads", f.everything(), want)
}
