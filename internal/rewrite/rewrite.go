// Package rewrite makes a job a new file while the job runs. A Migration gives that file another spec, and
// an Erasure leaves events out of it.
//
// Both walk the job's journal from its base, and give the new file each commit under its own version and
// each line under its own sequence number. They go on with the commits that have come meanwhile, until
// few are left. Only then do writes wait: for those few, for one more commit, and for a rename.
//
// Invariants:
//
//  1. Until the rename the job's own file is not touched, so a rewrite that fails has changed nothing.
//  2. The new file has every commit of the old one, so no acknowledged write is lost or taken twice.
//  3. The new engine locks no row that has not expired, since a line that is still to come may reach it.
//     The job's writer locks them afterwards, some with each commit.
package rewrite

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/spill"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/writer"
)

const (
	// shortRound is how long a round of catching up may take for the next to be the last.
	shortRound = 150 * time.Millisecond
	// holdTime is how long writes are held up at a time, if they come faster than the rewrite takes them.
	holdTime = 300 * time.Millisecond
)

// Progress is told how many of the journal's lines have been dealt with, and how many there are.
type Progress func(done, total uint64)

// steps is what tells a migration from an erasure.
type steps interface {
	// take gives the new file and its engine the next records.
	take(ctx context.Context, records []journal.Record) error
	// keepUp copies what else the job's file has gained up to the walk's state.
	keepUp() error
	// complete makes the last commit. The rewrite has caught up, and no write comes meanwhile.
	complete(ctx context.Context) (*writer.Successor, error)
}

// draft is a new file, and how far it has come. Discard must follow its making.
type draft struct {
	original *writer.Original
	file     *store.Rewrite
	area     *spill.Area
	// specs are those of the new file.
	specs    journal.Specs
	walk     *journal.Walk
	progress Progress
	steps    steps
	// isInstalled is whether the file and the area have passed to the job.
	isInstalled bool
}

// begin makes the file, for a job that is to have some settings, with the base of the original.
func (d *draft) begin(job store.File, meta store.Meta) (err error) {
	source := func(read func(*store.Reader) error) error {
		return d.original.Job.View(func(j *journal.Reader) error { return read(j.Store) })
	}
	d.walk = journal.NewWalk(d.original.Job.View, d.original.Base)
	d.specs, err = journal.LoadSpecs(&meta, d.original.Job.Functions())
	if err != nil {
		return err
	}
	d.file, err = store.NewRewrite(job, meta, source)
	if err != nil {
		return err
	}
	d.area, err = spill.Open(d.file.Store, d.original.Job.Budget())
	if err != nil {
		return err
	}
	return d.file.Update(func(u *store.Update) {
		u.PutBase(d.original.Base)
		for _, start := range d.original.Base.Starts() {
			u.PutStart(start)
		}
	})
}

// Discard frees the new file or, once that has been installed, the one that it replaced.
func (d *draft) Discard() {
	if d.area != nil && !d.isInstalled {
		d.area.Close()
	}
	if d.file != nil {
		d.file.Discard()
	}
}

// view reads the new file.
func (d *draft) view(read func(*journal.Reader) error) error {
	return journal.ViewOf(d.file.Store, d.specs)(read)
}

// CatchUp takes the job's commits through a version.
func (d *draft) CatchUp(ctx context.Context, version uint64) error {
	return d.catchUpWhile(ctx, version, func() bool { return true })
}

func (d *draft) catchUpWhile(ctx context.Context, version uint64, goesOn func() bool) error {
	for goesOn() {
		records, err := d.walk.Next(version)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if records == nil {
			break
		}
		if err := d.steps.take(ctx, records); err != nil {
			return err
		}
		d.progress(linesIn(d.original.Base, &d.walk.State), linesIn(d.original.Base, &d.original.Job.Head().State))
	}
	return d.steps.keepUp()
}

// linesIn counts the lines from a base up to a state.
func linesIn(base *store.Checkpoint, state *engine.State) uint64 {
	return state.NextSeq - base.State.NextSeq
}

