package job

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/engine/cold"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spill"
	"github.com/errata-stream/errata/internal/store"
)

var alwaysCold = flag.Bool("cold", false, "give every job that has no limit on memory the settings of chilled")

// chilled returns settings under which a job spills after each request, and few events fill every
// level of its cold state.
func chilled(config Config) Config {
	config.MaxMemory = 1
	config.sizes = cold.Sizes{LeafMembers: 4, LeafBytes: 1 << 10, Parts: 3, TimesPerChunk: 5}
	return config
}

// inHotAndCold runs a test with no limit on memory, and then chilled.
func inHotAndCold(t *testing.T, test func(t *testing.T, config Config)) {
	t.Run("hot", func(t *testing.T) { test(t, Config{}) })
	t.Run("cold", func(t *testing.T) { test(t, chilled(Config{})) })
}

func (f *fixture) inspect(look func(*engine.Engine)) {
	f.t.Helper()
	check(f.t, f.writer.Inspect(f.t.Context(), func(e *engine.Engine, _ journal.View) error {
		look(e)
		return nil
	}))
}

func (f *fixture) checkpoint() {
	f.t.Helper()
	_, err := f.Checkpoint()
	check(f.t, err)
}

func (f *fixture) activeEvents() (text string) {
	for after := (engine.Position{Time: instant.None}); ; {
		page, err := f.Reader().ActiveEvents(f.t.Context(), after, 7)
		check(f.t, err)
		text += fmt.Sprint(page.Events)
		if !page.More {
			return text
		}
		last := page.Events[len(page.Events)-1]
		after = engine.Position{Time: last.Time, Nanos: last.Nanos, ID: []byte(last.ID)}
	}
}

func TestColdJobsAnswerAndExportAsHotOnesDo(t *testing.T) {
	sources := maps.Clone(historySpecs)
	sources["forever"] = strings.Replace(historySpecs["sliding"], `"lateness":"2s"`, `"lateness":"forever"`, 1)
	sources["manual"] = strings.Replace(historySpecs["sliding"], `"lateness":"2s"`, `"lateness":"2s","cleanup":"manual"`, 1)
	for name, source := range sources {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, hot := newFixtureWith(t, source, chilled(Config{})), newFixture(t, source)
			for n := 0; n < 60; n += 10 {
				f.play(n, n+6, 12)
				f.checkpoint()
				f.play(n+6, n+10, 12)
				f.crash()
				hot.play(n, n+10, 12)
				equal(t, "what it reads", f.everything(), hot.everything())
				equal(t, "its active events", f.activeEvents(), hot.activeEvents())
			}
			f.inspect(func(e *engine.Engine) { equal(t, "the job has cold state", e.Cold.InUse(), true) })
			export := f.export()
			equal(t, "the export is that of the hot job", bytes.Equal(export, hot.export()), true)

			copied := f.imported("copy", export)
			for _, each := range []*fixture{f, hot, copied} {
				each.play(60, 70, 12)
			}
			equal(t, "what the copy reads", copied.everything(), hot.everything())
			f.verify()
			equal(t, "what it reads once verified", f.everything(), hot.everything())
			f.config = Config{}
			f.crash()
			equal(t, "what it reads with no limit", f.everything(), hot.everything())
			scratch, _ := filepath.Glob(filepath.Join(f.dir, "jobs", "*.partial"))
			equal(t, "scratch files", len(scratch), 0)
		})
	}
}

func TestRecoveryReadsOnlyTheTailOfAColdJob(t *testing.T) {
	f := newFixtureWith(t, tumbling, chilled(Config{}))
	f.postMany("old", 500, 1)
	f.checkpoint()
	f.postMany("new", 3, 2)
	f.config.MaxMemory = 1 << 30
	f.crash()
	equal(t, "active events", f.status().ActiveEvents, 503)
	f.inspect(func(e *engine.Engine) { equal(t, "events that were read again", e.HotEvents(), 3) })
	receipt := f.post(`{"_op":"retract","id":"old-7"}`, put("old-8", "y", 1), put("old-9", "x", 1))
	equal(t, "corrections", receipt.Lines, [engine.Outcomes]int{engine.Retracted: 1, engine.Replaced: 1, engine.Unchanged: 1})
}

