package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/row"
)

const (
	// jobHeader names the job in each record, so that several jobs can share a topic.
	jobHeader = "errata-job"
	// defaultMaxBytes is the size of the largest batch that a broker takes by default.
	defaultMaxBytes = 1_000_012
	// transactionTimeout is how long a snapshot may take. A broker allows 15 minutes by default.
	transactionTimeout = 10 * time.Minute
	// producePatience is how long some records may take to be acknowledged.
	producePatience = 30 * time.Second
)

// sink is the connect.Sink of a topic.
type sink struct {
	service   *Service
	changelog connect.Changelog

	// Open sets the rest. id is both the transactional ID and the group that has the version.
	topic, id string
	client    *kgo.Client
}

func (s *sink) Pace() connect.Pace { return connect.ServicePace }

func (s *sink) Open(ctx context.Context, settings connect.Settings, cursor uint64) (uint64, error) {
	s.topic = settings.Name
	s.id = "errata." + s.changelog.Job + "." + s.topic
	// Later versions of the request need a protocol that the client offers only to the members of a group.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.TxnOffsetCommit.Int16(), 4)
	s.client = s.service.newClient(
		kgo.TransactionalID(s.id), kgo.TransactionTimeout(transactionTimeout), kgo.MaxVersions(versions), kgo.DefaultProduceTopic(s.topic),
		kgo.ProducerBatchMaxBytes(int32(cmp.Or(settings.MaxBytes, defaultMaxBytes))), kgo.ProducerLinger(0),
	)
	ctx, cancel := context.WithTimeout(ctx, requestPatience)
	defer cancel()
	admin := kadm.NewClient(s.client)
	if err := cmp.Or(createIfMissing(ctx, admin, s.topic), s.changelog.Confirm()); err != nil {
		return 0, err
	}
	// This fences any earlier producer and ends its transaction, so the offset that is read next is the last.
	if _, _, err := s.client.ProducerID(ctx); err != nil {
		return 0, explain("taking the transactional ID "+fault.Quote(s.id), err)
	}
	offsets, err := admin.FetchOffsets(kadm.RequireStable(ctx), s.id)
	err = cmp.Or(err, offsets.Error())
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return 0, explain("reading the offset of the group "+fault.Quote(s.id), err)
	}
	stored, exists := offsets.Lookup(s.topic, 0)
	switch {
	case exists && stored.At >= 0:
		return s.changelog.GoOnFrom(connect.Place{Version: uint64(stored.At), Mark: stored.Metadata}, settings)
	case cursor > 0:
		return 0, connect.ErrStartOver
	}
	return 0, nil
}

// createIfMissing creates a compacted topic with the brokers' defaults.
func createIfMissing(ctx context.Context, admin *kadm.Client, topic string) error {
	topics, err := admin.ListTopicsWithInternal(ctx, topic)
	err = cmp.Or(err, topics[topic].Err)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		_, err = admin.CreateTopic(ctx, -1, -1, map[string]*string{"cleanup.policy": new("compact")}, topic)
	}
	if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return explain("finding or creating the topic "+fault.Quote(topic), err)
	}
	return nil
}

// Close aborts any open transaction, which would keep the topic's readers waiting until it timed out.
func (s *sink) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if s.client.AbortBufferedRecords(ctx) == nil {
		_ = s.client.EndTransaction(ctx, kgo.TryAbort) // Otherwise the next Open aborts it.
	}
	s.client.Close()
}

func (s *sink) Deliver(ctx context.Context, settings connect.Settings, commits []read.Commit) (int, error) {
	began := time.Now()
	err := s.transact(ctx, settings, commits)
	// A transaction that has timed out is told the same as one that has been fenced.
	isRefused := errors.Is(err, kerr.ProducerFenced) || errors.Is(err, kerr.InvalidProducerEpoch)
	if isRefused && time.Since(began) < transactionTimeout {
		return 0, connect.Fenced(settings.Endpoint)
	}
	return len(commits), err
}

// transact writes some commits in one transaction. There is none if they have no records.
func (s *sink) transact(ctx context.Context, settings connect.Settings, commits []read.Commit) (err error) {
	var stale map[string]bool
	if commits[0].Snapshot {
		stale, err = s.liveKeys(ctx)
		if err != nil {
			return err
		}
	}
	t := transaction{client: s.client}
	for i := range commits {
		if err := t.produceCommit(ctx, &commits[i], s.headersOf(&commits[i]), stale); err != nil {
			return err
		}
	}
	if err := t.flush(ctx); err != nil || !t.isOpen {
		return err
	}
	place, err := s.changelog.PlaceAt(commits[len(commits)-1].Version, settings)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, producePatience)
	defer cancel()
	if err := s.storePlace(ctx, place); err != nil {
		return explain("storing the version in the group "+fault.Quote(s.id), err)
	}
	if err := s.client.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return explain("committing a transaction", err)
	}
	return nil
}

