package join

import (
	"encoding/binary"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/rows"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/invariant"
	"github.com/errata-stream/errata/internal/row"
)

// A pair is stored in the form of an event. It has the time and the sequence number of its left
// event. Its ID is the IDs of both events, encoded as the parts of a key. Its operands are followed
// by the time and the sequence number of its right event.

const rightBytes = 16

func appendRight(operands []byte, right core.Member) []byte {
	operands = binary.LittleEndian.AppendUint64(operands, uint64(right.Time))
	return binary.LittleEndian.AppendUint64(operands, right.Seq)
}

func rightOf(pair active.Event) core.Member {
	operands := pair.Operands()
	right := operands[len(operands)-rightBytes:]
	return core.Member{Time: int64(binary.LittleEndian.Uint64(right)), Seq: binary.LittleEndian.Uint64(right[8:])}
}

// half is one event of a pair.
type half struct {
	id []byte
	core.Member
	nanos    int32
	operands []byte
}

// noHalf stands for the right event of a pair that has none.
var noHalf = half{Member: core.Unmatched}

func halfOf(ev active.Event) half {
	return half{id: ev.ID(), Member: core.Member{Time: ev.Time(), Seq: ev.Seq()}, nanos: ev.Nanos(), operands: ev.Operands()}
}

// pairs stores the pairs that are members of rows.
type pairs struct {
	stored *active.Set
	table  *rows.Table
	reader *event.Reader
	// isOwnRow is whether each pair is a row, as in a job with no window.
	isOwnRow bool

	// These are memory that is used again for each pair.
	id, key, operands []byte
}

// idOf returns the ID of a pair, until the next call.
func (p *pairs) idOf(left, right half) active.ID {
	p.id = row.AppendPart(p.id[:0], left.id)
	if right.id != nil {
		p.id = row.AppendPart(p.id, right.id)
	}
	return active.IDOf(p.id)
}

// find returns a stored pair, or 0. It goes by time too: a session can outlast an event's
// retention, and so still have the event's pairs when its ID is used again.
func (p *pairs) find(left, right half) active.Ref {
	return p.stored.FindAt(p.idOf(left, right), left.Time)
}

// read returns the joined event of two events that have a key, until the next call.
func (p *pairs) read(key row.Key, left, right half) (event.Line, *fault.Error) {
	return p.reader.Pair([]byte(key), left.operands, right.operands)
}

// add stores a pair and adds it to its rows. It returns the number of the rows' key, or 0 if the
// pair is left out by the join's where or cannot be read.
func (p *pairs) add(key row.Key, left, right half) (rowKey uint32, unreadable *fault.Error) {
	joined, unreadable := p.read(key, left, right)
	if unreadable != nil || joined.Op == event.Filtered {
		return 0, unreadable
	}
	if invariant.Enabled {
		invariant.Check(p.find(left, right) == 0, "join 3", "the pair of %q and %q is made again", left.id, right.id)
	}
	id := p.idOf(left, right)
	if p.isOwnRow {
		p.key = append(p.key[:0], joined.Key...)
		p.key = row.AppendIDs(p.key, id.Text)
		joined.Key = p.key
	}
	rowKey = p.table.KeyNumber(joined.Key, 0)
	p.operands = append(p.operands[:0], joined.Operands...)
	p.operands = appendRight(p.operands, right.Member)
	ref := p.stored.Store(id, rowKey, left.Time, left.nanos, left.Seq, p.operands)
	p.stored.Index(ref, id.Hash)
	p.table.Add(ref)
	return rowKey, nil
}

// remove undoes add. It returns the number of the rows' key, or 0 if the pair was not stored.
func (p *pairs) remove(left, right half) (rowKey uint32) {
	ref := p.find(left, right)
	if ref == 0 {
		return 0
	}
	pair := p.stored.Get(ref)
	rowKey = pair.Key()
	p.stored.Unindex(ref, pair.Hash())
	p.table.Remove(ref)
	p.stored.Free(ref)
	return rowKey
}

// seal takes the pairs whose last window ends by a time out of memory, and lists them by row.
func (p *pairs) seal(through int64) []core.Sealed {
	var rights []core.Member
	sealed := p.table.Seal(through, func(entries []timeline.Entry) {
		for i := range entries {
			rights = append(rights, rightOf(p.stored.Get(entries[i].Ref)))
			p.stored.Retire(entries[i].Ref, entries[i].Hash)
		}
	})
	for i := range sealed {
		count := len(sealed[i].Events)
		sealed[i].Rights = rights[:count]
		rights = rights[count:]
	}
	p.stored.Shrink()
	return sealed
}