// postMany posts events of the key x at one time.
func (f *fixture) postMany(prefix string, count int, ms int64) { f.postOverKeys(prefix, count, 1, ms) }

// postOverKeys posts events at one time, to keys in turn: x, x1, x2 and so on.
func (f *fixture) postOverKeys(prefix string, count, keys int, ms int64) {
	lines := make([]string, count)
	for i := range lines {
		key := "x"
		if i%keys > 0 {
			key += fmt.Sprint(i % keys)
		}
		lines[i] = put(fmt.Sprint(prefix, "-", i), key, ms)
	}
	f.post(lines...)
}

// The file of a job may be copied at any point of sealing that takes many steps.
func TestSealingGoesOnAfterACrashAtAnyStep(t *testing.T) {
	t.Run("a cold row", func(t *testing.T) { crashWhileSealing(t, 1, 1) })
	t.Run("many hot rows", func(t *testing.T) { crashWhileSealing(t, 0, 1000) })
}

func crashWhileSealing(t *testing.T, maxMemory int64, keys int) {
	const events = 40_000
	var copies [][]byte
	var path atomic.Pointer[string]
	config := Config{MaxMemory: maxMemory, Faults: func(step string) error {
		if file := path.Load(); step == "committed" && file != nil {
			content, err := os.ReadFile(*file)
			copies = append(copies, content)
			return err
		}
		return nil
	}}
	f, hot := newFixtureWith(t, tumbling, config), newFixture(t, tumbling)
	for _, each := range []*fixture{hot, f} {
		for batch := range 4 {
			each.postOverKeys(fmt.Sprint(batch), events/4, keys, int64(batch%2))
		}
		each.post(put("next", "x", 10_000))
		each.checkpoint()
	}
	hot.advance(10_000)
	want := hot.export()

	file := f.writer.File().Path
	path.Store(&file)
	f.advance(10_000)
	equal(t, "status at once", f.status().Status, hot.status().Status)
	equal(t, "a late correction", f.post(put("0-1", "x", 5)).Refusals[0].Code, fault.Late)
	hot.post(put("0-1", "x", 5))
	wantLater := hot.export()
	equal(t, "the export", bytes.Equal(f.export(), wantLater), true)
	check(t, f.registry.Close())
	path.Store(nil)
	equal(t, "sealing took several steps", len(copies) > 3, true)
	for i := 0; i < len(copies); i += 1 + i/4 {
		check(t, os.WriteFile(file, copies[i], 0o600))
		offline, err := OpenOffline(f.dir)
		check(t, err)
		_, err = offline.Verify("j")
		check(t, errors.Join(err, offline.Close()))
		f.open()
		got := f.export()
		if !bytes.Equal(got, want) && !bytes.Equal(got, wantLater) {
			t.Fatalf("after transaction %d of %d, the export differs", i, len(copies))
		}
		check(t, f.registry.Close())
	}
}

// changeCold stops the job, and lets change edit its bucket of cold state.
func (f *fixture) changeCold(change func(*bolt.Bucket) error) {
	check(f.t, f.registry.Close())
	db, err := bolt.Open(f.writer.File().Path, 0o600, nil)
	check(f.t, err)
	check(f.t, db.Update(func(tx *bolt.Tx) error { return change(tx.Bucket([]byte("cold"))) }))
	check(f.t, db.Close())
}

func (f *fixture) verifyStopped() (journal.Verified, error) {
	offline, err := OpenOffline(f.dir)
	check(f.t, err)
	verified, err := offline.Verify("j")
	check(f.t, offline.Close())
	return verified, err
}

