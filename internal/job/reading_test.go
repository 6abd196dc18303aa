package job

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/row"
)

func TestMembersArePagedInOrderWhateverIsSealed(t *testing.T) {
	f := newFixture(t, `{"input":{"key":"k","time_unit":"ms"},"window":{"type":"sliding","size":"10s","slide":"4s"}}`)
	const count = 9000
	var lines, want []string
	for i := range count { // the first time has more than two groups' worth
		id := fmt.Sprintf("e%05d", i)
		lines, want = append(lines, put(id, "x", int64(max(0, i/1000-4)*2400))), append(want, id)
	}
	lines = append(lines, put("beyond", "x", 10_000), put("other", "y", 0))
	rand.New(rand.NewPCG(5, 6)).Shuffle(len(lines), func(a, b int) { lines[a], lines[b] = lines[b], lines[a] })
	f.post(lines...)
	id := row.Identity{Span: row.Span{End: 10_000}, Key: row.KeyOf("x")}
	for _, step := range []struct{ watermark, sealed int64 }{{0, 0}, {10_000, 6000}, {14_000, 8000}, {18_000, count}} {
		f.advance(step.watermark)
		var got []string
		for after, more := (engine.Position{Time: instant.None}), true; more; {
			page, err := f.Reader().Members(t.Context(), id, nil, after, 1024)
			check(t, err)
			for _, e := range page.Events {
				equal(t, e.ID+" sealed", e.Sealed, int64(len(got)) < step.sealed)
				got, after = append(got, e.ID), engine.Position{Time: e.Time, ID: []byte(e.ID)}
			}
			more = page.More
		}
		if !slices.Equal(got, want) {
			t.Fatalf("at watermark %d: %d members, not the %d in order", step.watermark, len(got), count)
		}
	}
}

func TestLargeCommitIsReadInPieces(t *testing.T) {
	f := newFixture(t, tumbling)
	lines := make([]string, 20_000)
	for i := range lines {
		lines[i] = put(strconv.Itoa(i), fmt.Sprintf("%05d", i), 1)
	}
	f.advance(0)
	f.post(lines...)
	f.advance(1)
	f.advance(10_000)
	changes, ends, reads := map[uint64]int{}, 0, 0
	for at := read.After(0); at != read.After(4); reads++ {
		entries, next, err := f.Reader().Changelog(at)
		check(t, err)
		for _, entry := range entries {
			for _, c := range entry.Changes {
				equal(t, "key", c.Key, row.KeyOf(fmt.Sprintf("%05d", changes[entry.Version])))
				changes[entry.Version]++
			}
			if entry.Ends {
				ends++
			}
		}
		at = next
	}
	equal(t, "changes", fmt.Sprint(changes), "map[2:20000 4:20000]")
	equal(t, "commits", ends, 4)
	equal(t, "several reads", reads > 4, true)
	equal(t, "rows", len(f.rows(nil)), len(lines))
}

// Each write adds one event to each of two rows, so every version has known counts.
func TestConcurrentWritersReadersAndSubscribers(t *testing.T) {
	f := newFixture(t, tumbling)
	const writers, total = 8, 400
	var group sync.WaitGroup
	var versions sync.Map
	for w := range writers {
		group.Go(func() {
			for i := w; i < total; i += writers {
				receipt, err := f.Submit(t.Context(), f.batch(put(fmt.Sprint("a", i), "a", 1), put(fmt.Sprint("b", i), "b", 1)))
				if err != nil {
					t.Error(err)
				} else if _, twice := versions.LoadOrStore(receipt.Version, true); twice {
					t.Errorf("version %d was given twice", receipt.Version)
				}
			}
		})
	}
	follow := func(look func(latest uint64)) {
		for {
			latest, news, _ := f.Reader().Watch()
			look(latest)
			if latest == total {
				return
			}
			<-news
		}
	}
	group.Go(func() {
		follow(func(latest uint64) {
			_, err := f.Checkpoint()
			check(t, err)
			for _, r := range f.rows(&latest) {
				equal(t, "count", r.Count, int64(latest))
			}
		})
	})
	at := read.After(0)
	defer group.Wait()
	follow(func(latest uint64) {
		for at.Version <= latest {
			entries, next, err := f.Reader().Changelog(at)
			check(t, err)
			for i, entry := range entries {
				equal(t, "version", entry.Version, at.Version+uint64(i))
				equal(t, "count in the changelog", entry.Changes[1].After.Count, int64(entry.Version))
			}
			at = next
		}
	})
}
