package engine

import (
	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine/cold"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/ledger"
	"github.com/errata-stream/errata/internal/engine/rows"
	"github.com/errata-stream/errata/internal/engine/window"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/seqset"
	"github.com/errata-stream/errata/internal/spec"
)

// Cold is the part of an Engine that moves its state to its cold.Store, and that works off what
// sealing leaves to do. Its methods are for use between commands, and change no result.
//
// A commit that seals cold members, or those of many rows, only counts them. They are then a backlog, which
// SealSome lists and takes out. Until it has, they are among the active events for a checkpoint and for most reads.
type Cold struct {
	job     *core.Job
	access  *cold.Access
	ledger  *ledger.Ledger
	members members
	table   *rows.Table
	bounds  window.Bounds
	// waitsForBacklog is whether the active events do not tell what the backlog is.
	waitsForBacklog bool
}

// InUse reports whether the store may have any of the engine's state.
func (c *Cold) InUse() bool { return c.access.InUse }

// Spill makes all hot state cold. Keys that were used lately keep their directories in memory, up
// to so many bytes. It may also come between the calls of Redo for a checkpoint's events.
func (c *Cold) Spill(sizes cold.Sizes, keepBytes int64) error {
	c.access.Forget()
	err := c.access.Read(func() {
		c.ledger.Keep()
		c.table.Settle(&c.job.State)
	})
	if err != nil {
		return err
	}
	c.enter()
	c.members.Spill(sizes, keepBytes)
	c.ledger.EvictAll(sizes)
	c.leaveIfEmpty()
	return nil
}

// SpillSome does a part of the next Spill ahead, which takes about as long as so many events do. It
// returns false in place of that once the Spill would take no longer. Commands in between make keys
// hot again, so the parts may have to go round several times.
func (c *Cold) SpillSome(sizes cold.Sizes, work int) (worked bool) {
	c.enter()
	worked = c.members.SpillSome(sizes, work, c.ledger.Evict)
	c.ledger.Shrink()
	c.leaveIfEmpty()
	return worked
}

// enter comes before any state is made cold.
func (c *Cold) enter() {
	if !c.access.InUse {
		c.ledger.ListTimes()
		c.access.InUse = true
	}
}

// leaveIfEmpty takes the engine back to working on hot state alone, once no other is left.
func (c *Cold) leaveIfEmpty() {
	if c.access.InUse && !c.members.HasCold() {
		c.ledger.Times().Clear()
		c.access.InUse = false
	}
}

// HasBacklog reports whether SealSome has anything to do.
func (c *Cold) HasBacklog() bool {
	_, from := c.table.Backlog()
	return from != instant.Never
}

// HasExpiredBacklog reports whether retention has deleted some of the backlog. The IDs of those events
// may be used again, so no line may be applied, redone or rerun until they have left.
func (c *Cold) HasExpiredBacklog() bool {
	_, from := c.table.Backlog()
	return from <= c.job.State.ExpiredThrough
}

// BacklogHas reports whether the backlog may have a member within a span.
func (c *Cold) BacklogHas(span row.Span) bool {
	_, from := c.table.Backlog()
	if from == instant.Never || span.Start >= c.job.State.SealedThrough {
		return false
	}
	return c.job.Spec.Window.Type == spec.Session || c.bounds.LastEnd(min(span.End, instant.Max)-1) >= from
}

// SealSome takes about so many members of the backlog out, and lists them. The list goes on from
// that of the last call, or of the last commit that had one.
func (c *Cold) SealSome(members int) (sealed []Sealed, _ error) {
	c.access.Forget()
	err := c.access.Read(func() { sealed = c.members.SealSome(members, c.ledger.Seal) })
	c.ledger.ClearAway()
	c.leaveIfEmpty()
	return sealed, err
}

// CanCheckpoint reports whether an engine that is built from the active events would have the same
// backlog. It would lack the rest of a row that is partly sealed. With pairs, items or levels,
// the active events tell nothing of a backlog.
func (c *Cold) CanCheckpoint() bool {
	isWaiting := c.waitsForBacklog && c.HasBacklog()
	return !c.table.IsInsideRow() && !isWaiting
}

// Header returns what Resume needs beside the store and a checkpoint. It must follow Spill, at a time
// when CanCheckpoint is true.
func (c *Cold) Header() []byte {
	return c.members.AppendHeader(c.ledger.Times().Append(nil))
}

// Resume takes a new engine to a checkpoint, if its store is as it was when that header was made.
// It must have been given the kept levels. It keeps the set of the active events.
func (c *Cold) Resume(state State, active seqset.Set, header []byte) error {
	in := codec.NewDecoder(header)
	c.ledger.Times().Decode(in)
	c.members.Resume(in)
	c.ledger.Resume(active)
	c.job.State = state
	c.access.InUse = true
	return in.Err()
}
