package core

import (
	"cmp"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// Commit is the effect of a command.
type Commit struct {
	State State
	// Outcomes has one entry for each line of the command.
	Outcomes []Outcome
	Refusals []Refusal
	// Changes include every row that became final.
	Changes Changes
	// Restated is whether any of them is to a row that was final already, or would have been.
	Restated bool
	// LockedLater is nil if the rows that became locked are just those that became final. Otherwise it
	// has an insert of each.
	LockedLater *Changes
	// SharesCauses is whether the store may keep each cause once for all the changes that have it.
	SharesCauses bool
	// Sealed lists the members that left the engine, in the order of their rows. Those that the commit
	// sealed and that are not here leave later: see engine.Cold.SealSome.
	Sealed []Sealed

	// In a join, Sealed lists pairs, and the next two fields say what became of the inputs' events.

	// SealedSources is how many more events are sealed than were before.
	SealedSources int64
	// Pairings are in the order of their keys.
	Pairings []Pairing
}

// Locked yields the rows that the commit has locked, in order, as the After of changes. Each is valid until the next.
func (c *Commit) Locked(yield func(*row.Change) bool) {
	for change := range cmp.Or(c.LockedLater, &c.Changes).All() {
		if change.After.Phase == row.Final && !yield(change) {
			return
		}
	}
}

// Outcome is what became of a line. The values are stored.
type Outcome uint8

// The outcomes.
const (
	Inserted Outcome = iota
	Replaced
	Retracted
	Unchanged
	Filtered
	Refused
	// Outcomes is how many outcomes a receipt tells apart.
	Outcomes

	// Noted is the outcome of a filtered line whose revision is kept, so that an older put
	// stays out. A receipt counts it as Filtered.
	Noted = Outcomes
	// Erased replaces the outcome of a line that an erasure has emptied. A receipt counts it as Filtered.
	Erased = Noted + 1
)

// Counted returns the outcome that a receipt counts a line under.
func (o Outcome) Counted() Outcome {
	if o == Noted || o == Erased {
		return Filtered
	}
	return o
}

// String returns the outcome's name in a receipt.
func (o Outcome) String() string {
	return [...]string{"inserted", "replaced", "retracted", "unchanged", "filtered", "refused"}[o.Counted()]
}

// Changed reports whether the line changed what is known of its ID.
func (o Outcome) Changed() bool { return o <= Retracted || o == Noted }

// Removes reports whether the line may have taken the place of an active event.
func (o Outcome) Removes() bool { return o == Replaced || o == Retracted }

// Refusal says why a line was refused.
type Refusal struct {
	// Index is the line's place in Command.Lines.
	Index int
	Err   *fault.Error
	// Place says where the line's record is in its source. The engine leaves it empty.
	Place string
}

// Sealed lists, in their order, the members whose last window was that of one row.
type Sealed struct {
	Row row.Identity
	// Events are the members or, in a join, the left events of the pairs.
	Events []Member
	// Rights has the right event of each pair in a join, and is nil otherwise.
	Rights []Member
	// Offset is how many of the row's members were listed before. A large row is listed in pieces,
	// of which all but the last have a multiple of MembersPerGroup.
	Offset int64
}

// MembersPerGroup is how many sealed members of a row are stored together.
const MembersPerGroup = 2048

// Member locates an event in the journal.
type Member struct {
	Time int64
	Seq  uint64
}

// Unmatched stands for the right event of a pair that has none.
var Unmatched = Member{Time: instant.None}

// Pair locates the events of a pair.
type Pair struct{ Left, Right Member }

// Pairing says what the left events of one key were paired with when they were sealed,
// in an asof join.
type Pairing struct {
	Key  row.Key
	Runs []Run
}

// Run is consecutive left events that were paired with the same right one.
type Run struct {
	// LastLeft is the time of the last of the left events.
	LastLeft int64
	Right    Member
}

// Tie names the right events of an asof join that share a key and a millisecond.
type Tie struct {
	Key  row.Key
	Time int64
}

// Expiry is what retention deletes when State.ExpiredThrough moves.
type Expiry struct {
	// Rows counts locked rows, and Events their sealed members, which in a join are pairs.
	Rows, Events uint64
	// Sources is the sum of the SealedSources of the commits that expire.
	Sources int64
	// Floor and FloorSeq are the next values of those fields of State.
	Floor, FloorSeq uint64
	// NextKeepUntil is the KeepUntil of the first commit that stays, or instant.None.
	NextKeepUntil int64
}

// KeptLevels is what the sealed members of a key leave to its later rows.
type KeptLevels struct {
	Key row.Key
	// Through is the time before which it has all the key's members.
	Through int64
	// State is the encoded levels. It is never modified.
	State []byte
}
