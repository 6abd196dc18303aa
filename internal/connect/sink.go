package connect

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/spec"
)

// Sink sends a job's commits to one destination. It is for one goroutine, which calls Open, then Deliver
// for as long as that succeeds, and then Close, and later starts again.
type Sink interface {
	// Open returns the last version that the destination has. cursor is what the job remembers of that.
	Open(ctx context.Context, settings Settings, cursor uint64) (uint64, error)
	// Deliver sends some of the commits that follow, and returns how many of them the destination now has
	// whole. A snapshot comes alone.
	Deliver(ctx context.Context, settings Settings, commits []read.Commit) (int, error)
	// Close follows each Open, even one that has failed.
	Close()
	Pace() Pace
}

// ErrStartOver is from a Sink whose destination does not hold the rows of any version that the job can go on from.
// The sink stays open, and is given a snapshot next.
var ErrStartOver = errors.New("the destination needs a snapshot")

// Pace is how a Sink wants to be called.
type Pace struct {
	// Changes is how many to gather for one call of Deliver, if the sink is that far behind.
	Changes int
	// MaxPause is the longest time between two attempts.
	MaxPause time.Duration
}

// ServicePace is for a destination that takes many commits in one transaction.
var ServicePace = Pace{Changes: 50_000, MaxPause: 5 * time.Second}

// SinkKind makes the sinks of one kind.
type SinkKind interface {
	// CheckSink says which setting keeps a sink from starting or from taking the place of an old one, which may be nil.
	CheckSink(sink Settings, old *spec.Sink) (setting string, _ error)
	NewSink(changelog Changelog) Sink
}

// Settings is one sink of a spec.
type Settings struct {
	spec.Sink
	// Spec is the job's. It describes the rows.
	Spec *spec.Spec
}

// Changelog is what a Sink and its Delivery are given of their job.
type Changelog struct {
	Job, Incarnation string
	Log              *slog.Logger
	History
}

// History is a job's versions.
type History interface {
	// Latest returns the last version.
	Latest() uint64
	// CommitsAfter waits for the commits that follow a version, and returns at least one, with the spec of their rows.
	CommitsAfter(ctx context.Context, version uint64) ([]read.Commit, *spec.Spec, error)
	// Snapshot is CommitsAfter for one commit that has the rows of the last version.
	Snapshot(ctx context.Context) ([]read.Commit, *spec.Spec, error)
	// Fingerprint and HasCommitsAfter are those of read.Reader.
	Fingerprint(version uint64) (string, error)
	HasCommitsAfter(version uint64) (bool, error)
	// Confirm returns nil unless another node may have taken the job over.
	Confirm() error
	// Moved is called each time that the sink's cursor has moved.
	Moved()
}

// Place is how far a destination has come, as it stores that itself.
type Place struct {
	Version uint64
	// Mark tells what the destination holds from the rows of another job, history or filter at the same version.
	Mark string
}

// PlaceAt returns the place of a destination that has been given a version.
func (c Changelog) PlaceAt(version uint64, settings Settings) (Place, error) {
	fingerprint, err := c.Fingerprint(version)
	mark := xxh3.HashString(c.Incarnation + " " + fingerprint + " " + settings.WhereSource())
	return Place{Version: version, Mark: fmt.Sprintf("%016x", mark)}, err
}

// GoOnFrom returns the version of a stored place, or ErrStartOver if no commits lead on from it.
func (c Changelog) GoOnFrom(stored Place, settings Settings) (uint64, error) {
	hasCommits, err := c.HasCommitsAfter(stored.Version)
	if err != nil {
		return 0, err
	}
	if !hasCommits {
		return 0, ErrStartOver
	}
	own, err := c.PlaceAt(stored.Version, settings)
	if err == nil && own != stored {
		return 0, ErrStartOver
	}
	return stored.Version, err
}

// Fenced returns the error of a sink whose destination another has taken over.
func Fenced(destination spec.Endpoint) error {
	return PauseAfter(UntilResumed, fmt.Errorf("another server or job has taken the %s over, so the sink has stopped: resume it to take it back", destination))
}
