package writer

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/invariant"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/monitor"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/spill"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/zone"
)

const (
	// MaxQueuedWrites is how many writes may wait for their turn.
	MaxQueuedWrites = 4096
	// stopPatience is how long a job that is told to stop may go on with what it is doing.
	stopPatience = time.Second
)

// Config is what a writer needs from outside its job.
type Config struct {
	Log    *slog.Logger
	Memory *spill.Budget
	// Edition and Zones are the rules that the job is upgraded to.
	Edition rules.Edition
	Zones   *zone.Database
	// Functions holds the registered aggregates, or is nil.
	Functions *function.Registry
	// RemotePin, unless it is nil, returns the version after which other nodes still need the journal.
	RemotePin func() uint64
}

// Sinks is a job's sinks, as its writer sees them. The writer stores their cursors, and tells
// them of each spec that it has stored. It calls these methods from its own goroutine, so they must not wait for it.
type Sinks interface {
	// Check refuses a patched spec whose sinks cannot take the place of the present one's.
	Check(patched, present *spec.Spec) error
	// Loaded is told the spec and the cursors that a load found in the file, which may be a new one.
	Loaded(s *spec.Spec, cursors map[string]uint64)
	// Patched is told a patched spec, once that is stored.
	Patched(s *spec.Spec)
	// Cursors returns how far the sinks that a spec keeps have come, and a function to call, from
	// any goroutine, once that is stored.
	Cursors(s *spec.Spec) (cursors map[string]uint64, stored func())
}

// Writer is how other goroutines reach a job's writer. Its methods are safe for concurrent use.
type Writer struct {
	// Pins keep retention from freeing history that a reader still needs.
	Pins Pins

	file   store.File
	config Config
	log    *slog.Logger
	life   *life
	triage triage
	// shortage says why the last write was refused for memory. It is nil once one has inserted an event.
	shortage atomic.Pointer[string]
	idle     idleClock

	// Open sets these. They stay empty in a job whose file never opened.
	// opened is the job's file, until Start hands it to the writer's goroutine.
	opened                       *loaded
	incarnation, sinkIncarnation string
	origin                       store.Origin
	taskAtOpen                   []byte
	// settings are the writer's own, as of the last load, patch or upgrade. They are nil if the file never opened.
	settings atomic.Pointer[Settings]

	queue chan *request
	calls chan *call
	stop  chan stopOrder
	// wake has the writer look at its chores.
	wake         chan struct{}
	cursorsMoved atomic.Bool // Some sink has delivered since the cursors were stored.

	// work ends soon after the job is told to stop, and with it whatever keeps the writer busy.
	work    context.Context
	endWork context.CancelFunc

	// recovered is closed once the first load has ended, well or not.
	recovered chan struct{}
	// stopped is closed once the writer's goroutine has ended.
	stopped chan struct{}
	// closeErr is the error of closing the file. It is read once stopped is closed.
	closeErr error
}

// Open reads a job's settings, which is quick. Start and then Stop must follow. If the file does
// not open, the job is out of service and has no spec.
func Open(file store.File, config Config) *Writer {
	w := &Writer{
		file: file, config: config, log: config.Log.With("job", file.Job), life: newLife(),
		queue: make(chan *request, MaxQueuedWrites), calls: make(chan *call), stop: make(chan stopOrder),
		wake: make(chan struct{}, 1), recovered: make(chan struct{}), stopped: make(chan struct{}),
	}
	w.triage = triage{life: w.life, file: file, log: w.log}
	w.work, w.endWork = context.WithCancel(context.Background())
	opened, err := openFile(file, config.Functions)
	if err != nil {
		w.triage.neverOpened(err)
		return w
	}
	w.opened = opened
	w.incarnation = opened.store.Incarnation
	w.sinkIncarnation = opened.store.SinkIncarnation
	w.origin = opened.store.Origin
	w.taskAtOpen = opened.store.TaskAtOpen
	w.showSpecs(opened)
	return w
}

// Start starts the writer's goroutine, and returns once that has recovered and upgraded the job, or has failed to.
func (w *Writer) Start(m monitor.Job, sinks Sinks) {
	l := &loop{w: w, monitor: m, sinks: sinks}
	l.chores.loop = l
	opened := w.opened
	w.opened = nil
	go l.run(opened)
	<-w.recovered
}

