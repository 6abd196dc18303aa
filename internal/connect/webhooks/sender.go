// Package webhooks sends a job's commits to a webhook, at least once, and splits large ones into parts.
//
// A sink's cursor counts whole commits. Which of a commit's parts were taken is known only
// in memory, so after a restart, or under new settings, a commit starts again from part 1.
package webhooks

import (
	"context"
	"net/http"
	"time"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/spec"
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
	// progress is that of the commit that is being sent, or nil.
	progress *progress
}

// progress is how far one commit has come under one set of settings.
type progress struct {
	settings spec.Sink
	series   *series
	// next is the index of the message to send.
	next int
	// furthest is the most that next has been.
	furthest int
}

// NewSender returns the sink of a webhook.
func NewSender(changelog connect.Changelog, client Client) *Sender {
	return &Sender{changelog: changelog, client: client}
}

// Open implements connect.Sink. A receiver cannot be asked what it has.
func (s *Sender) Open(_ context.Context, _ connect.Settings, cursor uint64) (uint64, error) {
	return cursor, nil
}

// Close implements connect.Sink.
func (s *Sender) Close() {}

// Pace implements connect.Sink.
func (s *Sender) Pace() connect.Pace { return connect.Pace{MaxPause: time.Minute} }

// Deliver implements connect.Sink. It returns once the receiver has taken a part that it had not taken before.
func (s *Sender) Deliver(ctx context.Context, settings connect.Settings, commits []read.Commit) (int, error) {
	commit := &commits[0]
	if err := commit.Load(); err != nil {
		return 0, err
	}
	if settings.SkipEmpty && len(commit.Changes) == 0 && !commit.Snapshot {
		s.progress = nil
		return 1, nil
	}
	if s.progress == nil || !s.progress.settings.Equal(settings.Sink) {
		s.progress = &progress{settings: settings.Sink, series: newSeries(s.changelog, *commit, &settings)}
	}
	p := s.progress
	for ; p.next <= p.furthest; p.next++ {
		message := p.series.message(p.next)
		if err := s.client.Send(ctx, settings.Target, message); err != nil {
			explained := explain(err, len(message.Body), len(p.series.parts[p.next]))
			if refusalIn(err).Status == http.StatusConflict {
				p.next = 0 // The receiver lacks an earlier part.
			}
			return 0, explained
		}
	}
	p.furthest = p.next
	if p.next < len(p.series.parts) {
		return 0, nil
	}
	s.progress = nil
	return 1, nil
}
