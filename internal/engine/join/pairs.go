package join

import (
	"encoding/binary"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/cold"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/rows"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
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

func rightOf(operands []byte) core.Member {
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
	access *cold.Access
	reader *event.Reader
	// isOwnRow is whether each pair is a row, as in a job with no window.
	isOwnRow bool

	// These are memory that is used again for each pair.
	id, key, operands []byte
}

// bytes estimates the memory of the hot pairs and their rows.
func (p *pairs) bytes() int64 { return p.stored.Footprint() + p.table.Bytes() }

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
	return p.reader.Pair([]byte(key), instant.Reading{Time: left.Time, Nanos: left.nanos}, left.operands, right.operands)
}

// rowKeyOf returns the key of a pair's rows, until the next call.
func (p *pairs) rowKeyOf(joined *event.Line, id active.ID) []byte {
	if !p.isOwnRow {
		return joined.Key
	}
	p.key = append(p.key[:0], joined.Key...)
	p.key = row.AppendIDs(p.key, id.Text)
	return p.key
}

// add stores a pair and adds it to its rows. It returns the number of the rows' key, or 0 if the
// pair is left out by the join's where or cannot be read.
//
// It also leaves a pair out whose rows are not ready, and so does remove. The command then lacks a
// thaw and is undone, which passes over the same pairs again.
func (p *pairs) add(key row.Key, left, right half) (rowKey uint32, unreadable *fault.Error) {
	joined, unreadable := p.read(key, left, right)
	if unreadable != nil || joined.Op == event.Filtered {
		return 0, unreadable
	}
	id := p.idOf(left, right)
	name := p.rowKeyOf(&joined, id)
	if !p.table.Ready(name, left.Time, left.Seq) {
		return 0, nil
	}
	if invariant.Enabled {
		invariant.Check(p.stored.FindAt(id, left.Time) == 0, "join 3", "the pair of %q and %q is made again", left.id, right.id)
	}
	rowKey = p.table.KeyNumber(name, 0)
	p.operands = append(p.operands[:0], joined.Operands...)
	p.operands = appendRight(p.operands, right.Member)
	ref := p.stored.Store(id, rowKey, left.Time, left.nanos, left.Seq, p.operands)
	p.stored.Index(ref, id.Hash)
	p.table.Add(ref)
	return rowKey, nil
}

// remove undoes add. It returns the number of the rows' key, or 0 if the pair was not stored.
func (p *pairs) remove(key row.Key, left, right half) (rowKey uint32) {
	if p.access.InUse {
		joined, unreadable := p.read(key, left, right)
		if unreadable != nil || joined.Op == event.Filtered {
			return 0
		}
		if !p.table.Ready(p.rowKeyOf(&joined, p.idOf(left, right)), left.Time, left.Seq) {
			return 0
		}
	}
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

// seal frees the pairs that take takes out of the table, and completes its list of them.
func (p *pairs) seal(take func(release func([]timeline.Entry)) []core.Sealed) []core.Sealed {
	var rights []core.Member
	sealed := take(func(entries []timeline.Entry) {
		for i := range entries {
			rights = append(rights, rightOf(p.stored.Get(entries[i].Ref).Operands()))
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
