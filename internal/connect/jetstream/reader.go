package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/textproto"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/connect/batch"
	"github.com/errata-stream/errata/internal/intake"
)

const (
	// firstWait is how long the first message of a commit is waited for, and gatherWait the others together.
	firstWait, gatherWait = 250 * time.Millisecond, 10 * time.Millisecond
	measureEvery          = time.Second
	// passEvery is how often the cursor moves past messages of other subjects, while there is none of the source's.
	passEvery = 10 * time.Second
	// aheadBytes is how much may be on its way from the server. A larger message could not be read.
	aheadBytes = 16 << 20
)

// reader takes a stream's messages into a batch, for one call of Read.
type reader struct {
	*source
	batch               *batch.Batch
	isBucket            bool
	measuredAt, movedAt time.Time
}

// message is one that has been received, with its place in the stream.
type message struct {
	jetstream.Msg
	*jetstream.MsgMetadata
}

// run reads until something fails.
func (r *reader) run(ctx context.Context, stream jetstream.Stream) error {
	r.isBucket = isBucket(stream.CachedInfo())
	config := jetstream.OrderedConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: r.next(), MaxResetAttempts: 1}
	if r.settings.Subject != "" {
		config.FilterSubjects = []string{r.settings.Subject}
	}
	consumer, err := stream.OrderedConsumer(ctx, config)
	if err != nil {
		return fmt.Errorf("making a consumer of the %s: %w", r.source, err)
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(aheadBytes))
	if err != nil {
		return fmt.Errorf("reading the %s: %w", r.source, err)
	}
	defer messages.Stop()
	for ctx.Err() == nil {
		if err := r.batch.NoteEnds([]uint64{r.end.Load()}); err != nil {
			return err
		}
		received, err := receive(ctx, messages)
		if err != nil {
			return fmt.Errorf("reading the %s: %w", r.source, err)
		}
		if err := r.take(ctx, received); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (r *reader) next() uint64 { return r.batch.State.Partitions[0].Next }

// receive waits a while for a message, and returns it with those that follow within a moment.
func receive(ctx context.Context, messages jetstream.MessagesContext) ([]message, error) {
	const maxMessages = 10_000
	first, err := receiveUpTo(ctx, messages, 1, firstWait)
	if len(first) == 0 {
		return nil, err
	}
	rest, err := receiveUpTo(ctx, messages, maxMessages-1, gatherWait)
	return append(first, rest...), err
}

func receiveUpTo(ctx context.Context, messages jetstream.MessagesContext, count int, wait time.Duration) (received []message, _ error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for size := 0; len(received) < count && size < aheadBytes; {
		next, err := messages.Next(jetstream.NextContext(ctx))
		if errors.Is(err, context.DeadlineExceeded) {
			break
		}
		if err != nil {
			return nil, err
		}
		metadata, err := next.Metadata()
		if err != nil {
			return nil, err
		}
		received = append(received, message{next, metadata})
		size += len(next.Data())
	}
	return received, nil
}

// take commits some messages, unless the stream has a gap before or among them.
func (r *reader) take(ctx context.Context, received []message) error {
	isContiguous := len(received) == 0 || received[len(received)-1].Sequence.Stream == r.next()+uint64(len(received))-1
	if isContiguous && time.Since(r.measuredAt) < measureEvery {
		return r.commit(received)
	}
	r.measuredAt = time.Now()
	stream, err := r.measure(ctx)
	if err != nil {
		return err
	}
	info := stream.CachedInfo()
	if isContiguous && len(received) > 0 && parseOrigin(r.batch.State).isOf(info) {
		return r.commit(received) // It does not matter if these have been deleted since they were sent.
	}
	if err := r.checkRange(r.batch.State, info); err != nil {
		return err
	}
	if len(received) > 0 {
		return r.commitUntilGap(ctx, stream, received)
	}
	return r.passOthers(ctx, stream)
}

// commitUntilGap commits messages whose sequence numbers have jumps, as far as none of those is a deleted message.
func (r *reader) commitUntilGap(ctx context.Context, stream jetstream.Stream, received []message) error {
	deleted, err := r.deletedSince(ctx, stream)
	if err != nil {
		return err
	}
	for _, sequence := range deleted {
		at, wasReceived := slices.BinarySearchFunc(received, sequence, func(m message, sequence uint64) int { return cmp.Compare(m.Sequence.Stream, sequence) })
		if !wasReceived && at < len(received) {
			return cmp.Or(r.commit(received[:at]), r.gapAt(sequence))
		}
	}
	return r.commit(received)
}

// deletedSince returns, in order, the sequence numbers that have been deleted from within the stream
// and that the job should have read.
func (r *reader) deletedSince(ctx context.Context, stream jetstream.Stream) ([]uint64, error) {
	if stream.CachedInfo().State.NumDeleted == 0 || r.isBucket {
		return nil, nil
	}
	info, err := stream.Info(ctx, jetstream.WithDeletedDetails(true))
	if err != nil {
		return nil, fmt.Errorf("listing the deleted messages of the %s: %w", r.source, err)
	}
	first := max(r.next(), parseOrigin(r.batch.State).foundThrough+1)
	deleted := slices.DeleteFunc(info.State.Deleted, func(sequence uint64) bool { return sequence < first })
	slices.Sort(deleted)
	return deleted, nil
}

func (r *reader) gapAt(deleted uint64) error {
	return connect.Gap("sequence %d of the %s was deleted before the job had read it", deleted, r.source)
}

// passOthers moves the cursor to the end of a stream that has no more messages for the source. Otherwise the
// stream's limits would in time delete the message at the cursor, which would look like a gap.
func (r *reader) passOthers(ctx context.Context, stream jetstream.Stream) error {
	end := stream.CachedInfo().State.LastSeq + 1
	if end == r.next() || r.settings.Subject != "" && time.Since(r.movedAt) < passEvery {
		return nil
	}
	_, err := stream.GetMsg(ctx, r.next(), jetstream.WithGetMsgSubject(cmp.Or(r.settings.Subject, ">")))
	if !errors.Is(err, jetstream.ErrMsgNotFound) {
		return err
	}
	deleted, err := r.deletedSince(ctx, stream)
	if err != nil {
		return err
	}
	if len(deleted) > 0 && deleted[0] < end {
		return r.gapAt(deleted[0])
	}
	at := &r.batch.State.Partitions[0]
	at.Next = end
	at.Detail = 0
	r.movedAt = time.Now()
	return r.batch.Commit()
}

func (r *reader) commit(received []message) error {
	for _, m := range received {
		r.batch.AddMessage(r.decode(m), batch.Place{Position: m.Sequence.Stream})
		at := &r.batch.State.Partitions[0]
		at.Next = m.Sequence.Stream + 1
		at.Detail = m.Timestamp.UnixNano()
		if !r.batch.IsFull() {
			continue
		}
		if err := r.batch.Commit(); err != nil {
			return err
		}
	}
	if len(received) > 0 {
		r.movedAt = time.Now()
	}
	return r.batch.Commit()
}

// decode returns a message as the batch takes it. Its key is the last token of its subject or, in a bucket, the entry's key.
func (r *reader) decode(m message) *intake.Message {
	subject := m.Subject()
	key := subject[strings.LastIndexByte(subject, '.')+1:]
	if r.isBucket {
		_, key, _ = strings.Cut(strings.TrimPrefix(subject, "$KV."), ".")
	}
	decoded := &intake.Message{Key: []byte(key), Value: m.Data(), Time: m.Timestamp.UnixMilli()}
	if r.batch.NeedsHeader() {
		decoded.Header = textproto.MIMEHeader{}
		for name, values := range m.Headers() {
			decoded.Header[textproto.CanonicalMIMEHeaderKey(name)] = values
		}
	}
	decoded.IsTombstone = len(decoded.Value) == 0 && decoded.Header.Get("Ce-Specversion") == ""
	return decoded
}
