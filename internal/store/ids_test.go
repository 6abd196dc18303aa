package store

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/store/idindex"
)

func TestIDIndexAgreesWithAMap(t *testing.T) {
	f, random := newFixture(t), rand.New(rand.NewPCG(1, 2))
	var journal []string
	want := map[string][]uint64{} // latest first
	verify := func(ids []string) {
		f.read(func(r *Reader) {
			for _, id := range ids {
				var got []uint64
				check(t, r.IDSeqs([]byte(id), func(seq uint64) (bool, error) { got = append(got, seq); return true, nil }))
				if !slices.Equal(got, want[id]) {
					t.Fatalf("version %d, ID %s: got lines %v, want %v", f.state.Version, id, got, want[id])
				}
			}
		})
	}
	var interrupted, nested, flushes int
	for range 600 {
		lines := make([]event.Line, 1+random.IntN([]int{3, 3, 3, 600}[random.IntN(4)]))
		for i := range lines {
			id := strconv.Itoa(random.IntN(30_000))
			if random.IntN(10) == 0 {
				id = "hot" // its entries fill many blocks
			}
			lines[i] = event.Line{ID: []byte(id), Raw: []byte(id), Number: int32(i + 1)}
			want[id], journal = slices.Insert(want[id], 0, uint64(len(journal))), append(journal, id)
		}
		f.commit(lines, engine.Commit{})
		if random.IntN(3) == 0 {
			f.checkpoint()
			flushes++
		}
		if f.index().Merges > 1 {
			nested++
		}
		if f.index().Merges > 0 && random.IntN(12) == 0 {
			interrupted++
			f.reopen()
			for seq := f.IndexedThrough(); seq < f.state.NextSeq; seq++ {
				f.NoteID([]byte(journal[seq]), seq)
			}
		}
		verify([]string{"hot", "absent", journal[random.IntN(len(journal))], journal[len(journal)-1]})
	}
	verify(slices.Compact(slices.Sorted(slices.Values(journal))))
	if interrupted == 0 || len(want["hot"]) < 2000 || f.index().Runs > flushes/8 {
		t.Errorf("%d merges interrupted, %d nested, %d changes of one ID, %d runs from %d flushes",
			interrupted, nested, len(want["hot"]), f.index().Runs, flushes)
	}
}

func TestRecentIDsAreStoredWithoutACheckpoint(t *testing.T) {
	f := newFixture(t)
	lines := make([]event.Line, idindex.MaxBuffered)
	for i := range lines {
		lines[i] = event.Line{ID: []byte(strconv.Itoa(i)), Number: int32(i + 1)}
	}
	f.commit(lines, engine.Commit{})
	f.reopen()
	if got := f.IndexedThrough(); got != idindex.MaxBuffered {
		t.Fatalf("indexed through %d", got)
	}
	f.read(func(r *Reader) {
		for i := 0; i < len(lines); i += 97 {
			found := -1
			check(t, r.IDSeqs(lines[i].ID, func(seq uint64) (bool, error) { found = int(seq); return false, nil }))
			if found != i {
				t.Fatalf("ID %d is at line %d", i, found)
			}
		}
	})
}

func TestIndexForgetsWhatRetentionFrees(t *testing.T) {
	const batch, retained = 50, 8 // lines, commits
	f := newFixture(t)
	for version := uint64(1); version < 200; version++ {
		lines := make([]event.Line, batch)
		for i := range lines {
			lines[i] = event.Line{ID: strconv.AppendUint(nil, version*batch+uint64(i), 10), Number: int32(i + 1)}
		}
		f.commit(lines, engine.Commit{})
		f.checkpoint()
		check(t, f.Update(func(u *Update) {
			if version <= retained {
				return
			}
			base := &Checkpoint{State: f.state}
			base.State.NextSeq -= retained * batch
			u.PutBase(base)
		}))
		entries := f.index().Entries
		if entries > 3*retained*batch {
			t.Fatalf("version %d: %d entries for %d lines", version, entries, retained*batch)
		}
	}
}

