package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"testing"
	"time"

	"github.com/errata-stream/errata/internal/cluster/natstest"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails(t *testing.T, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("%s gave %v, want %v", what, err, want)
	}
}

func startNATS(t *testing.T) *natstest.Cluster {
	servers, err := natstest.Start(t.TempDir())
	check(t, err)
	t.Cleanup(servers.Stop)
	check(t, servers.AwaitJetStream(t.Context()))
	return servers
}

func startBus(t *testing.T) *bus { return dialBus(t, NATS{URLs: startNATS(t).URLs(), Name: "test"}) }

func dialBus(t *testing.T, settings NATS) *bus {
	b, err := connect(settings, slog.New(slog.DiscardHandler))
	check(t, err)
	t.Cleanup(b.close)
	for began := time.Now(); ; time.Sleep(retryPause) {
		if err := b.openBuckets(t.Context()); err == nil || time.Since(began) > time.Minute {
			check(t, err)
			return b
		}
	}
}

func newFile(t *testing.T) store.File {
	folder, err := store.OpenFolder(t.TempDir(), nil)
	check(t, err)
	t.Cleanup(func() { check(t, folder.Close()) })
	settings, err := spec.Parse([]byte("{}"))
	check(t, err)
	file, err := folder.Create("job", settings, store.Origin{})
	check(t, err)
	return file
}

// sharedJob is a job in a stream, whose every owner starts with an empty disk.
type sharedJob struct {
	jobStream
	t *testing.T
}

func newSharedJob(t *testing.T, b *bus) *sharedJob {
	j := &sharedJob{jobStream{bus: b, name: b.name + jobStreamInfix + rand.Text()}, t}
	check(t, j.createWithCheckpoint(t.Context(), newFile(t).Path))
	return j
}

func (j *sharedJob) owner(epoch uint64) store.File {
	file := newFile(j.t)
	check(j.t, os.Remove(file.Path))
	owning, stopOwning := context.WithCancel(j.t.Context())
	log := &commitLog{follower: &follower{jobStream: j.jobStream, file: file}, epoch: epoch, owning: owning, stopOwning: stopOwning}
	j.t.Cleanup(log.close)
	file.Shared = log
	return file
}

func open(t *testing.T, file store.File) *store.Store {
	t.Helper()
	s, err := store.Open(file)
	check(t, err)
	t.Cleanup(func() { _ = s.Close() }) // which it may be already
	return s
}

// content is what these tests keep in a job's file.
type content = map[string]uint64

func put(s *store.Store, c content) error {
	return s.Update(func(u *store.Update) { u.PutCursors(c) })
}

func hasContent(t *testing.T, s *store.Store, want content) {
	t.Helper()
	check(t, s.View(func(r *store.Reader) error {
		got, err := r.Cursors()
		if err == nil && !maps.Equal(got, want) {
			err = fmt.Errorf("the file holds %.200v, want %.200v", fmt.Sprint(got), fmt.Sprint(want))
		}
		return err
	}))
}

// everyCommitLog is what a commit log must do. Each call of next gives the job to another writer.
var everyCommitLog = map[string]func(t *testing.T, next func() store.File){
	"the next writer has every commit": func(t *testing.T, next func() store.File) {
		var want content
		for n := range uint64(3) {
			s := open(t, next())
			hasContent(t, s, want)
			want = content{"n": n}
			check(t, errors.Join(put(s, content{"earlier": n}), put(s, want), s.Close()))
		}
	},
	"a commit may be large": func(t *testing.T, next func() store.File) {
		s, large := open(t, next()), content{}
		for n := range uint64(100_000) {
			large[rand.Text()] = n
		}
		check(t, errors.Join(put(s, large), s.Close()))
		hasContent(t, open(t, next()), large)
	},
	"a transaction that fails leaves nothing": func(t *testing.T, next func() store.File) {
		s, refusal := open(t, next()), errors.New("refused")
		check(t, put(s, content{"kept": 1}))
		err := s.Update(func(u *store.Update) {
			u.PutCursors(content{"lost": 1})
			u.Append(new(store.Commit), nil, func() []store.Chunk { panic(refusal) }, new(engine.Commit))
		})
		if p, ok := errors.AsType[*store.PanicError](err); !ok || p.Cause != any(refusal) {
			t.Fatalf("the update gave %v", err)
		}
		check(t, s.Close())
		hasContent(t, open(t, next()), content{"kept": 1})
	},
	"the only writer is confirmed": func(t *testing.T, next func() store.File) {
		file := next()
		s := open(t, file)
		check(t, errors.Join(file.Confirm(), put(s, content{"a": 1}), file.Confirm(), s.Close()))
		hasContent(t, open(t, next()), content{"a": 1})
	},
}

