package spill

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/errata-stream/errata/internal/engine/cold"
)

// minCommandBytes is what one command may take, however small the limit is.
const minCommandBytes = 32 << 20

// Budget is the memory that the engines of one data folder share. Its methods are safe for
// concurrent use.
type Budget struct {
	// Limit is in bytes, or 0 for none. With none, no engine spills.
	Limit int64
	// Tests make these two tiny, before the budget is used. MinBuildBytes is the hot state below which an
	// engine that is being built does not spill, since it would soon thaw much of that again.
	Sizes         cold.Sizes
	MinBuildBytes int64

	// hot sums what the jobs' engines free by spilling, and holders counts those that have any of it.
	// fixed sums all else: indexes, and the engines that serve reads.
	hot, holders, fixed atomic.Int64

	mu sync.Mutex
	// wakeable are the accounts whose owners can be asked to spill.
	wakeable map[*account]func()
}

// NewBudget returns a budget of so many bytes, or with 0 one that has no limit.
func NewBudget(limit int64) *Budget {
	return &Budget{Limit: limit, Sizes: cold.DefaultSizes, MinBuildBytes: minCommandBytes / 2, wakeable: map[*account]func(){}}
}

// Used estimates the bytes that all engines take, with their indexes.
func (b *Budget) Used() int64 { return b.hot.Load() + b.fixed.Load() }

// room returns the bytes for the jobs' hot state. They have a quarter of the limit even if the
// indexes outgrow it, since refusing writes would free nothing.
func (b *Budget) room() int64 {
	if b.Limit == 0 {
		return math.MaxInt64 / 4
	}
	return max(b.Limit-b.fixed.Load(), b.Limit/4)
}

// isTight reports whether some job should spill. The last quarter of the room is for commands.
func (b *Budget) isTight() bool { return b.hot.Load() > b.room()/4*3 }

// wakeLargest asks the jobs to spill that should.
func (b *Budget) wakeLargest() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for a, wake := range b.wakeable {
		if a.isAmongLargest() {
			wake()
		}
	}
}

// account is one engine's part of a Budget. Only the engine's goroutine changes it.
type account struct {
	budget *Budget
	hot    atomic.Int64
	fixed  int64
}

func (a *account) set(hot, fixed int64) {
	b := a.budget
	before := a.hot.Swap(hot)
	b.hot.Add(hot - before)
	b.holders.Add(min(hot, 1) - min(before, 1))
	b.fixed.Add(fixed - a.fixed)
	a.fixed = fixed
}

// isAmongLargest reports whether the engine has at least the mean of those that have any hot state.
func (a *account) isAmongLargest() bool {
	hot := a.hot.Load()
	return hot > 0 && hot*a.budget.holders.Load() >= a.budget.hot.Load()
}

// setWake has the budget call wake when the engine should spill, or with nil no longer.
func (a *account) setWake(wake func()) {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if wake == nil {
		delete(b.wakeable, a)
	} else {
		b.wakeable[a] = wake
	}
}
