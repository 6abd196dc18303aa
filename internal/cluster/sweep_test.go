package cluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/errata-stream/errata/internal/store"
)

// sweepTest is a sweeper whose catalog the test writes.
type sweepTest struct {
	*sweeper
	t       *testing.T
	entries []entry
}

func (s *sweepTest) sweepTimes(n int) {
	s.t.Helper()
	for range n {
		check(s.t, s.sweep(s.t.Context()))
	}
}

// listedJob returns a job that is in the catalog.
func (s *sweepTest) listedJob() *sharedJob {
	j := newSharedJob(s.t, s.bus)
	s.entries = append(s.entries, entry{Stream: j.name})
	return j
}

// has checks the number of streams, of whole objects, and of uploads with or without an object.
func (s *sweepTest) has(streams, objects, uploads int) {
	s.t.Helper()
	found, err := s.jobStreams(s.t.Context())
	check(s.t, err)
	listing := listObjects(s.t, s.bus)
	if len(found) != streams || len(listing.names) != objects || len(listing.chunks) != uploads {
		s.t.Fatalf("NATS has the streams %v and %+v, want %d streams, %d objects and %d uploads",
			slices.Collect(maps.Keys(found)), listing, streams, objects, uploads)
	}
}

// addChunk is a step of an upload that has no object yet.
func (s *sweepTest) addChunk(id string) {
	_, err := s.js.Publish(s.t.Context(), s.objects.chunkSubject(id), []byte("chunk"))
	check(s.t, err)
}

func (s *sweepTest) emptyStream() *jobStream {
	stream := &jobStream{bus: s.bus, name: s.name + jobStreamInfix + rand.Text()}
	check(s.t, stream.create(s.t.Context()))
	return stream
}

// uploadOnly stores a checkpoint as its owner does, and returns the payload that would name it.
func uploadOnly(t *testing.T, file store.File) []byte {
	j := file.Shared.(*commitLog)
	at, err := j.copyTo(file.Scratch())
	check(t, err)
	payload, err := j.upload(t.Context(), file.Scratch(), at)
	check(t, err)
	return payload
}

// readerFunc lets a test act in the middle of an upload.
type readerFunc func() error

func (f readerFunc) Read([]byte) (int, error) { return 0, f() }