func TestDamagedColdStateIsBuiltAgain(t *testing.T) {
	source := strings.Replace(historySpecs["sliding"], `"lateness":"2s"`, `"lateness":"1h"`, 1)
	f, hot := newFixtureWith(t, source, chilled(Config{})), newFixture(t, source)
	f.play(0, 10, 10)
	hot.play(0, 10, 10)
	want := hot.everything()
	var keys [][]byte
	f.changeCold(func(b *bolt.Bucket) error {
		return b.ForEach(func(key, _ []byte) error {
			keys = append(keys, bytes.Clone(key))
			return nil
		})
	})
	path := f.writer.File().Path
	sound, err := os.ReadFile(path)
	check(t, err)
	reported := 0
	for i, key := range keys {
		check(t, os.WriteFile(path, sound, 0o600))
		f.changeCold(func(b *bolt.Bucket) error {
			if i%2 == 1 {
				return b.Delete(key)
			}
			value := bytes.Clone(b.Get(key))
			value[len(value)/2] ^= 1
			return b.Put(key, value)
		})
		verified, err := f.verifyStopped()
		check(t, err)
		if verified.DamagedCold {
			reported++
		}
		f.open()
		equal(t, "what it reads", f.everything(), want)
		equal(t, "its active events", f.activeEvents(), hot.activeEvents())
		check(t, f.registry.Close())
	}
	equal(t, "verify reported damage", reported > 2, true)
}

func TestVerifyFindsColdStateThatTheJournalDoesNotGive(t *testing.T) {
	const source = `{"input":{"key":"k","time_unit":"ms"},"window":{"type":"tumbling","size":"10s"},"emit":"final",` +
		`"aggregates":{"n":{"fn":"sum","field":"time"}}}`
	f := newFixtureWith(t, source, chilled(Config{}))
	f.post(put("a", "x", 1), put("b", "x", 2))
	check(t, f.registry.Close())
	s, err := store.Open(f.writer.File())
	check(t, err)
	other := strings.Replace(source, `"sum"`, `"max"`, 1)
	check(t, errors.Join(s.Update(func(u *store.Update) { u.PutSpec([]byte(other)) }), s.Close()))
	_, err = f.verifyStopped()
	equal(t, "error", fmt.Sprint(err), "stored data is damaged: the cold state of version 1 differs from its replay")
}

func TestTheFileOfAColdJobStopsGrowingWithItsState(t *testing.T) {
	f := newFixtureWith(t, historySpecs["retained"], chilled(Config{}))
	coldBytes := func() (size int) {
		f.checkpoint()
		f.checkpoint()
		f.changeCold(func(b *bolt.Bucket) error {
			return b.ForEach(func(_, value []byte) error {
				size += len(value)
				return nil
			})
		})
		f.open()
		return size
	}
	f.play(0, 40, 12)
	early := coldBytes()
	f.play(40, 240, 12)
	if late := coldBytes(); late > 3*early {
		t.Fatalf("cold state took %d bytes after 40 writes, and %d after 240", early, late)
	}
}

// pagesWhile reads a listing in pages, and runs between before each but the first.
func (f *fixture) pagesWhile(filter row.Filter, limit int, between func()) (all []row.Row) {
	var version *uint64
	var after *row.Identity
	for {
		listing, err := f.Reader().Results(f.t.Context(), filter, version)
		check(f.t, err)
		rows, more, err := listing.Page(f.t.Context(), after, limit)
		check(f.t, err)
		all = append(all, rows...)
		if !more {
			return all
		}
		version = &listing.Version
		after = &rows[len(rows)-1].Identity
		between()
	}
}

func TestPagesAreOfOneVersionWhileRowsChange(t *testing.T) {
	windows := map[string]string{
		"sliding": `"window":{"type":"sliding","size":"4s","slide":"2s"},"emit":"fired"`,
		"session": `"window":{"type":"session","gap":"300ms"}`,
	}
	for name, window := range windows {
		for _, limit := range []int64{0, 1 << 20, 8 << 20} {
			t.Run(fmt.Sprint(name, "-", limit), func(t *testing.T) {
				t.Parallel()
				f := newFixtureWith(t, historySpec(window, "v"), Config{MaxMemory: limit})
				const lines = 1000
				f.play(0, 12, lines)
				next := 12
				for _, phase := range []row.Phase{row.Absent, row.Open, row.Closing} {
					filter := row.All
					want := f.rows(nil)
					if phase != row.Absent {
						filter.MinPhase = phase
						filter.MaxPhase = phase
						want = slices.DeleteFunc(want, func(r row.Row) bool { return r.Phase != phase })
					}
					got := f.pagesWhile(filter, 700, func() {
						f.play(next, next+1, lines)
						next++
					})
					equal(t, "the rows of phase "+phase.String(), fmt.Sprint(got), fmt.Sprint(want))
				}
			})
		}
	}
}

