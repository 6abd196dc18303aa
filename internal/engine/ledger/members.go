package ledger

import (
	"context"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/engine/index"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/row"
)

// Members is the part after the ledger, which makes the members of rows out of events.
// It may read the ledger's events. A method that refuses a line returns a core.LineError.
type Members interface {
	Keys
	Checks
	Edits
	Thaws
	// Bytes estimates the memory of this part and of those after it.
	Bytes() int64
}

// Keys numbers the keys of events. A stored event has a number in place of its key.
type Keys interface {
	// KeyNumber returns the number for the key of a put, which has that index in its command
	// and that ID. The ledger then adds the event, or the number may leak.
	KeyNumber(put *event.Line, index int, id []byte) uint32
	// KeyOf returns the key of a stored event.
	KeyOf(ev active.Event) row.Key
	// HasKeyOf reports whether a stored event has the key that a put with the same ID would give it.
	HasKeyOf(ev active.Event, put *event.Line) bool
	// Prefetch starts to load what a group of lines will need. The group starts at a multiple of
	// prefetch.Group in its command. idHashes has the hashes of those IDs that may name events.
	Prefetch(lines []event.Line, idHashes []index.Hash)
}

// Thaws makes hot what an edit needs. Within a cold.Access.Read a method thaws what is lacking, and
// otherwise it postpones that. It reports whether all is hot, which then lasts until the next spill.
type Thaws interface {
	// Ready is for an event as its line gives it. If seq is that of a cold event, and not cold.NotCold,
	// the event itself is thawed.
	Ready(ev core.Header, seq uint64) bool
	// ReadyToRemove is for a hot event.
	ReadyToRemove(ev active.Event) bool
	// Backlog returns how many events are sealed, and have yet to be given to Ledger.Seal.
	Backlog() int64
}

// Checks tells whether a change to an event would reach a row that is final. They change nothing.
type Checks interface {
	// HasWindows reports whether the times of an input's events decide the windows of rows.
	HasWindows(input uint8) bool
	// LateBefore returns a time from which on CheckPut and CheckRemoval refuse nothing.
	LateBefore() int64
	// CheckPut refuses the put at an index of the command if its event may not be added.
	CheckPut(index int, put core.Header, lookup *facts.Lookup) error
	// CheckRemoval refuses to remove an active event.
	CheckRemoval(ev core.Header, lookup *facts.Lookup) error
	// CheckSealed refuses to remove a sealed event.
	CheckSealed(ev core.Header, lookup *facts.Lookup) error
	// Retains reports whether a row that has not expired may still have an event
	// from before State.ExpiredThrough.
	Retains(ev core.Header, lookup *facts.Lookup) bool
	// AsksBefore returns a time from which on the checks of an event need no facts.
	AsksBefore() int64
	// Foresee looks up the facts that the checks of an event would need.
	Foresee(ev core.Header, lookup *facts.Lookup)
}

// Edits takes the ledger's edits. An attempt at a command is Begin, then Prepare and Try for
// each line that passes its checks, then Finish. If the attempt is not kept, Abort follows,
// and Apply of each edit's inverse. Flush and End come last in either case.
//
// Recovery calls Apply with no Begin, and then Flush and End.
type Edits interface {
	// Begin starts an attempt. isRetry is set if the previous one ended with core.ErrRetry.
	Begin(ctx context.Context, cmd *core.Command, lookup *facts.Lookup, isRetry bool)
	// Prepare comes before the event of the line at an index is stored. The line's ID names the
	// active event old, or none. insists is set if the line repeats a retraction from upstream
	// that was just refused: the row upstream is gone all the same. An error fails the attempt.
	Prepare(index int, old active.Ref, insists bool) error
	// Try makes the edit of the prepared line. If the result shows that the line must be
	// refused, Try undoes the edit.
	Try(e core.Edit) error
	// CheckSize fails an attempt that has changed more than its command may.
	CheckSize() error
	// Finish checks the state after the last line, which is all that counts in a transaction.
	// With a core.LineError it returns the index of the line to blame.
	Finish() (index int, err error)
	// Abort announces that the attempt is about to be undone.
	Abort()
	// Apply makes an edit with no check.
	Apply(e core.Edit)
	// IsDeferring reports whether work on earlier edits is put off until Flush. The events of
	// those edits must stay stored until then.
	IsDeferring() bool
	// Flush does the work that was put off.
	Flush()
	// End forgets the attempt.
	End()
}
