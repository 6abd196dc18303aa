package job

import (
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/store"
)

const (
	maxQueuedWrites = 4096
	// A group takes no more writes once it has this many lines, which bounds how
	// long its first write waits for its last.
	maxGroupLines = 1 << 13
	// After a failure, what no request waits for is put off this long.
	failurePause = 30 * time.Second
)

// writerState is guarded by the job's lock.
type writerState struct {
	checkpointed   engine.State
	checkpointedAt time.Time
	onlyBegun      bool      // that checkpoint may not be stored yet
	loadedAt       time.Time // when that was last tried
	failedAt       time.Time // of the last transaction that did
	loadTook       time.Duration
	fullUntil      time.Time // writes are refused, since the disk was full
	bytes          int64     // that the engine is counted with in Config.active
	cursorsAt      time.Time // when they were last stored
	idle           idleClock
	upgrader       upgrader
	syncing        *group // the last group, if it may still be on its way to disk
}

// run is the job's one writer.
func (j *Job) run() {
	defer close(j.stopped)
	defer func() { _ = j.locked(func(*engine.Engine) error { return nil }) }() // to see the last group answered
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-j.stop:
			return
		case r := <-j.queue:
			j.serve(r)
		case <-timer.C:
		case <-j.nudge:
		}
		timer.Reset(j.upkeep())
	}
}

func (j *Job) serve(r *request) {
	j.mu.Lock()
	defer j.mu.Unlock()
	defer j.survive(new(error))
	j.commit(r, j.queue)
}

// group is the writes of one transaction.
type group struct {
	requests []*request
	status   engine.Status // after them
	began    time.Time
	answered chan struct{}
	err      error // once answered, as its writes are told
	cause    error // of err, if that was the store's
}

// commit applies a write and those waiting behind it. Even a refusal is answered only
// once the group is durable: it may rest on an earlier write.
func (j *Job) commit(first *request, more <-chan *request) *group {
	g := &group{requests: []*request{first}}
	j.begin(g, func(tx *store.Update) error {
		s := j.head.Load().store
		for r, lines := first, 0; ; g.requests = append(g.requests, r) {
			err := s.ViewLatest(func(past *store.Reader) error { return j.apply(tx, j.newJournal(past), r) })
			if err != nil {
				return err
			}
			lines += 1 + len(r.Lines)
			if r = j.nextOfGroup(more, lines); r == nil {
				g.status = j.engine.Status()
				return nil
			}
		}
	}, func() { j.announce(g) })
	return g
}

// begin prepares a group's transaction, under the job's lock, and leaves it to be made
// durable and answered in the background, in its turn. So the next group is applied
// while this one syncs.
func (j *Job) begin(g *group, write func(*store.Update) error, durable func()) {
	g.began, g.answered = time.Now(), make(chan struct{})
	if err := j.failure(); err != nil {
		g.answer(err)
		return
	} else if g.began.Before(j.writer.fullUntil) {
		g.answer(errDiskFull)
		return
	}
	s := j.head.Load().store
	update := s.NewUpdate()
	if err := write(update); err != nil {
		answer := j.writeFault(err)
		j.recoverFromFailure(err)
		g.answer(answer)
		return
	}
	update.Close()
	before := j.writer.syncing
	j.writer.syncing = g
	go func() {
		if before != nil {
			<-before.answered
		}
		err := s.Persist(update)
		if g.cause = err; err != nil {
			g.answer(j.writeFault(err))
			j.wake()
			return
		}
		durable()
		g.answer(nil)
	}()
}

// nextOfGroup returns one more write for a group of so many lines, or nil. A group
// could not start to sync before the last has ended, so it stays open until then.
func (j *Job) nextOfGroup(more <-chan *request, lines int) *request {
	if lines >= maxGroupLines {
		return nil
	} else if len(more) > 0 {
		return <-more
	}
	if j.writer.syncing == nil {
		return nil
	}
	select {
	case r := <-more:
		return r
	case <-j.writer.syncing.answered:
		return nil
	}
}

// announce publishes a group that is durable.
func (j *Job) announce(g *group) {
	var commits int
	var lines [engine.Outcomes]int
	for _, r := range g.requests {
		if r.committed {
			commits++
			for outcome, n := range r.receipt.Lines {
				lines[outcome] += n
			}
		}
	}
	if commits > 0 {
		j.publish(&head{Status: g.status, store: j.head.Load().store})
		j.metrics.Committed(commits, lines[:], time.Since(g.began))
	}
}

func (g *group) answer(err error) {
	for _, r := range g.requests {
		if err != nil {
			r.receipt, r.err = nil, err
		}
		close(r.done)
	}
	g.requests, g.err = nil, err
	close(g.answered)
}

// catchUp waits, under the job's lock, until the disk has all that the engine does.
func (j *Job) catchUp() {
	if g := j.writer.syncing; g != nil {
		<-g.answered
		if j.writer.syncing = nil; g.cause != nil {
			j.recoverFromFailure(g.cause) // the group has had its answer
		}
	}
}

// finish waits, under the job's lock, for the outcome of the group that began last.
func (j *Job) finish(g *group) error {
	j.catchUp()
	return g.err
}

// update runs a write transaction to its end, under the job's lock.
func (j *Job) update(write func(*store.Update) error) error {
	g := new(group)
	j.begin(g, write, func() {})
	return j.finish(g)
}

// upkeep does what is due apart from writes, and returns how long the rest can wait.
func (j *Job) upkeep() (wait time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	defer j.survive(new(error))
	if g := j.writer.syncing; g != nil && isClosed(g.answered) {
		j.catchUp() // it may have failed
	}
	if spoiled, serving := j.spoiled.Load() != nil, j.head.Load().err == nil; (spoiled || j.unsure.Swap(false)) && serving ||
		!spoiled && !serving && time.Since(j.writer.loadedAt) >= reloadPause {
		j.reload()
	}
	wait = maxSleep
	upgradeIfDue := func() time.Duration { return j.writer.upgrader.runIfDue(j) }
	for _, chore := range [...]func() time.Duration{upgradeIfDue, j.followClock, j.storeCursorsIfDue, j.checkpointIfDue} {
		if j.failure() != nil {
			return reloadPause
		}
		wait = min(wait, chore())
	}
	return wait
}

// step commits a watermark that no request asked for.
func (j *Job) step(to int64) error {
	return j.finish(j.commit(newRequest(j.work, &Write{Command: engine.Command{Kind: engine.Step, To: to}}), nil))
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
