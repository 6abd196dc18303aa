package cluster

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

var errNoObject = errors.New("the object is not in NATS")

// objectStore is a NATS object store, in the standard layout: an object is its chunks under
// a subject of their own, then a description under a subject made of its name.
//
// It moves one chunk with each request, so that a transfer goes on from where a lost server
// left it and never crowds out the leases and appends on the same connection. The client's
// own Get cannot be interrupted while it waits for a chunk, and its Put sends a whole file
// without waiting for acknowledgements.
type objectStore struct {
	js     jetstream.JetStream
	bucket string
	stream jetstream.Stream
}

// openObjectStore opens or creates one of the cluster's object stores.
func (b *bus) openObjectStore(ctx context.Context, name string) (*objectStore, error) {
	name = b.name + "_" + name
	if _, err := b.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: name, Replicas: replicas}); err != nil {
		return nil, err
	}
	stream, err := b.js.Stream(ctx, "OBJ_"+name)
	return &objectStore{js: b.js, bucket: name, stream: stream}, err
}

func (o *objectStore) chunkSubject(id string) string { return "$O." + o.bucket + ".C." + id }

func (o *objectStore) infoSubject(name string) string {
	return "$O." + o.bucket + ".M." + base64.URLEncoding.EncodeToString([]byte(name))
}

// put stores an object under a name that has never been used.
func (o *objectStore) put(ctx context.Context, name string, content io.Reader, chunkBytes int) error {
	info := jetstream.ObjectInfo{
		ObjectMeta: jetstream.ObjectMeta{Name: name, Opts: &jetstream.ObjectMetaOptions{ChunkSize: uint32(chunkBytes)}},
		Bucket:     o.bucket, NUID: rand.Text(),
	}
	last, err := o.putChunks(ctx, &info, content)
	if err == nil {
		err = o.putInfo(ctx, &info, last)
	}
	if err != nil {
		cleanup, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		_ = o.remove(cleanup, &info) // If this fails too, the sweeper removes the chunks.
	}
	return err
}

// putChunks stores the content as chunks, and fills in the size, the count and the digest of info.
// It returns the sequence number of the last chunk.
func (o *objectStore) putChunks(ctx context.Context, info *jetstream.ObjectInfo, content io.Reader) (last uint64, err error) {
	var retrier chunkRetrier
	digest := sha256.New()
	buffer := make([]byte, info.Opts.ChunkSize)
	for {
		size, err := io.ReadFull(content, buffer)
		if errors.Is(err, io.EOF) {
			info.Digest = jetstream.GetObjectDigestValue(digest)
			return last, nil
		}
		if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
			return 0, err
		}
		err = retrier.retry(ctx, func(ctx context.Context) error {
			seq, err := o.putChunk(ctx, o.chunkSubject(info.NUID), last, buffer[:size])
			if err == nil {
				last = seq
			}
			return err
		})
		if err != nil {
			return 0, err
		}
		digest.Write(buffer[:size])
		info.Size += uint64(size)
		info.Chunks++
	}
}

// putChunk stores a chunk right after another, or not at all. So an attempt that was given
// up cannot add its chunk a second time, however late it arrives.
func (o *objectStore) putChunk(ctx context.Context, subject string, after uint64, chunk []byte) (seq uint64, err error) {
	ack, err := o.js.Publish(ctx, subject, chunk, jetstream.WithExpectLastSequencePerSubject(after), jetstream.WithRetryAttempts(0))
	if err == nil {
		return ack.Sequence, nil
	}
	// The subject has no other writer, so a chunk in that slot is from an earlier attempt.
	stored, _ := nextOnSubject(ctx, o.stream, subject, after)
	if stored == nil {
		return 0, err
	}
	return stored.Sequence, nil
}

// putInfo stores an object's description, which makes the object exist. It fails if the sweeper has
// removed the chunks meanwhile.
func (o *objectStore) putInfo(ctx context.Context, info *jetstream.ObjectInfo, lastChunk uint64) error {
	description, _ := json.Marshal(info) // Plain data always encodes.
	return retry(ctx, func(ctx context.Context) error {
		m := nats.NewMsg(o.infoSubject(info.Name))
		m.Data = description
		m.Header.Set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
		_, err := o.js.PublishMsg(ctx, m, jetstream.WithExpectLastSequenceForSubject(lastChunk, o.chunkSubject(info.NUID)))
		return err
	})
}

