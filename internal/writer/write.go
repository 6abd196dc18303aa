package writer

import (
	"cmp"
	"context"
	"sort"
	"sync"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/store"
)

// Write is a request to change a job.
type Write struct {
	// The writer fills in the command's Now, Idle and limits when the write's turn comes.
	engine.Command
	// Under, unless it is nil, is the settings that the write was read under. If they no longer hold, the
	// write is refused with ErrChanged.
	Under *Settings
	// Complete, unless it is nil, sets the write's Lines and Chunks when its turn has come. It is given
	// what Inspect gives, and other writes wait meanwhile.
	Complete func(*engine.Engine, journal.View) error
	// Warnings are stored with the commit, and come back in its receipt.
	Warnings []string
	// By and Reason are stored with the commit. Either may be empty.
	By, Reason string
	// RestateReason stands in for an empty Reason if the write changes a final row.
	RestateReason string
	// PlaceOf, unless it is nil, says where in its source the line at an index is from.
	PlaceOf func(line int) string
	// IsUndated marks a replayed command whose commit time an export left out, so that Now is only a stand-in.
	IsUndated bool
	// IfVersion, unless it is nil, refuses the write if the job is at another version.
	IfVersion *uint64
	// IfCursor, unless it is nil, refuses the write if an input has come to another place.
	IfCursor *Cursor
	// IfUnchangedSince, unless it is nil, is a version after which none of the lines' IDs may have been changed.
	IfUnchangedSince *uint64
	// IdempotencyKey, unless it is empty, makes a repeat of the write get the first one's receipt.
	IdempotencyKey string
	// Fingerprint tells a repeat from another write under the same key, which is refused. It may be
	// nil. It is called at most once, on any goroutine, and never after Submit has returned.
	Fingerprint func() []byte
	// Chunks is the lines as the journal is to store them. If it is nil, the lines are packed as new ones.
	Chunks []store.Chunk
}

// RecordOf returns what the journal keeps of a write that had an effect, but for its fingerprint.
func RecordOf(w *Write, effect *engine.Commit) *store.Commit {
	reason := w.Reason
	if effect.Restated {
		reason = cmp.Or(reason, w.RestateReason)
	}
	return &store.Commit{
		Kind: w.Kind, To: w.To, Now: w.Now, Inputs: w.Inputs, Idle: w.Idle, Restate: w.Restate, Amends: w.Amends,
		IdempotencyKey: w.IdempotencyKey, Warnings: w.Warnings, By: w.By, Reason: reason, IsUndated: w.IsUndated,
		State: effect.State, Outcomes: effect.Outcomes, Changes: effect.Changes.Len(), SealedSources: effect.SealedSources,
		Restated: effect.Restated,
	}
}

// retractFirst puts a retraction before each of the lines at some rising indexes.
func (w *Write) retractFirst(reader *event.Reader, indexes []int) {
	w.Lines = reader.RetractFirst(w.Lines, indexes)
	if placeOf := w.PlaceOf; placeOf != nil {
		w.PlaceOf = func(line int) string {
			added := sort.Search(len(indexes), func(i int) bool { return indexes[i]+i >= line })
			return placeOf(line - added)
		}
	}
}

// Cursor is how far one input has read its source.
type Cursor struct {
	Input    int
	Position uint64
}

// MaxReceiptRefusals is how many refusals a receipt lists.
const MaxReceiptRefusals = 100

// Receipt is the answer to a write.
type Receipt struct {
	Version   uint64
	Watermark int64
	// Lines counts the write's lines by their outcome.
	Lines [engine.Outcomes]int
	// Duplicate is whether this is the receipt of an earlier write with the same idempotency key.
	Duplicate bool
	// Restated is whether the write changed a final row.
	Restated bool
	Refusals []store.Refusal
	Warnings []string
	// Changes is set only for a dry run.
	Changes []row.Change
}

func newReceipt(c *store.Commit) *Receipt {
	r := &Receipt{Version: c.State.Version, Watermark: c.State.Watermark, Warnings: c.Warnings, Restated: c.Restated}
	for _, outcome := range c.Outcomes {
		r.Lines[outcome.Counted()]++
	}
	return r
}

// request is a write on its way through the pipeline.
type request struct {
	*Write
	// ctx makes the writer give the write up, if it ends before the write has been applied.
	ctx context.Context
	// packed compresses the lines, once, on whichever goroutine calls it first.
	packed func() []store.Chunk
	// fingerprint is like packed, for the write's Fingerprint.
	fingerprint func() []byte
	// screened is the part of Resolve that the client's goroutine has done ahead.
	screened store.Screening

	// The pipeline sets the rest, and the client reads it once done is closed.
	receipt   *Receipt
	err       error
	committed bool // The write took a version.
	done      chan struct{}
}

func packerOf(w *Write) func() []store.Chunk {
	return sync.OnceValue(func() []store.Chunk {
		if w.Chunks != nil {
			return w.Chunks
		}
		return store.PackLines(w.Lines)
	})
}

func newRequest(ctx context.Context, w *Write) *request {
	fingerprint := sync.OnceValue(func() []byte {
		if w.Fingerprint == nil {
			return nil
		}
		return w.Fingerprint()
	})
	return &request{Write: w, ctx: ctx, packed: packerOf(w), fingerprint: fingerprint, done: make(chan struct{})}
}

// fail answers the request with an error, in place of whatever the engine made of it.
func (r *request) fail(err error) {
	r.receipt = nil
	r.err = err
	close(r.done)
}
