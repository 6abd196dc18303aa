package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A checkpoint is a copy of the job's file, under a name that is never used again. It
// counts once a message in the stream names it.

const (
	// One is due when the stream has grown by twice the file, and by at least this.
	minUnsavedBytes = 16 << 20
	checkpointPause = 10 * time.Second // after one that failed

	transferTimeout = 24 * time.Hour
	stallTimeout    = 15 * time.Second
)

// watchdog cancels a transfer that has stalled.
func watchdog(cancel func()) *time.Timer { return time.AfterFunc(stallTimeout, cancel) }

// progress puts a watchdog off with each read.
type progress struct {
	io.Reader
	stalled *time.Timer
}

func (p progress) Read(b []byte) (int, error) {
	p.stalled.Reset(stallTimeout)
	return p.Reader.Read(b)
}

// upload stores a file as the checkpoint of a place, and returns the payload that names it.
func (l *log) upload(ctx context.Context, path string, at place) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // it was only read
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	stalled := watchdog(cancel)
	defer stalled.Stop()
	name := objectName(l.name, at) + rand.Text()
	meta := jetstream.ObjectMeta{Name: name, Opts: &jetstream.ObjectMetaOptions{ChunkSize: uint32(l.maxPayload())}}
	if _, err := l.objects.Put(ctx, meta, progress{file, stalled}); err != nil {
		return nil, fmt.Errorf("storing a checkpoint in NATS: %w", err)
	}
	return append(at.encode(), name...), nil
}

// objectName is the start of the names of a place's checkpoints. Those of a stream sort
// as their places do.
func objectName(stream string, at place) string { return fmt.Sprintf("%s/%020d-", stream, at.seq) }

// deleteObjects deletes a stream's checkpoints from before a place.
func (l *log) deleteObjects(ctx context.Context, before place) error {
	ctx, cancel := context.WithTimeout(ctx, appendTimeout)
	defer cancel()
	objects, err := l.objects.List(ctx)
	if errors.Is(err, jetstream.ErrNoObjectsFound) {
		return nil
	}
	for _, o := range objects {
		if strings.HasPrefix(o.Name, l.name+"/") && o.Name < objectName(l.name, before) {
			err = errors.Join(err, l.objects.Delete(ctx, o.Name))
		}
	}
	return err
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