// Recovered is closed once the first load has ended, well or not.
func (w *Writer) Recovered() <-chan struct{} { return w.recovered }

// PrepareToStop gives the work in progress a moment to end, and then cuts it short.
func (w *Writer) PrepareToStop() { time.AfterFunc(stopPatience, w.endWork) }

// Stop answers the writes that have been applied, takes a checkpoint if asked to, and closes the
// file. From then on every request is told the reason.
func (w *Writer) Stop(reason error, checkpoint bool) error {
	w.PrepareToStop()
	select {
	case w.stop <- stopOrder{reason, checkpoint}:
	case <-w.stopped:
	}
	<-w.stopped
	return w.closeErr
}

// showSpecs gives other goroutines the specs of a loaded job.
func (w *Writer) showSpecs(job *loaded) {
	w.settings.Store(&Settings{Spec: job.spec, Specs: job.specs, Paused: job.store.Paused})
}

// Name returns the job's name.
func (w *Writer) Name() string { return w.file.Job }

// File returns where the job is stored.
func (w *Writer) File() store.File { return w.file }

// Log returns the job's logger.
func (w *Writer) Log() *slog.Logger { return w.log }

// Incarnation tells this job from others that had or will have its name.
func (w *Writer) Incarnation() string { return w.incarnation }

// PositionOf names a version of this incarnation of the job.
func (w *Writer) PositionOf(version uint64) string {
	return strconv.FormatUint(version, 10) + "@" + w.incarnation
}

// SinkIncarnation returns what the job's sinks call it.
func (w *Writer) SinkIncarnation() string { return w.sinkIncarnation }

// Origin returns what the job is a fork of. It has no Job if the job is no fork.
func (w *Writer) Origin() store.Origin { return w.origin }

// Settings returns the job's, or nil if its file never opened.
func (w *Writer) Settings() *Settings { return w.settings.Load() }

// Spec returns the job's spec, or nil if its file never opened.
func (w *Writer) Spec() *spec.Spec {
	if settings := w.Settings(); settings != nil {
		return settings.Spec
	}
	return nil
}

// Specs returns the specs of the job's current era.
func (w *Writer) Specs() journal.Specs { return w.Settings().Specs }

// Budget returns the memory that the job shares with others.
func (w *Writer) Budget() *spill.Budget { return w.config.Memory }

// Functions returns the registered aggregates, or nil.
func (w *Writer) Functions() *function.Registry { return w.config.Functions }

// Head returns the job's latest durable version and its condition. It never waits.
func (w *Writer) Head() *Head { return w.life.head() }

// Snapshot returns the Head together with the settings of its era.
func (w *Writer) Snapshot() (*Head, *Settings) {
	for {
		head, settings := w.Head(), w.Settings()
		if head.Err != nil || settings.Specs.Lineage.EraOf(head.Version) == settings.Specs.Era {
			return head, settings
		}
		<-head.Superseded() // A migration has shown its settings, and is about to show its version.
	}
}

// MemoryLimit returns the bytes that all jobs' state may take, or 0 for no limit.
func (w *Writer) MemoryLimit() int64 { return w.config.Memory.Limit }

// NewScratch returns an area for engines that serve reads. Its Close must follow.
func (w *Writer) NewScratch() *spill.Area { return spill.NewScratch(w.file, w.config.Memory) }

// house counts the job's engine in the budget, which then wakes the writer when it should spill.
func (w *Writer) house(e *spill.Engine) {
	e.OnTight(func() { signal(w.wake) })
	e.Measure()
}

// MemoryShortage returns why a write was refused for memory and what to do, or "" if one has been accepted since.
func (w *Writer) MemoryShortage() string {
	if why := w.shortage.Load(); why != nil {
		return *why
	}
	return ""
}

// IdleInputs returns the inputs that do not hold the watermark back now. The job must have been in service.
func (w *Writer) IdleInputs() engine.InputSet { return w.idle.read(w.Spec()).inputs }

