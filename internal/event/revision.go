package event

import (
	"cmp"
	"encoding/binary"

	"github.com/errata-stream/errata/internal/num"
)

// Rank is what orders the changes to one ID in an input that has revisions. It is the first
// of a line's operands.
type Rank struct {
	Revision    num.Decimal
	HasRevision bool
	// Place is where a database made the change. Its Op is 0 if the change was not captured from one.
	Place Place
}

// Place is where a captured change stands in its database's log. Its fields are those of an Origin.
type Place struct {
	Op            byte
	Log, Position string
	Millis        int64
	// InColumn is whether the change's revision is a column of its row. Such a revision orders
	// nothing across a delete: the deleted row's columns may be missing, and a new row counts from
	// the start again.
	InColumn bool
}

// These are the operations of a captured change that affect its order.
const (
	opCreate   = 'c'
	opSnapshot = 'r'
	opDelete   = 'd'
)

// Bounds reports whether the change begins or ends the life of its row.
func (p Place) Bounds() bool { return p.Op == opCreate || p.Op == opDelete }

// BesideLog reports whether the change is a row that a snapshot read without a position.
func (p Place) BesideLog() bool { return p.Op == opSnapshot && p.Position == "" }

// newLogMillis is how much later by the clock a change must be for a lower position to mean
// that the log has started again. Within one log the two disagree by less, as when a
// statement waits for a lock.
const newLogMillis = 60_000

// Against returns 1 if a change that arrives was made after a stored one, and -1 if it was made
// before. It goes by the positions in the log, or else by the database's clock. It returns 0 if
// neither tells.
func (p Place) Against(stored Place) int {
	byClock := int64(0)
	if p.Millis != 0 && stored.Millis != 0 {
		byClock = p.Millis - stored.Millis
	}
	if p.Position == "" || stored.Position == "" {
		return cmp.Compare(byClock, 0)
	}
	margin := int64(newLogMillis)
	if p.Op != opSnapshot && (stored.Op == opSnapshot || p.Log != stored.Log) {
		// The clock alone decides here. A snapshot includes no change that is later than itself,
		// and positions in different logs cannot be compared.
		margin = 0
	}
	if byClock > margin {
		return 1
	}
	return shorterFirst([]byte(p.Position), []byte(stored.Position))
}

// Loses reports whether a change must be ignored, because it is no newer than the stored change of
// its ID. retracts is whether the change is a retraction. alive is whether the stored change is an
// event, and not a retraction.
//
// Deletes and creates are ordered by their places in the log, and updates by their revisions.
func (r Rank) Loses(retracts bool, stored Rank, alive bool) bool {
	mine, theirs := r.Place, stored.Place
	order := mine.Against(theirs)
	switch {
	case mine.Op == opDelete && mine.InColumn && alive:
		// A transaction that is open across a snapshot logs its changes before the snapshot's place.
		acrossSnapshot := theirs.Op == opSnapshot && r.HasRevision && !r.losesByRevision(retracts, stored, alive)
		return order < 0 && !acrossSnapshot
	case order != 0 && (mine.Bounds() || theirs.Op == opDelete || !r.HasRevision || !stored.HasRevision):
		return order < 0
	case order < 0 && theirs.Op == opCreate && mine.Op != opSnapshot:
		// The change belongs to an earlier row that had the same ID.
		return true
	case theirs.Op == opDelete && (mine.Position != "" && mine == theirs || mine.BesideLog()):
		return true
	}
	return r.losesByRevision(retracts, stored, alive)
}

// losesByRevision is Loses by the revisions alone. Of two changes with equal revisions the stored
// one wins, except that a retraction beats an event.
func (r Rank) losesByRevision(retracts bool, stored Rank, alive bool) bool {
	if !r.HasRevision || !stored.HasRevision {
		return false
	}
	order := r.Revision.Cmp(stored.Revision)
	return order < 0 || order == 0 && (!retracts || !alive)
}

// RankOf returns the rank in a line's packed operands. The job must have revisions.
func RankOf(packed []byte) (r Rank) {
	if len(packed) == 0 {
		return r
	}
	payload, _ := CutOperand(packed)
	if len(payload) == 0 {
		return r
	}
	revision, place := CutOperand(payload)
	if len(revision) > 0 {
		r.Revision = num.Unpack(revision)
		r.HasRevision = true
	}
	if len(place) > 0 {
		r.Place = unpackPlace(place)
	}
	return r
}

// pack appends the place as unpackPlace reads it.
func (p Place) pack(dst []byte) []byte {
	inColumn := byte(0)
	if p.InColumn {
		inColumn = 1
	}
	dst = append(dst, p.Op, inColumn)
	dst = binary.AppendVarint(dst, p.Millis)
	dst = appendOperand(dst, []byte(p.Position))
	return append(dst, p.Log...)
}

func unpackPlace(packed []byte) Place {
	millis, size := binary.Varint(packed[2:])
	position, log := CutOperand(packed[2+size:])
	return Place{Op: packed[0], InColumn: packed[1] == 1, Millis: millis, Position: string(position), Log: string(log)}
}
