package job

import (
	"fmt"
	"testing"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
)

// Writes in one transaction must see what the earlier ones stored, before it is durable.
func TestWritesOfOneGroupSeeEachOther(t *testing.T) {
	f := newFixture(t, `{"input":{"key":"k","time_unit":"ms"},"window":{"type":"session","gap":"1s"}}`)
	var group []*request
	var want [][engine.Outcomes]int
	add := func(w *Write, lines [engine.Outcomes]int) {
		group, want = append(group, newRequest(t.Context(), w)), append(want, lines)
	}
	const rounds = 300
	for i := range int64(rounds) {
		id, at := fmt.Sprint(i), i*1500
		first := f.batch(put(id, "x", at))
		first.IdempotencyKey = id
		add(first, [engine.Outcomes]int{engine.Inserted: 1})
		add(&Write{Command: engine.Command{Kind: engine.Advance, To: at + 1000}}, [engine.Outcomes]int{})
		add(f.batch(put(id, "x", at), put(id, "x", at+1200), put("new", "x", at+999)),
			[engine.Outcomes]int{engine.Unchanged: 1, engine.Refused: 2})
		add(first, [engine.Outcomes]int{engine.Inserted: 1})
	}
	waiting := make(chan *request, len(group))
	for _, r := range group[1:] {
		waiting <- r
	}
	f.mu.Lock()
	f.commit(group[0], waiting)
	f.catchUp()
	f.mu.Unlock()
	equal(t, "writes left out of the group", len(waiting), 0)
	for i, r := range group {
		check(t, r.err)
		equal(t, fmt.Sprint("write ", i), r.receipt.Lines, want[i])
	}
	f.crash()
	equal(t, "version", f.status().Version, 3*rounds)
	equal(t, "rows", len(f.rows(nil)), rounds)
	refused, _, err := f.Refused(0, 1000)
	check(t, err)
	equal(t, "refused", len(refused), 2*rounds)
}

func TestJobGoesOnAfterAFailedCommit(t *testing.T) {
	f := newFixture(t, tumbling)
	f.post(put("a", "x", 1))
	check(t, f.head.Load().store.Close())
	_, err := f.Submit(t.Context(), f.batch(put("b", "x", 1)))
	equal(t, "code", fault.From(err).Code, fault.Unavailable)
	equal(t, "version", f.post(put("c", "x", 1)).Version, 2)
	equal(t, "count", f.rows(nil)[0].Count, 2)
}
