// Package batch makes commits of the records of a table, a topic or a stream. Each commit has the
// position that follows its records, and the time that the source's slowest partition has reached.
package batch

import (
	"context"
	"slices"
	"time"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/intake"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/writer"
)

const (
	// A batch of this size is worth a commit.
	fullLines, fullBytes = 10_000, 4 << 20
	// maxBytes is the size at which even a transaction is cut in two.
	maxBytes = 64 << 20
	// maxQueued is how many commits may be on their way to the disk while the next batch is gathered.
	maxQueued = 3
)

// Place is where a record is in its source.
type Place struct {
	Partition int
	Position  uint64
}

// Batch gathers records, and commits them when it is told to. It is then used for the next ones.
type Batch struct {
	// State is how far the source has been read. The source moves its positions past each record that it adds.
	State *engine.SourceState

	ctx      context.Context
	in       *connect.Intake
	describe func(Place) string
	decoder  *intake.MessageDecoder
	records  []event.Record
	idleness idleness

	// committed and reached are the state and the slowest partition's time in the last commit.
	committed *engine.SourceState
	reached   int64
	// sent has the lines of the last commits, oldest first. Their memory is used again once they are durable.
	sent [][]event.Line

	// The rest is about the records since the last commit.
	events *connect.GroupReader
	reader *event.InputReader
	lines  []event.Line
	places []Place
	bytes  int
	// began is when the first of them was added, and latest is the highest time that the input accepts by then.
	began  time.Time
	latest int64
}

// Begin returns an empty batch for a source that has been reached, and that goes on from a state. If that is
// not the input's, Begin stores it first. describe puts a record's place into words.
func Begin(ctx context.Context, in *connect.Intake, state *engine.SourceState, describe func(Place) string) (*Batch, error) {
	b := &Batch{
		State: state, ctx: ctx, in: in, describe: describe, decoder: intake.NewMessageDecoder(in.Settings.Spec, in.Input),
		committed: in.Start.Source, reached: instant.None,
	}
	state.Gap = ""
	b.reset(nil)
	if b.hasMoved() || in.SkipsGap() {
		write := b.take()
		if order := in.Resumption; order != nil {
			write.By = order.By
			write.Reason = order.Reason
		}
		in.Commit(write)
	}
	b.reached = b.slowest()
	if err := in.Flush(); err != nil {
		return nil, err
	}
	in.NoteConnected()
	return b, nil
}

// input returns the input's settings, with those that a patch has changed since the batch began.
func (b *Batch) input() *spec.Input {
	if now := b.in.Job.Settings(); now.ReadsAs(b.in.Settings.Specs) {
		return &now.Spec.Inputs[b.in.Input]
	}
	return &b.in.Settings.Spec.Inputs[b.in.Input]
}

func (b *Batch) reset(spare []event.Line) {
	b.events = connect.NewGroupReader(b.ctx, b.in.Job, b.in.Settings)
	b.reader = b.events.Input(b.in.Input)
	b.lines = spare[:0]
	b.places = make([]Place, 0, len(b.places))
	b.bytes = 0
}

// next appends an empty line.
func (b *Batch) next(at Place) *event.Line {
	if len(b.lines) == 0 {
		b.began = time.Now()
		b.latest = instant.Never
		if rule := b.input().Watermark; rule != nil {
			b.latest = b.began.UnixMilli() + rule.MaxFuture
		}
	}
	b.lines = append(b.lines, event.Line{})
	b.places = append(b.places, at)
	return &b.lines[len(b.lines)-1]
}

// Add adds a record, whose text must not change afterwards. It returns the record's line, which is valid until the next call.
func (b *Batch) Add(record event.Record, at Place) *event.Line {
	line := b.next(at)
	record.Line = int32(len(b.lines))
	b.bytes += len(record.Text)
	b.events.Announce(len(record.Text))
	b.reader.ReadRecord(line, &record)
	if line.LacksTime && line.Op != event.Invalid {
		*line = b.events.WithTime(line, b.began.UnixMilli())
	}
	if (line.Op == event.Put || line.Op == event.Filtered) && line.Time <= b.latest {
		partition := &b.State.Partitions[at.Partition]
		partition.Highest = max(partition.Highest, line.Time)
	}
	return line
}

// Replace is Add for a record that ends any earlier event of its ID, even if it is itself refused as invalid
// or as in the future. It returns the ID.
func (b *Batch) Replace(record event.Record, at Place) (id []byte) {
	line := *b.Add(record, at)
	isRefused := line.Op == event.Invalid || line.Op == event.Put && line.Time > b.latest
	if line.ID == nil || !isRefused {
		return line.ID
	}
	// The retraction goes first, since the job has a later clock, and may take the record after all.
	b.lines = b.lines[:len(b.lines)-1]
	b.places = b.places[:len(b.places)-1]
	b.Retract(line, at)
	line.Number++
	*b.next(at) = line
	return line.ID
}

