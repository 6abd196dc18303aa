// Package read answers questions about a job: its rows, members, events, histories, changelog,
// queries and exports, at the latest version or an earlier one.
//
// A read takes as little as it can from the engine, since writes wait meanwhile: mostly a page
// of rows, or the places of some events in the journal. It gets the rest from the job's file, in
// short transactions, of which none is open while a client is written to.
package read

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/spill"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/writer"
)

const (
	// MaxPageBytes ends a page early, whatever its limit.
	MaxPageBytes = 16 << 20
	// cacheTime is how long what one page of a listing built is kept for the next.
	cacheTime = time.Minute
)

// Readers gives each read of a job the Reader of the era that it is about. Its methods are safe for concurrent use.
type Readers struct {
	job *writer.Writer
	// Audience counts those that follow the changelog.
	Audience Audience

	// mu guards byEra, whose readers are all of one generation of the job's file.
	mu    sync.Mutex
	byEra map[writer.Era]*Reader
}

// New returns the readers of a job.
func New(job *writer.Writer) *Readers { return &Readers{job: job, byEra: map[writer.Era]*Reader{}} }

// Latest returns the reader of the current era.
func (all *Readers) Latest() *Reader { return all.At(nil) }

// At returns the reader of a version, or of the latest one for nil. It frees all that has been kept of a
// file that the job no longer has.
func (all *Readers) At(version *uint64) *Reader {
	all.mu.Lock()
	defer all.mu.Unlock()
	era := all.job.CurrentEra()
	if version != nil {
		era.Number = min(era.Number, all.job.Specs().Lineage.EraOf(*version))
	}
	for other, r := range all.byEra {
		if other.Generation != era.Generation {
			r.versions.drop()
			delete(all.byEra, other)
		}
	}
	if all.byEra[era] == nil {
		all.byEra[era] = &Reader{job: era, versions: versions{job: era}, watches: watches{job: era}}
	}
	return all.byEra[era]
}

// Close frees what is kept for later reads. It follows the stop of the job.
func (all *Readers) Close() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, r := range all.byEra {
		r.versions.drop()
	}
}

// CommitsAfter waits until there are commits after a version, and returns some of them whole. It
// is for a consumer that has a pin on the changelog.
//
// A consumer from before a migration or an erasure gets a snapshot of the latest version. One at version 0
// also starts with a snapshot if the first commit has left the disk. With joinedLate it does so in any
// case: that is for one that was made after retention had cut the job, and that must not see rows which
// have expired. The reader is the one that has read the commits.
func (all *Readers) CommitsAfter(ctx context.Context, version uint64, joinedLate bool) ([]Commit, *Reader, error) {
	for {
		if err := all.Latest().awaitCommitAfter(ctx, version); err != nil {
			return nil, nil, err
		}
		r := all.Latest()
		commits, err := r.commitsAfter(ctx, version, joinedLate)
		if r.job.Check() == nil {
			return commits, r, err
		}
	}
}

// Reader reads one era of a job. Its methods are safe for concurrent use, and fail with writer.ErrChanged
// once the job has been migrated or erased. The reader of an earlier era is only for reads of its versions.
type Reader struct {
	job      writer.Era
	versions versions
	listings listings
	watches  watches
}

// Spec returns the era's last spec.
func (r *Reader) Spec() *spec.Spec { return r.job.Spec() }

// Specs returns how the era and those before it read the journal.
func (r *Reader) Specs() journal.Specs { return r.job.Specs() }

// Lineage returns the job's migrations and erasures.
func (r *Reader) Lineage() *store.Lineage { return r.job.Specs().Lineage }

// CheckpointAt works out the checkpoint of a version that is durable.
func (r *Reader) CheckpointAt(ctx context.Context, version uint64) (*store.Checkpoint, error) {
	area := r.job.NewScratch()
	defer area.Close()
	era := r.job
	era.Number = min(era.Number, r.Lineage().EraOf(version))
	rebuilder := journal.NewRebuilder(ctx, era.View, era.Specs(), area)
	if err := rebuilder.Restore(version, r.job.Log()); err != nil {
		return nil, err
	}
	return rebuilder.Checkpoint()
}

// versions gives reads the engine of any version.
type versions struct {
	job writer.Era

	// mu guards past, the engine of the earlier version that was read last. There is one at a
	// time, in a scratch file of its own. expiry drops it when it is not used.
	mu     sync.Mutex
	past   *spill.Engine
	expiry *time.Timer
}

// at runs read on the engine of a version, or of the latest one for nil. read may run twice, and
// must start afresh each time. It is told whether the engine is the job's own.
func (v *versions) at(ctx context.Context, version *uint64, read func(e *engine.Engine, isLatest bool) error) error {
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

// atSealed is at for a read of the members within a span, from the engine and from the file. It waits
// until each of them is in only one of the two, as it is unless it is in a backlog.
func (v *versions) atSealed(ctx context.Context, version *uint64, span row.Span, read func(*engine.Engine) error) error {
	check := func(e *engine.Engine, _ journal.View) error {
		if e.Cold.BacklogHas(span) {
			return engine.ErrBacklog
		}
		return nil
	}
	if version != nil { // The file lists what an earlier version has sealed only once the job's own engine has.
		if err := v.job.Inspect(ctx, check); err != nil {
			return err
		}
	}
	return v.at(ctx, version, func(e *engine.Engine, _ bool) error {
		if err := check(e, nil); err != nil {
			return err
		}
		return read(e)
	})
}

// atLatest runs read on the writer's engine, and reports whether it did. It does not if that
// engine has passed the version.
func (v *versions) atLatest(ctx context.Context, version *uint64, read func(*engine.Engine, bool) error) (isLatest bool, err error) {
	err = v.job.Inspect(ctx, func(e *engine.Engine, _ journal.View) error {
		latest := e.Status().Version
		isLatest = version == nil || *version == latest
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case isLatest:
			return read(e, true)
		case *version > latest:
			return fault.InField(fault.InvalidRequest, "as_of", "there is no version %d yet: the latest is %d", *version, latest)
		}
		return nil
	})
	return isLatest, err
}

func (v *versions) atEarlier(ctx context.Context, version uint64, read func(*engine.Engine, bool) error) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.past == nil || v.past.Status().Version != version {
		v.dropLocked()
		if err := v.build(ctx, version); err != nil {
			return err
		}
	}
	postpone(&v.expiry, v.drop)
	err := read(v.past.Engine, false)
	if errors.Is(err, engine.ErrBacklog) {
		err = v.past.Drain(ctx, nil)
		if err == nil {
			err = read(v.past.Engine, false)
		}
	}
	if err == nil { // The read may have thawed much.
		err = v.past.Fit()
	}
	if err != nil && ctx.Err() == nil { // The scratch file may have failed.
		v.dropLocked()
	}
	return err
}

func (v *versions) build(ctx context.Context, version uint64) error {
	area := v.job.NewScratch()
	r := journal.NewRebuilder(ctx, v.job.View, v.job.Specs(), area)
	if err := r.Restore(version, v.job.Log()); err != nil {
		area.Close()
		return err
	}
	v.past = r.Engine
	return nil
}

func (v *versions) drop() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.dropLocked()
}

func (v *versions) dropLocked() {
	if v.past != nil {
		v.past.Area.Close()
		v.past = nil
	}
}
