package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// history appends seeded versions to updates, and remembers what a reader must then find.
// Version v has the idempotency key "key v", and makes final a window that ends at 10v.
type history struct {
	t       *testing.T
	store   *Store
	random  *rand.Rand
	commits []*Commit           // version v is at v-1
	ids     []string            // by sequence number
	seqs    map[string][]uint64 // the lines that changed each ID, oldest first
	floor   uint64              // the versions up to this one may have been trimmed
}

func newHistory(f *fixture) *history {
	return &history{t: f.t, store: f.Store, random: rand.New(rand.NewPCG(5, 6)), seqs: map[string][]uint64{}}
}

func (h *history) state(version uint64) engine.State {
	if version == 0 {
		return engine.Initial
	}
	return h.commits[version-1].State
}

func (h *history) latest() uint64 { return uint64(len(h.commits)) }

func windowEnd(version uint64) int64 { return 10 * int64(version) }

func finalRow(version uint64) row.Row {
	end := windowEnd(version)
	return row.Row{
		Identity: row.Identity{Span: row.Span{Start: end - 10, End: end}, Key: row.KeyOf(strconv.FormatUint(version%7, 10))},
		Image:    row.Image{Phase: row.Final, Count: int64(version), Result: row.Result{Values: []byte("{}"), Errors: []byte("{}")}},
	}
}

// append adds a version of so many lines, of which the first is refused.
func (h *history) append(u *Update, count int) {
	state := h.state(h.latest())
	state.Version++
	state.NextSeq += uint64(count)
	state.SealedThrough = windowEnd(state.Version)
	state.KeepUntil = state.SealedThrough
	c := &Commit{State: state, IdempotencyKey: fmt.Sprint("key ", state.Version), Outcomes: make([]engine.Outcome, count), Changes: 1}
	c.Outcomes[0] = engine.Refused
	lines := make([]event.Line, count)
	for i := range lines {
		id := strconv.Itoa(h.random.IntN(20_000))
		lines[i] = event.Line{Op: event.Put, ID: []byte(id), Raw: []byte(id), Number: int32(i + 1)}
		if i > 0 {
			h.seqs[id] = append(h.seqs[id], uint64(len(h.ids)))
		}
		h.ids = append(h.ids, id)
	}
	final := finalRow(state.Version)
	member := engine.Member{Time: final.Start, Seq: c.FirstSeq()}
	chunks := PackLines(lines)
	h.commits = append(h.commits, c)
	u.Append(c, lines, func() []Chunk { return chunks }, &engine.Commit{
		State:    state,
		Refusals: []engine.Refusal{{Err: fault.New(fault.Future, "%s", c.IdempotencyKey)}},
		Changes:  engine.Changes{Hot: []row.Change{{Identity: final.Identity, After: final.Image}}},
		Sealed:   []engine.Sealed{{Row: final.Identity, Events: []engine.Member{member}}},
		Pairings: []engine.Pairing{{Key: final.Key, Runs: []engine.Run{{LastLeft: final.Start, Right: member}}}},
	})
	for i := range lines { // as a caller that reuses its buffers does
		clear(lines[i].ID)
		clear(lines[i].Raw)
	}
}

func (h *history) same(what string, got, want any) {
	h.t.Helper()
	if !reflect.DeepEqual(got, want) {
		h.t.Fatalf("at version %d, %s: got %+v, want %+v", h.latest(), what, got, want)
	}
}

// verify reads all that a version above the floor stored, through ViewLatest.
func (h *history) verify(version uint64) {
	h.t.Helper()
	check(h.t, h.store.ViewLatest(func(r *Reader) error {
		h.verifyJournal(r, h.commits[version-1])
		h.verifyID(r, h.ids[h.state(version).NextSeq-1])
		h.verifyEffects(r, version)
		return nil
	}))
}

func (h *history) verifyJournal(r *Reader, want *Commit) {
	c, err := r.CommitByKey(want.IdempotencyKey, h.floor)
	check(h.t, err)
	h.same("the commit of a key", []any{c.State, c.Outcomes}, []any{want.State, want.Outcomes})
	c, err = r.CommitByKey("new", h.floor)
	check(h.t, err)
	h.same("the commit of a new key", c, (*Commit)(nil))

	for _, seq := range []uint64{want.FirstSeq(), want.State.NextSeq - 1} {
		l, err := r.Line(seq)
		check(h.t, err)
		h.same("a line", []any{string(l.Raw), l.Version}, []any{h.ids[seq], want.State.Version})
	}
	refusals, err := r.Refusals(want.FirstSeq(), want.State.NextSeq, 10)
	check(h.t, err)
	h.same("the refusals", refusals, []Refusal{{Seq: want.FirstSeq(), Code: fault.Future, Detail: want.IdempotencyKey}})
	last, err := r.LastState()
	check(h.t, err)
	h.same("the last state", last, h.state(h.latest()))
}

func (h *history) verifyID(r *Reader, id string) {
	first := h.state(h.floor).NextSeq
	var got, want []uint64
	check(h.t, r.IDSeqs([]byte(id), func(seq uint64) (bool, error) {
		if seq >= first {
			got = append(got, seq)
		}
		return true, nil
	}))
	for _, seq := range slices.Backward(h.seqs[id]) {
		if seq >= first {
			want = append(want, seq)
		}
	}
	h.same("the lines of ID "+id, got, want)
	if len(want) > 0 {
		lines := []event.Line{{Op: event.Put, ID: []byte(id)}}
		known, _ := r.MayKnow(lines, Screening{})
		h.same("MayKnow", known, []bool{true})
		known, _ = r.MayKnow(lines, h.store.Screen(lines))
		h.same("MayKnow after Screen", known, []bool{true})
	}
}

