package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/errata-stream/errata/internal/bubble"
)

const testChunkBytes = 64 << 10

func noise(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content) // never fails
	return content
}

func hasObject(t *testing.T, b *bus, name string, want []byte) {
	t.Helper()
	var got bytes.Buffer
	check(t, b.objects.get(t.Context(), name, &got))
	if !bytes.Equal(got.Bytes(), want) {
		t.Fatalf("%s has %d bytes that are not the %d that were stored", name, got.Len(), len(want))
	}
}

// clientStore is the same object store as the NATS client sees it, which earlier versions use.
func clientStore(t *testing.T, b *bus) jetstream.ObjectStore {
	objects, err := b.js.ObjectStore(t.Context(), b.objects.bucket)
	check(t, err)
	return objects
}

func listObjects(t *testing.T, b *bus) objectListing {
	t.Helper()
	listing, err := b.objects.list(t.Context())
	check(t, err)
	return listing
}

func TestObjects(t *testing.T) {
	t.Parallel()
	b := startBus(t)

	t.Run("the layout is the NATS client's", func(t *testing.T) {
		for _, size := range []int{1, 2 * testChunkBytes, 5*testChunkBytes + 1} {
			content, client := noise(size), clientStore(t, b)
			theirs, ours := fmt.Sprint("theirs/", size), fmt.Sprint("ours/", size)
			await(t, "the client puts an object", func() bool { // It first asks a replica, and a new stream's may not answer yet.
				_, err := client.PutBytes(t.Context(), theirs, content)
				return err == nil
			})
			hasObject(t, b, theirs, content)
			check(t, b.objects.put(t.Context(), ours, bytes.NewReader(content), testChunkBytes))
			await(t, "the client reads the object", func() bool { // it may ask a replica that is behind
				got, err := client.GetBytes(t.Context(), ours)
				return err == nil && bytes.Equal(got, content)
			})
			for _, name := range []string{theirs, ours} {
				check(t, b.objects.delete(t.Context(), name))
				await(t, name+" is gone", func() bool { return errors.Is(b.objects.get(t.Context(), name, io.Discard), errNoObject) })
			}
		}
	})

	t.Run("a chunk that is sent again is stored once", func(t *testing.T) {
		subject := b.objects.chunkSubject("repeated")
		send := func() (seq uint64) {
			check(t, retry(t.Context(), func(ctx context.Context) (err error) {
				seq, err = b.objects.putChunk(ctx, subject, 0, []byte("chunk"))
				return err
			}))
			return seq
		}
		first, second := send(), send()
		if count := listObjects(t, b).chunks["repeated"]; first != second || count != 1 {
			t.Fatalf("it is at %d and %d, in %d messages", first, second, count)
		}
	})

	t.Run("a changed object fails its digest", func(t *testing.T) {
		info := &jetstream.ObjectInfo{NUID: "changed", ObjectMeta: jetstream.ObjectMeta{
			Name: "changed", Opts: &jetstream.ObjectMetaOptions{ChunkSize: testChunkBytes},
		}}
		last, err := b.objects.putChunks(t.Context(), info, strings.NewReader("content"))
		check(t, err)
		info.Digest = "SHA-256=another"
		check(t, b.objects.putInfo(t.Context(), info, last))
		fails(t, "the download", b.objects.get(t.Context(), "changed", io.Discard), jetstream.ErrDigestMismatch)
	})
}

func TestChunksAreBoundedByStallsOnly(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		var retrier chunkRetrier
		var attempts int
		chunkTaking := func(d time.Duration) error {
			return retrier.retry(t.Context(), func(ctx context.Context) error {
				attempts++
				sleep(ctx, d)
				return ctx.Err()
			})
		}
		const chunks = 1000
		for range chunks {
			check(t, chunkTaking(3*time.Second))
		}
		if attempts > chunks+3 {
			t.Errorf("a slow link took %d attempts for %d chunks", attempts, chunks)
		}
		began := time.Now()
		fails(t, "a chunk that never comes", chunkTaking(time.Hour), context.DeadlineExceeded)
		if took := time.Since(began); took < stallTimeout || took > stallTimeout+maxChunkTimeout+retryPause {
			t.Errorf("it was given up after %v", took)
		}
	})
}
