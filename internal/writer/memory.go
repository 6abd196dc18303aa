package writer

import (
	"fmt"
	"slices"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
)

// A change takes about bytesPerChange on its way to the disk or to a client. However small the limit
// of memory is, a command may make alwaysAllowedChanges.
const bytesPerChange, alwaysAllowedChanges = 1200, 100_000

// isIndivisible reports whether a command is the commit of another job, or one record of a source. Such a command
// cannot be sent in parts, and its job would be stuck if it were refused. So it has no limit, and the job spills after it.
func isIndivisible(cmd *engine.Command) bool {
	return cmd.Replayed || cmd.Kind == engine.Follow && !cmd.IsDivisible
}

// maxBytes returns the Command.MaxBytes of a command, given the room that there is.
func maxBytes(cmd *engine.Command, room int64) int64 {
	isPut := func(l event.Line) bool { return l.Op == event.Put }
	switch {
	case isIndivisible(cmd) || len(cmd.Lines) == 0:
		return 0
	case !slices.ContainsFunc(cmd.Lines, isPut):
		return 2 * room // Retractions must be able to shrink a row that has grown to the limit.
	}
	return room
}

// maxRows returns how many rows a command may change, which bounds what its changes take on their
// way to the disk. It is 0 for no limit.
func maxRows(cmd *engine.Command, limit int64) int {
	if limit == 0 || isIndivisible(cmd) {
		return 0
	}
	return int(min(max(limit/bytesPerChange, alwaysAllowedChanges), engine.MaxChangedRows))
}

// fitsInReceipt reports whether there is memory for a list of some changes, each with its own causes.
func fitsInReceipt(changes *engine.Changes, limit int64) bool {
	const bytesPerCause = 100
	size := int64(changes.Cold.Len()) * bytesPerChange
	for i := range changes.Hot {
		size += int64(len(changes.Hot[i].Cause)) * bytesPerCause
	}
	return limit == 0 || size <= max(limit, alwaysAllowedChanges*bytesPerChange)
}

// shortage says what a write needed in memory at once that did not fit, and what to do about it.
func shortage(e *engine.Engine, cmd *engine.Command, limit int64) string {
	needs := "the events, pairs and rows that the request changes,"
	remedy := "make its values smaller"
	if len(cmd.Lines) > 1 {
		remedy = "send it in parts"
	}
	if names := e.WholeAggregates(); len(names) > 0 {
		needs += fmt.Sprintf(" with each of those rows' values for the aggregate %s,", fault.QuoteList(names))
		remedy += ", use a shorter window or more keys"
	}
	if e.NeedsWholeMilliseconds() {
		needs += " and their keys' other events of the same millisecond,"
	}
	return fmt.Sprintf("%s must be in memory at once, and do not fit: %s, or raise the limit of %d MiB with --max-memory",
		needs, remedy, limit>>20)
}

// refuseForMemory words the refusal of a write that had that shortage.
func refuseForMemory(shortage string) error {
	return fault.New(fault.Overloaded, "nothing was written, since %s. Retractions and watermarks still work", shortage)
}
