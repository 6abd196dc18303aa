package function

import (
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/num"
	"github.com/errata-stream/errata/internal/row"
)

// MaxTopK is the limit on the setting k of top_k.
const MaxTopK = 10_000

func init() {
	define(Function{Name: "top_k", rank: 9, Bind: bindTopK})
}

func bindTopK(s Settings) Call {
	fields := requiredField(s, aggregate.Text)
	s.Require("k")
	k := s.Positive("k")
	if k > MaxTopK {
		s.Refuse("k", "is over the limit of %d", MaxTopK)
	}
	weight := s.Text("weight")
	if weight != "" {
		fields = append(fields, Field{Name: weight, Kind: aggregate.Number})
	}
	return Call{Fields: fields, GivesList: true, New: func() aggregate.Resetter { return &topK{k: int(k), weighted: weight != ""} }}
}

// topK is the k items with the highest scores. It keeps every item, since any may rise when others are
// retracted.
//
// A result looks at all the items, which is the quickest way after many changes. While results come
// after few, a ranking of the items is kept up to date instead.
type topK struct {
	k int
	// weighted is whether an event scores its second argument, and not 1.
	weighted bool
	// items is in no order, and places has each item's index in it.
	items  []scoredItem
	places map[string]int
	// ranking is nil, or has the same items with the highest score first.
	ranking *btree.BTreeG[scoredItem]
	// changes counts the changes since the last result.
	changes int
	// textBytes is the total length of the items.
	textBytes int
}

// itemsPerChange is how many items a result can look at in the time of one change to the ranking.
const itemsPerChange = 64

// scoredItem is an item that at least one event has.
type scoredItem struct {
	item   string
	score  num.Decimal
	events int
}

// compare is negative if an item ranks ahead of another.
func (a scoredItem) compare(b scoredItem) int {
	if order := b.score.Cmp(a.score); order != 0 {
		return order
	}
	return strings.Compare(a.item, b.item)
}

func (t *topK) Reset() {
	clear(t.items)
	*t = topK{k: t.k, weighted: t.weighted, items: t.items[:0], places: emptied(t.places)}
}

func (t *topK) Bytes() int64 {
	itemBytes := 110
	if t.ranking != nil {
		itemBytes += 70
	}
	return int64(300 + itemBytes*len(t.items) + t.textBytes)
}

func (t *topK) Add(args aggregate.Args) { t.adjust(argument(args, 0).Text, t.scoreOf(args), 1) }

func (t *topK) Remove(args aggregate.Args) bool {
	t.adjust(argument(args, 0).Text, t.scoreOf(args).Neg(), -1)
	return true
}

// scoreOf returns what one event adds to its item's score.
func (t *topK) scoreOf(args aggregate.Args) num.Decimal {
	if t.weighted {
		return argument(args, 1).Number
	}
	return num.Int(1)
}

// adjust adds to an item's score and to its number of events.
func (t *topK) adjust(item []byte, score num.Decimal, events int) {
	t.changes++
	if t.hasManyChanges() {
		t.ranking = nil
	}
	at, found := t.places[string(item)]
	if !found {
		at = t.insert(string(item))
	}
	entry := &t.items[at]
	if found && t.ranking != nil {
		t.ranking.Delete(*entry)
	}
	entry.score = entry.score.Add(score)
	entry.events += events
	if entry.events == 0 {
		t.delete(at)
	} else if t.ranking != nil {
		t.ranking.Set(*entry)
	}
}

// hasManyChanges reports whether a ranking has cost more since the last result than making it anew would.
func (t *topK) hasManyChanges() bool { return t.changes > len(t.items)/2 }

// insert adds an item that has no events yet, and returns its index.
func (t *topK) insert(item string) int {
	if t.places == nil {
		t.places = map[string]int{}
	}
	t.places[item] = len(t.items)
	t.items = append(t.items, scoredItem{item: item})
	t.textBytes += len(item)
	return len(t.items) - 1
}

// delete removes the item at an index, which the last item takes.
func (t *topK) delete(at int) {
	item := t.items[at].item
	last := len(t.items) - 1
	t.items[at] = t.items[last]
	t.places[t.items[at].item] = at
	t.items = slices.Delete(t.items, last, last+1)
	delete(t.places, item)
	t.textBytes -= len(item)
}

func (t *topK) Merge(later aggregate.Accumulator) {
	for _, entry := range later.(*topK).items {
		t.adjust([]byte(entry.item), entry.score, entry.events)
	}
}

func (t *topK) AppendResult(dst []byte) ([]byte, error) {
	dst = append(dst, '[')
	var room [16]scoredItem
	for i, entry := range t.appendBest(room[:0]) {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, `{"item":`...)
		dst = row.AppendText(dst, entry.item)
		dst = append(dst, `,"score":`...)
		dst = entry.score.Append(dst)
		dst = append(dst, '}')
	}
	return append(dst, ']'), nil
}

// appendBest fills an empty list with the first k items, in order.
func (t *topK) appendBest(best []scoredItem) []scoredItem {
	if t.ranking == nil && (t.changes+1)*itemsPerChange < len(t.items) {
		ranksAhead := func(a, b scoredItem) bool { return a.compare(b) < 0 }
		t.ranking = btree.NewBTreeGOptions(ranksAhead, btree.Options{NoLocks: true})
		for _, entry := range slices.SortedFunc(slices.Values(t.items), scoredItem.compare) {
			t.ranking.Load(entry)
		}
	}
	t.changes = 0
	if t.ranking == nil {
		return t.selectBest(best)
	}
	t.ranking.Scan(func(entry scoredItem) bool {
		best = append(best, entry)
		return len(best) < t.k
	})
	return best
}

// selectBest is appendBest without a ranking.
func (t *topK) selectBest(best []scoredItem) []scoredItem {
	var bound *scoredItem // Once it is set, nothing that ranks behind it can be among the first.
	sortAndTrim := func() {
		slices.SortFunc(best, scoredItem.compare)
		best = best[:min(len(best), t.k)]
	}
	for i := range t.items {
		if bound != nil && t.items[i].compare(*bound) > 0 {
			continue
		}
		best = append(best, t.items[i])
		if len(best) == 2*t.k {
			sortAndTrim()
			bound = &best[t.k-1]
		}
	}
	sortAndTrim()
	return best
}

func (t *topK) MarshalBinary() ([]byte, error) {
	data := codec.AppendLen(nil, len(t.items))
	for _, entry := range t.items {
		data = codec.AppendBytes(data, entry.item)
		data = appendNumber(data, entry.score)
		data = codec.AppendLen(data, entry.events)
	}
	return data, nil
}

func (t *topK) UnmarshalBinary(data []byte) error {
	in := codec.NewDecoder(data)
	for range in.Count() {
		t.adjust(in.Bytes(), readNumber(in), int(in.Uint()))
	}
	return checkEnd(in)
}
