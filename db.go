package errata

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/internal/auth"
	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/monitor"
	"github.com/errata-stream/errata/internal/narrow"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/webhook"
	"github.com/errata-stream/errata/internal/writer"
	"github.com/errata-stream/errata/internal/zone"
)

// Options adjusts a DB. The zero value is ready to use. Package connections adds databases and brokers to it.
type Options struct {
	// Log receives what jobs have to say, such as why one is out of service. By default
	// nothing is logged.
	Log *slog.Logger
	// MaxMemory is the bytes of memory for all jobs' state. What does not fit moves to disk. A write
	// that needs more than that at once fails with [CodeOverloaded]. By default there is no limit.
	MaxMemory int64
	// Aggregates are the functions that specs may name beside the built-in ones, as "name@version".
	// A job that names one which is missing here is out of service, and its file is not touched.
	Aggregates []aggregate.Definition
	// Zoneinfo is a folder of time zone rules, such as /usr/share/zoneinfo. They are used if
	// they are newer than the built-in ones.
	Zoneinfo string
	// SinkHosts lists the hosts that webhooks may send to, each as "host" or "host:port". By
	// default there are none.
	SinkHosts []string

	startupSlot
}

// config checks the options, and returns them as the registry takes them.
func (o *Options) config() (job.Config, error) {
	if o.MaxMemory < 0 {
		return job.Config{}, errors.New("the option MaxMemory must not be negative")
	}
	log := cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	functions, err := function.NewRegistry(o.Aggregates, log)
	if err != nil {
		return job.Config{}, fmt.Errorf("the option Aggregates: %w", err)
	}
	webhooks, err := webhook.NewClient(o.SinkHosts)
	if err != nil {
		return job.Config{}, fmt.Errorf("the option SinkHosts: %w", err)
	}
	zones, err := zone.Newest(o.Zoneinfo)
	if err != nil {
		return job.Config{}, fmt.Errorf("the option Zoneinfo: %w", err)
	}
	if like := bridge.Get(&o.startupSlot).Like; like != nil {
		functions = like.Functions
		zones = like.Zones
	}
	return job.Config{
		Log:       log,
		MaxMemory: o.MaxMemory,
		Functions: functions,
		Webhooks:  webhooks,
		Services:  bridge.Get(&o.startupSlot).Services,
		Zones:     zones,
		Cluster:   bridge.Get(&o.startupSlot).Cluster,
	}, nil
}

// DB is a set of jobs. It is made by [Open] or [OpenInMemory].
type DB struct {
	jobs    *job.Registry
	closing sync.Once
	closed  atomic.Bool // Close sets it before it stops the jobs.

	dbSlot
}

// Open opens the jobs in a folder, which it creates if need be. It is the same as a server's
// data folder, and only one DB or server can have it open.
//
// Open returns once the jobs have been recovered. A job that cannot be recovered does not fail
// the call: it is out of service, and [DB.Jobs] says why. The context bounds only the call.
func Open(ctx context.Context, folder string, options Options) (*DB, error) {
	if folder == "" {
		return nil, errors.New("the folder's name is empty")
	}
	return open(ctx, &options, func(config job.Config) (*job.Registry, error) { return job.Open(folder, config) })
}

// OpenInMemory returns an empty DB that touches no file. It does all that one in a folder does,
// but its jobs and their whole history are in memory, and are gone once it is closed.
// [Job.Export] saves one. [Options].MaxMemory counts neither that history nor the state that
// would move to disk.
func OpenInMemory(ctx context.Context, options Options) (*DB, error) {
	return open(ctx, &options, job.OpenInMemory)
}

// open makes a DB of the registry that openRegistry returns, and waits for its recovery.
func open(ctx context.Context, options *Options, openRegistry func(job.Config) (*job.Registry, error)) (*DB, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	config, err := options.config()
	if err != nil {
		return nil, err
	}
	startup := bridge.Get(&options.startupSlot)
	relay := new(monitor.Relay)
	if startup.Monitor != nil {
		relay.Attach(startup.Monitor)
	}
	config.Metrics = relay
	jobs, err := openRegistry(config)
	if err != nil {
		return nil, err
	}
	db := &DB{jobs: jobs}
	bridge.Set[bridge.DB](&db.dbSlot, serverDB{jobs, relay})
	if startup.Background {
		return db, nil
	}
	select {
	case <-jobs.Ready():
		return db, nil
	case <-ctx.Done():
		return nil, errors.Join(ctx.Err(), db.Close())
	}
}

// Close stops the jobs and releases the folder. A call that is under way either completes or
// fails with [ErrClosed], as later calls do. Closing again does nothing, and returns nil.
func (db *DB) Close() (err error) {
	db.closing.Do(func() {
		db.closed.Store(true)
		err = db.jobs.Close()
	})
	return err
}

// CreateJob creates a job from a [Spec], or from its JSON as a [json.RawMessage]. If the job
// exists with a spec that means the same, CreateJob returns it, and created is false. So a
// program can call it at each start.
func (db *DB) CreateJob(ctx context.Context, name string, spec json.Marshaler) (_ *Job, created bool, _ error) {
	made, err := call(ctx, db, func() (j *job.Job, err error) {
		parsed, err := db.parseSpec(ctx, spec)
		if err != nil {
			return nil, err
		}
		j, created, err = db.jobs.Create(name, parsed)
		return j, err
	})
	if err != nil {
		return nil, created, err
	}
	return newJob(db, made), created, nil
}

