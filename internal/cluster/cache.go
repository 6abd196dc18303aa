package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/errata-stream/errata/internal/store"
)

// maxApplyBytes is how much of a stream goes into one transaction of a cache.
const maxApplyBytes = 16 << 20

// follower keeps a job's file up with its stream. One goroutine uses it at a time.
type follower struct {
	log
	file store.File
	// end is the last message that was read or written, and known is whether the file has
	// every whole transaction up to it.
	end   place
	known bool
	// unsaved is about the bytes of stream since its last checkpoint.
	unsaved int64
}

// catchUp applies what the stream has and the file lacks. A file that is missing, damaged
// or too far behind is replaced by the last checkpoint.
func (f *follower) catchUp(ctx context.Context) error {
	if f.known {
		if m, err := f.next(ctx, f.end.seq); m == nil {
			return err
		}
	}
	f.known = false
	err := f.applyTail(ctx)
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, store.ErrDamaged) || errors.Is(err, errPurged) {
		err = f.download(ctx)
		if err == nil {
			err = f.applyTail(ctx)
		}
	}
	f.known = err == nil
	return err
}

// errPurged is errBroken, unless a checkpoint covers what is missing.
var errPurged = fmt.Errorf("%w: messages are missing", errBroken)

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
	f.end = decodePlace(mark) // a new job's file has none
	t := tail{whole: f.end}
	for stored := f.end; ; {
		raw, err := f.next(ctx, f.end.seq)
		if err != nil {
			return err
		}
		if raw != nil {
			if raw.Sequence != f.end.seq+1 {
				return errPurged
			}
			if err := f.take(&t, raw); err != nil {
				return err
			}
		}
		if t.whole != stored && (raw == nil || t.bytes >= maxApplyBytes) {
			if err := cache.Apply(t.records, t.whole.encode()); err != nil {
				return err
			}
			stored, t.records, t.bytes = t.whole, nil, 0
		}
		if raw == nil {
			return nil
		}
	}
}

// tail is the transactions that were read and are yet to be applied.
type tail struct {
	records [][]byte
	bytes   int
	whole   place  // where the last of them ends, or a later message that is not a part
	parts   []byte // of the next
}

func (f *follower) take(t *tail, raw *jetstream.RawStreamMsg) error {
	m := message(raw.Data)
	at, err := m.place(raw.Sequence, f.end)
	if err != nil {
		return err
	}
	f.end = at
	f.weigh(m.kind(), len(m))
	switch m.kind() {
	case part:
		t.parts = append(t.parts, m.payload()...)
		return nil
	case lastPart:
		t.records, t.bytes = append(t.records, append(t.parts, m.payload()...)), t.bytes+len(t.parts)+len(m)
	}
	t.parts, t.whole = nil, at
	return nil
}

func (f *follower) weigh(k kind, size int) {
	const messageBytes = 2 << 10 // what reading one more costs
	f.unsaved += int64(size) + messageBytes
	if k == checkpoint {
		f.unsaved = 0
	}
}

// lastCheckpoint returns an object's name, and the place that it is of.
func (f *follower) lastCheckpoint(ctx context.Context) (object string, at place, err error) {
	err = retry(ctx, func(ctx context.Context) error {
		stream, err := f.open(ctx)
		if err != nil {
			return err
		}
		raw, err := stream.GetLastMsgForSubject(ctx, f.subject(checkpoint))
		if err != nil {
			return err
		}
		object, at, err = message(raw.Data).checkpoint()
		return err
	})
	return object, at, err
}

func (f *follower) download(ctx context.Context) error {
	object, at, err := f.lastCheckpoint(ctx)
	if err != nil {
		return fmt.Errorf("finding the job's checkpoint: %w", err)
	}
	scratch := f.file.Scratch()
	defer func() { _ = os.Remove(scratch) }()
	if err := f.fetch(ctx, object, scratch); err != nil {
		return fmt.Errorf("reading the checkpoint %s: %w", object, err)
	}
	cache, err := store.OpenCache(scratch) // which syncs it
	if err != nil {
		return err
	}
	if err := errors.Join(cache.Apply(nil, at.encode()), cache.Close()); err != nil {
		return err
	}
	return os.Rename(scratch, f.file.Path)
}

func (f *follower) fetch(ctx context.Context, object, path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	err = f.objects.get(ctx, object, file)
	return errors.Join(err, file.Close())
}
