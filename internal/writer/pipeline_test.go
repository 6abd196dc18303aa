package writer

import (
	"fmt"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/errata-stream/errata/internal/bubble"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/store"
)

// slowDisk makes a transaction wait, once it is stalled, until the test gives its outcome.
type slowDisk struct {
	stalled atomic.Bool
	outcome chan error
}

func newSlowDisk() *slowDisk { return &slowDisk{outcome: make(chan error)} }

func (d *slowDisk) faults(step string) error {
	if step == "commit" && d.stalled.CompareAndSwap(true, false) {
		return <-d.outcome
	}
	return nil
}

// pending is a write that has been submitted. Its receipt and error are set once done is closed.
type pending struct {
	receipt *Receipt
	err     error
	done    chan struct{}
}

// begin submits a write, and returns once the job can do no more with it.
func (f *fixture) begin(w *Write) *pending {
	p := &pending{done: make(chan struct{})}
	go func() {
		defer close(p.done)
		p.receipt, p.err = f.Submit(f.t.Context(), w)
	}()
	synctest.Wait()
	return p
}

// seenVersions is a read that notes the engine's version each time that it runs.
type seenVersions struct {
	versions []uint64
	err      error
	done     chan struct{}
}

// beginRead starts a read, and returns once the job can do no more with it.
func (f *fixture) beginRead() *seenVersions {
	s := &seenVersions{done: make(chan struct{})}
	go func() {
		defer close(s.done)
		s.err = f.Inspect(f.t.Context(), func(e *engine.Engine, _ journal.View) error {
			s.versions = append(s.versions, e.Status().Version)
			return nil
		})
	}()
	synctest.Wait()
	return s
}

func (f *fixture) keyed(key string, lines ...string) *Write {
	w := f.batch(lines...)
	w.IdempotencyKey = key
	w.Fingerprint = func() []byte { return fmt.Append(nil, lines) }
	return w
}

func TestKeysResendsAndReadsDoNotWaitForTheDisk(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		disk := newSlowDisk()
		f := newFixture(t, tumbling, disk.faults)
		f.submit(f.keyed("stored", put("a", 1)))
		f.submit(advance(10_000))

		disk.stalled.Store(true)
		first := f.begin(f.keyed("in flight", put("b", 10_001)))
		second := f.begin(f.keyed("open", put("c", 10_002)))
		repeats := []*pending{
			f.begin(f.keyed("stored", put("a", 1))),
			f.begin(f.keyed("in flight", put("b", 10_001))),
			f.begin(f.keyed("open", put("c", 10_002))),
		}
		conflict := f.begin(f.keyed("in flight", put("other", 10_001)))
		earlyRead := f.beginRead()
		resend := f.begin(f.batch(put("a", 1), put("b", 10_001)))
		lateRead := f.beginRead()

		// The writer has come to the last read while the first transaction is still open.
		equal(t, "what the early read saw", earlyRead.versions, []uint64{4})
		equal(t, "what the late read saw", lateRead.versions, []uint64{5})
		equal(t, "the published version", f.Head().Version, 2)
		for i, done := range []chan struct{}{first.done, second.done, repeats[1].done, conflict.done, resend.done, earlyRead.done} {
			equal(t, fmt.Sprint("answer ", i, " came before the disk had it"), isClosed(done), false)
		}

		disk.outcome <- nil
		synctest.Wait()
		equal(t, "the published version", f.Head().Version, 5)
		for i, version := range []uint64{1, 3, 4} {
			check(t, repeats[i].err)
			equal(t, "a repeat's version", repeats[i].receipt.Version, version)
			equal(t, "a repeat is marked", repeats[i].receipt.Duplicate, true)
		}
		equal(t, "the conflict", fault.From(conflict.err).Code, fault.IdempotencyConflict)
		equal(t, "the resend", resend.receipt.Lines, [engine.Outcomes]int{engine.Unchanged: 2})
		check(t, lateRead.err)
		equal(t, "the runs of the late read", len(lateRead.versions), 1)
	})
}

func TestAFailedTransactionTakesBackAllThatRestsOnIt(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		disk := newSlowDisk()
		f := newFixture(t, tumbling, disk.faults)
		f.submit(f.batch(put("a", 1)))

		disk.stalled.Store(true)
		writes := []*pending{
			f.begin(f.keyed("key", put("b", 2))),
			f.begin(f.keyed("key", put("b", 2))),
			f.begin(f.keyed("key", put("other", 2))),
			f.begin(f.batch(put("c", 3))),
		}
		read := f.beginRead()
		disk.outcome <- syscall.EIO
		synctest.Wait()

		for i, w := range writes {
			equal(t, fmt.Sprint("the code of write ", i), fault.From(w.err).Code, fault.Unavailable)
		}
		check(t, read.err)
		equal(t, "what the read saw", read.versions, []uint64{3, 1})
		again := f.submit(f.keyed("key", put("other", 2)))
		equal(t, "the version of the next write", again.Version, 2)
		equal(t, "its key is known", again.Duplicate, false)
	})
}

