package event

import (
	"bytes"
	"iter"

	"github.com/errata-stream/errata/internal/codec"
)

// In a job that has each, a put's operands are its rank, which may be empty, and then its items. Its own
// time and key are those of its earliest item.

// MaxItems is how many items one event may have.
const MaxItems = 10_000

// Item is one of the things that an event counts as.
type Item struct {
	Time  int64
	Nanos int32
	// Key and Operands are as in the Line of a job without each.
	Key, Operands []byte
}

func appendItem(dst []byte, item *Line) []byte {
	dst = codec.AppendInt(dst, item.Time)
	dst = codec.AppendInt(dst, int64(item.Nanos))
	dst = codec.AppendBytes(dst, item.Key)
	return codec.AppendBytes(dst, item.Operands)
}

// ItemsIn yields the items in the operands of a put, in a job that has each, with their indexes.
func ItemsIn(operands []byte) iter.Seq2[int, Item] {
	return func(yield func(int, Item) bool) {
		_, items := CutOperand(operands)
		in := codec.NewDecoder(items)
		for i := 0; in.More(); i++ {
			if !yield(i, Item{Time: in.Int(), Nanos: int32(in.Int()), Key: in.Bytes(), Operands: in.Bytes()}) {
				return
			}
		}
	}
}

// HasItems reports whether the line is a put of a job that has each.
func (l *Line) HasItems() bool { return l.Op == Put && l.schema != nil && l.schema.hasItems }

// CommonKey returns the bytes that the keys of all of a put's items start with. It is empty for any other line.
func (l *Line) CommonKey() []byte {
	if l.Op != Put {
		return nil
	}
	common := l.Key
	for _, item := range l.Items() {
		for !bytes.HasPrefix(item.Key, common) {
			common = common[:len(common)-1]
		}
	}
	return common
}

// Items yields the items of a put. In a job without each, that is the put itself.
func (l *Line) Items() iter.Seq2[int, Item] {
	if l.HasItems() {
		return ItemsIn(l.Operands)
	}
	return func(yield func(int, Item) bool) { yield(0, Item{l.Time, l.Nanos, l.Key, l.Operands}) }
}

// LastTime returns the time of the line's latest item.
func (l *Line) LastTime() int64 {
	last := l.Time
	if l.HasItems() {
		for _, item := range ItemsIn(l.Operands) {
			last = max(last, item.Time)
		}
	}
	return last
}

// appendRankOf appends the operand that has the rank of an item with some operands, or an empty one.
func (s *inputSchema) appendRankOf(dst, operands []byte) []byte {
	var rank []byte
	if len(s.columns) > 0 && s.columns[0].Kind == Revision {
		rank, _ = CutOperand(operands)
	}
	return appendOperand(dst, rank)
}
