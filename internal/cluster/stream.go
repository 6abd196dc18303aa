package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/errata-stream/errata/internal/invariant"
)

const (
	// replicas is how many NATS servers keep each stream and bucket.
	replicas = 3
	// jobStreamInfix stands between the cluster's name and a random text in a stream's name.
	jobStreamInfix = "_job_"
)

// errFenced means that another writer has appended to the stream.
var errFenced = errors.New("another node has taken the job over")

// jobStream is the NATS stream of one job. Any replica may answer a read, so a read can be out of
// date. Only an append shows where the stream ends.
type jobStream struct {
	*bus
	name string
	// handle is the NATS client's handle. It is nil until create or open has succeeded.
	handle jetstream.Stream
}

// subject returns the subject for a kind of message. Checkpoints have their own, so that one
// request finds the latest. The names are stored.
func (s *jobStream) subject(k messageKind) string {
	if k.isCheckpoint() {
		return s.name + ".checkpoint"
	}
	return s.name + ".journal"
}

// create makes the stream in NATS, empty.
func (s *jobStream) create(ctx context.Context) (err error) {
	return retry(ctx, func(ctx context.Context) error {
		s.handle, err = s.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: s.name, Subjects: []string{s.name + ".*"}, Replicas: replicas, Storage: jetstream.FileStorage, AllowDirect: true,
		})
		return err
	})
}

// open returns the client's handle for the stream, which it looks up on the first call.
func (s *jobStream) open(ctx context.Context) (_ jetstream.Stream, err error) {
	if s.handle == nil {
		s.handle, err = s.js.Stream(ctx, s.name)
	}
	return s.handle, err
}

// next returns the first message after a sequence number, or nil if the replica that answers has
// none.
func (s *jobStream) next(ctx context.Context, after uint64) (m *jetstream.RawStreamMsg, err error) {
	err = retry(ctx, func(ctx context.Context) error {
		stream, err := s.open(ctx)
		if err == nil {
			m, err = nextMessage(ctx, stream, after)
		}
		return err
	})
	return m, err
}

// nextMessage returns the first message of any subject after a sequence number, or nil.
func nextMessage(ctx context.Context, stream jetstream.Stream, after uint64) (*jetstream.RawStreamMsg, error) {
	return nextOnSubject(ctx, stream, ">", after)
}

// nextOnSubject returns a subject's first message after a sequence number, or nil.
func nextOnSubject(ctx context.Context, stream jetstream.Stream, subject string, after uint64) (*jetstream.RawStreamMsg, error) {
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

// leaderState returns a stream's state as its leader has it, with the number of messages of each
// subject that matches a filter. It returns errReplicaBehind while the stream has no leader.
func leaderState(ctx context.Context, stream jetstream.Stream, filter string) (jetstream.StreamState, error) {
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(filter))
	if err != nil {
		return jetstream.StreamState{}, err
	}
	if info.Cluster == nil || info.Cluster.Leader == "" {
		return jetstream.StreamState{}, errReplicaBehind
	}
	return info.State, nil
}

// state returns the leader's state of the stream, with the number of its checkpoint messages.
func (s *jobStream) state(ctx context.Context) (state jetstream.StreamState, err error) {
	err = retry(ctx, func(ctx context.Context) error {
		stream, err := s.open(ctx)
		if err == nil {
			state, err = leaderState(ctx, stream, s.subject(kindCheckpoint))
		}
		return err
	})
	return state, err
}

// read returns a subject's first message after a sequence number. The caller knows that there is
// one, so read asks again if a replica lacks it.
func (s *jobStream) read(ctx context.Context, subject string, after uint64) (m *jetstream.RawStreamMsg, err error) {
	err = retry(ctx, func(ctx context.Context) error {
		stream, err := s.open(ctx)
		if err != nil {
			return err
		}
		m, err = nextOnSubject(ctx, stream, subject, after)
		switch {
		case err != nil:
			return err
		case m == nil:
			return errReplicaBehind
		case len(m.Data) < headerBytes:
			return errStreamBroken
		}
		return nil
	})
	return m, err
}

// append stores a message directly after a position, or not at all, and returns the message's
// position. It returns errFenced if another writer's message is in that slot.
func (s *jobStream) append(ctx context.Context, after position, k messageKind, epoch uint64, payload []byte) (position, error) {
	if invariant.Enabled {
		checkEpoch(after, k, epoch)
	}
	m := newMessage(after, k, epoch, payload)
	var fenced bool
	err := retry(ctx, func(attempt context.Context) error {
		ack, err := s.js.Publish(attempt, s.subject(k), m, jetstream.WithExpectLastSequence(after.seq), jetstream.WithRetryAttempts(0))
		if err == nil && ack.Sequence != after.seq+1 {
			return fmt.Errorf("%w: a message for slot %d was put in %d", errStreamBroken, after.seq+1, ack.Sequence)
		}
		if err == nil {
			return nil
		}
		// This attempt or an earlier one may have been stored after all, so the slot decides.
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		stream, openErr := s.open(attempt)
		if openErr != nil {
			return err
		}
		if slot, _ := nextMessage(attempt, stream, after.seq); slot != nil {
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
	return m.position(after.seq+1, after)
}

// createWithCheckpoint makes the stream of a new job, with the file at path as its first checkpoint.
func (s *jobStream) createWithCheckpoint(ctx context.Context, path string) error {
	if err := s.create(ctx); err != nil {
		return err
	}
	payload, err := s.upload(ctx, path, position{})
	if err != nil {
		return err
	}
	_, err = s.append(ctx, position{}, kindCheckpoint, 0, payload)
	return err
}

// markForDeletion records that the stream is being deleted, so that the sweeper can finish the
// deletion if it is interrupted.
func (s *jobStream) markForDeletion(ctx context.Context) error {
	return retry(ctx, func(ctx context.Context) error {
		_, err := s.jobs.Put(ctx, deletingPrefix+s.name, []byte{1})
		return err
	})
}

// isMarkedForDeletion reports whether the stream has that mark. It reads from any replica, so it
// may miss a mark that is new.
func (s *jobStream) isMarkedForDeletion(ctx context.Context) (marked bool, err error) {
	err = retry(ctx, func(ctx context.Context) error {
		mark, err := nextOnSubject(ctx, s.jobs.stream, s.jobs.subject(deletingPrefix+s.name), 0)
		marked = mark != nil
		return err
	})
	return marked, err
}

// destroy deletes the stream, its mark for deletion and its checkpoints.
func (s *jobStream) destroy(ctx context.Context) error {
	err := retry(ctx, func(ctx context.Context) error { return s.js.DeleteStream(ctx, s.name) })
	if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	// Deleting the key would leave a tombstone, which every node that joins would read.
	if err := purge(ctx, s.jobs.stream, s.jobs.subject(deletingPrefix+s.name)); err != nil {
		return err
	}
	return s.deleteCheckpoints(ctx, position{seq: math.MaxUint64})
}
