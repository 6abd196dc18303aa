// Package kafka reads a topic's records as events, and writes a job's changes to a topic.
//
// A source belongs to no consumer group: the job has its offsets. A sink writes in transactions, each of which
// also commits the version that it leads to as a group's offset. Its transactional ID fences an old owner.
package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/connect/address"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/writer"
)

// requestPatience is how long a question to the brokers may take.
const requestPatience = 10 * time.Second

// Service is the connect.Service of one Kafka cluster.
type Service struct {
	address address.Address
	options []kgo.Opt
}

// New checks the address of a cluster. It does not connect.
func New(a address.Address) (*Service, error) {
	if err := a.CheckBroker("sasl"); err != nil {
		return nil, err
	}
	s := &Service{address: a, options: []kgo.Opt{
		kgo.SeedBrokers(strings.Split(a.Hosts, ",")...), kgo.ClientID("errata"), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(250 * time.Millisecond), kgo.RequestRetries(2),
	}}
	secure, err := a.TLS()
	if err != nil {
		return nil, err
	}
	if secure != nil {
		s.options = append(s.options, kgo.DialTLSConfig(secure))
	}
	if a.User != "" || a.Parameters.Has("sasl") {
		mechanism, err := mechanismOf(a)
		if err != nil {
			return nil, err
		}
		s.options = append(s.options, kgo.SASL(mechanism))
	}
	return s, kgo.ValidateOpts(s.options...)
}

func mechanismOf(a address.Address) (sasl.Mechanism, error) {
	if a.User == "" || a.Password == "" {
		return nil, errors.New("SASL needs a user and a password, as in kafka://USER:PASSWORD@HOST:PORT")
	}
	switch strings.ToLower(cmp.Or(a.Parameters.Get("sasl"), "plain")) {
	case "plain":
		return plain.Auth{User: a.User, Pass: a.Password}.AsMechanism(), nil
	case "scram-sha-256":
		return scram.Auth{User: a.User, Pass: a.Password}.AsSha256Mechanism(), nil
	case "scram-sha-512":
		return scram.Auth{User: a.User, Pass: a.Password}.AsSha512Mechanism(), nil
	}
	return nil, errors.New("the parameter sasl must be plain, scram-sha-256 or scram-sha-512")
}

// Type implements connect.Service.
func (*Service) Type() spec.ServiceType { return spec.Kafka }

// URL implements connect.Service.
func (s *Service) URL(e spec.Endpoint) string { return s.address.Shown(e.Noun(), e.Name) }

// NewSource implements connect.Service.
func (s *Service) NewSource(_ *writer.Writer, _ *read.Readers, input spec.Input) connect.Source {
	return &source{service: s, settings: *input.Source, admin: kadm.NewClient(s.newClient())}
}

// CheckSink implements connect.SinkKind.
func (*Service) CheckSink(connect.Settings, *spec.Sink) (setting string, _ error) {
	return "", nil
}

// NewSink implements connect.SinkKind.
func (s *Service) NewSink(changelog connect.Changelog) connect.Sink {
	return &sink{service: s, changelog: changelog}
}

// newClient returns a client that has yet to connect.
func (s *Service) newClient(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(slices.Concat(s.options, options)...)
	if err != nil {
		panic(err) // New has checked the options that come from a user.
	}
	return client
}

// newConsumer returns a client that reads the committed records of the partitions that it is given. It passes on
// the markers of transactions, so that offsets reach a partition's end, and it fails where records are missing.
func (s *Service) newConsumer() *kgo.Client {
	return s.newClient(
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchMaxBytes(8<<20), kgo.FetchMaxWait(500*time.Millisecond),
	)
}

// extent is the offsets that a topic has.
type extent struct {
	id string
	// starts and ends have an offset for each partition. An end includes the records of open transactions.
	starts, ends []uint64
}

// extentOf asks for the extent of a topic.
func extentOf(ctx context.Context, admin *kadm.Client, topic string) (*extent, error) {
	ctx, cancel := context.WithTimeout(ctx, requestPatience)
	defer cancel()
	topics, err := admin.ListTopicsWithInternal(ctx, topic)
	if err := cmp.Or(err, topics[topic].Err); err != nil {
		return nil, explain("looking up the topic "+fault.Quote(topic), err)
	}
	partitions := len(topics[topic].Partitions)
	e := &extent{id: topics[topic].ID.String()}
	e.starts, err = offsetsOf(ctx, admin.ListStartOffsets, topic, partitions)
	if err != nil {
		return nil, err
	}
	e.ends, err = offsetsOf(ctx, admin.ListEndOffsets, topic, partitions)
	return e, err
}

// offsetsOf returns what a list of offsets has for each partition of a topic.
func offsetsOf(ctx context.Context, list func(context.Context, ...string) (kadm.ListedOffsets, error), topic string, partitions int) ([]uint64, error) {
	listed, err := list(ctx, topic)
	if err := cmp.Or(err, listed.Error()); err != nil {
		return nil, explain("listing the offsets of the topic "+fault.Quote(topic), err)
	}
	offsets := make([]uint64, max(partitions, 1))
	for partition := range offsets {
		found, exists := listed.Lookup(topic, int32(partition))
		if !exists || found.Offset < 0 {
			return nil, fmt.Errorf("the brokers gave no offset for partition %d of the topic %s", partition, fault.Quote(topic))
		}
		offsets[partition] = uint64(found.Offset)
	}
	return offsets, nil
}

// explain says what was being done when the client failed.
func explain(doing string, err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s: the brokers did not answer in time", doing)
	}
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %w; if the broker is up, check the connection's user, password, sasl and tls", doing, err)
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// poll returns the records that come within a time.
func poll(ctx context.Context, consumer *kgo.Client, wait time.Duration) (kgo.Fetches, error) {
	bounded, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	fetches := consumer.PollFetches(bounded)
	for _, failure := range fetches.Errors() {
		if !errors.Is(failure.Err, context.DeadlineExceeded) {
			return nil, explain(fmt.Sprintf("reading partition %d of the topic %s", failure.Partition, fault.Quote(failure.Topic)), failure.Err)
		}
	}
	return fetches, ctx.Err()
}
