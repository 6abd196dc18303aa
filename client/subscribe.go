package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"mime"
	"net/http"
	"time"

	"github.com/errata-stream/errata/client/internal/gen"
)

// Commit is all that one version changed, or a snapshot.
type Commit struct {
	// Position is where to resume after this commit, such as "7@c41f09e2".
	Position  string   `json:"position"`
	Version   uint64   `json:"version"`
	Watermark *Time    `json:"watermark"`
	Changes   []Change `json:"changes"`
	// Snapshot means that Changes inserts all the rows, which replace those that the consumer has.
	Snapshot bool `json:"snapshot,omitempty"`
	// Reset marks a snapshot that came because the position could not be served: it
	// has expired, or the job was replaced. Its Version may be below the last one.
	Reset bool `json:"reset,omitempty"`
	Stamp
}

// SubscribeOptions adjusts a subscription. The zero value gives every commit from the first.
type SubscribeOptions struct {
	// After is a position or a bare version to start after. Only a position notices a job that
	// was replaced before the subscription began.
	After string
	// Snapshot starts with the current rows, if After is empty.
	Snapshot bool
	// Key keeps only the changes whose keys start with these parts. Every commit is still
	// delivered.
	Key []string
	// MaxSilence is how long a connection may say nothing before it is replaced. The
	// server sends a heartbeat every 15 seconds, and the default is 45.
	MaxSilence time.Duration
}

// Subscribe ranges over a job's commits, each whole, once and in order, and waits for
// new ones. Once the server has answered, it reconnects for as long as it takes. It ends
// with an error: that of ctx, or one that waiting cannot mend, such as [CodeUnknownJob].
func (c *Client) Subscribe(ctx context.Context, job string, options SubscribeOptions) iter.Seq2[Commit, error] {
	options.MaxSilence = cmp.Or(options.MaxSilence, 45*time.Second)
	return func(yield func(Commit, error) bool) {
		s := subscription{client: c, job: job, options: options}
		for {
			err := s.connect(ctx, yield)
			if err == nil {
				return
			}
			err = c.pause(ctx, &s.backoff, err, s.answered)
			if err != nil {
				yield(Commit{}, err)
				return
			}
		}
	}
}

// subscription is the state that one call of Subscribe keeps from one connection to the next.
type subscription struct {
	client *Client
	job    string
	// options.After advances with each commit, so that a new connection resumes there.
	options SubscribeOptions
	backoff backoff
	// answered is whether the server has ever accepted the subscription. After that, retries never
	// end.
	answered bool
}

var errSilent = errors.New("the connection is silent")

// connect opens one connection, and yields its commits until it fails. It returns nil if the
// consumer stops.
func (s *subscription) connect(ctx context.Context, yield func(Commit, error) bool) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(s.options.MaxSilence, func() { cancel(errSilent) })
	defer watchdog.Stop()
	answer, err := s.client.api.GetChangelog(ctx, s.job, &gen.GetChangelogParams{
		After: optional(s.options.After), Key: keyParameter(s.options.Key),
		Snapshot: optional(s.options.Snapshot && s.options.After == ""),
	})
	if err != nil {
		return connectionFailure(err)
	}
	defer func() { _ = answer.Body.Close() }()
	if answer.StatusCode != http.StatusOK {
		return readError(answer)
	}
	if media, _, _ := mime.ParseMediaType(answer.Header.Get("Content-Type")); media != "text/event-stream" {
		return fmt.Errorf("the answer is not one of Errata's: it is %q", media)
	}
	s.answered = true
	// The job may be replaced before a commit brings a whole position, so the next connection needs this one.
	s.options.After = cmp.Or(answer.Header.Get(positionHeader), s.options.After)
	events := newEventReader(watchedReader{answer.Body, watchdog, s.options.MaxSilence})
	for {
		commit, err := s.readCommit(events)
		if err != nil {
			return err
		}
		s.options.After = commit.Position
		s.backoff = backoff{}
		if !yield(commit, nil) {
			return nil
		}
	}
}

// readCommit reads events up to and including the next commit's marker.
func (s *subscription) readCommit(events *eventReader) (Commit, error) {
	commit := Commit{Changes: []Change{}}
	for {
		event, err := events.next()
		if err != nil {
			return Commit{}, brokenError{fmt.Errorf("the changelog broke off: %w", err)}
		}
		switch event.name {
		case "":
			// A heartbeat shows that the stream is healthy. The preamble, which has no comment, does not.
			if event.comment {
				s.backoff = backoff{}
			}
		case "reset":
			commit = Commit{Changes: []Change{}, Reset: true}
		case "change":
			var change Change
			if err := json.Unmarshal(event.data, &change); err != nil {
				return Commit{}, fmt.Errorf("a change cannot be read: %w", err)
			}
			commit.Changes = append(commit.Changes, change)
		case "commit":
			err := commit.complete(event)
			return commit, err
		}
	}
}

// complete completes a commit from its marker.
func (c *Commit) complete(marker serverEvent) error {
	var m struct {
		Version   uint64
		Watermark *Time
		Changes   int
		Snapshot  bool
		Stamp
	}
	if err := json.Unmarshal(marker.data, &m); err != nil {
		return fmt.Errorf("a commit cannot be read: %w", err)
	}
	if marker.id == "" || m.Changes != len(c.Changes) {
		return brokenError{fmt.Errorf("commit %q came with %d of its %d changes", marker.id, len(c.Changes), m.Changes)}
	}
	c.Position = marker.id
	c.Version = m.Version
	c.Watermark = m.Watermark
	c.Snapshot = m.Snapshot
	c.Stamp = m.Stamp
	for i := range c.Changes {
		c.Changes[i].Version = m.Version
		c.Changes[i].Stamp = m.Stamp
	}
	return nil
}
