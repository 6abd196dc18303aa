package job

import (
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/metrics"
	"github.com/errata-stream/errata/internal/row"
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
	f.Job = f.registry.find("j")
}

// crash restarts from the file as it is now, without the checkpoint of a clean stop.
func (f *fixture) crash() {
	f.mu.Lock()
	f.catchUp()
	file, err := os.ReadFile(f.file.Path)
	f.mu.Unlock()
	check(f.t, err)
	check(f.t, f.registry.Close())
	check(f.t, os.WriteFile(f.file.Path, file, 0o600))
	f.open()
}

func put(id, key string, ms int64) string {
	return fmt.Sprintf(`{"id":%q,"k":%q,"time":%d}`, id, key, ms)
}

func (f *fixture) batch(lines ...string) *Write {
	batch, err := f.NewReader().Input(0).ReadBatch([]byte(strings.Join(lines, "\n")), false)
	check(f.t, err)
	return &Write{Command: engine.Command{Kind: engine.Batch, Lines: batch.Lines}}
}

func (f *fixture) submit(w *Write) *Receipt {
	f.t.Helper()
	receipt, err := f.Submit(f.t.Context(), w)
	check(f.t, err)
	return receipt
}

func (f *fixture) post(lines ...string) *Receipt { return f.submit(f.batch(lines...)) }

func (f *fixture) advance(to int64) {
	f.submit(&Write{Command: engine.Command{Kind: engine.Advance, To: to}})
}

func (f *fixture) status() Status {
	status, err := f.Status()
	check(f.t, err)
	return status
}

func (f *fixture) rows(version *uint64) (all []row.Row) {
	listing, err := f.Results(f.t.Context(), row.All, version)
	check(f.t, err)
	for rows, err := range listing.All() {
		check(f.t, err)
		all = append(all, rows...)
	}
	return all
}
