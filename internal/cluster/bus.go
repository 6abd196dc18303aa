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
	// URLs lists the servers, separated by commas. A URL may include a user and a password, or a
	// token.
	URLs string
	// Credentials is the path of a .creds file, or "".
	Credentials string
	// CA is the path of a PEM file with the authorities to trust, or "".
	CA string
	// Name is the name of the Errata cluster. It starts the name of everything that the cluster
	// keeps in NATS.
	Name string
}

var clusterName = regexp.MustCompile(`^[A-Za-z0-9-]{1,32}$`)

// bus is a node's connection to NATS, with its handles for the cluster's buckets.
type bus struct {
	conn *nats.Conn
	js   jetstream.JetStream
	// name is the cluster's name.
	name   string
	logger *slog.Logger
	// The leases bucket has the nodes' leases, the jobs bucket has the catalog, and objects has the
	// checkpoints. All three are nil until openBuckets has succeeded.
	leases, jobs *bucket
	objects      *objectStore
	// disconnect closes the connection's socket for good, which ends every call at once.
	disconnect context.CancelFunc
}

// socketTimeout is how long a NATS server may leave pings unanswered, or a write untaken,
// before the connection moves to another.
const socketTimeout = 4 * time.Second

// connect starts a connection to NATS. It does not wait for a server to answer: the client keeps
// trying in the background.
func connect(settings NATS, logger *slog.Logger) (*bus, error) {
	if !clusterName.MatchString(settings.Name) {
		return nil, errors.New(`a cluster's name has up to 32 letters, digits and "-"`)
	}
	open, disconnect := context.WithCancel(context.Background())
	b := &bus{name: settings.Name, logger: logger, disconnect: disconnect}
	options := []nats.Option{
		nats.Name("errata"),
		nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(200 * time.Millisecond),
		nats.PingInterval(time.Second),
		nats.MaxPingsOutstanding(int(socketTimeout / time.Second)),
		nats.IgnoreAuthErrorAbort(),
		nats.FlusherTimeout(socketTimeout),
		nats.ReconnectOnFlusherError(),
		// The dialer looks hosts up itself, because its lookup can be interrupted.
		nats.SetCustomDialer(dialer{open}),
		nats.SkipHostLookup(),
		// Without a buffer, a request fails at once while there is no connection. With one, it could be
		// sent long after its caller gave up.
		nats.ReconnectBufSize(-1),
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
	// A url.Error quotes the URL, which may include a password.
	if _, quotesURL := errors.AsType[*url.Error](err); quotesURL {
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
	b.disconnect()
	b.conn.Close()
}

// openBuckets opens the cluster's buckets and its object store, and creates those that do not
// exist.
func (b *bus) openBuckets(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*attemptTimeout)
	defer cancel()
	if !b.conn.IsConnected() {
		return errors.Join(errors.New("no NATS server has taken the connection"), b.conn.LastError())
	}
	// The TTL is set on the whole bucket, because renewing a key would drop a TTL of its own.
	b.leases, err = b.openBucket(ctx, "leases", leaseTime)
	if err != nil {
		return err
	}
	b.jobs, err = b.openBucket(ctx, "jobs", 0)
	if err != nil {
		return err
	}
	b.objects, err = b.openObjectStore(ctx, "checkpoints")
	return err
}

// maxPayload returns how many bytes a message can carry beside its headers.
func (b *bus) maxPayload() int {
	const defaultLimit = 1 << 20
	const headerRoom = 4 << 10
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
	// lastRevision is the revision of the last change that poll has visited.
	lastRevision uint64
}

// openBucket opens or creates one of the cluster's buckets. A ttl of 0 keeps keys for ever.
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

// poll visits the changes since the last call, in order. A deleted key is visited with an empty
// value. Only one goroutine may poll a bucket at a time.
func (b *bucket) poll(ctx context.Context, visit func(key string, value []byte, revision uint64)) error {
	for {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout/2)
		m, err := nextMessage(attempt, b.stream, b.lastRevision)
		cancel()
		if m == nil {
			return err
		}
		b.lastRevision = m.Sequence
		visit(m.Subject[len(b.subject("")):], m.Data, m.Sequence)
	}
}
