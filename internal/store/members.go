package store

import (
	"bytes"
	"encoding/binary"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/row"
)

// A sealed event is filed once, under the last row that holds it, as its time and
// its place in the journal. A row's events are stored in groups, keyed by the row,
// the group's last time and the group's number.

const membersPerGroup = 2048

func (e *encoder) appendSealed(sealed []engine.Sealed) error {
	for _, s := range sealed {
		for from := 0; from < len(s.Events); from += membersPerGroup {
			group := s.Events[from:min(from+membersPerGroup, len(s.Events))]
			e.key = appendTimeKey(appendRowKey(e.key[:0], s.Row), group[len(group)-1].Time)
			e.key = binary.BigEndian.AppendUint32(e.key, uint32(from/membersPerGroup))
			e.value = appendLen(e.value[:0], len(group))
			last := engine.Member{Time: s.Row.Start}
			for _, m := range group {
				e.value = appendInt(appendUint(e.value, uint64(m.Time-last.Time)), int64(m.Seq-last.Seq))
				last = m
			}
			for i := 0; i < len(group) && len(s.Rights) > 0; i++ {
				e.value = appendRight(e.value, s.Rights[from+i], group[i])
			}
			if err := e.add(memberTable, e.key, e.value); err != nil {
				return err
			}
		}
	}
	return nil
}

// decodeMembers gives Unmatched for every right event, outside a join.
func decodeMembers(start int64, value []byte) ([]engine.Pair, error) {
	d := decoder{rest: value}
	group, m := make([]engine.Pair, d.count()), engine.Member{Time: start}
	for i := range group {
		m.Time += int64(d.uint())
		m.Seq += uint64(d.int())
		group[i] = engine.Pair{Left: m, Right: engine.Unmatched}
	}
	for i := 0; i < len(group) && d.more(); i++ {
		group[i].Right = d.right(group[i].Left)
	}
	return group, d.err()
}

// Sealed visits, in groups and in (time, ID) order, the events filed under a row,
// starting with the group that reaches a time.
func (r *Reader) Sealed(id row.Identity, from int64, visit func([]engine.Pair) (more bool, err error)) error {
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

// SealedScan finds the sealed events of a span, a step in each transaction.
type SealedScan struct {
	key     []byte
	span    row.Span
	through int64
	onGrid  bool   // so rows that end later do not start earlier
	next    []byte // nil when done
}

// NewSealedScan starts a scan of a state's events whose keys have a prefix.
func NewSealedScan(state *engine.State, prefix row.Key, span row.Span, onGrid bool) *SealedScan {
	return &SealedScan{
		key: []byte(prefix), span: span, through: state.SealedThrough, onGrid: onGrid,
		next: appendTimeKey(nil, max(span.Start, state.ExpiredThrough)+1),
	}
}

// Done reports whether the last step has been taken.
func (s *SealedScan) Done() bool { return s.next == nil }

// Step shows some more of the events to found.
func (s *SealedScan) Step(r *Reader, found func(engine.Pair)) error {
	const bytesPerStep = 1 << 20
	from, read := s.next, 0
	s.next = nil
	return r.scan(memberTable, from, func(key, value []byte) (bool, error) {
		w := keySpan(key)
		if w.End > s.through || s.onGrid && w.Start >= s.span.End {
			return false, nil
		} else if read >= bytesPerStep {
			s.next = bytes.Clone(key)
			return false, nil
		} else if read += len(key) + len(value); w.Start >= s.span.End || !bytes.HasPrefix(key[spanKeyBytes:], s.key) {
			return true, nil
		}
		group, err := decodeMembers(w.Start, value)
		for _, m := range group {
			if s.span.Holds(m.Left.Time) {
				found(m)
			}
		}
		return true, err
	})
}
