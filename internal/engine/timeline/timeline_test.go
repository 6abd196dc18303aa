package timeline

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

type item struct {
	Entry
	id    string
	value int64
}

func (a item) compare(b item) int {
	return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(len(a.id), len(b.id)), cmp.Compare(a.id, b.id))
}

// twins is a tree, and a sorted slice that gets the same changes.
type twins struct {
	*rand.Rand
	events *active.Set
	t      *testing.T
	tree   Tree
	src    *Source
	reader *event.InputReader
	sorted []*item
	time   func() int64
	made   uint64
}

func newTwins(t *testing.T, seed uint64) *twins {
	job, err := spec.Parse([]byte(`{"input":{"time_unit":"ms"},"window":{"type":"tumbling","size":"1s"},"aggregates":{
		"sum":{"fn":"sum","field":"v"},"first":{"fn":"first","field":"v"},"last":{"fn":"last","field":"v"}}}`))
	if err != nil {
		t.Fatal(err)
	}
	plan := agg.NewPlan(job)
	events := active.NewSet()
	return &twins{
		Rand: rand.New(rand.NewPCG(seed, 0)), t: t, events: events, src: NewSource(events.View(), plan, event.OrderOf(job)),
		reader: event.NewSchema(job, plan.Columns()).NewReader().Input(0),
	}
}

// newItem makes operands that fit in an entry, and ones that do not.
func (w *twins) newItem() *item {
	w.made++
	it := &item{id: fmt.Sprint(w.IntN(1000), "-", w.made), value: w.Int64N(1 << (1 + w.IntN(30)))}
	batch, err := w.reader.ReadBatch(fmt.Appendf(nil, `{"time":0,"v":%d}`, it.value), false)
	if err != nil {
		w.t.Fatal(err)
	}
	ref := w.events.Store(active.IDOf([]byte(it.id)), 0, w.time(), 0, w.made, batch.Lines[0].Operands)
	it.Entry = EntryOf(ref, w.events.Get(ref))
	return it
}

func (w *twins) place(it *item) int {
	return sort.Search(len(w.sorted), func(i int) bool { return w.sorted[i].compare(*it) >= 0 })
}

func (w *twins) rank(time int64) int { return w.place(&item{Entry: Entry{Time: time}}) }

func (w *twins) insert(n int) {
	for range n {
		it := w.newItem()
		w.tree.Insert(w.src, it.Entry)
		w.sorted = slices.Insert(w.sorted, w.place(it), it)
	}
}

// remove takes out events from all over, or neighbours.
func (w *twins) remove(n int) {
	for at, scattered := w.Int(), w.IntN(2) == 0; n > 0 && len(w.sorted) > 0; n-- {
		if scattered {
			at = w.Int()
		}
		at %= len(w.sorted)
		w.tree.Remove(w.src, w.sorted[at].Entry)
		w.events.Free(w.sorted[at].Ref)
		w.sorted = slices.Delete(w.sorted, at, at+1)
	}
}

func (w *twins) expect(what string, got []Entry, want []*item) {
	w.t.Helper()
	if !slices.EqualFunc(got, want, func(e Entry, it *item) bool { return e == it.Entry }) {
		w.t.Fatalf("%s: the %d entries are not the %d expected", what, len(got), len(want))
	}
}

func (w *twins) removeBefore(time int64) {
	var removed []Entry
	w.tree.RemoveBefore(w.src, time, func(entries []Entry) { removed = append(removed, entries...) })
	w.expect("RemoveBefore", removed, w.sorted[:w.rank(time)])
	for _, e := range removed {
		w.events.Free(e.Ref)
	}
	w.sorted = w.sorted[len(removed):]
}

func (w *twins) neighbours(at int) []*item {
	pair := []*item{{Entry: Entry{Time: instant.None}}, {Entry: Entry{Time: instant.Never}}}
	if at > 0 {
		pair[0] = w.sorted[at-1]
	}
	if at < len(w.sorted) {
		pair[1] = w.sorted[at]
	}
	return pair
}

