package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"regexp"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// NATS says how to reach the NATS servers.
type NATS struct {
	URLs        string // separated by commas; one may hold a user and a password, or a token
	Credentials string // a .creds file, or ""
	CA          string // a PEM file, or ""
	Name        string // of the Errata cluster; it starts the names of all that it keeps
}

var clusterName = regexp.MustCompile(`^[A-Za-z0-9-]{1,32}$`)

// bus is what a node has in NATS.
type bus struct {
	conn            *nats.Conn
	js              jetstream.JetStream
	name            string
	logger          *slog.Logger
	leases, catalog *bucket
	objects         *objectStore
	// hangUp closes the connection's socket for good, which ends every call at once.
	hangUp context.CancelFunc
}

// socketTimeout is how long a NATS server may leave pings unanswered, or a write untaken,
// before the connection moves to another.
const socketTimeout = 4 * time.Second

// connect does not wait for NATS to be there.
func connect(settings NATS, logger *slog.Logger) (*bus, error) {
	if !clusterName.MatchString(settings.Name) {
		return nil, errors.New(`a cluster's name has up to 32 letters, digits and "-"`)
	}
	open, hangUp := context.WithCancel(context.Background())
	b := &bus{name: settings.Name, logger: logger, hangUp: hangUp}
	options := []nats.Option{
		nats.Name("errata"), nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.ReconnectWait(200 * time.Millisecond),
		nats.PingInterval(time.Second), nats.MaxPingsOutstanding(int(socketTimeout / time.Second)), nats.IgnoreAuthErrorAbort(),
		nats.FlusherTimeout(socketTimeout), nats.ReconnectOnFlusherError(),
		nats.SetCustomDialer(dialer{open}), nats.SkipHostLookup(), // the dialer's own lookup can be interrupted
		nats.ReconnectBufSize(-1), // an attempt fails at once, and is not sent long after it was given up
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			logger.Warn("NATS reports an error", "error", err)
		}),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil && open.Err() == nil {
				logger.Warn("the connection to NATS was lost", "error", err)
			}
		}),
	}
	if settings.Credentials != "" {
		options = append(options, nats.UserCredentials(settings.Credentials))
	}
	if settings.CA != "" {
		options = append(options, nats.RootCAs(settings.CA))
	}
	conn, err := nats.Connect(settings.URLs, options...)
	if _, quotesURL := errors.AsType[*url.Error](err); quotesURL { // which may hold a password
		return nil, errors.New("the address of NATS is not a URL such as nats://127.0.0.1:4222")
	}
	if err != nil {
		return nil, fmt.Errorf("connecting to NATS: %w", err)
	}
	b.conn = conn
	b.js, err = jetstream.New(conn)
	return b, err
}

func (b *bus) close() {
	b.hangUp()
	b.conn.Close()
}

// prepare makes the buckets, if no node has.
func (b *bus) prepare(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*attemptTimeout)
	defer cancel()
	if !b.conn.IsConnected() {
		return errors.Join(errors.New("no NATS server has taken the connection"), b.conn.LastError())
	}
	// The bucket has the TTL, since renewing a key would drop one of its own.
	b.leases, err = b.openBucket(ctx, "leases", leaseTime)
	if err != nil {
		return err
	}
	b.catalog, err = b.openBucket(ctx, "jobs", 0)
	if err != nil {
		return err
	}
	b.objects, err = b.openObjectStore(ctx, "checkpoints")
	return err
}

// maxPayload returns how much a message can carry beside its headers.
func (b *bus) maxPayload() int {
	const defaultLimit, headerRoom = 1 << 20, 4 << 10
	if limit := b.conn.MaxPayload(); limit > 2*headerRoom && limit < defaultLimit {
		return int(limit) - headerRoom
	}
	return defaultLimit - headerRoom
}

// bucket is a key-value bucket that is followed by reading its stream. A watcher would
// live on one NATS server, and take many seconds to notice its loss.
type bucket struct {
	jetstream.KeyValue
	stream jetstream.Stream
	seen   uint64 // the last revision
}

func (b *bus) openBucket(ctx context.Context, name string, ttl time.Duration) (*bucket, error) {
	name = b.name + "_" + name
	kv, err := b.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: name, Replicas: replicas, TTL: ttl})
	if err != nil {
		return nil, fmt.Errorf("making the bucket %s, which needs JetStream on three servers: %w", name, err)
	}
	stream, err := b.js.Stream(ctx, "KV_"+name)
	return &bucket{KeyValue: kv, stream: stream}, err
}

func (b *bucket) subject(key string) string { return "$KV." + b.Bucket() + "." + key }

// poll visits the changes since the last call. A key that was deleted has no value.
func (b *bucket) poll(ctx context.Context, visit func(key string, value []byte, revision uint64)) error {
	for {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout/2)
		m, err := nextIn(attempt, b.stream, b.seen)
		cancel()
		if m == nil {
			return err
		}
		b.seen = m.Sequence
		visit(m.Subject[len(b.subject("")):], m.Data, m.Sequence)
	}
}
