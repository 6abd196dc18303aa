package function

import (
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
	return Call{Fields: fields, New: func() aggregate.Resetter { return newTopK(int(k), weight != "") }}
}

// topK is the k items with the highest scores. It ranks every item, since any may rise when
// others are retracted.
type topK struct {
	k int
	// weighted is whether an event scores its second argument, and not 1.
	weighted bool
	// items and ranking hold the same entries: by item, and with the highest score first.
	items   map[string]*scoredItem
	ranking *btree.BTreeG[*scoredItem]
	// textBytes is the total length of the items.
	textBytes int
}

// scoredItem is an item that at least one event has. Its score may not change while it is in a ranking.
type scoredItem struct {
	item   string
	score  num.Decimal
	events int
}

func newTopK(k int, weighted bool) *topK {
	ranksAhead := func(a, b *scoredItem) bool {
		order := a.score.Cmp(b.score)
		return order > 0 || order == 0 && a.item < b.item
	}
	return &topK{
		k:        k,
		weighted: weighted,
		items:    map[string]*scoredItem{},
		ranking:  btree.NewBTreeGOptions(ranksAhead, btree.Options{NoLocks: true}),
	}
}

func (t *topK) Reset() {
	clear(t.items)
	t.ranking.Clear()
	t.textBytes = 0
}

func (t *topK) Bytes() int64 { return int64(500 + 110*len(t.items) + t.textBytes) }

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

// adjust adds to an item's score and to its number of events, and ranks it again.
func (t *topK) adjust(item []byte, score num.Decimal, events int) {
	entry := t.items[string(item)]
	if entry == nil {
		entry = &scoredItem{item: string(item)}
		t.items[entry.item] = entry
		t.textBytes += len(item)
	} else {
		t.ranking.Delete(entry)
	}
	entry.score = entry.score.Add(score)
	entry.events += events
	if entry.events == 0 {
		delete(t.items, entry.item)
		t.textBytes -= len(item)
		return
	}
	t.ranking.Set(entry)
}

func (t *topK) Merge(later aggregate.Accumulator) {
	for item, entry := range later.(*topK).items {
		t.adjust([]byte(item), entry.score, entry.events)
	}
}

func (t *topK) AppendResult(dst []byte) ([]byte, error) {
	dst = append(dst, '[')
	listed := 0
	t.ranking.Scan(func(entry *scoredItem) bool {
		if listed > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, `{"item":`...)
		dst = row.AppendText(dst, entry.item)
		dst = append(dst, `,"score":`...)
		dst = entry.score.Append(dst)
		dst = append(dst, '}')
		listed++
		return listed < t.k
	})
	return append(dst, ']'), nil
}

func (t *topK) MarshalBinary() ([]byte, error) {
	data := codec.AppendLen(nil, len(t.items))
	for _, entry := range t.ranking.Items() {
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
