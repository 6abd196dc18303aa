package core

import (
	"errors"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// ErrMemory refuses a command that needs more than its Command.MaxBytes.
var ErrMemory = errors.New("the engine is at its limit of memory")

// ErrBacklog fails a command whose outcome could depend on which sealed events have left the engine.
// It must be applied again once they all have.
var ErrBacklog = errors.New("sealed events have yet to leave the engine")

// ErrRetry ends an attempt to stage a command that has learnt something for the next attempt.
// The engine rolls the attempt back and makes another, so its callers never see this error.
var ErrRetry = errors.New("the command must be staged again")

// LineError refuses one line. A batch goes on after it, while any other error fails the
// whole command.
type LineError struct{ Fault *fault.Error }

// Error returns the text of the fault.
func (e LineError) Error() string { return e.Fault.Error() }

// Relation says how a late event stands to a final window, in the words of the error.
type Relation string

// The relations.
const (
	IsIn            Relation = "is in"
	WouldBeIn       Relation = "would be in"
	WouldCreate     Relation = "would, by this change, create"
	CouldChangePair Relation = "could, by a pair, change"
)

// Late returns the LineError for a change to an event that reaches the final window w of a key.
func (j *Job) Late(id []byte, relation Relation, key row.Key, w row.Span) error {
	err := fault.New(fault.Late, "event %s %s the window %s, which is final: the watermark is %s and the lateness %s. %s",
		fault.Quote(id), relation, w, instant.Format(j.State.Watermark), j.Spec.LatenessText, j.howToRestate(w))
	err.Final = &fault.FinalRow{
		Key: key.Parts(), Start: w.Start, End: w.End, Watermark: j.State.Watermark, Lateness: j.Spec.LatenessText,
	}
	return LineError{err}
}

func (j *Job) howToRestate(w row.Span) string {
	switch {
	case w.End <= j.State.ExpiredThrough:
		return "Retention has deleted its events, so it cannot be restated"
	case j.Spec.Restate && !j.IsRestating && w.End > j.LockedThrough():
		return "To restate it, send it with restate=true and a reason"
	case j.Spec.Restate && j.State.ExpiredThrough >= j.LockedThrough():
		return "It is too near what retention has expired to be restated"
	}
	return `To restate it, PATCH the job with "restate": true, and then send it with restate=true and a reason`
}

// OutdatedError fails a commit from upstream in which changes to rows are invalid, since
// the rows' old versions would stay. Apply it again with a retraction before each of those lines.
type OutdatedError struct {
	// Lines are the indexes of the invalid lines, in rising order.
	Lines []int
}

// Error describes the failure.
func (*OutdatedError) Error() string { return "a refused row would leave its old version behind" }
