package kafka

import (
	"context"
	"errors"
	"fmt"
	"net/textproto"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/connect/batch"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/intake"
	"github.com/errata-stream/errata/internal/spec"
)

const (
	pollWait = 250 * time.Millisecond
	// measureEvery is how often a source looks for new partitions, and for where each ends.
	measureEvery = time.Second
	// noEpoch is the Detail of a partition before its first record.
	noEpoch = -1
)

// source is the connect.Source of a topic. Its Origin is the topic's ID.
type source struct {
	service  *Service
	settings spec.Source
	admin    *kadm.Client
	// extent is the last that was measured, or nil.
	extent atomic.Pointer[extent]
}

func (s *source) String() string             { return s.settings.String() }
func (s *source) Release()                   { s.admin.Close() }
func (s *source) Drop(context.Context) error { return nil }

func (s *source) Measure(ctx context.Context) error {
	_, err := s.measure(ctx)
	return err
}

func (s *source) measure(ctx context.Context) (*extent, error) {
	e, err := extentOf(ctx, s.admin, s.settings.Name)
	if err == nil {
		s.extent.Store(e)
	}
	return e, err
}

func (s *source) Backlog(at engine.InputState) (backlog []uint64) {
	e := s.extent.Load()
	if e == nil || at.Source == nil {
		return nil
	}
	for partition, end := range e.ends {
		next := e.starts[partition]
		if partition < len(at.Source.Partitions) && at.Source.Origin == e.id {
			next = at.Source.Partitions[partition].Next
		}
		backlog = append(backlog, connect.Distance(next, end))
	}
	return backlog
}

func (s *source) Read(ctx context.Context, in *connect.Intake) error {
	e, err := s.measure(ctx)
	if err != nil {
		return err
	}
	state, err := s.startingState(ctx, in, e)
	if err != nil {
		return err
	}
	b, err := batch.Begin(ctx, in, state, func(at batch.Place) string { return fmt.Sprintf("partition %d, offset %d", at.Partition, at.Position) })
	if err != nil {
		return err
	}
	consumer := s.service.newConsumer()
	defer consumer.Close()
	s.assign(consumer, state, 0)
	for {
		if err := s.readFor(ctx, measureEvery, consumer, b, e); err != nil {
			return err
		}
		e, err = s.measure(ctx)
		if err != nil {
			return err
		}
		known := len(state.Partitions)
		if err := s.extend(state, e); err != nil {
			return err
		}
		s.assign(consumer, state, known)
	}
}

// startingState returns where to read the topic from.
func (s *source) startingState(ctx context.Context, in *connect.Intake, e *extent) (*engine.SourceState, error) {
	if in.Start.Source == nil {
		offsets, err := s.firstOffsets(ctx, e)
		return stateAt(e, offsets), err
	}
	state := in.Start.Source.Clone()
	if in.SkipsGap() {
		state = pastGaps(state, e)
	}
	if err := s.extend(state, e); err != nil {
		return nil, err
	}
	for i, p := range state.Partitions {
		if err := s.checkRange(i, p.Next, e); err != nil {
			return nil, err
		}
	}
	return state, nil
}

// firstOffsets returns the offsets that the setting start stands for.
func (s *source) firstOffsets(ctx context.Context, e *extent) ([]uint64, error) {
	switch start := s.settings.Start; {
	case start == spec.Latest:
		return e.ends, nil
	case start > 0: // To the brokers, a time below 0 has another meaning.
		ctx, cancel := context.WithTimeout(ctx, requestPatience)
		defer cancel()
		return offsetsOf(ctx, func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
			return s.admin.ListOffsetsAfterMilli(ctx, start, topics...)
		}, s.settings.Name, len(e.ends))
	}
	return e.starts, nil
}

func stateAt(e *extent, offsets []uint64) *engine.SourceState {
	state := &engine.SourceState{Origin: e.id}
	for _, offset := range offsets {
		state.Partitions = append(state.Partitions, partitionAt(offset))
	}
	return state
}

func partitionAt(offset uint64) engine.Partition {
	return engine.Partition{Next: offset, Detail: noEpoch, Highest: instant.None}
}

// pastGaps returns the nearest state to a stored one from which a topic can be read.
func pastGaps(state *engine.SourceState, e *extent) *engine.SourceState {
	if state.Origin != e.id || len(state.Partitions) > len(e.ends) {
		return stateAt(e, e.starts)
	}
	for i := range state.Partitions {
		p := &state.Partitions[i]
		p.Next = min(max(p.Next, e.starts[i]), e.ends[i])
		p.Detail = noEpoch
	}
	return state
}

