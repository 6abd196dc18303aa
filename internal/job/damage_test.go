package job

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/engine/cold"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/longtest"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/writer"
)

// damage restarts the job with a byte flipped in the last record of a bucket.
func (f *fixture) damage(bucket string) {
	check(f.t, f.registry.Close())
	db, err := bolt.Open(f.writer.File().Path, 0o600, nil)
	check(f.t, err)
	check(f.t, db.Update(func(tx *bolt.Tx) error {
		b := tx.Bucket([]byte(bucket))
		if name, value := b.Cursor().Last(); value == nil { // An index has a bucket for each run.
			b = b.Bucket(name)
		}
		c := b.Cursor()
		key, record := c.Last()
		if bucket != "checkpoints" { // The last record of a list only marks its end.
			key, record = c.Prev()
		}
		record = bytes.Clone(record)
		record[len(record)-1] ^= 1
		return b.Put(key, record)
	}))
	check(f.t, db.Close())
	f.open()
}

func TestDamagedHistoryIsReportedAndNotServed(t *testing.T) {
	id := row.Identity{Span: row.Span{End: 10_000}, Key: row.KeyOf("x")}
	members := func(f *fixture) error {
		if err := f.writer.Head().Err; err != nil { // The last list of members is read when the file opens.
			return err
		}
		_, err := f.Reader().Members(t.Context(), id, nil, engine.Position{Time: instant.None}, 10)
		return err
	}
	rows := func(f *fixture) error {
		listing, err := f.Reader().Results(t.Context(), row.All, nil)
		if err == nil {
			_, _, err = listing.Page(context.Background(), nil, 10)
		}
		return err
	}
	changelog := func(f *fixture) error {
		_, _, err := f.Reader().Changelog(read.After(0))
		return err
	}
	for bucket, read := range map[string]func(*fixture) error{
		"lines": members, "members": members, "rows": rows, "row-index": rows, "changes": changelog, "commits": changelog,
	} {
		t.Run(bucket, func(t *testing.T) {
			f := newFixture(t, tumbling)
			f.post(put("a", "x", 1))
			f.advance(10_000)
			check(t, read(f))
			f.damage(bucket)
			if err := read(f); !strings.Contains(fmt.Sprint(err), "stored data is damaged") {
				t.Fatalf("got %v", err)
			}
		})
	}
}

func TestDamagedCheckpointFallsBackToTheJournal(t *testing.T) {
	f := newFixture(t, tumbling)
	f.post(put("a", "x", 1))
	_, err := f.Checkpoint()
	check(t, err)
	f.post(put("b", "x", 2), put("c", "x", 12_000))
	f.advance(10_000)
	status, rows := f.status(), fmt.Sprint(f.rows(nil))
	f.damage("checkpoints")
	equal(t, "status", f.status(), status)
	equal(t, "rows", fmt.Sprint(f.rows(nil)), rows)
	equal(t, "sealed ID refused", f.post(put("b", "x", 13_000)).Lines[engine.Refused], 1)
}

// TestAFlippedBitIsNeverServed damages the start of every page, where bbolt's own numbers
// are, and other places by chance. The job must read and judge as before, or say why not.
func TestAFlippedBitIsNeverServed(t *testing.T) { inHotAndCold(t, flipBits) }

func flipBits(t *testing.T, config Config) {
	if config.MaxMemory > 0 {
		config.sizes = cold.DefaultSizes
	}
	f := newFixtureWith(t, historySpecs["sliding"], config)
	for n := 0; n < 24; n += 6 {
		f.play(n, n+6, 90)
		_, err := f.Checkpoint()
		check(t, err)
	}
	observe := func() ([]byte, error) {
		text, err := readEverything(f.Job)
		for i := 0; i < 6 && err == nil; i++ {
			w, _ := seededWrite(f.Job, i/2*11, 90)
			w.DryRun = true
			if i%2 == 0 { // so that its IDs answer, and not its key
				w.IdempotencyKey = ""
			}
			var receipt *writer.Receipt
			receipt, err = f.Submit(t.Context(), w)
			if err == nil {
				text = fmt.Append(text, *receipt)
			}
		}
		return text, err
	}
	want, err := observe()
	check(t, err)
	check(t, f.registry.Close())
	path := f.writer.File().Path
	sound, err := os.ReadFile(path)
	check(t, err)
	random, pageSize, detected := rand.New(rand.NewPCG(1, 2)), os.Getpagesize(), 0
	used := len(bytes.TrimRight(sound, "\x00"))
	rounds := *flips
	if config.MaxMemory > 0 { // Each read of a cold job takes several transactions.
		rounds /= longtest.Size(5, 1)
	}
	for round := range rounds {
		file, page := slices.Clone(sound), round*pageSize%used/pageSize*pageSize
		at := page + random.IntN([]int{16, 80, 80, pageSize}[random.IntN(4)])
		file[at] ^= 1 << random.IntN(8)
		if round%40 == 39 {
			file = sound[:random.IntN(used)]
		}
		check(t, os.WriteFile(path, file, 0o600))
		f.open()
		if got, err := observe(); err == nil && !bytes.Equal(got, want) {
			t.Fatalf("round %d: damage at byte %d of page %d was served", round, at-page, page/pageSize)
		} else if err != nil {
			detected++
			if _, err := f.registry.Get("j"); !strings.Contains(fmt.Sprint(err), "import a backup") {
				t.Fatalf("round %d: damage at byte %d of page %d left the job with: %v", round, at-page, page/pageSize, err)
			}
		}
		check(t, f.registry.Close())
	}
	equal(t, "some damage was met", detected > 0, true)
}

var flips = flag.Int("flips", 150, "rounds of TestAFlippedBitIsNeverServed")

func TestVerifyFindsDamageInEveryBucket(t *testing.T) {
	for _, bucket := range []string{"commits", "lines", "changes", "refused", "rows", "row-index", "members", "pairings", "keys", "ids"} {
		f := newFixture(t, historySpecs["asof"])
		f.play(0, 20, 10)
		f.damage(bucket)
		check(t, f.registry.Close())
		offline, err := OpenOffline(f.dir)
		check(t, err)
		_, err = offline.Verify("j")
		equal(t, bucket, errors.Is(err, store.ErrDamaged), true)
		check(t, offline.Close())
	}
}

func TestVerifyFindsResultsThatTheJournalDoesNotGive(t *testing.T) {
	f := newFixture(t, historySpecs["sliding"])
	f.play(0, 20, 10)
	other := bytes.Replace(f.Spec().Source, []byte(`"sum"`), []byte(`"max"`), 1)
	check(t, f.registry.Close())
	s, err := store.Open(f.writer.File())
	check(t, err)
	update := s.NewUpdate()
	update.PutSpec(other)
	update.Close()
	check(t, errors.Join(s.Persist(update), s.Close()))
	offline, err := OpenOffline(f.dir)
	check(t, err)
	_, err = offline.Verify("j")
	equal(t, "error", fmt.Sprint(err), "stored data is damaged: the changes of versions 1 to 20 differ from their replay")
	check(t, offline.Close())
}
