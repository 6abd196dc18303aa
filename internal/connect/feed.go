package connect

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/writer"
)

const (
	retryPause    = time.Second
	maxRetryPause = time.Minute
	// measureEvery is how often the lag of a source is measured while it is not being read.
	measureEvery = 5 * time.Second
	// connectPatience is how long after its start a source is waited for by those who ask how it stands.
	connectPatience = 2 * time.Second
)

// Feed takes what a Source has into one input of a job, each record exactly once.
type Feed struct {
	Source
	job *writer.Writer
	// input is as it was when the job was opened. A migration may change its number and most settings.
	input   spec.Input
	control *control

	// resumption is an order that has yet to be carried out, or nil.
	resumption atomic.Pointer[Resumption]
	// isConnected is whether the present attempt has reached its source. Chains do not set it.
	isConnected atomic.Bool
	// startedAt is when the feed was made or last resumed.
	startedAt atomic.Pointer[time.Time]
	idle      atomic.Pointer[[]bool]

	// Only Run uses the rest.
	size commitSize
	// hasShrunk is whether the present attempt has failed for a commit that can be made smaller.
	hasShrunk bool
}

// NewFeed returns a feed that has yet to be run.
func NewFeed(job *writer.Writer, input spec.Input, source Source) *Feed {
	isPaused := func() bool { return slices.Contains(job.Settings().Paused, input.FeedID()) }
	f := &Feed{Source: source, job: job, input: input, control: newControl(isPaused), size: commitSize{lines: maxCommitLines}}
	f.startedAt.Store(new(time.Now()))
	f.idle.Store(new([]bool))
	return f
}

// Run feeds the job until ctx ends. It never skips a record: what fails is tried again.
func (f *Feed) Run(ctx context.Context) {
	var measuring sync.WaitGroup
	defer measuring.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if f.input.Source != nil {
		measuring.Go(func() { f.measureWhileUnread(ctx) })
	}
	for ctx.Err() == nil {
		f.hasShrunk = false
		err := f.control.attempt(ctx, f.read)
		if err == nil || f.hasShrunk || errors.Is(err, writer.ErrChanged) {
			continue
		}
		pause := max(retryPause, pauseAskedBy(err))
		if f.control.noteFailure(Failure{Err: err}) || pause == UntilResumed {
			f.job.Log().Warn("reading a source failed", "source", f.String(), "error", err)
		}
		f.control.wait(ctx, pause)
	}
}

func (f *Feed) measureWhileUnread(ctx context.Context) {
	for Pause(ctx, measureEvery); ctx.Err() == nil; Pause(ctx, measureEvery) {
		if !f.isConnected.Load() {
			bounded, cancel := context.WithTimeout(ctx, measureEvery)
			_ = f.Measure(bounded) // The lag stays as it was, and Read reports what is wrong.
			cancel()
		}
	}
}

// newIntake returns an intake that goes on from the input's durable state.
func (f *Feed) newIntake() (*Intake, error) {
	head, settings := f.job.Snapshot()
	if err := cmp.Or(head.Err, f.job.CheckReplayed()); err != nil {
		return nil, err
	}
	input := slices.Index(settings.Spec.InputNames(), f.input.Name)
	start := head.Input(input)
	return &Intake{Job: f.job, Settings: settings, Input: input, Start: start, Resumption: f.resumption.Load(), feed: f, cursor: start.Cursor}, nil
}

// read makes one attempt, and returns once all that it has queued is durable or refused.
func (f *Feed) read(ctx context.Context) error {
	in, err := f.newIntake()
	if err != nil {
		return err
	}
	if state := in.Start.Source; state != nil && state.Gap != "" && in.Resumption == nil {
		return PauseAfter(UntilResumed, GapError{state.Gap})
	}
	began := time.Now()
	err = f.Read(ctx, in)
	f.job.SetCaughtUp(f.input.Name, false)
	err = cmp.Or(err, in.Flush())
	f.isConnected.Store(false)
	if gap, isGap := errors.AsType[GapError](err); isGap {
		f.resumption.CompareAndSwap(in.Resumption, nil)
		return cmp.Or(f.recordGap(gap), PauseAfter(UntilResumed, gap))
	}
	state := in.Durable().Source
	if err != nil && (fault.From(err).Code == fault.TooLarge || state != nil && state.IsCopying) {
		// Each attempt keeps the job's writer or the database busy for long.
		return PauseAfter(min(retryPause+10*time.Since(began), maxRetryPause), err)
	}
	return err
}

