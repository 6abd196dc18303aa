package connect

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/rowfilter"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/writer"
)

// firstPause is the pause after a delivery's first failure.
const firstPause = 100 * time.Millisecond

// Delivery gives a Sink its job's commits in order, filtered by its where, and tries again until the sink takes them.
// Run is for one goroutine, and the other methods are for any.
type Delivery struct {
	sink      Sink
	changelog Changelog
	control   *control
	settings  atomic.Pointer[Settings]
	delivered atomic.Uint64

	// Only Run uses the rest.
	waiting backlog
	// pause is the last that was made since the sink went on, before it was shortened at random.
	pause        time.Duration
	filterLogged bool
}

// backlog is the commits that have been read and not yet delivered.
type backlog struct {
	commits []read.Commit
	// leftOut has, for each of them, the rows on which the sink's where failed.
	leftOut []rowfilter.Failures
	// spec describes their rows.
	spec *spec.Spec
}

// NewDelivery returns a delivery of the commits after a cursor. It makes no attempt while isPaused says so.
func NewDelivery(sink Sink, changelog Changelog, settings Settings, cursor uint64, isPaused func() bool) *Delivery {
	d := &Delivery{sink: sink, changelog: changelog, control: newControl(isPaused)}
	d.settings.Store(&settings)
	d.delivered.Store(cursor)
	return d
}

// Delivered returns the cursor: the last version that the destination has whole, or does not need.
func (d *Delivery) Delivered() uint64 { return d.delivered.Load() }

// Health returns the delivery's failures.
func (d *Delivery) Health() Health { return d.control.health() }

// Update ends any pause after a failure. If the settings differ, it also abandons an attempt that is
// under way. They must be for the same destination.
func (d *Delivery) Update(settings Settings) {
	if d.settings.Swap(&settings).Equal(settings.Sink) {
		d.control.wake()
	} else {
		d.control.interrupt()
	}
}

// FollowPause acts on a change of isPaused. After a pause, it returns once nothing more is being sent.
func (d *Delivery) FollowPause(ctx context.Context) { d.control.follow(ctx) }

// Run delivers until ctx ends.
func (d *Delivery) Run(ctx context.Context) {
	for ctx.Err() == nil {
		err := d.control.attempt(ctx, d.deliver)
		if err == nil || errors.Is(err, writer.ErrChanged) {
			continue
		}
		// The pause doubles each time, less up to half at random, unless the destination has asked for longer.
		d.pause = min(max(2*d.pause, firstPause), d.sink.Pace().MaxPause)
		pause := max(d.pause/2+rand.N(d.pause/2), pauseAskedBy(err))
		if d.control.noteFailure(Failure{Err: err}) || pause == UntilResumed {
			d.changelog.Log.Warn("a delivery failed", "host", d.host(), "error", err)
		}
		if d.control.wait(ctx, pause) {
			d.pause = 0
		}
	}
}

// host names the destination in the log.
func (d *Delivery) host() string {
	settings := d.settings.Load()
	if settings.Type == spec.Webhook {
		return settings.URL.Host
	}
	return settings.Connection
}

// deliver opens the sink, and gives it commits until something fails.
func (d *Delivery) deliver(ctx context.Context) error {
	settings := *d.settings.Load()
	version, err := d.sink.Open(ctx, settings, d.Delivered())
	defer d.sink.Close()
	// Only a webhook is sure to go on with the commits that it was given, and it has read any snapshot whole.
	if settings.Type != spec.Webhook || len(d.waiting.commits) > 0 && d.waiting.commits[0].Rest != nil {
		d.waiting = backlog{}
	}
	if err == nil && version != d.Delivered() {
		d.moveTo(version)
	}
	for ctx.Err() == nil {
		switch {
		case errors.Is(err, ErrStartOver):
			err = d.takeSnapshot(ctx, settings)
		case err != nil:
			return err
		case len(d.waiting.commits) == 0:
			err = d.takeCommits(ctx, settings)
		default:
			err = d.send(ctx, settings)
		}
	}
	return nil
}

