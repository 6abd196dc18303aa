package event

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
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

// listItems returns the JSON of the current event's items. An input without each has one, which is nil.
func (r *InputReader) listItems() ([][]byte, *fault.Error) {
	if r.each == nil {
		return [][]byte{nil}, nil
	}
	if err := r.meter.check(); err != nil {
		return nil, r.each.failed(err)
	}
	value, err := r.each.program.EvalWith(&expr.Meter{Limits: r.limits}, r.fieldsOf(r.each))
	list, isList := value.(expr.List)
	switch {
	case err != nil:
		return nil, r.each.failed(err)
	case !isList && value != nil && value != "":
		return nil, fault.InField(fault.InvalidEvent, r.each.setting, "%s gives no list for this event: fromJSON or split makes one of a text",
			fault.Quote(r.each.program.Source))
	case len(list) > MaxItems:
		return nil, fault.InField(fault.InvalidEvent, r.each.setting, "gives %d items, and the limit is %d", len(list), MaxItems)
	}
	items := make([][]byte, len(list))
	size := 0
	for i := 0; i < len(list) && size <= maxOperandBytes; i++ {
		items[i], err = expr.AppendJSON(nil, list[i])
		if err != nil {
			return nil, r.each.failed(err)
		}
		size += len(items[i])
	}
	if size > maxOperandBytes {
		return nil, errOperandsTooLarge()
	}
	return items, nil
}

// useItem makes an item, which may be nil, that of the current event.
func (r *InputReader) useItem(item []byte) {
	if r.each != nil {
		r.found[r.itemSlot] = item
		r.wasFlat = false
		clear(r.mapped)
	}
}

// interpretItems is interpret for a put of a job that has each. An event without items counts as filtered.
func (r *InputReader) interpretItems(l *Line) *fault.Error {
	r.useItem(nil)
	var items [][]byte
	err := r.filter(l)
	if err == nil && l.Op == Put {
		items, err = r.listItems()
	}
	if err == nil && len(items) == 0 {
		l.Op = Filtered
		r.readFiltered(l)
		return nil
	}
	if idErr := r.readID(l); err != nil || idErr != nil {
		return cmp.Or(err, idErr)
	}
	l.Time = instant.Never
	var packed []byte
	for i, text := range items {
		item, err := r.readItem(text)
		if err != nil {
			inItem := *err
			inItem.Detail += fmt.Sprintf(" (item %d of the list, from 0)", i)
			return &inItem
		}
		if i == 0 {
			packed = r.appendRankOf(packed, item.Operands)
		}
		if item.Time < l.Time || item.Time == l.Time && item.Nanos < l.Nanos {
			l.Time, l.Nanos, l.Key = item.Time, item.Nanos, item.Key
		}
		l.LacksTime = item.LacksTime
		packed = appendItem(packed, &item)
		if len(packed) > maxOperandBytes {
			return errOperandsTooLarge()
		}
	}
	l.Operands = packed
	return nil
}

func (r *InputReader) readItem(text []byte) (item Line, _ *fault.Error) {
	r.useItem(text)
	r.hasReadItem = true
	r.noteFields()
	if err := r.mapAll(); err != nil {
		return item, err
	}
	err := r.readPut(&item)
	return item, err
}

// appendRankOf appends the operand that has the rank of an item with some operands, or an empty one.
func (s *inputSchema) appendRankOf(dst, operands []byte) []byte {
	var rank []byte
	if len(s.columns) > 0 && s.columns[0].Kind == Revision {
		rank, _ = CutOperand(operands)
	}
	return appendOperand(dst, rank)
}
