package writer

import (
	"fmt"
	"sync/atomic"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
)

// Memory is the room for active state that the jobs of one data folder share.
type Memory struct {
	// Limit is in bytes, or 0 for none.
	Limit int64
	used  atomic.Int64
}

// Used estimates the bytes that all jobs' engines take.
func (m *Memory) Used() int64 { return m.used.Load() }

// account is one job's part of a Memory. Only the job's writer changes it.
type account struct {
	memory *Memory
	// bytes is what the job's engine is counted with.
	bytes int64
	// refusedAt is one more than what was used when a write was last refused for memory. It is 0
	// once a write has inserted an event again.
	refusedAt atomic.Int64
}

func (a *account) set(bytes int64) {
	a.memory.used.Add(bytes - a.bytes)
	a.bytes = bytes
}

// maxBytes returns how large the other jobs leave this one's engine room to be, or 0 for no limit.
func (a *account) maxBytes() int64 {
	if a.memory.Limit == 0 {
		return 0
	}
	return max(a.memory.Limit-a.memory.Used()+a.bytes, 1)
}

// maxRows returns how many rows a command may change, which bounds what its changes take on their
// way to the disk. It is 0 for no limit. A commit from another job has none, since it cannot be
// sent in parts, and maxBytes bounds its rows.
func (a *account) maxRows(cmd *engine.Command) int {
	const bytesPerChange, alwaysAllowed = 1200, 100_000
	if a.memory.Limit == 0 || cmd.Replayed || cmd.Kind == engine.Follow {
		return 0
	}
	return int(min(max(a.memory.Limit/bytesPerChange, alwaysAllowed), engine.MaxChangedRows))
}

// refuse notes and words the refusal of a write that inserts past the limit.
func (a *account) refuse() error {
	a.refusedAt.Store(a.memory.Used() + 1)
	return fault.New(fault.Overloaded, "the memory for active events would be over its limit, and nothing was written: %s. "+
		"Retractions and watermarks still work", a.advice())
}

// inserted notes that there was room for a new event.
func (a *account) inserted() { a.refusedAt.Store(0) }

// isShort reports whether inserts are refused, or were and less than a sixteenth has been freed since.
func (a *account) isShort() bool {
	used := a.memory.Used()
	refusedAt := a.refusedAt.Load()
	littleFreed := refusedAt > 0 && used+1 >= refusedAt-refusedAt/16
	return a.memory.Limit > 0 && (used >= a.memory.Limit || littleFreed)
}

func (a *account) advice() string {
	return fmt.Sprintf("advance the watermark, so that events are sealed, or raise the limit of %d MiB with --max-memory",
		a.memory.Limit>>20)
}
