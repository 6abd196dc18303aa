package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	replicas = 3
	// jobStreamInfix stands between the cluster's name and a random text in a stream's name.
	jobStreamInfix = "_job_"
)

// errFenced means that another writer has appended to the stream.
var errFenced = errors.New("another node has taken the job over")

// log is a job's stream. Any replica may answer a read, so a read can be behind, and
// only an append shows where the stream ends.
type log struct {
	*bus
	name   string
	stream jetstream.Stream // once it has been read
}

func (l *log) subject(k kind) string {
	if k == checkpoint {
		return l.name + ".checkpoint"
	}
	return l.name + ".journal"
}

func (l *log) create(ctx context.Context) (err error) {
	return retry(ctx, func(ctx context.Context) error {
		l.stream, err = l.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: l.name, Subjects: []string{l.name + ".*"}, Replicas: replicas, Storage: jetstream.FileStorage, AllowDirect: true,
		})
		return err
	})
}

func (l *log) open(ctx context.Context) (_ jetstream.Stream, err error) {
	if l.stream == nil {
		l.stream, err = l.js.Stream(ctx, l.name)
	}
	return l.stream, err
}

// next returns the first message after a sequence number, or nil.
func (l *log) next(ctx context.Context, after uint64) (m *jetstream.RawStreamMsg, err error) {
	err = retry(ctx, func(ctx context.Context) error {
		stream, err := l.open(ctx)
		if err == nil {
			m, err = nextIn(ctx, stream, after)
		}
		return err
	})
	return m, err
}

func nextIn(ctx context.Context, stream jetstream.Stream, after uint64) (*jetstream.RawStreamMsg, error) {
	return nextOf(ctx, stream, ">", after)
}

// nextOf returns a subject's first message after a sequence number, or nil.
func nextOf(ctx context.Context, stream jetstream.Stream, subject string, after uint64) (*jetstream.RawStreamMsg, error) {
	m, err := stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(subject))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	return m, err
}

// purge removes a subject's messages.
func purge(ctx context.Context, stream jetstream.Stream, subject string) error {
	return retry(ctx, func(ctx context.Context) error { return stream.Purge(ctx, jetstream.WithPurgeSubject(subject)) })
}

// leaderState returns a stream's state as its leader has it, with the number of messages of
// each subject that matches a filter.
func leaderState(ctx context.Context, stream jetstream.Stream, filter string) (jetstream.StreamState, error) {
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(filter))
	if err != nil {
		return jetstream.StreamState{}, err
	}
	if info.Cluster == nil || info.Cluster.Leader == "" {
		return jetstream.StreamState{}, errBehind
	}
	return info.State, nil
}

// state returns the leader's state of the stream, with the number of its checkpoint messages.
func (l *log) state(ctx context.Context) (state jetstream.StreamState, err error) {
	err = retry(ctx, func(ctx context.Context) error {
		stream, err := l.open(ctx)
		if err == nil {
			state, err = leaderState(ctx, stream, l.subject(checkpoint))
		}
		return err
	})
	return state, err
}

// read returns a subject's first message after a sequence number, where one is known to exist.
func (l *log) read(ctx context.Context, subject string, after uint64) (m *jetstream.RawStreamMsg, err error) {
	err = retry(ctx, func(ctx context.Context) error {
		stream, err := l.open(ctx)
		if err != nil {
			return err
		}
		m, err = nextOf(ctx, stream, subject, after)
		switch {
		case err != nil:
			return err
		case m == nil:
			return errBehind
		case len(m.Data) < headerBytes:
			return errBroken
		}
		return nil
	})
	return m, err
}

// append stores a message right after a place, or not at all.
func (l *log) append(ctx context.Context, after place, k kind, epoch uint64, payload []byte) (place, error) {
	m := newMessage(after, k, epoch, payload)
	var fenced bool
	err := retry(ctx, func(attempt context.Context) error {
		ack, err := l.js.Publish(attempt, l.subject(k), m, jetstream.WithExpectLastSequence(after.seq), jetstream.WithRetryAttempts(0))
		if err == nil && ack.Sequence != after.seq+1 {
			return fmt.Errorf("%w: a message for slot %d was put in %d", errBroken, after.seq+1, ack.Sequence)
		}
		if err == nil {
			return nil
		}
		// This attempt or an earlier one may have been stored after all, so the slot decides.
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		stream, openErr := l.open(attempt)
		if openErr != nil {
			return err
		}
		if slot, _ := nextIn(attempt, stream, after.seq); slot != nil {
			fenced = slot.Sequence != after.seq+1 || !bytes.Equal(slot.Data, m)
			return nil
		}
		return err
	})
	if err != nil {
		return after, fmt.Errorf("appending to the job's stream in NATS: %w", err)
	}
	if fenced {
		return after, errFenced
	}
	return m.place(after.seq+1, after)
}
