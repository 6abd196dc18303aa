package kv_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/errata-stream/errata/internal/store/kv"
	"github.com/errata-stream/errata/internal/store/kv/boltdb"
	"github.com/errata-stream/errata/internal/store/kv/memdb"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// transcript runs seeded transactions, and returns what a read transaction finds after each.
func transcript(t *testing.T, db kv.DB) (lines []string) {
	random := rand.New(rand.NewPCG(1, 2))
	randomKey := func() []byte { return fmt.Appendf(nil, "%02d", random.IntN(40)) }
	tx, err := db.BeginWrite()
	check(t, err)
	check(t, errors.Join(tx.CreateBucket("a"), tx.CreateBucket("b"), tx.Commit()))
	for round := range 200 {
		name := []string{"a", "b"}[random.IntN(2)]
		tx, err := db.BeginWrite()
		check(t, err)
		for range random.IntN(8) {
			if random.IntN(3) == 0 {
				check(t, tx.Bucket(name).Delete(randomKey()))
			} else {
				check(t, tx.Bucket(name).Put(randomKey(), fmt.Append(nil, round)))
			}
		}
		if random.IntN(5) > 0 {
			check(t, tx.Commit())
		}
		tx.Rollback()

		tx, err = db.BeginRead()
		check(t, err)
		note := func(key, value []byte, err error) bool {
			check(t, err)
			lines = append(lines, fmt.Sprintf("round %d: %q=%q", round, key, value))
			return key != nil
		}
		cursor := tx.Bucket(name).Cursor()
		for more := note(cursor.Seek(randomKey())); more; {
			more = note(cursor.Next())
		}
		for more := note(cursor.Last()); more; {
			more = note(cursor.Prev())
		}
		value, err := tx.Bucket(name).Get(randomKey())
		note(nil, value, err)
		if err := tx.Bucket("missing").Err(); !errors.Is(err, kv.ErrDamaged) {
			t.Fatalf("a missing bucket gave %v", err)
		}
		tx.Rollback()
	}
	check(t, db.Close())
	if _, err := db.BeginRead(); !errors.Is(err, kv.ErrClosed) {
		t.Fatalf("a closed database gave %v", err)
	}
	return lines
}

func TestMemoryAgreesWithBolt(t *testing.T) {
	onDisk, err := boltdb.Create(filepath.Join(t.TempDir(), "db"), boltdb.Layout{})
	check(t, err)
	onDisk.DisableSync()
	inMemory, err := memdb.NewFile().Open()
	check(t, err)
	want := transcript(t, onDisk)
	got := transcript(t, inMemory)
	if !slices.Equal(got, want) {
		t.Errorf("the %d reads in memory differ from the %d on disk", len(got), len(want))
	}
}