func TestOverlappingWindowsStoreEachCauseOnce(t *testing.T) {
	const events, windows = 300, 600
	f := newFixture(t, `{"input":{"key":"k","time_unit":"ms"},"window":{"type":"sliding","size":"10m","slide":"1s"}}`)
	idOf := func(i int) string { return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, i))) }
	var lines []string
	for i := range events {
		lines = append(lines, put(idOf(i), fmt.Sprint(i%2), int64(i*100)))
	}
	f.post(lines...)
	if size := len(f.export()); size > events*windows*64/20 {
		t.Fatalf("the export has %d bytes", size)
	}
	f.verify()
	copied := f.imported("copy", f.export())
	changes := 0
	for at := read.After(0); at.Version == 1; {
		entries, next, err := copied.Reader().Changelog(at)
		check(t, err)
		at = next
		for _, c := range entries[0].Changes {
			var want []string
			for i := range events {
				if c.Holds(int64(i*100)) && c.Key == row.KeyOf(fmt.Sprint(i%2)) {
					want = append(want, idOf(i))
				}
			}
			slices.Sort(want)
			equal(t, "the causes", c.CauseIDs(), want)
			changes++
		}
	}
	equal(t, "changes", changes, 2*(windows+events/10-1))
}

func TestAColdJobCanBeReadOnAFullDisk(t *testing.T) {
	var full atomic.Bool
	f := newFixture(t, tumbling)
	for batch := range 10 {
		f.postMany(fmt.Sprint(strings.Repeat("long-", 40), batch), 1000, 1)
	}
	want := fmt.Sprint(f.rows(nil))
	f.config = Config{MaxMemory: 1 << 20, sizes: cold.DefaultSizes, Faults: func(step string) error {
		if step == "commit" && full.Load() {
			return syscall.ENOSPC
		}
		return nil
	}}
	check(t, f.registry.Close())
	full.Store(true)
	f.open()
	_, err := f.Submit(t.Context(), f.batch(put("b", "x", 2)))
	equal(t, "a write", fault.From(err).Code, fault.StorageFull)
	equal(t, "rows", fmt.Sprint(f.rows(nil)), want)
	full.Store(false)
}

func TestALargeRowIsNotSpilledForEachOfItsEvents(t *testing.T) {
	f := newFixture(t, `{"input":{"key":"k","time_unit":"ms"},"window":{"type":"tumbling","size":"10s"},"emit":"final",`+
		`"aggregates":{"n":{"fn":"distinct","field":"id"}}}`)
	const events = 8000
	f.postMany(strings.Repeat("long-", 100), events, 1)
	budget := spill.NewBudget(4 << 20)
	budget.MinBuildBytes = 0
	area := spill.NewScratch(f.writer.File(), budget)
	defer area.Close()
	f.checkpoint()
	r := journal.NewRebuilder(t.Context(), f.writer.View, f.writer.Specs(), area)
	check(t, r.Restore(1, f.writer.Log()))
	if spills := r.Engine.Spills; spills == 0 || spills > events/100 {
		t.Fatalf("building the job again took %d spills", spills)
	}
}

func TestSealingInAJoinThawsOnlyWhatItSeals(t *testing.T) {
	const keys, perKey = 50, 100
	f := newFixtureWith(t, `{"inputs":{"l":{"key":"k","time_unit":"ms"},"r":{"key":"k","time_unit":"ms"}},`+
		`"join":{"type":"inner","left":"l","right":"r"},"window":{"type":"tumbling","size":"1s"}}`, Config{MaxMemory: 1})
	var lines []string
	for i := range keys * perKey {
		lines = append(lines, put(fmt.Sprint(i), fmt.Sprint(i%keys), int64(i/keys*1000)))
	}
	f.post(lines...)
	f.checkpoint()
	f.config.MaxMemory = 1 << 30
	f.crash()
	f.advance(1000)
	equal(t, "sealed events", f.status().SealedEvents, keys)
	f.inspect(func(e *engine.Engine) { equal(t, "hot events", e.HotEvents(), 0) })
}
