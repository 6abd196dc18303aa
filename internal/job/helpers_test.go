package job

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/metrics"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/writer"
)

const tumbling = `{"input":{"key":"k","time_unit":"ms"},"window":{"type":"tumbling","size":"10s"}}`

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// fixture is one job in a data folder of its own.
type fixture struct {
	*Job
	t        *testing.T
	dir      string
	registry *Registry
	config   Config
}

func newFixture(t *testing.T, source string) *fixture { return newFixtureWith(t, source, Config{}) }

func newFixtureWith(t *testing.T, source string, config Config) *fixture {
	if *alwaysCold && config.MaxMemory == 0 {
		config = chilled(config)
	}
	f := &fixture{t: t, dir: t.TempDir(), config: config}
	f.open()
	t.Cleanup(func() { check(t, f.registry.Close()) })
	parsed, err := f.registry.config.ParseSpec([]byte(source))
	check(t, err)
	f.Job, _, err = f.registry.Create("j", parsed)
	check(t, err)
	return f
}

func (f *fixture) open() {
	var err error
	f.config.Log, f.config.Metrics = slog.New(slog.DiscardHandler), metrics.New()
	f.registry, err = Open(f.dir, f.config)
	check(f.t, err)
	<-f.registry.Ready()
	f.Job = f.registry.jobs.find("j")
}

// crash restarts from the file as it is now, without the checkpoint of a clean stop.
func (f *fixture) crash() {
	path := f.writer.File().Path
	var file []byte
	for stable := false; !stable; {
		_ = f.writer.Sync(f.t.Context()) // A job that is out of service writes nothing more.
		before := file
		var err error
		file, err = os.ReadFile(path)
		check(f.t, err)
		stable = bytes.Equal(before, file) // Otherwise a chore may have torn the copy.
	}
	check(f.t, f.registry.Close())
	check(f.t, os.WriteFile(path, file, 0o600))
	f.open()
}

// occupyWriter keeps the job's writer busy until release is called.
func (f *fixture) occupyWriter() (release func()) {
	occupied, released := make(chan struct{}), make(chan struct{})
	occupy := sync.OnceFunc(func() {
		close(occupied)
		<-released
	})
	go func() {
		// The job may be stopped meanwhile, and the error then says only that.
		_ = f.writer.Inspect(context.Background(), func(*engine.Engine, journal.View) error {
			occupy()
			return nil
		})
	}()
	<-occupied
	return func() { close(released) }
}

// nothingPinned is what lowestPin returns for a job that has no pins.
const nothingPinned = uint64(math.MaxUint64)

// lowestPin returns the version after which the job's journal is pinned.
func (f *fixture) lowestPin() uint64 {
	version, _ := f.writer.Pins.Lowest()
	return version
}

func put(id, key string, ms int64) string {
	return fmt.Sprintf(`{"id":%q,"k":%q,"time":%d}`, id, key, ms)
}

func (f *fixture) batch(lines ...string) *writer.Write {
	batch, err := f.Settings().NewReader().Input(0).ReadBatch([]byte(strings.Join(lines, "\n")), false)
	check(f.t, err)
	return &writer.Write{Command: engine.Command{Kind: engine.Batch, Lines: batch.Lines}}
}

func (f *fixture) submit(w *writer.Write) *writer.Receipt {
	f.t.Helper()
	receipt, err := f.Submit(f.t.Context(), w)
	check(f.t, err)
	return receipt
}

func (f *fixture) post(lines ...string) *writer.Receipt { return f.submit(f.batch(lines...)) }

func (f *fixture) advance(to int64) {
	f.submit(&writer.Write{Command: engine.Command{Kind: engine.Advance, To: to}})
}

func (f *fixture) status() Status {
	status, err := f.Status()
	check(f.t, err)
	return status
}

func (f *fixture) rows(version *uint64) (all []row.Row) {
	listing, err := f.Reader().Results(f.t.Context(), row.All, version)
	check(f.t, err)
	for rows, err := range listing.All(context.Background()) {
		check(f.t, err)
		all = append(all, rows...)
	}
	return all
}