func TestWritesOfOneGroupSeeEachOther(t *testing.T) {
	f := newFixture(t, `{"input":{"key":"k","time_unit":"ms"},"window":{"type":"session","gap":"1s"}}`, nil)
	var requests []*request
	var want [][engine.Outcomes]int
	add := func(w *Write, lines [engine.Outcomes]int) {
		requests = append(requests, newRequest(t.Context(), w))
		want = append(want, lines)
	}
	const rounds = 300
	for i := range int64(rounds) {
		id, at := fmt.Sprint(i), i*1500
		first := f.keyed(id, put(id, at))
		add(first, [engine.Outcomes]int{engine.Inserted: 1})
		add(advance(at+1000), [engine.Outcomes]int{})
		add(f.batch(put(id, at), put(id, at+1200), put("new", at+999)),
			[engine.Outcomes]int{engine.Unchanged: 1, engine.Refused: 2})
		add(first, [engine.Outcomes]int{engine.Inserted: 1})
	}
	var grouped int
	check(t, f.onWriter(func(l *loop) error {
		for _, r := range requests {
			l.write(r)
		}
		grouped = len(l.job.pipeline.open.requests)
		return nil
	}))
	equal(t, "the writes in the group", grouped, len(requests))
	for i, r := range requests {
		receipt, err := f.await(r)
		check(t, err)
		equal(t, fmt.Sprint("write ", i), receipt.Lines, want[i])
	}

	f.restart()
	equal(t, "version", f.Head().Version, 3*rounds)
	equal(t, "final rows", f.Head().FinalRows, rounds)
	var refused []store.Refusal
	check(t, f.View(func(r *journal.Reader) (err error) {
		refused, err = r.Store.Refusals(0, f.Head().NextSeq, 1000)
		return err
	}))
	equal(t, "refused", len(refused), 2*rounds)
}

func TestJobGoesOnAfterItsStoreWasClosed(t *testing.T) {
	f := newFixture(t, tumbling, nil)
	f.submit(f.batch(put("a", 1)))
	check(t, f.onWriter(func(l *loop) error { return l.job.store.Close() }))
	_, err := f.Submit(t.Context(), f.batch(put("b", 1)))
	equal(t, "code", fault.From(err).Code, fault.Unavailable)
	equal(t, "version", f.submit(f.batch(put("c", 1))).Version, 2)
	equal(t, "active events", f.Head().ActiveEvents, 2)
}

func TestHashCollisionRefusesNothing(t *testing.T) {
	f := newFixture(t, tumbling, nil)
	f.submit(f.batch(put("sealed", 1)))
	f.submit(advance(10_000))
	check(t, f.onWriter(func(l *loop) error {
		l.job.store.NoteID([]byte("new"), 0) // The index has this entry if both IDs hash alike.
		return nil
	}))
	equal(t, "inserted", f.submit(f.batch(put("new", 15_000))).Lines[engine.Inserted], 1)
}

// Refusing such a commit line by line would let the chain go on without its rows.
func TestACommitFromUpstreamIsNeverRefusedLineByLine(t *testing.T) {
	f := newFixture(t, `{"input":{"from":"up","key":"key.0"},"window":{"type":"tumbling","size":"1m"}}`, nil)
	var changes []row.Change
	for _, key := range []string{"x", "y"} {
		changes = append(changes, row.Change{
			Identity: row.Identity{Span: row.Span{End: 1}, Key: row.KeyOf(key)},
			After:    row.Image{Phase: row.Open, Count: 1, Result: row.Result{Values: []byte("{}")}},
		})
	}
	for _, replayed := range []bool{false, true} {
		tooLarge := newRequest(t.Context(), &Write{Command: engine.Command{
			Kind: engine.Follow, Lines: f.Settings().NewReader().Input(0).ReadChanges(changes),
			SkipInvalid: true, Replayed: replayed, Cursor: 1, MaxRows: 1,
		}})
		err := f.onWriter(func(l *loop) error {
			_, err := applier{request: tooLarge, job: l.job}.apply()
			return err
		})
		equal(t, "code", fault.From(err).Code, fault.TooLarge)
	}
}
