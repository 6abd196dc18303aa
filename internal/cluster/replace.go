package cluster

import (
	"bytes"
	"cmp"
	"context"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/errata-stream/errata/internal/store"
)

// maxStepBytes is about the most that one object has of a replacement's steps.
const maxStepBytes = 16 << 20

// replacement is a store.Replacement. It uploads a file, and then the steps that the file takes, while the job
// goes on in its stream. One message then names them all. No checkpoint is taken meanwhile, since the sweeper
// would take the earlier uploads for abandoned.
type replacement struct {
	ctx context.Context
	log *commitLog
	// at is where the stream was when the replacement began.
	at      position
	objects []string
	// steps are those that have yet to be uploaded.
	steps []byte
	// mayCount is whether the message may be in the stream.
	mayCount bool
}

// BeginReplacement implements store.CommitLog.
func (c *commitLog) BeginReplacement(ctx context.Context, path string) (store.Replacement, error) {
	r := &replacement{ctx: ctx, log: c}
	for !r.holdCheckpoints() {
		if !sleep(ctx, retryPause) || c.owning.Err() != nil {
			return nil, cmp.Or(ctx.Err(), errFenced)
		}
	}
	name, err := c.uploadFile(ctx, path, r.at)
	if err != nil {
		r.Close()
		return nil, err
	}
	r.objects = []string{name}
	return r, nil
}

// holdCheckpoints keeps checkpoints from starting. It returns false if one is being taken.
func (r *replacement) holdCheckpoints() bool {
	c := r.log
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.checkpointing {
		return false
	}
	c.checkpointing = true
	r.at = c.end
	return true
}

func (r *replacement) Add(record []byte) error {
	r.steps = append(r.steps, record...)
	if len(r.steps) < maxStepBytes {
		return nil
	}
	return r.Flush()
}

func (r *replacement) Flush() error {
	if len(r.steps) == 0 {
		return nil
	}
	name, err := r.log.uploadObject(r.ctx, bytes.NewReader(r.steps), r.at)
	if err != nil {
		return err
	}
	r.objects = append(r.objects, name)
	r.steps = nil
	return nil
}

func (r *replacement) Commit(install func(mark []byte) (*store.Store, error)) error {
	if err := r.Flush(); err != nil {
		return err
	}
	c := r.log
	c.mu.Lock()
	defer c.mu.Unlock()
	r.mayCount = true
	if err := c.write(kindReplace, append(c.end.encode(), strings.Join(r.objects, "\n")...)); err != nil {
		return err
	}
	// The file is behind the stream until install succeeds, and stays so if that fails.
	c.upToDate = false
	c.replacedAt = c.end.seq
	installed, err := install(c.end.encode())
	if err != nil {
		return err
	}
	c.store = installed
	c.upToDate = true
	return nil
}

func (r *replacement) Close() {
	c := r.log
	for i := 0; i < len(r.objects) && !r.mayCount; i++ {
		_ = c.objects.delete(c.owning, r.objects[i]) // If this fails, the sweeper removes the object.
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.checkpointing = c.owning.Err() != nil
}

// Purge implements store.CommitLog. It keeps only the last checkpoint and the messages after it, and has the
// other nodes drop their older copies.
func (c *commitLog) Purge(ctx context.Context) error {
	objects, at, err := c.lastCheckpoint(ctx)
	if err != nil {
		return err
	}
	c.mu.Lock()
	isStale := at.seq < c.replacedAt
	c.mu.Unlock()
	if isStale {
		return errReplicaBehind
	}
	err = retry(ctx, func(ctx context.Context) error { return c.handle.Purge(ctx, jetstream.WithPurgeSequence(at.seq)) })
	if err != nil {
		return err
	}
	if err := c.deleteCheckpoints(ctx, at, objects...); err != nil {
		return err
	}
	return c.dropCopies(ctx)
}
