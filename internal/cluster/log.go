package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	replicas = 3
	// attemptTimeout is for one request to NATS, and appendTimeout for all the attempts at
	// one message: long enough for a stream to elect another leader.
	attemptTimeout = 1500 * time.Millisecond
	appendTimeout  = 15 * time.Second
	retryPause     = 50 * time.Millisecond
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
	m, err := stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(">"))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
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
		} else if err == nil {
			return nil
		}
		// This attempt or an earlier one may have been stored after all, so the slot decides.
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		if stream, openErr := l.open(attempt); openErr != nil {
			return err
		} else if slot, _ := nextIn(attempt, stream, after.seq); slot != nil {
			fenced = slot.Sequence != after.seq+1 || !bytes.Equal(slot.Data, m)
			return nil
		}
		return err
	})
	if err != nil {
		return after, fmt.Errorf("appending to the job's stream in NATS: %w", err)
	} else if fenced {
		return after, errFenced
	}
	return m.place(after.seq+1, after)
}

// retry repeats an attempt until it succeeds, or for appendTimeout.
func retry(ctx context.Context, attempt func(context.Context) error) error {
	for began := time.Now(); ; {
		limited, cancel := context.WithTimeout(ctx, attemptTimeout)
		err := attempt(limited)
		if cancel(); err == nil || errors.Is(err, errBroken) || errors.Is(err, jetstream.ErrStreamNotFound) || time.Since(began) > appendTimeout {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(retryPause):
		}
	}
}
