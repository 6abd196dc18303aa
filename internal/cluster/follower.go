package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/errata-stream/errata/internal/invariant"
	"github.com/errata-stream/errata/internal/store"
)

// maxApplyBytes is about how many bytes of a stream a follower applies in one transaction.
const maxApplyBytes = 16 << 20

// follower keeps this node's copy of a job's file up to date with the job's stream. Only one
// goroutine may use it at a time.
type follower struct {
	jobStream
	file store.File
	// end is the position of the last message that was read or written.
	end position
	// upToDate is whether the file has every whole transaction up to end. A failed read or append
	// clears it, and catchUp sets it again.
	upToDate bool
	// bytesSinceCheckpoint estimates the cost of reading the stream from its last checkpoint.
	bytesSinceCheckpoint int64
}

// catchUp applies what the stream has and the file lacks. A file that is missing, damaged
// or too far behind is replaced by the last checkpoint.
func (f *follower) catchUp(ctx context.Context) error {
	if f.upToDate {
		if m, err := f.next(ctx, f.end.seq); m == nil {
			return err
		}
	}
	f.upToDate = false
	err := f.applyTail(ctx)
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, store.ErrDamaged) || errors.Is(err, errPurged) || errors.Is(err, errReplaced) {
		err = f.download(ctx)
		if err == nil {
			err = f.applyTail(ctx)
		}
	}
	f.upToDate = err == nil
	return err
}

// errPurged means that the next message is no longer in the stream. The stream is broken unless a
// checkpoint covers that message.
var errPurged = fmt.Errorf("%w: messages are missing", errStreamBroken)

// errReplaced means that the next message gives the job another file.
var errReplaced = errors.New("the job has a new file")

// applyTail reads the stream from the position that is stored in the file, and applies every whole
// transaction that it finds.
func (f *follower) applyTail(ctx context.Context) (err error) {
	cache, err := store.OpenCache(f.file.Path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cache.Close()) }()
	mark, err := cache.Mark()
	if err != nil {
		return err
	}
	// A new job's file has no mark, which gives the zero position.
	f.end = decodePosition(mark)
	t := tail{complete: f.end}
	stored := f.end
	for {
		raw, err := f.next(ctx, f.end.seq)
		if err != nil {
			return err
		}
		if raw != nil {
			if raw.Sequence != f.end.seq+1 {
				return errPurged
			}
			if err := f.addToTail(&t, raw); err != nil {
				return err
			}
		}
		if t.complete != stored && (raw == nil || t.bytes >= maxApplyBytes) {
			if err := cache.Apply(t.records, t.complete.encode()); err != nil {
				return err
			}
			stored = t.complete
			t.records = nil
			t.bytes = 0
		}
		if raw == nil {
			return nil
		}
	}
}

// tail collects the transactions that were read from the stream and are not yet in the file.
type tail struct {
	// records are the whole transactions, and bytes is about their total size.
	records [][]byte
	bytes   int
	// complete is the position of the last message that left no transaction unfinished.
	complete position
	// parts is the start of the record of a transaction whose last part has not been read.
	parts []byte
}

// addToTail checks that a message follows the last one that was read, and adds it to the tail.
func (f *follower) addToTail(t *tail, raw *jetstream.RawStreamMsg) error {
	m := message(raw.Data)
	at, err := m.position(raw.Sequence, f.end)
	if err != nil {
		return err
	}
	if m.kind() == kindReplace {
		return errReplaced
	}
	if invariant.Enabled {
		checkEpoch(f.end, m.kind(), m.epoch())
		checkParts(t, m.kind())
	}
	f.end = at
	f.countBytes(m.kind(), len(m))
	switch m.kind() {
	case kindPart:
		t.parts = append(t.parts, m.payload()...)
		return nil
	case kindLastPart:
		t.bytes += len(t.parts) + len(m)
		t.parts = append(t.parts, m.payload()...)
		t.records = append(t.records, t.parts)
	}
	t.parts = nil
	t.complete = at
	return nil
}

// countBytes adds one message to bytesSinceCheckpoint.
func (f *follower) countBytes(k messageKind, size int) {
	// Reading one more message costs about as much as reading this many more bytes.
	const messageBytes = 2 << 10
	f.bytesSinceCheckpoint += int64(size) + messageBytes
	if k.isCheckpoint() {
		f.bytesSinceCheckpoint = 0
	}
}

// lastCheckpoint returns the object names and the position of the stream's latest checkpoint.
func (f *follower) lastCheckpoint(ctx context.Context) (objects []string, at position, err error) {
	err = retry(ctx, func(ctx context.Context) error {
		stream, err := f.open(ctx)
		if err != nil {
			return err
		}
		raw, err := stream.GetLastMsgForSubject(ctx, f.subject(kindCheckpoint))
		if err != nil {
			return err
		}
		objects, at, err = message(raw.Data).checkpoint(raw.Sequence)
		return err
	})
	return objects, at, err
}

// download replaces the job's file with the latest checkpoint.
func (f *follower) download(ctx context.Context) error {
	objects, at, err := f.lastCheckpoint(ctx)
	if err != nil {
		return fmt.Errorf("finding the job's checkpoint: %w", err)
	}
	scratch := f.file.Scratch()
	defer func() { _ = os.Remove(scratch) }()
	if err := f.fetch(ctx, objects[0], scratch); err != nil {
		return fmt.Errorf("reading the checkpoint %s: %w", objects[0], err)
	}
	// Committing the position to the downloaded file also syncs it, before the rename.
	cache, err := store.OpenCache(scratch)
	if err != nil {
		return err
	}
	if err := errors.Join(f.applyObjects(ctx, cache, objects[1:], at), cache.Close()); err != nil {
		return err
	}
	return os.Rename(scratch, f.file.Path)
}

// applyObjects takes the steps that some objects have, and stores the position that they lead to.
func (f *follower) applyObjects(ctx context.Context, cache *store.Cache, objects []string, at position) error {
	for _, object := range objects {
		var steps bytes.Buffer
		if err := f.objects.get(ctx, object, &steps); err != nil {
			return fmt.Errorf("reading the checkpoint %s: %w", object, err)
		}
		if err := cache.Apply([][]byte{steps.Bytes()}, nil); err != nil {
			return err
		}
	}
	return cache.Apply(nil, at.encode())
}

// discardIfOutdated deletes the job's file if the stream has a later checkpoint. That may have replaced
// the file, for the sake of an erasure.
func (f *follower) discardIfOutdated(ctx context.Context) error {
	if f.file.Bytes() == 0 {
		return nil
	}
	_, at, err := f.lastCheckpoint(ctx)
	if err != nil {
		return err
	}
	if f.end == (position{}) {
		f.end = storedPosition(f.file.Path)
	}
	if f.end.seq < at.seq {
		f.file.Discard()
		f.upToDate = false
	}
	return nil
}

// storedPosition returns the position that a file has reached, or the zero one if it cannot be read.
func storedPosition(path string) position {
	cache, err := store.OpenCache(path)
	if err != nil {
		return position{}
	}
	defer func() { _ = cache.Close() }() // The file was only read.
	mark, _ := cache.Mark()
	return decodePosition(mark)
}

// fetch copies an object to a local path.
func (f *follower) fetch(ctx context.Context, object, path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	err = f.objects.get(ctx, object, file)
	return errors.Join(err, file.Close())
}
