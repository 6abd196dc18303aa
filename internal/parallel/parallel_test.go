package parallel_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/errata-stream/errata/internal/parallel"
)

func TestEachPieceIsDoneOnceAndNoWorkerOverlapsItself(t *testing.T) {
	for _, workers := range []int{1, 2, 7} {
		for _, pieces := range []int{0, 1, 3, 500} {
			calls := make([]int, pieces)
			isBusy := make([]atomic.Bool, workers)
			parallel.Do(pieces, workers, func(piece, worker int) {
				if isBusy[worker].Swap(true) {
					t.Errorf("worker %d has two pieces at once", worker)
				}
				runtime.Gosched()
				calls[piece]++
				isBusy[worker].Store(false)
			})
			if !slices.Equal(calls, slices.Repeat([]int{1}, pieces)) {
				t.Errorf("%d workers made the calls %v", workers, calls)
			}
		}
	}
}

func TestPanicReachesTheCallerAfterAllPieces(t *testing.T) {
	const pieces = 50
	var done atomic.Int64
	defer func() {
		cause := fmt.Sprint(recover())
		if !strings.HasPrefix(cause, "piece 7 is bad") || done.Load() != pieces-1 {
			t.Errorf("after %d pieces the panic is %q", done.Load(), cause)
		}
	}()
	parallel.Do(pieces, 4, func(piece, _ int) {
		if piece == 7 {
			panic("piece 7 is bad")
		}
		runtime.Gosched()
		done.Add(1)
	})
}
