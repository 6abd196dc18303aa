package engine

import (
	"errors"

	"github.com/errata-stream/errata/internal/engine/timeline"
)

// ErrMemory refuses a command that inserts an event beyond its Command.MaxBytes.
var ErrMemory = errors.New("the engine is at its limit of memory")

// What each thing takes, with its share of tables and of slack.
const (
	eventOverheadBytes = 72
	keyBytes           = 420
	rowBytes           = 220
	valueBytes         = 40 // of a row, for each aggregate
)

// Bytes estimates the memory of the active state.
func (e *Engine) Bytes() int64 {
	size := e.events.Bytes() + int64(e.events.Len())*eventOverheadBytes + e.keys.bytes() +
		e.rows*(rowBytes+valueBytes*int64(len(e.spec.Aggregates))) + e.countedBytes
	size += timeline.LargeStateBytes(e.plan, e.members.Len())
	if e.join != nil {
		size += e.members.Bytes() + int64(e.members.Len())*eventOverheadBytes + e.join.keys.bytes()
	}
	return size
}

// reweigh follows a change to a row's Counted aggregates, or to its result. A pool is
// weighed when it is divided.
func (e *Engine) reweigh(r *liveRow) {
	if r.pool != nil {
		return
	}
	var size int64
	if r.count > 0 {
		size = max(int64(len(r.result.Values)+len(r.result.Errors))-valueBytes*int64(len(e.spec.Aggregates)), 0)
	}
	size += r.counted.Bytes()
	if r.merged != nil {
		size += e.plan.LargeStateBytes
	}
	e.countedBytes, r.countedBytes = e.countedBytes+size-r.countedBytes, size
}