// NeedsHeader reports whether AddMessage looks at a message's Header.
func (b *Batch) NeedsHeader() bool { return b.decoder.NeedsHeader() }

// AddMessage adds the events of a message.
func (b *Batch) AddMessage(m *intake.Message, at Place) {
	b.records = b.decoder.Decode(b.records[:0], m)
	for _, record := range b.records {
		b.Add(record, at)
	}
}

// Retract adds the retraction of the event that has a line's ID.
func (b *Batch) Retract(of event.Line, at Place) {
	line := b.next(at)
	of.Number = int32(len(b.lines))
	*line = b.events.RetractionOf(&of)
	b.bytes += len(line.Raw)
}

// IDOf returns the ID that a retraction's text names, or nil.
func (b *Batch) IDOf(retraction []byte) []byte {
	var line event.Line
	b.reader.ReadRecord(&line, &event.Record{Text: retraction})
	return line.ID
}

// Lines returns the lines since the last commit.
func (b *Batch) Lines() []event.Line { return b.lines }

// Age returns how long the first of those has been waiting.
func (b *Batch) Age() time.Duration {
	if len(b.lines) == 0 {
		return 0
	}
	return time.Since(b.began)
}

// IsFull reports whether the batch should be committed unless it is within a transaction.
func (b *Batch) IsFull() bool {
	return len(b.lines) >= fullLines || b.bytes >= fullBytes || b.IsOverfull()
}

// IsOverfull reports whether the batch must be committed now.
func (b *Batch) IsOverfull() bool { return len(b.lines) >= b.in.MaxLines() || b.bytes >= maxBytes }

func (b *Batch) hasMoved() bool {
	now, then := b.State, b.committed
	return then == nil || now.Origin != then.Origin || now.IsCopying != then.IsCopying || now.Gap != then.Gap ||
		!slices.Equal(now.Partitions, then.Partitions)
}

// Committed returns the state of the last commit, which must not be changed.
func (b *Batch) Committed() *engine.SourceState { return b.committed }

// slowest returns the time that the input's watermark may follow.
func (b *Batch) slowest() int64 {
	rule := b.input().Watermark
	if b.State.IsCopying || rule == nil {
		return instant.None
	}
	return slowest(b.State.Partitions, b.idleness.idle(len(b.State.Partitions), rule))
}

// Commit queues the records so far, unless that would change nothing. It returns the failure of any earlier commit.
func (b *Batch) Commit() error {
	if err := b.events.Err(); err != nil {
		return b.in.Refuse(len(b.lines), err)
	}
	b.idleness.noteRead(b.State.Partitions)
	if len(b.lines) == 0 && !b.hasMoved() && b.slowest() <= b.reached {
		return nil
	}
	b.in.Commit(b.take())
	b.sent = append(b.sent, b.lines)
	queued, err := b.in.Await(maxQueued)
	var spare []event.Line
	if done := len(b.sent) - queued; done > 0 && err == nil {
		spare = b.sent[done-1]
		b.sent = slices.Delete(b.sent, 0, done)
	}
	b.reset(spare)
	return err
}

// take returns the write of the records so far.
func (b *Batch) take() *writer.Write {
	b.committed = b.State.Clone()
	b.reached = max(b.reached, b.slowest())
	source, places := b.input().Source, b.places
	return &writer.Write{
		Command: engine.Command{
			Kind: engine.Follow, Lines: b.lines, SkipInvalid: true, Inputs: engine.SetOf(b.in.Input),
			To: b.slowest(), Source: b.committed, Restate: source.Restates, IsDivisible: len(b.lines) > 1 && b.in.MaxLines() > 1,
		},
		RestateReason: "late records of the " + source.String(),
		PlaceOf:       func(line int) string { return b.describe(places[line]) },
	}
}

// NoteEnds says where each partition was last seen to end, and is to be called several times a second. A partition
// that has been read that far has no backlog, and so can become idle. It returns the failure of any earlier commit.
func (b *Batch) NoteEnds(ends []uint64) error {
	b.idleness.noteRead(b.State.Partitions)
	isCaughtUp := b.idleness.noteEnds(ends) && len(b.lines) == 0
	queued, err := b.in.Await(maxQueued)
	if err != nil {
		return err
	}
	input := b.input()
	b.in.Job.SetCaughtUp(input.Name, isCaughtUp)
	b.in.NoteIdle(b.idleness.idle(len(b.State.Partitions), input.Watermark))
	if isCaughtUp && queued == 0 {
		b.in.NoteHealthy()
	}
	if !b.in.Job.Settings().ReadsAs(b.in.Settings.Specs) {
		return writer.ErrChanged
	}
	return nil
}