// read makes one kind of read, since any leaves the tree sorted for the others.
func (w *twins) read() {
	a, b := w.time(), w.time()
	span := row.Span{Start: min(a, b), End: max(a, b) + w.Int64N(2)}
	if w.IntN(5) == 0 {
		span = row.Always
	}
	in := w.sorted[w.rank(span.Start):w.rank(span.End)]
	switch w.IntN(7) {
	case 0:
		if got := w.tree.Count(w.src, span); got != len(in) {
			w.t.Fatalf("Count is %d, want %d", got, len(in))
		}
	case 1:
		w.expect("In", slices.Collect(w.tree.In(w.src, span)), in)
	case 2:
		earlier, later := w.tree.Around(w.src, a)
		w.expect("Around", []Entry{earlier, later}, w.neighbours(w.rank(a)))
	case 3:
		it := w.newItem()
		earlier, later := w.tree.Beside(w.src, it.Entry)
		w.expect("Beside", []Entry{earlier, later}, w.neighbours(w.place(it)))
	default:
		w.fold(span, in)
	}
}

func (w *twins) fold(span row.Span, in []*item) {
	want := `{"sum":null,"first":null,"last":null}`
	if len(in) > 0 {
		var sum int64
		for _, it := range in {
			sum += it.value
		}
		want = fmt.Sprintf(`{"sum":%d,"first":%d,"last":%d}`, sum, in[0].value, in[len(in)-1].value)
	}
	sets := w.src.plan.NewSets()
	w.tree.Fold(w.src, sets[agg.Merged], span)
	if got := w.src.plan.Result(&sets, function.Frame{}, nil, new([]byte)).Values; string(got) != want {
		w.t.Fatalf("Fold is %s, want %s", got, want)
	}
}

func (n *node) height() int {
	if n.children == nil {
		return 1
	}
	return 1 + n.children[0].height()
}

func TestTreeAgreesWithSortedSlice(t *testing.T) {
	for name, time := range map[string]func(*twins) int64{
		"few times": func(w *twins) int64 { return w.Int64N(12) - 6 },
		"scattered": func(w *twins) int64 { return w.Int64N(1<<44) - 1<<43 },
		"rising":    func(w *twins) int64 { return int64(w.made)/3 - w.Int64N(1<<w.IntN(13)) },
		"falling":   func(w *twins) int64 { return w.Int64N(1<<w.IntN(13)) - int64(w.made) },
	} {
		t.Run(name, func(t *testing.T) {
			w, tallest := newTwins(t, 1), 0
			w.time = func() int64 { return time(w) }
			for step := range 1500 {
				size, growing := 1+w.IntN(1<<w.IntN(8)), step%500 < 300
				switch n := w.IntN(100); {
				case n < 2 && growing:
					w.insert(w.IntN(2 * maxWaiting))
				case n < 4 && len(w.sorted) > 0:
					w.removeBefore(w.sorted[w.IntN(len(w.sorted))/4].Time + w.Int64N(2))
				case n < 8 && !growing:
					w.remove(len(w.sorted) / 2)
				case n < 30:
					w.insert(size)
				case n < 50:
					w.remove(size)
				default:
					w.read()
				}
				tallest = max(tallest, w.tree.root.height())
				if w.tree.Len() != len(w.sorted) {
					t.Fatalf("Len is %d, want %d", w.tree.Len(), len(w.sorted))
				}
			}
			w.removeBefore(instant.Never)
			if tallest < 3 {
				t.Errorf("the tree reached only %d levels", tallest)
			}
		})
	}
}

// BenchmarkSort sorts the events that wait beside a busy key's tree.
func BenchmarkSort(b *testing.B) {
	var entries []Entry
	for _, n := range rand.New(rand.NewPCG(1, 0)).Perm(maxWaiting) {
		entries = append(entries, Entry{Time: 7 * int64(n)})
	}
	src := new(Source) // No two entries have the same time, so the source needs no events.
	b.Run("piles", func(b *testing.B) {
		for b.Loop() {
			src.sort(entries)
		}
	})
	b.Run("plain", func(b *testing.B) {
		for b.Loop() {
			src.sorted = append(src.sorted[:0], entries...)
			slices.SortFunc(src.sorted, src.compare)
		}
	})
}
