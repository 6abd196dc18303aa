package store

import (
	"slices"
	"testing"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store/idindex"
	"github.com/errata-stream/errata/internal/store/kv/boltdb"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a store and the state of its latest commit.
type fixture struct {
	*Store
	t     *testing.T
	state engine.State
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{Store: &Store{file: File{Path: t.TempDir() + "/job.db"}}, t: t, state: engine.Initial}
	settings, err := spec.Parse([]byte("{}"))
	check(t, err)
	check(t, f.file.create(&Meta{Name: "job", Spec: settings.Source, Rules: settings.Rules, hashSeed: 7}))
	f.open()
	t.Cleanup(func() { check(t, f.Close()) })
	return f
}

func (f *fixture) open() {
	s, err := Open(f.file)
	check(f.t, err)
	s.db.(*boltdb.DB).DisableSync()
	f.Store = s
}

func (f *fixture) index() idindex.Shape { return f.persister.ids.Shape() }

func (f *fixture) reopen() {
	check(f.t, f.Close())
	f.open()
}

// commit appends a version whose lines are all inserts.
func (f *fixture) commit(lines []event.Line, effect engine.Commit) {
	f.t.Helper()
	f.state.Version++
	f.state.NextSeq += uint64(len(lines))
	effect.State = f.state
	c := &Commit{State: f.state, Outcomes: make([]engine.Outcome, len(lines)), Changes: effect.Changes.Len()}
	check(f.t, f.Update(func(u *Update) {
		u.Append(c, lines, func() []Chunk { return PackLines(lines) }, &effect)
	}))
}

func (f *fixture) checkpoint(active ...uint64) {
	f.t.Helper()
	c := &Checkpoint{State: f.state}
	c.Active.AddAll(slices.Values(active))
	check(f.t, f.Update(func(u *Update) { u.PutCheckpoint(c, CheckpointLines) }))
}

// write runs a step in a write transaction.
func (f *fixture) write(step func(*writeTx) error) error {
	return f.Update(func(u *Update) { u.addAction(step) })
}

func (f *fixture) read(read func(*Reader)) {
	f.t.Helper()
	check(f.t, f.View(func(r *Reader) error { read(r); return nil }))
}