// get writes an object's content to a writer, and checks its digest.
func (o *objectStore) get(ctx context.Context, name string, to io.Writer) error {
	info, err := o.info(ctx, name)
	if err != nil {
		return err
	}
	if info.Deleted {
		return errNoObject
	}
	var retrier chunkRetrier
	digest := sha256.New()
	subject := o.chunkSubject(info.NUID)
	var last uint64
	for range info.Chunks {
		var chunk *jetstream.RawStreamMsg
		err := retrier.retry(ctx, func(ctx context.Context) (err error) {
			chunk, err = nextOnSubject(ctx, o.stream, subject, last)
			if err == nil && chunk == nil {
				return o.explainAbsence(ctx, subject)
			}
			return err
		})
		if err != nil {
			return err
		}
		if _, err := io.MultiWriter(to, digest).Write(chunk.Data); err != nil {
			return err
		}
		last = chunk.Sequence
	}
	if jetstream.GetObjectDigestValue(digest) != info.Digest {
		return jetstream.ErrDigestMismatch
	}
	return nil
}

// info returns an object's description. Other clients leave one behind, marked as deleted,
// when they delete an object.
func (o *objectStore) info(ctx context.Context, name string) (*jetstream.ObjectInfo, error) {
	var info jetstream.ObjectInfo
	err := retry(ctx, func(ctx context.Context) error {
		m, err := nextOnSubject(ctx, o.stream, o.infoSubject(name), 0)
		if err != nil {
			return err
		}
		if m == nil {
			return o.explainAbsence(ctx, o.infoSubject(name))
		}
		return json.Unmarshal(m.Data, &info)
	})
	return &info, err
}

// explainAbsence asks the leader why a message of a subject was not found. It returns errNoObject
// if the subject was removed, and errReplicaBehind if the replica that answered lacks the message.
func (o *objectStore) explainAbsence(ctx context.Context, subject string) error {
	state, err := leaderState(ctx, o.stream, subject)
	if err != nil {
		return err
	}
	if state.Subjects[subject] == 0 {
		return errNoObject
	}
	return errReplicaBehind
}

// objectListing is what an object store holds at one moment.
type objectListing struct {
	names []string
	// chunks counts the chunks under each upload's ID, whether or not the upload has a description.
	chunks map[string]uint64
}

// list returns the store's contents as its leader has them.
func (o *objectStore) list(ctx context.Context) (objectListing, error) {
	var state jetstream.StreamState
	err := retry(ctx, func(ctx context.Context) (err error) {
		state, err = leaderState(ctx, o.stream, ">")
		return err
	})
	listing := objectListing{chunks: map[string]uint64{}}
	for subject, count := range state.Subjects {
		if id, isChunk := strings.CutPrefix(subject, o.chunkSubject("")); isChunk {
			listing.chunks[id] = count
			continue
		}
		name, err := base64.URLEncoding.DecodeString(strings.TrimPrefix(subject, o.infoSubject("")))
		if err != nil {
			return objectListing{}, fmt.Errorf("the subject %s is not that of an object: %w", subject, err)
		}
		listing.names = append(listing.names, string(name))
	}
	return listing, err
}

// delete removes an object, if it is there.
func (o *objectStore) delete(ctx context.Context, name string) error {
	info, err := o.info(ctx, name)
	if errors.Is(err, errNoObject) {
		return nil
	}
	if err != nil {
		return err
	}
	return o.remove(ctx, info)
}

// remove deletes an object's description and then its chunks, so that no object is ever listed
// without its chunks.
func (o *objectStore) remove(ctx context.Context, info *jetstream.ObjectInfo) error {
	if err := purge(ctx, o.stream, o.infoSubject(info.Name)); err != nil {
		return err
	}
	return purge(ctx, o.stream, o.chunkSubject(info.NUID))
}