func (h *history) verifyEffects(r *Reader, version uint64) {
	final := finalRow(version)
	q := RowRange{Filter: row.All, After: Beginning, Horizon: instant.Never}
	q.Filter.Key = final.Key
	q.Filter.Span.Start = final.Start
	var want []row.Row
	for v := version; v <= h.latest() && len(want) < 40; v += 7 {
		want = append(want, finalRow(v))
	}
	rows, err := r.FinalRows(q, 40)
	check(h.t, err)
	h.same("the final rows", rows, want)

	run, _, err := r.RunFrom(final.Key, final.Start-20*int64(min(version-h.floor-1, 1)))
	check(h.t, err)
	member := engine.Member{Time: final.Start, Seq: h.commits[version-1].FirstSeq()}
	h.same("the run", run, engine.Run{LastLeft: final.Start, Right: member})

	from := engine.State{Floor: version - 1, ExpiredThrough: final.Start, RowsExpiredThrough: final.Start}
	through := min(version+100, h.latest())
	gone, err := r.Expiry(&from, windowEnd(through), windowEnd(through), 0)
	check(h.t, err)
	count := through - version + 1
	h.same("the expiry", []uint64{gone.Rows, gone.Events, gone.Floor}, []uint64{count, count, through})
}

func TestViewLatestReadsWhilePersistIsBlocked(t *testing.T) {
	for _, step := range []string{"begin", "commit", "committed"} {
		t.Run(step, func(t *testing.T) {
			f := newFixture(t)
			h := newHistory(f)
			checkpointed := func(u *Update) {
				h.append(u, 500)
				u.PutCheckpoint(&Checkpoint{State: h.state(h.latest())}, CheckpointLines)
			}
			check(t, f.Update(checkpointed))

			blocked, resume, persisted := make(chan struct{}), make(chan struct{}), make(chan error)
			f.file.faults = func(at string) error {
				if at == step {
					close(blocked)
					<-resume
				}
				return nil
			}
			first := f.NewUpdate()
			checkpointed(first)
			first.Close()
			go func() { persisted <- f.Persist(first) }()
			<-blocked
			open := f.NewUpdate()
			for range 2000 {
				h.append(open, 2)
				if h.random.IntN(20) == 0 {
					h.verify(h.latest())
					h.verify(1 + h.random.Uint64N(h.latest()))
				}
			}
			h.verify(1)
			h.verify(2)
			close(resume)
			check(t, <-persisted)
			h.verify(2)
			h.verify(3)
		})
	}
}

func TestAFailedPersistFailsAllLaterOnes(t *testing.T) {
	for step, stored := range map[string]uint64{"begin": 0, "commit": 0, "committed": 1} {
		t.Run(step, func(t *testing.T) {
			f := newFixture(t)
			h := newHistory(f)
			failure := errors.New("the disk failed")
			f.file.faults = func(at string) error {
				if at == step {
					return failure
				}
				return nil
			}
			for range 3 {
				err := f.Update(func(u *Update) {
					h.append(u, 100)
					u.PutCheckpoint(&Checkpoint{State: h.state(h.latest())}, CheckpointLines)
				})
				h.same("the error", err, failure)
				f.file.faults = nil
				h.verify(1)
				h.verify(h.latest())
			}
			h.same("the error of an empty update", f.Update(func(*Update) {}), failure)
			f.reopen()
			f.read(func(r *Reader) {
				last, err := r.LastState()
				check(t, err)
				h.same("the stored version", last.Version, stored)
			})
		})
	}
}

func TestANewKeyEncodesNothingThatIsPending(t *testing.T) {
	f := newFixture(t)
	u := f.NewUpdate()
	newHistory(f).append(u, 10)
	check(t, f.ViewLatest(func(r *Reader) error {
		_, err := r.CommitByKey("new", 0)
		return err
	}))
	for table, blocks := range u.memtable.tables {
		if blocks.encoded > 0 {
			t.Errorf("table %d was encoded", table)
		}
	}
}

func TestViewLatestIsRightBesidePersist(t *testing.T) {
	f := newFixture(t)
	h := newHistory(f)
	queue := make(chan *Update, 4)
	var persister sync.WaitGroup
	persister.Go(func() {
		for u := range queue {
			if err := f.Persist(u); err != nil {
				t.Error(err)
			}
			f.Screen([]event.Line{{Op: event.Put, ID: []byte("1")}})
		}
	})
	stop := sync.OnceFunc(func() {
		close(queue)
		persister.Wait()
	})
	defer stop()
	checkpoints := 0
	for round := range 300 {
		u := f.NewUpdate()
		for range h.random.IntN(4) {
			h.append(u, 2+h.random.IntN([]int{3, 3, 300}[h.random.IntN(3)]))
			h.verify(h.latest())
			h.verify(h.floor + 1 + h.random.Uint64N(h.latest()-h.floor))
		}
		if round%100 == 50 {
			h.append(u, 20_000) // so many that a begun checkpoint takes several transactions
			u.Close()
			queue <- u
			u = f.NewUpdate()
			u.BeginCheckpoint(&Checkpoint{State: h.state(h.latest())}, 0)
		} else if h.random.IntN(3) == 0 {
			checkpoints++
			u.BeginCheckpoint(&Checkpoint{State: h.state(h.latest())}, 0)
			h.floor = max(h.latest(), 150) - 150
			u.Trim(windowEnd(h.floor), windowEnd(h.floor), h.floor)
		}
		u.Close()
		queue <- u
	}
	stop()
	runs := f.index().Runs
	if base := f.Base().State.Version; base == 0 || runs > checkpoints/4 {
		t.Errorf("the base is at version %d, and %d checkpoints left %d runs", base, checkpoints, runs)
	}
}
