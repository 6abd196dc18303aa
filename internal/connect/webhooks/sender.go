// Package webhooks sends a job's commits to a webhook, in order and at least once. It
// filters them, splits them into parts, and tries again until the receiver takes them.
//
// A sink's cursor counts whole commits. Which of a commit's parts were taken is known only
// in memory, so after a restart, or under new settings, a commit starts again from part 1.
package webhooks

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/rowfilter"
	"github.com/errata-stream/errata/internal/webhook"
)

// Client makes one attempt to send a message.
type Client interface {
	Send(ctx context.Context, to webhook.Target, m webhook.Message) error
}

// Sender is the connect.Sink of one webhook.
type Sender struct {
	changelog connect.Changelog
	client    Client

	delivered atomic.Uint64
	failures  atomic.Uint64
	failure   atomic.Pointer[connect.Failure]
	// resumed has a value if Update was called since the last attempt began.
	resumed chan struct{}

	mu       sync.Mutex
	settings *connect.Settings  // Only settings that differ replace these.
	abandon  context.CancelFunc // This ends the latest attempt.

	// Only Run uses the rest.
	// waiting is the commits that have been read and not yet delivered.
	waiting []read.Commit
	// progress is that of the first waiting commit, or nil.
	progress     *progress
	backoff      backoff
	filterLogged bool
}

// progress is how far one commit has come under one set of settings.
type progress struct {
	settings *connect.Settings
	series   *series
	leftOut  rowfilter.Failures
	// next is the index of the message to send.
	next int
	// furthest is the most that next has been.
	furthest int
}

// NewSender returns a sender of the commits after a cursor.
func NewSender(changelog connect.Changelog, client Client, settings connect.Settings, cursor uint64) *Sender {
	s := &Sender{changelog: changelog, client: client, settings: &settings, resumed: make(chan struct{}, 1), abandon: func() {}}
	s.delivered.Store(cursor)
	return s
}

// Delivered returns the cursor: the last version that was taken whole, or skipped.
func (s *Sender) Delivered() uint64 { return s.delivered.Load() }

// Failures returns how many there have been, and the last one or nil.
func (s *Sender) Failures() (uint64, *connect.Failure) { return s.failures.Load(), s.failure.Load() }

// Update ends any pause, and resumes a sink that has stopped. If the settings differ, it
// also abandons an attempt that is under way. They must have the same URL and where.
func (s *Sender) Update(settings connect.Settings) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.settings.Equal(settings.Sink) {
		s.settings = &settings
		s.abandon()
	}
	select {
	case s.resumed <- struct{}{}:
	default:
	}
}

// Run delivers until ctx ends.
func (s *Sender) Run(ctx context.Context) {
	for ctx.Err() == nil {
		attempt, abandon := context.WithCancel(ctx)
		settings := s.begin(abandon)
		err := s.attempt(attempt, settings)
		abandoned := attempt.Err() != nil
		abandon()
		if err != nil && !abandoned {
			s.noteFailure(err, settings)
			s.pause(ctx, err)
		}
	}
}

// begin returns the settings for an attempt, and lets Update abandon it.
func (s *Sender) begin(abandon context.CancelFunc) *connect.Settings {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.abandon = abandon
	select {
	case <-s.resumed:
	default:
	}
	return s.settings
}

// attempt does the next thing: it reads commits, skips one, or sends one message.
func (s *Sender) attempt(ctx context.Context, settings *connect.Settings) (err error) {
	if len(s.waiting) == 0 {
		s.waiting, err = s.changelog.CommitsAfter(ctx, s.Delivered())
		return err
	}
	if s.progress == nil || s.progress.settings != settings {
		s.progress, err = s.prepare(s.waiting[0], settings)
		if err != nil {
			return err
		}
	}
	p := s.progress
	commit := p.series.commit
	if settings.SkipEmpty && len(commit.Changes) == 0 && !commit.Snapshot {
		s.finishCommit()
		return nil
	}

	message := p.series.message(p.next)
	err = s.client.Send(ctx, settings.Target, message)
	if err != nil {
		err = explain(err, len(message.Body), len(p.series.parts[p.next]))
		if refusalIn(err).Status == http.StatusConflict {
			p.next = 0 // The receiver lacks an earlier part.
		}
		return err
	}
	p.next++
	switch {
	case p.next == len(p.series.parts):
		s.finishCommit()
	case p.next > p.furthest:
		p.furthest = p.next
		s.noteProgress()
	}
	return nil
}

func (s *Sender) prepare(commit read.Commit, settings *connect.Settings) (*progress, error) {
	p := &progress{settings: settings}
	if settings.Where != nil {
		filter, err := rowfilter.New(settings.Spec, settings.Where)
		if err != nil {
			return nil, fmt.Errorf("where %w", err)
		}
		commit.Changes, p.leftOut = filter.Changes(commit.Changes)
	}
	p.series = newSeries(s.changelog, commit, settings)
	return p, nil
}

// finishCommit moves the cursor past the first waiting commit, and lets its memory go.
func (s *Sender) finishCommit() {
	version := s.waiting[0].Version
	s.noteProgress()
	if s.progress.leftOut.Rows > 0 {
		s.noteLeftOut(version, s.progress.leftOut)
	}
	s.waiting[0] = read.Commit{}
	s.waiting = s.waiting[1:]
	s.progress = nil
	s.delivered.Store(version)
	s.changelog.Moved()
}

func (s *Sender) noteProgress() {
	s.backoff = backoff{}
	if f := s.failure.Load(); f != nil && !f.Ended {
		s.failure.Store(&connect.Failure{Detail: f.Detail, At: f.At, Ended: true})
	}
}

// noteLeftOut shows that where failed on some rows. That does not hold up the sink.
func (s *Sender) noteLeftOut(version uint64, rows rowfilter.Failures) {
	detail := fmt.Sprintf("where failed on %d of the rows of version %d, which were left out; on the key %s in %v: %v",
		rows.Rows, version, fault.QuoteList(rows.First.Key.Parts()), rows.First.Span, rows.Cause)
	s.failures.Add(1)
	s.failure.Store(&connect.Failure{Detail: detail, At: time.Now(), Ended: true})
	if !s.filterLogged {
		s.filterLogged = true
		s.changelog.Log.Warn("a sink's where failed, and rows were left out", "host", s.progress.settings.URL.Host, "version", version)
	}
}

func (s *Sender) noteFailure(err error, settings *connect.Settings) {
	s.failures.Add(1)
	last := s.failure.Swap(&connect.Failure{Detail: err.Error(), At: time.Now()})
	if last == nil || last.Ended || refusalIn(err).Status == http.StatusGone {
		s.changelog.Log.Warn("a delivery failed", "host", settings.URL.Host, "error", err)
	}
}

// pause waits until the attempt after a failure is due. After 410 Gone, none is until Update.
func (s *Sender) pause(ctx context.Context, failure error) {
	var due <-chan time.Time
	if refusalIn(failure).Status != http.StatusGone {
		due = time.After(s.backoff.next(failure))
	}
	select {
	case <-due:
	case <-s.resumed:
		s.backoff = backoff{}
	case <-ctx.Done():
	}
}