func (s *sink) headersOf(commit *read.Commit) (headers []kgo.RecordHeader) {
	add := func(name, value string) {
		if value != "" {
			headers = append(headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
		}
	}
	add(jobHeader, s.changelog.Job)
	add("errata-version", strconv.FormatUint(commit.Version, 10))
	if commit.Stamp.At != instant.None {
		add("errata-at", instant.Format(commit.Stamp.At))
	}
	add("errata-by", commit.Stamp.By)
	add("errata-reason", commit.Stamp.Reason)
	if commit.Stamp.Restated {
		add("errata-restated", "true")
	}
	if commit.Snapshot {
		add("errata-snapshot", "true")
	}
	return headers
}

// storePlace makes a place the group's offset, if the open transaction commits.
func (s *sink) storePlace(ctx context.Context, place connect.Place) error {
	producer, epoch, err := s.client.ProducerID(ctx)
	if err != nil {
		return err
	}
	add := kmsg.NewPtrAddOffsetsToTxnRequest()
	add.TransactionalID = s.id
	add.ProducerID = producer
	add.ProducerEpoch = epoch
	add.Group = s.id
	added, err := add.RequestWith(ctx, s.client)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(added.ErrorCode); err != nil {
		return err
	}

	offset := kmsg.NewTxnOffsetCommitRequestTopicPartition()
	offset.Offset = int64(place.Version)
	offset.Metadata = &place.Mark
	commit := kmsg.NewPtrTxnOffsetCommitRequest()
	commit.TransactionalID = s.id
	commit.ProducerID = producer
	commit.ProducerEpoch = epoch
	commit.Group = s.id
	commit.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: s.topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{offset}}}
	committed, err := commit.RequestWith(ctx, s.client)
	if err != nil {
		return err
	}
	for _, topic := range committed.Topics {
		for _, partition := range topic.Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
		}
	}
	return err
}

// liveKeys reads the topic, and returns the keys of the job whose last record is no tombstone.
func (s *sink) liveKeys(ctx context.Context) (map[string]bool, error) {
	e, err := extentOf(ctx, kadm.NewClient(s.client), s.topic)
	if err != nil {
		return nil, err
	}
	unread := map[int32]kgo.Offset{}
	for partition, start := range e.starts {
		if start < e.ends[partition] {
			unread[int32(partition)] = kgo.NewOffset().At(int64(start))
		}
	}
	consumer := s.service.newConsumer()
	defer consumer.Close()
	consumer.AddConsumePartitions(map[string]map[int32]kgo.Offset{s.topic: maps.Clone(unread)})
	isOwn := func(h kgo.RecordHeader) bool { return h.Key == jobHeader && string(h.Value) == s.changelog.Job }
	live := map[string]bool{}
	for len(unread) > 0 {
		fetches, err := poll(ctx, consumer, producePatience)
		if err != nil {
			return nil, err
		}
		if fetches.NumRecords() == 0 {
			return nil, fmt.Errorf("the topic %s could not be read to its end, which a snapshot needs: another producer may have a transaction open", fault.Quote(s.topic))
		}
		for record := range fetches.RecordsAll() {
			if record.Value == nil {
				delete(live, string(record.Key))
			} else if slices.ContainsFunc(record.Headers, isOwn) {
				live[string(record.Key)] = true
			}
			if uint64(record.Offset)+1 >= e.ends[record.Partition] {
				delete(unread, record.Partition)
			}
		}
	}
	return live, nil
}

// transaction produces records, some at a time. It begins with the first.
type transaction struct {
	client  *kgo.Client
	isOpen  bool
	records []*kgo.Record
}

// produceCommit produces a record for each change of a commit, and a tombstone for each stale key that it has no change to.
func (t *transaction) produceCommit(ctx context.Context, commit *read.Commit, headers []kgo.RecordHeader, stale map[string]bool) error {
	for changes, err := range commit.Pages {
		if err != nil {
			return err
		}
		for i := range changes {
			c := &changes[i]
			record := &kgo.Record{Key: c.AppendKeyJSON(nil), Headers: headers}
			if c.After.Phase != row.Absent {
				record.Value = row.Row{Identity: c.Identity, Image: c.After}.AppendJSON(nil)
			}
			delete(stale, string(record.Key))
			if err := t.produce(ctx, record); err != nil {
				return err
			}
		}
	}
	for key := range stale {
		if err := t.produce(ctx, &kgo.Record{Key: []byte(key), Headers: headers}); err != nil {
			return err
		}
	}
	return nil
}

func (t *transaction) produce(ctx context.Context, record *kgo.Record) error {
	const recordsPerFlush = 8192
	t.records = append(t.records, record)
	if len(t.records) < recordsPerFlush {
		return nil
	}
	return t.flush(ctx)
}

// flush returns once the brokers have the records so far.
func (t *transaction) flush(ctx context.Context) error {
	if len(t.records) == 0 {
		return nil
	}
	if !t.isOpen {
		if err := t.client.BeginTransaction(); err != nil {
			return explain("beginning a transaction", err)
		}
		t.isOpen = true
	}
	ctx, cancel := context.WithTimeout(ctx, producePatience)
	defer cancel()
	// A record that may have reached a broker does not end with its context, so that is waited for too.
	records := t.records
	t.records = nil
	produced := make(chan kgo.ProduceResults, 1)
	go func() { produced <- t.client.ProduceSync(ctx, records...) }()
	select {
	case results := <-produced:
		return failureIn(results)
	case <-ctx.Done():
		return explain("producing records", ctx.Err())
	}
}

// failureIn returns the first failure among some results, or that of the largest record that was too large.
func failureIn(results kgo.ProduceResults) error {
	var largest *kgo.Record
	for _, result := range results {
		if errors.Is(result.Err, kerr.MessageTooLarge) && (largest == nil || len(result.Record.Value) > len(largest.Value)) {
			largest = result.Record
		}
	}
	if largest != nil {
		return fmt.Errorf("the row %s has %d bytes, which is too large for a record, and is not skipped: "+
			"raise the topic's max.message.bytes and the sink's max_bytes, or leave the row out with where", fault.Quote(largest.Key), len(largest.Value))
	}
	if err := results.FirstErr(); err != nil {
		return explain("producing records", err)
	}
	return nil
}
