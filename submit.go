package errata

import (
	"cmp"
	"context"
	"crypto/sha256"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/writer"
)

const maxIdempotencyKeyBytes = 1024

// submit hands a write to the job's writer, and waits for its receipt. The content is the bytes
// that the write was read from, by which a repeat is recognised.
func (j *Job) submit(ctx context.Context, write *writer.Write, options *WriteOptions, content []byte) (*Receipt, error) {
	if options.Restate && strings.TrimSpace(options.Reason) == "" {
		return nil, badArgument("reason", "is required with restate: say why final rows are changed")
	}
	write.Restate = options.Restate
	hasKey := options.IdempotencyKey != ""
	if request := bridge.Get(&options.requestSlot); request != nil {
		hasKey = request.HasKey
		if request.Sent != nil {
			content = request.Sent
		}
	}
	if hasKey {
		if options.IdempotencyKey == "" || len(options.IdempotencyKey) > maxIdempotencyKeyBytes {
			return nil, badArgument("Idempotency-Key", "must have from 1 to %d bytes", maxIdempotencyKeyBytes)
		}
		write.IdempotencyKey = options.IdempotencyKey
		command := write.Command // The writer changes the original.
		write.Fingerprint = func() []byte { return fingerprint(&command, content) }
	}
	if err := cmp.Or(checkStampText("by", options.By), checkStampText("reason", options.Reason)); err != nil {
		return nil, err
	}
	write.By = options.By
	write.Reason = options.Reason
	write.DryRun = options.DryRun
	timeArrivals(write)
	receipt, err := j.job.Submit(ctx, write)
	if err != nil {
		return nil, err
	}
	return newReceipt(receipt), nil
}

// timeArrivals has the events of a write that lack their times get that of its commit.
func timeArrivals(write *writer.Write) {
	hasDefault := slices.ContainsFunc(write.Under.Spec.Inputs, func(in spec.Input) bool { return in.TimesArrivals })
	if !hasDefault || !slices.ContainsFunc(write.Lines, func(l event.Line) bool { return l.LacksTime }) {
		return
	}
	write.Complete = func(*engine.Engine, journal.View) error {
		reader := write.Under.NewReader()
		write.Lines = slices.Clone(write.Lines) // The fingerprint may be reading them.
		for i := range write.Lines {
			if line := &write.Lines[i]; line.LacksTime && line.Op != event.Invalid {
				*line = reader.WithTime(line, write.Now)
			}
		}
		return nil
	}
}

// fingerprint tells a repeat of a write from another write under the same idempotency key. It
// is stored with the commit, so it must not change.
func fingerprint(command *engine.Command, content []byte) []byte {
	head := [2]byte{byte(command.Kind)}
	if command.SkipInvalid {
		head[1] |= 1
	}
	if command.Restate {
		head[1] |= 2
	}
	if command.Amends {
		head[1] |= 4
	}
	digest := sha256.New()
	digest.Write(head[:])
	// The same content may go to another input. All lines of a batch have the same one.
	for i := 0; i < len(command.Lines) && (i == 0 || command.Kind == engine.Transaction); i++ {
		digest.Write([]byte{command.Lines[i].Input})
	}
	digest.Write(content)
	return digest.Sum(nil)[:16]
}

// maxGrowth is how many times the limit on a body its events may take as JSON.
const maxGrowth = 8

// newReader returns a reader for the events of one write, whose body has that size.
//
// A small body can turn into a great deal: each row of a table repeats the header, and a map can
// make a long value of a short one. So the reader fails once it has made several times the limit
// on a body. Outside a server that limit is the server's default, or the size of a larger body.
// The reader also fails once the context has ended.
func (j *Job) newReader(ctx context.Context, settings *writer.Settings, options *WriteOptions, bodyBytes int) *event.Reader {
	maxBytes := max(bridge.DefaultMaxRequestBytes, int64(bodyBytes))
	reserve := func(int64) error { return nil }
	if request := bridge.Get(&options.requestSlot); request != nil {
		maxBytes = request.MaxBytes
		reserve = request.Reserve
	}
	textLimit := maxGrowth * maxBytes
	valueLimit := textLimit
	if memory := j.db.jobs.Config().MaxMemory; memory > 0 { // The job could never hold more.
		valueLimit = min(valueLimit, max(memory, maxBytes))
	}
	reserved := newReservation(reserve)
	return settings.NewReader().Limit(func(g event.Growth) error {
		switch {
		case ctx.Err() != nil:
			return writer.ErrGivenUp
		case g.Text > textLimit:
			return fault.New(fault.TooLarge, "as JSON, the events are over the limit of %d bytes: send them in parts", textLimit)
		case g.Values > valueLimit:
			return fault.New(fault.TooLarge, "the values that the job takes from the events, with those that its map makes, "+
				"are over the limit of %d bytes: send them in parts", valueLimit)
		}
		return reserved.cover(g.Text + g.Values)
	})
}

// reservationStep is how far ahead memory is reserved, so that most lines need no call.
const reservationStep = 64 << 10

// reservation is the memory that the reading of one write has reserved. It is safe for concurrent use.
type reservation struct {
	bytes atomic.Int64
	// mu guards the calls of reserve, and its first error.
	mu      sync.Mutex
	reserve func(more int64) error
	err     error
}

func newReservation(reserve func(more int64) error) *reservation {
	r := &reservation{reserve: reserve}
	r.bytes.Store(reservationStep)
	return r
}

// cover makes the reservation at least so large.
func (r *reservation) cover(bytes int64) error {
	if bytes <= r.bytes.Load() {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	more := bytes + reservationStep - r.bytes.Load()
	if r.err == nil && more > 0 {
		r.err = r.reserve(more)
	}
	if r.err == nil {
		r.bytes.Add(max(more, 0))
	}
	return r.err
}

// spareLines holds slices for the parsed lines of batches. A fresh slice for each batch would
// have the garbage collector run many times a second.
var spareLines = sync.Pool{New: func() any { return new([]event.Line) }}

// recycleLines gives a pooled slice back, as the lines that were last read into it, once nothing reads
// those. An unusually large one is dropped.
func recycleLines(pooled *[]event.Line, lines []event.Line) {
	const maxSpareLines = 1 << 17
	if len(*pooled) > len(lines) { // These would keep an earlier body in memory for as long as the slice is used.
		clear((*pooled)[len(lines):])
	}
	*pooled = lines
	if cap(lines) <= maxSpareLines {
		spareLines.Put(pooled)
	}
}
