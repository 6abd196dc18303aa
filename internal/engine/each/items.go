package each

import (
	"encoding/binary"
	"strconv"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/rows"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/row"
)

// An item is stored in the form of an event. It has the sequence number of its event. Its ID is the event's and
// its own index, encoded as the parts of a key. Its operands are followed by the number of the event's items.

const countBytes = 2

// items stores the items that are members of rows.
type items struct {
	stored *active.Set
	table  *rows.Table
	order  event.Order
	// isOwnRow is whether each item is a row, as in a job with no window.
	isOwnRow bool

	// These are memory that is used again for each item.
	id, key, operands []byte
}

// idOf returns the ID of an event's item, until the next call.
func (s *items) idOf(eventID []byte, index int) []byte {
	var digits [8]byte
	s.id = row.AppendPart(s.id[:0], eventID)
	s.id = row.AppendPart(s.id, strconv.AppendInt(digits[:0], int64(index), 10))
	return s.id
}

// rowKeyOf returns the key of the rows of an event's item, until the next call.
func (s *items) rowKeyOf(eventID []byte, index int, item *event.Item) []byte {
	if !s.isOwnRow {
		return item.Key
	}
	s.key = row.AppendIDs(append(s.key[:0], item.Key...), s.idOf(eventID, index))
	return s.key
}

// ready is rows.Table.Ready for all the items in an event's operands.
func (s *items) ready(eventID, operands []byte, seq uint64) bool {
	isReady := true
	for i, item := range event.ItemsIn(operands) {
		isReady = s.table.Ready(s.rowKeyOf(eventID, i, &item), item.Time, seq) && isReady
	}
	return isReady
}

// add stores the items of an event, and adds them to their rows.
func (s *items) add(ev active.Event) {
	var count uint16
	for range event.ItemsIn(ev.Operands()) {
		count++
	}
	for i, item := range event.ItemsIn(ev.Operands()) {
		rowKey := s.table.KeyNumber(s.rowKeyOf(ev.ID(), i, &item), 0)
		id := active.IDOf(s.idOf(ev.ID(), i))
		s.operands = binary.LittleEndian.AppendUint16(append(s.operands[:0], item.Operands...), count)
		ref := s.stored.Store(id, rowKey, item.Time, s.order.Nanos(item.Nanos), ev.Seq(), s.operands)
		s.stored.Index(ref, id.Hash)
		s.table.Add(ref)
	}
}

// remove undoes add.
func (s *items) remove(ev active.Event) {
	for i := range event.ItemsIn(ev.Operands()) {
		id := active.IDOf(s.idOf(ev.ID(), i))
		ref := s.stored.Find(id)
		s.stored.Unindex(ref, id.Hash)
		s.table.Remove(ref)
		s.stored.Free(ref)
	}
}

// eventOf returns the ID of a stored item's event, and how many items that has.
func eventOf(item active.Event) (id []byte, items int) {
	text, _ := row.Key(item.ID()).Cut()
	operands := item.Operands()
	return []byte(text), int(binary.LittleEndian.Uint16(operands[len(operands)-countBytes:]))
}
