package event

import (
	"bytes"
	"cmp"

	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/spec"
)

// Position is what an Order compares an event by.
type Position struct {
	Time int64
	// Nanos is the part of the time below a millisecond, as in instant.Reading.
	Nanos int32
	ID    []byte
}

// Position returns the position of a put. The line must already have its ID.
func (l *Line) Position() Position { return Position{Time: l.Time, Nanos: l.Nanos, ID: l.ID} }

// Order is the order of a job's events: by time to the nanosecond, and then by ID. IDs
// that producers gave come first: by their input's name, shorter ones first, and then by
// their bytes. Assigned IDs follow, by version and line.
type Order struct {
	// firstEdition selects the order of the first edition of the rules: by the millisecond, and
	// then by the bytes of the ID.
	firstEdition bool
	// named is whether IDs start with an input's name and a colon.
	named bool
	// pairs is whether each ID is the two IDs of a pair's events, encoded as the parts of a
	// row.Key.
	pairs bool
}

// OrderOf returns the order of the events of a job, under the rules of its spec.
func OrderOf(job *spec.Spec) Order {
	return Order{firstEdition: job.Rules.Latest().Edition == rules.First, named: job.Named()}
}

// OfPairs returns the order of a join's pairs: that of their left events, and then that
// of the IDs of their right ones.
func (o Order) OfPairs() Order {
	o.pairs = true
	return o
}

// Nanos returns nanos if the order uses nanoseconds, and otherwise 0.
func (o Order) Nanos(nanos int32) int32 {
	if o.firstEdition {
		return 0
	}
	return nanos
}

// Compare returns a negative number if a comes first, a positive one if b does, or 0.
func (o Order) Compare(a, b Position) int {
	switch {
	case a.Time != b.Time:
		return cmp.Compare(a.Time, b.Time)
	case o.firstEdition:
		return bytes.Compare(a.ID, b.ID)
	case a.Nanos != b.Nanos:
		return cmp.Compare(a.Nanos, b.Nanos)
	case !o.pairs:
		return o.compareIDs(a.ID, b.ID)
	}
	leftOfA, rightOfA, _ := bytes.Cut(a.ID, []byte{0})
	leftOfB, rightOfB, _ := bytes.Cut(b.ID, []byte{0})
	if order := o.compareIDs(leftOfA, leftOfB); order != 0 {
		return order
	}
	return o.compareIDs(bytes.TrimSuffix(rightOfA, []byte{0}), bytes.TrimSuffix(rightOfB, []byte{0}))
}

// compareIDs orders the IDs of two events that have the same time.
func (o Order) compareIDs(a, b []byte) int {
	inputOfA, a := o.cutInput(a)
	inputOfB, b := o.cutInput(b)
	versionOfA, lineOfA, aIsAssigned := cutAssigned(a)
	versionOfB, lineOfB, bIsAssigned := cutAssigned(b)
	switch {
	case aIsAssigned && bIsAssigned:
		return cmp.Or(shorterFirst(versionOfA, versionOfB), shorterFirst(lineOfA, lineOfB), bytes.Compare(inputOfA, inputOfB))
	case aIsAssigned:
		return 1
	case bIsAssigned:
		return -1
	}
	return cmp.Or(bytes.Compare(inputOfA, inputOfB), shorterFirst(a, b))
}

// cutInput splits an ID after the colon that ends its input's name, if it has one.
func (o Order) cutInput(id []byte) (input, own []byte) {
	if !o.named {
		return nil, id
	}
	end := bytes.IndexByte(id, ':') + 1
	return id[:end], id[end:]
}

// shorterFirst orders texts by length, and then by their bytes. That orders whole numbers by value.
func shorterFirst(a, b []byte) int {
	if len(a) != len(b) {
		return cmp.Compare(len(a), len(b))
	}
	return bytes.Compare(a, b)
}

// cutAssigned reports whether an ID has the form ~VERSION-LINE, which the server assigns, and
// returns the digits of its two parts.
func cutAssigned(id []byte) (version, line []byte, assigned bool) {
	if len(id) == 0 || id[0] != '~' {
		return nil, nil, false
	}
	version, line, _ = bytes.Cut(id[1:], []byte("-"))
	return version, line, isDigits(version) && isDigits(line)
}

func isDigits(text []byte) bool {
	for _, c := range text {
		if c < '0' || c > '9' {
			return false
		}
	}
	return len(text) > 0
}
