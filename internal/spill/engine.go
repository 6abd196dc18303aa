package spill

import (
	"cmp"
	"context"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/store/coldstore"
)

const (
	// An engine also spills once it has a hot event for each bytesPerHotEvent of the limit, and at least
	// minHotEvents. That leaves room for the spill's own output, and bounds its time and that of a recovery.
	bytesPerHotEvent = 512
	minHotEvents     = 2 << 20
	// maxRebuiltEvents is the most events that a recovery reads again once the engine has spilled.
	maxRebuiltEvents = 1 << 19
	// minJumpBytes and jumpPatience are for Engine.jump.
	minJumpBytes = 1 << 20
	jumpPatience = 2 * time.Second
	// bulkBytes and bulkMembers are the size of a step while no write waits for the engine.
	bulkBytes   = 8 << 20
	bulkMembers = 1 << 16
)

// Engine is an engine with its cold state and its part of the budget.
type Engine struct {
	*engine.Engine
	Area    *Area
	state   *coldstore.State
	account account

	// A row that each command needs whole may be larger than the engine's share. It would then be spilled
	// and thawed for each. So after the largest jump in hot state since the last spill, the next one
	// waits a while, or until that state has grown by an eighth.
	jump struct {
		bytes, to int64
		at        time.Time
	}
	// measured is the last result of Measure.
	measured int64
	// Spills counts the spills, whole or in part.
	Spills int
}

// OnTight has the budget call wake, from any goroutine, when the engine should spill.
func (e *Engine) OnTight(wake func()) { e.account.setWake(wake) }

// HotBytes estimates the memory that a spill frees.
func (e *Engine) HotBytes() int64 { return e.Bytes() + e.state.Bytes() }

// Measure brings the engine's part of the budget up to date, and returns its HotBytes.
func (e *Engine) Measure() int64 {
	hot := e.HotBytes()
	fixed := e.IndexBytes() + e.state.IndexBytes() + e.Area.Files.Bytes()
	if grown := hot - e.measured; grown > max(e.jump.bytes, minJumpBytes) {
		e.jump.bytes = grown
		e.jump.to = hot
		e.jump.at = time.Now()
	}
	e.measured = hot
	if e.Area.scratch != nil { // Nothing can ask such an engine to spill for another.
		e.account.set(0, hot+fixed)
	} else {
		e.account.set(hot, fixed+e.Area.store.IndexBytes())
	}
	return hot
}

// IsDue reports whether the engine should spill. If others should, it tells them.
func (e *Engine) IsDue() bool {
	b := e.Area.budget
	hot := e.Measure()
	switch {
	case b.Limit == 0 || hot == 0:
		return false
	case hot < e.jump.to+e.jump.to/8 && time.Since(e.jump.at) < jumpPatience:
		return false
	case int64(e.HotEvents()) > max(b.Limit/bytesPerHotEvent, minHotEvents):
		return true
	case e.Area.scratch != nil:
		return hot > b.Limit/2 || hot > b.Limit/16 && b.Used() > b.Limit/4*3
	case !b.isTight():
		return false
	case !e.account.isAmongLargest():
		b.wakeLargest()
		return false
	}
	return true
}

// IsLarge reports whether the engine leaves too little room to build another beside it.
func (e *Engine) IsLarge() bool { return e.Measure() > e.Area.budget.room()/4 }

// MaxBytes returns the engine.Command.MaxBytes that the other jobs leave room for, or 0 for no limit.
// With whole, it is all the room, which they must then make by spilling.
func (e *Engine) MaxBytes(whole bool) int64 {
	b := e.Area.budget
	if b.Limit == 0 {
		return 0
	}
	room := b.room()
	if !whole {
		room -= b.hot.Load() - e.account.hot.Load()
	}
	return max(room, minCommandBytes)
}

