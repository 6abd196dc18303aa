package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A checkpoint is a copy of the job's file, under a name that is never used again. It
// counts once a message in the stream names it.

const (
	// A checkpoint is due when the stream has grown by twice the size of the job's file, and by at
	// least minCheckpointGrowth bytes.
	minCheckpointGrowth = 16 << 20
	// checkpointPause is the wait after a checkpoint that failed.
	checkpointPause = 10 * time.Second
)

// upload stores a file as the checkpoint at a position. It returns the payload of the message that
// will name the checkpoint.
func (s *jobStream) upload(ctx context.Context, path string, at position) ([]byte, error) {
	name, err := s.uploadFile(ctx, path, at)
	return append(at.encode(), name...), err
}

// uploadFile is uploadObject for the content of a file.
func (s *jobStream) uploadFile(ctx context.Context, path string, at position) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }() // The file was only read.
	return s.uploadObject(ctx, file, at)
}

// uploadObject stores an object while the stream is at a position, and returns its name.
func (s *jobStream) uploadObject(ctx context.Context, content io.Reader, at position) (string, error) {
	name := objectName(s.name, at) + rand.Text()
	if err := s.objects.put(ctx, name, content, s.maxPayload()); err != nil {
		return "", fmt.Errorf("storing a checkpoint in NATS: %w", err)
	}
	return name, nil
}

// objectName returns the prefix of the names of the checkpoints at a position. The names of one
// stream's checkpoints sort in the order of their positions.
func objectName(stream string, at position) string { return fmt.Sprintf("%s/%020d-", stream, at.seq) }

var objectNamePattern = regexp.MustCompile(`^(.+)/(\d{20})-`)

// parseObjectName returns the stream that a checkpoint belongs to, and the sequence number of its
// position.
func parseObjectName(name string) (stream string, seq uint64, ok bool) {
	parts := objectNamePattern.FindStringSubmatch(name)
	if parts == nil {
		return "", 0, false
	}
	seq, err := strconv.ParseUint(parts[2], 10, 64)
	return parts[1], seq, err == nil
}

// deleteCheckpoints deletes the stream's checkpoints whose positions are before the given one, but for some objects.
func (s *jobStream) deleteCheckpoints(ctx context.Context, before position, except ...string) error {
	listing, err := s.objects.list(ctx)
	if err != nil {
		return err
	}
	for _, name := range listing.names {
		stream, seq, ok := parseObjectName(name)
		if !ok || stream != s.name || seq >= before.seq || slices.Contains(except, name) {
			continue
		}
		if err := s.objects.delete(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// abandonedCheckpoints returns those of a stream's objects that no message names and that none ever
// will. An owner names its uploads in the order of their positions, and names none once another
// owner has claimed the stream.
func (s *jobStream) abandonedCheckpoints(ctx context.Context, objects []string) ([]string, error) {
	state, err := s.state(ctx)
	if err != nil {
		return nil, err
	}
	named := map[string]bool{}
	var newest position
	var after uint64
	for range state.Subjects[s.subject(kindCheckpoint)] {
		m, err := s.read(ctx, s.subject(kindCheckpoint), after)
		if err != nil {
			return nil, err
		}
		names, at, err := message(m.Data).checkpoint(m.Sequence)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			named[name] = true
		}
		newest = at
		after = m.Sequence
	}
	if len(named) == 0 {
		return nil, errStreamBroken // A job's stream always has a checkpoint.
	}
	var abandoned []string
	for _, name := range objects {
		if named[name] {
			continue
		}
		_, seq, _ := parseObjectName(name)
		superseded := seq <= newest.seq
		if !superseded {
			superseded, err = s.changedOwner(ctx, seq, state.LastSeq)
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
func (s *jobStream) changedOwner(ctx context.Context, from, to uint64) (bool, error) {
	if from >= to {
		return false, nil
	}
	earlier, err := s.read(ctx, ">", from-1)
	if err != nil {
		return false, err
	}
	later, err := s.read(ctx, ">", to-1)
	if err != nil {
		return false, err
	}
	// A later message in the place of either means that the stream was purged meanwhile.
	exact := earlier.Sequence == from && later.Sequence == to
	return exact && message(earlier.Data).epoch() < message(later.Data).epoch(), nil
}

// checkpointIfDue starts a checkpoint in the background if one is due. The caller holds c.mu.
func (c *commitLog) checkpointIfDue() {
	if c.checkpointing || c.bytesSinceCheckpoint < minCheckpointGrowth || c.bytesSinceCheckpoint < 2*c.file.Bytes() {
		return
	}
	c.checkpointing = true
	c.background.Go(func() {
		if err := c.takeCheckpoint(); err != nil && c.owning.Err() == nil {
			c.logger.Warn("a checkpoint in NATS failed", "job", c.file.Job, "error", err)
			sleep(c.owning, checkpointPause)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.checkpointing = false
	})
}

// takeCheckpoint uploads a copy of the job's file and names it in the stream. It frees only the
// messages that the previous checkpoint covers, so a follower that is a little behind needs no
// download.
func (c *commitLog) takeCheckpoint() error {
	_, previous, err := c.lastCheckpoint(c.owning)
	if err != nil {
		return err
	}
	scratch := c.file.Scratch()
	defer func() { _ = os.Remove(scratch) }()
	at, err := c.copyTo(scratch)
	if err != nil {
		return err
	}
	payload, err := c.upload(c.owning, scratch, at)
	if err != nil {
		return err
	}
	c.mu.Lock()
	err = c.write(kindCheckpoint, payload)
	c.mu.Unlock()
	if err != nil {
		return err
	}
	err = retry(c.owning, func(ctx context.Context) error {
		return c.handle.Purge(ctx, jetstream.WithPurgeSequence(previous.seq+1))
	})
	return errors.Join(err, c.deleteCheckpoints(c.owning, previous))
}

// copyTo copies the job's file to a local path, and returns the position that the copy has reached.
// The job's file cannot grow while it is being copied, so it is not uploaded directly.
func (c *commitLog) copyTo(path string) (at position, err error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return at, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	c.mu.Lock()
	if !c.upToDate {
		c.mu.Unlock()
		return at, errOutcomeUnknown
	}
	at = c.end
	snapshot, err := c.store.BeginCopy()
	c.mu.Unlock()
	if err != nil {
		return at, err
	}
	return at, snapshot.Finish(file)
}