var sweeps = map[string]func(t *testing.T, s *sweepTest){
	"an interrupted upload goes, and one that grows stays": func(t *testing.T, s *sweepTest) {
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		content := io.MultiReader(bytes.NewReader(noise(2*testChunkBytes)), readerFunc(func() error { interrupt(); return ctx.Err() }))
		fails(t, "the upload", s.objects.put(ctx, "interrupted", content, testChunkBytes), context.Canceled)
		for range sweepsToRemove - 1 {
			s.addChunk("growing")
			s.sweepTimes(1)
			s.has(0, 0, 2)
		}
		s.addChunk("growing")
		s.sweepTimes(1)
		s.has(0, 0, 1)
		s.sweepTimes(sweepsToRemove - 2)
		s.has(0, 0, 1)
		s.sweepTimes(1)
		s.has(0, 0, 0)
	},
	"a sweep that fails starts the count again": func(t *testing.T, s *sweepTest) {
		s.addChunk("waiting")
		s.sweepTimes(sweepsToRemove - 1)
		cutOff, cancel := context.WithCancel(t.Context())
		cancel()
		fails(t, "the sweep", s.sweep(cutOff), context.Canceled)
		s.sweepTimes(sweepsToRemove - 1)
		s.has(0, 0, 1)
	},
	"the last two checkpoints stay": func(t *testing.T, s *sweepTest) {
		j := s.listedJob()
		file := j.owner(1)
		owner := open(t, file)
		for n := range uint64(3) {
			check(t, errors.Join(put(owner, content{"saved": n}), file.Shared.(*commitLog).takeCheckpoint()))
		}
		s.sweepTimes(sweepsToRemove)
		s.has(1, 2, 2)
		hasContent(t, open(t, j.owner(2)), content{"saved": 2})
	},
	"a checkpoint stays while its owner can name it": func(t *testing.T, s *sweepTest) {
		j := s.listedJob()
		file := j.owner(1)
		owner := open(t, file)
		payload := uploadOnly(t, file)
		check(t, put(owner, content{"a": 1}))
		s.sweepTimes(sweepsToRemove)
		check(t, file.Shared.(*commitLog).write(kindCheckpoint, payload))
		hasContent(t, open(t, j.owner(2)), content{"a": 1})
		s.has(1, 2, 2)
	},
	"an unnamed checkpoint goes after another owner's claim, or a later checkpoint": func(t *testing.T, s *sweepTest) {
		j := s.listedJob()
		first, second := j.owner(1), j.owner(2)
		open(t, first)
		uploadOnly(t, first)
		open(t, second)
		s.sweepTimes(sweepsToRemove)
		s.has(1, 1, 1)
		uploadOnly(t, second)
		check(t, second.Shared.(*commitLog).takeCheckpoint())
		s.sweepTimes(sweepsToRemove)
		s.has(1, 2, 2)
		hasContent(t, open(t, j.owner(3)), nil)
	},
	"the checkpoints of no stream go, and so do the client's tombstones": func(t *testing.T, s *sweepTest) {
		client, listed := clientStore(t, s.bus), s.listedJob()
		deleted := objectName(listed.name, position{seq: 1})
		for _, name := range []string{objectName("gone", position{}), deleted, "not a checkpoint"} {
			check(t, s.objects.put(t.Context(), name, strings.NewReader("content"), testChunkBytes))
		}
		await(t, "the client deletes the object", func() bool { return client.Delete(t.Context(), deleted) == nil })
		await(t, "they are gone", func() bool {
			s.sweepTimes(1)
			return len(listObjects(t, s.bus).names) <= 2
		})
		s.has(1, 2, 2)
		hasObject(t, s.bus, "not a checkpoint", []byte("content"))
	},
	"the stream of a job that was never made goes, once no upload may be for it": func(t *testing.T, s *sweepTest) {
		s.emptyStream()
		newSharedJob(t, s.bus)
		for range sweepsToRemove {
			s.addChunk("growing")
			s.sweepTimes(1)
		}
		s.has(1, 0, 1)
		s.sweepTimes(sweepsToRemove)
		s.has(0, 0, 0)
	},
	"a stream stays if its maker claims it at the last moment": func(t *testing.T, s *sweepTest) {
		j := newSharedJob(t, s.bus)
		orphans, err := s.find(t.Context())
		check(t, err)
		check(t, put(open(t, j.owner(1)), content{"a": 1}))
		fails(t, "removing it", s.remove(t.Context(), orphans[0]), errFenced)
		hasContent(t, open(t, j.owner(2)), content{"a": 1})
	},
	"a stream that the catalog has lost stays, unless its job was being deleted": func(t *testing.T, s *sweepTest) {
		j := newSharedJob(t, s.bus)
		check(t, put(open(t, j.owner(1)), content{"a": 1}))
		s.sweepTimes(sweepsToRemove)
		s.has(1, 1, 1)
		check(t, j.markForDeletion(t.Context()))
		await(t, "it is gone", func() bool {
			s.sweepTimes(1)
			return len(listObjects(t, s.bus).names) == 0
		})
		s.has(0, 0, 0)
	},
}

func TestSweeper(t *testing.T) {
	t.Parallel()
	servers := startNATS(t)
	other := dialBus(t, NATS{URLs: servers.URLs(), Name: "other"})
	foreign := newSharedJob(t, other)
	for name, test := range sweeps {
		t.Run(name, func(t *testing.T) {
			s := &sweepTest{t: t}
			s.sweeper = &sweeper{
				bus:      dialBus(t, NATS{URLs: servers.URLs(), Name: rand.Text()}),
				listJobs: func(context.Context) ([]entry, error) { return s.entries, nil },
			}
			test(t, s)
		})
	}
	_, err := other.js.Stream(t.Context(), foreign.name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Error("another cluster's stream was removed")
	}
}
