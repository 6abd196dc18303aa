package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/connect/batch"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/spec"
)

// requestPatience is how long a question to the servers may take.
const requestPatience = 5 * time.Second

// source is the connect.Source of a stream.
type source struct {
	service  *Service
	settings spec.Source
	// end is the sequence number after the last message that the source wants, as it was last measured.
	end atomic.Uint64

	mu sync.Mutex
	// conn is nil or closed while there is no connection.
	conn       *nats.Conn
	isReleased bool
}

func (s *source) String() string             { return s.settings.String() }
func (s *source) Drop(context.Context) error { return nil }

func (s *source) Release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isReleased = true
	if s.conn != nil {
		s.conn.Close()
	}
}

func (s *source) connection() (_ *nats.Conn, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isReleased {
		return nil, nats.ErrConnectionClosed
	}
	if s.conn == nil || s.conn.IsClosed() {
		s.conn, err = s.service.dial()
	}
	return s.conn, err
}

// lookUp returns the stream, whose CachedInfo is as of now.
func (s *source) lookUp(ctx context.Context) (jetstream.Stream, error) {
	conn, err := s.connection()
	if err != nil {
		return nil, err
	}
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestPatience)
	defer cancel()
	stream, err := js.Stream(ctx, s.settings.Name)
	if err != nil {
		return nil, fmt.Errorf("looking up the %s: %w", s, errors.Join(err, conn.LastError()))
	}
	return stream, nil
}

func (s *source) Measure(ctx context.Context) error {
	_, err := s.measure(ctx)
	return err
}

// measure is lookUp, and also notes where the messages of the source's subject end.
func (s *source) measure(ctx context.Context) (jetstream.Stream, error) {
	stream, err := s.lookUp(ctx)
	if err != nil {
		return nil, err
	}
	end := stream.CachedInfo().State.LastSeq + 1
	if s.settings.Subject != "" {
		last, err := stream.GetLastMsgForSubject(ctx, s.settings.Subject)
		switch {
		case errors.Is(err, jetstream.ErrMsgNotFound):
			end = 0
		case err != nil:
			return nil, fmt.Errorf("finding the last message of the %s: %w", s, err)
		default:
			end = last.Sequence + 1
		}
	}
	s.end.Store(end)
	return stream, nil
}

func (s *source) Backlog(at engine.InputState) []uint64 {
	if at.Source == nil {
		return nil
	}
	return []uint64{connect.Distance(at.Source.Partitions[0].Next, s.end.Load())}
}

// origin is the Origin of a source's state.
type origin struct {
	// created is when the stream was, in nanoseconds.
	created int64
	// foundThrough is the last sequence number that the stream had when the job took it as it was: at first, or
	// after a gap. A message that is missing from among those is no gap.
	foundThrough uint64
}

func originOf(info *jetstream.StreamInfo) string {
	return fmt.Sprint(info.Created.UnixNano(), info.State.LastSeq)
}

func parseOrigin(state *engine.SourceState) (o origin) {
	_, _ = fmt.Sscan(state.Origin, &o.created, &o.foundThrough) // Any other text is of no stream.
	return o
}

func (o origin) isOf(info *jetstream.StreamInfo) bool { return o.created == info.Created.UnixNano() }

func (s *source) Read(ctx context.Context, in *connect.Intake) error {
	stream, err := s.measure(ctx)
	if err != nil {
		return err
	}
	if retention := stream.CachedInfo().Config.Retention; retention != jetstream.LimitsPolicy {
		return fmt.Errorf("the %s has the retention %s, and so does not keep its messages for a job: read a stream with limits that sources it", s, retention)
	}
	state, err := s.startingState(ctx, in, stream)
	if err != nil {
		return err
	}
	b, err := batch.Begin(ctx, in, state, func(at batch.Place) string { return fmt.Sprint("sequence ", at.Position) })
	if err != nil {
		return err
	}
	return (&reader{source: s, batch: b}).run(ctx, stream)
}

// startingState returns where to read the stream from.
func (s *source) startingState(ctx context.Context, in *connect.Intake, stream jetstream.Stream) (*engine.SourceState, error) {
	info := stream.CachedInfo()
	first := max(info.State.FirstSeq, 1)
	stateAt := func(next uint64) *engine.SourceState {
		return &engine.SourceState{Origin: originOf(info), Partitions: []engine.Partition{{Next: next, Highest: instant.None}}}
	}
	if in.Start.Source == nil {
		next, err := s.firstSequence(ctx, stream)
		return stateAt(next), err
	}
	state := in.Start.Source.Clone()
	at := &state.Partitions[0]
	switch {
	case !in.SkipsGap():
		return state, cmp.Or(s.checkRange(state, info), s.checkLastMessage(ctx, stream, at))
	case !parseOrigin(state).isOf(info):
		return stateAt(first), nil
	}
	at.Detail = 0
	at.Next = min(max(at.Next, first), info.State.LastSeq+1)
	state.Origin = originOf(info)
	return state, nil
}

// firstSequence returns the sequence number that the setting start stands for.
func (s *source) firstSequence(ctx context.Context, stream jetstream.Stream) (uint64, error) {
	held := stream.CachedInfo().State
	switch s.settings.Start {
	case spec.Earliest:
		return max(held.FirstSeq, 1), nil
	case spec.Latest:
		return held.LastSeq + 1, nil
	}
	consumer, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: new(time.UnixMilli(s.settings.Start)),
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1,
	})
	if err != nil {
		return 0, fmt.Errorf("finding the start in the %s: %w", s, err)
	}
	return consumer.CachedInfo().Delivered.Stream + 1, nil
}

// isBucket reports whether a stream is that of a key-value bucket, in which a message is deleted once a later one has its key.
func isBucket(info *jetstream.StreamInfo) bool {
	return len(info.Config.Subjects) == 1 && strings.HasPrefix(info.Config.Subjects[0], "$KV.")
}

// checkRange returns the gap of a stream that does not have the next message to read.
func (s *source) checkRange(state *engine.SourceState, info *jetstream.StreamInfo) error {
	switch next := state.Partitions[0].Next; {
	case !parseOrigin(state).isOf(info):
		return connect.Gap("the %s is not the one that the job has read: it was deleted and made again, or is on other servers", s)
	case next > info.State.LastSeq+1:
		return connect.Gap("the %s ends at sequence %d, and the job has read up to %d: it was restored from a backup", s, info.State.LastSeq, next-1)
	case next < info.State.FirstSeq && !isBucket(info):
		return connect.Gap("sequences %d to %d of the %s were deleted before the job had read them", next, info.State.FirstSeq-1, s)
	}
	return nil
}

// checkLastMessage returns the gap of a stream that has another message in the place of the last one that was read.
func (s *source) checkLastMessage(ctx context.Context, stream jetstream.Stream, at *engine.Partition) error {
	if at.Detail == 0 {
		return nil
	}
	last, err := stream.GetMsg(ctx, at.Next-1)
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		return nil
	case err != nil:
		return fmt.Errorf("reading sequence %d of the %s: %w", at.Next-1, s, err)
	case last.Time.UnixNano() != at.Detail:
		return connect.Gap("sequence %d of the %s is not the message that the job has read: the stream was restored from a backup", at.Next-1, s)
	}
	return nil
}