func (d *Delivery) takeSnapshot(ctx context.Context, settings Settings) error {
	commits, rows, err := d.changelog.Snapshot(ctx)
	if err != nil {
		return err
	}
	d.waiting, err = newBacklog(commits, rows, settings)
	return err
}

// takeCommits waits for the next commits, and reads as many as the sink takes at once.
func (d *Delivery) takeCommits(ctx context.Context, settings Settings) error {
	if d.Delivered() == d.changelog.Latest() {
		d.noteProgress()
	}
	commits, rows, err := d.changelog.CommitsAfter(ctx, d.Delivered())
	if err != nil {
		return err
	}
	for size := sizeOf(commits); size < d.sink.Pace().Changes && !commits[0].Snapshot; {
		last := commits[len(commits)-1].Version
		if last >= d.changelog.Latest() {
			break
		}
		more, _, err := d.changelog.CommitsAfter(ctx, last)
		if err != nil || more[0].Snapshot { // The next read meets the same.
			break
		}
		commits = append(commits, more...)
		size += sizeOf(more)
	}
	d.waiting, err = newBacklog(commits, rows, settings)
	return err
}

// sizeOf counts some commits and their changes. A large row counts as several.
func sizeOf(commits []read.Commit) (size int) {
	const usualRowBytes = 256
	for _, commit := range commits {
		size += 1 + len(commit.Changes)
		for i := range commit.Changes {
			size += len(commit.Changes[i].After.Values) / usualRowBytes
		}
	}
	return size
}

// newBacklog filters commits whose rows a spec describes.
func newBacklog(commits []read.Commit, rows *spec.Spec, settings Settings) (backlog, error) {
	b := backlog{commits: commits, leftOut: make([]rowfilter.Failures, len(commits)), spec: rows}
	if settings.Where == nil {
		return b, nil
	}
	filter, err := rowfilter.New(rows, settings.Where)
	if err != nil {
		return backlog{}, fmt.Errorf("where %w", err)
	}
	for i := range commits {
		commit, leftOut := &commits[i], &b.leftOut[i]
		commit.Changes, *leftOut = filter.Changes(commit.Changes)
		if rest := commit.Rest; rest != nil {
			commit.Rest = func(yield func([]row.Change, error) bool) {
				rest(func(changes []row.Change, err error) bool {
					kept, failures := filter.Changes(changes)
					leftOut.Add(failures)
					return yield(kept, err)
				})
			}
		}
	}
	return b, nil
}

// send gives the sink the waiting commits, and lets go of those that it takes.
func (d *Delivery) send(ctx context.Context, settings Settings) error {
	b := &d.waiting
	settings.Spec = b.spec
	d.control.forgetWake()
	taken, err := d.sink.Deliver(ctx, settings, b.commits)
	if errors.Is(err, ErrStartOver) && b.commits[0].Snapshot {
		return errors.New("the destination was changed while it was given a snapshot")
	}
	if err != nil {
		return err
	}
	d.noteProgress()
	if taken == 0 {
		return nil
	}
	for i, leftOut := range b.leftOut[:taken] {
		if leftOut.Rows > 0 {
			d.noteLeftOut(b.commits[i].Version, leftOut)
		}
	}
	d.moveTo(b.commits[taken-1].Version)
	clear(b.commits[:taken])
	b.commits = b.commits[taken:]
	b.leftOut = b.leftOut[taken:]
	return nil
}

func (d *Delivery) moveTo(version uint64) {
	d.delivered.Store(version)
	d.changelog.Moved()
}

func (d *Delivery) noteProgress() {
	d.pause = 0
	d.control.noteHealthy()
}

// noteLeftOut shows that where failed on some rows. That does not hold up the sink.
func (d *Delivery) noteLeftOut(version uint64, rows rowfilter.Failures) {
	err := fmt.Errorf("where failed on %d of the rows of version %d, which were left out; on the key %s in %v: %w",
		rows.Rows, version, fault.QuoteList(rows.First.Key.Parts()), rows.First.Span, rows.Cause)
	d.control.noteFailure(Failure{Err: err, Ended: true})
	if !d.filterLogged {
		d.filterLogged = true
		d.changelog.Log.Warn("a sink's where failed, and rows were left out", "host", d.host(), "version", version)
	}
}
