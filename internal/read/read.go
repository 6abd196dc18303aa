// Package read answers questions about a job: its rows, members, events, histories, changelog,
// queries and exports, at the latest version or an earlier one.
//
// A read takes as little as it can from the engine, since writes wait meanwhile: mostly a copy of
// some rows, or the places of some events in the journal. It gets the rest from the job's file, in
// short transactions, of which none is open while a client is written to.
package read

import (
	"context"
	"sync"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/writer"
)

const (
	// maxPageBytes ends a page early, whatever its limit.
	maxPageBytes = 16 << 20
	// cacheTime is how long what one page of a listing built is kept for the next.
	cacheTime = time.Minute
)

// Reader reads one job. Its methods are safe for concurrent use.
type Reader struct {
	job *writer.Writer
	// Audience counts the readers that follow the changelog.
	Audience Audience

	versions versions
	listings listings
}

// New returns the reader of a job.
func New(job *writer.Writer) *Reader { return &Reader{job: job, versions: versions{job: job}} }

// EngineAt builds a new engine of a version that is durable.
func (r *Reader) EngineAt(ctx context.Context, version uint64) (*engine.Engine, error) {
	return r.versions.build(ctx, version)
}

// versions gives reads the engine of any version.
type versions struct {
	job *writer.Writer

	// mu guards past, the engine of the earlier version that was read last. There is one at a
	// time, which bounds the memory that reading the past takes. expiry drops it when it is not used.
	mu     sync.Mutex
	past   *engine.Engine
	expiry *time.Timer
}

// at runs read on the engine of a version, or of the latest one for nil. read may run twice, and
// must start afresh each time.
func (v *versions) at(ctx context.Context, version *uint64, read func(*engine.Engine) error) error {
	if version == nil || *version >= v.job.Head().Version {
		isLatest, err := v.atLatest(ctx, version, read)
		if isLatest || err != nil {
			return err
		}
	}
	head := v.job.Head()
	if head.Err != nil {
		return head.Err
	}
	if *version < head.Floor {
		return fault.InField(fault.CursorExpired, "as_of", "retention has deleted version %d: the earliest is %d", *version, head.Floor)
	}
	return v.atEarlier(ctx, *version, read)
}

// atLatest runs read on the writer's engine, and reports whether it did. It does not if that
// engine has passed the version.
func (v *versions) atLatest(ctx context.Context, version *uint64, read func(*engine.Engine) error) (isLatest bool, err error) {
	err = v.job.Inspect(ctx, func(e *engine.Engine, _ journal.View) error {
		latest := e.Status().Version
		isLatest = version == nil || *version == latest
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case isLatest:
			return read(e)
		case *version > latest:
			return fault.InField(fault.InvalidRequest, "as_of", "there is no version %d yet: the latest is %d", *version, latest)
		}
		return nil
	})
	return isLatest, err
}

func (v *versions) atEarlier(ctx context.Context, version uint64, read func(*engine.Engine) error) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.past == nil || v.past.Status().Version != version {
		v.past = nil // The old engine can be collected while the new one is built.
		e, err := v.build(ctx, version)
		if err != nil {
			return err
		}
		v.past = e
	}
	if v.expiry != nil {
		v.expiry.Stop()
	}
	v.expiry = time.AfterFunc(cacheTime, func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.past = nil
	})
	return read(v.past)
}

func (v *versions) build(ctx context.Context, version uint64) (*engine.Engine, error) {
	r := journal.NewRebuilder(ctx, v.job.View, v.job.Specs())
	if _, err := r.Restore(version, v.job.Log()); err != nil {
		return nil, err
	}
	return r.Engine, nil
}