// recordGap commits a gap, so that the source stays stopped after a restart, when the gap may no longer show.
func (f *Feed) recordGap(gap GapError) error {
	in, err := f.newIntake()
	if err != nil || in.Start.Source == nil || in.Start.Source.Gap == gap.Detail {
		return err
	}
	state := in.Start.Source.Clone()
	state.Gap = gap.Detail
	command := engine.Command{Kind: engine.Follow, Inputs: engine.SetOf(in.Input), To: instant.None, Source: state}
	in.Commit(&writer.Write{Command: command})
	return in.Flush()
}

// noteWrite is told what became of each write, up to the first that fails.
func (f *Feed) noteWrite(lines int, err error) {
	switch {
	case err == nil:
		f.size.noteFitted()
		f.control.noteHealthy()
	case f.input.Source != nil:
		f.shrinkIfTooLarge(lines, err)
	}
}

// shrinkIfTooLarge has the next attempt follow at once, with smaller commits, if one was refused for its size.
func (f *Feed) shrinkIfTooLarge(lines int, err error) {
	code := fault.From(err).Code
	if (code == fault.TooLarge || code == fault.Overloaded) && lines > 1 && f.size.lines > 1 {
		f.size.shrink(min(lines, f.size.lines))
		f.hasShrunk = true
	}
}

// Pause returns once a feed that the job has marked as paused has stopped.
func (f *Feed) Pause(ctx context.Context) { f.control.follow(ctx) }

// Resume has a feed go on that the job no longer marks as paused, also if it has stopped at a gap.
func (f *Feed) Resume(order Resumption) {
	if f.isConnected.Load() && !order.SkipsGap {
		return
	}
	f.startedAt.Store(new(time.Now()))
	f.control.noteHealthy()
	if f.input.Source == nil {
		f.control.wake()
		return
	}
	if pending := f.resumption.Load(); pending == nil || !pending.SkipsGap || order.SkipsGap {
		f.resumption.Store(&order)
	}
	f.control.interrupt()
}

// FeedState says what a feed is doing.
type FeedState string

// The states of a feed.
const (
	Starting FeedState = "starting"
	Copying  FeedState = "copying"
	Reading  FeedState = "reading"
	Paused   FeedState = "paused"
	Failing  FeedState = "failing"
	Stopped  FeedState = "stopped"
)

// FeedStatus is how a feed stands.
type FeedStatus struct {
	Health
	State FeedState
	// Problem says why the feed is held up, or is nil.
	Problem error
	// Lag is the sum of the partitions' Backlog. Idle may be shorter than that.
	Lag     uint64
	Backlog []uint64
	Idle    []bool
}

// Status returns how the feed stands, given the input's durable state. It never waits.
func (f *Feed) Status(at engine.InputState) *FeedStatus {
	s := &FeedStatus{Health: f.control.health(), State: Reading, Backlog: f.Backlog(at), Idle: *f.idle.Load()}
	for _, backlog := range s.Backlog {
		s.Lag += backlog
	}
	isResuming := f.resumption.Load() != nil
	switch {
	case at.Source != nil && at.Source.Gap != "" && !isResuming:
		s.State = Stopped
		s.Problem = GapError{at.Source.Gap}
	case s.IsFailing():
		s.State = Failing
		s.Problem = s.LastFailure.Err
	case f.input.Source == nil:
	case !f.isConnected.Load() || isResuming:
		s.State = Starting
	case at.Source != nil && at.Source.IsCopying:
		s.State = Copying
	}
	if s.IsPaused {
		s.State = Paused
	}
	if f.input.Source != nil && (at.Source == nil || at.Source.IsCopying || s.State == Starting) {
		s.Lag = max(s.Lag, 1) // Whoever waits for a lag of 0 must go on waiting.
	}
	return s
}

// Refresh measures the lag now. It first gives a source that has just been started a moment to connect or to fail.
func (f *Feed) Refresh(ctx context.Context) error {
	if f.input.Source == nil {
		return f.Measure(ctx)
	}
	isStarting := func() bool {
		health := f.control.health()
		isConnected := f.isConnected.Load() && f.resumption.Load() == nil
		return !isConnected && !health.IsFailing() && !health.IsPaused
	}
	for isStarting() && time.Since(*f.startedAt.Load()) < connectPatience && ctx.Err() == nil {
		Pause(ctx, 10*time.Millisecond)
	}
	if f.control.health().IsFailing() || isStarting() { // A service that does not answer must not hold up every status.
		return nil
	}
	return f.Measure(ctx)
}
