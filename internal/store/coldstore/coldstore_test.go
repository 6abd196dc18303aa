package coldstore_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/errata-stream/errata/internal/store/coldstore"
	"github.com/errata-stream/errata/internal/store/kv"
	"github.com/errata-stream/errata/internal/store/kv/memdb"
)

const bucketName = "cold"

// contents is what a state should hold.
type contents struct {
	entries  map[string][]byte
	segments map[uint64][]byte
}

func (c contents) clone() contents { return contents{maps.Clone(c.entries), maps.Clone(c.segments)} }

// fixture is a state in a database, beside a model of it.
type fixture struct {
	t      *testing.T
	random *rand.Rand
	db     kv.DB
	files  *coldstore.Files
	state  *coldstore.State
	// want is the model now, and durable is the model as of the stored manifest.
	want, durable contents
	// written is the Through of the last batch, and waiting are the snapshots that have yet to be stored.
	written uint64
	waiting []waitingSnapshot
}

type waitingSnapshot struct {
	*coldstore.Snapshot
	contents contents
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) view(read func(kv.Bucket) error) error {
	tx, err := f.db.BeginRead()
	f.check(err)
	defer tx.Rollback()
	return read(tx.Bucket(bucketName))
}

func (f *fixture) update(write func(kv.Tx) error) {
	tx, err := f.db.BeginWrite()
	f.check(err)
	f.check(write(tx))
	f.check(tx.Commit())
}

func newFixture(t *testing.T, seed uint64) *fixture {
	f := &fixture{t: t, random: rand.New(rand.NewPCG(seed, 0)), durable: contents{map[string][]byte{}, map[uint64][]byte{}}}
	var err error
	f.db, err = memdb.NewFile().Open()
	f.check(err)
	f.update(func(tx kv.Tx) error { return tx.CreateBucket(bucketName) })
	f.crash()
	return f
}

// crash drops all that is in memory, and opens what is stored.
func (f *fixture) crash() {
	manifest, err := coldstore.ReadManifest(f.view)
	f.check(err)
	f.files, f.state, err = coldstore.Open(f.view, 1, manifest)
	f.check(err)
	if manifest == nil {
		f.state = f.files.NewState()
	}
	f.want = f.durable.clone()
	f.written = 0
	f.waiting = nil
}

// store writes a batch, and the snapshots that waited for it. It reports whether there was a batch.
func (f *fixture) store(size int) bool {
	batch := f.files.NextBatch(size)
	if batch != nil {
		f.update(func(tx kv.Tx) error { return batch.Write(tx.Bucket(bucketName)) })
		batch.Stored()
		f.sweep(int64(f.random.IntN(size + 1)))
		f.written = batch.Through
	}
	for ; len(f.waiting) > 0 && f.waiting[0].After <= f.written; f.waiting = f.waiting[1:] {
		f.update(func(tx kv.Tx) error { return f.waiting[0].Write(tx.Bucket(bucketName), 0) })
		f.waiting[0].Stored()
		f.durable = f.waiting[0].contents
	}
	return batch != nil
}

func (f *fixture) sweep(wanted int64) {
	f.update(func(tx kv.Tx) error { return f.files.Garbage.Sweep(tx.Bucket(bucketName), wanted) })
}

func (f *fixture) snapshot() {
	f.waiting = append(f.waiting, waitingSnapshot{f.files.Snapshot(f.state, nil), f.want.clone()})
}

func (f *fixture) key() []byte { return fmt.Appendf(nil, "key-%03d", f.random.IntN(600)) }

func (f *fixture) value() []byte {
	return bytes.Repeat([]byte{byte(f.random.IntN(256))}, 1+f.random.IntN([]int{20, 400, 9000}[f.random.IntN(40)/19]))
}

func (f *fixture) edit() {
	for range f.random.IntN(60) {
		key, value := f.key(), f.value()
		if f.random.IntN(3) == 0 {
			f.state.Delete(key)
			delete(f.want.entries, string(key))
		} else {
			f.state.Put(key, value)
			f.want.entries[string(key)] = value
		}
		f.want.segments[f.state.AddSegment(value)] = value
	}
	for _, number := range slices.Sorted(maps.Keys(f.want.segments)) {
		if f.random.IntN(10) == 0 {
			f.state.DropSegment(number)
			delete(f.want.segments, number)
		}
	}
}

func (f *fixture) compare() {
	f.t.Helper()
	from := f.key()
	got, err := f.state.Get(from)
	f.check(err)
	if !bytes.Equal(got, f.want.entries[string(from)]) {
		f.t.Fatalf("%s has %d bytes, want %d", from, len(got), len(f.want.entries[string(from)]))
	}
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(f.want.entries)), func(key string) bool { return key < string(from) })
	f.check(f.state.Scan(from, func(key, value []byte) bool {
		if len(keys) == 0 || keys[0] != string(key) || !bytes.Equal(value, f.want.entries[keys[0]]) {
			f.t.Fatalf("a scan from %s gave %s before %q", from, key, keys)
		}
		keys = keys[1:]
		return true
	}))
	if len(keys) > 0 {
		f.t.Fatalf("a scan from %s lacks %q", from, keys)
	}
	for number, want := range f.want.segments {
		got, err := f.state.Segment(number)
		f.check(err)
		if !bytes.Equal(got, want) {
			f.t.Fatalf("segment %d has %d bytes, want %d", number, len(got), len(want))
		}
	}
}

// settle does all the work that is left, and returns the bytes that the bucket then takes.
func (f *fixture) settle() (size int) {
	f.state.Flush()
	for worked := true; worked; {
		var err error
		worked, err = f.state.Tidy(1 << 20)
		f.check(err)
	}
	f.snapshot()
	for f.store(1<<20) || !f.files.IsSettled() {
	}
	f.sweep(1 << 30)
	f.check(f.view(func(b kv.Bucket) error {
		cursor := b.Cursor()
		key, value, err := cursor.First()
		for ; key != nil && err == nil; key, value, err = cursor.Next() {
			size += len(value)
		}
		return err
	}))
	return size
}

func TestStateAgreesWithAModelThroughCrashes(t *testing.T) {
	for seed := range uint64(4) {
		f := newFixture(t, seed)
		for range 800 {
			switch f.random.IntN(20) {
			case 0:
				f.crash()
			case 1, 2:
				f.snapshot()
			case 3, 4, 5:
				f.state.Flush()
			case 6, 7, 8, 9:
				_, err := f.state.Tidy(f.random.IntN(40_000))
				f.check(err)
			case 10, 11, 12, 13, 14, 15:
				f.store(f.random.IntN(200_000))
			default:
				f.edit()
			}
			f.compare()
		}
		live := 0
		for _, value := range slices.Concat(slices.Collect(maps.Values(f.want.entries)), slices.Collect(maps.Values(f.want.segments))) {
			live += len(value)
		}
		if size := f.settle(); size > 4*live {
			t.Errorf("seed %d: %d bytes are stored for %d", seed, size, live)
		}
		f.state.Clear()
		if size := f.settle(); size > 100 || f.files.Bytes() > 0 {
			t.Errorf("seed %d: once all is cleared, %d bytes are stored and %d queued", seed, size, f.files.Bytes())
		}
	}
}
