package resolve_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/resolve"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is an engine over a store in memory. It is the resolve.Applier of its own commands, and
// counts the engine's runs.
type fixture struct {
	*engine.Engine
	t     *testing.T
	store *store.Store
	specs journal.Specs

	foresees bool
	reading  bool
	runs     int
	expiries int
}

func newFixture(t *testing.T, text string) *fixture {
	job, err := spec.Parse([]byte(text))
	check(t, err)
	file, err := store.NewMemoryFolder().Create("job", job, store.Origin{})
	check(t, err)
	s, err := store.Open(file)
	check(t, err)
	specs := journal.Specs{ByRules: []journal.Compiled{journal.Compile(job)}, Lineage: new(store.Lineage)}
	return &fixture{Engine: engine.New(job, specs.Latest().Plan, nil), t: t, store: s, specs: specs, foresees: true}
}

func (f *fixture) Foresee(ctx context.Context, cmd *engine.Command, known *facts.Set, exhaustive bool) error {
	if !f.foresees && !exhaustive {
		return nil
	}
	return f.Engine.Foresee(ctx, cmd, known, exhaustive)
}

func (f *fixture) Apply(ctx context.Context, cmd *engine.Command, known *facts.Set) (*engine.Commit, error) {
	if f.reading {
		f.t.Error("the engine runs inside a read transaction")
	}
	f.runs++
	return f.Engine.Apply(ctx, cmd, known)
}

func (f *fixture) view(read func(resolve.Source) error) error {
	f.reading = true
	defer func() { f.reading = false }()
	return journal.ViewOf(f.store, f.specs).Source(func(source resolve.Source) error { return read(countingSource{source, f}) })
}

// countingSource counts the scans for what expires.
type countingSource struct {
	resolve.Source
	f *fixture
}

func (s countingSource) Expiry(from *engine.State, to facts.Expiry) (engine.Expiry, error) {
	s.f.expiries++
	return s.Source.Expiry(from, to)
}

// send commits a batch, and returns how many of its lines had each outcome.
func (f *fixture) send(body string) string {
	f.t.Helper()
	batch, err := f.specs.Latest().Schema.NewReader().Input(0).ReadBatch([]byte(body), false)
	check(f.t, err)
	f.runs = 0
	commit, err := resolve.Apply(f.t.Context(), f, &engine.Command{Lines: batch.Lines, Now: time.Now().UnixMilli()}, f.view)
	check(f.t, err)
	record := &store.Commit{State: commit.State, Outcomes: commit.Outcomes, Changes: commit.Changes.Len()}
	check(f.t, f.store.Update(func(u *store.Update) {
		u.Append(record, batch.Lines, func() []store.Chunk { return store.PackLines(batch.Lines) }, commit)
	}))
	counts := map[string]int{}
	for _, outcome := range commit.Outcomes {
		counts[outcome.String()]++
	}
	return fmt.Sprint(counts)
}

// events returns 500 events, each of its own key, whose IDs start with a prefix.
func events(prefix string, seconds, value int) string {
	var body strings.Builder
	for n := range 500 {
		fmt.Fprintf(&body, `{"id":"%s%d","k":"k%[2]d","time":%d,"v":%d}`+"\n", prefix, n, seconds, value)
	}
	return body.String()
}

func TestUsualCommandsTakeOneRunAndNoneTakesMany(t *testing.T) {
	const sessions = `{"input":{"key":"k","time_unit":"s","watermark":{"delay":"0s"}},"window":{"type":"session","gap":"10s"},
		"lateness":"5s","retention":"1h","aggregates":{"sum":{"fn":"sum","field":"v"}}}`
	steps := []struct{ name, body, outcomes string }{
		{"new events", events("a", 100, 1), "map[inserted:500]"},
		{"a resend of active events", events("a", 100, 1), "map[unchanged:500]"},
		{"corrections", events("a", 100, 2), "map[replaced:500]"},
		{"events that seal the first", events("b", 200, 1), "map[inserted:500]"},
		{"a resend of sealed events", events("a", 100, 2), "map[unchanged:500]"},
		{"corrections of sealed events", events("a", 100, 3), "map[refused:500]"},
		{"events that would join final sessions", events("c", 105, 1), "map[refused:500]"},
		{"old events that join live sessions", events("d", 191, 1), "map[inserted:500]"},
		{"events that make the others expire", events("e", 9000, 1), "map[inserted:500]"},
		{"expired IDs, used again", events("a", 9000, 1), "map[inserted:500]"},
	}
	for foresees, mostRuns := range map[bool]int{true: 1, false: 3} {
		f := newFixture(t, sessions)
		f.foresees = foresees
		for _, step := range steps {
			if outcomes := f.send(step.body); outcomes != step.outcomes || f.runs > mostRuns {
				t.Errorf("%s, foreseen %t: got %s in %d runs, want %s in at most %d", step.name, foresees, outcomes, f.runs, step.outcomes, mostRuns)
			}
		}
	}
}

func TestALineThatChangesNothingReadsNoExpiry(t *testing.T) {
	f := newFixture(t, `{"input":{"time_unit":"s","revision":"r","watermark":{"delay":"0s"}},
		"window":{"type":"tumbling","size":"10s"},"retention":"1h"}`)
	f.send(`{"id":"sealed","r":2,"time":1}`)
	f.send(`{"id":"active","r":2,"time":100}`)
	f.expiries = 0
	outcomes := f.send(`{"id":"active","r":1,"time":90000} {"id":"sealed","r":3,"time":90000}`)
	if outcomes != "map[refused:1 unchanged:1]" || f.expiries > 0 {
		t.Errorf("got %s after %d scans", outcomes, f.expiries)
	}
}
