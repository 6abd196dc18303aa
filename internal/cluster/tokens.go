package cluster

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/errata-stream/errata/internal/auth"
)

// tokenStore is the auth.Store of a cluster: a stream with a subject for each token, which is made for the first.
// Unlike a bucket's, its reads go to its leader, so a token is known to every node once it is stored.
type tokenStore struct {
	*bus
	// handle is nil until the stream has been found.
	handle atomic.Pointer[jetstream.Stream]

	// asking is held while the stream is asked for its removals, so that requests share one question.
	asking sync.Mutex
	seen   atomic.Pointer[removalsSeen]
}

// removalsSeen is the answer to a question that was put at some time.
type removalsSeen struct {
	sequence uint64
	err      error
	askedAt  time.Time
}

func (s *tokenStore) streamName() string { return s.name + "_tokens" }

// subject returns that of a name, which is in hex because it may have characters that a subject cannot.
func (s *tokenStore) subject(name string) string {
	return s.streamName() + ".token." + hex.EncodeToString([]byte(name))
}

// removalSubject has a message for the last removal.
func (s *tokenStore) removalSubject() string { return s.streamName() + ".removed" }

func (s *tokenStore) open(ctx context.Context) (jetstream.Stream, error) {
	if handle := s.handle.Load(); handle != nil {
		return *handle, nil
	}
	stream, err := s.js.Stream(ctx, s.streamName())
	if err == nil {
		s.handle.Store(&stream)
	}
	return stream, err
}

func (s *tokenStore) createIfMissing(ctx context.Context) error {
	if s.handle.Load() != nil {
		return nil
	}
	_, err := s.js.CreateStream(ctx, jetstream.StreamConfig{
		Name: s.streamName(), Subjects: []string{s.streamName() + ".>"}, Replicas: replicas, Storage: jetstream.FileStorage,
		MaxMsgsPerSubject: 1, AllowMsgTTL: true,
	})
	return err
}

// last makes one attempt to read a subject's message. It returns an empty one if there is none.
func (s *tokenStore) last(ctx context.Context, subject string) (m *jetstream.RawStreamMsg, _ error) {
	stream, err := s.open(ctx)
	if err == nil {
		m, err = stream.GetLastMsgForSubject(ctx, subject)
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrMsgNotFound) {
		return new(jetstream.RawStreamMsg), nil
	}
	return m, err
}

func tokenFault(err error) error {
	if err == nil {
		return nil
	}
	return unavailable("the issued tokens cannot be reached in NATS (%v)", err)
}

func (s *tokenStore) Get(ctx context.Context, name string) (value []byte, _ error) {
	err := retry(ctx, func(ctx context.Context) error {
		m, err := s.last(ctx, s.subject(name))
		if err == nil {
			value = m.Data
		}
		return err
	})
	return value, tokenFault(err)
}

func (s *tokenStore) Swap(ctx context.Context, name string, old, value []byte, expires time.Time) (isStored bool, _ error) {
	err := retry(ctx, func(ctx context.Context) error {
		if err := s.createIfMissing(ctx); err != nil {
			return err
		}
		present, err := s.last(ctx, s.subject(name))
		if err != nil {
			return err
		}
		isStored = bytes.Equal(present.Data, value) // An attempt that timed out may have stored it.
		if isStored || !bytes.Equal(present.Data, old) {
			return nil
		}
		options := []jetstream.PublishOpt{jetstream.WithExpectLastSequencePerSubject(present.Sequence), jetstream.WithRetryAttempts(0)}
		// NATS counts in whole seconds, and in nanoseconds that reach to the year 2262.
		if ttl := time.Until(expires); !expires.IsZero() && ttl < 100*365*24*time.Hour {
			options = append(options, jetstream.WithMsgTTL(max(ttl, 0).Truncate(time.Second)+2*time.Second))
		}
		_, err = s.js.Publish(ctx, s.subject(name), value, options...)
		isStored = err == nil
		return err
	})
	return isStored, tokenFault(err)
}

func (s *tokenStore) Remove(ctx context.Context, name string) error {
	err := retry(ctx, func(ctx context.Context) error {
		stream, err := s.open(ctx)
		if err != nil {
			return err
		}
		if err := stream.Purge(ctx, jetstream.WithPurgeSubject(s.subject(name))); err != nil {
			return err
		}
		_, err = s.js.Publish(ctx, s.removalSubject(), []byte{1})
		return err
	})
	s.asking.Lock()
	defer s.asking.Unlock()
	s.seen.Store(nil)
	return tokenFault(err)
}

// Removals returns the sequence number of the last removal.
func (s *tokenStore) Removals(ctx context.Context) (uint64, error) {
	arrived := time.Now()
	isFresh := func(seen *removalsSeen) bool { return seen != nil && arrived.Sub(seen.askedAt) < auth.MaxStaleness }
	if seen := s.seen.Load(); isFresh(seen) {
		return seen.sequence, seen.err
	}
	s.asking.Lock()
	defer s.asking.Unlock()
	seen := s.seen.Load()
	if !isFresh(seen) {
		seen = s.askForRemovals(context.WithoutCancel(ctx))
		s.seen.Store(seen)
	}
	return seen.sequence, seen.err
}

func (s *tokenStore) askForRemovals(ctx context.Context) *removalsSeen {
	seen := new(removalsSeen)
	seen.err = tokenFault(retry(ctx, func(ctx context.Context) error {
		seen.askedAt = time.Now()
		m, err := s.last(ctx, s.removalSubject())
		if err == nil {
			seen.sequence = m.Sequence
		}
		return err
	}))
	return seen
}

// Names returns all the names after one, since NATS lists subjects in no order.
func (s *tokenStore) Names(ctx context.Context, after string) (names []string, _ error) {
	var state jetstream.StreamState
	err := repeat(ctx, appendTimeout, func() error {
		ctx, cancel := context.WithTimeout(ctx, appendTimeout/3)
		defer cancel()
		stream, err := s.js.Stream(ctx, s.streamName()) // Asking for the state changes a handle, so this has its own.
		if err == nil {
			state, err = leaderState(ctx, stream, s.subject("")+"*")
		}
		return err
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, nil
	}
	for subject := range state.Subjects {
		if name, err := hex.DecodeString(strings.TrimPrefix(subject, s.subject(""))); err == nil && string(name) > after {
			names = append(names, string(name))
		}
	}
	slices.Sort(names)
	return names, tokenFault(err)
}
