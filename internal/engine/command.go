package engine

import (
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// Kind is a kind of command. The values are stored.
type Kind uint8

// The kinds.
const (
	Batch       Kind = iota // lines that each stand alone
	Transaction             // lines that commit together or not at all
	Advance                 // move the watermark, on request
	Forget                  // Advance, then seal
	Step                    // Advance, of the job's own accord: it is idle, or its retention is shorter
	Carry                   // an unguarded Batch of the events that a fork takes over, then its watermark (To) and Carried
	Follow                  // a Batch that is one commit of an input's upstream job, then that input's watermark and Cursor
	Upgrade                 // the job takes new rules; its lines are events that those read differently
)

// Command is one write.
type Command struct {
	Kind        Kind
	Lines       []event.Line
	SkipInvalid bool  // refuse a batch's invalid lines one by one
	To          int64 // the new watermark
	Now         int64 // the server's clock, for the future guard and the watermark's cap
	DryRun      bool
	MaxRows     int      // that its lines may change, if less than MaxChangedRows; else 0
	MaxBytes    int64    // of Engine.Bytes, past which no event is inserted; 0 for no limit
	Inputs      InputSet // whose watermark moves to To; if none, all that are not from a job
	Idle        InputSet // that do not hold the watermark back, by the server's clock
	Replayed    bool     // from another job, so a watermark that is behind is no error
	Cursor      uint64
	Carried     []InputState
}

// InputSet has a bit for each input, by its number in the spec.
type InputSet uint32

// SetOf returns the set of one input.
func SetOf(input int) InputSet { return 1 << input }

// Has reports whether an input is in the set.
func (s InputSet) Has(input int) bool { return s&SetOf(input) != 0 }

// InputState is how far one input has come.
type InputState struct {
	Watermark, Highest int64  // or instant.None
	Cursor             uint64 // the last version taken from its upstream job
	Table              string // that its first captured change was of, or ""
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
	Outcomes // how many a receipt tells apart

	// Noted is Filtered, for a line that leaves its revision behind.
	Noted = Outcomes
)

// Counted returns the outcome that a line is counted under.
func (o Outcome) Counted() Outcome {
	if o == Noted {
		return Filtered
	}
	return o
}

func (o Outcome) String() string {
	return [...]string{"inserted", "replaced", "retracted", "unchanged", "filtered", "refused"}[o.Counted()]
}

// Changed reports whether the line changed what is known of its ID.
func (o Outcome) Changed() bool { return o <= Retracted || o == Noted }

// State is all that a job is at one version, apart from its events.
type State struct {
	Version       uint64
	NextSeq       uint64 // every line of every commit takes the next sequence number
	Watermark     int64  // or instant.None, like the next two
	Highest       int64  // the highest time accepted
	SealedThrough int64  // the events whose last window ends by then are sealed
	SealedEvents  uint64
	RefusedEvents uint64
	FinalRows     uint64
	Inputs        []InputState // never modified; empty before the first commit

	// Retention has deleted the rows that end by ExpiredThrough, the events that
	// are in no others, and the commits up to version Floor, which end at FloorSeq.
	ExpiredThrough  int64
	Floor, FloorSeq uint64
	// KeepUntil is the end of the last window that this commit could have reached,
	// events from the future aside. The commit expires with that window.
	KeepUntil int64
}

// Initial is the state of a new job.
var Initial = State{
	Watermark: instant.None, Highest: instant.None, SealedThrough: instant.None,
	ExpiredThrough: instant.None, KeepUntil: instant.None,
}

// Input returns the state of an input.
func (s *State) Input(number int) InputState {
	if number >= len(s.Inputs) {
		return InputState{Watermark: instant.None, Highest: instant.None}
	}
	return s.Inputs[number]
}

// Horizon returns the time by which final rows end, or instant.None.
func (s *State) Horizon(lateness int64) int64 {
	if s.Watermark == instant.None {
		return instant.None
	}
	return s.Watermark - lateness
}

// Commit is the effect of a command.
type Commit struct {
	State    State
	Outcomes []Outcome // one for each line
	Refusals []Refusal
	Changes  []row.Change // in changelog order; every row that became final is among them
	Sealed   []Sealed     // in row order

	// In a join, Sealed lists pairs, and these say what became of the inputs' events.
	SealedSources int64     // how many more are sealed than were
	Pairings      []Pairing // by key
}

// Refusal says why a line was refused.
type Refusal struct {
	Index int // of the line
	Err   *fault.Error
}

// Sealed lists, in their order, the events whose last window was that row's.
type Sealed struct {
	Row    row.Identity
	Events []Member
	Rights []Member // in a join, Events are the pairs' left events, and these their right ones
}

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

// Run is left events in a row that were paired with the same right one.
type Run struct {
	LastLeft int64 // a time
	Right    Member
}

// Past is a line of the journal, with its ID filled in.
type Past struct {
	event.Line
	Version uint64
}

// History answers for what has left memory. It reflects every earlier commit.
type History interface {
	// Line returns a line of the journal.
	Line(seq uint64) (Past, error)
	// MayKnow gives false for the lines whose IDs Latest surely has nothing for.
	// That is nearly all, and asking for all at once is much the quicker.
	MayKnow(lines []event.Line) []bool
	// Latest returns the line that last changed what is known of an ID, or nil. A
	// retraction that gave no revision has that of the line before it.
	Latest(id []byte) (*Past, error)
	// Changes visits the lines that changed what is known of an ID, latest first.
	Changes(id []byte, visit func(*Past) (more bool)) error
	// Expiry returns what expires beyond a state's own, through a time. The commits up to
	// the version floor are among that, whatever they could have reached.
	Expiry(from *State, through int64, floor uint64) (Expiry, error)
	// StateAt returns the state of a version that has not expired.
	StateAt(version uint64) (State, error)
	// FinalAfter returns the first final row of a key that ends after t. For
	// sessions, it still knows those that expired less than a gap ago.
	FinalAfter(key row.Key, t int64) (span row.Span, found bool, err error)
	// RunFrom returns the first Run of a key that has a left event at or after t.
	RunFrom(key row.Key, t int64) (run Run, found bool, err error)
}
