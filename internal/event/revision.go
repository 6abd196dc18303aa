package event

import (
	"cmp"
	"encoding/binary"
	"errors"
	"regexp"
	"strings"

	"github.com/errata-stream/errata/internal/fault"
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

// Place is a captured change's place in its database's log. See Origin.
type Place struct {
	Op            byte
	Log, Position string
	Millis        int64
	// InColumn is whether the change's revision is a column of its row. That says nothing
	// across a delete: the deleted row's columns may be missing, and a new row starts again.
	InColumn bool
}

// The operations of a captured change.
const (
	created  = 'c'
	snapshot = 'r'
	deleted  = 'd'
)

// Bounds reports whether the change begins or ends the life of its row.
func (p Place) Bounds() bool { return p.Op == created || p.Op == deleted }

// BesideLog reports whether the change is a row that a snapshot read without a position.
func (p Place) BesideLog() bool { return p.Op == snapshot && p.Position == "" }

// newLogMillis is how much later by the clock a change must be for a lower position to mean
// that the log has started again. Within one log the two disagree by less, as when a
// statement waits for a lock.
const newLogMillis = 60_000

// Against tells whether a change that arrives was made after a stored one (1) or before it
// (-1). It goes by the log, or else by the database's clock, and gives 0 where neither tells.
func (p Place) Against(stored Place) int {
	byClock := int64(0)
	if p.Millis != 0 && stored.Millis != 0 {
		byClock = p.Millis - stored.Millis
	}
	if p.Position == "" || stored.Position == "" {
		return cmp.Compare(byClock, 0)
	}
	margin := int64(newLogMillis)
	if p.Op != snapshot && (stored.Op == snapshot || p.Log != stored.Log) {
		margin = 0 // a snapshot has no later change, and another server's positions say nothing
	}
	if byClock > margin {
		return 1
	}
	return shorterFirst([]byte(p.Position), []byte(stored.Position))
}

// Loses reports whether a change is older than the stored one of its ID, or the same. That
// is an event if it is alive, and otherwise a retraction.
//
// Deletes and creates go by their places in the log, and updates by their revisions.
func (r Rank) Loses(retracts bool, stored Rank, alive bool) bool {
	mine, theirs := r.Place, stored.Place
	order := mine.Against(theirs)
	switch {
	case mine.Op == deleted && mine.InColumn && alive:
		// A transaction that is open across a snapshot logs its changes before the snapshot's place.
		acrossSnapshot := theirs.Op == snapshot && r.HasRevision && !r.losesByRevision(retracts, stored, alive)
		return order < 0 && !acrossSnapshot
	case order != 0 && (mine.Bounds() || theirs.Op == deleted || !r.HasRevision || !stored.HasRevision):
		return order < 0
	case order < 0 && theirs.Op == created && mine.Op != snapshot: // it is of an earlier row with that ID
		return true
	case theirs.Op == deleted && (mine.Position != "" && mine == theirs || mine.BesideLog()):
		return true
	}
	return r.losesByRevision(retracts, stored, alive)
}

func (r Rank) losesByRevision(retracts bool, stored Rank, alive bool) bool {
	if !r.HasRevision || !stored.HasRevision {
		return false
	}
	order := r.Revision.Cmp(stored.Revision)
	return order < 0 || order == 0 && (!retracts || !alive)
}

// RankOf returns the rank among the operands of a job that has revisions.
func RankOf(packed []byte) (r Rank) {
	if len(packed) == 0 {
		return r
	}
	payload, _ := cutOperand(packed)
	if len(payload) == 0 {
		return r
	}
	revision, place := cutOperand(payload)
	if len(revision) > 0 {
		r.Revision, r.HasRevision = num.Unpack(revision), true
	}
	if len(place) > 0 {
		r.Place = unpackPlace(place)
	}
	return r
}

func (p Place) pack(dst []byte) []byte {
	inColumn := byte(0)
	if p.InColumn {
		inColumn = 1
	}
	dst = binary.AppendVarint(append(dst, p.Op, inColumn), p.Millis)
	return append(appendOperand(dst, []byte(p.Position)), p.Log...)
}

func unpackPlace(packed []byte) Place {
	millis, size := binary.Varint(packed[2:])
	position, log := cutOperand(packed[2+size:])
	return Place{Op: packed[0], InColumn: packed[1] == 1, Millis: millis, Position: string(position), Log: string(log)}
}

// place returns that of the current line, in an input that has revisions.
func (r *InputReader) place() Place {
	if r.capture == nil {
		return Place{}
	}
	o := r.capture.Origin
	ofLog := r.revision.name == "_position" || strings.HasPrefix(r.revision.name, "_source.")
	return Place{Op: o.Op, Log: o.Log, Position: o.Position, Millis: o.Millis, InColumn: !ofLog}
}

// appendRank appends the rank of the current line, given the value of its revision. It
// appends nothing if the line has neither that nor a place.
func (r *InputReader) appendRank(dst, value []byte, isPut bool) ([]byte, *fault.Error) {
	if r.revision.name == "" {
		return dst, nil
	}
	place := r.place()
	var buffer [32]byte
	revision := buffer[:0]
	switch {
	case !blank(value):
		d, err := r.readRevision(value)
		if err != nil {
			return dst, invalid(r.revision.name, value, err)
		}
		revision = d.Pack(revision)
	case isPut && !place.BesideLog():
		return dst, fault.InField(fault.InvalidEvent, r.revision.name, "is missing or empty, and the event's revision is read from it")
	case !isPut && place.Position == "" && place.Millis == 0:
		return dst, nil
	}
	dst = appendOperand(dst, revision)
	if place.Op != 0 {
		dst = place.pack(dst)
	}
	return dst, nil
}

var subMillisecond = regexp.MustCompile(`:\d\d\.\d{3}(\d{1,30})`)

// readRevision reads a number, or a time with all its decimals: two changes to a
// table's row can be microseconds apart.
func (r *InputReader) readRevision(value []byte) (num.Decimal, error) {
	text := literal(value)
	d, err := num.Parse(text)
	if !errors.Is(err, num.ErrSyntax) {
		return d, err
	}
	t, err := r.times.Parse(text)
	if err != nil {
		return d, errors.New("is not a number or a time, as a revision must be")
	}
	d = num.Int(t)
	if digits := subMillisecond.FindSubmatch(text); digits != nil {
		finer, _ := num.Parse(append([]byte("0."), digits[1]...))
		d = d.Add(finer)
	}
	return num.Parse(d.Append(nil)) // for the form that equal values share
}