func TestBegunCheckpointComesWithItsRun(t *testing.T) {
	const ids = 60_000
	f := newFixture(t)
	add := func(from, to int) {
		var lines []event.Line
		for n := from; n < to; n++ {
			lines = append(lines, event.Line{ID: []byte(strconv.Itoa(n % ids)), Number: int32(len(lines) + 1)})
		}
		f.commit(lines, engine.Commit{})
	}
	begin := func() {
		check(t, f.Update(func(u *Update) { u.BeginCheckpoint(&Checkpoint{State: f.state}, CheckpointLines) }))
	}
	// stored also checks that each ID is found, latest first, wherever its entries are.
	stored := func() (through uint64) {
		f.read(func(r *Reader) {
			for n := uint64(0); n < ids; n += 1 + n/4 {
				var got, want []uint64
				for seq := n; seq < f.state.NextSeq; seq += ids {
					want = slices.Insert(want, 0, seq)
				}
				check(t, r.IDSeqs(strconv.AppendUint(nil, n, 10), func(seq uint64) (bool, error) { got = append(got, seq); return true, nil }))
				if !slices.Equal(got, want) {
					t.Fatalf("version %d, ID %d: got lines %v, want %v", f.state.Version, n, got, want)
				}
			}
			c, _, err := r.Checkpoint(f.state.Version)
			check(t, err)
			through = c.State.NextSeq
			if through != f.IndexedThrough() {
				t.Fatalf("the checkpoint is at line %d, and the index at %d", through, f.IndexedThrough())
			}
		})
		return through
	}
	add(0, ids)
	begin()
	f.reopen()
	if f.IndexedThrough() != 0 {
		t.Fatal("the run was stored at once")
	}
	for n := range uint64(ids) {
		f.NoteID(strconv.AppendUint(nil, n, 10), n)
	}
	begin() // under the name of what the first attempt left
	next := ids
	for ; stored() == 0 && next < ids+20; next++ {
		add(next, next+1)
	}
	f.reopen()
	if next < ids+2 || f.IndexedThrough() != ids || f.index().Garbage > 0 {
		t.Fatalf("after %d commits, the index is at %d with %d runs to delete", next-ids, f.IndexedThrough(), f.index().Garbage)
	}
	for n := ids; n < next; n++ {
		f.NoteID([]byte(strconv.Itoa(n%ids)), uint64(n))
	}
	add(next, 2*ids)
	begin()
	add(2*ids, 2*ids+1)
	f.checkpoint()
	if stored() != 2*ids+1 {
		t.Fatal("a whole checkpoint did not complete the one that was begun")
	}
}

func TestKeysAreFoundAcrossCheckpointsMergesAndRestarts(t *testing.T) {
	f := newFixture(t)
	random := rand.New(rand.NewPCG(7, 8))
	latest := map[string]uint64{}
	for range 400 {
		f.state.Version++
		c := &Commit{State: f.state}
		if random.IntN(4) > 0 {
			c.IdempotencyKey = strconv.Itoa(random.IntN(250))
			latest[c.IdempotencyKey] = f.state.Version
		}
		check(t, f.Update(func(u *Update) {
			u.Append(c, nil, func() []Chunk { return nil }, &engine.Commit{State: f.state})
		}))
		if random.IntN(5) == 0 {
			f.checkpoint()
		}
		if random.IntN(15) == 0 {
			f.reopen()
		}
		f.read(func(r *Reader) {
			for range 10 {
				key := strconv.Itoa(random.IntN(250))
				after := random.Uint64N(f.state.Version)
				found, err := r.CommitByKey(key, after)
				check(t, err)
				if (found != nil) != (latest[key] > after) || found != nil && found.State.Version != latest[key] {
					t.Fatalf("at version %d, key %s after %d gives %+v, and its latest is %d", f.state.Version, key, after, found, latest[key])
				}
			}
		})
	}
	if runs := f.persister.keys.Shape().Runs; runs == 0 || runs > 20 {
		t.Errorf("the index has %d runs", runs)
	}
}
