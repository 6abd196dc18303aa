package job

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// damage restarts the job with a byte flipped in the last record of a bucket.
func (f *fixture) damage(bucket string) {
	check(f.t, f.registry.Close())
	db, err := bolt.Open(f.file.Path, 0o600, nil)
	check(f.t, err)
	check(f.t, db.Update(func(tx *bolt.Tx) error {
		b := tx.Bucket([]byte(bucket))
		key, record := b.Cursor().Last()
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
		_, err := f.Members(id, nil, engine.Position{Time: instant.None}, 10)
		return err
	}
	rows := func(f *fixture) error {
		listing, err := f.Results(row.All, nil)
		if err == nil {
			_, _, err = listing.Page(nil, 10)
		}
		return err
	}
	changelog := func(f *fixture) error {
		_, _, err := f.Changelog(After(0))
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
