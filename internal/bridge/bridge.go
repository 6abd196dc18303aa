// Package bridge lists what a server needs of package errata beyond its public surface. None of
// it is promised to other programs. Package errata implements it, and internal/http, httpapi
// and cmd/server use it.
//
// Each part travels in a [Slot] of a public type:
//
//	errata.Options       Startup  set before errata.Open
//	errata.DB            DB       set by errata.Open
//	errata.Job           Job      set by the DB
//	errata.WriteOptions  *Request set for one write
package bridge

import (
	"context"
	"log/slog"
	"time"

	"github.com/errata-stream/errata/internal/auth"
	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/monitor"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// Startup is how a server opens its jobs. The zero value is how any other program does.
type Startup struct {
	// Background makes Open return at once, while the jobs are still being recovered.
	Background bool
	// Cluster makes the DB one node of a cluster. It is nil on a single server.
	Cluster job.Cluster
	// Services has the connections that specs may name. Package connections adds them.
	Services map[string]connect.Service
	// Like, unless it is nil, is the Config of another DB, whose aggregates and zone rules this one has.
	Like *job.Config
	// Monitor is told of the jobs from the start, and may be nil.
	Monitor monitor.Monitor
}

// ErrElsewhere is from CreateJob and Fork in a cluster. It means that the job exists as it was
// asked for, on another node.
var ErrElsewhere error = job.ErrElsewhere

// DB is the server's side of an errata.DB.
type DB interface {
	// Listed is closed once every job is known, and Ready once every job has been recovered.
	Listed() <-chan struct{}
	Ready() <-chan struct{}
	// Recovered is closed once the job of that name, if it is listed, has been recovered.
	Recovered(name string) <-chan struct{}
	// Tokens returns the issued tokens, which are the same on all nodes of a cluster.
	Tokens() *auth.Tokens
	// Outlines returns what tokens with a key need to know of the jobs on any node.
	Outlines() job.Outlines
	// Config returns what the jobs share.
	Config() *job.Config
	// Log returns the log that the jobs write to.
	Log() *slog.Logger
	// Attach has the jobs report to a monitor from now on.
	Attach(monitor.Monitor)
}

// Job is the server's side of an errata.Job. Filter is errata.Filter, which this package cannot
// import. Its errors are internal ones, and not yet of the type errata.Error.
type Job[Filter any] interface {
	// Spec returns the job's spec, which says how the times in a request are written.
	Spec() *spec.Spec
	// Highest returns the highest time of any event that the job has accepted, or instant.None.
	Highest() (int64, error)
	// Confirm returns nil unless another node may have taken the job over.
	Confirm() error
	// CheckBatch returns what Send would say of these settings, before a body is read in vain.
	CheckBatch(input, decimal string) error
	// Rows is Results without a copy of each row. The cursor is "" or that of an earlier page.
	Rows(ctx context.Context, filter Filter, cursor string) (*Rows, error)
	// Changelog returns the job's changelog, as the caller sees it that the job was looked up for.
	Changelog() Changelog
}

// Rows is the rows of one version. They share the job's memory, and must not be changed.
type Rows struct {
	// Spec is that of the version.
	Spec      *spec.Spec
	Version   uint64
	Position  string
	Watermark int64 // It is instant.None if the job had no watermark yet.
	// Zone is the one that the reader wants the rows' bounds in.
	Zone *time.Location
	// Page returns at most limit rows after the cursor, and the next page's cursor or "".
	Page func(limit int) (rows []row.Row, next string, err error)
	// All yields every row, some at a time, and stops after an error.
	All row.Pages
}

// Changelog reads a job's changelog in pieces of a bounded size, so that no commit has to be in
// memory whole, and so that streams at the same place can share one rendering.
type Changelog interface {
	// Shared returns a changelog whose Read gives the same as this one's. Those of one running job that do so are equal under ==.
	Shared() Changelog
	// Position returns a version together with the job's incarnation.
	Position(version uint64) string
	// ParsePosition returns the version of a position that can be resumed after. Its errors
	// name the field that the text came in.
	ParsePosition(field, text string) (uint64, error)
	// CheckUnbroken refuses to go on after a version that a migration or an erasure has since cut off.
	CheckUnbroken(after uint64) error
	// KeyPrefix encodes the first parts of a row's key, and refuses too many. Only the changes under it may be passed on.
	KeyPrefix(parts []string) (row.Key, error)
	// Snapshot returns those of the current rows under a key prefix that the changelog has emitted.
	Snapshot(ctx context.Context, prefix row.Key) (*Rows, error)
	// Read returns the piece at an offset, and the offset of the next piece.
	Read(at Offset) ([]Entry, Offset, error)
	// Watch returns the latest version, and a channel that is closed when there is a later one
	// or the job has stopped.
	Watch() (latest uint64, news <-chan struct{}, err error)
	// Subscribe counts a reader in the job's metrics, until the Subscription is closed.
	Subscribe() *Subscription
}

type (
	// Offset is a place in a changelog: a version, and the index of one of its changes.
	Offset = read.Position
	// Entry is a commit's changes, or a run of them.
	Entry = read.Entry
	// Subscription is a reader of a changelog, as the job's metrics count it.
	Subscription = read.Subscription
)

// After returns the offset of the first change after a version.
func After(version uint64) Offset { return read.After(version) }

// DefaultMaxRequestBytes is the size of body that limits are worked out from, unless a
// [Request] gives another.
const DefaultMaxRequestBytes = 64 << 20

// Request is what an HTTP request adds to a write. A write that has one reads its body in
// place, so the caller may use the body's memory again only if the write succeeded.
type Request struct {
	// MaxBytes is the limit on a body. The limits on what a body is turned into follow from it.
	MaxBytes int64
	// Reserve counts memory that the write is about to take. Its error ends the write.
	Reserve func(bytes int64) error
	// HasKey says that the request gave an idempotency key, so that an empty one is refused.
	HasKey bool
	// Sent is the request as it was sent, for a write that is given only what was decoded from
	// it. The stored fingerprint is over these bytes.
	Sent []byte
}

// Text is a JSON document that has been through charset.Decode, and is not decoded again.
type Text []byte

// MarshalJSON returns the text as it is.
func (t Text) MarshalJSON() ([]byte, error) { return t, nil }

// ExportWriter is a writer that Export tells the version before it writes the first byte.
type ExportWriter interface {
	BeginExport(version uint64)
}
