package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A checkpoint is a copy of the job's file, under a name that is never used again. It
// counts once a message in the stream names it.

const (
	// One is due when the stream has grown by twice the file, and by at least this.
	minUnsavedBytes = 16 << 20
	checkpointPause = 10 * time.Second // after one that failed
)

// upload stores a file as the checkpoint of a place, and returns the payload that names it.
func (l *log) upload(ctx context.Context, path string, at place) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // it was only read
	name := objectName(l.name, at) + rand.Text()
	if err := l.objects.put(ctx, name, file, l.maxPayload()); err != nil {
		return nil, fmt.Errorf("storing a checkpoint in NATS: %w", err)
	}
	return append(at.encode(), name...), nil
}

// objectName is the start of the names of a place's checkpoints. Those of a stream sort
// as their places do.
func objectName(stream string, at place) string { return fmt.Sprintf("%s/%020d-", stream, at.seq) }

var objectNamePattern = regexp.MustCompile(`^(.+)/(\d{20})-`)

// parseObjectName returns the stream that a checkpoint is of, and its place's sequence number.
func parseObjectName(name string) (stream string, seq uint64, ok bool) {
	parts := objectNamePattern.FindStringSubmatch(name)
	if parts == nil {
		return "", 0, false
	}
	seq, err := strconv.ParseUint(parts[2], 10, 64)
	return parts[1], seq, err == nil
}

// deleteObjects deletes a stream's checkpoints from before a place.
func (l *log) deleteObjects(ctx context.Context, before place) error {
	listing, err := l.objects.list(ctx)
	if err != nil {
		return err
	}
	for _, name := range listing.names {
		stream, seq, ok := parseObjectName(name)
		if !ok || stream != l.name || seq >= before.seq {
			continue
		}
		if err := l.objects.delete(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// abandoned returns those of a stream's objects that no message names, or ever will. An
// owner names its uploads in the order of their places, and names none once another owner
// has claimed the stream.
func (l *log) abandoned(ctx context.Context, objects []string) ([]string, error) {
	state, err := l.state(ctx)
	if err != nil {
		return nil, err
	}
	named := map[string]bool{}
	var newest place
	var after uint64
	for range state.Subjects[l.subject(checkpoint)] {
		m, err := l.read(ctx, l.subject(checkpoint), after)
		if err != nil {
			return nil, err
		}
		object, at, err := message(m.Data).checkpoint()
		if err != nil {
			return nil, err
		}
		named[object], newest, after = true, at, m.Sequence
	}
	if len(named) == 0 {
		return nil, errBroken // a job's stream always has a checkpoint
	}
	var abandoned []string
	for _, name := range objects {
		if named[name] {
			continue
		}
		_, seq, _ := parseObjectName(name)
		superseded := seq <= newest.seq
		if !superseded {
			superseded, err = l.changedOwner(ctx, seq, state.LastSeq)
		}
		if err != nil {
			return nil, err
		}
		if superseded {
			abandoned = append(abandoned, name)
		}
	}
	return abandoned, nil
}

// changedOwner reports whether the message at one sequence number is from an earlier owner
// than the message at another.
func (l *log) changedOwner(ctx context.Context, from, to uint64) (bool, error) {
	if from >= to {
		return false, nil
	}
	earlier, err := l.read(ctx, ">", from-1)
	if err != nil {
		return false, err
	}
	later, err := l.read(ctx, ">", to-1)
	if err != nil {
		return false, err
	}
	// A later message in the place of either means that the stream was purged meanwhile.
	exact := earlier.Sequence == from && later.Sequence == to
	return exact && message(earlier.Data).epoch() < message(later.Data).epoch(), nil
}

// saveIfDue starts a checkpoint in the background, under the journal's lock.
func (j *journal) saveIfDue() {
	if j.saving || j.unsaved < minUnsavedBytes || j.unsaved < 2*j.file.Bytes() {
		return
	}
	j.saving = true
	j.background.Go(func() {
		if err := j.save(); err != nil && j.owning.Err() == nil {
			j.logger.Warn("a checkpoint in NATS failed", "job", j.file.Job, "error", err)
			sleep(j.owning, checkpointPause)
		}
		j.mu.Lock()
		defer j.mu.Unlock()
		j.saving = false
	})
}

// save takes a checkpoint, and frees what the one before it covers. So a node that is a
// little behind can still follow.
func (j *journal) save() error {
	_, previous, err := j.lastCheckpoint(j.owning)
	if err != nil {
		return err
	}
	scratch := j.file.Scratch()
	defer func() { _ = os.Remove(scratch) }()
	at, err := j.copyTo(scratch)
	if err != nil {
		return err
	}
	payload, err := j.upload(j.owning, scratch, at)
	if err != nil {
		return err
	}
	j.mu.Lock()
	err = j.write(checkpoint, payload)
	j.mu.Unlock()
	if err != nil {
		return err
	}
	err = retry(j.owning, func(ctx context.Context) error {
		return j.stream.Purge(ctx, jetstream.WithPurgeSequence(previous.seq+1))
	})
	return errors.Join(err, j.deleteObjects(j.owning, previous))
}

// copyTo writes the file to this disk first, since it cannot grow while it is read.
func (j *journal) copyTo(path string) (at place, err error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return at, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	j.mu.Lock()
	if !j.known {
		j.mu.Unlock()
		return at, errUnsure
	}
	at = j.end
	snapshot, err := j.store.BeginCopy()
	j.mu.Unlock()
	if err != nil {
		return at, err
	}
	return at, snapshot.Finish(file)
}
