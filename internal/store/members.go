package store

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/row"
)

// A sealed event is filed once, under the last row that holds it, as its time and
// its place in the journal. A row's events are stored in groups, keyed by the row,
// the group's last time and the group's number.

const membersPerGroup = 2048

func (w *Writer) appendSealed(sealed []engine.Sealed) error {
	for _, s := range sealed {
		var number uint32
		for group := range slices.Chunk(s.Events, membersPerGroup) {
			w.key = appendTimeKey(appendRowKey(w.key[:0], s.Row), group[len(group)-1].Time)
			w.key = binary.BigEndian.AppendUint32(w.key, number)
			w.value = w.value[:0]
			last := engine.Member{Time: s.Row.Start}
			for _, m := range group {
				w.value = appendInt(appendUint(w.value, uint64(m.Time-last.Time)), int64(m.Seq-last.Seq))
				last = m
			}
			if err := w.add(memberTable, w.key, w.value); err != nil {
				return err
			}
			number++
		}
	}
	return nil
}

func decodeMembers(start int64, value []byte) ([]engine.Member, error) {
	var group []engine.Member
	d := decoder{rest: value}
	for m := (engine.Member{Time: start}); d.more(); {
		m.Time += int64(d.uint())
		m.Seq += uint64(d.int())
		group = append(group, m)
	}
	return group, d.err()
}

// Sealed visits, in groups and in (time, ID) order, the events filed under a row,
// starting with the group that reaches a time.
func (r *Reader) Sealed(id row.Identity, from int64, visit func([]engine.Member) (more bool, err error)) error {
	prefix := appendRowKey(nil, id)
	return r.scan(memberTable, appendTimeKey(prefix, from), func(key, value []byte) (bool, error) {
		if !bytes.HasPrefix(key, prefix) {
			return false, nil
		}
		group, err := decodeMembers(id.Start, value)
		if err != nil {
			return false, err
		}
		return visit(group)
	})
}
