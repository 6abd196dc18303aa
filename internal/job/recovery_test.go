package job

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"testing"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/writer"
)

func TestIdempotencyKeySurvivesACrash(t *testing.T) {
	f := newFixture(t, tumbling)
	f.advance(10_000)
	write := func(fingerprint string) *writer.Write {
		w := f.batch(put("a", "x", 12_000), put("late", "x", 1))
		w.IdempotencyKey = "once"
		w.Fingerprint = func() []byte { return []byte(fingerprint) }
		return w
	}
	first := f.submit(write("same"))
	f.advance(30_000)
	f.crash()
	again := f.submit(write("same"))
	equal(t, "duplicate", again.Duplicate, true)
	equal(t, "version", again.Version, 2)
	equal(t, "watermark", again.Watermark, 10_000)
	equal(t, "outcomes", again.Lines, first.Lines)
	equal(t, "refusal", again.Refusals[0], first.Refusals[0])
	_, err := f.Submit(t.Context(), write("other"))
	equal(t, "code", fault.From(err).Code, fault.IdempotencyConflict)
	equal(t, "latest version", f.status().Version, 3)
}

func TestSealedIDsAreKnownOnBothSidesOfACheckpoint(t *testing.T) {
	f := newFixture(t, tumbling)
	f.post(put("before", "x", 1), put("gone", "x", 2))
	_, err := f.Checkpoint()
	check(t, err)
	f.post(put("after", "x", 3), `{"_op":"retract","id":"gone"}`)
	f.advance(10_000)
	want := f.status()
	f.crash()
	equal(t, "status", f.status(), want)
	got := f.post(put("before", "x", 1), put("before", "x", 15_000), put("after", "x", 15_000), put("gone", "x", 15_000))
	equal(t, "outcomes", got.Lines, [engine.Outcomes]int{engine.Unchanged: 1, engine.Refused: 2, engine.Inserted: 1})
}

func TestCheckpointComesByCount(t *testing.T) {
	f := newFixture(t, tumbling)
	w := f.batch(put("a", "x", 1))
	for len(w.Lines) < store.CheckpointLines {
		w.Lines = append(w.Lines, w.Lines[0])
		w.Lines[len(w.Lines)-1].Number = int32(len(w.Lines))
	}
	f.submit(w)
	f.advance(1) // Its turn comes after the chores.
	check(t, f.writer.View(func(r *journal.Reader) error {
		c, _, _ := r.Store.Checkpoint(journal.LastVersion)
		equal(t, "checkpoint version", c.State.Version, 1)
		return nil
	}))
}

func TestDamagedJobIsReportedAndCanBeDeleted(t *testing.T) {
	f := newFixture(t, tumbling)
	f.post(put("marker", "x", 1))
	path := f.writer.File().Path
	check(t, f.registry.Close())
	file, err := os.ReadFile(path)
	check(t, err)
	check(t, os.WriteFile(path, bytes.ReplaceAll(file, []byte("marker"), []byte("marked")), 0o600))
	f.open()
	_, err = f.registry.Get("j")
	equal(t, "code", fault.From(err).Code, fault.Unavailable)
	equal(t, "jobs listed", len(f.registry.List()), 1)
	check(t, f.registry.Delete("j"))
}

func TestDeleteFreesTheFileAndWakesWatchers(t *testing.T) {
	f := newFixture(t, tumbling)
	_, news, _ := f.Reader().Watch()
	check(t, f.registry.Delete("j"))
	<-news
	_, err := os.Stat(f.writer.File().Path)
	equal(t, "file gone", errors.Is(err, os.ErrNotExist), true)
	_, err = f.Submit(t.Context(), f.batch(put("a", "x", 1)))
	equal(t, "write refused", err != nil, true)
}

func TestEveryPastVersionCanBeRead(t *testing.T) {
	f := newFixture(t, tumbling)
	for i := range 12 {
		f.post(put(strconv.Itoa(i), strconv.Itoa(i), 1))
		if i%3 == 0 {
			_, err := f.Checkpoint()
			check(t, err)
		}
	}
	for version := range uint64(13) {
		equal(t, "rows", len(f.rows(&version)), int(version))
	}
}