// CheckReplayed refuses what a fork cannot do until it has replayed its source.
func (w *Writer) CheckReplayed() error {
	if w.Head().Version >= w.origin.Through {
		return nil
	}
	return fault.New(fault.Unavailable, "job %s takes writes once it has replayed %s: its status shows the progress",
		w.Name(), w.origin.Job)
}

// WhileWorking returns a context that also ends soon after the job is told to stop.
func (w *Writer) WhileWorking(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	unwatch := context.AfterFunc(w.work, cancel)
	return ctx, func() {
		unwatch()
		cancel()
	}
}

// IsStopping reports whether the job's work has been cut short.
func (w *Writer) IsStopping() bool { return w.work.Err() != nil }

// Guard runs work of the job on the caller's goroutine. A panic takes the job out of service.
func (w *Writer) Guard(work func()) {
	_ = w.triage.guard(func() error { // The job's condition has the error.
		work()
		return nil
	})
}

// Submit returns once a client's write is durable or refused. If ctx ends before the write has
// been applied, it is refused with ErrGivenUp.
func (w *Writer) Submit(ctx context.Context, write *Write) (*Receipt, error) {
	if err := w.CheckReplayed(); err != nil {
		return nil, err
	}
	ctx, end := w.WhileWorking(ctx)
	defer end()
	r := newRequest(ctx, write)
	if s := w.Head().store; s != nil && write.Complete == nil {
		r.screened = s.Screen(write.Lines)
	}
	select {
	case w.queue <- r:
	default:
		return nil, fault.New(fault.Overloaded, "job %s has %d writes waiting, which is the limit: "+
			"try again shortly, with more events in each request", w.Name(), MaxQueuedWrites)
	}
	// This goroutine hashes and compresses the lines while the writer applies them.
	r.fingerprint()
	if !write.DryRun && write.Complete == nil {
		r.packed()
	}
	return w.await(r)
}

// Pending is a write that has been queued.
type Pending struct {
	writer  *Writer
	request *request
}

// IsDone reports whether the write is durable or refused.
func (p Pending) IsDone() bool { return isClosed(p.request.done) }

// Wait returns once the write is durable or refused.
func (p Pending) Wait() error {
	_, err := p.writer.await(p.request)
	return err
}

// Enqueue is the first half of Submit for a write of a source or a replay. It waits for room in the queue.
func (w *Writer) Enqueue(write *Write) Pending {
	r := newRequest(w.work, write)
	if s := w.Head().store; s != nil && write.Source != nil {
		r.screened = s.Screen(write.Lines)
		r.packed() // The writer may add to the lines, so they are not touched once they are queued.
	}
	select {
	case w.queue <- r:
	case <-w.stopped:
		r.fail(ErrStopping)
	}
	return Pending{w, r}
}

// SubmitAll queues some writes in order, waits for them all, and returns the first error.
func (w *Writer) SubmitAll(writes []*Write) (first error) {
	var queued []Pending
	for _, write := range writes {
		queued = append(queued, w.Enqueue(write))
	}
	for _, pending := range queued {
		first = cmp.Or(first, pending.Wait())
	}
	return first
}

func (w *Writer) await(r *request) (*Receipt, error) {
	select {
	case <-r.done:
	case <-w.stopped:
	}
	if !isClosed(r.done) { // The writer answers all that it has taken before it ends.
		return nil, fault.New(fault.Unavailable, "job %s was stopped or deleted, and the write was not made", w.Name())
	}
	return r.receipt, r.err
}

// View reads the job's file, from any goroutine. The file may hold more than is durable, so read
// must keep within a version that a Head has shown.
func (w *Writer) View(read func(*journal.Reader) error) error {
	for {
		head := w.Head()
		if head.Err != nil {
			return head.Err
		}
		err := journal.ViewOf(head.store, w.Specs())(read)
		if !errors.Is(err, store.ErrClosed) {
			return w.triage.readFailed(err)
		}
		<-head.Superseded() // The job is being loaded again.
	}
}

