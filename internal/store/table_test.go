package store

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/seqset"
	"github.com/errata-stream/errata/internal/store/kv"
)

// Small commits share reopened blocks, and large ones span many.
func TestTablesReturnWhatWasAppended(t *testing.T) {
	f, random := newFixture(t), rand.New(rand.NewPCG(3, 4))
	var texts [][]byte
	var changes []row.Change
	for version := range int64(200) {
		lines := make([]event.Line, random.IntN([]int{3, 3, 3, 40, 1500}[random.IntN(5)]))
		var effect engine.Commit
		for i := range lines {
			text := fmt.Appendf(nil, `{"v":"%x"}`, random.Uint64())
			lines[i], texts = event.Line{Raw: text, Number: int32(i + 1)}, append(texts, text)
			end := version*10 - 500
			effect.Changes.Hot = append(effect.Changes.Hot, row.Change{
				Identity: row.Identity{Span: row.Span{Start: end - 25, End: end}, Key: row.KeyOf(fmt.Sprintf("%03d", i/10), fmt.Sprint(i%10))},
				After:    row.Image{Phase: row.Final, Count: int64(i + 1), Result: row.Result{Values: text, Errors: text[:i%3]}}, Cause: []string{string(text)},
			})
		}
		f.commit(lines, effect)
		changes = append(changes, effect.Changes.Hot...)
		if random.IntN(20) == 0 {
			f.reopen()
		}
	}
	f.read(func(r *Reader) {
		for seq, text := range texts {
			if l, err := r.Line(uint64(seq)); err != nil || !bytes.Equal(l.Raw, text) {
				t.Fatalf("line %d is %s (%v), want %s", seq, l.Raw, err, text)
			}
		}
		parts, all, err := r.Parts(Position{Version: 1}, f.state.Version, 1<<30)
		var got []row.Change
		for _, part := range parts {
			var err error
			got, err = r.AppendChanges(got, part)
			check(t, err)
		}
		if err != nil || !all || !reflect.DeepEqual(got, changes) {
			t.Fatalf("read %d changes (%v), which differ from the %d appended", len(got), err, len(changes))
		}
		for range 200 {
			q := RowRange{Filter: row.All, After: Beginning, Horizon: instant.Never}
			some := changes[random.IntN(len(changes))]
			q.Filter.Key = row.KeyOf(some.Key.Parts()[:random.IntN(3)]...)
			if random.IntN(2) == 0 {
				q.Filter.Span = row.Span{Start: some.End - random.Int64N(30), End: some.End + random.Int64N(30)}
			}
			if random.IntN(2) == 0 {
				q.After, q.Horizon = some.Identity, some.End+random.Int64N(100)
			}
			var want []row.Row
			for _, c := range changes {
				if len(want) < 500 && c.End <= q.Horizon && c.Compare(q.After) > 0 && q.Filter.Matches(c.Identity, row.Final) {
					want = append(want, row.Row{Identity: c.Identity, Image: c.After})
				}
			}
			if got, err := r.FinalRows(q, 500); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%+v: got %d rows (%v), want %d", q, len(got), err, len(want))
			}
		}
	})
}

func TestCheckpointsAreThinnedAndFallBack(t *testing.T) {
	checkpointCommits := CheckpointLines / Distance(1, 0)
	f := newFixture(t)
	active := []uint64{0, 63, 64, seqset.PageSeqs - 1, 3 * seqset.PageSeqs}
	f.state.NextSeq = 3*seqset.PageSeqs + 1
	base := f.base.Swap(&Checkpoint{State: f.state}) // so that only commits make up the distance
	for range 20 {
		f.state.Version += checkpointCommits / 8
		f.checkpoint(active...)
	}
	f.base.Store(base)
	check(t, f.write(func(w *writeTx) error {
		b := w.tx.Bucket(checkpointBucket)
		keys, _, err := kv.KeysWhile(b, func([]byte) bool { return true })
		check(t, err)
		var eighths []uint64
		for _, key := range keys {
			eighths = append(eighths, codec.KeyUint(key)/(checkpointCommits/8))
		}
		if want := []uint64{4, 8, 12, 16, 19, 20}; !slices.Equal(eighths, want) {
			t.Errorf("kept %v, want %v", eighths, want)
		}
		record, err := b.Get(checkpointKey(&f.state))
		check(t, err)
		record = bytes.Clone(record)
		record[len(record)-1] ^= 1
		return b.Put(checkpointKey(&f.state), record)
	}))
	f.read(func(r *Reader) {
		c, passed, err := r.Checkpoint(f.state.Version)
		check(t, err)
		if got := slices.Collect(c.Active.From(0)); passed != 1 || c.State.Version != 19*checkpointCommits/8 || !slices.Equal(got, active) {
			t.Errorf("passed %d to reach version %d with %v", passed, c.State.Version, got)
		}
		if c, _, err := r.Checkpoint(1); err != nil || !reflect.DeepEqual(c.State, engine.Initial) {
			t.Errorf("before the first checkpoint: %+v", c.State)
		}
	})
}