// extend adds the partitions that a topic has gained to a state. It fails if that is the state of another topic.
func (s *source) extend(state *engine.SourceState, e *extent) error {
	if state.Origin != e.id {
		return connect.Gap("the %s is not the one that the job has read, since its ID differs: it was deleted and made again, or is in another cluster", s)
	}
	if len(state.Partitions) > len(e.ends) { // A broker may not have heard of the latest partitions.
		return fmt.Errorf("the brokers list %d partitions of the %s, and the job has read %d", len(e.ends), s, len(state.Partitions))
	}
	for len(state.Partitions) < len(e.ends) {
		state.Partitions = append(state.Partitions, partitionAt(0))
	}
	return nil
}

// checkRange returns the gap of a partition that does not have the next offset to read.
func (s *source) checkRange(partition int, next uint64, e *extent) error {
	if start := e.starts[partition]; next < start {
		return connect.Gap("offsets %d to %d of partition %d of the %s were deleted before the job had read them", next, start-1, partition, s)
	}
	if end := e.ends[partition]; next > end {
		return connect.Gap("partition %d of the %s ends at offset %d, and the job has read up to %d: it was cut short or restored from a backup", partition, s, end, next)
	}
	return nil
}

// assign has a consumer read the partitions of a state, from one on.
func (s *source) assign(consumer *kgo.Client, state *engine.SourceState, first int) {
	offsets := map[int32]kgo.Offset{}
	for i := first; i < len(state.Partitions); i++ {
		p := state.Partitions[i]
		offsets[int32(i)] = kgo.NewOffset().At(int64(p.Next)).WithEpoch(int32(p.Detail))
	}
	if len(offsets) > 0 {
		consumer.AddConsumePartitions(map[string]map[int32]kgo.Offset{s.settings.Name: offsets})
	}
}

// readFor commits the records that come for about some time.
func (s *source) readFor(ctx context.Context, duration time.Duration, consumer *kgo.Client, b *batch.Batch, e *extent) error {
	for began := time.Now(); time.Since(began) < duration; {
		if err := b.NoteEnds(e.ends); err != nil {
			return err
		}
		fetches, err := poll(ctx, consumer, pollWait)
		if err != nil {
			return s.gapIn(ctx, err, b.State)
		}
		for records := fetches.RecordIter(); !records.Done(); {
			add(b, records.Next())
			if !b.IsFull() {
				continue
			}
			if err := b.Commit(); err != nil {
				return err
			}
		}
		if err := b.Commit(); err != nil {
			return err
		}
	}
	return nil
}

// gapIn returns the gap that the failure of a fetch stands for, or else the failure.
func (s *source) gapIn(ctx context.Context, failure error, state *engine.SourceState) error {
	if loss, isLoss := errors.AsType[*kgo.ErrDataLoss](failure); isLoss {
		return connect.Gap("partition %d of the %s has lost records that the job had read, from offset %d on: it was cut short or restored from a backup",
			loss.Partition, s, loss.ResetTo)
	}
	if !errors.Is(failure, kerr.OffsetOutOfRange) {
		return failure
	}
	if e, err := s.measure(ctx); err == nil && e.id == state.Origin && len(e.ends) >= len(state.Partitions) {
		for i, p := range state.Partitions {
			if gap := s.checkRange(i, p.Next, e); gap != nil {
				return gap
			}
		}
	}
	return connect.Gap("%v", failure)
}

// add adds a record to a batch, and moves the batch past it.
func add(b *batch.Batch, record *kgo.Record) {
	if !record.Attrs.IsControl() {
		message := intake.Message{Key: record.Key, Value: record.Value, IsTombstone: record.Value == nil, Time: record.Timestamp.UnixMilli()}
		if b.NeedsHeader() {
			message.Header = headerOf(record)
			// A CloudEvent in the binary mode has no value if it has no data.
			message.IsTombstone = message.IsTombstone && message.Header.Get("Ce-Specversion") == ""
		}
		b.AddMessage(&message, batch.Place{Partition: int(record.Partition), Position: uint64(record.Offset)})
	}
	partition := &b.State.Partitions[record.Partition]
	partition.Next = uint64(record.Offset) + 1
	partition.Detail = int64(record.LeaderEpoch)
}

// headerOf returns a record's headers as HTTP would have those of a CloudEvent.
func headerOf(record *kgo.Record) textproto.MIMEHeader {
	header := textproto.MIMEHeader{}
	for _, h := range record.Headers {
		if attribute, isAttribute := strings.CutPrefix(h.Key, "ce_"); isAttribute {
			header.Set("ce-"+attribute, url.PathEscape(string(h.Value)))
		} else if strings.EqualFold(h.Key, "content-type") {
			header.Set(h.Key, string(h.Value))
		}
	}
	return header
}