// do has the writer run a call, and returns once it has.
func (w *Writer) do(ctx context.Context, c *call) error {
	c.done = make(chan struct{})
	select {
	case w.calls <- c:
		<-c.done
		return c.err
	case <-w.stopped:
		return w.Head().Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Inspect runs read on the writer's goroutine, between two writes, and returns once all that it
// saw is durable. Writes wait while read runs, but not while Inspect waits for the disk.
//
// read is given the engine, which it must neither change nor keep, and a view of the journal that
// agrees with the engine and has the ID index. If what it saw fails to reach the disk, read runs
// once more, so it must start afresh each time. So it does if it returns engine.ErrBacklog, after
// some of that backlog has been worked off.
func (w *Writer) Inspect(ctx context.Context, read func(*engine.Engine, journal.View) error) error {
	run := func(l *loop) error {
		err := read(l.job.engine.Engine, l.job.viewLatest)
		if errors.Is(err, engine.ErrBacklog) {
			if err := cmp.Or(ctx.Err(), l.chores.stepForRead()); err != nil {
				return err
			}
			err = read(l.job.engine.Engine, l.job.viewLatest) // Later, writes may have added to the backlog.
		}
		if errors.Is(err, engine.ErrBacklog) {
			return errReadAgain
		}
		return w.triage.inspectFailed(err)
	}
	c := &call{run: run}
	err := w.do(ctx, c)
	for wasLost := false; ; {
		failure := c.after.wait()
		if failure != nil && wasLost && errors.Is(err, errReadAgain) {
			return failure
		}
		isLost := failure != nil && !c.drain
		if !isLost && !errors.Is(err, errReadAgain) {
			break
		}
		wasLost = wasLost || isLost
		c = &call{run: run, drain: isLost}
		err = w.do(ctx, c)
	}
	if invariant.Enabled && err == nil {
		invariant.Check(c.version <= w.Head().Version, "pipeline 4", "a read saw version %d, and readers have %d", c.version, w.Head().Version)
	}
	return err
}

// Sync returns once everything that the writer has begun is durable, or has failed.
func (w *Writer) Sync(ctx context.Context) error {
	return w.Inspect(ctx, func(*engine.Engine, journal.View) error { return nil })
}

// Checkpoint takes a checkpoint now and returns its version.
func (w *Writer) Checkpoint() (uint64, error) {
	c := &call{drain: true, run: func(l *loop) error {
		if l.job.isCheckpointed() {
			return nil
		}
		if err := l.checkWritable(); err != nil {
			return err
		}
		return l.chores.checkpoint(false)
	}}
	if err := w.do(context.Background(), c); err != nil {
		return 0, err
	}
	return c.version, c.after.wait()
}

// Patch changes settings that no row depends on. It takes no version, unless the retention now
// reaches further: applying that is a commit.
func (w *Writer) Patch(patch []byte) error {
	var expiry *request
	err := w.do(context.Background(), &call{drain: true, run: func(l *loop) (err error) {
		expiry, err = applyPatch(l, patch)
		return err
	}})
	if err == nil && expiry != nil {
		_, err = w.await(expiry)
	}
	return err
}

// UnlockError is Patch's error for a patch that sets restate in a job which has locked rows. Only a
// migration to the patched spec can unlock them.
type UnlockError struct{ Patched *spec.Spec }

func (*UnlockError) Error() string { return "the patch needs a migration" }

// applyPatch stores a patched spec and puts it to use. It returns the write that applies a
// shorter retention, or nil.
func applyPatch(l *loop, patch []byte) (*request, error) {
	w := l.w
	present := l.job.spec
	patched, err := present.Patch(patch)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(w.CheckReplayed(), l.sinks.Check(patched, present)); err != nil {
		return nil, err
	}
	if err := l.checkWritable(); err != nil {
		return nil, err
	}
	job := l.job
	state := job.engine.Status().State
	if patched.Restate && state.LockedThrough(patched.Lateness) > state.ExpiredThrough {
		return nil, &UnlockError{patched}
	}
	cursors, stored := l.sinks.Cursors(patched)
	fill := func(u *store.Update) {
		u.PutCursors(cursors)
		u.PutSpec(patched.Source)
		keepPauses(u, job.store.Paused, patched)
	}
	if err := job.pipeline.chore(fill, stored).wait(); err != nil {
		return nil, err
	}
	job.spec = patched
	job.engine.SetSpec(patched)
	w.showSpecs(job)
	l.sinks.Patched(patched)
	w.idle.restart(patched, &state)
	if !job.engine.Expires(state.Watermark) {
		return nil, nil
	}
	return l.step(state.Watermark), nil
}

// StartAfter makes a job that has no commits go on from a version, as the fork of a job that
// retention has cut must.
func (w *Writer) StartAfter(version uint64) error {
	start := engine.Initial
	start.Version = version
	start.Floor = version
	c := &call{drain: true, run: func(l *loop) error {
		if err := l.checkWritable(); err != nil {
			return err
		}
		if _, err := l.job.engine.Reach(start); err != nil {
			return err
		}
		l.job.pipeline.version = version
		l.job.pipeline.chore(func(u *store.Update) { u.PutBase(&store.Checkpoint{State: start}) }, nil)
		return nil
	}}
	if err := w.do(context.Background(), c); err != nil {
		return err
	}
	return c.after.wait()
}

// Upgrade gives the job the server's rules now, if that is due. A fork calls it when its replay has ended.
func (w *Writer) Upgrade() {
	_ = w.do(context.Background(), &call{run: func(l *loop) error { // A failure is logged, and tried again later.
		l.chores.upgradeIfDue()
		return nil
	}})
}

// TaskAtOpen returns the record of the last long task that the job's file had when it was opened, or nil.
func (w *Writer) TaskAtOpen() []byte { return w.taskAtOpen }

// PutTask stores the record of the job's long task.
func (w *Writer) PutTask(ctx context.Context, record []byte) error {
	c := &call{run: func(l *loop) error {
		if err := l.checkWritable(); err != nil {
			return err
		}
		l.job.pipeline.chore(func(u *store.Update) { u.PutTask(record) }, nil)
		return nil
	}}
	if err := w.do(ctx, c); err != nil {
		return err
	}
	return c.after.wait()
}

// SetPaused stores whether a source or a sink is paused. The name is from spec.Input.FeedID or spec.Sink.ID.
func (w *Writer) SetPaused(ctx context.Context, name string, isPaused bool) error {
	return w.do(ctx, &call{drain: true, run: func(l *loop) error {
		if slices.Contains(l.job.store.Paused, name) == isPaused {
			return nil
		}
		if err := l.checkWritable(); err != nil {
			return err
		}
		paused := slices.DeleteFunc(slices.Clone(l.job.store.Paused), func(other string) bool { return other == name })
		if isPaused {
			paused = append(paused, name)
		}
		if err := l.job.pipeline.chore(func(u *store.Update) { u.PutPaused(paused) }, nil).wait(); err != nil {
			return err
		}
		w.showSpecs(l.job)
		return nil
	}})
}

// keepPauses stores the pauses of those sources and sinks that a spec still has.
func keepPauses(u *store.Update, paused []string, next *spec.Spec) {
	isGone := func(name string) bool {
		return next.Sink(name) == nil && !slices.ContainsFunc(next.Inputs, func(in spec.Input) bool { return in.FeedID() == name })
	}
	if len(paused) > 0 {
		u.PutPaused(slices.DeleteFunc(slices.Clone(paused), isGone))
	}
}

// SetCaughtUp says whether the source of an input is known to have nothing more to read. Only then can the input be idle.
func (w *Writer) SetCaughtUp(input string, isCaughtUp bool) {
	if w.idle.setCaughtUp(input, isCaughtUp) {
		signal(w.wake)
	}
}

// CursorMoved has the writer store the sinks' cursors soon.
func (w *Writer) CursorMoved() {
	movedBefore := w.cursorsMoved.Swap(true)
	if !movedBefore {
		signal(w.wake)
	}
}

// Confirm returns nil if what is read of the job from now on is not stale, because no other node
// has taken the job over. If that is in doubt, the job is loaded again.
func (w *Writer) Confirm() error {
	err := w.file.Confirm()
	if err == nil {
		return nil
	}
	w.life.enter(Reloading, nil)
	return fault.New(fault.Unavailable, "this node cannot make sure that it still owns job %s (%v): try again shortly", w.Name(), err)
}