// Install catches up with the job, and gives it the new file. fill adds to the last update of that file, and is
// told the version of its last commit.
func (d *draft) Install(ctx context.Context, fill func(u *store.Update, version uint64)) error {
	job := d.original.Job
	if err := d.closeIn(ctx); err != nil {
		return err
	}
	var successor *writer.Successor
	complete := func() (_ *writer.Successor, err error) {
		if err := d.CatchUp(ctx, job.Head().Version); err != nil {
			return nil, err
		}
		successor, err = d.steps.complete(ctx)
		return successor, cmp.Or(err, ctx.Err())
	}
	err := d.original.Replace(ctx, d.specs.Latest().Spec, complete, func(u *store.Update) { fill(u, successor.Engine.Status().Version) })
	d.isInstalled = err == nil
	return err
}

// closeIn catches up in rounds, until a round is short.
func (d *draft) closeIn(ctx context.Context) error {
	job := d.original.Job
	lastRound := time.Duration(math.MaxInt64)
	holdsWrites := false
	for {
		began := time.Now()
		err := d.awaitSealing(ctx) // That work would otherwise be done while writes wait.
		if err == nil && holdsWrites {
			err = d.catchUpHoldingWrites(ctx)
		}
		if err == nil {
			err = d.CatchUp(ctx, job.Head().Version)
		}
		if err == nil {
			err = d.file.Ship(ctx)
		}
		round := time.Since(began)
		if err != nil || round < shortRound || holdsWrites && d.isNear() {
			return err
		}
		holdsWrites = holdsWrites || round > lastRound/4*3
		lastRound = round
	}
}

// awaitSealing returns once the job's own file lists all the members that the job has sealed so far.
func (d *draft) awaitSealing(ctx context.Context) error {
	return d.original.Job.Inspect(ctx, func(e *engine.Engine, _ journal.View) error {
		if e.Cold.HasBacklog() {
			return engine.ErrBacklog
		}
		return nil
	})
}

// rememberedAfter returns the time after which the locked rows end that a job still needs. An expired session
// is remembered for one more gap, so that no event joins it.
func rememberedAfter(job *spec.Spec, state *engine.State) int64 {
	if state.RowsExpiredThrough == instant.None {
		return instant.None
	}
	return min(state.RowsExpiredThrough, state.ExpiredThrough-job.Window.Gap)
}

// countKept returns how many of the rows that have been copied to the last era end after a time.
func (d *draft) countKept(copied uint64, after int64) (uint64, error) {
	var expired uint64
	err := d.view(func(j *journal.Reader) (err error) {
		expired, err = j.Store.CountRows(instant.None, after)
		return err
	})
	return copied - expired, err
}

// isNear reports whether the commits that are left make about one call of take.
func (d *draft) isNear() bool {
	head := d.original.Job.Head()
	return head.Version <= d.walk.State.Version+2 || journal.Distance(&d.walk.State, &head.State) <= 2*journal.LinesPerView
}

// catchUpHoldingWrites takes turns with the job's writer, so that writes cannot outrun the rewrite.
func (d *draft) catchUpHoldingWrites(ctx context.Context) (err error) {
	job := d.original.Job
	for err == nil && !d.isNear() {
		var own error // A failure of the rewrite is none of the job.
		err = job.Inspect(ctx, func(*engine.Engine, journal.View) error {
			until := time.Now().Add(holdTime)
			own = cmp.Or(own, d.catchUpWhile(ctx, job.Head().Version, func() bool { return time.Now().Before(until) }))
			return nil
		})
		err = cmp.Or(err, own)
	}
	return err
}

// counts reports whether the line at an index of a record says what its ID is from then on, to a job that
// has no filter. sent is that line as it was read, and input is what it was sent to.
func counts(record *journal.Record, line int, sent *event.Line, input *spec.Input) bool {
	if record.IsIndexed(line) {
		return true
	}
	switch record.Commit.Outcomes[line] {
	case engine.Filtered:
		// A filtered line with a revision that counts has another outcome.
		return input.TakesTable(sent.Table()) && (sent.Op == event.Retract || sent.Op == event.Filtered && sent.Operands == nil)
	case engine.Refused: // The job knows nothing of an event that it has filtered out.
		refusal := record.Refusal(line)
		return refusal != nil && refusal.Code == fault.UnknownEvent
	}
	return false
}