var sharedCommitLog = map[string]func(t *testing.T, j *sharedJob){
	"a stale owner cannot write": func(t *testing.T, j *sharedJob) {
		stale := open(t, j.owner(1))
		check(t, put(stale, content{"a": 1}))
		open(t, j.owner(2))
		fails(t, "its write", put(stale, content{"b": 1}), errFenced)
		hasContent(t, stale, content{"a": 1})
		hasContent(t, open(t, j.owner(3)), content{"a": 1})
	},
	"a stale owner is not confirmed": func(t *testing.T, j *sharedJob) {
		stale := j.owner(1)
		open(t, stale)
		open(t, j.owner(2))
		fails(t, "its read", stale.Confirm(), errFenced)
	},
	"an earlier epoch cannot take the job back": func(t *testing.T, j *sharedJob) {
		current := open(t, j.owner(2))
		_, err := store.Open(j.owner(1))
		fails(t, "opening", err, errFenced)
		check(t, put(current, content{"a": 1}))
	},
	"an append that was stored unseen is found in its slot": func(t *testing.T, j *sharedJob) {
		file := j.owner(1)
		s, journal := open(t, file), file.Shared.(*commitLog)
		_, err := j.append(t.Context(), journal.end, kindProbe, 1, nil)
		check(t, errors.Join(err, file.Confirm(), put(s, content{"a": 1})))
		hasContent(t, open(t, j.owner(2)), content{"a": 1})
	},
	"the parts of an unfinished commit are dropped": func(t *testing.T, j *sharedJob) {
		file := j.owner(1)
		check(t, put(open(t, file), content{"a": 1}))
		check(t, file.Shared.(*commitLog).write(kindPart, []byte("the first half")))
		s := open(t, j.owner(2))
		hasContent(t, s, content{"a": 1})
		check(t, put(s, content{"b": 1}))
		hasContent(t, open(t, j.owner(3)), content{"b": 1})
	},
	"a checkpoint stands in for the start of the stream": func(t *testing.T, j *sharedJob) {
		behind := j.owner(9)
		check(t, behind.Shared.(*commitLog).catchUp(t.Context()))
		file := j.owner(1)
		s, journal := open(t, file), file.Shared.(*commitLog)
		for n := range uint64(3) {
			check(t, errors.Join(put(s, content{"saved": n}), journal.takeCheckpoint()))
		}
		check(t, put(s, content{"tail": 1}))
		info, err := j.handle.Info(t.Context())
		check(t, err)
		if info.State.FirstSeq <= 1 {
			t.Errorf("nothing was purged from %+v", info.State)
		}
		hasContent(t, open(t, j.owner(2)), content{"tail": 1})
		hasContent(t, open(t, behind), content{"tail": 1})
	},
	"a damaged cache is rebuilt": func(t *testing.T, j *sharedJob) {
		check(t, put(open(t, j.owner(1)), content{"a": 1}))
		file := j.owner(2)
		check(t, os.WriteFile(file.Path, []byte("not a database"), 0o600))
		hasContent(t, open(t, file), content{"a": 1})
	},
	"a gap stops the job": func(t *testing.T, j *sharedJob) {
		file := j.owner(1)
		s := open(t, file)
		check(t, errors.Join(put(s, content{"a": 1}), put(s, content{"b": 1})))
		check(t, j.handle.DeleteMsg(t.Context(), file.Shared.(*commitLog).end.seq-1))
		for began := time.Now(); ; time.Sleep(retryPause) { // until every replica has deleted it
			if _, err := store.Open(j.owner(2)); err != nil || time.Since(began) > appendTimeout {
				fails(t, "opening", err, errStreamBroken)
				return
			}
		}
	},
	"a message from another history stops the job": func(t *testing.T, j *sharedJob) {
		file := j.owner(1)
		open(t, file)
		_, err := j.js.Publish(t.Context(), j.subject(kindProbe), newMessage(position{}, kindProbe, 1, nil))
		check(t, err)
		_, err = store.Open(j.owner(2))
		fails(t, "opening", err, errStreamBroken)
	},
}

func TestCommitLogs(t *testing.T) {
	t.Parallel()
	b := startBus(t)
	for name, test := range everyCommitLog {
		t.Run("in a file, "+name, func(t *testing.T) {
			file := newFile(t)
			test(t, func() store.File { return file })
		})
		t.Run("in a stream, "+name, func(t *testing.T) {
			j, epoch := newSharedJob(t, b), uint64(0)
			test(t, func() store.File { epoch++; return j.owner(epoch) })
		})
	}
	for name, test := range sharedCommitLog {
		t.Run(name, func(t *testing.T) { test(t, newSharedJob(t, b)) })
	}
}
