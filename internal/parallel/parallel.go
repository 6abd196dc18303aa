// Package parallel spreads the pieces of one task over the cores that are free.
package parallel

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// maxWorkers bounds the memory that callers keep for their workers.
const maxWorkers = 16

// Workers returns how many workers it is worth giving to Do.
func Workers() int { return min(runtime.GOMAXPROCS(0), maxWorkers) }

// Do calls work once for each piece from 0 up to pieces, and returns when all the calls have. Calls
// with the same worker, which is below workers, never overlap.
//
// The caller is worker 0. The others take only the pieces that are left when they get a core, so on a
// busy machine Do costs about as much as a loop. If a call panics, so does Do, once all have returned.
func Do(pieces, workers int, work func(piece, worker int)) {
	t := &task{pieces: int64(pieces), work: work}
	t.unfinished.Add(pieces)
	for worker := 1; worker < min(workers, pieces); worker++ {
		go t.takePieces(worker)
	}
	t.takePieces(0)
	t.unfinished.Wait()
	if failure := t.failure.Load(); failure != nil {
		panic(*failure)
	}
}

// task is one call of Do.
type task struct {
	pieces int64
	work   func(piece, worker int)
	// taken counts the attempts to take a piece.
	taken      atomic.Int64
	unfinished sync.WaitGroup
	// failure describes the first panic.
	failure atomic.Pointer[string]
}

func (t *task) takePieces(worker int) {
	for piece := t.taken.Add(1) - 1; piece < t.pieces; piece = t.taken.Add(1) - 1 {
		t.run(int(piece), worker)
	}
}

func (t *task) run(piece, worker int) {
	defer t.unfinished.Done()
	defer func() {
		if cause := recover(); cause != nil {
			t.failure.CompareAndSwap(nil, new(fmt.Sprintf("%v\n\n%s", cause, debug.Stack())))
		}
	}()
	t.work(piece, worker)
}
