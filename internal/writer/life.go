package writer

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/store"
)

// Condition is where a job is in its life.
type Condition uint8

// The conditions. In all but Serving and Reloading the job is out of service, and Head.Err says why.
const (
	// Recovering is a job that is being loaded for the first time.
	Recovering Condition = iota
	// Serving is a job that takes reads and writes.
	Serving
	// Reloading is a job whose engine may differ from its file, as after a failed transaction.
	// Requests wait until the writer has loaded it again.
	Reloading
	// Unavailable is a job that could not be loaded, for a reason that may pass. The writer tries
	// again every second.
	Unavailable
	// Failed is a job that needs a restart, such as after a bug or with a file of a newer format.
	Failed
	// Damaged is a job whose file fails its checks.
	Damaged
	// Stopped is a job that has been closed, deleted or moved to another node.
	Stopped
)

// IsLasting reports whether a job in this condition stays out of service until it is started anew.
func (c Condition) IsLasting() bool { return c == Failed || c == Damaged || c == Stopped }

// transitions lists the conditions that each one can lead to.
var transitions = [...][]Condition{
	Recovering:  {Serving, Unavailable, Failed, Damaged, Stopped},
	Serving:     {Reloading, Failed, Damaged, Stopped},
	Reloading:   {Serving, Unavailable, Failed, Damaged, Stopped},
	Unavailable: {Serving, Unavailable, Failed, Damaged, Stopped},
	Failed:      {Damaged, Stopped},
	Damaged:     {Stopped},
	Stopped:     {Stopped},
}

// Head is a job as readers see it: its latest durable version, and its condition. It is never modified.
type Head struct {
	engine.Status
	Condition Condition
	// Err is why the job is out of service, or nil.
	Err error

	// store is nil until the first load.
	store *store.Store
	// superseded is closed when there is a newer Head.
	superseded chan struct{}
}

// Superseded is closed once there is a newer Head: a later version, or another condition.
func (h *Head) Superseded() <-chan struct{} { return h.superseded }

// life is the state machine of a job. Any goroutine may report an event to it. An event that the
// job's condition does not allow is ignored, so the first lasting failure is the one that is shown.
type life struct {
	// mu orders the changes. Readers of head need no lock.
	mu      sync.Mutex
	current atomic.Pointer[Head]
	// changed has a value when the writer has yet to act on a new condition.
	changed chan struct{}
}

var errRecovering = fault.New(fault.Unavailable, "the job is still being recovered: wait for /readyz")

func newLife() *life {
	l := &life{changed: make(chan struct{}, 1)}
	l.current.Store(&Head{Condition: Recovering, Err: errRecovering, superseded: make(chan struct{})})
	return l
}

func (l *life) head() *Head { return l.current.Load() }

// enter moves the job to a condition other than Serving, and reports whether that is a change.
// reason is what requests are told from then on, and is nil only for Reloading.
func (l *life) enter(to Condition, reason error) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := *l.head()
	from := next.Condition
	if !slices.Contains(transitions[from], to) {
		return false
	}
	next.Condition = to
	next.Err = reason
	l.replace(&next)
	signal(l.changed)
	return from != to
}

// serve puts the job in service with a store that the writer has loaded, unless it has failed meanwhile.
func (l *life) serve(s *store.Store, status engine.Status) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.Contains(transitions[l.head().Condition], Serving) {
		l.replace(&Head{Status: status, Condition: Serving, store: s})
	}
}

// publish shows readers a version that has become durable.
func (l *life) publish(status engine.Status) {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := *l.head()
	next.Status = status
	l.replace(&next)
}

func (l *life) replace(next *Head) {
	next.superseded = make(chan struct{})
	previous := l.current.Swap(next)
	close(previous.superseded)
}

// signal leaves a value in a channel that has room for one, unless one is there.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