// parseSpec reads the spec of a new job, and refuses one that reads a job which the caller may not.
func (db *DB) parseSpec(ctx context.Context, document json.Marshaler) (*spec.Spec, error) {
	text, _, err := readDocument(document, fault.InvalidSpec, "spec")
	if err != nil {
		return nil, err
	}
	parsed, err := db.jobs.Config().ParseSpec(text)
	if err != nil {
		return nil, err
	}
	return parsed, auth.CheckJobs(ctx, auth.Read, parsed.Upstreams()...)
}

// Job returns a job that is in service.
func (db *DB) Job(ctx context.Context, name string) (*Job, error) {
	return call(ctx, db, func() (*Job, error) {
		found, err := db.jobs.Get(name)
		if err != nil {
			return nil, err
		}
		j := newJob(db, found)
		if caller := auth.CallerOf(ctx); caller.Key != nil {
			now, err := db.bindingOf(ctx, found)
			if err != nil {
				return nil, err
			}
			j.scope, err = narrow.ScopeOf(caller, name, now)
			return j, err
		}
		return j, nil
	})
}

// bindingOf returns what a token with a key must be bound to in a job.
func (db *DB) bindingOf(ctx context.Context, j *job.Job) (auth.Binding, error) {
	above, err := db.jobs.Outlines().Above(ctx, j.Spec().Upstreams())
	return narrow.BindingOf(j.Incarnation(), j.Spec().KeyMeaning(), above), err
}

// Jobs returns the status of every job, by name, with those that are out of service.
func (db *DB) Jobs(ctx context.Context) ([]Status, error) {
	return call(ctx, db, func() ([]Status, error) {
		var all []Status
		for _, j := range db.jobs.List() {
			status, err := j.Status()
			if err != nil {
				all = append(all, Status{Name: j.Name(), Unavailable: err.Error()})
				continue
			}
			all = append(all, *newStatus(j, &status))
		}
		return all, nil
	})
}

// DeleteJob deletes a job and its data. It refuses a job that another one reads.
func (db *DB) DeleteJob(ctx context.Context, name string) error {
	return db.do(ctx, func() error { return db.jobs.Delete(name) })
}

// ImportOptions adjusts [DB.Import]. The zero value is ready to use.
type ImportOptions struct {
	// WithSinks keeps the sinks of an export that has them, which then go on from where they were.
	WithSinks bool
}

// Import creates a job from what [Job.Export] wrote, or else creates nothing. It does not read
// the export if the name cannot be used.
func (db *DB) Import(ctx context.Context, name string, export io.Reader, options ImportOptions) (*Job, error) {
	imported, err := call(ctx, db, func() (*job.Job, error) {
		if err := db.jobs.CheckImportName(name); err != nil {
			return nil, err
		}
		return db.jobs.Import(ctx, name, export, options.WithSinks)
	})
	if err != nil {
		return nil, err
	}
	return newJob(db, imported), nil
}

// errStopping is the cause of the error of a call after Close. A server shows it to its clients.
var errStopping = fault.New(fault.Unavailable, "the server is stopping: try again once it is back")

// do runs the body of a public method, unless the DB is closed or the context has ended. It is
// the one place where an internal error becomes a public one.
func (db *DB) do(ctx context.Context, body func() error) error {
	if db.closed.Load() {
		return db.publicError(ctx, errStopping)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := body(); err != nil {
		return db.publicError(ctx, err)
	}
	return nil
}

// call is [DB.do] for a body that has a result. If its job is migrated, erased or upgraded before the body
// has had any effect, the body is run again.
func call[T any](ctx context.Context, db *DB, body func() (T, error)) (result T, _ error) {
	err := db.do(ctx, func() (err error) {
		result, err = untilUnchanged(body)
		return err
	})
	if err != nil {
		var none T
		return none, err
	}
	return result, nil
}

// untilUnchanged runs a body again for as long as it fails with writer.ErrChanged.
func untilUnchanged[T any](body func() (T, error)) (T, error) {
	for {
		result, err := body()
		if !errors.Is(err, writer.ErrChanged) {
			return result, err
		}
	}
}

// publicError returns an *Error for an internal error, or the context's own error.
func (db *DB) publicError(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return ctx.Err()
	}
	logPanic(db.jobs.Config().Log, err)
	e := newError(err)
	switch {
	case db.closed.Load() && (e.Code == CodeUnavailable || errors.Is(err, context.Canceled)):
		e.Code = CodeUnavailable
		e.Detail = ErrClosed.Error()
		e.ended = ErrClosed
	case errors.Is(err, writer.ErrGivenUp):
		e.ended = ctx.Err()
	}
	return e
}

// logPanic logs the stack of a panic that was turned into an error, since the error's text has none.
func logPanic(log *slog.Logger, err error) {
	if p, ok := errors.AsType[*store.PanicError](err); ok {
		log.Error("a call panicked", "error", err, "stack", string(p.Stack))
	}
}
