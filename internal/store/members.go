package store

import (
	"bytes"
	"encoding/binary"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/row"
)

// The member table files each sealed member once, under the last row that has it, as its time and
// its sequence number. A row's members are stored in groups. A group's key is the row key, the
// time of the group's last member and the group's number.

// groupSuffixBytes is the size of what follows the row key in a group's key.
const groupSuffixBytes = codec.UintKeyBytes + 4

func (e *encoder) encodeSealed(sealed []engine.Sealed) error {
	for i := range sealed {
		s := &sealed[i]
		for from := 0; from < len(s.Events); from += engine.MembersPerGroup {
			to := min(from+engine.MembersPerGroup, len(s.Events))
			e.key = appendGroupKey(e.key[:0], s, from)
			e.value = appendGroup(e.value[:0], s, from, to)
			if err := e.add(memberTable, e.key, e.value); err != nil {
				return err
			}
		}
	}
	return nil
}

// appendGroupKey appends the key of the group that starts at an index of a list.
func appendGroupKey(dst []byte, s *engine.Sealed, from int) []byte {
	last := min(from+engine.MembersPerGroup, len(s.Events)) - 1
	dst = appendRowKey(dst, s.Row)
	dst = codec.AppendTimeKey(dst, s.Events[last].Time)
	return binary.BigEndian.AppendUint32(dst, uint32((s.Offset+int64(from))/engine.MembersPerGroup))
}

// notListed returns the end of some lists: the groups after a key of the member table. The table may
// lag behind the commits, and after a restart the engine lists again all that its checkpoint still had.
func notListed(sealed []engine.Sealed, lastListed []byte) []engine.Sealed {
	var key []byte
	for i, list := range sealed {
		for from := 0; from < len(list.Events); from += engine.MembersPerGroup {
			key = appendGroupKey(key[:0], &list, from)
			if bytes.Compare(key, lastListed) <= 0 {
				continue
			}
			if from == 0 {
				return sealed[i:]
			}
			list.Offset += int64(from)
			list.Events = list.Events[from:]
			list.Rights = list.Rights[min(from, len(list.Rights)):]
			return append([]engine.Sealed{list}, sealed[i+1:]...)
		}
	}
	return nil
}

// CompleteSealed stores those of the members that a recovery has sealed which the file lacks. No
// update may be pending.
func (s *Store) CompleteSealed(sealed []engine.Sealed) error {
	if len(notListed(sealed, s.lastSealed)) == 0 {
		return nil
	}
	return s.Update(func(u *Update) { u.AppendSealed(sealed) })
}

// appendGroup appends a range of a row's members, each as its difference from the one before.
// In a join, their right events follow.
func appendGroup(dst []byte, s *engine.Sealed, from, to int) []byte {
	dst = codec.AppendLen(dst, to-from)
	last := engine.Member{Time: s.Row.Start}
	for _, m := range s.Events[from:to] {
		dst = codec.AppendUint(dst, uint64(m.Time-last.Time))
		dst = codec.AppendInt(dst, int64(m.Seq-last.Seq))
		last = m
	}
	if len(s.Rights) == 0 {
		return dst
	}
	for i := from; i < to; i++ {
		dst = appendRight(dst, s.Rights[i], s.Events[i])
	}
	return dst
}

// decodeGroup takes the start of the group's row. Outside a join, every right event is Unmatched.
func decodeGroup(start int64, value []byte) ([]engine.Pair, error) {
	d := codec.NewDecoder(value)
	group := make([]engine.Pair, d.Count())
	m := engine.Member{Time: start}
	for i := range group {
		m.Time += int64(d.Uint())
		m.Seq += uint64(d.Int())
		group[i] = engine.Pair{Left: m, Right: engine.Unmatched}
	}
	for i := 0; i < len(group) && d.More(); i++ {
		group[i].Right = decodeRight(d, group[i].Left)
	}
	return group, d.Err()
}

// Sealed visits the members that are filed under a row, in groups and in the order of events.
// It starts with the group that reaches a time.
func (r *Reader) Sealed(id row.Identity, from int64, visit func([]engine.Pair) (more bool, err error)) error {
	prefix := appendRowKey(nil, id)
	return r.scan(memberTable, codec.AppendTimeKey(prefix, from), func(key, value []byte) (bool, error) {
		if !bytes.HasPrefix(key, prefix) {
			return false, nil
		}
		group, err := decodeGroup(id.Start, value)
		if err != nil {
			return false, err
		}
		return visit(group)
	})
}

// SealedScan finds the sealed members of a span. It takes a step in each of many read
// transactions, so that none stays open for long.
type SealedScan struct {
	prefix []byte
	span   row.Span
	// through is the end of the last row to look at.
	through int64
	// onGrid is set if rows that end later do not start earlier, so that the scan can stop early.
	onGrid bool
	// next is the key to go on from, or nil when the scan is done.
	next []byte
}

// NewSealedScan starts a scan of the members that are sealed in a state, and whose keys have a
// prefix. onGrid says that the job's windows have fixed bounds, as sessions do not.
func NewSealedScan(state *engine.State, prefix row.Key, span row.Span, onGrid bool) *SealedScan {
	return &SealedScan{
		prefix:  []byte(prefix),
		span:    span,
		through: state.SealedThrough,
		onGrid:  onGrid,
		next:    timeKey(max(span.Start, state.ExpiredThrough) + 1),
	}
}

// Done reports whether the last step has been taken.
func (s *SealedScan) Done() bool { return s.next == nil }

// Step shows some more of the members to found.
func (s *SealedScan) Step(r *Reader, found func(engine.Pair)) error {
	const bytesPerStep = 1 << 20
	from := s.next
	s.next = nil
	read := 0
	return r.scan(memberTable, from, func(key, value []byte) (bool, error) {
		window := keySpan(key)
		startsTooLate := window.Start >= s.span.End
		if window.End > s.through || s.onGrid && startsTooLate {
			return false, nil
		}
		if read >= bytesPerStep {
			s.next = bytes.Clone(key)
			return false, nil
		}
		read += len(key) + len(value)
		if startsTooLate || !bytes.HasPrefix(key[spanKeyBytes:], s.prefix) {
			return true, nil
		}
		group, err := decodeGroup(window.Start, value)
		for _, m := range group {
			if s.span.Holds(m.Left.Time) {
				found(m)
			}
		}
		return true, err
	})
}
