package writer

import (
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/monitor"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/spill"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/zone"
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

type noSinks struct{}

func (noSinks) Check(_, _ *spec.Spec) error                    { return nil }
func (noSinks) Loaded(*spec.Spec, map[string]uint64)           {}
func (noSinks) Patched(*spec.Spec)                             {}
func (noSinks) Cursors(*spec.Spec) (map[string]uint64, func()) { return nil, nil }

// fixture is the writer of one job in a data folder of its own.
type fixture struct {
	*Writer
	t *testing.T
}

// newFixture starts a job with a spec. faults may be nil.
func newFixture(t *testing.T, source string, faults store.Faults) *fixture {
	folder, err := store.OpenFolder(t.TempDir(), faults)
	check(t, err)
	parsed, err := spec.ParseNew([]byte(source), rules.Current, zone.Embedded(), nil)
	check(t, err)
	file, err := folder.Create("j", parsed, store.Origin{})
	check(t, err)
	f := &fixture{t: t}
	f.start(file)
	t.Cleanup(func() {
		check(t, f.Stop(ErrStopping, false))
		check(t, folder.Close())
	})
	return f
}

func (f *fixture) start(file store.File) {
	config := Config{Log: slog.New(slog.DiscardHandler), Memory: spill.NewBudget(0), Edition: rules.Current, Zones: zone.Embedded()}
	f.Writer = Open(file, config)
	f.Start(monitor.None{}, noSinks{})
	check(f.t, f.Head().Err)
}

// restart loads the job again, without a checkpoint.
func (f *fixture) restart() {
	check(f.t, f.Stop(ErrStopping, false))
	f.start(f.File())
}

// onWriter runs a function on the writer's goroutine, and does not wait for the disk.
func (f *fixture) onWriter(run func(*loop) error) error {
	return f.do(f.t.Context(), &call{run: run})
}

func put(id string, ms int64) string {
	return fmt.Sprintf(`{"id":%q,"k":"x","time":%d}`, id, ms)
}

func (f *fixture) batch(lines ...string) *Write {
	batch, err := f.Settings().NewReader().Input(0).ReadBatch([]byte(strings.Join(lines, "\n")), false)
	check(f.t, err)
	return &Write{Command: engine.Command{Kind: engine.Batch, Lines: batch.Lines}}
}

func advance(to int64) *Write { return &Write{Command: engine.Command{Kind: engine.Advance, To: to}} }

func (f *fixture) submit(w *Write) *Receipt {
	f.t.Helper()
	receipt, err := f.Submit(f.t.Context(), w)
	check(f.t, err)
	return receipt
}