// Spill makes all hot state cold, and queues it for the area's next batches.
func (e *Engine) Spill() error {
	b := e.Area.budget
	keepBytes := b.room() / 4 / max(b.holders.Load(), 1)
	if e.Area.scratch != nil {
		keepBytes = e.Bytes() / 4
	}
	if err := e.Cold.Spill(b.Sizes, keepBytes); err != nil {
		return err
	}
	e.state.Flush()
	e.jump.bytes = 0
	e.jump.to = 0
	e.Spills++
	e.Measure()
	return nil
}

// SpillSome is engine.Cold.SpillSome, under the budget's sizes.
func (e *Engine) SpillSome(work int) (worked bool) {
	e.Spills++
	return e.Cold.SpillSome(e.Area.budget.Sizes, work)
}

// Tidy does about so many bytes of the cold state's upkeep, and reports whether it found any to do.
func (e *Engine) Tidy(bytes int) (worked bool, _ error) {
	if !e.Cold.InUse() && !e.state.IsEmpty() {
		e.state.Clear()
	}
	return e.state.Tidy(bytes)
}

// IsResumable reports whether a checkpoint should have the engine's cold state. With few events it
// is as quick to read them again, and the engine can then stay hot.
func (e *Engine) IsResumable() bool {
	const bytesPerEvent = 2 << 10
	rebuilt := min(e.Area.budget.Limit/bytesPerEvent, maxRebuiltEvents)
	return e.Cold.InUse() && (int64(e.Status().ActiveEvents) > rebuilt || e.Cold.HasBacklog())
}

// Snapshot returns the cold state for a checkpoint, or what deletes that of the last one. It may be nil.
// If the engine IsResumable, it must have just spilled.
func (e *Engine) Snapshot() *coldstore.Snapshot {
	if !e.IsResumable() {
		return e.Area.Files.Snapshot(nil, nil)
	}
	return e.Area.Files.Snapshot(e.state, append(headerPrefix(len(e.Rules())), e.Cold.Header()...))
}

// Check reads all of the engine's cold state.
func (e *Engine) Check() error { return e.state.Check() }

// Close takes the engine out of the budget, and queues the deletion of its cold state.
func (e *Engine) Close() {
	e.state.Clear()
	e.account.setWake(nil)
	e.account.set(0, 0)
	delete(e.Area.engines, e)
}

// The remaining methods store batches themselves. They are for an engine in a scratch file, and for
// one whose job has no update pending. No read transaction of that job's file may be open.

// IsFull reports whether Fit would spill.
func (e *Engine) IsFull() bool { return e.Measure() >= e.Area.budget.MinBuildBytes && e.IsDue() }

// Fit spills if that is due.
func (e *Engine) Fit() error {
	if !e.IsFull() {
		return nil
	}
	if err := e.Spill(); err != nil {
		return err
	}
	return e.store(bulkBytes / 8)
}

// Sync stores all that is queued.
func (e *Engine) Sync() error { return e.store(0) }

// store tidies the cold state and stores its batches, until no more than so many bytes are queued.
func (e *Engine) store(leaveBytes int64) error {
	files := e.Area.Files
	for !e.Area.KeepQueued {
		worked, err := e.Tidy(bulkBytes)
		if err != nil {
			return err
		}
		for !files.IsSettled() && (leaveBytes == 0 || files.Bytes() > leaveBytes) {
			if err := e.Area.write(files.NextBatch(bulkBytes)); err != nil {
				return err
			}
		}
		if !worked {
			break
		}
	}
	e.Measure()
	return nil
}

// Drain works off the whole backlog, and shows its lists to sealed, unless that is nil.
func (e *Engine) Drain(ctx context.Context, sealed func([]engine.Sealed) error) error {
	for e.Cold.HasBacklog() {
		lists, err := e.Cold.SealSome(bulkMembers)
		if err == nil && sealed != nil {
			err = sealed(lists)
		}
		if err == nil {
			err = e.Fit()
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}
