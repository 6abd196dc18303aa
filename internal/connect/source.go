package connect

import (
	"context"
	"fmt"

	"github.com/errata-stream/errata/internal/engine"
)

// Source is where one input of a job gets its events: another job, a table, a topic or a stream.
// Read is for one goroutine, and the other methods are for any.
type Source interface {
	// String names the source in messages, such as "job visits".
	fmt.Stringer
	// Read passes what follows an input's cursor to the intake. It may return at any time, and is then
	// called again, after a pause if it has failed. It must return soon after ctx ends.
	Read(ctx context.Context, in *Intake) error
	// Measure asks how much the source has.
	Measure(ctx context.Context) error
	// Backlog returns how much of each partition an input has yet to take, as far as is known. It never waits.
	Backlog(at engine.InputState) []uint64
	// Release says that the job will not read the source again in this process.
	Release()
	// Drop removes what the source has made upstream. It follows Release, once the job has been deleted.
	Drop(ctx context.Context) error
}

// Distance returns how far one position is behind another, or 0 if it is not.
func Distance(from, to uint64) uint64 { return to - min(from, to) }

// GapError says that records which a job has not taken are gone upstream, or may be. It stops the source.
type GapError struct{ Detail string }

// Gap returns a GapError.
func Gap(format string, args ...any) error { return GapError{fmt.Sprintf(format, args...)} }

func (e GapError) Error() string {
	return e.Detail + ". The source has stopped at this gap: resume it to look again, or with skip_gap to go on with what is there"
}
